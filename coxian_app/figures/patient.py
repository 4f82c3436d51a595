"""One patient's curves against the population's, and their markers on the same time axis."""

from typing import Any

import numpy as np

from coxian_app.clinic.outlook import FROM_TODAY, Outlook
from coxian_app.clinic.population import Population
from coxian_app.clinic.standing import EVENT, LIVING
from coxian_app.figures.base import (
    AVERAGE_PATIENT,
    COHORT_AVERAGE,
    EMPIRICAL,
    INK,
    MUTED,
    PATIENT,
    WHAT_IF,
    Figure,
    Style,
    Trace,
    band,
    base_figure,
    escape,
    line,
    points,
    rule,
    step,
)
from coxian_app.figures.transplant import marker_axis
from coxian_app.formatting import capitalised

_THIN_AVERAGE = Style(COHORT_AVERAGE.colour, COHORT_AVERAGE.dash, 1.5)


def survivor_figure(outlook: Outlook, population: Population | None) -> Figure:
    traces = _curves(outlook, population, "survival", "Kaplan–Meier")
    if outlook.view == FROM_TODAY:
        found, pen = outlook.forecast, WHAT_IF if outlook.unchanged else PATIENT
        limits = (outlook.curves.times, found.lower[0], found.upper[0])
        traces.insert(0, band(*limits, "95% band", pen, legendrank=2))
    y_axis = {"range": [0, 1.02], "tickformat": ".0%", "hoverformat": ".1%"}
    title = f"Chance of being {outlook.labels.alive}{outlook.labels.proviso}"
    return _figure(outlook, title, traces, y_axis)


def hazard_figure(outlook: Outlook, population: Population | None) -> Figure:
    title = f"Hazard (per {outlook.model.time_unit.removesuffix('s')})"
    y_axis = {"rangemode": "tozero", "hoverformat": ".3r"}
    return _figure(outlook, title, _curves(outlook, population, "hazard"), y_axis, outlook.start)


def cumulative_hazard_figure(outlook: Outlook, population: Population | None) -> Figure:
    traces = _curves(outlook, population, "cumulative_hazard", "Nelson–Aalen")
    y_axis = {"rangemode": "tozero", "hoverformat": ".3r"}
    return _figure(outlook, "Cumulative hazard (no unit)", traces, y_axis, outlook.start)


def marker_figure(outlook: Outlook, marker: str) -> Figure:
    x, paths = outlook.marker_paths
    path, patient = paths[marker], outlook.record.patient
    values = patient.markers[marker]
    measured = ~np.isnan(values)
    later = measured & (patient.times > outlook.at * (1 + 1e-12)) & outlook.replaying
    tried = [result for result in outlook.unsaved if result.marker == marker]
    traces = [
        band(x, path.lower, path.upper, "95% band", PATIENT, legendrank=3),
        line(x, path.population, "Average patient", AVERAGE_PATIENT),
        line(x, path.patient, "Fitted line", Style(PATIENT.colour), legendrank=2),
    ]
    for chosen, name, mark in (
        (measured & ~later, "Results", {"color": INK, "size": 7 if len(values) < 60 else 5}),
        (later, "Not yet known", {"symbol": "circle-open", "color": EMPIRICAL.colour, "size": 7}),
    ):
        if chosen.any():
            drawn = points(patient.times[chosen], values[chosen], name, INK, marker=mark)
            traces.append(drawn | {"legendrank": 1})
    if tried:
        diamond = {"symbol": "diamond", "size": 13}
        traces.append(points([tried[0].time], [tried[0].value], "Unsaved", WHAT_IF, marker=diamond))
    y_axis = marker_axis(marker in outlook.model.spec.log_markers)
    return _figure(outlook, outlook.labels.marker(marker), traces, y_axis)


def _curves(
    outlook: Outlook, population: Population | None, kind: str, observed: str | None = None
) -> list[Trace]:
    """From the back to the front, so that the patient lies on top and leads the legend."""
    traces = []
    if population and (population := population.since(outlook.start)):
        if observed:
            steps = (population.step_times, getattr(population, kind))
            traces.append(step(*steps, observed, legendrank=6))
        drawn = [(population.average, "Cohort average", _THIN_AVERAGE, 5)]
    else:
        drawn = []
    drawn.append((outlook.average_curves, "Average patient", AVERAGE_PATIENT, 4))
    if outlook.unchanged:
        drawn.append((outlook.unchanged.curves, "This patient", PATIENT, 3))
        drawn.append((outlook.curves, "What if", WHAT_IF, 1))
    else:
        drawn.append((outlook.curves, "This patient", PATIENT, 1))
    return traces + [
        line(curves.times, getattr(curves, kind), name, pen, legendrank=rank)
        for curves, name, pen, rank in drawn
    ]


def _figure(
    outlook: Outlook, y_title: str, traces: list[Trace], y_axis: dict[str, Any], start: float = 0.0
) -> Figure:
    """Every figure names its patient. Fixed side margins keep time axes in line."""
    record, end, support = outlook.record, outlook.end, outlook.model.scope.support
    marks = {record.today: _today_label(outlook)}
    if outlook.at != record.today:
        near = abs(outlook.at - record.today) < 0.12 * end
        marks = ({} if near else marks) | {outlook.at: "Replay" if outlook.replaying else "Then"}
    marks = {time: text for time, text in marks.items() if time >= start}
    notes = [
        _note(time, text, "left" if time < (start + end) / 2 else "right")
        for time, text in marks.items()
    ]
    shapes = [rule(x=time) for time in marks]
    if support and support < end:
        area = {
            "type": "rect",
            "x0": max(support, start),
            "x1": end,
            "yref": "paper",
            "y0": 0,
            "y1": 1,
        }
        shapes.append(area | {"fillcolor": "#eceff2", "line": {"width": 0}, "layer": "below"})
        notes.append(_note(end, "Grey area: extrapolation", "right") | {"yshift": 17})
    return base_figure(
        f"{outlook.model.time_unit.capitalize()} since the start",
        y_title,
        *traces,
        title=f"Patient {record.id}",
        meta={"patient": record.id},
        xaxis={
            "range": [start - 0.008 * (end - start), end],
            "automargin": "bottom",
            "hoverformat": ".3~r",
        },
        yaxis=y_axis | {"automargin": False},
        margin={"l": 64, "r": 12, "t": 46, "b": 84},
        shapes=shapes,
        annotations=notes,
    )


def _today_label(outlook: Outlook) -> str:
    if outlook.standing == LIVING:
        return "Today"
    return capitalised(outlook.labels.event) if outlook.standing == EVENT else "Transplant"


def _note(time: float, text: str, side: str) -> dict[str, Any]:
    place = {"x": time, "y": 1, "yref": "paper", "xanchor": side, "yanchor": "bottom"}
    return {"text": escape(text), "showarrow": False, "font": {"color": MUTED}} | place
