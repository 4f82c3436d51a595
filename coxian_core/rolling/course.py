"""One marker's fitted course: y(t) = mu(t) + x'beta + b0 + b1 t + slow(t) + fast(t) + e."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import modelled
from coxian_core.data.spec import ModelSpec
from coxian_core.data.stored import numbers
from coxian_core.frozen import Frozen
from coxian_core.rolling import kalman

PARTS = (
    "level_variance",
    "level_trend_covariance",
    "trend_variance",
    "slow_variance",
    "fast_variance",
    "residual_variance",
    "slow_range",
    "fast_range",
)


class Series(NamedTuple):
    """The results of one marker, on the scale on which it is modelled."""

    offsets: np.ndarray  # (n + 1,)
    times: np.ndarray  # (r,)
    values: np.ndarray  # (r,)
    x: np.ndarray  # (terms, r)

    @classmethod
    def of(cls, cohort: Cohort, spec: ModelSpec, marker: str, x: np.ndarray) -> Series:
        """`x` is the design beside each of the cohort's results."""
        values = modelled(cohort, spec, marker)
        rows = np.flatnonzero(~np.isnan(values))
        offsets = np.searchsorted(rows, cohort.offsets)
        return cls(offsets, cohort.times[rows], values[rows], x[:, rows])

    @property
    def patient(self) -> np.ndarray:
        """(r,) the position of each result's patient."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


@dataclass(frozen=True, eq=False)
class Course(Frozen):
    knots: np.ndarray  # mu is straight between these times, and level beyond them
    means: np.ndarray  # mu at the knots
    effects: np.ndarray  # beta
    errors: np.ndarray  # its standard errors
    middle: float  # the time at which b0 is the level, and about which b1 turns
    theta: np.ndarray  # see kalman.py
    log_likelihood: float

    def mean(self, times: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.interp(times, self.knots, self.means) + self.effects @ x

    def states(
        self, series: Series, patients: np.ndarray, at: np.ndarray, reach: np.ndarray
    ) -> np.ndarray:
        """(6, m) as `kalman.states_at` gives them."""
        return kalman.states_at(
            series.offsets,
            series.times - self.middle,
            series.values - self.mean(series.times, series.x),
            self.theta.copy(),
            patients,
            at - self.middle,
            reach - self.middle,
        )

    def whitened(self, series: Series, *columns: np.ndarray) -> np.ndarray:
        """The standardised innovations of the results, and then of any other columns."""
        stacked = np.array([series.values - self.mean(series.times, series.x), *columns])
        return kalman.whiten(series.offsets, series.times - self.middle, stacked, self.theta.copy())

    def smoothed(self, series: Series, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of one patient's b0 + b1 t + slow(t), given all their results."""
        white = self.whitened(series, *self._covariance(times[:, None], series.times))
        return white[1:] @ white[0], self._covariance(times, times) - (white[1:] ** 2).sum(axis=1)

    def _covariance(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        level, shared, slope, slow, _, _, decay, _ = self.theta
        s, t = one - self.middle, other - self.middle
        return level + shared * (s + t) + slope * s * t + slow * np.exp(-decay * np.abs(s - t))

    @property
    def parts(self) -> dict[str, float]:
        """theta by name. A range is the time in which a process keeps 1/e of a departure."""
        return dict(
            zip(PARTS, [*self.theta[:6].tolist(), *(1 / self.theta[6:]).tolist()], strict=True)
        )

    def to_dict(self, terms: Sequence[str]) -> dict[str, Any]:
        return {
            "log_likelihood": self.log_likelihood,
            "knots": self.knots.tolist(),
            "means": self.means.tolist(),
            "fixed_effects": dict(zip(terms, self.effects.tolist(), strict=True)),
            "fixed_effect_errors": dict(zip(terms, self.errors.tolist(), strict=True)),
            "middle": self.middle,
            **self.parts,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any], terms: Sequence[str]) -> Course:
        knots, theta = numbers(stored["knots"]), numbers([stored[part] for part in PARTS])
        if np.delete(theta, 1).min() <= 0 or theta[1] ** 2 > theta[0] * theta[2] * (1 + 1e-9):
            raise ValueError("variances")
        if not len(knots) or (np.diff(knots) <= 0).any():
            raise ValueError("knots")
        theta[6:] = 1 / theta[6:]
        middle, log_likelihood = numbers([stored["middle"], stored["log_likelihood"]]).tolist()
        effects, errors = (
            numbers([stored[key][term] for term in terms], (len(terms),))
            for key in ("fixed_effects", "fixed_effect_errors")
        )
        means = numbers(stored["means"], knots.shape)
        return cls(knots, means, effects, errors, middle, theta, log_likelihood)
