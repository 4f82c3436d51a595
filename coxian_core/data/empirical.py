"""What the outcomes show without a model: Kaplan-Meier, Nelson-Aalen and Aalen-Johansen."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from coxian_core.data.cohort import Cohort, just_after
from coxian_core.data.spec import Z95
from coxian_core.frozen import Frozen


@dataclass(frozen=True, eq=False)
class Empirical(Frozen):
    """Right-continuous steps, from time zero to the last follow-up. Limits are pointwise 95%."""

    times: np.ndarray
    survival: np.ndarray  # Kaplan-Meier
    lower: np.ndarray  # Greenwood's variance on the log(-log) scale; NaN once survival is zero
    upper: np.ndarray
    cumulative_hazard: np.ndarray  # Nelson-Aalen
    hazard_lower: np.ndarray  # of the cumulative hazard, on the log scale
    hazard_upper: np.ndarray

    def at(self, times: ArrayLike) -> Empirical:
        """The steps' heights at these times."""
        when = np.array(times, dtype=float, ndmin=1)
        step = np.searchsorted(self.times, when, side="right").clip(1) - 1
        return Empirical(when, *(values[step] for values in list(vars(self).values())[1:]))

    def between(self, start: float, end: float) -> Empirical:
        """The steps between these times, with a height at each end."""
        return self.at([start, *self.times[(self.times > start) & (self.times < end)], end])

    @property
    def median(self) -> float | None:
        """The first step at or below a half, if there is one."""
        halved = self.times[self.survival <= 0.5 + 1e-12]
        return float(halved[0]) if len(halved) else None

    def thinned(self, most: int = 400) -> Empirical:
        """For drawing: no more than `most` of the steps, evenly spread over time."""
        if len(self.times) <= most:
            return self
        kept = np.searchsorted(self.times, np.linspace(self.times[0], self.times[-1], most))
        return self.at(self.times[np.unique(kept)])


def kaplan_meier(follow_up: ArrayLike, event: ArrayLike, entry: ArrayLike = 0.0) -> Empirical:
    """A patient is at risk after `entry` and up to `follow_up`.

    To lie under a model's curves, give it the cohort as `eligibility.eligible` leaves it.
    """
    from statsmodels.duration.survfunc import SurvfuncRight

    end, died, start = np.broadcast_arrays(np.asarray(follow_up, float), event, entry)
    seen = end > start
    times = events = exposed = survival = np.empty(0)
    if died[seen].any():
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = SurvfuncRight(end[seen], died[seen] * 1.0, entry=start[seen])
        times, events, exposed = steps.surv_times, steps.n_events, steps.n_risk * 1.0
        survival = np.where(np.cumsum(events == exposed) > 0, 0.0, steps.surv_prob)
    with np.errstate(divide="ignore", invalid="ignore"):
        greenwood = np.cumsum(events / (exposed * (exposed - events)))
        power = np.exp(Z95 * np.sqrt(greenwood) / -np.log(survival))
    cumulative = np.cumsum(events / exposed)
    factor = np.exp(Z95 * np.sqrt(np.cumsum(events / exposed**2)) / cumulative)
    curves = Empirical(
        np.append(start.min(initial=0.0), times),
        *(np.append(1.0, part) for part in (survival, survival**power, survival ** (1 / power))),
        *(np.append(0.0, part) for part in (cumulative, cumulative / factor, cumulative * factor)),
    )
    return curves.at(np.union1d(curves.times, end.max(initial=0.0)))


@dataclass(frozen=True, eq=False)
class Incidence(Frozen):
    """Right-continuous steps at each event after a start. The shares add to 1 at every time."""

    times: np.ndarray  # (T,) the first is the start
    at_risk: np.ndarray  # (T,) just before each
    events: np.ndarray  # (causes, T) the event of interest, then each competing one

    @cached_property
    def hazards(self) -> np.ndarray:
        """(causes, T) the steps of Nelson-Aalen."""
        return self.events / self.at_risk.clip(1)

    @cached_property
    def survival(self) -> np.ndarray:
        """(T,) free of every event."""
        return np.cumprod((1 - self.hazards.sum(axis=0)).clip(0))

    @cached_property
    def risks(self) -> np.ndarray:
        """(causes, T) the share who have had each."""
        return np.cumsum(np.append(1.0, self.survival[:-1]) * self.hazards, axis=1)

    def steps(self, times: ArrayLike) -> np.ndarray:
        """The position of the step that holds at each time."""
        reached = just_after(np.asarray(times, dtype=float))
        return np.searchsorted(self.times, reached, side="right").clip(1) - 1

    def since(self, start: float) -> Incidence:
        """Among those still at risk then."""
        first = int(self.steps(start))
        times, events = self.times[first:].copy(), self.events[:, first:].copy()
        times[0], events[:, 0] = start, 0
        return Incidence(times, self.at_risk[first:], events)


def aalen_johansen(cohort: Cohort) -> Incidence:
    """Of a cohort as `eligibility.eligible` leaves it, from its earliest entry."""
    seen = cohort.follow_up > cohort.entry
    causes = np.array([cohort.event, *cohort.competing.values()]) & seen
    times = np.unique(np.append(cohort.entry.min(), cohort.follow_up[causes.any(axis=0)]))
    entered, left = (
        np.searchsorted(np.sort(t[seen]), times) for t in (cohort.entry, cohort.follow_up)
    )
    steps = (np.searchsorted(times, cohort.follow_up[had]) for had in causes)
    return Incidence(
        times, entered - left, np.array([np.bincount(s, minlength=len(times)) for s in steps])
    )


def smooth_hazard(cohort: Cohort, bins: int = 240) -> tuple[np.ndarray, np.ndarray]:
    """Times, and events over time at risk under a normal kernel that narrows as events grow."""
    edges = np.linspace(cohort.entry.min(), cohort.follow_up.max(), bins + 1)

    def time_before(times: np.ndarray) -> np.ndarray:
        """The sum over patients of min(time, edge)."""
        ordered = np.sort(times) - edges[0]
        earlier = np.searchsorted(ordered, edges - edges[0])
        return np.append(0.0, ordered.cumsum())[earlier] + (len(times) - earlier) * (
            edges - edges[0]
        )

    exposure = np.diff(time_before(cohort.follow_up) - time_before(cohort.entry))
    # The margin keeps an event on a bin's edge on one side of it in any unit of time.
    ends = cohort.follow_up[cohort.event] - 1e-9 * (edges[-1] - edges[0])
    events, places = np.histogram(ends, edges)[0], np.arange(bins)
    width = 0.25 * bins * max(events.sum(), 1) ** -0.2
    kernel = np.exp(-0.5 * ((places[:, None] - places) / width) ** 2)
    return (edges[:-1] + edges[1:]) / 2, kernel @ events / (kernel @ exposure).clip(1e-300)


def number_at_risk(follow_up: ArrayLike, entry: ArrayLike, times: ArrayLike) -> np.ndarray:
    """How many patients have entered and are still followed at each time."""
    end, start = np.broadcast_arrays(follow_up, entry)
    when = np.asarray(times, dtype=float)
    return np.searchsorted(np.sort(start), when, "right") - np.searchsorted(np.sort(end), when)
