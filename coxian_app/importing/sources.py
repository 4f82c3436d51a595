"""The files of one import -> a table of results, and perhaps one of patients."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from coxian_app.importing import limits, names, shapes
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.reading import read_table
from coxian_app.importing.table import Source, Table
from coxian_core.errors import InputError

File = Source | Path | str


def read_tables(results: File, mapping: Mapping, patients: File | None) -> list[Table]:
    hours = [each for name in mapping.time_columns for each in names.hour_columns(name)]
    unasked = [*shapes.PARAMETERS, *shapes.DERIVED, *shapes.STATES, *shapes.SITES]
    wanted = [*mapping.columns, *unasked, *hours * bool(mapping.start)]

    def read(file: File, sheet: str | None, more: Sequence[str] = ()) -> Table:
        table = read_table(file, sheet, [*wanted, *more])
        if table.like and mapping.rules.get("other_sheets") == "join":
            return _joined(
                [table, *(read_table(file, each, [*wanted, *more]) for each in table.like)]
            )
        return table

    first = read(results, mapping.sheet)
    wide = shapes.visit_columns(first.headers)
    plain = [name for name in mapping.markers if names.matches(name, first.headers)]
    if (
        wide
        and any(names.matches(name, list(wide.columns)) for name in mapping.markers)
        and not (plain and names.matches(mapping.time, first.headers))
        and all(names.matches(name, list(wide.columns)) for name in plain)
    ):
        time = _time_of_visits(first, wide, mapping)
        spent = [first.headers[at] for each in wide.columns.values() for at in each.values()]
        first = shapes.lengthen(read(results, first.sheet, spent), wide, time)
    if patients is not None:
        return [first, read(patients, mapping.patients_sheet)]
    if len(first.sheets) > 1 and mapping.patients_sheet not in (None, first.sheet):
        return [first, read(results, mapping.patients_sheet)]
    return [first]


def _joined(tables: list[Table]) -> Table:
    """Each row keeps the number that it has on its own sheet."""
    first, rows = tables[0], np.concatenate([table.rows for table in tables])
    name = f"{first.name} and those like it"
    limits.check_shape(name, len(rows), len(first.headers))
    if other := [table for table in tables if table.cells.keys() != first.cells.keys()]:
        raise InputError(f"{other[0].name} has its columns in other places than {first.name}.")
    cells = {
        at: pa.chunked_array([chunk for table in tables for chunk in table.cells[at].chunks])
        for at in first.cells
    }
    return replace(first, name=name, cells=cells, rows=rows)


def _time_of_visits(table: Table, wide: shapes.Visits, mapping: Mapping) -> str:
    """A name for the column of the visits' numbers, which are times only if their unit is clear."""
    if names.matches(mapping.time, [shapes.VISIT_NUMBER, *wide.columns]):
        return shapes.VISIT_NUMBER
    unit = mapping.column_units.get(mapping.time, mapping.time_unit)
    if wide.unit == unit and not names.matches(mapping.time, table.headers):
        return mapping.time
    advice = (
        f"Their names give times in {wide.unit}, so choose that unit, and a new name for the time "
        f"(--time visit --unit-of visit={wide.unit}, with --time-unit)."
        if wide.unit
        else "Give each visit a column of times too, such as date1 and date2 (--time date), or "
        f"take the numbers in the names as times (--time '{shapes.VISIT_NUMBER}')."
    )
    visited = names.listed(wide.columns)
    raise InputError(f"{table.name} is wide, with a column for each visit of {visited}. {advice}")
