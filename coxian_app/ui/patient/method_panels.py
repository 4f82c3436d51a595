"""Panels that only one method of fitting adds to the patient page."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dash.development.base_component import Component

from coxian_app.clinic.outlook import Outlook
from coxian_app.ui.patient import transplant
from coxian_core.model import FittedModel


class MethodPanel(NamedTuple):
    """`render` runs in the page's one reply, so a panel cannot lag behind the banner."""

    controls: Callable[[FittedModel], Component]  # drawn once; inputs take `ids.option(name)`
    render: Callable[[Outlook, Mapping[str, Any]], Component]  # with their values by name


METHOD_PANELS = {"transplant": MethodPanel(transplant.controls, transplant.render)}
