"""The analyst's view of how the published model has done since it was fitted."""

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, dcc, html, no_update
from dash.development.base_component import Component

from coxian_app.figures.watch import drift_figure, outcomes_figure
from coxian_app.formatting import count, number
from coxian_app.importing.mapping import Mapping
from coxian_app.service import watch
from coxian_app.service.watch import Watched
from coxian_app.ui.components import Content, aria, card, caution_notice, columns, error_notice
from coxian_app.ui.graphs import graph
from coxian_app.ui.links import href
from coxian_app.ui.tables import table
from coxian_app.updating import wording
from coxian_app.updating.drift import Quartiles
from coxian_app.updating.watch import Watch
from coxian_app.web.identity import current_account

SUBJECT, REFIT, LEAVE = "watch-subject", "watch-refit", "watch-leave"


def watch_notice(watched: Watched | None, event_name: str) -> Component | None:
    if watched is None:
        return None
    if watched.unreadable:
        return error_notice(
            f"The published model '{watched.fit_name}' cannot read the current extract: it "
            f"{watched.unreadable}. Import the data as the model had it, restore an earlier "
            "extract, or publish another model.",
            "Clinicians see no forecasts",
        )
    return caution_notice(wording.warnings(watched.watch, event_name), "Check the published model")


def watch_card(watched: Watched | None, cohort_id: str, mapping: Mapping) -> Component | None:
    if watched is None or watched.unreadable:
        return None
    refit = dmc.Button("Refit with the same choices", id=REFIT, variant="default")
    found = watched.watch
    return card(
        html.P(_sentence(found, mapping.event_name)),
        *(_evidence(found, mapping) if found else ()),
        dcc.Store(id=SUBJECT, data={"cohort_id": cohort_id, "fit_id": watched.fit_id}),
        dcc.Location(id=LEAVE, refresh="callback-nav"),
        title="Watch on the published model",
        description=f"Version {watched.version}, against outcomes that it was not fitted to.",
        actions=[refit] if watched.can_refit else (),
        id="watch",
    )


def _sentence(found: Watch | None, event_name: str) -> str:
    if not (found and found.months):
        return "No patient has been followed further since the fit. Each extract is checked."
    verdict = "They have parted." if found.gap else "There is no evidence that they have parted."
    return (
        f"Since the fit, {event_name}: {count(found.observed)} observed and "
        f"{number(found.expected, decimals=1)} expected. {verdict}"
    )


def _evidence(found: Watch, mapping: Mapping) -> list[Content]:
    figures = (
        {"Observed and expected": outcomes_figure(found, mapping.event_name)}
        if found.months
        else {}
    )
    for drift in found.markers:
        if len(drift.months) > 1:
            figures[drift.marker] = drift_figure(drift, mapping.label(drift.marker))
    drawn = [
        html.Div(graph(figure, height=300), role="figure", **aria(label=label))
        for label, figure in figures.items()
    ]
    rows = [
        [mapping.label(d.marker), _spread(d.then), _spread(d.now), "Yes" if d.shifted else "No"]
        for d in found.markers
    ]
    headers = ["Latest result, median (quartiles)", "At the fit", "Now", "Shifted"]
    return [columns(*drawn) if drawn else None, table(headers, rows) if rows else None]


def _spread(quartiles: Quartiles) -> str:
    return f"{number(quartiles.median)} ({number(quartiles.lower)} to {number(quartiles.upper)})"


@callback(
    Output(LEAVE, "href"),
    Input(REFIT, "n_clicks"),
    State(SUBJECT, "data"),
    running=[(Output(REFIT, "loading"), True, False)],
    prevent_initial_call=True,
)
def refit(clicks: int | None, subject: dict) -> Content:
    if not clicks:
        return no_update
    watch.refit(current_account(), subject["fit_id"])
    return href(f"/cohorts/{subject['cohort_id']}/fit")
