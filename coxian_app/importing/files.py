"""The tables of one import, read through its mapping: named columns as checked numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from coxian_app.importing import names, numbers, suspects
from coxian_app.importing.findings import Column, Findings
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.patients import identify
from coxian_app.importing.table import Table, factorize, filled, matching, spread
from coxian_core.errors import InputError


class Files:
    def __init__(self, tables: Sequence[Table], mapping: Mapping, scoring: bool) -> None:
        self.tables, self.results = tables, tables[0]
        self.mapping = replace(mapping)  # a copy, whose dictionaries this import settles
        self.scoring = scoring
        self.findings = Findings(self.mapping.rules)
        self.flag = self.findings.flag
        ids = [self.require(mapping.id, "the patient's id", [self.results])]
        for table in tables[1:]:
            ids.append(self.require(mapping.patients_id or mapping.id, "the patient's id", [table]))
        self.patients = identify(ids, self.findings)
        self.time = self.require(mapping.time, "the result's time", [self.results])

    def find(self, name: str | None, tables: Sequence[Table] = ()) -> Column | None:
        """The named column, from the patients table if both have it."""
        for table in tables or self.tables[::-1]:
            if name and (at := table.find(name)) is not None:
                return Column(table, table.headers[at], table.cells[at])
        return None

    def result_role(self, column: Column) -> str | None:
        """What the column says of a result. CDISC's AVAL is a value here and follow-up there."""
        for role, name in (("time", self.mapping.time), ("value", self.mapping.value)):
            own = self.find(name, [self.results])
            if own and column.table is own.table and column.header == own.header:
                return role
        return None

    def require(self, name: str, role: str, tables: Sequence[Table] = ()) -> Column:
        if column := self.find(name, tables):
            return column
        advice = f"Name the column that holds {role}"
        if not tables and len(self.tables) == 1:
            advice += ", or add the patients table (--patients FILE)"
        tables = tables or self.tables
        headers = [header for table in tables for header in table.headers]
        place = " or ".join(table.name for table in tables)
        raise names.not_found(name, "column", place, headers, advice + ".")

    def test_rows(self, name: str) -> np.ndarray:
        """The rows of a lab extract that hold this test."""
        codes, tests = self.tests
        first = self.mapping.qualifiers.get(name, names.qualifier(name) or None)
        # A patient who lacks the test must not be given its namesake.
        fitting = [
            i
            for i, test in enumerate(tests)
            if first is None or names.same_test(first, names.qualifier(test))
        ]
        exact = [i for i in fitting if names.code(tests[i]) == names.code(name)]
        found = exact or [fitting[i] for i in names.matches(name, [tests[i] for i in fitting])]
        if len({names.code(tests[i]) for i in found}) > 1:
            raise InputError(
                f"'{name}' could be any of the tests {names.listed(tests[i] for i in found)}. "
                "Give its name in full."
            )
        if found:
            self.first_qualifier(name, tests[found[0]])
        return np.isin(codes, found)

    def first_qualifier(self, name: str, header: str) -> str:
        """That of the name as it was given, or else of its header in the first import."""
        return self.mapping.qualifiers.setdefault(
            name, names.qualifier(name) or names.qualifier(header)
        )

    def refuse_namesake(self, name: str, column: Column) -> None:
        """'Weight (lb)' must not stand in for 'Weight (kg)', nor 'Neut #' for 'Neut %'."""
        first, now = self.first_qualifier(name, column.header), names.qualifier(column.header)
        if first and now and not names.same_unit(first, now):
            raise InputError(
                f"Column '{column.header}' of {column.table.name} says '{now}', but '{name}' is "
                f"expected to say '{first}'. Convert or replace the column, and name it so."
            )

    @cached_property
    def tests(self) -> tuple[np.ndarray, list[str]]:
        column = self.require(self.mapping.test or "", "the test's name", [self.results])
        codes, tests = factorize(column.cells)
        return codes, tests.to_pylist()

    def test_values(self, name: str, rows: np.ndarray) -> Column:
        """A lab extract's value column, empty on the rows of other tests."""
        column = self.require(self.mapping.value or "", "the test's value", [self.results])
        return replace(column, cells=pc.if_else(rows, column.cells, None))

    def figures(self, column: Column) -> tuple[np.ndarray, str]:
        """The cells that are plainly numbers, and the decimal mark they were read with."""
        mark = self._decimal_mark(column)
        return numbers.parse(column.cells, mark), mark

    def measurements(self, name: str, column: Column) -> np.ndarray:
        """A marker or numeric covariate after its rules."""
        values, mark = self.figures(column)
        text = filled(column.cells) & np.isnan(values)
        choice = self.flag(
            "text",
            column,
            text,
            f"'{name}' has text instead of a number on {{rows}}.",
            rule="text",
            advice="" if name in self.mapping.markers else _IF_CATEGORY,
        )
        if choice in ("limit", "half"):
            cells = column.cells.filter(text)
            limit = numbers.parse(pc.replace_substring_regex(cells, numbers.LIMIT, ""), mark)
            halved = matching(cells, numbers.LOWER_LIMIT) & (choice == "half")
            values[text] = np.where(halved, limit / 2, limit)
        self.blank_placeholders(name, column, values)
        return values

    def blank_placeholders(self, name: str, column: Column, values: np.ndarray) -> None:
        if name not in self.mapping.bounds:
            self.mapping.bounds[name] = suspects.plausible_bounds(values)
        self.blank(name, column, values, suspects.placeholders(values, self.mapping.bounds[name]))

    def blank(self, name: str, column: Column, values: np.ndarray, suspect: np.ndarray) -> None:
        summary = f"'{name}' has what looks like a placeholder, not a value, on {{rows}}."
        if self.flag("placeholder", column, suspect, summary, rule="placeholder") != "keep":
            values[suspect] = np.nan

    def check_unit(self, name: str, column: Column, values: np.ndarray) -> None:
        """Settles the unit of a marker or a test, and refuses a file that states another."""
        units = self.mapping.marker_units
        stated = "" if self.mapping.test else names.split_unit(column.header)[1]
        expected = units.get(name) or (names.split_unit(name)[1] if stated else "")
        if names.units_differ(stated, expected):
            raise InputError(
                f"Column '{column.header}' of {column.table.name} is in {stated}, but '{name}' is "
                f"expected in {expected}. Convert the column, and name it so."
            )
        if self.mapping.unit and (beside := self.find(self.mapping.unit, [self.results])):
            codes, written = factorize(beside.cells)
            spellings = written.to_pylist()
            used = codes[~np.isnan(values) & (codes >= 0)]
            stated = spellings[np.bincount(used).argmax()] if len(used) else ""
            unit = expected or stated
            other = spread([not names.same_unit(each, unit) for each in spellings], codes, False)
            other &= ~np.isnan(values)
            summary = f"'{name}' is in {unit}, but has another unit on {{rows}}."
            if self.flag("other_unit", beside, other, summary, rule="other_unit") == "blank":
                values[other] = np.nan
        if stated:
            units.setdefault(name, stated)

    def settle_tenfold(self, name: str, column: Column, values: np.ndarray) -> None:
        if name not in self.mapping.usual:
            spread = 0.12 if name in self.mapping.markers else 0.075
            self.mapping.usual[name] = suspects.usual_size(values, spread)
        usual = self.mapping.usual[name]
        off = suspects.decades_off(values, usual)
        owner = self.patients.owners[column.table]
        # Rows after a forecast must not decide whether an earlier value is refused.
        known = np.where(self.findings.unused.get(column.table, False), np.nan, values)
        if "tenfold" not in self.mapping.rules and suspects.only_tails(known, usual, owner):
            summary = f"'{name}' is usually near {usual:g}, but is far from that on {{rows}}: kept."
            self.flag("far_value", column, off != 0, summary, advice="Check those values.")
            return
        choice = self.flag(
            "tenfold",
            column,
            off != 0,
            f"'{name}' is usually near {usual:g}, but is out by a factor of about ten or more on "
            "{rows}, as after a change of unit such as g/dL to g/L.",
            rule="tenfold",
        )
        if choice == "convert":
            values /= 10.0**off
        elif choice == "blank":
            values[off != 0] = np.nan

    def _decimal_mark(self, column: Column) -> str:
        """What the column proves, or else what its table proves, or else the analyst's answer."""
        table, chosen = column.table, self.mapping.rules.get("decimal")
        grouped = numbers.may_group_by_points(column.cells) and not self._table_marks[table]
        if not (grouped or numbers.has_commas(column.cells)) and (
            table.typed or not (chosen == "comma" or self._with_commas[table])
        ):
            return "point"
        mark = numbers.decimal_mark([column.cells]) or self._table_marks[table]
        if mark:
            self.mapping.rules.setdefault("decimal", mark)
            return mark
        summary = f"'{column.header}' has a comma that may mark decimals or thousands on {{rows}}."
        doubtful = matching(column.cells, numbers.either_way("comma"))
        self.flag("decimal", column, doubtful, summary, rule="decimal", level="note")
        # A warning even under a rule: that may come from an earlier file unlike this one.
        if grouped or chosen == "comma":
            summary = f"'{column.header}' has a point that may mark thousands on {{rows}}."
            doubtful = matching(column.cells, numbers.either_way("point"))
            advice = "It does where the decimal mark is a comma."
            self.flag("thousands", column, doubtful, summary, rule="decimal", advice=advice)
        return chosen or "point"

    @cached_property
    def _table_marks(self) -> dict[Table, str | None]:
        return {table: numbers.decimal_mark(table.cells.values()) for table in self.tables}

    @cached_property
    def _with_commas(self) -> dict[Table, bool]:
        return {t: any(map(numbers.has_commas, t.cells.values())) for t in self.tables}


_IF_CATEGORY = "If these are categories, mark the covariate as one (--category COL)."
