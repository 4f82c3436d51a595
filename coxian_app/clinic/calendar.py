"""Dates, which a cohort holds as days since 1970."""

import math
from datetime import date, timedelta

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import DAYS_IN, EPOCH, day_number


def as_date(day: float) -> date | None:
    return None if math.isnan(day) else EPOCH + timedelta(math.floor(day + 1e-6))


def start_days(cohort: Cohort) -> np.ndarray:
    """(n,) each patient's time zero; NaN where it has no date."""
    return np.full(len(cohort), np.nan) if cohort.start_day is None else cohort.start_day


def days_at(cohort: Cohort, times: np.ndarray | float) -> np.ndarray:
    """(n,) the day on which each patient reaches their time; NaN where it has no date."""
    return start_days(cohort) + times * DAYS_IN[cohort.time_unit]


def days_ago(days: np.ndarray | float) -> np.ndarray:
    """Whole days from each of these to the real today."""
    return (day_number(date.today()) - np.floor(days + 1e-6)).clip(0)
