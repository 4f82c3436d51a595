"""The card on which an analyst renames a cohort or its event."""

import dash_mantine_components as dmc
from dash import Input, State, callback, dcc, html
from dash.development.base_component import Component

from coxian_app.service import cohort_names, event_names
from coxian_app.ui.components import card, enter_field
from coxian_app.ui.feedback import redraw_page, toast
from coxian_app.web.identity import current_account

COHORT, NAME, RENAME = "renaming-cohort", "renaming-name", "renaming-rename"
EVENT, RENAME_EVENT = "renaming-event", "renaming-rename-event"


def renaming_card(cohort_id: str, name: str, event: str) -> Component:
    controls = [
        enter_field(NAME, "Name of the cohort", name, flex="1 1 320px"),
        dmc.Button("Rename the cohort", id=RENAME, variant="default"),
        enter_field(EVENT, "Name of the event", event, flex="1 1 240px"),
        dmc.Button("Rename the event", id=RENAME_EVENT, variant="default"),
    ]
    return card(
        html.Div(controls, className="fit-start"),
        dcc.Store(COHORT, data=cohort_id),
        title="Names",
        description="A scheduled import that finds this cohort by its name will need the new one. "
        "The event's name is in every forecast and report.",
    )


@callback(
    Input(RENAME, "n_clicks"),
    Input(NAME, "n_submit"),
    State(NAME, "value"),
    State(COHORT, "data"),
    prevent_initial_call=True,
)
def rename(clicks: int | None, submits: int | None, name: str | None, cohort_id: str) -> None:
    if clicks or submits:
        cohort_names.rename(current_account(), cohort_id, name or "")
        toast("Renamed.")
        redraw_page()


@callback(
    Input(RENAME_EVENT, "n_clicks"),
    Input(EVENT, "n_submit"),
    State(EVENT, "value"),
    State(COHORT, "data"),
    prevent_initial_call=True,
)
def rename_event(clicks: int | None, submits: int | None, name: str | None, cohort_id: str) -> None:
    if clicks or submits:
        event_names.rename(current_account(), cohort_id, name or "")
        toast("Renamed.")
        redraw_page()
