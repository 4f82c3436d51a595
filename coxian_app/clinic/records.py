"""Patients' records: what the extract holds, joined with what was entered by hand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property

import numpy as np
import pandas as pd

from coxian_app.clinic.calendar import as_date, days_at
from coxian_core.data.cohort import Cohort, Column
from coxian_core.data.spec import DAYS_IN
from coxian_core.standing import LIVING, standings, todays

Details = Mapping[str, float | str]  # covariates by name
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
    owner: int = 0  # its patient's position, where there are several


@dataclass(frozen=True, eq=False)
class Records:
    extracted: Cohort  # without results, if the patients were entered by hand
    entries: Sequence[Result] = ()
    by_hand: bool = False
    extracted_at: datetime | None = None

    @cached_property
    def joined(self) -> Cohort:
        """With every entry that counts."""
        counted = [e for e, why in zip(self.entries, self._reasons, strict=True) if not why]
        return with_results(self.extracted, counted)

    def set_aside(self, entry: Result) -> str:
        """Why an entry does not count; empty if it does. The extract is the better witness."""
        return self._reasons[self.entries.index(entry)]

    @cached_property
    def _reasons(self) -> list[str]:
        data = self.extracted
        ends = np.where(standings(data) == LIVING, np.inf, todays(data))

        def reason(entry: Result, has_twin: bool) -> str:
            if entry.marker not in data.markers:
                return "the extract no longer has this marker"
            if entry.former_unit:
                return f"it was entered in {entry.former_unit}, and the extract has another unit"
            if entry.time > ends[entry.owner]:
                return "it falls after the end of follow-up"
            return "the extract now has this result" if has_twin else ""

        return list(map(reason, self.entries, self._twins())) if self.entries else []

    def _twins(self) -> np.ndarray:
        """Which entries the extract has on their day or, if it came later, near it and equal."""
        data, entries, imported = self.extracted, self.entries, self.extracted_at
        owner, time, value = np.array([(e.owner, e.time, e.value) for e in entries]).T
        older = np.array(
            [bool(imported and (e.entered_at or imported) < imported) for e in entries]
        )
        markers, day = np.array([e.marker for e in entries]), 1 / DAYS_IN[data.time_unit]
        # Complex numbers sort by patient, and then by time.
        first, last = (
            np.searchsorted(data.patient + 1j * data.times, owner + 1j * (time + days * day))
            for days in (-SAME_SAMPLE - 1e-6, SAME_SAMPLE + 1e-6)
        )
        entry = np.repeat(np.arange(len(entries)), last - first)
        row = first[entry] + np.arange(len(entry)) - np.searchsorted(entry, entry)
        same_day = np.abs(data.times[row] - time[entry]) < SAME_DAY * day
        twins = np.zeros(len(entries), bool)
        for name, values in data.markers.items():
            equal = older[entry] & np.isclose(values[row], value[entry], rtol=1e-3, atol=0)
            twin = (same_day & ~np.isnan(values[row])) | equal
            twins[entry[twin & (markers[entry] == name)]] = True
        return twins


class Record(Records):
    """Of one patient."""

    @property
    def id(self) -> str:
        return str(self.extracted.ids[0])

    @property
    def patient(self) -> Cohort:
        return self.joined

    @cached_property
    def standing(self) -> str:
        return str(standings(self.extracted)[0])

    @cached_property
    def today(self) -> float:
        """The last contact or the latest result, whichever is later. Forecasts run from it."""
        return float(todays(self.patient)[0])

    @property
    def start(self) -> date | None:
        return self.date_of(0.0)

    @property
    def details(self) -> Details:
        """The covariates that do not change, if they are known."""
        columns = self.extracted.patient_covariates.items()
        return {name: values[0] for name, values in columns if pd.notna(values[0])}

    def day_of(self, time: float) -> float:
        return float(days_at(self.extracted, time)[0])

    def date_of(self, time: float) -> date | None:
        return as_date(self.day_of(time))

    def entry(self, entry_id: object) -> Result | None:
        return next((entry for entry in self.entries if entry.id == entry_id), None)

    def without(self, entry_id: object) -> Record:
        return replace(self, entries=[entry for entry in self.entries if entry.id != entry_id])


def newcomers(
    like: Cohort, ids: Sequence[str], details: Sequence[Details], start_days: Sequence[float | None]
) -> Cohort:
    """A cohort with the columns of `like` and no results yet."""
    return Cohort.from_arrays(
        ids=ids,
        patient=[],
        times=[],
        markers={name: [] for name in like.markers},
        patient_covariates={
            name: _column([given.get(name) for given in details], values)
            for name, values in like.patient_covariates.items()
        },
        result_covariates={name: values[:0] for name, values in like.result_covariates.items()},
        time_unit=like.time_unit,
        start_day=np.array(start_days, float),
    )


def with_results(cohort: Cohort, results: Sequence[Result]) -> Cohort:
    """The same patients with more results. Those of one patient at one time make one visit."""
    if not results:
        return cohort
    visits: dict[tuple[int, float], dict[str, float | str]] = {}
    for result in results:
        visit = visits.setdefault((result.owner, result.time), {})
        visit.update({**result.details, result.marker: result.value})
    owners, times = np.array(list(visits)).T
    owners, times = np.append(cohort.patient, owners).astype(int), np.append(cohort.times, times)
    order = np.lexsort((times, owners))
    offsets = np.searchsorted(owners[order], np.arange(len(cohort) + 1))

    def longer(name: str, column: Column) -> Column:
        added = _column([visit.get(name) for visit in visits.values()], column)
        return _column(np.concatenate([column, added])[order], column)

    def carried_over(column: Column) -> Column:
        """A new visit's blank takes the patient's value before it, or failing that after it."""
        rows, given, owner = np.arange(len(order)), pd.notna(column), owners[order]
        before = np.maximum.accumulate(np.where(given, rows, -1))
        after = np.minimum.accumulate(np.where(given, rows, len(rows))[::-1])[::-1]
        nearest = np.where(after < offsets[owner + 1], after, rows)
        nearest = np.where(before >= offsets[owner], before, nearest)
        return column[np.where(order >= len(cohort.times), nearest, rows)]

    return replace(
        cohort,
        offsets=offsets,
        times=times[order],
        markers={name: np.asarray(longer(name, old)) for name, old in cohort.markers.items()},
        result_covariates={
            name: carried_over(longer(name, old)) for name, old in cohort.result_covariates.items()
        },
    )


def _column(cells: list | np.ndarray, like: Column) -> Column:
    if isinstance(like, pd.Categorical):
        return pd.Categorical(pd.array(cells, dtype="str"))
    if isinstance(cells, np.ndarray):
        return cells
    return np.array([cell if isinstance(cell, int | float) else np.nan for cell in cells], float)
