"""The living patients of a cohort, by risk. The server sorts and filters them."""

from typing import Any

import dash
from dash import ClientsideFunction, Input, Output, callback, clientside_callback
from dash.development.base_component import Component

from coxian_app.clinic.listing import Listing
from coxian_app.service import unit
from coxian_app.ui.components import error_notice
from coxian_app.ui.patient import choosing, unit_list
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError

dash.register_page(__name__, path="/unit", title="Unit · Coxian")


def layout(
    cohort: str | None = None, fit: str | None = None, was: str | None = None, **_: str
) -> Component:
    return choosing.for_cohort("Unit", unit_list.COHORT, cohort, fit, was, unit_list.unit_page)


@callback(
    Output(unit_list.SHOWN, "data"),
    Output(unit_list.SUMMARY, "children"),
    Output(unit_list.MATCHING, "children"),
    Input(unit_list.REQUEST, "data"),
    prevent_initial_call=True,
)
def send_rows(asked: dict[str, Any]) -> tuple[dict[str, Any], Any, Any]:
    reply = {"serial": asked["serial"], "rows": []}
    if choosing.is_superseded(asked):
        return reply | {"superseded": True}, dash.no_update, dash.no_update
    try:
        listing = Listing.of(asked["list"])
        found = unit.page(
            current_account(), asked["cohort"], listing, 0, asked["rows"], asked["fit"]
        )
    except InputError as error:
        return reply, dash.no_update, error_notice(str(error))
    return (
        reply | unit_list.for_the_script(found),
        unit_list.summary(found),
        unit_list.matching(found, listing),
    )


clientside_callback(
    ClientsideFunction("unit", "start"),
    Output(unit_list.SETTING, "clear_data"),  # never set, but only a callback with one runs on load
    Input(unit_list.SETTING, "data"),
)
clientside_callback(
    ClientsideFunction("unit", "shown"), Input(unit_list.SHOWN, "data"), prevent_initial_call=True
)
clientside_callback(
    ClientsideFunction("clinic", "changeCohort"),
    Input(unit_list.COHORT, "value"),
    prevent_initial_call=True,
)
