"""API tokens: which programs may send data or read forecasts, and for whom."""

import dash
import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, ctx, dcc, html, no_update
from dash.development.base_component import Component

from coxian_app.formatting import moment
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
from coxian_app.ui.feedback import redraw_page, toast
from coxian_app.ui.links import href
from coxian_app.ui.tables import table
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError

dash.register_page(__name__, path="/admin/tokens", title="API tokens · Coxian")

NAME, OWNER, ROLE, COHORT = "token-name", "token-owner", "token-role", "token-cohort"
ISSUE, SHOWN, LIST, REVOKE = "token-issue", "token-shown", "token-list", "token-revoke"


def layout(**_: str) -> Component:
    account = current_account()
    owners = [person.name for person in people.everyone(account) if not person.disabled]
    roles = {role: f"{does} ({role})" for role, does in api_tokens.ROLES.items()}
    form = columns(
        dmc.TextInput(id=NAME, label="What will use it", value=""),
        dmc.Select(id=OWNER, label="Account", data=owners, searchable=True),
        dmc.Select(id=COHORT, label="Cohort", data=options(people.cohort_names(account))),
        dmc.Select(id=ROLE, label="What it may do", data=options(roles), value=next(iter(roles))),
        min_width=220,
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
            html.Div(id=SHOWN),
            title="New token",
            description="Give each program its own account, so that the audit trail names it.",
        ),
        card(html.Div(_list(), id=LIST), title="Tokens"),
    )


def _list() -> Component:
    if not (tokens := api_tokens.every(current_account())):
        return empty_state(
            "No tokens", "Nothing but the dashboard can read a forecast.", icon="lock"
        )
    headers = ["Name", "Account", "Role", "Cohort", "Issued", "Last used", "Change"]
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
        dmc.Button(
            "Revoke",
            id={"type": REVOKE, "token": token.id},
            variant="default",
            size="xs",
            **aria(label=f"Revoke {token.name}"),
        ),
    ]


@callback(
    Output(SHOWN, "children"),
    Output(LIST, "children"),
    Input(ISSUE, "n_clicks"),
    *(State(each, "value") for each in (OWNER, ROLE, COHORT, NAME)),
    running=[(Output(ISSUE, "loading"), True, False)],
    prevent_initial_call=True,
)
def issue(clicks: int | None, *given: str | None) -> tuple[Content, Content]:
    if not clicks:
        return no_update, no_update
    try:
        secret = api_tokens.issue(current_account(), *(each or "" for each in given))
    except InputError as error:
        return error_notice(str(error)), no_update
    shown = [html.Code(secret, id="token-secret"), dcc.Clipboard(content=secret, title="Copy")]
    title = "Copy this token now. It is not kept, and cannot be shown again."
    return success_notice(html.Div(shown, className="actions"), title), _list()


@callback(Input({"type": REVOKE, "token": ALL}, "n_clicks"), prevent_initial_call=True)
def revoke(_clicks: list[int | None]) -> None:
    if ctx.triggered_id and ctx.triggered[0]["value"]:
        api_tokens.revoke(current_account(), ctx.triggered_id["token"])
        toast("Revoked. Its next request will be refused.")
        redraw_page()
