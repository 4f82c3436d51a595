"""Whether a model's average survival follows the cohort's own."""

from typing import NamedTuple

import numpy as np

from coxian_core.curves import cohort_average
from coxian_core.data.cohort import Cohort
from coxian_core.data.empirical import aalen_johansen, number_at_risk
from coxian_core.data.spec import Z95
from coxian_core.forecasting import forecast
from coxian_core.model import FittedModel

NOTABLE_GAP, ABSURD_GAP = 0.05, 0.4
ABSURD_FORECAST = 0.3
TIMES, PATIENTS, FORECASTS = 61, 2000, 60


class Agreement(NamedTuple):
    largest_gap: float  # between the fitted and the observed survival
    strays: bool
    absurd: bool = False

    @property
    def caution(self) -> str | None:
        if not self.strays:
            return None
        return (
            "The fit strays from the data: its average survival is up to "
            f"{100 * self.largest_gap:.0f} percentage points from Kaplan–Meier."
        )


def agreement(model: FittedModel, cohort: Cohort) -> Agreement:
    """Of a cohort as `eligible` leaves it, for as long as a fair number of patients are at risk."""
    if len(cohort) > PATIENTS:  # the sample must not follow the order of a file's rows
        cohort = cohort.by_id()
    cohort = cohort.entering(model.at_risk_from(cohort))
    times = np.linspace(cohort.entry.min(), cohort.follow_up.max(), 4 * TIMES)
    enough = number_at_risk(cohort.follow_up, cohort.entry, times) >= min(10, 1 + len(cohort) // 10)
    if enough.sum() < 2:
        return Agreement(0.0, False)
    times = np.linspace(times[enough][0], times[enough][-1], TIMES)
    seen = aalen_johansen(cohort).since(times[0])
    observed = np.cumprod(1 - seen.hazards[0])[seen.steps(times)]
    curve = cohort_average(model, cohort, times, PATIENTS).cumulative_hazard
    at_risk = number_at_risk(cohort.follow_up, cohort.entry, times)
    # Kaplan-Meier stands still while nobody is followed, so the fit must too.
    steps = np.diff(curve, prepend=curve[0]) * (at_risk > 0)
    fitted = np.exp(-steps.cumsum())
    gaps = np.nan_to_num(np.abs(observed - fitted), nan=1.0)
    # Kaplan-Meier's standard error if the fit is right.
    error = np.nan_to_num(fitted * np.sqrt(np.cumsum(steps / at_risk.clip(1))))
    if (gaps > np.maximum(ABSURD_GAP, 3 * error)).mean() > 0.03:
        return Agreement(float(gaps.max()), True, True)
    # Pointwise limits are crossed here and there by chance, and in a large cohort by a hair.
    trained = times <= np.median(cohort.entry.clip(times[0])) + model.reach
    outside = (gaps > np.maximum(NOTABLE_GAP, Z95 * error))[trained]
    return Agreement(float(gaps[trained].max()), bool(outside.mean() > 0.2))


def forecast_gap(model: FittedModel, cohort: Cohort) -> float:
    """How far early forecasts are from what followed, if that is absurdly far, and otherwise 0.

    An average curve can be right while forecasts are not, since it may use results still to come.
    """
    largest = 0.0
    for at in np.unique(np.quantile(cohort.joins, [0.5, 0.75])):
        followed = cohort.take(cohort.at_risk(at))
        if not len(followed):
            continue
        ends = np.quantile(followed.follow_up, [0.25, 0.5, 0.75])
        seen = aalen_johansen(followed.with_causes(model.competing)).since(at)
        some = followed.take(np.arange(0, len(followed), 1 + len(followed) // FORECASTS)).up_to(at)
        fitted = forecast(model, some, at, ends - at, band=False).survival.mean(axis=0)
        gap = np.nan_to_num(np.abs(fitted - seen.survival[seen.steps(ends)]), nan=1.0).max()
        chance = 1.5 / np.sqrt(len(followed))  # three standard errors at most
        if gap > max(ABSURD_FORECAST, chance):
            largest = max(largest, float(gap))
    return largest
