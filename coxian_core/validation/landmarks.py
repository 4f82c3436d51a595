"""When forecasts are made, for whom, and what is known by then.

Every cohort here is as `eligible` leaves it, so a transplant has become a censoring.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import eligible
from coxian_core.data.spec import ModelSpec
from coxian_core.errors import InputError
from coxian_core.validation.metrics import FEWEST_IN_GROUP
from coxian_core.validation.outcomes import Outcomes, causes_of

MOST_LANDMARKS = 12
_ROUND_TIMES = {
    "days": (1, 2, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1095, 1825, 3650),
    "months": (1, 2, 3, 6, 12, 24, 36, 60, 120),
    "years": (0.25, 0.5, 1, 2, 3, 5, 10),
}


@dataclass(frozen=True, eq=False)
class RiskSet:
    """The patients under observation at a landmark who have a result by then."""

    landmark: float
    patients: np.ndarray  # (m,) their positions in the cohort
    outcomes: Outcomes

    @classmethod
    def of(cls, cohort: Cohort, landmark: float, horizon: float) -> RiskSet:
        at_risk = np.flatnonzero(cohort.at_risk(landmark))
        ends, causes = cohort.follow_up[at_risk], causes_of(cohort)[at_risk]
        return cls(landmark, at_risk, Outcomes.of(ends, causes, landmark, horizon))

    def take(self, keep: np.ndarray) -> RiskSet:
        return RiskSet(self.landmark, self.patients[keep], self.outcomes.take(keep))

    def known(self, cohort: Cohort) -> Cohort:
        """These patients with no outcome and no later result, so that neither can leak."""
        past = cohort.take(self.patients).up_to(self.landmark)
        unknown, no = np.full(len(past), np.nan), np.zeros(len(past), bool)
        return replace(past, follow_up=unknown, event=no, transplant_time=unknown, competing={})

    @property
    def obstacle(self) -> str | None:
        """Why forecasts cannot be scored here, if they cannot."""
        if len(self.patients) < FEWEST_IN_GROUP:
            return f"fewer than {FEWEST_IN_GROUP} patients are at risk and have a result by then"
        if not self.outcomes.died.any():
            return "nobody has the event within the horizon"
        if not self.outcomes.survived.any():
            return "nobody is followed to the end of the horizon"
        return None


def default_times(cohort: Cohort, spec: ModelSpec) -> tuple[list[float], float]:
    """Up to three round landmarks, and a horizon, within the time that most patients cover."""
    return chosen_times(eligible(cohort, spec)[0], None, None)


def check_times(landmarks: Sequence[float] | None, horizon: float | None) -> list[float]:
    """The distinct landmarks in order, if they and the horizon could suit any cohort."""
    if horizon is not None and not 0 < horizon < math.inf:
        raise InputError("The horizon must be a number above zero.")
    given = [] if landmarks is None else sorted(set(map(float, landmarks)))
    if not all(map(math.isfinite, given)):
        raise InputError("Every landmark must be a number.")
    if len(given) > MOST_LANDMARKS:
        raise InputError(f"There are {len(given)} landmarks. Give {MOST_LANDMARKS} or fewer.")
    return given


def chosen_times(
    cohort: Cohort, landmarks: Sequence[float] | None, horizon: float | None
) -> tuple[list[float], float]:
    """The landmarks in order and the horizon, checked, with defaults for any not given."""
    if not cohort.event.any():
        raise InputError(
            "No patient had the event, so forecasts cannot be checked. "
            "Check which value of the status column means the event."
        )
    given = check_times(landmarks, horizon)
    joins = cohort.joins
    start = float(np.quantile(joins, 0.25))
    end = min(np.quantile(cohort.follow_up, 0.9), cohort.follow_up[cohort.event].max())
    span = float(end - start if end > start else cohort.follow_up.max() - joins.min()) or 1.0
    # On an age scale the cohort spans decades, though each patient is seen for a few years.
    stay = float(np.quantile(cohort.follow_up - joins, 0.9)) or span
    ahead = float(horizon or _round(min(span / 4, stay / 2), cohort.time_unit))
    if given:
        return given, ahead
    step = _round(span / 6, cohort.time_unit)
    # Years may pass before events begin, as on an age scale, and they would test nothing.
    start = max(start, float(np.quantile(cohort.follow_up[cohort.event], 0.1)) - step)
    first, *usual = (float(f"{(start // step + k) * step:.12g}") for k in range(4))
    # A small cohort may have enough patients only at the start, or enough events only later.
    for length in [ahead] if horizon else [ahead, 2 * ahead, 3 * ahead]:
        for times in (usual, [first], [float(f"{first + step / 2:.12g}")]):
            if usable := [time for time in times if not RiskSet.of(cohort, time, length).obstacle]:
                return usable, length
    return usual, ahead


def _round(time: float, unit: str) -> float:
    usual = _ROUND_TIMES[unit]
    if not usual[0] <= time <= usual[-1]:
        return float(f"{time:.1g}")
    return float(min(usual, key=lambda each: abs(math.log(each / time))))
