"""The card on which an analyst erases a patient or a whole cohort."""

from contextlib import suppress

import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, ctx, dcc, html, no_update
from dash.development.base_component import Component

from coxian_app.formatting import moment, plural
from coxian_app.service import erasure
from coxian_app.service.access import Erased
from coxian_app.ui.components import (
    Content,
    card,
    caution_notice,
    columns,
    enter_field,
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
ERASE_PATIENT = "erasure-erase-patient"
PATIENT_OUTCOME = "erasure-patient-outcome"
TYPED_NAME = "erasure-typed-name"
ERASE_COHORT = "erasure-erase-cohort"
COHORT_OUTCOME = "erasure-cohort-outcome"
LEAVE = "erasure-leave"

ALSO_GOES = (
    "Erasing also deletes the cohort's uploaded files, even those that wait, their lists of "
    "problem rows and its analysts' unfinished imports, and stops its running jobs. Fitted models "
    "stay. It cannot be undone."
)


def purge_notice() -> Component | None:
    if not (owed := erasure.purge_owed(current_account())):
        return None
    return caution_notice(
        f"What was erased at {moment(owed.since)} is gone from Coxian, but can still be read from "
        f"the database's files. {owed.obstacle or 'They are being rewritten.'} The rewrite is "
        "tried every minute. Reload the page to see whether it is done.",
        title="An erasure is not finished",
    )


def erasure_card(cohort_id: str) -> Component:
    patient = page(
        _field(
            enter_field(PATIENT, "One patient", placeholder="Their id"),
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
        purge_notice(),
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
        found = erasure.find(current_account(), cohort_id, patient_id)
    except InputError as error:
        return error_notice(str(error))
    if not found:
        title = (
            f"This cohort has no patient {patient_id}. Check the id. Go on only if they were "
            "left out at import, and so are still in an uploaded file."
        )
        button = _erase_button("Delete the uploaded files", patient_id, unlisted=True)
        return page(caution_notice(ALSO_GOES, title=title), html.Div(button))
    title = " ".join(map(_whereabouts, found))
    if found[0].patient_id != patient_id:
        title = f"No id is written exactly {patient_id}. {title}"
    buttons = [_erase_button(f"Erase patient {each.patient_id}", each.patient_id) for each in found]
    return page(caution_notice(ALSO_GOES, title=title), html.Div(buttons, className="actions"))


def _erase_button(label: str, patient_id: str, *, unlisted: bool = False) -> Component:
    # Dash splits an id at its dots and quotes, so the patient's goes in as hexadecimal.
    which = {"type": ERASE_PATIENT, "whom": patient_id.encode().hex(), "unlisted": int(unlisted)}
    return dmc.Button(label, id=which, color="red")


def _whereabouts(held: erasure.Holdings) -> str:
    place = "was entered by hand" if held.entered_by_hand else "is in no extract"
    place = f"is in {plural(held.extracts, 'extract')}" if held.extracts else place
    results = plural(held.entered_results, "entered result")
    also = f", also written {' and '.join(held.also_written)}," * bool(held.also_written)
    return f"Patient {held.patient_id}{also} {place}, with {results}."


@callback(
    Input({"type": ERASE_PATIENT, "whom": ALL, "unlisted": ALL}, "n_clicks"),
    State(COHORT, "data"),
    running=[
        (Output(FIND, "loading"), True, False),
        (Output(PATIENT_OUTCOME, "hidden"), True, False),
    ],
    prevent_initial_call=True,
)
def erase_patient(clicks: list[int | None], cohort_id: str) -> None:
    if not any(clicks):
        return
    patient_id = bytes.fromhex(ctx.triggered_id["whom"]).decode()
    unlisted = bool(ctx.triggered_id["unlisted"])
    erasure.erase_patient(current_account(), cohort_id, patient_id, unlisted=unlisted)
    _announce("The uploaded files are deleted." if unlisted else "Erased.")
    redraw_page()


def _announce(done: str) -> None:
    if erasure.purge_owed(current_account()):
        toast(f"{done} The database's files are not rewritten yet.", error=True)
    else:
        toast(done)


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
        with suppress(Erased):  # a second click, or a colleague was quicker
            erasure.erase_cohort(current_account(), cohort_id, typed_name)
    except InputError as error:
        return error_notice(str(error)), no_update
    _announce("The cohort is erased.")
    return None, href("/cohorts")
