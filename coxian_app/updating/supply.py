"""Whether a test still arrives as it used to: as often, and on the same scale."""

from typing import NamedTuple

import numpy as np

from coxian_app.updating.timeline import at_risk, patient_days, result_days, slack
from coxian_core.data.cohort import Cohort

FEWEST_PATIENTS = 10
SHORTEST_DAYS = 14  # a daily feed is judged on a fortnight, so that holidays pass
DRY_SHARE = 0.25  # of the patients who were due a result
JUMP = 1.5  # the median step, in standard deviations of earlier steps


class Shortfall(NamedTuple):
    observed: int
    expected: float


class Jump(NamedTuple):
    patients: int
    upward: bool
    share: float  # who moved that way


def dried_up(before: Cohort, after: Cohort, marker: str) -> Shortfall | None:
    """For the same patients in both. A test that was dry already has been decided on."""
    added = patient_days(after, after.follow_up) - patient_days(before, before.follow_up)
    followed = at_risk(after) & (added > slack(after))
    if followed.sum() < FEWEST_PATIENTS:
        return None
    window = np.maximum(added, SHORTEST_DAYS)
    now = _shortfall(after, marker, followed, window)
    return now if now and not _shortfall(before, marker, followed, window) else None


def jumped(cohort: Cohort, marker: str, gained: np.ndarray) -> Jump | None:
    """Compares each patient's step to their first new result with the cohort's earlier steps."""
    rows = np.flatnonzero(~np.isnan(cohort.markers[marker]))
    new, steps = np.isin(rows, gained), np.diff(cohort.markers[marker][rows])
    after_old = (np.diff(cohort.patient[rows]) == 0) & ~new[:-1]
    earlier, latest = steps[after_old & ~new[1:]], steps[after_old & new[1:]]
    if min(len(earlier), len(latest)) < FEWEST_PATIENTS:
        return None
    low, usual, high = np.quantile(earlier, [0.16, 0.5, 0.84])
    shift = np.median(latest) - usual
    # A median of few steps is itself uncertain.
    if high == low or abs(shift) <= max(JUMP, 6 / np.sqrt(len(latest))) * (high - low) / 2:
        return None
    return Jump(len(latest), bool(shift > 0), float(np.mean(latest * shift > 0)))


def _shortfall(
    cohort: Cohort, marker: str, chosen: np.ndarray, window: np.ndarray
) -> Shortfall | None:
    """Too few of the chosen had a result in the last `window` days of their follow-up.

    The chance of one comes from the waits between results up to then, those still open
    included, so a quarterly test is not missed after a month.
    """
    measured = ~np.isnan(cohort.markers[marker])
    owner, day = cohort.patient[measured], result_days(cohort)[measured]
    opens = patient_days(cohort, cohort.follow_up) - np.where(chosen, window, 0)
    past = day <= opens[owner] + slack(cohort)
    seen = np.bincount(owner[~past], minlength=len(cohort)) > 0
    owner, day = owner[past], day[past]
    last = np.full(len(cohort), np.nan)
    last[owner] = day
    waited = (opens - last).clip(0)
    gaps = np.diff(day)[np.diff(owner) == 0]
    gaps, unfinished = np.sort(gaps[gaps > 0]), np.sort(waited[~np.isnan(waited)])
    waiting = len(gaps) - np.arange(len(gaps)) + len(unfinished) - np.searchsorted(unfinished, gaps)
    hazard = np.append(0.0, np.cumsum(1 / waiting))  # Nelson-Aalen
    chosen = chosen & ~np.isnan(waited)
    since, until = (hazard[np.searchsorted(gaps, at[chosen])] for at in (waited, waited + window))
    found = Shortfall(int(seen[chosen].sum()), float(-np.expm1(since - until).sum()))
    dry = found.expected >= FEWEST_PATIENTS and found.observed < DRY_SHARE * found.expected
    return found if dry else None
