"""Ways for a callback to reach beyond its own outputs."""

import secrets

import dash_mantine_components as dmc
from dash import dcc, set_props
from dash.development.base_component import Component

TOASTS, REDRAW = "toasts", "redraw"


def holders() -> list[Component]:
    """The frame holds these, once."""
    return [dmc.NotificationContainer(id=TOASTS), dcc.Store(id=REDRAW)]


def toast(message: str, *, error: bool = False) -> None:
    """A passing message in the corner of the screen."""
    look = {"color": "red", "autoClose": 15_000} if error else {"autoClose": 6000}
    close = {"closeButtonProps": {"aria-label": "Close"}}
    shown = {"action": "show", "message": message} | look | close
    set_props(TOASTS, {"sendNotifications": [shown]})


def redraw_page() -> None:
    """Build the page afresh, after a change that shows in several places."""
    set_props(REDRAW, {"data": secrets.token_hex(4)})
