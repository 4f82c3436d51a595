"""The Validation tab: start a check, follow it, and read what it found."""

from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, dcc, html, no_update
from dash.development.base_component import Component

from coxian_app.numerals import blank, read_number, read_numbers, written
from coxian_app.report.scores import when
from coxian_app.report.validation import result_blocks
from coxian_app.service import jobs, validation
from coxian_app.ui.components import (
    Content,
    card,
    empty_state,
    error_notice,
    number_field,
    options,
    page,
)
from coxian_app.ui.fit.blocks import csv_addresses, render
from coxian_app.ui.fit.job_panel import JobPanel
from coxian_app.ui.links import download_button
from coxian_app.verdict import KIND
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError
from coxian_core.validation.subgroups import PERIOD

FIT = "validation-fit"
COHORT = "validation-cohort"
LANDMARKS = "validation-landmarks"
HORIZON = "validation-horizon"
BY = "validation-by"
RESULTS = "validation-results"
VALIDATION = JobPanel("validation")


def validation_tab(fit_id: str) -> Component:
    account = current_account()
    targets = validation.targets(account, fit_id)
    form = [
        dmc.Select(
            id=COHORT,
            label="Check on",
            data=[_option(target) for target in targets],
            value=targets[0].cohort_id,
            allowDeselect=False,
            flex="3 1 320px",
        ),
        dmc.TextInput(id=LANDMARKS, label="Landmarks", flex="1 1 170px"),
        number_field(HORIZON, "Horizon", w=140),
        dmc.MultiSelect(id=BY, label="Also by", placeholder="Subgroups", flex="2 1 200px"),
    ]
    return page(
        card(
            VALIDATION.layout("Validate", jobs.latest_of_fit(account, fit_id, KIND), *form),
            dcc.Store(FIT, data=fit_id),
            title="Check the forecasts",
            description="At each landmark, patients are forecast to the horizon from their past "
            "results, by a model that has not seen them. Every fit gets one such check unasked. "
            "Here you can try other times, subgroups or another cohort; what clinicians read "
            "changes only when you publish.",
        ),
        page(_results(fit_id), id=RESULTS),
    )


@callback(
    Output(LANDMARKS, "value"),
    Output(LANDMARKS, "label"),
    Output(HORIZON, "value"),
    Output(HORIZON, "label"),
    Output(BY, "data"),
    Output(BY, "value"),
    Input(COHORT, "value"),
    State(FIT, "data"),
)
def suggest(cohort_id: str, fit_id: str) -> tuple[Any, ...]:
    try:
        given = validation.suggestion(current_account(), fit_id, cohort_id)
    except InputError:  # the check itself gives the reason, if it is started
        return "", "Landmarks", "", "Horizon", [], []
    splits = options({name: "Calendar period" if name == PERIOD else name for name in given.splits})
    return (
        *(", ".join(map(written, given.landmarks)), f"Landmarks ({given.unit})"),
        *(written(given.horizon), f"Horizon ({given.unit})", splits, given.by),
    )


@callback(
    VALIDATION.started,
    Input(VALIDATION.start, "n_clicks"),
    State(FIT, "data"),
    State(COHORT, "value"),
    State(LANDMARKS, "value"),
    State(HORIZON, "value"),
    State(BY, "value"),
    prevent_initial_call=True,
)
def start(
    clicks: int, fit_id: str, cohort_id: str, landmarks: str, horizon: str, by: list[str] | None
) -> tuple[Any, ...]:
    if not clicks:
        return no_update, no_update
    try:
        times = read_numbers(landmarks, "Each landmark")
        ahead = None if blank(horizon) else read_number(horizon, "The horizon")
        return validation.start(current_account(), fit_id, cohort_id, times, ahead, by or ()), None
    except InputError as error:
        return no_update, error_notice(str(error))


@callback(
    Output(RESULTS, "children"),
    Input(VALIDATION.result, "data"),
    State(FIT, "data"),
    prevent_initial_call=True,
)
def show(finished: dict | None, fit_id: str) -> Content:
    return _results(fit_id, finished.get("kind")) if finished else no_update


def _results(fit_id: str, chosen: str | None = None) -> Content:
    """With a tab for each, if the fit has several validations."""
    results = validation.results(current_account(), fit_id)
    if not results:
        return card(
            empty_state("This model has not been checked", "Until then it cannot be published.")
        )
    csv_address = csv_addresses(fit_id, KIND)
    kept = validation.kept_forecasts(current_account(), fit_id)
    drawn = {
        kind: page(render(result_blocks(each, place), csv_address), _forecasts(fit_id, kind, kept))
        for place, (kind, each) in enumerate(results.items())
    }
    first = next(iter(results))
    if len(results) == 1:
        return drawn[first]
    labels = {kind: f"{each.get('cohort', '')}: {when(each)}" for kind, each in results.items()}
    tabs = dmc.TabsList([dmc.TabsTab(label, value=_id(kind)) for kind, label in labels.items()])
    panels = [dmc.TabsPanel(content, value=_id(kind), pt="md") for kind, content in drawn.items()]
    return dmc.Tabs([tabs, *panels], value=_id(chosen or first), variant="pills", keepMounted=False)


def _forecasts(fit_id: str, kind: str, kept: list[str]) -> Component | None:
    if kind not in kept:
        return None
    address = f"/downloads/fits/{fit_id}/predictions.csv"
    return card(
        html.Div(
            download_button("Held-out forecasts (CSV)", address, kind=kind), className="actions"
        ),
        title="Check these scores yourself",
        description="Each forecast with its outcome and censoring weight. The file names patients.",
    )


def _id(kind: str) -> str:
    """A tab's value becomes part of an element's id, which may hold no space."""
    return kind.replace(" ", "-")


def _option(target: validation.Target) -> Any:
    note = "cross-validation" if target.refits else target.obstacle or "the model as it stands"
    label = f"{target.name} ({note})"
    return {"value": target.cohort_id, "label": label, "disabled": bool(target.obstacle)}
