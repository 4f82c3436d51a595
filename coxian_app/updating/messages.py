"""Results that arrive one by one, written as a file in the cohort's own layout.

They then meet every check that a file meets, and can wait for an analyst as a file does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import MAXYEAR, MINYEAR, datetime

import pandas as pd

from coxian_app.importing import names
from coxian_app.importing.mapping import Mapping
from coxian_core.data.cohort import Cohort
from coxian_core.errors import InputError


@dataclass(frozen=True)
class NewResult:
    patient: str
    marker: str
    value: float
    unit: str = ""
    date: datetime | None = None
    time: float | None = None  # since the patient's start, in the cohort's unit
    covariates: dict[str, float | str] = field(default_factory=dict)


def as_file(results: Sequence[NewResult], mapping: Mapping, cohort: Cohort) -> bytes:
    """Parquet, whose numbers no rule about decimal marks can misread."""
    own_unit = mapping.column_units.get(mapping.time, mapping.time_unit)
    scale = names.DAYS_PER[mapping.time_unit] / names.DAYS_PER[own_unit]
    rows: dict[tuple, dict[str, object]] = {}
    for position, result in enumerate(results):
        if problem := _problem(result, results[0], mapping, cohort):
            raise InputError(f"results[{position}]: {problem} Nothing was saved.")
        when = _local(result.date) if result.date else (result.time or 0) * scale
        if mapping.test and mapping.value:
            key: tuple = (result.patient, when, result.marker, result.value)
            cells = {mapping.test: _test_name(result.marker, mapping), mapping.value: result.value}
        else:
            key, cells = (result.patient, when), {result.marker: result.value}
            # A visit's markers share a row, and a second value of one takes another.
            while rows.get(key, {}).get(result.marker, result.value) != result.value:
                key += (0,)
        row = rows.setdefault(key, {mapping.id: result.patient, mapping.time: when})
        row |= cells
        for name, value in result.covariates.items():
            row[name] = value if mapping.kinds.get(name) == "number" else str(value)
    return pd.DataFrame(rows.values()).to_parquet()


def _problem(result: NewResult, first: NewResult, mapping: Mapping, cohort: Cohort) -> str:
    if result.marker not in cohort.markers:
        return f"The marker must be one of {names.listed(cohort.markers)}."
    unit = mapping.marker_units.get(result.marker)
    if result.unit and unit and not names.same_unit(result.unit, unit):
        return f"'{result.marker}' must be in {unit}."
    if (result.date is None) == (result.time is None) or bool(result.date) != bool(first.date):
        return "Give every result a date, or every result a time."
    if result.date and not MINYEAR < result.date.year < MAXYEAR:
        return "The date is a placeholder. Give the real one."
    if result.date and cohort.start_day is None:
        return f"This cohort has no dates. Give a time, in {cohort.time_unit} since the start."
    for name, value in result.covariates.items():
        if name not in cohort.result_covariates:
            return f"{names.listed([name])} is not a covariate that is recorded with each result."
        if mapping.kinds.get(name) == "number" and not isinstance(value, int | float):
            return f"'{name}' must be a number."
    return ""


def _local(moment: datetime) -> datetime:
    """Files have no time zones, and are taken to be in the server's."""
    return moment.astimezone().replace(tzinfo=None) if moment.tzinfo else moment


def _test_name(marker: str, mapping: Mapping) -> str:
    qualifier = mapping.qualifiers.get(marker)
    return f"{marker} ({qualifier})" if qualifier and not names.qualifier(marker) else marker
