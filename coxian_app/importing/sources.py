"""The files of one import -> a table of results, and perhaps one of patients."""

from __future__ import annotations

from pathlib import Path

from coxian_app.importing import names, shapes
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.reading import read_table
from coxian_app.importing.table import Source, Table
from coxian_core.errors import InputError

File = Source | Path | str


def read_tables(results: File, mapping: Mapping, patients: File | None) -> list[Table]:
    hours = [each for name in mapping.time_columns for each in names.hour_columns(name)]
    unasked = [*shapes.PARAMETERS, *shapes.DERIVED, *shapes.STATES, *shapes.SITES]
    wanted = [*mapping.columns, *unasked, *hours * bool(mapping.start)]
    first = read_table(results, mapping.sheet, wanted)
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
        first = shapes.lengthen(read_table(results, first.sheet, [*wanted, *spent]), wide, time)
    if patients is not None:
        return [first, read_table(patients, mapping.patients_sheet, wanted)]
    if len(first.sheets) > 1 and mapping.patients_sheet not in (None, first.sheet):
        return [first, read_table(results, mapping.patients_sheet, wanted)]
    return [first]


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
