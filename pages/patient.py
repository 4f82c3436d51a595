"""One patient's forecast. assets/patient.js turns the controls into one request at a time."""

from functools import partial
from typing import Any

import dash
from dash import ClientsideFunction, Input, Output, State, callback, clientside_callback
from dash.development.base_component import Component

from coxian_app.clinic.listing import Listing
from coxian_app.clinic.outlook import Question
from coxian_app.service import patients, unit
from coxian_app.ui.patient import choosing, ids, reply
from coxian_app.ui.patient.layout import patient_page
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError

dash.register_page(__name__, path="/patient", title="Patient · Coxian")

Message = dict[str, Any]

SEARCH_GROUPS = {True: "In follow-up", False: "Follow-up ended"}  # the event need not be death


def layout(
    cohort: str | None = None,
    patient: str | None = None,
    fit: str | None = None,
    was: str | None = None,
    **_: str,
) -> Component:
    draw = partial(patient_page, patient_id=patient or None)
    return choosing.for_cohort("Patient", ids.COHORT, cohort, fit, was, draw)


@callback(output=reply.OUTPUTS, inputs=[Input(ids.REQUEST, "data")], prevent_initial_call=True)
def show(asked: Message) -> dict[str, Any]:
    try:
        parts = reply.SUPERSEDED if choosing.is_superseded(asked) else _answer(asked)
    except InputError as error:
        parts = reply.refusal(str(error))
    return parts | {ids.SHOWN: parts[ids.SHOWN] | {"serial": asked["serial"]}}


def _answer(asked: Message) -> dict[str, Any]:
    viewer, fit, patient = (current_account(), asked["cohort"]), asked["fit"], asked["patient"]
    if asked.get("typed"):
        patient = patients.find(*viewer, patient, fit)
    view = patients.view(*viewer, patient, fit, Question.of(asked))
    parts = reply.answer(view, asked["options"])
    if asked.get("arriving") and asked.get("list"):
        place = unit.place(*viewer, view.outlook.record.id, Listing.of(asked["list"]), fit)
        parts[ids.SHOWN] |= reply.in_the_list(place)
    return parts


@callback(Output(ids.SEARCH, "data"), Input(ids.SEARCH, "searchValue"), State(ids.SETTING, "data"))
def search(text: str | None, setting: Message) -> list[Message]:
    if choosing.is_superseded(setting):
        return []
    matches = patients.search(current_account(), setting["cohort"], text or "", setting["fit"])
    groups = {
        SEARCH_GROUPS[living]: [match.id for match in matches if match.living == living]
        for living in dict.fromkeys(match.living for match in matches)
    }
    return [{"group": name, "items": items} for name, items in groups.items()]


def _in_browser(namespace: str, function: str, given: Input) -> None:
    clientside_callback(ClientsideFunction(namespace, function), given, prevent_initial_call=True)


clientside_callback(
    ClientsideFunction("patient", "start"),
    Output(ids.SETTING, "clear_data"),  # never set, but only a callback with an output runs on load
    Input(ids.SETTING, "data"),
)
_in_browser("patient", "shown", Input(ids.SHOWN, "data"))
_in_browser("patient", "found", Input(ids.SEARCH, "value"))
_in_browser("patient", "changeCohort", Input(ids.COHORT, "value"))
