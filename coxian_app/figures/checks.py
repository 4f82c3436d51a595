"""Pieces of the figures that hold a model against data."""

import math
from typing import Any

import numpy as np

from coxian_app.figures.base import EMPIRICAL, Figure, Style, Trace, band, base_figure, line, points
from coxian_core.data.cohort import Cohort
from coxian_core.data.empirical import number_at_risk

DOTS = "#0072b2"
GUIDE = Style(EMPIRICAL.colour, "dash", 1.5)


def round_steps(end: float, most: int, start: float = 0.0) -> np.ndarray:
    """Round numbers from `start` up to `end`, in no more than `most` equal steps."""
    power = 10.0 ** math.floor(math.log10((end - start) / most))
    gap = next(power * times for times in (1, 2, 2.5, 5, 10) if power * times * most >= end - start)
    return gap * np.arange(math.ceil(start / gap - 1e-9), math.floor(end / gap + 1e-9) + 1)


def at_risk_axis(times: np.ndarray, cohort: Cohort) -> dict[str, Any]:
    """An axis that spans these times, with the number at risk under each tick."""
    start, end = times[[0, -1]].tolist()
    ticks = round_steps(end, 8, start)
    at_risk = number_at_risk(cohort.follow_up, cohort.entry, ticks)
    labels = [f"{tick:,g}<br>({left:,})" for tick, left in zip(ticks, at_risk, strict=True)]
    return {"tickvals": ticks.tolist(), "ticktext": labels, "range": [start, end], "tickangle": 0}


def stepped_band(
    times: np.ndarray, lower: np.ndarray, upper: np.ndarray, name: str | None, style: Style
) -> Trace:
    """The area between two right-continuous step functions."""
    return band(times.repeat(2)[1:], lower.repeat(2)[:-1], upper.repeat(2)[:-1], name, style)


def cloud(x: np.ndarray, y: np.ndarray, name: str | None = None, **extra: Any) -> Trace:
    """Many points, small and faint enough to show where they crowd."""
    marker = {"size": 5, "opacity": 0.5, "line": {"width": 0}} | extra.pop("marker", {})
    return points(x, y, name, DOTS, marker=marker, **extra)


def normal_figure(scores: np.ndarray, ordered: np.ndarray, y_title: str) -> Figure:
    """A normal plot of values with unit spread, about the line that normal values follow."""
    ends = scores[[0, -1]]
    traces = cloud(scores, ordered), line(ends, ends, "Normal distribution", GUIDE)
    return base_figure("Normal quantile (SD)", y_title, *traces)
