"""Times that keep their meaning from one extract to the next, though a start date may move."""

from dataclasses import replace

import numpy as np

from coxian_app.importing.names import loosely
from coxian_app.updating.ids import places
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import DAYS_IN

SECONDS_A_DAY = 86_400


def patient_days(cohort: Cohort, times: np.ndarray) -> np.ndarray:
    """(n,) times as days: since 1970 in a dated cohort, and otherwise since each start."""
    start = 0 if cohort.start_day is None else cohort.start_day
    return start + times * DAYS_IN[cohort.time_unit]


def result_days(cohort: Cohort) -> np.ndarray:
    """(r,) as `patient_days`, for every result."""
    start = 0 if cohort.start_day is None else cohort.start_day[cohort.patient]
    return start + cohort.times * DAYS_IN[cohort.time_unit]


def slack(cohort: Cohort) -> float:
    """Days within which two times count as one: a date stands for the whole of its day."""
    second = 1 / SECONDS_A_DAY
    return second if cohort.start_day is None else 1 - second


def after_follow_up(cohort: Cohort) -> np.ndarray:
    """(r,) results that come after their patient's event or last recorded contact."""
    end = patient_days(cohort, cohort.follow_up) + slack(cohort)
    return result_days(cohort) > end[cohort.patient]


def ended(cohort: Cohort) -> np.ndarray:
    """(n,) follow-up has ended in an event of any kind."""
    return cohort.event | cohort.competed


def closed(cohort: Cohort) -> np.ndarray:
    """(n,) an event or a transplant has ended follow-up, so no later result can count."""
    return ended(cohort) | (cohort.transplant_time >= cohort.follow_up)


def at_risk(cohort: Cohort) -> np.ndarray:
    """(n,) neither an event nor a transplant has come."""
    return ~ended(cohort) & np.isnan(cohort.transplant_time)


def fitted_until(fitted: Cohort, current: Cohort) -> np.ndarray:
    """(n,) on the current clock, how long each patient's outcome was known to a fit.

    NaN for those whom it never saw, and infinite for those whose event it saw.
    """
    place = places(current.ids, fitted.ids)
    if (place < 0).any() and (gone := np.setdiff1d(np.arange(len(fitted)), place)).size:
        respelt = {loosely(fitted.ids[at]): at for at in gone}
        place[place < 0] = [respelt.get(loosely(each), -1) for each in current.ids[place < 0]]
    if (fitted.start_day is None) != (current.start_day is None):
        fitted, current = replace(fitted, start_day=None), replace(current, start_day=None)
    end = np.where(
        ended(fitted), np.inf, patient_days(fitted, fitted.follow_up) + 1 / SECONDS_A_DAY
    )
    start = patient_days(current, np.zeros(len(current)))
    return (np.append(end, np.nan)[place] - start) / DAYS_IN[current.time_unit]
