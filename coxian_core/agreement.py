"""Whether a model's average survival follows the cohort's own."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coxian_core.curves import cohort_average
from coxian_core.data.cohort import Cohort
from coxian_core.data.empirical import aalen_johansen, number_at_risk
from coxian_core.data.spec import Z95
from coxian_core.model import FittedModel

NOTABLE_GAP = 0.05
TIMES, PATIENTS = 61, 2000


class Agreement(NamedTuple):
    largest_gap: float  # between the fitted and the observed survival
    strays: bool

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
    cohort = replace(cohort, entry=np.minimum(model.at_risk_from(cohort), cohort.follow_up))
    times = np.linspace(cohort.entry.min(), cohort.follow_up.max(), 4 * TIMES)
    enough = number_at_risk(cohort.follow_up, cohort.entry, times) >= min(10, 1 + len(cohort) // 10)
    if enough.sum() < 2:
        return Agreement(0.0, False)
    times = np.linspace(times[enough][0], times[enough][-1], TIMES)
    seen = aalen_johansen(cohort).since(times[0])
    steps, hazards = seen.steps(times), seen.hazards[0]
    observed = np.cumprod(1 - hazards)[steps]
    curve = cohort_average(model, cohort, times, PATIENTS).cumulative_hazard
    fitted = np.exp(curve[0] - curve)
    error = fitted * np.sqrt(np.cumsum(hazards / (seen.at_risk - seen.events[0]).clip(1)))[steps]
    gaps = np.abs(observed - fitted)
    # Pointwise limits are crossed here and there by chance, and in a large cohort by a hair.
    within = gaps <= np.maximum(
        Z95 * np.maximum(error, error * observed / fitted.clip(1e-9)), NOTABLE_GAP
    )
    return Agreement(float(np.nan_to_num(gaps, nan=1.0).max()), bool(within.mean() < 0.8))
