"""A report's blocks as components."""

from collections.abc import Callable, Sequence
from itertools import groupby

from dash import dcc, html
from dash.development.base_component import Component

from coxian_app.report.content import Block, Chart, Notice, Table, Text, Tiles
from coxian_app.ui.components import (
    Content,
    aria,
    card,
    columns,
    facts,
    notice,
    stat_row,
    stat_tile,
)
from coxian_app.ui.graphs import figure_card
from coxian_app.ui.icons import icon
from coxian_app.ui.links import href
from coxian_app.ui.tables import table

PATIENT_GRAPH = "fit-patient-graph"  # the type of the ids of graphs whose points are patients

CsvAddress = Callable[[Table], str]


def render(blocks: Sequence[Block], csv_address: CsvAddress | None = None) -> list[Content]:
    """Charts that follow one another go two to a row, where there is room."""
    drawn: list[Content] = []
    for paired, run in groupby(blocks, lambda block: isinstance(block, Chart) and not block.wide):
        parts = [_block(block, csv_address) for block in run]
        drawn += [columns(*parts[i : i + 2]) for i in range(0, len(parts), 2)] if paired else parts
    return drawn


def csv_addresses(fit_id: str, section: str) -> CsvAddress:
    return lambda shown: href(f"/downloads/fits/{fit_id}/{shown.key}.csv", section=section)


def _block(block: Block, csv_address: CsvAddress | None) -> Content:
    match block:
        case Chart():
            return _chart(block)
        case Table():
            return _table(block, csv_address)
        case Notice():
            return notice(block.tone, list(block.sentences), block.title)
        case Tiles():
            return stat_row(*(stat_tile(tile.label, tile.value, tile.note) for tile in block.tiles))
        case Text():
            copy = dcc.Clipboard(content=block.code, title="Copy", className="button-quiet")
            return card(
                html.Div([html.P(text) for text in block.paragraphs], className="fit-prose")
                if block.paragraphs
                else None,
                facts(block.facts) if block.facts else None,
                html.Pre(block.code, className="fit-code") if block.code else None,
                title=block.title,
                actions=[copy] if block.code else [],
            )


def _chart(chart: Chart) -> Component:
    if not chart.patients:
        return figure_card(chart.figure, chart.title, chart.description)
    traces = zip(chart.figure["data"], chart.patients, strict=True)
    return figure_card(
        chart.figure | {"data": [trace | {"customdata": list(ids)} for trace, ids in traces]},
        chart.title,
        f"{chart.description} Click a point to open that patient.",
        id={"type": PATIENT_GRAPH, "key": chart.key},
    )


def _table(block: Table, csv_address: CsvAddress | None) -> Component:
    headers, actions = [column.header for column in block.columns], []
    if csv_address:
        label = aria(label=f"Save as CSV: {block.title}")
        address = csv_address(block)
        actions = [
            html.A([icon("download"), "CSV"], href=address, className="button-quiet", **label)
        ]
    return card(
        table(headers, block.shown(), block.numeric, block.note or None),
        title=block.title,
        description=block.description,
        actions=actions,
    )
