"""The first step of an import: the files."""

import dash
import dash_mantine_components as dmc
from dash import ClientsideFunction, Input, Output, State, callback, clientside_callback, dcc, html
from dash.development.base_component import Component

from coxian_app.importing import limits
from coxian_app.importing.reading import FORMATS
from coxian_app.service import cohorts, imports
from coxian_app.service.access import ANALYST, require_role
from coxian_app.ui.cohorts.upload import PATIENTS, RESULTS, drop_zone, steps
from coxian_app.ui.components import card, columns, page, page_header
from coxian_app.ui.links import download_button, href
from coxian_app.web.identity import current_account

dash.register_page(__name__, path="/import", title="Import · Coxian")

COHORT, CONTINUE, LEAVE = "upload-cohort", "upload-continue", "upload-leave"


def layout(cohort: str | None = None, **_: str) -> Component:
    require_role(current_account(), ANALYST)
    crumbs = [("Cohorts", "/cohorts")]
    title, subtitle = "Import a cohort", "Upload the files as they are. Every row is checked."
    if cohort:
        crumbs.append((cohorts.about(current_account(), cohort).name, f"/cohorts/{cohort}"))
        title = "Upload a new extract"
        subtitle = "The whole history, or only new rows. You will see what changes before saving."
    results = card(
        drop_zone(RESULTS, "Choose the results file"),
        title="Results",
        description="A row for each result: the patient, the time or date, and the marker.",
    )
    patients = card(
        drop_zone(PATIENTS, "Choose the patients file"),
        title="Patients (optional)",
        description="A row for each patient, if outcomes are in a file of their own.",
    )
    accepted = (
        f"{FORMATS}. Up to {limits.MOST_BYTES / 1e6:g} MB, {limits.MOST_ROWS:,} rows and "
        f"{limits.MOST_COLUMNS:,} columns. Files stay on this server."
    )
    bar = [
        download_button("Example file (simulated)", "/downloads/simulated-demo.csv"),
        dmc.Button("Continue", id=CONTINUE, disabled=True),
    ]
    return page(
        page_header(title, subtitle, crumbs),
        steps(0),
        columns(results, patients, min_width=320),
        html.P(accepted, className="muted"),
        html.Div(bar, className="actions import-bar"),
        dcc.Store(id=COHORT, data=cohort),
        dcc.Location(id=LEAVE, refresh="callback-nav"),
    )


clientside_callback(
    ClientsideFunction("uploads", "notReady"),
    Output(CONTINUE, "disabled"),
    Input(RESULTS, "data"),
    Input(PATIENTS, "data"),
)


@callback(
    Output(LEAVE, "href"),
    Input(CONTINUE, "n_clicks"),
    State(RESULTS, "data"),
    State(PATIENTS, "data"),
    State(COHORT, "data"),
    running=[(Output(CONTINUE, "loading"), True, False)],
    prevent_initial_call=True,
)
def begin(_clicks: int, results: dict, patients: dict | None, cohort_id: str | None) -> str:
    upload_id = (results or {}).get("id", "")
    imports.begin(current_account(), upload_id, (patients or {}).get("id"), cohort_id)
    return href(f"/import/{upload_id}")
