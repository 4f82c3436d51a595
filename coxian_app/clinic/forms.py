"""What a clinician typed, checked against the model before it is tried or saved."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from datetime import date, datetime
from typing import Any

import numpy as np

from coxian_app.clinic import plausibility
from coxian_app.clinic.records import SAME_DAY, Details, Record, Result, with_results
from coxian_app.clinic.setting import Setting
from coxian_app.formatting import day
from coxian_app.importing.names import plain
from coxian_app.numerals import blank, read_number
from coxian_app.time_scale import TimeScale
from coxian_core.data.design import Covariate
from coxian_core.data.eligibility import usable_results
from coxian_core.data.spec import DAYS_IN
from coxian_core.errors import InputError
from coxian_core.standing import LIVING

LONGEST_ID = 100
LONGEST_LIFE = 120  # years
GONE = "That result has already been corrected or withdrawn."


class Implausible(InputError):
    """Possible, but more likely a slip. The same form is saved once it is `confirmed`."""

    def __init__(self, doubts: Sequence[str]) -> None:
        super().__init__(" ".join([*doubts, "Check it, and confirm it if it is right."]))
        self.doubts = doubts


@dataclass(frozen=True)
class Form:
    """As it came from the browser, so any value may be blank or wrong."""

    time: Any = None  # blank: the last contact
    values: Mapping[str, Any] = field(default_factory=dict)  # by marker
    details: Mapping[str, Any] = field(default_factory=dict)  # by covariate
    replaces: Any = None  # the id of the saved result that this corrects
    start: Any = None  # the date of a new patient's time zero
    confirmed: bool = False  # the person has seen the doubts about it

    @classmethod
    def of(cls, sent: Mapping[str, Any]) -> Form:
        return cls(**{each.name: sent[each.name] for each in fields(cls) if each.name in sent})

    @property
    def filled(self) -> bool:
        return not all(map(blank, self.values.values()))

    def ask_about(self, doubts: Sequence[str]) -> None:
        if doubts and not self.confirmed:
            raise Implausible(doubts)


def read_id(typed: Any) -> str:
    patient_id = plain(typed) if isinstance(typed, str) else ""
    if not 0 < len(patient_id) <= LONGEST_ID or not patient_id.isprintable():
        raise InputError(f"Give the patient an id of 1 to {LONGEST_ID} characters.")
    return patient_id


def read_details(
    setting: Setting, form: Form, covariates: Sequence[Covariate], required: bool
) -> Details:
    details: dict[str, float | str] = {}
    for covariate in covariates:
        name, typed = covariate.name, form.details.get(covariate.name)
        if blank(typed):
            if required:
                raise InputError(f"The model needs '{name}'. Fill it in.")
        elif not covariate.levels:
            details[name] = _read_value(setting, name, typed)
        elif typed in covariate.levels:
            details[name] = typed
        else:
            raise InputError(f"{covariate.never_seen(typed)}.")
    return details


def read_time(scale: TimeScale, typed: Any) -> float:
    time = math.nan if blank(typed) else read_number(typed, "The time")
    if not min(scale.origin, 0) <= time <= LONGEST_LIFE * DAYS_IN["years"] / DAYS_IN[scale.unit]:
        raise InputError(f"Give {scale.wanted}.")
    return time


def read_start(setting: Setting, form: Form) -> date | None:
    """A patient entered by hand has a start date if the cohort's patients do."""
    if not setting.calendar:
        return None
    if blank(form.start):
        raise InputError(f"Enter the patient's {setting.labels.scale.start}, such as 2025-03-31.")
    start = _read_date(form.start)
    if not 0 <= (date.today() - start).days <= LONGEST_LIFE * DAYS_IN["years"]:
        raise InputError(
            f"The {setting.labels.scale.start} is still to come, or too long ago. Correct it."
        )
    return start


def read_results(setting: Setting, record: Record, form: Form) -> list[Result]:
    """One result for each marker that was filled in."""
    spec = setting.model.spec
    if record.standing != LIVING:
        raise InputError("This patient's follow-up has ended, so no result can be added.")
    if not form.filled:
        raise InputError(f"Enter a value of {' or '.join(spec.markers)}.")
    given = {name: typed for name, typed in form.values.items() if not blank(typed)}
    if unknown := given.keys() - set(spec.markers):
        raise InputError(f"The model has no marker '{min(unknown)}'.")
    time = _read_moment(setting, record, form.time)
    details = read_details(setting, form, setting.covariates(changing=True), required=False)
    results = [
        Result(time, marker, _read_value(setting, marker, given[marker]), details)
        for marker in spec.markers
        if marker in given
    ]
    before, after = (
        len(usable_results(patient, spec).times)
        for patient in (record.patient, with_results(record.patient, results))
    )
    if after == before:
        needed = ", ".join(spec.covariates)
        raise InputError(f"The model needs these beside a result: {needed}. Fill them in.")
    return results


def results_to_save(setting: Setting, record: Record, form: Form) -> list[Result]:
    """A marker has one result a day, so a double click or a colleague cannot add it twice."""
    results, patient = read_results(setting, record, form), record.patient
    time = results[0].time
    if blank(form.time) and record.start:
        raise InputError("Enter the date of the sample.")
    if blank(form.time) and not len(patient.times) and record.by_hand:
        raise InputError(f"Give {setting.labels.scale.wanted}.")
    if (record.date_of(time) or date.min) > date.today():
        raise InputError("That date is still to come. It can be tried, but not saved.")
    plausibility.refuse_impossible_time(setting, record, time)
    same_day = np.abs(patient.times - time) * DAYS_IN[patient.time_unit] < SAME_DAY
    for result in results:
        if (same_day & ~np.isnan(patient.markers[result.marker])).any():
            dated = record.date_of(time)
            when = f"on {day(dated)}" if dated else f"at {setting.labels.time(time)}"
            raise InputError(
                f"There is already a result of '{result.marker}' {when}. "
                f"Enter the {'date' if dated else 'time'} of the new sample."
            )
    return results


def _read_value(setting: Setting, name: str, typed: Any) -> float:
    value = read_number(typed, f"The value of '{name}'")
    plausibility.refuse_impossible_value(setting, name, value)
    return value


def _read_moment(setting: Setting, record: Record, typed: Any) -> float:
    """A time, or a date if the patient's start has one."""
    scale = setting.labels.scale
    if blank(typed):
        return record.today
    if not re.search(r"\d[-/.]\d+[-/.]\d|^\d{8}$|[^\W\d]{3}", str(typed)):
        return read_time(scale, typed)
    if record.start is None:
        raise InputError(f"This record has no dates. Give {scale.wanted}, as a number.")
    if (taken := _read_date(typed)) < record.start:
        raise InputError(f"The date is before this patient's start, {record.start}. Correct it.")
    return read_time(scale, (taken - record.start).days / DAYS_IN[scale.unit])


def _read_date(typed: Any) -> date:
    """Only in forms that cannot be misread, which 03/04/2025 can."""
    for layout in ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[-/.,\s]+", " ", str(typed)).strip(), layout).date()
    raise InputError("Write the date as year-month-day, such as 2025-03-31, or as 31 Mar 2025.")
