"""A patient's survival from today, given their results so far. Any fitted model will do.

P(T > u | alive at s, results) = E[S(u | b)] / E[S(s | b)],  b given the results up to s
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coxian_core.curves import personal_clock
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import can_forecast, usable_results
from coxian_core.data.spec import Z95
from coxian_core.errors import InputError
from coxian_core.frozen import Frozen
from coxian_core.model import NUDGE, Clocks, FittedModel
from coxian_core.phase_type.coxian import Coxian
from coxian_core.phase_type.following import follow_clocks

BATCH = 2000  # patients times horizons at once, which bounds the memory
LATEST = 10**12  # far past any follow-up, and far short of overflow
FLOOR = 1e-8  # added to a cumulative hazard before its log is taken
# A single quantile of a lattice is lumpy. The mean between these two is smooth, and for a normal
# distribution it is the 2.5% point.
TAIL = (0.01, 0.0431)


@dataclass(frozen=True, eq=False)
class Forecast(Frozen):
    """For n patients at T times ahead. Without a band, its ends are NaN."""

    survival: np.ndarray  # (n, T) from `at` to `at + ahead`
    lower: np.ndarray  # (n, T) 95%, for the uncertainty in b and in the parameters
    upper: np.ndarray
    hazard: np.ndarray  # (n, T)
    cumulative_hazard: np.ndarray  # (n, T) since `at`
    multiplier: np.ndarray  # (n,) at `at` and the predicted deviations, over the average patient's


@dataclass(frozen=True, eq=False)
class PhaseOutlook(Frozen):
    """Phases are a statistical description, not clinical stages."""

    occupancy: np.ndarray  # (T, phases) chance of being in each; the rest have had the event
    expected_time: np.ndarray  # (T, phases) in each, from `at` to `at + ahead`

    @property
    def given_alive(self) -> np.ndarray:
        return self.occupancy / self.occupancy.sum(axis=1, keepdims=True).clip(1e-300)


def forecast(
    model: FittedModel,
    cohort: Cohort,
    at: ArrayLike,
    ahead: ArrayLike,
    band: bool = True,
    shift: np.ndarray | None = None,
) -> Forecast:
    """Forecast patients taken to be alive at `at` (one time, or one each). Outcomes are not read.

    `ahead` (T,) counts from `at`. `shift` (q,) moves the predicted deviations, for a what-if.
    """
    cohort, today = known_by(model, cohort, at)
    steps = _times(ahead, "A forecast's horizon")
    size = max(1, BATCH // (len(steps) + 1))
    curves, multiplier = np.full((5, len(cohort), len(steps)), np.nan), np.empty(len(cohort))
    for first in range(0, len(cohort), size):
        some = slice(first, first + size)
        patients = cohort if len(cohort) <= size else cohort.take(np.arange(len(cohort))[some])
        history, now = model.prepare(patients, shift), today[some]
        weights, risks, hazards = _follow(model.baseline, model.clocks(history, now), now, steps)
        least = risks.min(axis=2, where=weights > 0, initial=np.inf, keepdims=True)
        alive = weights * np.exp((least - risks).clip(max=0))
        total = alive.sum(axis=2)
        cumulative = (least[..., 0] - np.log(total)).clip(0) * (steps > 0)
        curves[3:, some] = (alive * hazards).sum(axis=2) / total, cumulative
        if band:
            curves[1:3, some] = _band(model, history, now, steps, weights, risks)
        multiplier[some] = _multipliers(model, history, now)
    order = np.argsort(steps)  # rounding alone could make a curve rise
    curves[4][:, order] = np.maximum.accumulate(curves[4][:, order], axis=1)
    curves[0] = np.exp(-curves[4])
    curves[1:3, :, order] = np.minimum.accumulate(curves[1:3, :, order], axis=2)
    survival, lower, upper, hazard, cumulative = curves
    lower, upper = np.minimum(lower, survival), np.maximum(upper, survival)
    return Forecast(survival, lower, upper, hazard, cumulative, multiplier)


def drivers(
    model: FittedModel, cohort: Cohort, at: ArrayLike, shift: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """The factors (n,) of each marker's level and trend and of each risk covariate.

    Their product is the forecast's multiplier.
    """
    cohort, today = known_by(model, cohort, at)
    return model.drivers(model.prepare(cohort, shift), today)


def phase_outlook(
    model: FittedModel,
    patient: Cohort,
    at: float,
    ahead: ArrayLike,
    shift: np.ndarray | None = None,
) -> PhaseOutlook:
    """Where one patient alive at `at` will be, averaged over b as the forecast is."""
    patient, today = known_by(model, patient, at)
    steps = _times(ahead, "A forecast's horizon")
    clocks = model.clocks(model.prepare(patient, shift), today)
    weights = _follow(model.baseline, clocks, today, steps[:0])[0][0, 0]
    likely = weights > 1e-6
    clocks = Clocks(*(part[:, likely] for part in clocks))

    # Simpson's rule between knots that crowd toward today, where a brief phase empties.
    knots = np.union1d(steps, steps.max() * np.append(0.0, np.geomspace(1e-3, 1, 12)))
    grid = np.append(np.column_stack([knots[:-1], (knots[:-1] + knots[1:]) / 2]), knots[-1])
    weights, risks, _ = _follow(model.baseline, clocks, today, grid)
    ages = personal_clock(clocks.level, clocks.drift, (today + grid)[:, None])
    shares = model.baseline.phase_probabilities(ages)
    occupancy = np.einsum("tj,tjk->tk", (weights * np.exp(-risks))[0], shares)
    areas = (occupancy[:-1:2] + 4 * occupancy[1::2] + occupancy[2::2]) * np.c_[np.diff(knots)] / 6
    spent = np.vstack([np.zeros(model.phases), areas.cumsum(axis=0)])
    place = np.searchsorted(knots, steps)
    return PhaseOutlook(occupancy[::2][place], spent[place])


def known_by(model: FittedModel, cohort: Cohort, at: ArrayLike) -> tuple[Cohort, np.ndarray]:
    """The usable results up to `at`, and `at` for each patient."""
    if cohort.time_unit != model.time_unit:
        raise InputError(
            f"The model counts time in {model.time_unit} and these results in "
            f"{cohort.time_unit}. Convert them to {model.time_unit}."
        )
    today = np.broadcast_to(_times(at, "The time of a forecast"), len(cohort)).copy()
    cohort = usable_results(cohort.up_to(today), model.spec)
    if not (able := can_forecast(cohort, model.spec)).all():
        raise InputError(
            f"Patient {cohort.ids[able.argmin()]} has no result by then with every covariate that "
            "the model needs. Add a result, or fill in the covariates."
        )
    return cohort, today


def _times(values: ArrayLike, what: str) -> np.ndarray:
    times = np.array(values, dtype=float, ndmin=1)
    if not ((times >= 0) & (times <= LATEST)).all():
        raise InputError(f"{what} must be a number of zero or more, up to {LATEST:,}.")
    return times


def _multipliers(model: FittedModel, history: Any, at: np.ndarray) -> np.ndarray:
    (level, drift), average = model.central_clocks(history), model.average_clock
    return np.exp((average[0] - level + (average[1] - drift) * at).clip(max=700))


def _follow(
    baseline: Coxian, clocks: Clocks, at: np.ndarray, ahead: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's weight given survival (n, 1, J), cumulative hazard since and hazard (n, T, J)."""
    level, drift = np.array(clocks.level, order="C"), np.array(clocks.drift, order="C")
    times = at[:, None] + np.append(0.0, ahead)
    log_survival, hazard = follow_clocks(level, drift, times, *baseline.table)
    log_weight = clocks.log_weight[:, None] + log_survival[:, :1]
    weights = np.exp(log_weight - log_weight.max(axis=2, keepdims=True))
    risks = (log_survival[:, :1] - log_survival[:, 1:]).clip(0)
    return weights / weights.sum(axis=2, keepdims=True), risks, hazard[:, 1:]


def _band(
    model: FittedModel,
    history: Any,
    at: np.ndarray,
    ahead: np.ndarray,
    weights: np.ndarray,
    risks: np.ndarray,
) -> np.ndarray:
    """(2, n, T). On the scale of log cumulative hazard, b's quantiles about their median and the
    parameters' normal error are added in squares, on each side separately."""

    def rough(near: FittedModel) -> np.ndarray:
        shares, totals, _ = _follow(near.baseline, near.rough_clocks(history, at), at, ahead)
        return np.log((shares * totals).sum(axis=2) + FLOOR)

    centre = rough(model)
    variance = sum(((rough(near) - centre) / NUDGE) ** 2 for near in model.neighbours)
    order = np.argsort(risks, axis=2)
    ranked = np.log(np.take_along_axis(risks, order, 2) + FLOOR)
    below = np.take_along_axis(weights, order, 2).cumsum(axis=2)

    def mean_between(low: float, high: float) -> np.ndarray:
        shares = np.diff(below.clip(low, high), axis=2, prepend=low)
        return np.einsum("ntj,ntj->nt", shares, ranked) / (high - low)

    median = mean_between(0.4, 0.6)
    sides = np.array([mean_between(1 - TAIL[1], 1 - TAIL[0]), mean_between(*TAIL)]) - median
    ends = median + np.array([1, -1])[:, None, None] * np.sqrt(sides**2 + Z95**2 * variance)
    return np.exp(-(np.exp(ends.clip(max=50)) - FLOOR).clip(0) * (ahead > 0))
