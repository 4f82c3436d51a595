"""The tables of one import, read through its mapping: columns and tests by name, and numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from coxian_app.importing import names, numbers
from coxian_app.importing.findings import Column, Findings
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.patients import identify
from coxian_app.importing.shapes import SITES, one_parameter
from coxian_app.importing.table import Table, factorize, matching, spread
from coxian_core.data.cohort import Cohort
from coxian_core.errors import InputError


class Files:
    def __init__(
        self, tables: Sequence[Table], mapping: Mapping, scoring: bool, adding_to: Cohort | None
    ) -> None:
        self.mapping = replace(mapping)  # a copy, whose dictionaries this import settles
        self.scoring, self.adding_to = scoring, adding_to
        self.partial = scoring or adding_to is not None  # so what never occurs is no fault
        self.findings = Findings(self.mapping, 0 if adding_to is None else len(adding_to.times))
        self.flag = self.findings.flag
        self.blanked: Counter[str] = Counter()  # values of each name that a rule made missing
        self.result_days: np.ndarray | None = None  # the date of each result, once it is known
        self.tables, ids = tables, list[Column]()
        for table in tables:
            name = mapping.patients_id or mapping.id if ids else mapping.id
            column = self.require(name, "the patient's id", [table])
            chosen = one_parameter(column, self.mapping, self.findings, of_results=not ids)
            ids.append(self.require(name, "the patient's id", [chosen]))
        self.tables = [column.table for column in ids]
        self.results = self.tables[0]
        own = (mapping.start, mapping.follow_up, mapping.event_time)
        self.patients = identify(ids, self.findings, list(filter(None, map(self.find, own))))
        self.time = self.require(mapping.time, "the result's time", [self.results])

    def find(self, name: str | None, tables: Sequence[Table] = ()) -> Column | None:
        """The named column, from the patients table if both have it."""
        for table in tables or self.tables[::-1]:
            for spelling in (name, *self.mapping.aliases.get(name, ())) if name else ():
                if (at := table.find(spelling)) is not None:
                    return Column(table, table.headers[at], table.cells[at], name or "")
        return None

    def settle(self, **fields: Any) -> None:
        """Sets fields of this import's own copy of the mapping, which is otherwise frozen."""
        vars(self.mapping).update(fields)

    def known_starts(self) -> np.ndarray:
        """(n,) time zero of those who are already in the cohort that these rows are added to."""
        stored = self.adding_to
        if stored is None or stored.start_day is None:
            return np.full(len(self.patients), np.nan)
        days = dict(zip(stored.ids, stored.start_day, strict=True))
        return np.array([days.get(each, np.nan) for each in self.patients.ids], float)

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
        later = {names.code(alias) for alias in self.mapping.aliases.get(name, ())}
        return np.isin(codes, found + [i for i, t in enumerate(tests) if names.code(t) in later])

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

    @cached_property
    def sites(self) -> np.ndarray | None:
        """For each result, a code for where it comes from, if a column seems to say."""
        for table in self.tables:
            keys = {names.key(header): at for at, header in enumerate(table.headers)}
            for at in (keys[name] for name in SITES if keys.get(name) in table.cells):
                codes, places = factorize(table.cells[at])
                if table is not self.results:
                    own = self.patients.extreme(np.fmax, table, codes)
                    codes = spread(
                        np.nan_to_num(own, nan=-1), self.patients.owners[self.results], -1
                    )
                if 2 <= len(places) <= len(self.patients) / 5:
                    return codes
        return None

    def test_values(self, name: str, rows: np.ndarray) -> Column:
        """A lab extract's value column, empty on the rows of other tests."""
        column = self.require(self.mapping.value or "", "the test's value", [self.results])
        return replace(column, cells=pc.if_else(rows, column.cells, None), name=name)

    def figures(self, column: Column) -> tuple[np.ndarray, str]:
        """The cells that are plainly numbers, and the decimal mark they were read with."""
        mark = self._decimal_mark(column)
        return numbers.parse(column.cells, mark), mark

    def _decimal_mark(self, column: Column) -> str:
        """What the column proves, or else what its table proves, or else the analyst's answer."""
        table, chosen = column.table, self.findings.chosen("decimal", column.name)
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
