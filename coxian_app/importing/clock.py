"""Elapsed times and dates -> time since each patient's start, in the cohort's unit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coxian_app.importing import dates, names, shapes, suspects, swaps
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column
from coxian_app.importing.mapping import FIRST_RESULT
from coxian_app.importing.names import DAYS_PER
from coxian_app.importing.table import Cells, filled, spread
from coxian_core.errors import InputError

_ORDERS = ("day-first", "month-first")
_DAY = 86_400  # seconds
_SHORT_STAY = 60  # days of follow-up, below which the hour matters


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
            column: dates.parse(self._with_hours(column), serials=bool(start))
            for name, column in [(files.mapping.time, files.time), *columns.items()]
            if name == start
            or dates.mostly_dates(column.cells, serials=bool(start) and name not in elapsed)
        }
        order = self._date_order()
        self._values = {column: read.read(order).copy() for column, read in self.dates.items()}
        self._bad = {c: self._unreadable(c, days, "a date") for c, days in self._values.items()}
        self.day = 1 / DAYS_PER[files.mapping.time_unit]
        self.start: np.ndarray | None = None  # (n,) days since 1970
        self.timed = False  # whether times of day count
        if self.dates:
            self._settle_swapped()
            self._settle_impossible()
            self.find_start()
            self._settle_times_of_day()

    @cached_property
    def signed(self) -> bool:
        """Whether the time scale starts below zero, as an age less 65 does."""
        rules = self.files.mapping.rules
        if "below_zero" not in rules and not self.dates and self._runs_below_zero():
            rules["below_zero"] = "use"
            summary = "Entries and results come before zero, so negative times count as any other."
            self.files.findings.say("below_zero", summary, "note")
        return rules.get("below_zero") == "use"

    def elapsed(self, column: Column) -> Times:
        """Times may be negative."""
        if self.start is None or column not in self.dates:
            if column not in self._values:
                self._read_numbers(column)
            return Times(column, self._values[column].copy(), self._bad[column])
        start = spread(self.start, self.files.patients.owners[column.table], np.nan)
        days = self._values[column] - start
        if self.timed:
            # A date with no hour is not before an hour on that day.
            days[np.isnan(self.dates[column].clock) & (days < 0) & (days > -1)] = 0
            days = np.round(days * _DAY) / _DAY
        return Times(column, days / DAYS_PER[self.files.mapping.time_unit], self._bad[column])

    def read(self, column: Column) -> Times:
        """For a time that cannot come before the start."""
        times = self.elapsed(column)
        negative = (times.values < 0) & (not self.signed)
        summary = f"Column '{column.header}' has {self.too_early(column)} on {{rows}}."
        entry = column.name == self.files.mapping.entry and not self.dates
        advice = "If patients were at risk before zero, say so (--below-zero use)." * entry
        choice = self.files.flag(
            "negative_time", column, negative, summary, rule="bad_time", advice=advice
        )
        times.values[negative] = np.nan
        return replace(times, bad=times.bad | (negative & (choice != "blank")))

    def too_early(self, column: Column) -> str:
        return "a date before the patient's start" if column in self.dates else "a negative time"

    def find_start(self) -> None:
        files = self.files
        mapping, known = files.mapping, files.known_starts()
        if not mapping.start:
            raise InputError(
                f"Column '{next(iter(self.dates)).header}' holds dates. Choose the date that each "
                f"patient's time counts from (--start COL, or --start {FIRST_RESULT})."
            )
        column = files.time if mapping.start == FIRST_RESULT else self.columns.get(mapping.start)
        if column is None and files.time in self.dates and not files.find(mapping.follow_up):
            column = files.time  # with no outcome, a new patient cannot join whatever their start
        if column is None:
            self.start = known
            return
        if column not in self.dates:
            raise InputError(
                f"Column '{mapping.time}' does not hold dates, so time cannot count from the "
                "first result. Choose a column of start dates (--start COL)."
            )
        own = files.patients.extreme(np.fmin, column.table, self._values[column])
        first, second = (known, own) if column is files.time else (own, known)
        self.start = np.where(np.isnan(first), second, first)

    def _runs_below_zero(self) -> bool:
        """A code such as -1 has no results beside it. Nor is it enough that patients were first
        seen at various times before zero, since the risk may still have begun there."""
        mapping, patients = self.files.mapping, self.files.patients
        given = self.columns.get(mapping.entry or "")
        end = self.columns.get(mapping.follow_up or mapping.event_time or "")
        if not (given and end):
            return False
        first, entry, ends = (
            patients.extreme(np.fmin, column.table, self.elapsed(column).values)
            for column in (self.files.time, given, end)
        )
        early = entry < 0
        shifted = len(np.unique(entry[early])) == 1 or ((ends < 0) & (ends > entry)).sum() > 1
        return bool(shifted and 2 * (first[early] < 0).sum() > early.sum())

    def _with_hours(self, column: Column) -> Cells:
        mapping = self.files.mapping
        called = names.hour_columns(column.name) if mapping.start else []
        hours = shapes.unasked_column(column.table, called, mapping)
        return dates.with_hours(column.cells, hours.cells) if hours else column.cells

    def _read_numbers(self, column: Column) -> None:
        files, name = self.files, column.name
        values, unit = files.figures(column)[0], files.mapping.time_unit
        first_cells, largest = column.cells.drop_null()[:200], np.fmax.reduce(values, initial=0)
        if name not in files.mapping.column_units and dates.are_serials(
            first_cells.to_pylist(), largest
        ):
            raise InputError(
                f"Column '{column.header}' seems to hold a spreadsheet's dates as numbers. Choose "
                "the date that each patient's time counts from (--start COL), or give the column "
                "a unit of its own (--unit-of COL=UNIT)."
            )
        self._bad[column] = self._unreadable(column, values, "a number")
        # Two tables may each have a column called 'time'.
        bounds = files.mapping.bounds if column is files.time or name != files.time.name else {}
        if name not in bounds:
            bounds[name] = suspects.plausible_bounds(values)
        odd = suspects.nines(values, bounds[name])
        if column is not files.time:  # a result that is far too late falls after follow-up
            owner = files.patients.owners[column.table]
            odd |= suspects.isolated(np.where(odd, np.nan, values), owner, low=False)
        self._blank_stand_ins(column, values, odd)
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
        self._values[column] = values if own == unit else values * DAYS_PER[own] / DAYS_PER[unit]

    def _unreadable(self, column: Column, values: np.ndarray, what: str) -> np.ndarray:
        bad = filled(column.cells) & np.isnan(values)
        summary = f"Column '{column.header}' has something that is not {what} on {{rows}}."
        choice = self.files.flag("unreadable_time", column, bad, summary, rule="bad_time")
        return bad & (choice != "blank")

    def _blank_stand_ins(self, column: Column, values: np.ndarray, odd: np.ndarray) -> None:
        summary = f"'{column.name}' has what looks like a placeholder, not a time, on {{rows}}."
        if self.files.flag("placeholder", column, odd, summary, rule="placeholder") != "keep":
            values[odd] = np.nan

    def _settle_swapped(self) -> None:
        for column, rows, sign in swaps.find(self.files, self.dates, self._values):
            summary = f"Day and month seem to be swapped in column '{column.header}' on {{rows}}: "
            choice = self.files.flag(
                "swapped_dates", column, rows, summary + sign, rule="swapped_dates"
            )
            if choice != "keep":
                self._values[column][rows] = dates.swapped(self._values[column][rows])

    def _settle_impossible(self) -> None:
        today = dates.today()
        results = self._values.get(self.files.time, next(iter(self._values.values())))
        results = np.unique(results[~np.isnan(results) & ~dates.stand_ins(results, shifted=True)])
        shifted = 2 * (results > today).sum() > len(results)
        if shifted:
            summary = "Most dates are in the future, as when they are shifted for privacy."
            self.files.findings.say(
                "shifted", summary, "note", "Only the times between them count."
            )
        for column, days in self._values.items():
            odd = dates.stand_ins(days, shifted)
            future = (days > today) & (days < today + 70 * 365) & (not shifted)
            self._blank_stand_ins(column, days, odd & ~future)
            summary = f"Column '{column.header}' has a date in the future on {{rows}}."
            if (
                self.files.flag("future_date", column, future, summary, rule="future_date")
                != "keep"
            ):
                days[future] = np.nan

    def _settle_times_of_day(self) -> None:
        """Over years of whole days, an hour would only put day one's result after time zero."""
        files = self.files
        clocks = {c: read.clock for c, read in self.dates.items() if not np.isnan(read.clock).all()}
        if not clocks:
            return
        ends = [files.patients.extreme(np.fmax, c.table, days) for c, days in self._values.items()]
        spans = np.fmax.reduce(ends) - self.start
        matter = (spans < _SHORT_STAY).sum() > (spans >= _SHORT_STAY).sum()
        complete = len(clocks) == len(self.dates)
        files.mapping.rules.setdefault("time_of_day", "use" if matter or complete else "ignore")
        column, clock = next(iter(clocks.items()))
        self.timed = files.mapping.rules["time_of_day"] == "use"
        summary = f"Column '{column.header}' has a time of day on {{rows}}."
        level = "warning" if matter and not self.timed else "note"
        if not (self.timed and complete):
            files.flag(
                "time_of_day", column, ~np.isnan(clock), summary, rule="time_of_day", level=level
            )
        if self.timed:
            begins = (files.mapping.time, files.mapping.start, files.mapping.entry)
            for column, read in self.dates.items():
                hourless = 0 if column.name in begins else 1 - 1 / _DAY  # an end lasts all day
                self._values[column] += np.nan_to_num(read.clock, nan=hourless)
            self.find_start()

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
