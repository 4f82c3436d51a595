"""Which typed values cannot be right, and which are more likely slips. The cohort is the guide."""

import math
from collections.abc import Sequence
from datetime import date

import numpy as np

from coxian_app.clinic.calendar import days_ago
from coxian_app.clinic.labels import figure
from coxian_app.clinic.records import Details, Record, Result
from coxian_app.clinic.setting import Setting
from coxian_app.formatting import capitalised
from coxian_core.data.spec import DAYS_IN
from coxian_core.errors import InputError

FAR = 4  # widths of the cohort's range; a value further outside it is refused
LEAP = 5  # a result this many times the one before, or this fraction, may have a slipped point
LONG_GAPS = 3  # of the cohort's; a time further than this from the last contact is asked about
RECENT_DAYS = 31  # a sample dated within this of the real today needs no asking


def refuse_impossible_value(setting: Setting, name: str, value: float) -> None:
    logged = name in setting.model.spec.log_markers
    if logged and value <= 0:
        raise InputError(f"The value of '{name}' must be above zero.")
    if name not in setting.ranges:
        return
    low, high, binary = setting.ranges[name]
    if binary and value not in (0, 1):
        raise InputError(f"The value of '{name}' must be 0 or 1.")
    if value < 0 <= low:
        raise InputError(f"The value of '{name}' cannot be negative.")
    least, most, typed = np.log([low, high, value]) if logged and low > 0 else (low, high, value)
    if max(least - typed, typed - most) > FAR * (most - least) > 0:
        raise InputError(
            f"The cohort's values of '{name}' are all between {figure(low)} and {figure(high)}, "
            f"so {figure(value)} cannot be right. Check it and its unit."
        )


def refuse_impossible_time(setting: Setting, record: Record, time: float) -> None:
    """Without a date to go by: twice the longest follow-up, and the time since it was imported."""
    labels = setting.labels
    since = (date.today() - setting.extracted_at.date()).days / DAYS_IN[labels.time_unit]
    if not record.start and time > 2 * setting.longest + since > 0:
        raise InputError(
            f"Nobody in this cohort has been followed beyond {labels.time(setting.longest)}, so "
            f"{labels.time(time)} cannot be right. Check the time and its unit."
        )


def doubts_about_details(setting: Setting, details: Details) -> list[str]:
    found = []
    for name, value in details.items():
        if name in setting.ranges and not isinstance(value, str):
            low, high, _ = setting.ranges[name]
            if not low <= value <= high:
                found.append(
                    f"{setting.labels.result(name, value)} is outside the cohort's range of "
                    f"{figure(low)} to {figure(high)}."
                )
    return found


def doubts_about_results(setting: Setting, record: Record, results: Sequence[Result]) -> list[str]:
    """For the results of one visit."""
    labels, patient, time = setting.labels, record.patient, results[0].time
    found = doubts_about_details(setting, results[0].details)
    for result in results:
        outside = doubts_about_details(setting, {result.marker: result.value})
        values = patient.markers[result.marker]
        earlier = values[~np.isnan(values) & (patient.times <= time)][-1:]
        ratio = result.value / earlier[0] if len(earlier) and earlier[0] > 0 else 0
        if not outside and ratio > 0 and abs(math.log(ratio)) >= math.log(LEAP):
            outside = [
                f"{labels.result(result.marker, result.value)} is far from the result before it, "
                f"{figure(earlier[0])}."
            ]
        found += outside
    return found + _doubts_about_time(setting, record, time)


def _doubts_about_time(setting: Setting, record: Record, time: float) -> list[str]:
    labels, apart = setting.labels, time - record.today
    if record.by_hand and not len(record.patient.times):
        when = capitalised(labels.time(time))
        if time < (origin := setting.model.origin):  # as 0 is, where the time scale is age
            return [f"{when} is before the cohort's first entry, {labels.time(origin)}."]
        longest = f"the cohort's longest follow-up, {labels.time(setting.longest)}"
        return [f"{when} is beyond {longest}."] if time > setting.longest else []
    usual = setting.model.scope.long_gap or setting.horizons[0].length
    if abs(apart) <= LONG_GAPS * usual or days_ago(record.day_of(time)) <= RECENT_DAYS:
        return []
    side = "after" if apart > 0 else "before"
    return [f"The sample is {labels.gap(abs(apart))} {side} this patient's last contact."]
