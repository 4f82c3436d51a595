"""The tabs of a fit's page: each shows a section of the report, some with controls."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, dcc, html, no_update
from dash.development.base_component import Component

from coxian_app.formatting import per, plural
from coxian_app.numerals import read_number, read_whole
from coxian_app.report.content import Block, Chart
from coxian_app.report.example import Example, default_example, example_blocks
from coxian_app.service import bootstraps, fits, jobs, reports
from coxian_app.ui.components import Content, card, error_notice, number_field, options, page
from coxian_app.ui.fit.blocks import csv_addresses, render
from coxian_app.ui.fit.job_panel import JobPanel
from coxian_app.ui.fit.stating import stating_card
from coxian_app.ui.links import download_button, href
from coxian_app.ui.validation.tab import validation_tab
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError

FIT = "report-fit"
GO_TO = "report-go-to"
PHASES = "report-phases"
USE_PHASES = "report-use-phases"
EFFECTS = "report-effects"
REPLICATES = "report-replicates"
RESAMPLED = "report-resampled"
DEVIATION = "report-deviation"
AT = "report-at"
EXAMPLE = "report-example"
MARKER, MARKER_SECTION, MARKER_CHARTS = "report-marker", "report-marker-of", "report-marker-charts"
BOOTSTRAP = JobPanel("bootstrap")
MOST_MARKERS = 3  # whose charts are shown together; with more, one is chosen


def tab(fit_id: str, key: str) -> Content:
    try:
        return OWN_TABS[key](fit_id) if key in OWN_TABS else page(section(fit_id, key))
    except InputError as error:
        return error_notice(str(error), "This cannot be shown")


def section(fit_id: str, key: str) -> list[Content]:
    blocks, addresses = reports.section(current_account(), fit_id, key), csv_addresses(fit_id, key)
    charts = _by_marker(blocks)
    if len(charts) <= MOST_MARKERS:
        return render(blocks, addresses)
    places, first = [k for k, block in enumerate(blocks) if _marker_of(block)], next(iter(charts))
    choice = dmc.Select(
        id=MARKER,
        label=f"Figures of one of the {plural(len(charts), 'marker')}",
        data=list(charts),
        value=first,
        searchable=True,
        allowDeselect=False,
    )
    return [
        *render(blocks[: places[0]], addresses),
        card(html.Div(choice, className="fit-start"), dcc.Store(MARKER_SECTION, data=key)),
        page(render(charts[first]), id=MARKER_CHARTS),
        *render(blocks[places[-1] + 1 :], addresses),
    ]


@callback(
    Output(MARKER_CHARTS, "children"),
    Input(MARKER, "value"),
    State(MARKER_SECTION, "data"),
    State(FIT, "data"),
    prevent_initial_call=True,
)
def show_marker(marker: str, key: str, fit_id: str) -> Content:
    return render(_by_marker(reports.section(current_account(), fit_id, key)).get(marker, []))


def _marker_of(block: Block) -> str:
    return block.marker if isinstance(block, Chart) else ""


def _by_marker(blocks: list[Block]) -> dict[str, list[Block]]:
    return {marker: list(own) for marker, own in groupby(blocks, _marker_of) if marker}


def _phases(fit_id: str) -> Component:
    model = fits.get(current_account(), fit_id).model
    diagram, table_3, *rest = section(fit_id, "phases")
    others = [fit.phases for fit in model.candidates if fit.phases != model.phases]
    if not others:
        return page(diagram, table_3, rest)
    controls = [
        dmc.Select(
            id=PHASES,
            label="Use instead",
            data=options({str(phases): plural(phases, "phase") for phases in others}),
            value=str(others[0]),
            allowDeselect=False,
        ),
        dmc.Button("Save as a new fit", id=USE_PHASES, variant="default"),
    ]
    choice = card(
        html.Div(controls, className="fit-start"),
        title="Another number of phases",
        description="Nothing is fitted again, and this fit stays as it is.",
    )
    return page(diagram, table_3, choice, rest)


@callback(
    Output(GO_TO, "href", allow_duplicate=True),
    Input(USE_PHASES, "n_clicks"),
    State(PHASES, "value"),
    State(FIT, "data"),
    prevent_initial_call=True,
)
def use_phases(clicks: int | None, phases: str, fit_id: str) -> Any:
    if not clicks:
        return no_update
    return href(f"/fits/{fits.choose_phases(current_account(), fit_id, int(phases))}", tab="phases")


def _effects(fit_id: str) -> Component:
    return page(page(section(fit_id, "effects"), id=EFFECTS), stating_card(fit_id))


def _bootstrap(fit_id: str) -> Component:
    latest = jobs.latest_of_fit(current_account(), fit_id, bootstraps.KIND)
    return page(
        card(
            BOOTSTRAP.layout(
                "Run the bootstrap", latest, number_field(REPLICATES, "Replicates", 1000)
            ),
            title="Bootstrap over patients",
            description="Its intervals allow for the uncertainty of every stage. It runs in the "
            "background with the fit's own seed, so you may leave this page.",
        ),
        page(section(fit_id, "bootstrap"), id=RESAMPLED),
    )


@callback(
    BOOTSTRAP.started,
    Input(BOOTSTRAP.start, "n_clicks"),
    State(REPLICATES, "value"),
    State(FIT, "data"),
    prevent_initial_call=True,
)
def start_bootstrap(clicks: int | None, replicates: Any, fit_id: str) -> list[Any]:
    if not clicks:
        return [no_update, no_update]
    try:
        wanted = read_whole(replicates, "The number of replicates")
        return [bootstraps.start(current_account(), fit_id, wanted), None]
    except InputError as error:
        return [no_update, error_notice(str(error))]


@callback(
    Output(RESAMPLED, "children"),
    Input(BOOTSTRAP.result, "data"),
    State(FIT, "data"),
    prevent_initial_call=True,
)
def show_bootstrap(result: dict | None, fit_id: str) -> Any:
    return section(fit_id, "bootstrap") if result else no_update


def _example(fit_id: str) -> Component:
    model = reports.example_model(current_account(), fit_id)
    example, unit = default_example(model), model.time_unit
    parts = ("level", f"trend, {per(unit)}")
    labels = [f"{marker}: {part}" for marker in model.spec.markers for part in parts]
    fields = [
        number_field({"type": DEVIATION, "index": place}, label, value, debounce=300)
        for place, (label, value) in enumerate(zip(labels, example.deviations, strict=True))
    ]
    fields.append(number_field(AT, f"Time ({unit})", example.at, debounce=300))
    shown = example_blocks(model, example)
    return page(
        card(
            html.Div(fields, className="fit-fields"),
            title="A patient given by their deviations",
            description="How far their level and trend lie from the average patient's, on the "
            "scale on which the marker is modelled.",
        ),
        page(render(shown), id=EXAMPLE),
        render(reports.section(current_account(), fit_id, "example")[len(shown) :]),
    )


@callback(
    Output(EXAMPLE, "children"),
    Input({"type": DEVIATION, "index": ALL}, "value"),
    Input(AT, "value"),
    State(FIT, "data"),
    prevent_initial_call=True,
)
def show_example(deviations: list[Any], at: Any, fit_id: str) -> Content:
    try:
        typed = tuple(read_number(each, "Each deviation") for each in deviations)
        example = Example(typed, read_number(at, "The time"))
        return render(example_blocks(reports.example_model(current_account(), fit_id), example))
    except InputError as error:
        return error_notice(str(error))


def _export(fit_id: str) -> Component:
    names = {
        "Report (HTML)": "report.html",
        "Model card (HTML)": "card.html",
        "All tables (Excel)": "tables.xlsx",
        "Model (JSON)": "model.json",
    }
    if reports.splits_events(current_account(), fit_id):
        names["Each event's phase (CSV)"] = "events.csv"
    buttons = [
        download_button(label, f"/downloads/fits/{fit_id}/{name}") for label, name in names.items()
    ]
    return page(
        card(
            html.Div(buttons, className="actions"),
            title="Files",
            description="The report is one file that opens offline and prints, and holds no ids. "
            "Each table and figure also has its own button.",
        ),
        section(fit_id, "record"),
    )


def _card(fit_id: str) -> Component:
    button = download_button("Model card (HTML)", f"/downloads/fits/{fit_id}/card.html")
    return page(section(fit_id, "card"), html.Div(button, className="actions"))


OWN_TABS: dict[str, Callable[[str], Component]] = {
    "card": _card,
    "effects": _effects,
    "phases": _phases,
    "example": _example,
    "bootstrap": _bootstrap,
    "validation": validation_tab,
    "record": _export,
}
"""Sections that need controls, by key. The others are shown as the report has them."""
