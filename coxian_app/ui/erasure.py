"""The card on which an analyst erases a patient or a whole cohort."""

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, dcc, html, no_update
from dash.development.base_component import Component

from coxian_app.formatting import plural
from coxian_app.service import erasure
from coxian_app.ui.components import (
    Content,
    card,
    caution_notice,
    columns,
    error_notice,
    page,
)
from coxian_app.ui.feedback import redraw_page, toast
from coxian_app.ui.links import href
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError

COHORT = "erasure-cohort"
PATIENT = "erasure-patient"
FIND = "erasure-find"
FOUND = "erasure-found"
ERASE_PATIENT = "erasure-erase-patient"
PATIENT_OUTCOME = "erasure-patient-outcome"
TYPED_NAME = "erasure-typed-name"
ERASE_COHORT = "erasure-erase-cohort"
COHORT_OUTCOME = "erasure-cohort-outcome"
LEAVE = "erasure-leave"

ALSO_GOES = (
    "Erasing also deletes the cohort's uploaded files, their lists of problem rows and its "
    "analysts' unfinished imports, and stops its running jobs. Fitted models stay. "
    "It cannot be undone."
)


def erasure_card(cohort_id: str) -> Component:
    patient = page(
        _field(
            dmc.TextInput(id=PATIENT, label="One patient", placeholder="Their id", value=""),
            dmc.Button("Find patient", id=FIND, variant="default"),
        ),
        html.Div(id=PATIENT_OUTCOME),
    )
    cohort = page(
        _field(
            dmc.TextInput(
                id=TYPED_NAME,
                label="The whole cohort, with its files and models",
                placeholder="Type its name to confirm",
                value="",
            ),
            dmc.Button("Erase cohort", id=ERASE_COHORT, color="red", variant="outline"),
        ),
        html.Div(id=COHORT_OUTCOME),
    )
    return card(
        columns(patient, cohort),
        dcc.Store(id=COHORT, data=cohort_id),
        dcc.Location(id=LEAVE, refresh="callback-nav"),
        title="Erase data",
        description="Erased data is gone from this server for good. Earlier backups still hold it.",
    )


def _field(box: Component, button: Component) -> Component:
    return dmc.Group([dmc.Box(box, flex=1), button], align="flex-end", gap="xs")


@callback(
    Output(PATIENT_OUTCOME, "children"),
    Input(FIND, "n_clicks"),
    Input(PATIENT, "n_submit"),
    State(PATIENT, "value"),
    State(COHORT, "data"),
    prevent_initial_call=True,
)
def find_patient(_clicks: int, _submits: int, patient_id: str, cohort_id: str) -> Content:
    patient_id = patient_id.strip()
    try:
        held = erasure.holdings(current_account(), cohort_id, patient_id)
    except InputError as error:
        return error_notice(str(error))
    button = dmc.Button(f"Erase patient {patient_id}", id=ERASE_PATIENT, color="red")
    return page(
        caution_notice(ALSO_GOES, title=_whereabouts(patient_id, held)),
        html.Div(button),
        dcc.Store(id=FOUND, data=patient_id),
    )


def _whereabouts(patient_id: str, held: erasure.Holdings) -> str:
    if not held:
        return (
            f"This cohort has no patient {patient_id}. Check the id. Go on only if they were "
            "left out at import, and so are still in an uploaded file."
        )
    place = f"is in {plural(held.extracts, 'extract')}" if held.extracts else "was entered by hand"
    return f"Patient {patient_id} {place}, with {plural(held.entered_results, 'entered result')}."


@callback(
    Input(ERASE_PATIENT, "n_clicks"),
    State(FOUND, "data"),
    State(COHORT, "data"),
    running=[(Output(FIND, "loading"), True, False)],
    prevent_initial_call=True,
)
def erase_patient(clicks: int | None, patient_id: str, cohort_id: str) -> None:
    if clicks:
        erasure.erase_patient(current_account(), cohort_id, patient_id)
        toast("Erased. Leave them out of future files, or the next import brings them back.")
        redraw_page()


@callback(
    Output(COHORT_OUTCOME, "children"),
    Output(LEAVE, "href"),
    Input(ERASE_COHORT, "n_clicks"),
    State(TYPED_NAME, "value"),
    State(COHORT, "data"),
    running=[(Output(ERASE_COHORT, "loading"), True, False)],
    prevent_initial_call=True,
)
def erase_cohort(_clicks: int, typed_name: str, cohort_id: str) -> Content:
    try:
        erasure.erase_cohort(current_account(), cohort_id, typed_name)
    except InputError as error:
        return error_notice(str(error)), no_update
    return None, href("/cohorts")
