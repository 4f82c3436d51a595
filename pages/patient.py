"""One patient's forecast. assets/patient.js turns the controls into one request at a time."""

from functools import partial
from typing import Any

import dash
from dash import ALL, ClientsideFunction, Input, Output, State, callback, clientside_callback
from dash.development.base_component import Component

from coxian_app.clinic.forms import Form
from coxian_app.clinic.outlook import Question
from coxian_app.service import entries, patients
from coxian_app.ui.components import error_notice, success_notice
from coxian_app.ui.patient import choosing, ids, reply
from coxian_app.ui.patient.layout import patient_page
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError

dash.register_page(__name__, path="/patient", title="Patient · Coxian")

Message = dict[str, Any]

SEARCH_GROUPS = {True: "In follow-up", False: "Follow-up ended"}  # the event need not be death


def layout(
    cohort: str | None = None, patient: str | None = None, fit: str | None = None, **_: str
) -> Component:
    draw = partial(patient_page, patient_id=patient or None)
    return choosing.for_cohort("Patient", ids.COHORT, cohort, fit, draw)


@callback(output=reply.OUTPUTS, inputs=[Input(ids.REQUEST, "data")], prevent_initial_call=True)
def show(asked: Message) -> dict[str, Any]:
    question = Question(asked["at"], asked["view"], asked["deviations"], Form(**asked["trial"]))
    try:
        view = patients.view(
            current_account(), asked["cohort"], asked["patient"], asked["fit"], question
        )
        parts = reply.answer(view, asked["options"])
    except InputError as error:
        parts = reply.refusal(str(error))
    parts[ids.SHOWN]["serial"] = asked["serial"]
    return parts


@callback(Output(ids.SEARCH, "data"), Input(ids.SEARCH, "searchValue"), State(ids.SETTING, "data"))
def search(text: str | None, setting: Message) -> list[Message]:
    matches = patients.search(current_account(), setting["cohort"], text or "", setting["fit"])
    groups = {
        SEARCH_GROUPS[living]: [match.id for match in matches if match.living == living]
        for living in dict.fromkeys(match.living for match in matches)
    }
    return [{"group": name, "items": items} for name, items in groups.items()]


@callback(Output(ids.DONE, "data"), Input(ids.COMMAND, "data"), prevent_initial_call=True)
def carry_out(command: Message) -> Message:
    whom = current_account(), command["cohort"], command["patient"]
    if command["action"] == "print":
        patients.note_printing(*whom, command["fit"])
        return {}
    try:
        if command["action"] == "save":
            entries.save_result(*whom, Form(**command["trial"]), command["fit"])
            notice, changed = success_notice("Saved to the record."), True
        else:
            entries.withdraw_result(*whom, command["entry"], command["fit"])
            notice, changed = success_notice("Withdrawn. It no longer counts."), True
    except InputError as error:
        notice, changed = error_notice(str(error), "Nothing was changed"), False
    return {"patient": command["patient"], "notice": notice, "changed": changed}


@callback(
    Output(ids.ADDED, "data"),
    Output(ids.ADD_NOTE, "children"),
    Input(ids.ADD_SAVE, "n_clicks"),
    State(ids.SETTING, "data"),
    State(ids.ADD_ID, "value"),
    State(ids.time_field(ids.NEWCOMER), "value"),
    State(ids.value_field(ids.NEWCOMER, ALL), "value"),
    State(ids.detail_field(ids.NEWCOMER, ALL), "value"),
    running=[(Output(ids.ADD_SAVE, "loading"), True, False)],
    prevent_initial_call=True,
)
def add_patient(
    _: int, setting: Message, patient_id: str, time: str, values: list, details: list
) -> tuple[Any, Any]:
    form = Form(
        time,
        dict(zip(setting["markers"], values, strict=False)),
        dict(zip(setting["covariates"], details, strict=False)),
    )
    try:
        account = current_account()
        added = entries.add_patient(account, setting["cohort"], patient_id, form, setting["fit"])
    except InputError as error:
        return dash.no_update, error_notice(str(error))
    return {"patient": added}, None


def _in_browser(function: str, *inputs: Input) -> None:
    script = ClientsideFunction("patient", function)
    clientside_callback(script, *inputs, prevent_initial_call=True)


clientside_callback(
    ClientsideFunction("patient", "start"),
    Output(ids.REQUEST, "data"),
    Input(ids.SETTING, "data"),
    State(ids.option(ALL), "value"),
)
_in_browser("shown", Input(ids.SHOWN, "data"))
_in_browser("done", Input(ids.DONE, "data"))
_in_browser("added", Input(ids.ADDED, "data"))
_in_browser("found", Input(ids.SEARCH, "value"))
_in_browser("changeCohort", Input(ids.COHORT, "value"))
_in_browser(
    "edited",
    Input(ids.VIEW, "value"),
    Input(ids.time_field(ids.TRIAL), "value"),
    Input(ids.value_field(ids.TRIAL, ALL), "value"),
    Input(ids.detail_field(ids.TRIAL, ALL), "value"),
    Input(ids.option(ALL), "value"),
)
