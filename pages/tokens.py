"""API tokens: which programs may send data or read forecasts, and for whom."""

import dash
import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, ctx, dcc, html, no_update
from dash.development.base_component import Component

from coxian_app.formatting import day, moment
from coxian_app.service import api_tokens, people
from coxian_app.service.api_tokens import Token
from coxian_app.ui.components import (
    Content,
    aria,
    badge,
    card,
    columns,
    empty_state,
    error_notice,
    options,
    page,
    page_header,
    success_notice,
)
from coxian_app.ui.confirming import confirm_button
from coxian_app.ui.feedback import redraw_page, toast
from coxian_app.ui.links import href
from coxian_app.ui.tables import table
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError

dash.register_page(__name__, path="/admin/tokens", title="API tokens · Coxian")

NAME, OWNER, ROLE, COHORT = "token-name", "token-owner", "token-role", "token-cohort"
ISSUE, SHOWN, LIST, REVOKE = "token-issue", "token-shown", "token-list", "token-revoke"
LIFE, PROBLEM = "token-life", "token-problem"

WHILE_USED = "0"
LIVES = {WHILE_USED: "While it is used", "30": "30 days", "90": "90 days", "365": "A year"}


def layout(**_: str) -> Component:
    account = current_account()
    owners = [person.name for person in people.everyone(account) if not person.disabled]
    roles = {role: f"{does} ({role})" for role, does in api_tokens.ROLES.items()}
    form = columns(
        dmc.TextInput(id=NAME, label="What will use it", value=""),
        dmc.Select(id=OWNER, label="Account", data=owners, searchable=True),
        dmc.Select(id=COHORT, label="Cohort", data=options(people.cohort_names(account))),
        dmc.Select(id=ROLE, label="What it may do", data=options(roles), value=next(iter(roles))),
        dmc.Select(
            id=LIFE, label="Lasts", data=options(LIVES), value=WHILE_USED, allowDeselect=False
        ),
        min_width=300,
    )
    return page(
        page_header(
            "API tokens",
            "A token lets a program act for an account, in one role and on one cohort. The API "
            f"describes itself at {href('/api/v1/openapi.json')}.",
            crumbs=[("People", "/admin/people")],
        ),
        card(
            form,
            html.Div(dmc.Button("Issue the token", id=ISSUE), className="actions"),
            html.Div(id=PROBLEM),
            html.Div(id=SHOWN),
            title="New token",
            description="Give each program its own account, so that the audit trail names it. "
            f"Any token expires after {api_tokens.IDLE.days} days without use.",
        ),
        card(html.Div(_list(), id=LIST), title="Tokens"),
    )


def _list() -> Component:
    if not (tokens := api_tokens.every(current_account())):
        return empty_state(
            "No tokens", "Nothing but the dashboard can read a forecast.", icon="lock"
        )
    headers = ["Name", "Account", "Role", "Cohort", "Issued", "Last used", "Expires", "Change"]
    return table(headers, map(_row, tokens))


def _row(token: Token) -> list[Content]:
    lapsed = None if token.works else badge("No longer has this access", "caution")
    return [
        html.Strong(token.name),
        html.Div([token.owner, lapsed], className="actions"),
        token.role,
        token.cohort,
        f"{token.created_by}, {moment(token.created_at)}",
        moment(token.used_at),
        _expiry(token),
        confirm_button(
            "Revoke",
            f"Whatever uses '{token.name}' is refused at once. This cannot be undone.",
            "Revoke the token",
            {"type": REVOKE, "token": token.id},
            variant="default",
            size="xs",
            **aria(label=f"Revoke {token.name}"),
        ),
    ]


def _expiry(token: Token) -> Content:
    if token.expired:
        return badge(f"Expired {day(token.expires_at)}", "error")
    when = day(token.expires_at) + ", unless used" * token.renewed_by_use
    return badge(when, "caution") if token.ending else when


@callback(
    Output(PROBLEM, "children"),
    Output(SHOWN, "children"),
    Output(LIST, "children"),
    Input(ISSUE, "n_clicks"),
    State(LIFE, "value"),
    *(State(each, "value") for each in (OWNER, ROLE, COHORT, NAME)),
    running=[(Output(ISSUE, "loading"), True, False)],
    prevent_initial_call=True,
)
def issue(clicks: int | None, life: str | None, *given: str | None) -> Content:
    """A refusal, such as that of a second click, leaves the last secret on the page."""
    if not clicks:
        return no_update
    owner, role, cohort_id, name = (each or "" for each in given)
    days = int(life) if life and life in LIVES else 0
    try:
        secret = api_tokens.issue(current_account(), owner, role, cohort_id, name, days or None)
    except InputError as error:
        return error_notice(str(error)), no_update, no_update
    shown = [html.Code(secret, id="token-secret"), dcc.Clipboard(content=secret, title="Copy")]
    title = "Copy this token now. It is not kept, and cannot be shown again."
    return None, success_notice(html.Div(shown, className="actions"), title), _list()


@callback(Input({"type": REVOKE, "token": ALL}, "n_clicks"), prevent_initial_call=True)
def revoke(_clicks: list[int | None]) -> None:
    if ctx.triggered_id and ctx.triggered[0]["value"]:
        api_tokens.revoke(current_account(), ctx.triggered_id["token"])
        toast("Revoked. Its next request will be refused.")
        redraw_page()
