"""Survivor, hazard and cumulative hazard curves for a known clock, and for a whole cohort."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import eligible
from coxian_core.frozen import Frozen
from coxian_core.model import FittedModel
from coxian_core.phase_type.coxian import Coxian
from coxian_core.phase_type.following import follow_clocks

MOST_AVERAGED = 5000  # patients; a larger cohort's average curve is taken over an even sample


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


def personal_clock(level: ArrayLike, drift: ArrayLike, times: ArrayLike) -> np.ndarray:
    """exp(-a) (1 - exp(-c t)) / c: the baseline's time when the patient's is t."""
    turn = np.multiply(drift, times).clip(-300)
    pace = np.divide(-np.expm1(-turn), turn, out=np.ones(turn.shape), where=turn != 0)
    return np.exp(np.negative(level)) * np.asarray(times) * pace


def clock_curves(
    baseline: Coxian, level: float, drift: float, times: ArrayLike, alive_at: float = 0.0
) -> Curves:
    """Exact curves for a known a and c, at times from the patient's start, given `alive_at`."""
    when = np.array(times, dtype=float, ndmin=1)
    clock = personal_clock(level, drift, np.append(alive_at, when))
    cumulative = baseline.cumulative_hazard(clock)
    multiplier = np.exp(-level - (drift * when).clip(-300))
    return Curves(when, cumulative[1:] - cumulative[0], multiplier * baseline.hazard(clock[1:]))


def patient_curves(
    model: FittedModel,
    clock: tuple[float, float],
    times: ArrayLike,
    alive_at: float = 0.0,
    held_at: float | None = None,
) -> Curves:
    """Curves at a clock such as `model.average_clock`.

    With `held_at` the multiplier stays at its value then, as in the paper's Figures 7 and 8.
    The published link always holds it, at `alive_at` unless told otherwise.
    """
    level, drift = clock
    if held_at is None and model.spec.link == "published":
        held_at = alive_at
    if held_at is not None:
        level, drift = level + drift * held_at, 0.0
    return clock_curves(model.baseline, level, drift, times, alive_at)


def cohort_average(model: FittedModel, cohort: Cohort, times: ArrayLike) -> Curves:
    """The average of the patients' curves, which Kaplan-Meier estimates. Times must increase.

    It is not the average patient's curve: the frail go first, so it falls early and then flattens.
    A patient who enters late counts from then on, given survival so far.
    """
    when = np.array(times, dtype=float, ndmin=1)
    if len(cohort) > MOST_AVERAGED:
        cohort = cohort.take(np.linspace(0, len(cohort) - 1, MOST_AVERAGED).round())
    cohort = eligible(cohort, model.spec)[0]
    clocks, grid = model.cohort_clocks(cohort), np.append(0.0, when)
    at_risk, events, present, dying = np.zeros((4, len(when)))
    # Under a joint fit, patients with the same covariates and entry have the same curve.
    kinds = np.array([clocks.level[:, 0], clocks.drift[:, 0], cohort.entry])
    _, first, counts = np.unique(kinds, return_index=True, return_counts=True, axis=1)
    batches = 1 + len(first) * clocks.level.shape[1] * len(grid) // 10**6
    for batch in np.array_split(np.arange(len(first)), batches):
        some = first[batch]
        entry = cohort.entry[some, None]
        log_survival, hazard = follow_clocks(
            clocks.level[some], clocks.drift[some], np.maximum(grid, entry), *model.baseline.table
        )
        alive = clocks.log_weight[some, None] + log_survival
        alive = np.exp(alive - alive[:, :1].max(axis=2, keepdims=True))
        alive *= counts[batch, None, None] / alive[:, :1].sum(axis=2, keepdims=True)
        # In the step in which a patient enters, they count for the part of it that they are in.
        watched = entry <= when
        spans = (when - np.maximum(grid[:-1], entry)).clip(0)
        share = np.divide(spans, np.diff(grid), out=watched * 1.0, where=np.diff(grid) > 0)
        surviving = alive.sum(axis=2)
        at_risk += (share * surviving[:, :-1]).sum(axis=0)
        events += (surviving[:, :-1] - surviving[:, 1:]).sum(axis=0)
        dying += (watched * (alive * hazard)[:, 1:].sum(axis=2)).sum(axis=0)
        present += (watched * surviving[:, 1:]).sum(axis=0)
    lost = (events / at_risk.clip(1e-300)).clip(0, 1 - 1e-16)
    return Curves(when, -np.log1p(-lost).cumsum(), dying / present.clip(1e-300))
