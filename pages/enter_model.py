"""A model given by its parameters, such as one from a publication."""

from typing import Any

import dash
import dash_mantine_components as dmc
import numpy as np
from dash import Input, Output, State, callback, clientside_callback, dcc, html, no_update
from dash.development.base_component import Component

from coxian_app.formatting import singular
from coxian_app.numerals import read_number, read_numbers, written
from coxian_app.report.wording import LINKS
from coxian_app.service import fits
from coxian_app.ui.components import card, cohort_crumbs, error_notice, options, page, page_header
from coxian_app.ui.links import href
from coxian_app.web.identity import current_account
from coxian_core.data.spec import ModelSpec
from coxian_core.errors import InputError
from coxian_core.linear.mixed import MarkerModel
from coxian_core.linear.model import LinearModel
from coxian_core.phase_type.coxian import Coxian

dash.register_page(
    __name__, path_template="/cohorts/<cohort_id>/enter", title="Enter a model · Coxian"
)

COHORT = "enter-cohort"
NAME = "enter-name"
MARKER = "enter-marker"
LOG = "enter-log"
LOGGED = "enter-logged"
LINK = "enter-link"
SAVE = "enter-save"
MESSAGE = "enter-message"
GO_TO = "enter-go-to"
MARKER_FIELDS = {
    "enter-intercept": ("Intercept", "The average marker at time zero"),
    "enter-slope": ("Slope", "Its average change per {unit}"),
    "enter-level-variance": ("Variance of levels", "Of the random intercept"),
    "enter-trend-variance": ("Variance of trends", "Of the random slope"),
    "enter-covariance": ("Covariance", "Of levels and trends"),
    "enter-residual-variance": ("Residual variance", "Of a result about its patient's line"),
}
SURVIVAL_FIELDS = {
    "enter-exit-rates": ("Exit rates μ", "Per {unit}, one for each phase: 0, 0.435, 0.06"),
    "enter-onward-rates": ("Onward rates λ", "Per {unit}, one fewer: 0.06, 0.467"),
    "enter-coefficients": (
        "Coefficients α",
        "Of level, trend and any drift, or of the current value. Positive slows a patient.",
    ),
}


def layout(cohort_id: str = "", like: str = "", **_: str) -> Component:
    """`like` is an entered model whose parameters the form starts from."""
    choices = fits.choices(current_account(), cohort_id)
    markers, unit = choices.mapping.markers, singular(choices.time_unit)
    logged = list(choices.mapping.log_markers)
    given = {MARKER: markers[0], LINK: next(iter(LINKS))}
    if like:
        model = fits.entered_model(current_account(), like)
        given |= _typed(model)
        logged = [*model.spec.log_markers, *(m for m in logged if m not in model.spec.markers)]

    def select(id: str, label: str, labels: dict[str, str]) -> Component:
        value = given[id] if given[id] in labels else next(iter(labels))
        return dmc.Select(
            id=id, label=label, data=options(labels), value=value, allowDeselect=False
        )

    def fields(named: dict[str, tuple[str, str]], *first: Component) -> Component:
        boxes = [
            dmc.TextInput(
                id=id, label=label, description=meaning.format(unit=unit), value=given.get(id, "")
            )
            for id, (label, meaning) in named.items()
        ]
        return html.Div([*first, *boxes], className="fit-fields")

    marker = select(MARKER, "Marker", {name: choices.mapping.label(name) for name in markers})
    link = select(LINK, "Link", {key: title for key, (title, _) in LINKS.items()})
    name = dmc.TextInput(id=NAME, label="Name", placeholder="Optional")
    return page(
        page_header(
            "Enter a model",
            f"For one marker and no covariates, in this cohort's units. Time is in {unit}s.",
            crumbs=cohort_crumbs(cohort_id, choices.cohort_name),
        ),
        card(
            fields(MARKER_FIELDS, marker),
            dmc.Checkbox(
                id=LOG,
                label="These describe the marker's natural logarithm",
                checked=given[MARKER] in logged,
            ),
            title="The marker",
        ),
        card(
            fields(SURVIVAL_FIELDS, link),
            title="Survival",
            description="Put a comma and a space between numbers. The phases keep your order.",
        ),
        html.Div(id=MESSAGE),
        html.Div([name, dmc.Button("Save the model", id=SAVE)], className="fit-start"),
        dcc.Store(COHORT, data=cohort_id),
        dcc.Store(LOGGED, data=logged),
        dcc.Location(GO_TO, refresh="callback-nav"),
    )


def _typed(model: LinearModel) -> dict[str, str]:
    """The form as it would be filled in for this model."""
    markers, baseline = model.markers, model.baseline
    (level, both), (_, trend) = markers.covariance
    single = [*markers.fixed_effects[0], level, trend, both, *markers.residual_variances]
    lists = [*np.c_[single], baseline.exit_rates, baseline.progression_rates, model.coefficients]
    texts = (", ".join(map(written, numbers)) for numbers in lists)
    typed = dict(zip(MARKER_FIELDS | SURVIVAL_FIELDS, texts, strict=True))
    return typed | {MARKER: model.spec.markers[0], LINK: model.spec.link}


clientside_callback(
    "(marker, logged) => logged.includes(marker)",
    Output(LOG, "checked"),
    Input(MARKER, "value"),
    State(LOGGED, "data"),
    prevent_initial_call=True,
)


@callback(
    output=[Output(GO_TO, "href"), Output(MESSAGE, "children")],
    inputs={"clicks": Input(SAVE, "n_clicks")},
    state={
        "cohort_id": State(COHORT, "data"),
        "log": State(LOG, "checked"),
        "values": {
            id: State(id, "value") for id in (NAME, MARKER, LINK, *MARKER_FIELDS, *SURVIVAL_FIELDS)
        },
    },
    prevent_initial_call=True,
)
def save(clicks: int | None, cohort_id: str, log: bool, values: dict[str, Any]) -> list[Any]:
    if not clicks:
        return [no_update, no_update]
    try:
        intercept, slope, level, trend, both, residual = (
            read_number(values[id], label) for id, (label, _) in MARKER_FIELDS.items()
        )
        exits, onward, alphas = (
            read_numbers(values[id], f"{label}: each") for id, (label, _) in SURVIVAL_FIELDS.items()
        )
        covariance = np.array([[level, both], [both, trend]])
        markers = MarkerModel(np.array([[intercept, slope]]), covariance, np.array([residual]))
        marker = (values[MARKER],)
        spec = ModelSpec(marker, marker if log else (), link=values[LINK])
        fit_id = fits.enter(
            current_account(),
            cohort_id,
            spec,
            markers,
            Coxian(exits, onward),
            alphas,
            values[NAME] or "",
        )
    except InputError as error:
        return [no_update, error_notice(str(error))]
    return [href(f"/fits/{fit_id}"), None]
