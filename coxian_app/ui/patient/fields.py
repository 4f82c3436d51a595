"""Form fields that are the browser's own. assets/clinic-forms.js builds and reads them.

What a field holds is kept nowhere else, so what is on screen is what is sent.
"""

import json
from collections.abc import Mapping
from typing import Any

from dash import html
from dash.development.base_component import Component

from coxian_app.ui.components import Content


def data(**attributes: object) -> dict[str, Any]:
    """Attributes for the page's script and styles: `**data(action="next")`."""
    return {f"data-{name}": value for name, value in attributes.items()}


def form(*children: Content, id: str, **props: Any) -> Component:
    return html.Form(list(children), id=id, autoComplete="off", className="clinic-form", **props)


def text(label: str, key: str, group: str = "", hint: str = "", **props: str) -> Component:
    """Its value is sent under `key`, inside `group` if there is one. `props` go to the input."""
    return _field(label=label, key=key, group=group, props={"placeholder": hint} | props)


def number(label: str, key: str, group: str = "", hint: str = "", **props: str) -> Component:
    """Plain text, read on the server: a number box drops what it dislikes, so <5 would become 5."""
    return text(label, key, group, hint, inputMode="decimal", **props)


def choice(label: str, key: str, labels: Mapping[str, str], group: str = "") -> Component:
    """The first of `labels`, which are by value, is chosen to begin with."""
    return _field(label=label, key=key, group=group, options=list(labels.items()))


def hidden(key: str, value: str = "") -> Component:
    return _field(key=key, props={"value": value, "hidden": True})


def button(
    label: Content, action: str, look: str = "button button-secondary", **props: Any
) -> Component:
    return html.Button(label, type="button", className=look, **data(action=action), **props)


def _field(**described: Any) -> Component:
    return html.Div(
        className="field", hidden="label" not in described, **data(field=json.dumps(described))
    )
