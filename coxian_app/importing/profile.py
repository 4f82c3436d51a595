"""What a table holds, column by column: enough to suggest a mapping and to show beside it."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from coxian_app.importing import dates, names, numbers, shapes
from coxian_app.importing.patients import filled_down, patients_with
from coxian_app.importing.reading import read_table
from coxian_app.importing.table import Cells, Source, Table, distinct_codes, factorize

MOST_VALUES = 500  # a column with more is not a status
MOST_TESTS = 5_000
TEST_NAMES = r"\b(test|analyte|assay|param\w*|component|item ?id|loinc|concept|code|lbtest\w*)\b"
_SAMPLE = 100_000
_ID_NAMES = (
    r"usubjid|(patient|pat|pt|subject|subj|person|participant|record)(id|no|nr|number)",
    r"id|pid|mrn|(nhs|chi|hospital|hosp|case|unit)(no|num|number)|patient|subject|idnr",
    r".*(patient|subject).*|.*id",
)


@dataclass(frozen=True)
class Value:
    text: str
    rows: int
    patients: int
    label: str = ""  # from an SPSS or Stata file


@dataclass(frozen=True)
class ColumnProfile:
    header: str
    kind: str  # number, date, text or empty
    missing: int
    distinct: int  # this and what follows come from the first rows of a long table
    changes: float  # share of patients with several values whose value changes
    largest: float | None
    examples: list[str]
    values: list[Value]  # all of them, commonest first, unless there are too many


@dataclass(frozen=True)
class Profile:
    name: str
    rows: int
    patients: int
    id: str  # the likeliest id column, by which patients are counted
    columns: list[ColumnProfile]
    sheet: str | None
    sheets: list[str]

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    def column(self, name: str | None) -> ColumnProfile | None:
        found = names.matches(name, self.headers) if name else []
        return self.columns[found[0]] if found else None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Profile:
        columns = [
            ColumnProfile(**column | {"values": [Value(**value) for value in column["values"]]})
            for column in saved["columns"]
        ]
        return replace(cls(**saved), columns=columns)


def describe(
    file: Source | Path | str, sheet: str | None = None, *, of_results: bool = True
) -> Profile:
    table = read_table(file, sheet)
    at = _id_position(table)
    owner, ids = factorize(table.cells[at])
    owner = filled_down(owner)
    if of_results and len(ids) > 0.9 * len(table) and (wide := shapes.visit_columns(table.headers)):
        header = table.headers[at]
        table = shapes.lengthen(table, wide, wide.unit or shapes.VISIT_NUMBER)
        at = table.headers.index(header) if header in table.headers else 0
        owner, ids = factorize(table.cells[at])
    columns = [_column(table, i, owner) for i in table.cells]
    return Profile(
        table.name, len(table), len(ids), table.headers[at], columns, table.sheet, [*table.sheets]
    )


def _id_position(table: Table) -> int:
    filled = [i for i, cells in table.cells.items() if cells.null_count < len(cells) / 2] or [0]
    begun = [i for i, cells in table.cells.items() if cells[0].is_valid]  # as a report writes ids
    for pattern in _ID_NAMES:
        for i in filled + begun:
            header = table.headers[i]
            if re.fullmatch(pattern, names.key(header)) and (
                pattern != _ID_NAMES[-1] or re.search(r"patient|subject|\bid$", names.words(header))
            ):
                return i
    named = [i for i in filled if not re.fullmatch(r"Column \d+|rownames", table.headers[i])]
    return (named or filled)[0]


def _column(table: Table, position: int, owner: np.ndarray) -> ColumnProfile:
    cells, header = table.cells[position], table.headers[position]
    codes, distinct = factorize(cells[:_SAMPLE])
    kind, largest = _kind(cells), None
    if kind == "number":
        sample = cells.drop_null()[:2_000]
        figures = numbers.parse(sample, "comma" if numbers.has_commas(sample) else "point")
        largest = float(np.fmax.reduce(figures, initial=0.0))
    known = (codes >= 0) & (owner[:_SAMPLE] >= 0)
    whose, codes = owner[:_SAMPLE][known], codes[known]
    any_value = np.zeros(owner.max(initial=0) + 1, codes.dtype)
    any_value[whose] = codes
    changing = len(np.unique(whose[codes != any_value[whose]]))
    labels, most = table.labels.get(header, {}), MOST_VALUES if kind == "text" else 30
    if re.search(TEST_NAMES, names.words(header)) and "result" not in names.words(header):
        most = MOST_TESTS

    def labelled(text: str) -> str:
        label = labels.get(names.code(text), text)
        return text if label == text else f"{text} ({label})"

    return ColumnProfile(
        header=header,
        kind=kind,
        missing=cells.null_count,
        distinct=len(distinct),
        changes=changing / max(int((np.bincount(whose) > 1).sum()), 1),
        largest=largest,
        examples=[names.shortened(labelled(text)) for text in distinct[:3].to_pylist()],
        values=_values(cells, owner, labels) if len(distinct) <= most else [],
    )


def _kind(cells: Cells) -> str:
    if cells.null_count == len(cells):
        return "empty"
    if dates.mostly_dates(cells, serials=False):
        return "date"
    return "number" if numbers.mostly_figures(cells) else "text"


def _values(cells: Cells, owner: np.ndarray, labels: dict[str, str]) -> list[Value]:
    if pc.count_distinct(cells).as_py() > MOST_TESTS:
        return []
    merged, spellings = distinct_codes(cells)
    rows = np.bincount(merged[merged >= 0], minlength=len(spellings))
    patients = patients_with(merged, owner, len(spellings))
    values = [
        Value(text, int(rows[i]), int(patients[i]), labels.get(names.code(text), ""))
        for i, text in enumerate(spellings)
    ]
    return sorted(values, key=lambda value: -value.rows)
