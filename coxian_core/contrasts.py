"""Effects that a reader can quote: ratios of risks and of hazards for a stated difference.

The patients at risk at one time are forecast twice, without the difference and with it, so the
ratios mean the same under every method and any number of phases.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from coxian_core.cohort_risks import led_by
from coxian_core.data.cohort import Cohort, just_after, require_cohort
from coxian_core.data.eligibility import eligible
from coxian_core.data.spec import Z95
from coxian_core.errors import InputError
from coxian_core.forecasting import forecast, forecaster
from coxian_core.model import FittedModel
from coxian_core.uncertainty import standard_errors

# The nodes forecast in each arm, which bounds the patients sampled. A standard error takes many
# forecasts, but barely depends on who is averaged.
NODES, NODES_FOR_ERRORS = 100_000, 200
MOST_PATIENTS, FEWEST_FOR_ERRORS = 2000, 16
FACTORS = (1.05, 1.1, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0)  # the differences offered on a log scale
MOST_TIMES = 8
TINY = 1e-300


@dataclass(frozen=True)
class Contrast:
    """A difference in one marker or risk covariate. A marker's applies to all of its results."""

    column: str
    kind: Literal["plus", "times", "level"]
    value: float | str  # what is added, the factor, or the level
    reference: float | str | None = None  # the level that it is set against

    @property
    def label(self) -> str:
        if self.kind == "level":
            return f"{self.column}: {self.value} against {self.reference}"
        if self.kind == "times":
            return f"{self.column}: {self.value:g} times as high"
        size = float(self.value)
        return f"{self.column}: {abs(size):,g} {'higher' if size > 0 else 'lower'}"


@dataclass(frozen=True, eq=False, repr=False)
class Ratios:
    """For C contrasts at T times ahead. Limits are 95%, and NaN for an entered model."""

    contrasts: tuple[Contrast, ...]
    at: float
    ahead: np.ndarray  # (T,)
    patients: int  # at risk at `at`
    sampled: int  # how many of them were forecast
    risks: np.ndarray  # (2, C, T) their mean risk without the difference, and with it
    risk_ratio: np.ndarray  # (3, C, T) estimate, lower, upper
    hazard_ratio: np.ndarray  # (3, C, T) of the event's own hazard, at `at + ahead`

    def __repr__(self) -> str:
        return self.to_frame().to_string(index=False, float_format="{:.3g}".format)

    def to_frame(self) -> pd.DataFrame:
        """A row for each contrast and time ahead."""
        columns = {"risk_without": self.risks[0], "risk_with": self.risks[1]}
        for name in ("risk_ratio", "hazard_ratio"):
            headers = name, f"{name}_lower", f"{name}_upper"
            columns |= dict(zip(headers, getattr(self, name), strict=True))
        return pd.DataFrame(
            {
                "difference": np.repeat([each.label for each in self.contrasts], len(self.ahead)),
                "at": self.at,
                "ahead": np.tile(self.ahead, len(self.contrasts)),
                **{name: values.ravel() for name, values in columns.items()},
            }
        )


def ratios(
    model: FittedModel,
    cohort: Cohort,
    at: float,
    ahead: ArrayLike,
    differences: Mapping[str, float] | None = None,
    cause: str | None = None,
) -> Ratios:
    """Of each marker and risk covariate, among the cohort's patients who are at risk at `at`.

    `differences` gives, by column, what to add, or the factor for a marker on the log scale.
    `cause` names a competing event, to give its ratios in place of the event's.
    """
    model = model if cause is None else led_by(model, cause)
    steps = np.array(ahead, dtype=float, ndmin=1)
    if not (1 <= len(steps) <= MOST_TIMES and (steps > 0).all()):
        raise InputError(f"Give from 1 to {MOST_TIMES} times ahead, each above zero.")
    require_cohort(cohort)
    cohort = eligible(cohort, model.spec)[0]
    chosen = contrasts(model, cohort, differences)
    known = cohort.take(cohort.at_risk(at)).up_to(at)
    if not len(known):
        raise InputError(f"No patient is at risk at {at:g} with a result. Choose another time.")
    if at + steps.max() > just_after(end := cohort.follow_up.max()):
        raise InputError(f"No patient is followed beyond {end:.4g}. Choose earlier times.")
    known = known.by_id()
    risk = forecast(model, known, at, steps[-1:], band=False).risk[:, 0]

    without = [replace(c, value=c.reference) if c.reference is not None else None for c in chosen]
    arms = list(dict.fromkeys([*without, *chosen]))  # None is the patients as they are
    pairs = [[arms.index(arm) for arm in side] for side in (without, chosen)]

    def sample(size: int) -> tuple[Cohort, np.ndarray]:
        places, weights = _by_risk(risk, size)
        return known.take(places), weights

    def means(curves: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(2, 2, C, T): mean risks, then hazards, without the difference and with it."""
        risks, hazards, alive = curves.reshape(3, len(arms), -1, len(steps))[:, pairs]
        # Both arms take the first's survivors, or the ratio would fade as the frail left one arm.
        return np.average([risks, hazards * alive[0]], 3, weights).clip(TINY)

    def log_ratios(mean: np.ndarray) -> np.ndarray:
        return np.log(mean[:, 1]) - np.log(mean[:, 0])

    size = min(len(known), MOST_PATIENTS, NODES // model.node_count)
    many, weights = sample(size)
    each_arm = [forecaster(model, _copies(many, [arm]), at, steps)(model) for arm in arms]
    mean = means(np.hstack(each_arm), weights)
    few, weights = sample(max(FEWEST_FOR_ERRORS, NODES_FOR_ERRORS // model.node_count))
    under = forecaster(model, _copies(few, arms), at, steps)
    margin = Z95 * standard_errors(model, lambda near: log_ratios(means(under(near), weights)))
    centre = log_ratios(mean)
    with np.errstate(over="ignore"):
        risk_ratio, hazard_ratio = np.exp(np.stack([centre, centre - margin, centre + margin], 1))
    return Ratios(chosen, at, steps, len(known), size, mean[0], risk_ratio, hazard_ratio)


def contrasts(
    model: FittedModel, cohort: Cohort, differences: Mapping[str, float] | None = None
) -> tuple[Contrast, ...]:
    """Each level against its reference, and a round difference near one SD of each number."""
    spec, stated, found = model.spec, dict(differences or {}), []
    levels = {covariate.name: covariate.levels for covariate in model.design.risk_covariates}
    for name in dict.fromkeys([*spec.markers, *spec.risk_covariates]):
        if levels.get(name):
            found += [Contrast(name, "level", each, levels[name][0]) for each in levels[name][1:]]
            continue
        values = cohort.markers[name] if name in spec.markers else cohort.at_baseline(name)
        values = np.asarray(values[pd.notna(values)], float)
        if np.isin(values, (0, 1)).all():
            found.append(Contrast(name, "level", 1, 0))
        elif name in spec.log_markers:
            factor = stated.pop(name, _nearest(np.log(values).std(), FACTORS, np.log(FACTORS)))
            if not 0 < factor < math.inf or factor == 1:
                raise InputError(f"The factor for '{name}' must be above zero, and not 1.")
            found.append(Contrast(name, "times", factor))
        else:
            spread = values.std() or 1.0
            sizes = [step * 10.0 ** math.floor(math.log10(spread)) for step in (1, 2, 5, 10)]
            size = stated.pop(name, _nearest(spread, sizes, sizes) * _toward_harm(model, name))
            if not 0 < abs(size) < math.inf:
                raise InputError(f"The difference in '{name}' must be a number other than zero.")
            found.append(Contrast(name, "plus", size))
    for name in stated:
        raise InputError(f"'{name}' is not a numeric marker or risk covariate of this model.")
    return tuple(found)


def _toward_harm(model: FittedModel, name: str) -> int:
    """The sign of a worse marker. A better one may change little, as risk flattens in the well."""
    own = (each for each in model.effects if each.estimand.column == name)
    protects = any(each.value > 0 for each in own if each.estimand.part in ("level", "value"))
    return -1 if protects else 1


def _nearest(target: float, choices: Sequence[float], sizes: ArrayLike) -> float:
    return choices[int(np.abs(np.log(np.divide(sizes, max(target, TINY)))).argmin())]


def _by_risk(risk: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Places and weights of an even sample across the risks, denser where the events will be."""
    if size >= len(risk):
        return np.arange(len(risk)), np.ones(len(risk))
    ranked = np.argsort(risk, kind="stable")
    chances = risk[ranked] + risk.mean() + TINY
    picked = np.searchsorted(chances.cumsum(), (np.arange(size) + 0.5) * chances.sum() / size)
    return ranked[picked], chances.mean() / chances[picked]


def _copies(patients: Cohort, arms: Sequence[Contrast | None]) -> Cohort:
    """The patients once for each arm, with its difference."""
    copies = patients.take(np.tile(np.arange(len(patients)), len(arms)))
    # `take` has copied every column, so they are changed in place.
    for place, contrast in enumerate(arms):
        for columns in (copies.markers, copies.patient_covariates, copies.result_covariates):
            if contrast is None or contrast.column not in columns:
                continue
            values = columns[contrast.column]
            own = (np.arange(len(values)) * len(arms) // len(values) == place) & pd.notna(values)
            if contrast.kind == "level":
                values[own] = contrast.value
            elif contrast.kind == "times":
                values[own] *= contrast.value
            else:
                values[own] += contrast.value
    return copies
