"""Elapsed times and dates -> time since each patient's start, in the cohort's unit."""

from dataclasses import dataclass

import numpy as np

from coxian_app.importing import dates, names
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column
from coxian_app.importing.mapping import FIRST_RESULT
from coxian_app.importing.names import DAYS_PER
from coxian_app.importing.table import filled, spread
from coxian_core.errors import InputError

_ORDERS = ("day-first", "month-first")


@dataclass(frozen=True, eq=False)
class Times:
    column: Column
    values: np.ndarray  # for each row of the column's table; NaN if empty or bad
    bad: np.ndarray  # rows with an unreadable or negative time


class Clock:
    def __init__(self, files: Files, columns: dict[str, Column]) -> None:
        """`columns` are the time columns but the result's, by their names in the mapping."""
        self.files, self.columns = files, columns
        start = files.mapping.start
        elapsed = files.mapping.column_units  # 20,000 hours is not a spreadsheet's date
        self.dates = {
            column: dates.parse(column.cells, serials=bool(start))
            for name, column in [(files.mapping.time, files.time), *columns.items()]
            if name == start
            or dates.mostly_dates(column.cells, serials=bool(start) and name not in elapsed)
        }
        self.order = self._date_order()
        self.no_start = np.zeros(len(files.patients), bool)  # (n,) dates that cannot be placed
        self.start_days: np.ndarray | None = None  # for each row, if the start is a column
        self.start = self._start() if self.dates else None  # (n,) days since 1970

    def read(self, name: str, column: Column) -> Times:
        files = self.files
        unit = files.mapping.time_unit
        if self.start is not None and column in self.dates:
            days, bad = self._days(name, column)
            start = spread(self.start, files.patients.owners[column.table], np.nan)
            values = (days - start) / DAYS_PER[unit]
            what = "a date before the patient's start"
        else:
            values = files.figures(column)[0]
            bad = self._unreadable(column, values, "a number")
            files.blank_placeholders(name, column, values)
            own = files.mapping.column_units.get(name, unit)
            first = files.first_qualifier(name, column.header)
            if (stated := names.time_unit_in(column.header)) not in (None, own):
                renamed = names.time_unit_in(f"{name} {first}") not in (None, stated)
                files.findings.say(
                    "time_unit",
                    f"Column '{column.header}' is read as {own}, but its name suggests {stated}.",
                    "stop" if renamed else "warning",
                    advice="Check the unit of time (--time-unit, or --unit-of COL=UNIT).",
                )
            if own != unit:
                values = values * DAYS_PER[own] / DAYS_PER[unit]
            what = "a negative time"
        negative = values < 0
        summary = f"Column '{column.header}' has {what} on {{rows}}."
        files.flag("negative_time", column, negative, summary, rule="bad_time")
        values[negative] = np.nan
        return Times(column, values, bad | negative)

    def _days(self, name: str, column: Column) -> tuple[np.ndarray, np.ndarray]:
        days = self.dates[column].read(self.order).copy()
        bad = self._unreadable(column, days, "a date")
        self.files.blank(name, column, days, dates.is_placeholder(days))
        return days, bad

    def _unreadable(self, column: Column, values: np.ndarray, what: str) -> np.ndarray:
        bad = filled(column.cells) & np.isnan(values)
        summary = f"Column '{column.header}' has something that is not {what} on {{rows}}."
        self.files.flag("unreadable_time", column, bad, summary, rule="bad_time")
        return bad

    def _start(self) -> np.ndarray:
        mapping, patients = self.files.mapping, self.files.patients
        if not mapping.start:
            raise InputError(
                f"Column '{next(iter(self.dates)).header}' holds dates. Choose the date that each "
                f"patient's time counts from (--start COL, or --start {FIRST_RESULT})."
            )
        if mapping.start == FIRST_RESULT:
            if self.files.time not in self.dates:
                raise InputError(
                    f"Column '{mapping.time}' does not hold dates, so time cannot count from the "
                    "first result. Choose a column of start dates (--start COL)."
                )
            days = self.dates[self.files.time].read(self.order)
            days = np.where(dates.is_placeholder(days), np.nan, days)
            return patients.extreme(np.fmin, self.files.results, days)
        column = self.columns[mapping.start]
        self.start_days = self._days(mapping.start, column)[0]
        start = patients.extreme(np.fmin, column.table, self.start_days)
        self.no_start = np.isnan(start)
        return start

    def _date_order(self) -> str:
        """Settled by any date such as 25/03/2024; asked for when no date settles it."""
        rules = self.files.mapping.rules
        proofs = {
            order: (column, rows)
            for order in _ORDERS
            for column, read in self.dates.items()
            if (rows := read.only(order)).any()
        }
        if len(proofs) == 2:
            day, month = (column.place(int(rows.argmax())) for column, rows in proofs.values())
            raise InputError(
                f"Some dates have the day first ({day}) and some the month first "
                f"({month}). Write them all one way, such as 2024-01-31."
            )
        for order, proof in proofs.items():
            if rules.setdefault("date_order", order) != order:
                summary = f"Dates are read {rules['date_order']}, which is impossible on {{rows}}."
                self.files.flag("date_order", *proof, summary, rule="date_order", ask_again=True)
            return order
        for column, read in self.dates.items():
            name = column.header
            summary = f"The day and month in column '{name}' could be either way round on {{rows}}."
            self.files.flag(
                "date_order", column, read.ambiguous, summary, rule="date_order", level="note"
            )
        return rules.get("date_order", _ORDERS[0])
