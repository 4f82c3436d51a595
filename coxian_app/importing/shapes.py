"""Tables that are not a row for each result: a column for each visit, or several parameters."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from coxian_app.importing import names
from coxian_app.importing.findings import Column, Findings
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.patients import patients_with
from coxian_app.importing.table import Table, factorize, filled

PARAMETERS = ("PARAMCD", "PARAM", "LBTESTCD", "endpoint", "etype")
DERIVED = ("DTYPE", "LOCF", "imputed", "carried forward")
STATES = tuple(
    kind + ending
    for kind in ("result", "test", "lab", "observation", "obs", "obx", "order", "")
    for ending in ("status", "state")
)
_PLACES = "lab laboratory analyser analyzer site centre center hospital clinic institution source"
SITES = tuple(place + ending for place in _PLACES.split() for ending in ("", "id", "name", "code"))
"""Columns that are read unasked, since they change what the rows beside them mean."""

VISIT_NUMBER = "visit number"
_UNIT = r"(?:hours?|hr?s?|days?|d|weeks?|wk?s?|months?|mths?|mo?s?|years?|yr?s?|visit|v|t)"
_NUMBER = r"\d+(?:[.,]\d+)?"
_WHEN = rf"(?:{_UNIT}[ _.]?{_NUMBER}|{_NUMBER}[ _.]?{_UNIT}|baseline|base|bl)"
_VISIT_COLUMNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<stem>.+?)[ _.\-]+(?:at )?(?P<when>{_WHEN})",
        rf"(?P<when>{_WHEN})[ _.\-]+(?P<stem>.+)",
        rf"(?P<stem>.*?[^\W_])[ _.\-]*(?P<when>\d+(?:{_UNIT})?)",
    )
]
_UNITS = {unit[0]: unit for unit in names.DAYS_PER}


@dataclass(frozen=True)
class Visits:
    """The columns of a table that has one for each visit, such as hb_m0, hb_m3 and hb_m6."""

    columns: dict[str, dict[float, int]]  # what is measured -> when -> the column's position
    unit: str | None  # of `when`, if the names state one


def visit_columns(headers: Sequence[str]) -> Visits | None:
    found = defaultdict(list)
    for at, header in enumerate(headers):
        bare, unit = names.split_unit(header)
        if re.fullmatch(_WHEN, unit, re.IGNORECASE):
            bare, unit = f"{bare} {unit}", ""
        match = next(filter(None, (pattern.fullmatch(bare) for pattern in _VISIT_COLUMNS)), None)
        if match and match["stem"] != "Column":
            number = "".join(re.findall(_NUMBER, match["when"])).replace(",", ".")
            word = re.sub(r"[\W\d_]", "", match["when"])
            stem = f"{match['stem']} ({unit})" if unit else match["stem"]
            found[stem].append((float(number or 0), _UNITS.get(word[:1].lower()), at))
    for stem, visits in found.items():
        # Beside hb_m3 and hb_m6, a plain hb is the first visit's.
        if any(unit for _, unit, _ in visits) and min(number for number, _, _ in visits) > 0:
            visits += [(0.0, None, at) for at in names.matches(stem, headers)[:1] if visits[1:]]
    stems = {
        stem: visits
        for stem, visits in found.items()
        if (len(visits) >= 2 if any(unit for _, unit, _ in visits) else _counts_up(visits))
        and set(names.matches(stem, headers)) <= {at for _, _, at in visits}
    }
    units = Counter(unit for visits in stems.values() for _, unit, _ in visits if unit)
    common = max(units, key=units.__getitem__, default=None)
    days = names.DAYS_PER[common] if common else 1.0
    columns = {
        stem: {
            number * names.DAYS_PER.get(unit or "", days) / days: at for number, unit, at in visits
        }
        for stem, visits in stems.items()
        if not common or any(unit for _, unit, _ in visits)
    }
    return Visits(columns, common) if columns else None


def _counts_up(visits: list[tuple[float, str | None, int]]) -> bool:
    """hb1, hb2 and hb3 do, but CD3, CD4 and CD8 are three tests."""
    return len(visits) >= 3 and min(number for number, _, _ in visits) <= 1


def lengthen(table: Table, visits: Visits, time: str) -> Table:
    """A row for each patient and visit, with the visit in a new column called `time`."""
    whens = sorted({when for columns in visits.columns.values() for when in columns})
    spent = {at for columns in visits.columns.values() for at in columns.values()}
    nothing = pa.chunked_array([pa.nulls(len(table), pa.string())])
    cells = {
        stem: pa.chunked_array(
            [c for when in whens for c in table.cells.get(columns.get(when, -1), nothing).chunks],
            pa.string(),
        )
        for stem, columns in visits.columns.items()
    }
    keep = np.logical_or.reduce([filled(each) for each in cells.values()]).reshape(len(whens), -1)
    keep[0] |= ~keep.any(axis=0)
    row, visit = np.nonzero(keep.T)
    cells = {stem: each.take(visit * len(table) + row) for stem, each in cells.items()}
    cells[time] = pa.chunked_array([pa.array([f"{when:.10g}" for when in whens]).take(visit)])
    others = [at for at in range(len(table.headers)) if at not in spent]
    kept = {i: table.cells[at].take(row) for i, at in enumerate(others) if at in table.cells}
    note = f"{table.name} has a column for each visit of {names.listed(visits.columns)}, and is"
    stems = {names.words(names.split_unit(stem)[0]) for stem in visits.columns}
    unread = [
        table.headers[at] for at in others if stems & set(names.words(table.headers[at]).split())
    ]
    return replace(
        table,
        headers=[*(table.headers[at] for at in others), *cells],
        cells=kept | dict(enumerate(cells.values(), len(others))),
        rows=table.rows[row],
        notes=[*table.notes, f"{note} read as a row for each."],
        unread=unread,
    )


def unasked_column(table: Table, wanted: Sequence[str], mapping: Mapping) -> Column | None:
    """The first of these columns that the table has, unless the mapping gives it a meaning."""
    for at in (at for name in wanted for at in names.matches(name, table.headers)):
        header = table.headers[at]
        if not names.matches(header, mapping.columns):
            return Column(table, header, table.cells[at], header)
    return None


def one_parameter(ids: Column, mapping: Mapping, findings: Findings, of_results: bool) -> Table:
    """The table's rows for one endpoint or test, where each patient has rows for several."""
    table = ids.table
    column = None if of_results and mapping.test else unasked_column(table, PARAMETERS, mapping)
    if column is None:
        return table
    column = replace(column, name="results" if of_results else "patients")
    (codes, written), (owner, patients) = factorize(column.cells), factorize(ids.cells)
    values, chosen = written.to_pylist(), findings.chosen("parameter", column.name)
    repeated = patients_with(codes, owner, len(values)).sum() > len(patients)
    changed = chosen and values and f"parameter:{column.name}" in mapping.seen
    if not (repeated or changed):
        return table
    findings.ids[table] = ids.cells
    at = names.matches(chosen, values) if chosen else []
    findings.flag(
        "parameter",
        column,
        codes >= 0,
        f"Column '{column.header}' of {table.name} holds {names.listed(values, 8)}, and only one "
        "can be used.",
        rule="parameter",
        level="note",
        ask_again=not at,
        offered=values[:30],
    )
    keep = np.isin(codes, at or [0])
    cells = {i: each.filter(keep) for i, each in table.cells.items()}
    return replace(table, cells=cells, rows=table.rows[keep])
