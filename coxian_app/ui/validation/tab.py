"""The Validation tab: start a check, follow it, and read what it found."""

import re
from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, dcc, no_update
from dash.development.base_component import Component

from coxian_app.report.validation import result_blocks
from coxian_app.service import jobs, validation
from coxian_app.ui.components import Content, card, empty_state, error_notice, page
from coxian_app.ui.fit.blocks import csv_addresses, render
from coxian_app.ui.fit.job_panel import JobPanel
from coxian_app.verdict import KIND
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError

FIT = "validation-fit"
COHORT = "validation-cohort"
LANDMARKS = "validation-landmarks"
HORIZON = "validation-horizon"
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
            flex="3 1 360px",
        ),
        dmc.TextInput(id=LANDMARKS, label="Landmarks", flex="1 1 170px"),
        dmc.NumberInput(id=HORIZON, label="Horizon", hideControls=True, w=140),
    ]
    return page(
        card(
            VALIDATION.layout("Validate", jobs.latest_of_fit(account, fit_id, KIND), *form),
            dcc.Store(FIT, data=fit_id),
            title="Check the forecasts",
            description="At each landmark, patients are forecast to the horizon from their past "
            "results, by a model that has not seen them. Use this cohort, or another with the "
            "same columns.",
        ),
        page(_results(fit_id), id=RESULTS),
    )


@callback(
    Output(LANDMARKS, "value"),
    Output(LANDMARKS, "label"),
    Output(HORIZON, "value"),
    Output(HORIZON, "label"),
    Input(COHORT, "value"),
    State(FIT, "data"),
)
def suggest(cohort_id: str, fit_id: str) -> tuple[Any, ...]:
    try:
        times = validation.suggested_times(current_account(), fit_id, cohort_id)
    except InputError:  # the check itself gives the reason, if it is started
        return "", "Landmarks", "", "Horizon"
    landmarks = ", ".join(f"{landmark:.12g}" for landmark in times.landmarks)
    return landmarks, f"Landmarks ({times.unit})", times.horizon, f"Horizon ({times.unit})"


@callback(
    VALIDATION.started,
    Input(VALIDATION.start, "n_clicks"),
    State(FIT, "data"),
    State(COHORT, "value"),
    State(LANDMARKS, "value"),
    State(HORIZON, "value"),
    prevent_initial_call=True,
)
def start(
    clicks: int, fit_id: str, cohort_id: str, landmarks: str, horizon: Any
) -> tuple[Any, ...]:
    if not clicks:
        return no_update, no_update
    try:
        times = [float(part) for part in re.findall(r"[^\s,;]+", landmarks or "")]
        ahead = None if horizon in ("", None) else float(horizon)
    except ValueError:
        return no_update, error_notice("Give the times as numbers, such as 1, 2.5, 4.")
    try:
        return validation.start(current_account(), fit_id, cohort_id, times, ahead), None
    except InputError as error:
        return no_update, error_notice(str(error))


@callback(
    Output(RESULTS, "children"),
    Input(VALIDATION.result, "data"),
    State(FIT, "data"),
    prevent_initial_call=True,
)
def show(finished: dict | None, fit_id: str) -> Content:
    return _results(fit_id, finished["cohort_id"]) if finished else no_update


def _results(fit_id: str, chosen: str | None = None) -> Content:
    """With a tab for each cohort, if the fit has been checked on several."""
    results = list(validation.results(current_account(), fit_id).values())
    if not results:
        text = "Until it is, every patient's page says that the model's accuracy is unknown."
        return card(empty_state("This model has not been checked", text))
    csv_address = csv_addresses(fit_id, KIND)
    drawn = [page(render(result_blocks(each, k), csv_address)) for k, each in enumerate(results)]
    if len(results) == 1:
        return drawn[0]
    tabs = dmc.TabsList([dmc.TabsTab(each["cohort"], value=each["cohort_id"]) for each in results])
    panels = [
        dmc.TabsPanel(content, value=each["cohort_id"], pt="md")
        for each, content in zip(results, drawn, strict=True)
    ]
    chosen = chosen or results[0]["cohort_id"]
    return dmc.Tabs([tabs, *panels], value=chosen, variant="pills", keepMounted=False)


def _option(target: validation.Target) -> Any:
    note = "cross-validation" if target.refits else target.obstacle or "the model as it stands"
    label = f"{target.name} ({note})"
    return {"value": target.cohort_id, "label": label, "disabled": bool(target.obstacle)}
