"""A page that only passes its visitor on to another."""

from dash import ClientsideFunction, Input, Output, clientside_callback, dcc
from dash.development.base_component import Component

from coxian_app.ui.links import href

DESTINATION = "redirect-destination"


def redirect(path: str, /, **query: object) -> Component:
    """The whole layout of such a page. It leaves no entry in the browser's history."""
    return dcc.Store(id=DESTINATION, data=href(path, **query))


clientside_callback(
    ClientsideFunction("shell", "redirect"),
    Output(DESTINATION, "clear_data"),  # never set, but only a callback with an output runs on load
    Input(DESTINATION, "data"),
)
