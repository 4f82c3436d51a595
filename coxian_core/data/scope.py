"""What a model's cohort was like: the limits within which its forecasts rest on data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import ModelSpec
from coxian_core.data.stored import numbers

FEWEST_AT_RISK = 10


@dataclass(frozen=True)
class Scope:
    """Summaries only, never one patient's values. A model entered by hand may lack them."""

    patients: int = 0
    events: int = 0
    results: int = 0
    support: float | None = None  # when fewer than ten patients (or a tenth) remain at risk
    typical_gap: float | None = None  # the median time between a patient's results
    long_gap: float | None = None  # its 95th percentile
    limits: Mapping[str, list[float]] = field(default_factory=dict)  # of markers and numbers

    @classmethod
    def of(cls, cohort: Cohort, spec: ModelSpec) -> Scope:
        """Of a cohort as `eligible` leaves it."""
        gaps = cohort.gaps()
        typical, long = np.quantile(gaps, [0.5, 0.95]).tolist() if len(gaps) else (None, None)
        columns = {**cohort.covariates, **cohort.markers}
        return cls(
            patients=len(cohort),
            events=int(cohort.event.sum()),
            results=len(cohort.times),
            support=reached_by_enough(cohort.follow_up),
            typical_gap=typical,
            long_gap=long,
            limits={
                name: _rounded_range(values)
                for name in spec.columns
                if isinstance(values := columns[name], np.ndarray)
            },
        )

    @property
    def size(self) -> tuple[int, int, int]:
        return self.patients, self.events, self.results

    def could_be(self, cohort: Cohort) -> bool:
        """Whether a cohort, as `eligible` leaves it, is the same size in every way."""
        return self.size == (len(cohort), cohort.event.sum(), len(cohort.times))

    def until(self, otherwise: float) -> float:
        """`support`, if it is known. It can be zero, on a time scale that starts below that."""
        return otherwise if self.support is None else self.support

    def outside(self, cohort: Cohort) -> dict[str, np.ndarray]:
        """(r,) for each marker and number: this cohort's values beyond `limits`, else NaN."""
        found = {}
        for name, (low, high) in self.limits.items():
            values = cohort.markers[name] if name in cohort.markers else cohort.at_results(name)
            if isinstance(values, np.ndarray):
                found[name] = np.where((values < low) | (values > high), values, np.nan)
        return found

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Scope:
        patients, events, results = (
            int(stored[name]) for name in ("patients", "events", "results")
        )
        times = (stored[name] for name in ("support", "typical_gap", "long_gap"))
        support, typical, long = (
            None if time is None else float(numbers(time, ())) for time in times
        )
        limits = {name: numbers(ends, (2,)).tolist() for name, ends in stored["limits"].items()}
        return cls(patients, events, results, support, typical, long, limits)


def reached_by_enough(times: np.ndarray) -> float:
    """The time that fewer than ten of these, or a tenth, go beyond."""
    return float(np.sort(times)[-min(FEWEST_AT_RISK, max(2, len(times) // 10)) :][:2].mean())


def _rounded_range(values: np.ndarray) -> list[float]:
    """Rounded outwards to about a tenth of the range; a positive minimum stays positive."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    step = 10.0 ** math.floor(math.log10((high - low) / 2 or 1.0))
    low_step = min(step, 10.0 ** math.floor(math.log10(low))) if low > 0 else step
    ends = math.floor(low / low_step) * low_step, math.ceil(high / step) * step
    return [float(f"{end:.12g}") for end in ends]
