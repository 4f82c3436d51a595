"""One patient's curves against the cohort's, and their markers on the same time axis."""

from dataclasses import replace
from typing import Any

import numpy as np

from coxian_app.clinic.outlook import FROM_TODAY, Outlook
from coxian_app.figures.base import (
    AVERAGE_PATIENT,
    COHORT_AVERAGE,
    EMPIRICAL,
    INK,
    MUTED,
    PATIENT,
    SHARE_AXIS,
    WHAT_IF,
    Figure,
    Style,
    Trace,
    band,
    base_figure,
    escape,
    line,
    marker_axis,
    points,
    rule,
    step,
)
from coxian_app.formatting import capitalised, per
from coxian_core.data.cohort import even_sample, just_after
from coxian_core.standing import LIVING

OTHERS = "Others at this point"
EVENT_COLOURS = ("#d55e00", "#52626d", "#009e73", "#882255")  # the event, then each competing one
MOST_STEPS = 200

_RATES = {"rangemode": "tozero", "hoverformat": ".3r"}


def survivor_figure(outlook: Outlook) -> Figure:
    labels = outlook.labels
    if outlook.view != FROM_TODAY:
        traces = _from_the_start(outlook, "survival", "Kaplan–Meier")
        return _figure(
            outlook, capitalised(replace(labels, competing=()).alive), traces, SHARE_AXIS
        )
    found, pen = outlook.forecast, WHAT_IF if outlook.unchanged else PATIENT
    limits = band(
        outlook.curves.times, found.lower[0], found.upper[0], "95% band", pen, legendrank=2
    )
    title = capitalised(labels.spared)
    return _figure(outlook, title, [limits, *_forecast(outlook, "survival")], SHARE_AXIS)


def incidence_figure(outlook: Outlook) -> Figure:
    """Each event's risk, over the share of the others who had it (Aalen-Johansen)."""
    found, times = outlook.forecast, outlook.at + outlook.ahead
    risks = {outlook.labels.event: found.risk, **found.risks}
    pens = [Style(EVENT_COLOURS[k % len(EVENT_COLOURS)], width=3) for k in range(len(risks))]
    traces = [band(times, found.risk_lower[0], found.risk_upper[0], None, pens[0])]
    if population := outlook.comparison.population:
        seen = population.observed.since(outlook.at)
        for name, pen, shares in zip(risks, pens, seen.risks, strict=True):
            steps = _steps(outlook, seen.times, shares)
            traces.append(step(*steps, f"Others: {name}", replace(pen, width=1.2, dash="dot")))
    for (name, risk), pen in zip(risks.items(), pens, strict=True):
        traces.append(line(times, risk[0], capitalised(name), pen, legendrank=1))
    y_axis = _RATES | {"tickformat": ".0%", "hoverformat": ".1%"}
    return _figure(outlook, "Risk of each event", traces, y_axis)


def hazard_figure(outlook: Outlook) -> Figure:
    traces = (_forecast if outlook.view == FROM_TODAY else _from_the_start)(outlook, "hazard")
    title = f"Hazard ({per(outlook.model.time_unit)})"
    return _figure(outlook, title, traces, _RATES, outlook.start)


def cumulative_hazard_figure(outlook: Outlook) -> Figure:
    if outlook.view == FROM_TODAY:
        traces = _forecast(outlook, "cumulative_hazard")
    else:
        traces = _from_the_start(outlook, "cumulative_hazard", "Nelson–Aalen")
    return _figure(outlook, "Cumulative hazard (no unit)", traces, _RATES, outlook.start)


def history_figure(outlook: Outlook) -> Figure:
    """The risk as it stood at each visit, with a dot on the one that is shown."""
    times, risks = outlook.history.points
    shown = [chance.risk for chance in outlook.chances[:1] if chance.supported]
    dot = points([outlook.at] * len(shown), shown, None, WHAT_IF if outlook.unchanged else PATIENT)
    past = line(times, risks, None, Style(PATIENT.colour), mode="lines+markers", marker={"size": 4})
    top = min(1.2 * max([0.05, *risks, *shown]), 1.05)
    small = {"automargin": False, "fixedrange": True}
    unit = {"days": " d", "months": " mo", "years": " yr"}[outlook.model.time_unit]
    return base_figure(
        "",
        "",
        past,
        dot,
        meta={"patient": outlook.record.id},
        xaxis=small | {"ticksuffix": unit, "nticks": 5, "ticks": ""},
        yaxis=small | {"range": [0, top], "tickformat": ".0%", "nticks": 4},
        margin={"l": 42, "r": 24, "t": 8, "b": 22},
    )


def marker_figure(outlook: Outlook, marker: str) -> Figure:
    x, paths = outlook.marker_paths
    path, patient = paths[marker], outlook.record.patient
    values = patient.markers[marker]
    measured = ~np.isnan(values)
    later = measured & (patient.times > just_after(outlook.at)) & outlook.replaying
    tried = [result for result in outlook.unsaved if result.marker == marker]
    traces = [
        band(x, path.lower, path.upper, "95% band", PATIENT, legendrank=3),
        line(x, path.population, "Average patient", AVERAGE_PATIENT),
    ]
    size = 7 if len(values) < 60 else 5 if len(values) < 200 else 3
    for chosen, name, mark in (
        (measured & ~later, "Results", {"line": {"width": 0}}),
        (later, "Not yet known", {"symbol": "circle-open", "color": EMPIRICAL.colour}),
    ):
        if chosen.any():
            seen = patient.times[chosen], values[chosen]
            traces.append(points(*seen, name, INK, marker=mark | {"size": size}, legendrank=1))
    traces.append(line(x, path.patient, "Fitted path", Style(PATIENT.colour), legendrank=2))
    if tried:
        diamond = {"symbol": "diamond", "size": 13}
        traces.append(points([tried[0].time], [tried[0].value], "Unsaved", WHAT_IF, marker=diamond))
    logged = marker in outlook.model.spec.log_markers
    y_axis = marker_axis(logged)
    if logged and (cohort := outlook.setting.ranges.get(marker)):
        # Long after the last result a band can reach millions, which would flatten the results.
        most = np.nanmax([cohort.high, *values, *path.patient, *(each.value for each in tried)])
        y_axis |= {"autorangeoptions": {"clipmax": 2 * float(most)}}
    return _figure(outlook, outlook.labels.marker(marker), traces, y_axis)


def _forecast(outlook: Outlook, kind: str) -> list[Trace]:
    """From the back to the front, so that the patient lies on top and leads the legend."""
    traces = []
    if (population := outlook.comparison.population) and outlook.others:
        if kind == "hazard":
            traces.append(line(outlook.curves.times, outlook.others.hazard, OTHERS, EMPIRICAL))
        else:
            seen = population.observed.since(outlook.at)
            heights = seen.survival if kind == "survival" else seen.hazards[0].cumsum()
            traces.append(step(*_steps(outlook, seen.times, heights), OTHERS))
    return traces + [
        line(each.curves.times, getattr(each.forecast, kind)[0], name, pen, legendrank=rank)
        for each, name, pen, rank in _patients(outlook)
    ]


def _from_the_start(outlook: Outlook, kind: str, observed: str | None = None) -> list[Trace]:
    """The statistician's curves, which are all of the event alone."""
    traces, population = [], outlook.comparison.population
    if population and observed:
        times, jumps = population.observed.times, population.observed.hazards[0]
        heights = np.cumprod(1 - jumps) if kind == "survival" else jumps.cumsum()
        traces.append(step(*_steps(outlook, times, heights), observed, legendrank=6))
    drawn = [
        (outlook.comparison.average, "Cohort average", replace(COHORT_AVERAGE, width=1.5), 5),
        (outlook.average_curves, "Average patient", AVERAGE_PATIENT, 4),
        *((each.curves, name, pen, rank) for each, name, pen, rank in _patients(outlook)),
    ]
    return traces + [
        line(curves.times, getattr(curves, kind), name, pen, legendrank=rank)
        for curves, name, pen, rank in drawn
        if curves
    ]


def _patients(outlook: Outlook) -> list[tuple[Outlook, str, Style, int]]:
    if outlook.unchanged:
        return [(outlook.unchanged, "This patient", PATIENT, 3), (outlook, "What if", WHAT_IF, 1)]
    return [(outlook, "This patient", PATIENT, 1)]


def _steps(
    outlook: Outlook, times: np.ndarray, heights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Few enough to draw, and carried on for as long as the cohort supports them."""
    kept = even_sample(len(times), MOST_STEPS)
    end = max(times[-1], outlook.setting.span)
    return np.append(times[kept], end), np.append(heights[kept], heights[-1])


def _figure(
    outlook: Outlook,
    y_title: str,
    traces: list[Trace],
    y_axis: dict[str, Any],
    start: float | None = None,
) -> Figure:
    """Every figure names its patient. Fixed side margins keep time axes in line."""
    record, end, support = outlook.record, outlook.end, outlook.supported_until
    if start is None:
        start = min([outlook.model.origin, *record.patient.times[:1]])
    living = record.standing == LIVING
    marks = {record.today: "Last contact" if living else capitalised(outlook.history.ending)}
    if outlook.at != record.today:
        near = abs(outlook.at - record.today) < 0.12 * (end - start)
        marks = ({} if near else marks) | {outlook.at: "Replay" if outlook.replaying else "Then"}
    marks = {time: text for time, text in marks.items() if time >= start}
    notes = [
        _note(time, text, "left" if time < (start + end) / 2 else "right")
        for time, text in marks.items()
    ]
    shapes = [rule(x=time) for time in marks]
    if support < end:
        area = {"type": "rect", "x0": max(support, start), "x1": end, "yref": "paper"}
        look = {"fillcolor": "#eceff2", "line": {"width": 0}, "layer": "below"}
        shapes.append(area | {"y0": 0, "y1": 1} | look)
        notes.append(_note(end, "Grey area: extrapolation", "right") | {"yshift": 17})
    return base_figure(
        outlook.labels.scale.title,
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


def _note(time: float, text: str, side: str) -> dict[str, Any]:
    place = {"x": time, "y": 1, "yref": "paper", "xanchor": side, "yanchor": "bottom"}
    return {"text": escape(text), "showarrow": False, "font": {"color": MUTED}} | place
