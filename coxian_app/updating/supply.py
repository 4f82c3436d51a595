"""Whether a test still arrives as it used to: as often, and on the same scale."""

from typing import NamedTuple

import numpy as np

from coxian_app.updating.ids import places
from coxian_app.updating.timeline import at_risk, patient_days, result_days, slack
from coxian_core.data.cohort import Cohort
from coxian_core.standing import todays

FEWEST_PATIENTS = 10
SHORTEST_DAYS = 14  # a daily feed is judged on a fortnight, so that holidays pass
SHORTEST_SILENCE = 7  # days
DRY_SHARE = 0.25  # of the patients who were due a result
JUMP = 1.5  # the median step, in standard deviations of earlier steps


class Shortfall(NamedTuple):
    observed: int
    expected: float


class Jump(NamedTuple):
    patients: int
    upward: bool
    share: float  # who moved that way


class Silence(NamedTuple):
    days: float
    observed: int  # results in that time
    least: int  # in any such time of the year before
    covered: bool  # the new rows pass for a whole record of the time after it


def silence(old: Cohort, new: Cohort) -> Silence | None:
    """A time between the cohort's results and those added to it that has almost none.

    Without dates, each patient's time counts from the end of what the cohort knew of them.
    """
    place = places(old.ids, new.ids)
    old, new = old.take(place >= 0), new.take(place[place >= 0])
    reached = patient_days(old, todays(old))
    days, followed = result_days(new), patient_days(new, new.follow_up) - reached
    added = days > reached[new.patient] + slack(old)
    heard = np.bincount(new.patient[added], minlength=len(new)) > 0
    if heard.sum() < FEWEST_PATIENTS:
        return None
    if old.start_day is None:
        rows = (heard | (followed > slack(old)))[new.patient]
        days, added = (days - reached[new.patient])[rows], added[rows]
    days = days.round(3)
    before, after = np.sort(days[~added]), np.sort(days[added])
    strays = len(after) // 50
    if len(before) <= strays:
        return None
    opens, closes = before[-1 - strays], after[strays]
    length, days = closes - opens, np.sort(days)
    # The quietest stretch takes in holidays, and clinics that test everyone on one day a month.
    starts = np.arange(opens - length, max(opens - length - 365, np.quantile(before, 0.1)), -1.0)
    if length < SHORTEST_SILENCE or not len(starts):
        return None
    starts = np.append(opens, starts)
    counts = np.searchsorted(days, starts + length - 0.5) - np.searchsorted(days, starts + 0.5)
    observed, least = int(counts[0]), int(counts[1:].min())
    if least < FEWEST_PATIENTS or observed >= DRY_SHARE * least:
        return None
    covered = (followed > length).sum() >= FEWEST_PATIENTS or np.ptp(after) >= SHORTEST_SILENCE
    return Silence(float(length), observed, least, bool(covered))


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
