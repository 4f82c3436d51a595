"""A plain table, for up to a few dozen rows."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from dash import html
from dash.development.base_component import Component

from coxian_app.ui.components import Content


def table(
    headers: Sequence[Content],
    rows: Iterable[Sequence[Content]],
    numeric: Collection[int] = (),
    caption: str | None = None,
    **props: Any,
) -> Component:
    """Cells are formatted text or components. Columns at the `numeric` positions align right."""

    def aligned(position: int) -> str | None:
        return "numeric" if position in numeric else None

    head = [html.Th(text, scope="col", className=aligned(i)) for i, text in enumerate(headers)]
    body = [
        html.Tr([html.Td(cell, className=aligned(i)) for i, cell in enumerate(row)]) for row in rows
    ]
    parts = [html.Thead(html.Tr(head)), html.Tbody(body)]
    whole = html.Table([html.Caption(caption), *parts] if caption else parts, className="table")
    # Focusable, so that a table wider than the screen can be scrolled from the keyboard.
    return html.Div(whole, className="table-scroll", tabIndex=0, **props)
