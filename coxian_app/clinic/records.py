"""One patient's record: what the extract holds, joined with what was entered by hand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd

from coxian_app.clinic.standing import LIVING, standings, todays
from coxian_core.data.cohort import Cohort, Column
from coxian_core.data.spec import DAYS_IN

Details = Mapping[str, float | str]  # covariates by name
EPOCH = date(1970, 1, 1)
SAME_DAY = 0.5  # days
SAME_SAMPLE = 7.0  # days within which an equal value is the same sample, its time typed roughly


@dataclass(frozen=True)
class Result:
    """A result entered by hand."""

    time: float  # in the model's unit
    marker: str
    value: float
    details: Details  # only those given; the rest carry over from the result before
    id: str = ""  # empty until it is saved
    entered_by: str = ""
    entered_at: datetime | None = None
    former_unit: str = ""  # the one that it was typed in, if the cohort has another now


@dataclass(frozen=True, eq=False)
class Record:
    extracted: Cohort  # of one; without results if the patient was entered by hand
    entries: Sequence[Result] = ()
    by_hand: bool = False
    extracted_at: datetime | None = None

    @property
    def id(self) -> str:
        return str(self.extracted.ids[0])

    @cached_property
    def patient(self) -> Cohort:
        """With every entry that counts."""
        return with_results(self.extracted, [e for e in self.entries if not self.set_aside(e)])

    @cached_property
    def standing(self) -> str:
        return str(standings(self.extracted)[0])

    @cached_property
    def today(self) -> float:
        return float(todays(self.patient)[0])

    @cached_property
    def start(self) -> date | None:
        """The patient's time zero, if their file had dates."""
        days = self.extracted.start_day
        return None if days is None or np.isnan(days[0]) else EPOCH + timedelta(days[0])

    def date_of(self, time: float) -> date | None:
        if self.start is None or self.extracted.start_day is None:
            return None
        days = self.extracted.start_day[0] % 1 + time * DAYS_IN[self.extracted.time_unit]
        return self.start + timedelta(days + 1e-6)

    def without(self, entry_id: object) -> Record:
        return replace(self, entries=[entry for entry in self.entries if entry.id != entry_id])

    def set_aside(self, entry: Result) -> str:
        """Why an entry does not count; empty if it does. The extract is the better witness."""
        data = self.extracted
        if entry.marker not in data.markers:
            return "the extract no longer has this marker"
        if entry.former_unit:
            return f"it was entered in {entry.former_unit}, and the extract now has another unit"
        if self.standing != LIVING and entry.time > todays(data)[0]:
            return "it falls after the end of follow-up"
        values, days = data.markers[entry.marker], days_from(data, entry.time)
        twin = (days < SAME_DAY) & ~np.isnan(values)
        if entry.entered_at and self.extracted_at and entry.entered_at < self.extracted_at:
            twin |= (days <= SAME_SAMPLE) & np.isclose(values, entry.value, rtol=1e-3, atol=0)
        return "the extract now has this result" if twin.any() else ""


def days_from(patient: Cohort, time: float) -> np.ndarray:
    """(r,) how far each result is from `time`."""
    return np.abs(patient.times - time) * DAYS_IN[patient.time_unit]


def newcomer(like: Cohort, patient_id: str, details: Details) -> Cohort:
    """A cohort of one with the columns of `like` and no results yet."""
    return Cohort.from_arrays(
        ids=[patient_id],
        patient=[],
        times=[],
        markers={name: [] for name in like.markers},
        patient_covariates={
            name: _column([details.get(name)], values)
            for name, values in like.patient_covariates.items()
        },
        result_covariates={name: values[:0] for name, values in like.result_covariates.items()},
        time_unit=like.time_unit,
    )


def with_results(patient: Cohort, results: Sequence[Result]) -> Cohort:
    """A cohort of one with more results. Those given for one time make one visit."""
    for time, group in groupby(sorted(results, key=lambda r: r.time), key=lambda r: r.time):
        visit = list(group)
        values = {result.marker: result.value for result in visit}
        details = {name: value for result in visit for name, value in result.details.items()}
        place, covariates = int(np.searchsorted(patient.times, time, side="right")), {}
        for name, column in patient.result_covariates.items():
            cells = list(column)
            nearest = next(filter(pd.notna, cells[:place][::-1] + cells[place:]), None)
            cells.insert(place, details.get(name, nearest))
            covariates[name] = _column(cells, column)
        patient = replace(
            patient,
            offsets=np.array([0, len(patient.times) + 1]),
            times=np.insert(patient.times, place, time),
            markers={
                name: np.insert(column, place, values.get(name, np.nan))
                for name, column in patient.markers.items()
            },
            result_covariates=covariates,
        )
    return patient


def _column(cells: list, like: Column) -> Column:
    if isinstance(like, pd.Categorical):
        return pd.Categorical(pd.array(cells, dtype="str"))
    return np.array([cell if isinstance(cell, int | float) else np.nan for cell in cells], float)
