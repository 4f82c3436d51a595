"""One patient given by their deviations, against the average: the paper's Figures 7 and 8."""

from typing import NamedTuple

import numpy as np

from coxian_app.figures.base import AVERAGE_PATIENT, PATIENT, SHARE_AXIS, WHAT_IF, base_figure, line
from coxian_app.formatting import duration, four_figures, number, per
from coxian_app.report.content import Block, Chart, Notice, Section, Tile, Tiles, with_model
from coxian_app.report.multiplier import multiplier, multiplier_chart
from coxian_app.report.subject import Subject
from coxian_app.report.wording import as_censoring, at_origin
from coxian_app.time_scale import TimeScale
from coxian_core import worked_example
from coxian_core.curves import patient_curves
from coxian_core.errors import InputError
from coxian_core.linear.model import LinearModel

LARGEST_MULTIPLIER = 1e6


class Example(NamedTuple):
    deviations: tuple[float, ...]  # each marker's level, then its trend
    at: float


PAPER = Example(worked_example.DEVIATIONS, worked_example.AT)


def default_example(model: LinearModel) -> Example:
    """The paper's own patient, or else one whose first marker is one SD below average."""
    if worked_example.is_example(model):
        return PAPER
    level, since = (float(f"{x:.2g}") for x in (-model.levers[0].spread, _span(model) / 4))
    at = float(f"{model.origin + since:.4g}")
    return Example((level, *[0.0] * (2 * len(model.spec.markers) - 1)), at)


def example_blocks(model: LinearModel, example: Example) -> list[Block]:
    deviations, at = np.array(example.deviations, float), example.at
    if not (np.isfinite(deviations).all() and model.origin <= at < np.inf):
        raise InputError(
            f"Give a number for each deviation, and a time from {at_origin(model)} on."
        )
    factor = multiplier(model, deviations, at)
    if not 1 / LARGEST_MULTIPLIER < factor < LARGEST_MULTIPLIER:
        raise InputError("These values change the rates over a million times. Give smaller ones.")
    from_paper = example == PAPER and worked_example.is_example(model)
    name = worked_example.PATIENT if from_paper else "Example patient"
    # A brief phase bends the start sharply.
    times = model.origin + _span(model) * np.linspace(0, 1, 161) ** 1.5
    clock, unit = model.clock_at(deviations), model.time_unit
    curves = [
        (name, PATIENT, patient_curves(model, clock, times, held_at=at)),
        (
            "Average patient",
            AVERAGE_PATIENT,
            patient_curves(model, model.average_clock, times, held_at=at),
        ),
    ]
    if clock[1] and not model.holds_multiplier and not model.average_clock[1]:
        moving = patient_curves(model, clock, times)
        curves.append((f"{name}, multiplier not held", WHAT_IF, moving))
    axis, rate = TimeScale(unit, model.origin).title, per(unit)
    survival = base_figure(
        axis,
        "Survival (%)",
        *(line(times, curve.survival, label, style) for label, style, curve in curves),
        xaxis={"hoverformat": ".3g"},
        yaxis=SHARE_AXIS,
    )
    hazard = base_figure(
        axis,
        f"Hazard ({rate})",
        *(line(times, curve.hazard, label, style) for label, style, curve in curves),
        xaxis={"hoverformat": ".3g"},
        yaxis={"rangemode": "tozero", "hoverformat": ".3g"},
    )
    limit = model.baseline.limiting_hazard * np.exp(-clock[0] - clock[1] * (at - model.origin))
    given = [
        Tile(
            f"{marker}: level, trend",
            f"{level:g}, {trend:g}".replace("-", "−"),
            f"Deviations; trend {rate}",
        )
        for marker, (level, trend) in zip(
            model.spec.markers, deviations.reshape(-1, 2), strict=True
        )
    ]
    held = (
        f"From {at_origin(model)}, with the multiplier held at its value at {duration(at, unit)}. "
        + as_censoring(list(model.competing))
    )
    origin = (
        "The paper gives this patient's deviations and none of their results."
        if from_paper
        else "This is no real patient, and their covariates are average."
    )
    return [
        Tiles(
            [
                Tile(f"{name}: multiplier", four_figures(factor), f"At {duration(at, unit)}"),
                *given,
                Tile("Hazard tends to", number(limit), f"{rate.capitalize()}, multiplier held"),
            ]
        ),
        Chart("figure-7", "Figure 7. One patient's survival", survival, held),
        Chart("figure-8", "Figure 8. One patient's hazard", hazard, held),
        Notice([f"{origin} These curves are not a forecast, which starts from today."]),
    ]


def _span(model: LinearModel) -> float:
    """From the origin to the end of follow-up, or for an entered model until few are left."""
    if model.scope.support is not None:
        return model.scope.support - model.origin
    baseline = model.average_baseline
    return float(baseline.quantile(0.98 * (1 - baseline.plateau))) or 1.0


def _blocks(subject: Subject, model: LinearModel) -> list[Block]:
    charts = [
        multiplier_chart(model, k, subject.marker_label(marker), subject.typical_time)
        for k, marker in enumerate(model.spec.markers)
    ]
    return [*example_blocks(model, default_example(model)), *charts]


SECTION = Section("example", "Example patient", with_model(_blocks))
