"""The card on which an analyst renames or deletes a fit."""

from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, dcc, html, no_update
from dash.development.base_component import Component

from coxian_app.service import fits
from coxian_app.service.fits import LONGEST_NAME, StoredFit
from coxian_app.ui.components import card, enter_field
from coxian_app.ui.confirming import confirm_button
from coxian_app.ui.feedback import redraw_page, toast
from coxian_app.ui.links import href
from coxian_app.web.identity import current_account

FIT = "managing-fit"
NAME = "managing-name"
RENAME = "managing-rename"
DELETE = "managing-delete"
GO_TO = "managing-go-to"


def managing_card(fit: StoredFit) -> Component:
    controls = [
        enter_field(
            NAME, "Name", fit.name, inputProps={"maxLength": LONGEST_NAME}, flex="1 1 320px"
        ),
        dmc.Button("Rename", id=RENAME, variant="default"),
    ]
    if not fit.ever_published:
        loss = f"This fit by {fit.created_by} is deleted for good, with all that was run on it."
        controls.append(
            confirm_button("Delete this fit", loss, "Delete", DELETE, variant="default")
        )
    return card(
        html.Div(controls, className="fit-start"),
        dcc.Store(FIT, data=fit.id),
        dcc.Location(GO_TO, refresh="callback-nav"),
        title="Rename or delete",
        description=fits.KEPT if fit.ever_published else None,
    )


@callback(
    Input(RENAME, "n_clicks"),
    Input(NAME, "n_submit"),
    State(NAME, "value"),
    State(FIT, "data"),
    prevent_initial_call=True,
)
def rename(clicks: int | None, submits: int | None, name: str | None, fit_id: str) -> None:
    if clicks or submits:
        fits.rename(current_account(), fit_id, name or "")
        toast("Renamed.")
        redraw_page()


@callback(
    Output(GO_TO, "href"), Input(DELETE, "n_clicks"), State(FIT, "data"), prevent_initial_call=True
)
def delete(clicks: int | None, fit_id: str) -> Any:
    if not clicks:
        return no_update
    cohort_id = fits.delete(current_account(), fit_id)
    toast("The fit is deleted.")
    return href(f"/cohorts/{cohort_id}")
