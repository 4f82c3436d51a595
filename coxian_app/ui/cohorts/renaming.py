"""The card on which an analyst renames a cohort."""

import dash_mantine_components as dmc
from dash import Input, State, callback, dcc, html
from dash.development.base_component import Component

from coxian_app.service import cohort_names
from coxian_app.ui.components import card
from coxian_app.ui.feedback import redraw_page, toast
from coxian_app.web.identity import current_account

COHORT, NAME, RENAME = "renaming-cohort", "renaming-name", "renaming-rename"


def renaming_card(cohort_id: str, name: str) -> Component:
    controls = [
        dmc.TextInput(id=NAME, label="Name of the cohort", value=name, flex="1 1 320px"),
        dmc.Button("Rename the cohort", id=RENAME, variant="default"),
    ]
    return card(
        html.Div(controls, className="fit-start"),
        dcc.Store(COHORT, data=cohort_id),
        title="Name",
        description="A scheduled import that finds this cohort by its name will need the new one.",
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
