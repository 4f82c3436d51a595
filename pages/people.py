"""People: who may sign in, in which roles, and to which cohorts."""

from collections import Counter

import dash
import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, ctx, dcc, html, no_update
from dash.development.base_component import Component
from flask import url_for

from coxian_app.accounts.invitations import VALID_DAYS
from coxian_app.formatting import moment
from coxian_app.service import people
from coxian_app.service.people import Person
from coxian_app.ui.components import (
    Content,
    aria,
    badge,
    card,
    error_notice,
    page,
    page_header,
    success_notice,
)
from coxian_app.ui.confirming import confirm_button
from coxian_app.ui.icons import icon
from coxian_app.ui.tables import table
from coxian_app.web.identity import current_account, current_settings
from coxian_core.errors import InputError

dash.register_page(__name__, path="/admin/people", title="People · Coxian")

LIST, NOTICE, ADD, EDIT = "people-list", "people-notice", "people-add", "people-edit"
DIALOG, PERSON, PROBLEM = "people-dialog", "people-person", "people-problem"
NAME, ROLES, COHORTS = "people-name", "people-roles", "people-cohorts"
SINGLE_SIGN_ON, DISABLED = "people-single-sign-on", "people-disabled"
SAVE, RESET = "people-save", "people-reset"

POWERS = {
    "clinician": "Sees published forecasts and enters results",
    "analyst": "Uploads, fits, publishes and erases",
    "administrator": "Manages people and reads the audit trail",
}


def layout(**_: str) -> Component:
    add = dmc.Button("Add a person", id=ADD, leftSection=icon("plus"))
    return page(
        page_header(
            "People",
            "Roles say what someone may do. They see only the cohorts granted to them.",
            actions=[add],
        ),
        html.Div(id=NOTICE),
        card(html.Div(_list(), id=LIST)),
        dmc.Modal(id=DIALOG, closeButtonProps={"aria-label": "Close"}),
    )


def _list() -> Component:
    rows = [
        [
            html.Strong(person.name),
            ", ".join(person.roles),
            ", ".join(person.cohorts.values()) or "None",
            _state(person),
            moment(person.signed_in_at),
            dmc.Button(
                "Edit",
                id={"type": EDIT, "person": person.id},
                variant="default",
                size="xs",
                **aria(label=f"Edit {person.name}"),
            ),
        ]
        for person in people.everyone(current_account())
    ]
    return table(["User name", "Roles", "Cohorts", "Sign-in", "Last signed in", "Change"], rows)


def _state(person: Person) -> Component:
    if person.disabled:
        return badge("Disabled", "error")
    if person.single_sign_on:
        return badge("Single sign-on", "info")
    return badge("Password") if person.has_password else badge("No password yet", "caution")


@callback(
    Output(DIALOG, "children"),
    Output(DIALOG, "title"),
    Output(DIALOG, "opened"),
    Input(ADD, "n_clicks"),
    Input({"type": EDIT, "person": ALL}, "n_clicks"),
    prevent_initial_call=True,
)
def open_dialog(*_: object) -> Content:
    if not ctx.triggered[0]["value"]:  # the list was redrawn
        return no_update
    if ctx.triggered_id == ADD:
        return _form(None), "Add a person", True
    person = people.person(current_account(), ctx.triggered_id["person"])
    return _form(person), f"Edit {person.name}", True


def _form(person: Person | None) -> Component:
    roles = [dmc.Checkbox(value=r, label=r.capitalize(), description=POWERS[r]) for r in POWERS]
    buttons = [dmc.Button("Save", id=SAVE)]
    if person and not (person.single_sign_on or person.id == current_account().id):
        question = "Their password stops working at once, and you get a link to give them."
        buttons.append(
            confirm_button("Reset password", question, "Reset", RESET, variant="default")
        )
    offers_provider = person is None and bool(current_settings().oidc_issuer)
    return page(
        None if person else dmc.TextInput(id=NAME, label="User name", value=""),
        dmc.Checkbox(id=SINGLE_SIGN_ON, label="Uses single sign-on", checked=True)
        if offers_provider
        else None,
        dmc.CheckboxGroup(
            dmc.Stack(roles, gap="xs", mt="xs"),
            id=ROLES,
            label="Roles",
            value=person.roles if person else ["clinician"],
        ),
        dmc.MultiSelect(
            id=COHORTS,
            label="Cohorts",
            data=_cohort_choices(),
            value=list(person.cohorts) if person else [],
            searchable=True,
            comboboxProps={"position": "top"},  # below, the open list would cover Save
        ),
        dmc.Checkbox(id=DISABLED, label="Disabled: cannot sign in", checked=person.disabled)
        if person
        else None,
        html.Div(id=PROBLEM),
        html.Div(buttons, className="actions"),
        dcc.Store(id=PERSON, data=person.id if person else None),
    )


def _cohort_choices() -> list[dict[str, str]]:
    """Cohorts that share a name are told apart by the start of the id in their address."""
    names = people.cohort_names(current_account())
    uses = Counter(names.values())
    return [
        {"value": cohort_id, "label": name if uses[name] == 1 else f"{name} ({cohort_id[:6]})"}
        for cohort_id, name in names.items()
    ]


@callback(
    Output(PROBLEM, "children"),
    Input(SAVE, "n_clicks"),
    State(PERSON, "data"),
    State(NAME, "value", allow_optional=True),
    State(ROLES, "value"),
    State(COHORTS, "value"),
    State(SINGLE_SIGN_ON, "checked", allow_optional=True),
    State(DISABLED, "checked", allow_optional=True),
    prevent_initial_call=True,
)
def save(
    clicks: int | None,
    person_id: str | None,
    name: str,
    roles: list[str],
    cohort_ids: list[str],
    single_sign_on: bool | None,
    disabled: bool | None,
) -> Content:
    if not clicks:
        return no_update
    account = current_account()
    try:
        if person_id:
            person = people.change(account, person_id, roles, cohort_ids, bool(disabled))
        else:
            person = people.add(account, name, roles, cohort_ids, bool(single_sign_on))
    except InputError as error:
        return error_notice(str(error))
    saved = person_id or person.single_sign_on
    return _close(success_notice(f"Saved {person.name}.") if saved else _new_link(person))


@callback(Input(RESET, "n_clicks"), State(PERSON, "data"), prevent_initial_call=True)
def reset_password(clicks: int | None, person_id: str) -> None:
    if clicks:
        _close(_new_link(people.person(current_account(), person_id)))


def _new_link(person: Person) -> Content:
    token = people.issue_link(current_account(), person.id)
    return success_notice(
        [
            html.Div(f"It works once, for {VALID_DAYS} days, and is not shown again."),
            dmc.Code(url_for("sign_in.welcome", token=token, _external=True), block=True, mt="xs"),
        ],
        title=f"Give {person.name} this link, on which they choose a password",
    )


def _close(notice: Content) -> None:
    dash.set_props(DIALOG, {"opened": False})
    dash.set_props(NOTICE, {"children": notice})
    dash.set_props(LIST, {"children": _list()})
