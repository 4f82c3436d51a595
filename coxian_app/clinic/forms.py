"""What a clinician typed, checked against the model before it is tried or saved."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np

from coxian_app.clinic.labels import figure
from coxian_app.clinic.records import SAME_DAY, Details, Record, Result, days_from, with_results
from coxian_app.clinic.standing import LIVING
from coxian_app.formatting import duration
from coxian_app.importing.names import plain
from coxian_core.data.design import Covariate
from coxian_core.data.eligibility import usable_results
from coxian_core.data.spec import DAYS_IN
from coxian_core.errors import InputError
from coxian_core.model import FittedModel

LONGEST_ID = 100
LONGEST_LIFE = 120 * DAYS_IN["years"]
LARGEST = 1e12
FAR = 20  # widths of the cohort's range; a value further outside it is a slip


@dataclass(frozen=True)
class Form:
    """As it came from the browser, so any value may be blank or wrong."""

    time: Any = None  # blank: today
    values: Mapping[str, Any] = field(default_factory=dict)  # by marker
    details: Mapping[str, Any] = field(default_factory=dict)  # by covariate
    replaces: Any = None  # the id of the saved result that this corrects

    @property
    def filled(self) -> bool:
        return not all(map(blank, self.values.values()))


def blank(typed: Any) -> bool:
    return typed is None or (isinstance(typed, str) and not typed.strip())


def read_number(typed: Any, what: str) -> float:
    try:
        value = float(typed)
    except (TypeError, ValueError):
        value = math.nan
    if not abs(value) < LARGEST:
        raise InputError(f"{what} must be a number, such as 10.5.")
    return value


def read_id(typed: Any) -> str:
    patient_id = plain(typed) if isinstance(typed, str) else ""
    if not 0 < len(patient_id) <= LONGEST_ID or not patient_id.isprintable():
        raise InputError(f"Give the patient an id of 1 to {LONGEST_ID} characters.")
    return patient_id


def covariates_of(model: FittedModel) -> list[Covariate]:
    """Each that the model uses, once."""
    design = model.design
    return list({c.name: c for c in design.covariates + design.risk_covariates}.values())


def read_details(form: Form, covariates: Sequence[Covariate], required: bool) -> Details:
    details: dict[str, float | str] = {}
    for covariate in covariates:
        name, typed = covariate.name, form.details.get(covariate.name)
        if blank(typed):
            if required:
                raise InputError(f"The model needs '{name}'. Fill it in.")
        elif not covariate.levels:
            details[name] = read_number(typed, f"'{name}'")
        elif typed in covariate.levels:
            details[name] = typed
        else:
            raise InputError(
                f"The model has never seen '{typed}' in '{name}'. "
                f"Choose from {', '.join(covariate.levels)}."
            )
    return details


def read_value(model: FittedModel, marker: str, typed: Any) -> float:
    value = read_number(typed, f"The value of '{marker}'")
    if value <= 0 and marker in model.spec.log_markers:
        raise InputError(f"The value of '{marker}' must be above zero.")
    low, high = model.scope.limits.get(marker, (-math.inf, math.inf))
    if max(low - value, value - high) > FAR * (high - low):
        raise InputError(
            f"The model's patients all had '{marker}' between {figure(low)} and {figure(high)}, "
            "so it can say nothing of this value. Check it and its unit."
        )
    return value


def read_time(model: FittedModel, typed: Any) -> float:
    time = math.nan if blank(typed) else read_number(typed, "The time")
    if not 0 <= time * DAYS_IN[model.time_unit] <= LONGEST_LIFE:
        raise InputError(f"Give the time in {model.time_unit} since the patient's start.")
    return time


def read_moment(model: FittedModel, record: Record, typed: Any) -> float:
    """A time since the start, or a date if the patient's start has one. Blank is their today."""
    if blank(typed):
        return record.today
    if not re.fullmatch(r"\s*\d+[-/.]\d+[-/.]\d+\s*", str(typed)):
        return read_time(model, typed)
    if record.start is None:
        raise InputError(f"This record has no dates. Give {model.time_unit} since the start.")
    try:
        day = date.fromisoformat(typed.strip())
    except ValueError:
        raise InputError("Write the date as year-month-day, such as 2025-03-31.") from None
    if day < record.start:
        raise InputError(f"The date is before this patient's start, {record.start}. Correct it.")
    return (day - record.start).days / DAYS_IN[model.time_unit]


def read_results(model: FittedModel, record: Record, form: Form) -> list[Result]:
    """One result for each marker that was filled in."""
    if record.standing != LIVING:
        raise InputError("This patient's follow-up has ended, so no result can be added.")
    if not form.filled:
        raise InputError(f"Enter a value of {' or '.join(model.spec.markers)}.")
    time = read_moment(model, record, form.time)
    changing = [c for c in covariates_of(model) if c.name in record.patient.result_covariates]
    details = read_details(form, changing, required=False)
    results = [
        Result(time, marker, read_value(model, marker, form.values[marker]), details)
        for marker in model.spec.markers
        if not blank(form.values.get(marker))
    ]
    before, after = (
        len(usable_results(patient, model.spec).times)
        for patient in (record.patient, with_results(record.patient, results))
    )
    if after == before:
        needed = ", ".join(model.spec.covariates)
        raise InputError(f"The model needs these beside a result: {needed}. Fill them in.")
    return results


def refuse_to_save(record: Record, form: Form, results: Sequence[Result]) -> None:
    """A marker has one result a day, so a double click or a colleague cannot add it twice."""
    patient = record.patient
    if record.start and blank(form.time):
        raise InputError("Enter the date of the sample.")
    for result in results:
        if (record.date_of(result.time) or date.min) > date.today():
            raise InputError("That date is still to come. It can be tried, but not saved.")
        same_day = days_from(patient, result.time) < SAME_DAY
        if (same_day & ~np.isnan(patient.markers[result.marker])).any():
            raise InputError(
                f"There is already a result of '{result.marker}' at "
                f"{duration(result.time, patient.time_unit)}. Enter the time of the new sample."
            )
