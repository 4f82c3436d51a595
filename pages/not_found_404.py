"""Shown for an address that no page has. Dash finds it by this file's name."""

import dash
from dash.development.base_component import Component

from coxian_app.ui.components import empty_state, page, page_header
from coxian_app.ui.links import link_button

dash.register_page(__name__, path="/not-found", title="Page not found · Coxian")


def layout(**_: str) -> Component:
    return page(
        page_header("Page not found"),
        empty_state(
            "There is no page at this address",
            "Check that the link was copied whole.",
            link_button("Go to the start page", "/"),
            icon="search",
        ),
    )
