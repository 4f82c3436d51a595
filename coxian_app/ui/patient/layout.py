"""The patient page's frame. It is drawn once for a model; replies fill it for each patient."""

from typing import Any

import dash_mantine_components as dmc
from dash import dcc, html
from dash.development.base_component import Component

from coxian_app.clinic.outlook import views_of
from coxian_app.clinic.setting import Setting
from coxian_app.figures.base import base_figure
from coxian_app.formatting import joined, plural, singular
from coxian_app.report.wording import PHASES_ARE_NOT_STAGES
from coxian_app.ui.components import Content, aria, card, caution_notice, columns, facts, page
from coxian_app.ui.graphs import graph
from coxian_app.ui.icons import icon
from coxian_app.ui.links import href
from coxian_app.ui.patient import fields, forms, ids, transplant
from coxian_app.ui.patient.choosing import Frame
from coxian_app.ui.patient.fields import data
from coxian_app.ui.validation.verdict import doubt_notice
from coxian_core.data.spec import DAYS_IN

BLANK = base_figure("", "", xaxis={"visible": False}, yaxis={"visible": False})
REACH = 3.5  # of a deviation's slider, in standard deviations


def patient_page(frame: Frame, patient_id: str | None) -> Component:
    setting = frame.setting
    waiting_list = transplant.panel(setting.model)
    body = page(
        html.Div(frame.notices(), id="patient-doubt", className="stack"),
        html.Div(id=ids.NOTICES),
        html.Div(
            [html.Div(id=ids.CHANCES), html.Div(id=ids.MULTIPLIER, className="card")],
            className="patient-headline patient-result",
        ),
        html.Div([_change_card(), _trust_card(frame)], className="patient-context"),
        html.Div(
            # The form is first, so that Tab reaches it before each figure's buttons.
            [page(forms.trial_card(setting), _drivers_card(setting)), _forecast_card(setting)],
            className="patient-main",
        ),
        html.Div(
            [waiting_list.controls() if waiting_list else None, html.Div(id=ids.WAITING)],
            className="stack patient-result",
            hidden=not waiting_list,
        ),
        html.Div(_rate_cards(setting), className="patient-result patient-rates no-print"),
        columns(_phases_card(), _model_card(frame), min_width=480),
        id="patient-body",
    )
    children = [
        _toolbar(frame.picker),
        _banner(),
        body,
        forms.newcomer_dialog(setting),
        forms.correction_dialog(setting),
        *map(dcc.Store, (ids.REQUEST, ids.SHOWN)),
    ]
    given = {"patient": patient_id, "unit": setting.model.time_unit, "list": href("/unit")}
    return frame.root(ids.PAGE, ids.SETTING, children, **given)


def _button(label: Content, action: str, name: str | None = None, quiet: bool = False) -> Component:
    named: dict[str, Any] = aria(label=name) | {"title": name} if name else {}
    return fields.button(
        label, action, "button-quiet" if quiet else "button button-secondary", **named
    )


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
        fields.button(None, "list", "button-quiet", hidden=True),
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
        _button("Back to latest", "today", quiet=True),
    ]
    timeline = [
        html.Div(id=ids.MODE, role="status"),
        html.Div([html.Span("Replay"), *replay], className="patient-replay no-print"),
    ]
    waiting = html.P("Opening the patient…", className="muted")
    parts = [html.Div(waiting, id=ids.BANNER), html.Div(timeline, className="patient-timeline")]
    return html.Section(parts, className="card patient-top", **aria(label="Patient"))


def _plot(id: str, name: str, height: int, on_paper: str | None = None) -> Component:
    """`on_paper` is its printed width and height in pixels."""
    marks = data(graph=id, paper=on_paper) if on_paper else data(graph=id)
    return html.Div(graph(BLANK, id, height), role="figure", **aria(label=name), **marks)


def _change_card() -> Component:
    words = html.Div([html.H2("What changed"), html.P(id=ids.CHANGE)])
    line = _plot(ids.HISTORY, "Risk as it stood at each visit", 112, "380 66")
    return html.Section([words, line], className="card patient-result patient-change")


def _trust_card(frame: Frame) -> Component:
    setting, verdict = frame.setting, frame.verdict
    lines = ["See the doubts above." if doubt_notice(verdict) else verdict.text]
    if verdict.doubts:
        lines.append(f"{plural(len(verdict.doubts), 'caution')} about the model, listed below.")
    lines.append(f"Data {setting.data_age}.")
    parts = [html.H2("How far to trust this"), html.P(" ".join(lines))]
    return html.Section(parts, className=f"card tone-{verdict.tone}", id="patient-trust")


def _forecast_card(setting: Setting) -> Component:
    spec, competing = setting.model.spec, setting.labels.competing
    switch = fields.form(fields.choice("Curves", "view", views_of(setting.model)), id=ids.VIEW)
    width, named = 660 // min(len(spec.markers), 3), [*setting.in_view()]
    if setting.wide:
        named[-1] = "the chosen marker"
    markers = [
        _plot(ids.marker_graph(k), f"History of {marker}", 290, f"{width} 135")
        for k, marker in enumerate(named)
    ]
    if setting.wide:
        others = {name: setting.labels.marker(name) for name in spec.markers[len(named) - 1 :]}
        choice = fields.form(fields.choice("Another marker", "marker", others), id=ids.MARKER)
        markers.insert(-1, html.Div(choice, className="no-print"))
    moving = [name for name in spec.covariates if name in setting.changing]
    bends = f"The fitted path also moves with {joined(moving)}." if moving else None
    curves = [_plot(ids.SURVIVOR, "Survival", 380, "330 215" if competing else "660 205")]
    if competing:
        curves.append(_plot(ids.INCIDENCE, "Risk of each event", 380, "330 215"))
    forecast = card(
        html.Div(curves, className="patient-curves"),
        html.H2("Results"),
        html.P(bends, className="muted no-print") if bends else None,
        html.Div(markers, className="patient-markers"),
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
        html.P("These are differences from the average patient, not effects of a treatment."),
    ]
    drivers = card(
        html.Div([html.Span("Slower"), html.Span("Faster")], className="patient-scale no-print"),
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
    for k, (marker, part, name, spread) in enumerate(setting.model.levers):
        trend = part == "trend"
        logged = marker in spec.log_markers  # its differences are shown as percentages
        unit = "" if logged else labels.units.get(marker, "")
        # A day's change is too small to read.
        scale = DAYS_IN["years"] if trend and labels.time_unit == "days" else 1
        unit += (" a year" if scale > 1 else f" a {singular(labels.time_unit)}") * trend
        label = f"{labels.name(marker)} {name}"
        marks = data(slider=k, label=label, unit=unit, scale=scale, reach=REACH * spread)
        marks |= data(logged=int(logged), marker=marker)
        if spread > 0:
            sliders.append(html.Div(className="patient-slider", **marks))
    return sliders


def _rate_cards(setting: Setting) -> Component:
    labels = setting.labels
    return columns(
        card(
            _plot(ids.HAZARD, "Hazard", 340),
            title="Hazard",
            description=f"The rate of {labels.event} among those still at risk{labels.proviso}.",
        ),
        card(
            _plot(ids.CUMULATIVE_HAZARD, "Cumulative hazard", 340),
            title="Cumulative hazard",
            description="The hazard added up over time, beside what the others had (Nelson–Aalen).",
        ),
        min_width=480,
    )


def _phases_card() -> Component:
    phases = card(
        html.Div(id=ids.PHASES),
        title="Phases",
        description=f"The chance of being in each. {PHASES_ARE_NOT_STAGES}",
    )
    return html.Div(phases, className="patient-result patient-phases no-print")


def _model_card(frame: Frame) -> Component:
    setting, scope = frame.setting, frame.setting.model.scope
    about = {"Model": setting.model_name, "Patients' data": setting.cohort_name}
    if scope.patients:
        about["Learned from"] = (
            f"{plural(scope.patients, 'patient')}, {plural(scope.events, 'event')}"
        )
    point = "age" if setting.labels.scale.age else "point in their follow-up"
    return card(
        caution_notice(list(frame.verdict.doubts), "Cautions about this model"),
        facts(about),
        html.P(
            "The others are the cohort's patients who were still being followed, and free of any "
            f"event, at the same {point}. Their curve is what happened to them.",
            className="muted no-print",
        ),
        title="About the model",
        id="patient-model",
    )
