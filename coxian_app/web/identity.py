"""Who is making this request."""

from dataclasses import dataclass
from datetime import timedelta

from flask import Flask, current_app, request, session
from flask_login import LoginManager, UserMixin, current_user, login_user

from coxian_app.accounts.account import Account
from coxian_app.service import sign_in
from coxian_app.settings import Settings


@dataclass(eq=False)
class SignedIn(UserMixin):
    """Flask-Login keeps `id`, the session's token, in the cookie."""

    id: str
    account: Account
    time_left: timedelta


def install(server: Flask) -> None:
    manager = LoginManager(server)
    manager.session_protection = None  # sessions are checked against the database instead
    manager.user_loader(_resume)


def current_account() -> Account:
    """For pages and routes, which run only after the sign-in has been checked."""
    return current_user.account


def current_settings() -> Settings:
    return current_app.config["SETTINGS"]


def client_address() -> str:
    return request.remote_addr or ""


def begin_session(token: str) -> None:
    """Nothing from before the sign-in carries over, the CSRF token included."""
    session.clear()
    if signed_in := _resume(token):
        login_user(signed_in)


def _resume(token: str) -> SignedIn | None:
    idle = timedelta(seconds=current_settings().idle_seconds)
    found = sign_in.resume(token, idle, client_address())
    return SignedIn(token, *found) if found else None
