"""What every method makes of a patient: a place and a pace on each cause's Coxian."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coxian_core.phase_type.coxian import Coxian
from coxian_core.phase_type.following import follow_clocks

STEADY = Coxian([1.0])


class Tail(NamedTuple):
    """After `reach` a multiplier stops drifting, and rises or falls with the cohort's hazard."""

    reach: float
    times: np.ndarray  # (G,) on the baseline's clock
    hazards: np.ndarray  # (K, G) of each cause, above zero

    def stretched(
        self, cause: int, at: np.ndarray, ahead: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Times ahead (n, T) at a steady pace that bring as much hazard, and the factor then."""
        hazard = self.hazards[cause]
        totals = np.append(0.0, np.cumsum(np.diff(self.times) * (hazard[1:] + hazard[:-1]) / 2))
        ends = np.hstack([at + self.reach, at + ahead.clip(self.reach)])
        before = np.searchsorted(self.times, ends).clip(1) - 1
        now = np.interp(ends, self.times, hazard)
        total = totals[before] + (ends - self.times[before]) * (hazard[before] + now) / 2
        extra = (total[:, 1:] - total[:, :1]) / now[:, :1]
        return ahead.clip(max=self.reach) + extra, now[:, 1:] / now[:, :1]


class Clocks(NamedTuple):
    """J weighted possibilities for each of n patients, for K causes, as of a forecast.

    At u ahead, every rate of a cause is multiplied by exp(-level - drift u - settling g(u)).
    Only clocks with a tail can settle, since g is laid out over its reach.
    """

    baselines: Sequence[Coxian]  # the event of interest first
    start: np.ndarray  # (K, n, J) the time on the baseline's clock
    level: np.ndarray  # (K, n, J)
    drift: np.ndarray  # (K, n, J)
    settling: np.ndarray  # (K, n, J)
    log_weight: np.ndarray  # (n, J) given the results and survival so far; need not add to 1
    tail: Tail | None = None

    @classmethod
    def resumed(
        cls,
        baselines: Sequence[Coxian],
        level: np.ndarray,
        drift: np.ndarray,
        log_weight: np.ndarray,
        at: np.ndarray,
    ) -> Clocks:
        """For a method whose a and c (K, n, J) hold from the origin, once `at` (n,) has passed."""
        lived = at.clip(0)[:, None]
        start = personal_clock(level, drift, lived)
        now = cls(baselines, start, level + drift * lived, drift, np.zeros(drift.shape), log_weight)
        return now._replace(log_weight=log_weight + now._follow(0 * lived)[0].sum(axis=0)[:, 0])

    @property
    def weights(self) -> np.ndarray:
        """(n, J) adding to 1; NaN for a patient whose every clock has overflowed."""
        logs = np.where(np.isnan(self.log_weight), -np.inf, self.log_weight)
        with np.errstate(invalid="ignore"):
            weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    def take(self, patients: np.ndarray, nodes: np.ndarray | slice = slice(None)) -> Clocks:
        start, level, drift, settling, weight = (
            part[..., patients, :][..., nodes] for part in self[1:6]
        )
        return Clocks(self.baselines, start, level, drift, settling, weight, self.tail)

    def hazards(self, ahead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cumulative hazard since the forecast and the hazard, each (K, n, T, J).

        `ahead` is (T,) or (n, T).
        """
        times = np.zeros((len(self.log_weight), ahead.shape[-1] + 1))
        times[:, 1:] = ahead
        log_survival, hazard = self._follow(times)
        cumulative = (log_survival[:, :, :1] - log_survival[:, :, 1:]).clip(0)
        if (lost := np.isnan(self.log_weight)).any():  # they have no weight, and must spoil no sum
            return np.where(lost[:, None], 0, cumulative), np.where(
                lost[:, None], 0, hazard[:, :, 1:]
            )
        return cumulative, hazard[:, :, 1:]

    def baseline_times(self, ahead: np.ndarray) -> np.ndarray:
        """(n, T, J) on the clock of the event of interest, at times ahead (n, T)."""
        # At a steady rate of 1, the hazard that accrues is the time that the clock runs.
        return self.start[0][:, None] + self._replace(baselines=[STEADY]).hazards(ahead)[0][0]

    def _follow(self, ahead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, reach = [], self.tail.reach if self.tail else np.inf
        for k, baseline in enumerate(self.baselines):
            start, level, drift, settling = (np.array(part[k], order="C") for part in self[1:5])
            times, factor = ahead, None
            if self.tail and ahead.max(initial=0.0) > reach:
                times, factor = self.tail.stretched(k, start[:, :1], ahead)
            found.append(
                follow_clocks(start, level, drift, settling, times, reach, *baseline.table)
            )
            if factor is not None:
                found[k][1][:] *= factor[..., None]
        if len(found) == 1:  # spares a copy of the largest arrays
            return found[0][0][None], found[0][1][None]
        return np.array([each[0] for each in found]), np.array([each[1] for each in found])


def personal_clock(level: ArrayLike, drift: ArrayLike, times: ArrayLike) -> np.ndarray:
    """exp(-a) (1 - exp(-c t)) / c: the baseline's time when the patient's is t."""
    turn = np.multiply(drift, times).clip(-300)
    pace = np.divide(-np.expm1(-turn), turn, out=np.ones(turn.shape), where=turn != 0)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.exp(np.negative(level)) * times * pace
