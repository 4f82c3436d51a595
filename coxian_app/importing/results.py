"""The rows of the results table -> results: markers read, repeats settled, tests side by side."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coxian_app.importing import names, suspects
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column
from coxian_app.importing.flow import Flow
from coxian_app.importing.table import filled


@dataclass(frozen=True, eq=False)
class Measure:
    column: Column
    values: np.ndarray  # for each row of the results table


def read_marker(files: Files, name: str) -> Measure:
    mapping, results = files.mapping, files.results
    if mapping.test:
        rows = files.test_rows(name)
        if not rows.any():
            place = f"column '{mapping.test}' of {results.name}"
            if not (files.scoring and len(mapping.markers) > 1):
                wanted = f" as '{first}'" if (first := mapping.qualifiers.get(name)) else ""
                advice = f"Choose one that is there{wanted}."
                raise names.not_found(name, "test", place, files.tests[1], advice)
            summary = f"There is no test '{name}' in {place}: forecasts rest on the other markers."
            files.findings.say("no_test", summary)
        column = files.test_values(name, rows)
    else:
        rows, column = np.ones(len(results), bool), files.require(name, "the marker", [results])
    empty = rows & ~filled(column.cells)
    files.flag("missing", column, empty, f"'{name}' is missing on {{rows}}.", level="note")
    values = files.measurements(name, column)
    files.check_unit(name, column, values)
    if not mapping.test:
        files.refuse_namesake(name, column)
    files.settle_tenfold(name, column, values)
    if name in mapping.log_markers:
        files.flag(
            "not_positive",
            column,
            values <= 0,
            f"'{name}' is zero or negative on {{rows}}, which has no logarithm.",
            rule="not_positive",
            advice="The marker could instead stay on its own scale.",
        )
        values[values <= 0] = np.nan
    return Measure(column, values)


def in_order(owner: np.ndarray, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Positions of the rows under this mask, by patient and then time."""
    at = np.flatnonzero(rows)
    step = np.diff(owner[at])
    if ((step > 0) | ((step == 0) & (np.diff(times[at]) >= 0))).all():
        return at
    return at[np.lexsort((times[at], owner[at]))]


def number_visits(owner: np.ndarray, times: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For rows in `order`, a number that rises with each new patient or time."""
    return np.cumsum(_starts(owner[order]) | _starts(times[order])) - 1


def settle_repeats(
    files: Files, name: str, marker: Measure, order: np.ndarray, visit: np.ndarray, flow: Flow
) -> None:
    """Finds a marker's duplicates, its results at one time and its tenfold steps."""
    values = marker.values
    measured = ~np.isnan(values[order])
    rows, visit = order[measured], visit[measured]

    def flag(kind: str, chosen: np.ndarray, summary: str, **details: Any) -> str | None:
        mask = np.zeros(len(values), bool)
        mask[chosen] = True
        return files.flag(kind, marker.column, mask, summary, **details)

    if not files.mapping.usual[name]:
        steps = suspects.tenfold_steps(flow.owner[rows], values[rows])
        summary = f"'{name}' rises or falls about tenfold from the previous result on {{rows}}."
        flag("tenfold_step", rows[steps], summary, advice="Check for a change of unit.")
        summary = f"'{name}' is over fifty times larger than nearly every other value on {{rows}}."
        flag(
            "extreme", rows[suspects.extremes(values[rows])], summary, advice="Check those values."
        )
    shared = np.bincount(visit)[visit] > 1
    rows, visit = rows[shared], visit[shared]
    by_value = np.lexsort((values[rows], visit))
    rows, visit = rows[by_value], visit[by_value]
    copy = ~(_starts(visit) | _starts(values[rows]))
    summary = f"'{name}' repeats the patient, time and value of an earlier row on {{rows}}."
    several = np.bincount(visit, ~copy)[visit] > 1
    # Where times are rounded, results often share one, and some agree by chance.
    by_chance = copy.sum() <= 3 * (~copy & ~_starts(visit)).sum()
    if flag("duplicate", rows[copy], summary, rule="duplicate", expected=by_chance) == "drop":
        values[rows[copy]] = np.nan
        several &= ~copy
    rows, visit = rows[several], visit[several]
    summary = f"'{name}' has different values for one patient at one time on {{rows}}."
    if flag("same_time", rows, summary, rule="same_time") == "mean":
        means = np.bincount(visit, values[rows])[visit] / np.bincount(visit)[visit]
        values[rows] = np.where(_starts(visit), means, np.nan)


def side_by_side(
    markers: dict[str, Measure], order: np.ndarray, visit: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A lab extract's tests of one visit as one result: a row that stands for it, and values."""
    slots = {}
    needed = np.zeros(visit.max(initial=-1) + 1, np.int64)
    for name, marker in markers.items():
        at = np.flatnonzero(~np.isnan(marker.values[order]))
        position = np.arange(len(at))
        repeat = position - np.maximum.accumulate(np.where(_starts(visit[at]), position, 0))
        slots[name] = at, repeat
        np.maximum.at(needed, visit[at], repeat + 1)
    first = np.cumsum(needed) - needed
    rows = np.zeros(needed.sum(), np.int64)
    values = {name: np.full(len(rows), np.nan) for name in markers}
    for name, (at, repeat) in slots.items():
        rows[first[visit[at]] + repeat] = order[at]
        values[name][first[visit[at]] + repeat] = markers[name].values[order[at]]
    return rows, values


def _starts(values: np.ndarray) -> np.ndarray:
    """True where a run of equal values begins."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts
