"""Signing in and out, choosing a password, and the session's clock."""

from urllib.parse import parse_qsl, quote

from flask import Blueprint, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user

from coxian_app.accounts.account import ADMINISTRATOR
from coxian_app.accounts.passwords import SHORTEST
from coxian_app.accounts.throttle import Throttled
from coxian_app.service import reach, sign_in
from coxian_app.web.identity import begin_session, client_address, current_account, current_settings
from coxian_app.web.security import RETURN_TO, public
from coxian_core.errors import InputError

blueprint = Blueprint("sign_in", __name__)

NOTICES = {
    "ended": "Your session has ended. Sign in again to carry on.",
    "signed-out": "You have signed out.",
}
RESUME = "resume"


def enter(token: str, path: str | None = None) -> ResponseReturnValue:
    """Begin a session, and go to the page that was asked for before the sign-in."""
    path, (whose, left) = path or session.get(RETURN_TO, "/"), session.get(RESUME, (None, ""))
    begin_session(token)
    if current_user.is_authenticated and current_account().id == whose:
        path = left
    return redirect(f"{request.script_root}{path}", 303)


def note_page_left() -> None:
    """Where this tab was when its session ended. Only the same person is taken back there."""
    session.pop(RESUME, None)
    if whose := request.values.get("resume_for"):
        page = quote(request.values.get("resume_at", ""), safe="/?=&%+").lstrip("/")
        session[RESUME] = whose, f"/{page}"


def sign_in_page(error: str | None = None) -> str:
    return render_template(
        "sign_in.html",
        title="Sign in",
        error=error,
        notice=None if error else NOTICES.get(request.args.get("why", "")),
        needs_set_up=sign_in.needs_set_up(),
        single_sign_on=bool(current_settings().oidc_issuer),
    )


@blueprint.route("/sign-in", methods=["GET", "POST"])
@public
def form() -> ResponseReturnValue:
    if request.method != "POST":
        return redirect(f"{request.script_root}/") if current_user.is_active else sign_in_page()
    note_page_left()
    try:
        name, password = request.form["name"], request.form["password"]
        return enter(sign_in.with_password(name, password, client_address()))
    except InputError as error:
        return sign_in_page(str(error)), 429 if isinstance(error, Throttled) else 401


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    sign_in.sign_out(current_account(), current_user.id)
    session.clear()
    return redirect(url_for(".form", why="signed-out"), 303)


@blueprint.route("/welcome/<token>", methods=["GET", "POST"])
@public
def welcome(token: str) -> ResponseReturnValue:
    try:
        return _welcome(token)
    except sign_in.SpentLink:
        if request.method != "POST":
            raise
        name, password = request.form["name"], request.form["password"]
        return enter(sign_in.with_used_link(name, password, client_address()), "/")


def _welcome(token: str) -> ResponseReturnValue:
    invited, error = sign_in.invited_name(token), None
    if request.method == "POST":
        try:
            name, password = invited or request.form["name"], _new_password()
            sign_in.choose_password(token, name, password, client_address())
            opened = sign_in.with_password(name, password, client_address())
            return enter(opened, "/" if invited else "/patient")
        except sign_in.SpentLink:
            raise
        except InputError as refusal:
            error = str(refusal)
    title = "Choose your password" if invited else "Set up the first administrator"
    shown = {"title": title, "invited": invited, "error": error, "shortest": SHORTEST}
    return render_template("welcome.html", **shown), 400 if error else 200


@blueprint.route("/password", methods=["GET", "POST"])
def password() -> ResponseReturnValue:
    title, error = "Change your password", None
    if request.method == "POST":
        try:
            current = request.form["current"]
            begin_session(sign_in.change_password(current_account(), current, _new_password()))
            notice = "Your password is changed, and your other sessions have ended."
            return render_template("message.html", title=title, notice=notice)
        except InputError as refusal:
            error = str(refusal)
    page = render_template("password.html", title=title, error=error, shortest=SHORTEST)
    return page, 400 if error else 200


@blueprint.route("/session", methods=["GET", "POST"])
def clock() -> ResponseReturnValue:
    """Open pages ask here whether they may stay open.

    A page posts when its user does something. Nothing else prolongs a session.
    """
    account = current_account()
    seconds_left = current_user.time_left.total_seconds()
    if request.method == "POST":
        sign_in.note_activity(current_user.id)
        seconds_left = current_settings().idle_seconds
    shown = dict(parse_qsl(request.headers.get("X-Shown", "")))  # kept out of the address
    erasures = reach.erasures(account)
    cohort, patient = shown.get("cohort", ""), shown.get("patient")
    return {
        "account": account.id,
        "seconds_left": seconds_left,
        "roles": sorted(account.roles),
        "erasures": erasures,
        "trail": reach.erasures_in_trail(account) if ADMINISTRATOR in account.roles else {},
        "patient_gone": bool(
            patient and cohort in erasures and reach.lacks(account, cohort, patient)
        ),
    }


@blueprint.get("/session/emptied")
def emptied() -> ResponseReturnValue:
    notice = "What it showed has been erased, or your access to it has been withdrawn."
    return render_template("message.html", title="The page was closed", notice=notice)


def _new_password() -> str:
    if request.form["password"] != request.form["again"]:
        raise InputError("The two passwords differ. Type them again.")
    return request.form["password"]
