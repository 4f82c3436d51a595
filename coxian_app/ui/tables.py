"""Tables: a plain one for up to a few dozen rows, and a grid for more."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import dash_ag_grid as dag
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


def column(field: str, header: str, **options: Any) -> dict[str, Any]:
    """Of a grid."""
    return {"field": field, "headerName": header} | options


def grid(
    id: str | dict,
    columns: Sequence[dict[str, Any]],
    height: int = 480,
    **props: Any,
) -> Component:
    """A sortable grid that draws only the rows in view. `props` go to `dash_ag_grid.AgGrid`."""
    options = {
        "suppressFieldDotNotation": True,  # users' column names may hold dots
        "enableCellTextSelection": True,
        "ensureDomOrder": True,
        "animateRows": False,
    } | props.pop("dashGridOptions", {})
    defaults = {
        "flex": 1,
        "minWidth": 110,
        "cellDataType": False,  # a guessed type would turn an id such as 2024-01-02 into a date
        "wrapHeaderText": True,
        "autoHeaderHeight": True,
    } | props.pop("defaultColDef", {})
    return dag.AgGrid(
        id=id,
        columnDefs=list(columns),
        dashGridOptions=options,
        defaultColDef=defaults,
        style={"height": height},
        className="grid",
        **props,
    )
