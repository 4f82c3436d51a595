"""What every method makes of a patient: a place and a pace on each cause's Coxian."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coxian_core.phase_type.coxian import Coxian
from coxian_core.phase_type.following import follow_clocks


class Clocks(NamedTuple):
    """J weighted possibilities for each of n patients, for K causes, as of a forecast.

    At u ahead, every rate of a cause is multiplied by exp(-level - drift min(u, reach)).
    """

    baselines: Sequence[Coxian]  # the event of interest first
    start: np.ndarray  # (K, n, J) the time on the baseline's clock
    level: np.ndarray  # (K, n, J)
    drift: np.ndarray  # (K, n, J)
    log_weight: np.ndarray  # (n, J) given the results and survival so far; need not add to 1
    reach: float = np.inf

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
        now = cls(baselines, start, level + drift * lived, drift, log_weight)
        return now._replace(log_weight=log_weight + now._follow(0 * lived)[0].sum(axis=0)[:, 0])

    @property
    def weights(self) -> np.ndarray:
        """(n, J) adding to 1; NaN for a patient whose every clock has overflowed."""
        logs = np.where(np.isnan(self.log_weight), -np.inf, self.log_weight)
        with np.errstate(invalid="ignore"):
            weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    def take(self, patients: np.ndarray, nodes: np.ndarray | slice = slice(None)) -> Clocks:
        start, level, drift, weight = (part[..., patients, :][..., nodes] for part in self[1:5])
        return Clocks(self.baselines, start, level, drift, weight, self.reach)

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

    def _follow(self, ahead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = []
        for k, baseline in enumerate(self.baselines):
            start, level, drift = (np.array(part[k], order="C") for part in self[1:4])
            found.append(follow_clocks(start, level, drift, ahead, self.reach, *baseline.table))
        if len(found) == 1:  # spares a copy of the largest arrays
            return found[0][0][None], found[0][1][None]
        return np.array([each[0] for each in found]), np.array([each[1] for each in found])


def personal_clock(
    level: ArrayLike, drift: ArrayLike, times: ArrayLike, reach: float = np.inf
) -> np.ndarray:
    """exp(-a) (1 - exp(-c t)) / c: the baseline's time when the patient's is t.

    After `reach` it goes on at the pace that it had then.
    """
    drifting = np.minimum(times, reach)
    turn = np.multiply(drift, drifting).clip(-300)
    pace = np.divide(-np.expm1(-turn), turn, out=np.ones(turn.shape), where=turn != 0)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.exp(np.negative(level)) * (drifting * pace + (times - drifting) * np.exp(-turn))
