"""People: who may sign in, in which roles, and to which cohorts."""

from collections import Counter
from dataclasses import asdict

import dash
import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, ctx, dcc, html, no_update
from dash.development.base_component import Component
from flask import url_for

from coxian_app.accounts.invitations import VALID_DAYS
from coxian_app.formatting import day, moment
from coxian_app.service import api_tokens, people
from coxian_app.service.people import Person, Rights
from coxian_app.ui.components import (
    Content,
    aria,
    badge,
    card,
    caution_notice,
    error_notice,
    page,
    page_header,
)
from coxian_app.ui.confirming import confirm_button
from coxian_app.ui.feedback import redraw_page, toast
from coxian_app.ui.icons import icon
from coxian_app.ui.links import link_button
from coxian_app.ui.tables import table
from coxian_app.web.identity import current_account, current_settings
from coxian_core.errors import InputError

dash.register_page(__name__, path="/admin/people", title="People · Coxian")

LIST, LINK, ADD, EDIT = "people-list", "people-link", "people-add", "people-edit"
DIALOG, PERSON, PROBLEM = "people-dialog", "people-person", "people-problem"
NAME, ROLES, COHORTS = "people-name", "people-roles", "people-cohorts"
SINGLE_SIGN_ON, DISABLED = "people-single-sign-on", "people-disabled"
SAVE, RESET, UNBLOCK = "people-save", "people-reset", "people-unblock"
UNTIE, UNTIE_ALL, SHOWN = "people-untie", "people-untie-all", "people-shown"

POWERS = {
    "clinician": "Sees published forecasts and enters results",
    "analyst": "Uploads, fits, publishes and erases",
    "administrator": "Manages people and reads the audit trail",
}


def layout(**_: str) -> Component:
    question = (
        "Use this when the identity provider has given everyone a new id. Each account is tied "
        "again to whoever next signs in under its name."
    )
    label = "Untie everyone's single sign-on"
    untying = confirm_button(label, question, "Untie", UNTIE_ALL, variant="default")
    actions = [
        html.Div(untying, hidden=not current_settings().oidc_issuer),
        link_button("API tokens", "/admin/tokens", primary=False, icon="lock"),
        dmc.Button("Add a person", id=ADD, leftSection=icon("plus")),
    ]
    return page(
        page_header(
            "People",
            "Roles say what someone may do. They see only the cohorts granted to them.",
            actions=actions,
        ),
        _ending_tokens(),
        card(html.Div(_list(), id=LIST)),
        dmc.Modal(
            id=DIALOG,
            size="lg",
            closeOnClickOutside=False,
            closeButtonProps={"aria-label": "Close"},
        ),
    )


def _ending_tokens() -> Component | None:
    ending = [
        f"'{token.name}', for {token.cohort}, {'expired' if token.expired else 'expires'} on "
        f"{day(token.expires_at)}."
        for token in api_tokens.every(current_account())
        if token.ending
    ]
    return caution_notice(ending, "Replace or revoke these API tokens")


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
    if person.blocked:
        return badge("Blocked: wrong passwords", "error")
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
    oneself = person is not None and person.id == current_account().id
    if person and person.blocked:
        buttons.append(dmc.Button("Unblock", id=UNBLOCK, variant="default"))
    if person and person.tied:
        question = "The account is tied again to whoever next signs in under this name."
        label = "Untie single sign-on"
        buttons.append(confirm_button(label, question, "Untie", UNTIE, variant="default"))
    if person and not (person.single_sign_on or person.disabled or oneself):
        question = "Their password stops working at once, and you get a link to give them."
        buttons.append(
            confirm_button("Reset password", question, "Reset", RESET, variant="default")
        )
    has_provider = bool(current_settings().oidc_issuer)
    uses_provider = person.single_sign_on if person else has_provider
    return page(
        None if person else dmc.TextInput(id=NAME, label="User name", value=""),
        dmc.Checkbox(id=SINGLE_SIGN_ON, label="Uses single sign-on", checked=uses_provider)
        if (has_provider or uses_provider) and not oneself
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
        dcc.Store(id=SHOWN, data=asdict(person.rights) if person else None),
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
    State(SHOWN, "data"),
    State(NAME, "value", allow_optional=True),
    State(ROLES, "value"),
    State(COHORTS, "value"),
    State(SINGLE_SIGN_ON, "checked", allow_optional=True),
    State(DISABLED, "checked", allow_optional=True),
    running=[(Output(SAVE, "loading"), True, False)],
    prevent_initial_call=True,
)
def save(
    clicks: int | None,
    person_id: str | None,
    shown: dict | None,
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
            wanted = roles, cohort_ids, bool(disabled), single_sign_on
            person = people.change(account, person_id, *wanted, Rights(**shown) if shown else None)
        else:
            person = people.add(account, name, roles, cohort_ids, bool(single_sign_on))
    except InputError as error:
        return error_notice(str(error))
    new_to_passwords = not person_id or (shown and shown["single_sign_on"] and not single_sign_on)
    if new_to_passwords and not (person.single_sign_on or person.disabled or person.has_password):
        _show_new_link(person)
    elif person.disabled and not disabled:
        _close(f"Saved {person.name}, whom another administrator has disabled meanwhile.")
    else:
        _close(f"Saved {person.name}.")
    return no_update


@callback(
    Input(RESET, "n_clicks"),
    State(PERSON, "data"),
    running=[(Output(RESET, "loading"), True, False)],
    prevent_initial_call=True,
)
def reset_password(clicks: int | None, person_id: str) -> None:
    if clicks:
        _show_new_link(people.person(current_account(), person_id))


@callback(Input(UNBLOCK, "n_clicks"), State(PERSON, "data"), prevent_initial_call=True)
def unblock(clicks: int | None, person_id: str) -> None:
    if clicks:
        people.unblock(current_account(), person_id)
        _close("They can try again now.")


@callback(Input(UNTIE, "n_clicks"), State(PERSON, "data"), prevent_initial_call=True)
def untie(clicks: int | None, person_id: str) -> None:
    if clicks:
        people.untie(current_account(), person_id)
        _close("Their next sign-in ties the account again.")


@callback(Input(UNTIE_ALL, "n_clicks"), prevent_initial_call=True)
def untie_everyone(clicks: int | None) -> None:
    if clicks:
        people.untie_everyone(current_account())
        toast("Everyone's next sign-in ties their account again.")
        redraw_page()


def _show_new_link(person: Person) -> None:
    """In the dialog, which is in sight however long the list is and stays until it is closed."""
    token = people.issue_link(current_account(), person.id)
    address = url_for("sign_in.welcome", token=token, _external=True)
    content = page(
        html.Div(
            f"They choose a password on it. It works once, for {VALID_DAYS} days, "
            "and is not shown again."
        ),
        dmc.Code(
            address,
            id=LINK,
            block=True,
            style={"whiteSpace": "pre-wrap", "wordBreak": "break-all", "userSelect": "all"},
        ),
    )
    title = f"Give {person.name} this link"
    dash.set_props(DIALOG, {"children": content, "title": title, "opened": True})
    dash.set_props(LIST, {"children": _list()})


def _close(message: str) -> None:
    dash.set_props(DIALOG, {"opened": False})
    dash.set_props(LIST, {"children": _list()})
    toast(message)
