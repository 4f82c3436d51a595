"""Turning markers and covariates into numbers, the same way in a fit and in every forecast."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from coxian_core.data.cohort import Cohort, Column
from coxian_core.data.spec import ModelSpec
from coxian_core.data.stored import numbers
from coxian_core.errors import InputError

MOST_LEVELS = 50


@dataclass(frozen=True)
class Covariate:
    """One column of a design for a number; one for each level but the reference for a category."""

    name: str
    levels: tuple[str, ...]  # the reference first; empty for a number
    centres: tuple[float, ...]  # subtracted from each column
    means: tuple[float, ...]  # of each column before centring

    @classmethod
    def learn(cls, name: str, values: Column, reference: str | None, centred: bool) -> Covariate:
        """Numbers are centred on their mean. Categories are too, if `centred`."""
        if not isinstance(values, pd.Categorical):
            if reference is not None:
                raise InputError(f"'{name}' is a number, so it has no reference level.")
            if values.min() == values.max():
                raise InputError(f"Covariate '{name}' never varies. Leave it out.")
            return cls(name, (), (float(values.mean()),), (float(values.mean()),))
        counts = np.bincount(values.codes, minlength=len(values.categories)) / len(values)
        shares = {str(k): float(v) for k, v in zip(values.categories, counts, strict=True) if v}
        levels = sorted(shares)
        if len(levels) == 1:
            raise InputError(f"Covariate '{name}' never varies. Leave it out.")
        if len(levels) > MOST_LEVELS:
            raise InputError(
                f"Covariate '{name}' has {len(levels)} categories and the limit is {MOST_LEVELS}. "
                "Group them, or leave it out."
            )
        if reference is None:
            reference = max(levels, key=shares.__getitem__)
        if reference not in shares:
            raise InputError(f"'{name}' has no level '{reference}'. It has {', '.join(levels)}.")
        levels.remove(reference)
        means = tuple(shares[level] for level in levels)
        return cls(name, (reference, *levels), means if centred else (0.0,) * len(means), means)

    @property
    def terms(self) -> list[str]:
        # The suffix keeps a user's column apart from the terms that every model has.
        name = f"{self.name} (covariate)" if self.name in ("intercept", "time") else self.name
        return [f"{name}: {level}" for level in self.levels[1:]] or [name]

    def never_seen(self, value: object) -> str:
        """Of a category that it lacks, with no full stop."""
        known = ", ".join(self.levels)
        return f"The model has never seen '{value}' in '{self.name}'. It knows {known}"

    def encode(self, values: Column) -> np.ndarray:
        """(terms, rows); NaN where the value is missing."""
        if not self.levels:
            if isinstance(values, pd.Categorical):
                raise InputError(f"The model needs numbers in '{self.name}', but it holds text.")
            return (values - self.centres[0])[None]
        if not isinstance(values, pd.Categorical):
            raise InputError(f"'{self.name}' must be one of {', '.join(self.levels)}.")
        known = {level: k for k, level in enumerate(self.levels)}
        place = np.array([known.get(str(c), -2) for c in values.categories] + [-1])[values.codes]
        if (place == -2).any():
            unknown = self.never_seen(values[(place == -2).argmax()])
            raise InputError(f"{unknown}. Correct the value, or fit a new model.")
        columns = (place == np.arange(1, len(self.levels))[:, None]) - np.c_[list(self.centres)]
        columns[:, place == -1] = np.nan
        return columns


@dataclass(frozen=True)
class Design:
    """How a model codes x, the covariates of its markers, and w, those of its rates."""

    covariates: tuple[Covariate, ...] = ()
    risk_covariates: tuple[Covariate, ...] = ()
    trending: tuple[str, ...] = ()  # those of `covariates` that also enter multiplied by time

    @classmethod
    def learn(cls, cohort: Cohort, spec: ModelSpec) -> Design:
        """From a cohort with no missing covariates, as `eligible` leaves it."""
        for name in spec.reference_levels:
            if name not in spec.covariates + spec.risk_covariates:
                raise InputError(f"'{name}' has a reference level but is not a covariate.")
        chosen = spec.reference_levels.get
        covariates = tuple(
            Covariate.learn(name, cohort.at_results(name), chosen(name), centred=False)
            for name in spec.covariates
        )
        chosen = {**cls(covariates).reference_levels, **spec.reference_levels}.get
        risk_covariates = tuple(
            Covariate.learn(name, cohort.at_baseline(name), chosen(name), centred=True)
            for name in spec.risk_covariates
        )
        return cls(covariates, risk_covariates, spec.trend_covariates)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Design:
        def covariate(c: dict[str, Any]) -> Covariate:
            levels, size = tuple(map(str, c["levels"])), max(1, len(c["levels"]) - 1)
            centres, means = numbers([c["centres"], c["means"]], (2, size)).tolist()
            return Covariate(c["name"], levels, tuple(centres), tuple(means))

        x, w = (tuple(map(covariate, stored[k])) for k in ("covariates", "risk_covariates"))
        return cls(x, w, tuple(stored.get("trending", ())))

    @property
    def terms(self) -> list[str]:
        """Of x, after the intercept and time."""
        plain = [term for covariate in self.covariates for term in covariate.terms]
        return plain + [f"{plain[k]} × time" for k in self.trend_rows]

    @cached_property
    def trend_rows(self) -> np.ndarray:
        """Which of the plain terms are repeated after them, multiplied by time."""
        return np.flatnonzero([c.name in self.trending for c in self.covariates for _ in c.terms])

    @property
    def risk_terms(self) -> list[str]:
        return [term for covariate in self.risk_covariates for term in covariate.terms]

    @property
    def reference_levels(self) -> dict[str, str]:
        return {c.name: c.levels[0] for c in self.covariates + self.risk_covariates if c.levels}

    @property
    def average(self) -> np.ndarray:
        """The plain terms of the average patient. Their w is zero."""
        return np.array([d for c in self.covariates for d in np.subtract(c.means, c.centres)])

    def at_results(self, cohort: Cohort) -> np.ndarray:
        """(terms, r): x beside each result, without the intercept and time."""
        return self.at_times(self.plain(cohort), cohort.times)

    def plain(self, cohort: Cohort) -> np.ndarray:
        """(plain terms, r) beside each result."""
        coded = (c.encode(cohort.at_results(c.name)) for c in self.covariates)
        return _stack(coded, len(cohort.times))

    def at_times(self, plain: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(terms, T): x, from plain terms (..., T or 1)."""
        plain = np.broadcast_to(plain, (len(plain), len(times)))
        return np.concatenate([plain, plain[self.trend_rows] * times])

    def along(self, patient: Cohort, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x of one patient, held at its latest value by each time, and of the average patient."""
        latest = (np.searchsorted(patient.times, times, side="right") - 1).clip(0)
        own, average = self.plain(patient)[:, latest], self.average[:, None]
        return self.at_times(own, times), self.at_times(average, times)

    def at_baseline(self, cohort: Cohort) -> np.ndarray:
        """(plain terms, n) at each patient's first result."""
        return _stack((c.encode(cohort.at_baseline(c.name)) for c in self.covariates), len(cohort))

    def by_risk_covariate(self, parts: np.ndarray) -> dict[str, np.ndarray]:
        """Rows that begin with one for each risk term, summed within each covariate."""
        rows = iter(parts)
        return {c.name: np.sum([next(rows) for _ in c.terms], axis=0) for c in self.risk_covariates}

    def risks(self, cohort: Cohort) -> np.ndarray:
        """(risk terms, n): w."""
        coded = (c.encode(cohort.at_baseline(c.name)) for c in self.risk_covariates)
        return _stack(coded, len(cohort))


def modelled(cohort: Cohort, spec: ModelSpec, marker: str) -> np.ndarray:
    """(r,) a marker on the scale on which it is modelled."""
    values = cohort.markers[marker]
    if marker not in spec.log_markers:
        return values
    if (wrong := values <= 0).any():
        raise InputError(
            f"Patient {cohort.ids[cohort.patient[wrong.argmax()]]} has a '{marker}' of zero or "
            "less, which has no logarithm. Correct it, or fit this marker without the log scale."
        )
    return np.log(values)


def refuse_collinear(products: np.ndarray, terms: Sequence[str]) -> None:
    """Name the first term that those before it determine. `products` is X'X."""
    sizes = np.sqrt(np.diag(products))
    left = products / np.outer(sizes, sizes).clip(1e-300)
    unit = left.copy()
    for j, term in enumerate(terms):
        if left[j, j] < 1e-10:
            weights = np.linalg.solve(unit[:j, :j], unit[:j, j])
            others = [f"'{terms[i]}'" for i in range(j) if abs(weights[i]) > 1e-4]
            cause = f"is determined by {' and '.join(others)}" if others else "never varies"
            raise InputError(f"'{term}' {cause}, so its effect cannot be told. Leave it out.")
        left = left - np.outer(left[j], left[j]) / left[j, j]


def _stack(blocks: Iterable[np.ndarray], rows: int) -> np.ndarray:
    return np.concatenate([np.empty((0, rows)), *blocks])
