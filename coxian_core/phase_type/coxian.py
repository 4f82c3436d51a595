"""The Coxian phase-type distribution."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coxian_core.errors import InputError
from coxian_core.frozen import Frozen
from coxian_core.phase_type.exponential import doublings, occupancy
from coxian_core.phase_type.table import tabulate


class Table(NamedTuple):
    """A baseline's lookup table (see table.py). Its time is the baseline's times scale."""

    values: np.ndarray
    lowest: int
    fineness: int
    scale: float


@dataclass(frozen=True, eq=False)
class Coxian(Frozen):
    """Time to an event through n phases, starting in the first.

    With Q the bidiagonal generator and p = (1, 0, ...), S(u) = p exp(Qu) 1 and f(u) = p exp(Qu) mu.
    Functions of time take any shape and keep it.
    """

    exit_rates: np.ndarray  # (n,) mu_k: phase k to the event
    progression_rates: np.ndarray  # (n - 1,) lambda_k: phase k to k + 1

    def __init__(self, exit_rates: ArrayLike, progression_rates: ArrayLike = ()) -> None:
        object.__setattr__(self, "exit_rates", np.array(exit_rates, float, ndmin=1))
        object.__setattr__(self, "progression_rates", np.array(progression_rates, float, ndmin=1))
        self.__post_init__()
        if self.progression_rates.shape != (self.phases - 1,):
            raise InputError("Give one exit rate for each phase, and one progression rate fewer.")
        if not (np.isfinite(self.rates) & (self.rates >= 0)).all():
            raise InputError("Every rate must be a number of zero or more.")

    @classmethod
    def from_rates(cls, rates: np.ndarray) -> Coxian:
        """From the exit rates followed by the progression rates."""
        phases = (len(rates) + 1) // 2
        return cls(rates[:phases], rates[phases:])

    @property
    def rates(self) -> np.ndarray:
        """The exit rates followed by the progression rates."""
        return np.concatenate([self.exit_rates, self.progression_rates])

    @property
    def phases(self) -> int:
        return len(self.exit_rates)

    @property
    def total_rates(self) -> np.ndarray:
        """mu_k + lambda_k: the rate of leaving each phase."""
        return self.exit_rates + np.append(self.progression_rates, 0.0)

    @property
    def mean_stays(self) -> np.ndarray:
        """The mean time in each phase once in it; infinite for a phase that nobody leaves."""
        with np.errstate(divide="ignore"):
            return 1.0 / self.total_rates

    @property
    def reach_probabilities(self) -> np.ndarray:
        """The chance of ever entering each phase."""
        return np.cumprod(np.append(1.0, _share(self.progression_rates, self.total_rates[:-1])))

    @property
    def exit_probabilities(self) -> np.ndarray:
        """The chance of the event from each phase. On a plateau they add to less than 1."""
        return self.reach_probabilities * _share(self.exit_rates, self.total_rates)

    @property
    def plateau(self) -> float:
        """The chance of never having the event."""
        return float(self.reach_probabilities[self.total_rates == 0].sum())

    @property
    def mean(self) -> float:
        """Infinite on a plateau; see `restricted_mean`."""
        reached = self.reach_probabilities > 0
        return float(self.reach_probabilities[reached] @ self.mean_stays[reached])

    @property
    def limiting_hazard(self) -> float:
        """Where the hazard tends: the smallest total rate among the phases that are reached."""
        return float(self._reached.total_rates.min())

    def scaled(self, multiplier: float) -> Coxian:
        """The same process with every rate multiplied."""
        return Coxian.from_rates(self.rates * multiplier)

    def survival(self, times: ArrayLike) -> np.ndarray:
        return np.exp(-self.cumulative_hazard(times))

    def cumulative_hazard(self, times: ArrayLike) -> np.ndarray:
        """-log S, accurate both where S is within rounding of 1 and where it underflows."""
        when = _checked(times)
        absorbing = np.zeros((self.phases + 1, self.phases + 1))
        absorbing[:-1] = np.column_stack([self._generator, self.exit_rates])
        gone = _first_row(absorbing, when)[..., -1]
        late = self.limiting_hazard * when - np.log(self._damped(when).sum(-1))
        return np.where(gone < 0.5, -np.log1p(-np.minimum(gone, 0.5)), late)

    def hazard(self, times: ArrayLike) -> np.ndarray:
        return self.phase_probabilities(times) @ self.exit_rates

    def density(self, times: ArrayLike) -> np.ndarray:
        return self.hazard(times) * self.survival(times)

    def phase_probabilities(self, times: ArrayLike) -> np.ndarray:
        """(..., n): the chance of being in each phase, given no event so far."""
        states = self._damped(_checked(times))
        shares = np.zeros((*states.shape[:-1], self.phases))
        shares[..., : states.shape[-1]] = states / states.sum(-1, keepdims=True)
        return shares

    def restricted_mean(self, horizon: ArrayLike) -> np.ndarray:
        """The integral of S up to the horizon."""
        accruing = np.zeros((self.phases + 1, self.phases + 1))
        accruing[:-1] = np.column_stack([self._generator, np.ones(self.phases)])
        return _first_row(accruing, _checked(horizon))[..., -1]

    def quantile(self, probabilities: ArrayLike) -> np.ndarray:
        """The time by which this share has had the event; infinite if it is never reached."""
        shares = np.asarray(probabilities, dtype=float)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise InputError("A quantile needs a probability from 0 to 1.")
        reached = shares < 1.0 - self.plateau
        target = -np.log1p(-np.where(reached, shares, 0.0))
        low, high = np.full(shares.shape, -230.0), np.full(shares.shape, 230.0)
        for _ in range(60):  # bisection of log time, to rounding error
            middle = (low + high) / 2
            early = self.cumulative_hazard(np.exp(middle)) < target
            low, high = np.where(early, middle, low), np.where(early, high, middle)
        return np.where(shares == 0, 0.0, np.where(reached, np.exp(high), np.inf))

    def sample(self, size: int, generator: np.random.Generator) -> np.ndarray:
        """Event times; infinite for those who stay on a plateau."""
        times, moving = np.zeros(size), np.ones(size, bool)
        for stay, onward in zip(
            self.mean_stays,
            _share(self.total_rates - self.exit_rates, self.total_rates),
            strict=True,
        ):
            times[moving] += stay * generator.standard_exponential(size)[moving]
            moving &= generator.random(size) < onward
        return times

    @cached_property
    def table(self) -> Table:
        """For forecasts. Its grid depends on the rates alone, so on no patient and no time unit."""
        scale = float(self._reached.total_rates.max()) or 1.0
        values = tabulate(self._reached.rates / scale, -44, 100, 7)[0]
        return Table(values, -44, 7, scale)

    @property
    def _generator(self) -> np.ndarray:
        return np.diag(self.progression_rates, 1) - np.diag(self.total_rates)

    @cached_property
    def _reached(self) -> Coxian:
        last = int(np.append(self.progression_rates, 0.0).argmin())
        return Coxian(self.exit_rates[: last + 1], self.progression_rates[:last])

    def _damped(self, times: np.ndarray) -> np.ndarray:
        """p exp(Qu) over the phases reached, without the slowest decay, so it cannot underflow."""
        reached = self._reached
        generator = reached._generator + self.limiting_hazard * np.eye(reached.phases)
        settled = 1e30 / (reached.total_rates.max() or 1.0)
        return _first_row(generator, np.minimum(times, settled))


def _first_row(generator: np.ndarray, times: np.ndarray) -> np.ndarray:
    flat = np.array(times, dtype=float).ravel()
    shortest = flat.min(where=flat > 0, initial=1.0 / (np.abs(generator).max() or 1.0))
    lowest = max(math.frexp(shortest)[1] - 60, -1000)
    steps = doublings(generator, lowest, max(1, math.frexp(flat.max(initial=0.0))[1] - lowest))
    return occupancy(steps, lowest, flat).reshape(*np.shape(times), len(generator))


def _checked(times: ArrayLike) -> np.ndarray:
    when = np.asarray(times, dtype=float)
    if not (np.isfinite(when) & (when >= 0)).all():
        raise InputError("Times must be numbers of zero or more.")
    return when


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
