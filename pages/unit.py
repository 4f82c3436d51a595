"""The living patients of a cohort, by risk. The server sorts and filters; the grid shows a page."""

from typing import Any

import dash
from dash import ClientsideFunction, Input, Output, State, callback, clientside_callback, dcc
from dash.development.base_component import Component

from coxian_app.clinic.unit import Listing
from coxian_app.service import unit
from coxian_app.ui.patient import choosing, unit_list
from coxian_app.ui.patient.unit_list import GRID
from coxian_app.web.identity import current_account

dash.register_page(__name__, path="/unit", title="Unit · Coxian")

FILTERS = (unit_list.HORIZON, unit_list.GROUP, unit_list.SEARCH, unit_list.LEAST)
CHOICES = [State(unit_list.SETTING, "data"), *(State(name, "value") for name in FILTERS)]


def layout(cohort: str | None = None, fit: str | None = None, **_: str) -> Component:
    return choosing.for_cohort("Unit", unit_list.COHORT, cohort, fit, unit_list.unit_page)


def _listing(asked: dict | None, horizon: str, group: str, search: str, least: Any) -> Listing:
    [order, *_] = (asked or {}).get("sortModel") or [{"colId": "risk", "sort": "desc"}]
    share = least / 100 if isinstance(least, int | float) else 0.0
    text = (search or "").strip()
    return Listing(int(horizon), group, text, share, order["colId"], order["sort"] == "desc")


@callback(
    Output(GRID, "getRowsResponse"),
    Output(unit_list.SUMMARY, "children"),
    Output(unit_list.MATCHING, "children"),
    Input(GRID, "getRowsRequest"),
    *CHOICES,
    prevent_initial_call=True,
)
def send_rows(asked: dict, setting: dict, *filters: Any) -> tuple[dict, Component, str]:
    listing, rows = _listing(asked, *filters), (asked["startRow"], asked["endRow"])
    found = unit.page(current_account(), setting["cohort"], listing, *rows, setting["fit"])
    return (
        {"rowData": unit_list.cells(found), "rowCount": found.matching},
        unit_list.summary(found),
        unit_list.matching(found, listing.horizon),
    )


@callback(
    Output(unit_list.DOWNLOAD, "data"),
    Input(unit_list.EXPORT, "n_clicks"),
    State(GRID, "getRowsRequest"),
    *CHOICES,
    running=[(Output(unit_list.EXPORT, "loading"), True, False)],
    prevent_initial_call=True,
)
def export(_: int, asked: dict | None, setting: dict, *filters: Any) -> dict:
    listing = _listing(asked, *filters)
    table = unit.export(current_account(), setting["cohort"], listing, setting["fit"])
    return dcc.send_bytes(table, "unit-list.csv", "text/csv")


clientside_callback(
    ClientsideFunction("unit", "reload"),
    *(Input(name, "value") for name in FILTERS),
    prevent_initial_call=True,
)
clientside_callback(
    ClientsideFunction("patient", "changeCohort"),
    Input(unit_list.COHORT, "value"),
    prevent_initial_call=True,
)
