"""The patient page's frame. It is drawn once for a model; replies fill it for each patient."""

from typing import Any

import dash_mantine_components as dmc
from dash import dcc, html
from dash.development.base_component import Component

from coxian_app.clinic.forms import covariates_of
from coxian_app.clinic.outlook import FROM_TODAY, FROM_ZERO, HELD, deviation_spreads
from coxian_app.figures.base import base_figure
from coxian_app.formatting import day, joined, plural
from coxian_app.service.caseload import Setting
from coxian_app.ui.components import Content, aria, card, caution_notice, columns, facts, page
from coxian_app.ui.graphs import graph
from coxian_app.ui.icons import icon
from coxian_app.ui.patient import forms, ids
from coxian_app.ui.patient.choosing import model_name
from coxian_app.ui.patient.ids import data
from coxian_app.ui.patient.method_panels import METHOD_PANELS
from coxian_app.ui.validation.verdict import doubt_notice, verdict_notice
from coxian_app.verdict import Verdict
from coxian_core.data.spec import DAYS_IN

BLANK = base_figure("", "", xaxis={"visible": False}, yaxis={"visible": False})
REACH = 3.5  # of a deviation's slider, in standard deviations


def patient_page(
    setting: Setting, verdict: Verdict, picker: Component, patient_id: str | None
) -> Component:
    model = setting.model
    method = METHOD_PANELS.get(model.spec.method)
    side = [forms.trial_card(setting), _drivers_card(setting)]
    body = page(
        html.Div(doubt_notice(verdict), id="patient-doubt"),
        html.Div(id=ids.NOTICES),
        html.Div(
            [html.Div(id=ids.CHANCES), html.Div(id=ids.MULTIPLIER, className="card")],
            className="patient-headline patient-result",
        ),
        html.Div([_forecast_card(setting), page(side)], className="patient-main"),
        html.Div(
            [method.controls(model) if method else None, html.Div(id=ids.METHOD)],
            className="stack patient-result no-print",
            hidden=not method,
        ),
        html.Div(_rate_cards(setting), className="patient-result no-print"),
        columns(_phases_card(), _model_card(setting, verdict), min_width=480),
        id="patient-body",
    )
    stores = [ids.REQUEST, ids.SHOWN, ids.COMMAND, ids.DONE, ids.ADDED]
    return html.Div(
        [
            _toolbar(picker),
            _banner(),
            body,
            forms.newcomer_dialog(setting),
            dcc.Store(ids.SETTING, data=_for_the_script(setting, patient_id)),
            *map(dcc.Store, stores),
        ],
        id=ids.PAGE,
    )


def _for_the_script(setting: Setting, patient_id: str | None) -> dict[str, Any]:
    return {
        "cohort": setting.cohort_id,
        "fit": setting.fit_id,
        "patient": patient_id,
        "unit": setting.model.time_unit,
        "markers": setting.model.spec.markers,
        "details": [each.name for each in forms.changing_covariates(setting)],
        "covariates": [each.name for each in covariates_of(setting.model)],
    }


def _button(label: Content, action: str, name: str | None = None, quiet: bool = False) -> Component:
    named: dict[str, Any] = aria(label=name) | {"title": name} if name else {}
    look = "button-quiet" if quiet else "button button-secondary"
    return html.Button(label, className=look, **data(action=action), **named)


def _toolbar(picker: Component) -> Component:
    search = dmc.Select(
        id=ids.SEARCH,
        data=[],
        searchable=True,
        placeholder="Find a patient by id",
        leftSection=icon("search"),
        nothingFoundMessage="No patient has that id",
        className="patient-search",
        **aria(label="Find a patient"),
    )
    tools = [
        picker,
        search,
        _button("←", "previous", "Previous patient (left arrow key)"),
        _button("→", "next", "Next patient (right arrow key)"),
        html.Span(className="patient-spacer"),
        _button([icon("plus"), "Add a patient"], "add"),
        _button([icon("print"), "Print"], "print"),
    ]
    return html.Div(tools, className="actions patient-toolbar")


def _banner() -> Component:
    replay = [
        _button("‹", "earlier", "Previous visit", quiet=True),
        html.Div(className="patient-slider", **data(slider="time", label="Time of the forecast")),
        _button("›", "later", "Next visit", quiet=True),
        _button("Back to today", "today", quiet=True),
    ]
    timeline = [
        html.Div(id=ids.MODE, role="status"),
        html.Div([html.Span("Replay"), *replay], className="patient-replay no-print"),
    ]
    waiting = html.P("Opening the patient…", className="muted")
    parts = [html.Div(waiting, id=ids.BANNER), html.Div(timeline, className="patient-timeline")]
    return html.Section(parts, className="card patient-top", **aria(label="Patient"))


def _plot(id: str, name: str, height: int) -> Component:
    return html.Div(graph(BLANK, id, height), role="figure", **aria(label=name), **data(graph=id))


def views(living: bool) -> list[Any]:
    first = "From today" if living else "Looking back"
    labels = {FROM_TODAY: first, FROM_ZERO: "From the start", HELD: "Paper's view"}
    return [{"value": value, "label": label} for value, label in labels.items()]


def _forecast_card(setting: Setting) -> Component:
    switch = dmc.SegmentedControl(
        id=ids.VIEW,
        data=views(living=True),
        value=FROM_TODAY,
        size="xs",
        **aria(label="View"),
    )
    markers = [
        _plot(ids.marker_graph(k), f"History of {marker}", 290)
        for k, marker in enumerate(setting.model.spec.markers)
    ]
    moving = [name for name in setting.model.spec.covariates if name in setting.changing]
    bends = f"The fitted line also moves with {joined(moving)}." if moving else None
    forecast = card(
        _plot(ids.SURVIVOR, "Survival", 400),
        html.H2("Results"),
        html.P(bends, className="muted no-print") if bends else None,
        markers,
        title="Survival",
        description=html.Span("…", id=ids.CAPTION),
        actions=[switch],
    )
    return html.Div(forecast, className="patient-result patient-forecast")


def _drivers_card(setting: Setting) -> Component:
    sliders = _deviation_sliders(setting)
    what_if = [
        html.Div(
            [html.H3("What if the results ran differently?"), _button("Reset", "reset", quiet=True)]
        ),
        *sliders,
        html.P(
            "Level is where the line starts, and trend is its slope. Both are differences from the "
            "average patient, not effects of a treatment."
        ),
    ]
    drivers = card(
        html.Div([html.Span("Slower"), html.Span("Faster")], className="patient-scale"),
        html.Ul(id=ids.DRIVERS),
        html.Div(what_if, className="patient-what-if no-print") if sliders else None,
        title="What drives the multiplier",
        description="These factors multiply together.",
    )
    return html.Div(drivers, className="patient-result patient-why")


def _deviation_sliders(setting: Setting) -> list[Component]:
    """assets/patient.js puts a slider in each. A deviation that never varies gets none."""
    spec, labels = setting.model.spec, setting.labels
    sliders: list[Component] = []
    for k, spread in enumerate(deviation_spreads(setting.model)):
        marker, trend = spec.markers[k // 2], k % 2
        unit = "log units" if marker in spec.log_markers else labels.units.get(marker, "")
        # A day's change is too small to read.
        scale = DAYS_IN["years"] if trend and labels.time_unit == "days" else 1
        unit += (" a year" if scale > 1 else f" a {labels.time_unit.removesuffix('s')}") * trend
        label = f"{labels.name(marker)} {'trend' if trend else 'level'}"
        marks = data(slider=k, label=label, unit=unit, scale=scale, reach=REACH * spread)
        if spread > 0:
            sliders.append(html.Div(className="patient-slider", **marks))
    return sliders


def _rate_cards(setting: Setting) -> Component:
    labels = setting.labels
    return columns(
        card(
            _plot(ids.HAZARD, "Hazard", 340),
            title="Hazard",
            description=f"The rate of {labels.event} at each time, for those who reach it.",
        ),
        card(
            _plot(ids.CUMULATIVE_HAZARD, "Cumulative hazard", 340),
            title="Cumulative hazard",
            description="The hazard added up over time, beside the observed Nelson–Aalen curve.",
        ),
        min_width=480,
    )


def _phases_card() -> Component:
    phases = card(
        html.Div(id=ids.PHASES),
        title="Phases",
        description="The chance of being in each. Phases are a statistical description of the "
        "cohort's survival, not clinical stages.",
    )
    return html.Div(phases, className="patient-result patient-phases no-print")


def _model_card(setting: Setting, verdict: Verdict) -> Component:
    scope = setting.model.scope
    about = {
        "Model": model_name(setting),
        "Patients' data": f"{setting.cohort_name}, imported {day(setting.extracted_at)}",
    }
    if scope.patients:
        about["Learned from"] = (
            f"{plural(scope.patients, 'patient')}, {plural(scope.events, 'event')}"
        )
    return card(
        None if doubt_notice(verdict) else verdict_notice(verdict),
        caution_notice(list(setting.model.cautions), "Cautions from the fit"),
        facts(about),
        html.P(
            "The average patient has typical results and details. The cohort average is the mean "
            "of all patients' curves, which the observed (Kaplan–Meier) curve should follow.",
            className="muted",
        ),
        title="How far to trust this",
        id="patient-model",
    )
