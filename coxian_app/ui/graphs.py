"""Figures on a page."""

from typing import Any, cast

from dash import dcc, html
from dash.development.base_component import Component

from coxian_app.figures.base import GRAPH_CONFIG, Figure
from coxian_app.ui.components import Content, aria, card
from coxian_app.ui.icons import icon

HEIGHT = 380


def graph(figure: Figure, id: str | dict | None = None, height: int | None = None) -> Component:
    """A figure as wide as its container."""
    style = {"height": height or figure.get("layout", {}).get("height", HEIGHT)}
    named: dict[str, Any] = {"id": id} if id else {}
    return dcc.Graph(figure=figure, config=cast(Any, GRAPH_CONFIG), style=style, **named)


def figure_card(
    figure: Figure, title: str, description: Content, id: str | dict | None = None
) -> Component:
    """A figure with its heading and buttons that save it. `id` is the graph's."""
    return card(
        html.Div(graph(figure, id), role="figure", **aria(label=title)),
        title=title,
        description=description,
        actions=[_save_button(kind, title) for kind in ("PNG", "SVG")],
    )


def _save_button(kind: str, title: str) -> Component:
    """assets/base.js draws the file in the browser."""
    marks = aria(label=f"Save as {kind}: {title}")
    marks["data-save-figure"] = kind.lower()
    return html.Button([icon("download"), kind], className="button-quiet", type="button", **marks)
