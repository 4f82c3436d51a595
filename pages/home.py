"""The start page, which passes each person on to the first section of their navigation."""

import dash
from dash import ClientsideFunction, Input, Output, dcc
from dash.development.base_component import Component

from coxian_app.ui.components import empty_state, page, page_header
from coxian_app.ui.links import href
from coxian_app.ui.shell import sections_for
from coxian_app.web.identity import current_account

dash.register_page(__name__, path="/", title="Coxian")

DESTINATION = "home-destination"


def layout(**_: str) -> Component:
    sections = sections_for(current_account().roles)
    if not sections:
        advice = empty_state("You have no role yet", "Ask an administrator for one.", icon="lock")
        return page(page_header("Welcome"), advice)
    return dcc.Store(id=DESTINATION, data=href(sections[0].paths[0]))


dash.clientside_callback(
    ClientsideFunction("shell", "redirect"),
    Output(DESTINATION, "clear_data"),  # never set, but only a callback with an output runs on load
    Input(DESTINATION, "data"),
)
