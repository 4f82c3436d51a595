"""Survivor, hazard and cumulative hazard curves for a known clock, and for a whole cohort."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from coxian_core.clocks import personal_clock
from coxian_core.data.cohort import Cohort, even_sample
from coxian_core.data.eligibility import eligible
from coxian_core.errors import InputError
from coxian_core.forecasting import known_by
from coxian_core.frozen import Frozen
from coxian_core.model import FittedModel
from coxian_core.phase_type.coxian import Coxian

MOST_AVERAGED = 5000


@dataclass(frozen=True, eq=False)
class Curves(Frozen):
    times: np.ndarray
    cumulative_hazard: np.ndarray
    hazard: np.ndarray

    @property
    def survival(self) -> np.ndarray:
        return np.exp(-self.cumulative_hazard)

    @property
    def density(self) -> np.ndarray:
        return self.hazard * self.survival


def clock_curves(
    baseline: Coxian,
    level: float,
    drift: float,
    times: ArrayLike,
    alive_at: float = 0.0,
) -> Curves:
    """Exact curves for a known a and c, at times from the baseline's start, given `alive_at`."""
    when = np.array(times, dtype=float, ndmin=1)
    clock = personal_clock(level, drift, np.append(alive_at, when))
    if not np.isfinite(clock).all():
        raise InputError("These values are too far outside the cohort's range to draw a curve.")
    cumulative = baseline.cumulative_hazard(clock)
    multiplier = np.exp(-level - (drift * when).clip(-300))
    return Curves(when, cumulative[1:] - cumulative[0], multiplier * baseline.hazard(clock[1:]))


def patient_curves(
    model: FittedModel,
    clock: tuple[float, float],
    times: ArrayLike,
    alive_at: float | None = None,
    held_at: float | None = None,
) -> Curves:
    """The event's curves at a clock such as `model.average_clock`, with no competing event.

    With `held_at` the multiplier stays at its value then, as in the paper's Figures 7 and 8.
    A model that `holds_multiplier` always holds it, at `alive_at` unless told otherwise.
    """
    (level, drift), when = clock, np.array(times, dtype=float, ndmin=1)
    alive_at = model.origin if alive_at is None else alive_at
    if held_at is None and model.holds_multiplier:
        held_at = alive_at
    if held_at is not None:
        level, drift = level + drift * max(held_at - model.origin, 0), 0.0
    since, lived = (when - model.origin).clip(0), max(alive_at - model.origin, 0)
    return replace(clock_curves(model.baseline, level, drift, since, lived), times=when)


def own_curves(
    model: FittedModel,
    patient: Cohort,
    at: float,
    times: ArrayLike,
    held: bool = False,
    shift: np.ndarray | None = None,
) -> Curves:
    """The paper's view of one patient: from the origin, at the deviations predicted by `at`.

    If `held`, or if the model `holds_multiplier`, the multiplier is as at `at` throughout.
    """
    level, drift = model.central_clocks(model.prepare(*known_by(model, patient, at), shift))
    held_at = at if held or model.holds_multiplier else None
    return patient_curves(model, (level[0], drift[0]), times, held_at=held_at)


def cohort_average(
    model: FittedModel, cohort: Cohort, times: ArrayLike, most: int = MOST_AVERAGED
) -> Curves:
    """The average of the patients' curves, which Kaplan-Meier estimates. Times must increase.

    It is not the average patient's curve: the frail go first, so it falls early and then flattens.
    A patient who enters late counts from then on, given survival so far, and leaves at a
    competing event. More than `most` patients are averaged over an even sample.
    """
    when = np.array(times, dtype=float, ndmin=1)
    if len(cohort) > most:
        cohort = cohort.take(even_sample(len(cohort), most))
    cohort = eligible(cohort, model.spec)[0]
    clocks, starts = model.cohort_clocks(cohort), model.at_risk_from(cohort)
    grid = np.append(min(model.origin, when[0]), when)
    at_risk, events, present, dying = np.zeros((4, len(when)))
    # Under a joint fit, patients with the same covariates and entry have the same curve.
    kinds = np.array([*clocks.level[..., 0], *clocks.drift[..., 0], starts])
    _, first, counts = np.unique(kinds, return_index=True, return_counts=True, axis=1)
    batches = 1 + len(first) * clocks.level[:, 0].size * len(grid) // 10**6
    for batch in np.array_split(np.arange(len(first)), batches):
        some, entry = clocks.take(first[batch]), starts[first[batch], None]
        cumulative, hazard = some.hazards((grid - entry).clip(0))
        alive = (counts[batch, None] * some.weights)[:, None] * np.exp(-cumulative.sum(axis=0))
        # In the step in which a patient enters, they count for the part of it that they are in.
        watched = entry <= when
        spans = (when - np.maximum(grid[:-1], entry)).clip(0)
        share = np.divide(spans, np.diff(grid), out=watched * 1.0, where=np.diff(grid) > 0)
        surviving = alive.sum(axis=2)
        at_risk += (share * surviving[:, :-1]).sum(axis=0)
        events += (alive[:, :-1] * -np.expm1(-np.diff(cumulative[0], axis=1))).sum(axis=(0, 2))
        dying += (watched * (alive * hazard[0])[:, 1:].sum(axis=2)).sum(axis=0)
        present += (watched * surviving[:, 1:]).sum(axis=0)
    lost = (events / at_risk.clip(1e-300)).clip(0, 1 - 1e-16)
    return Curves(when, -np.log1p(-lost).cumsum(), dying / present.clip(1e-300))
