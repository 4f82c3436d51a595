"""The rows of the results table -> results: repeats settled, tests side by side."""

from typing import Any

import numpy as np

from coxian_app.importing import names, suspects
from coxian_app.importing.files import Files
from coxian_app.importing.findings import few
from coxian_app.importing.flow import Flow
from coxian_app.importing.measures import Measure
from coxian_app.importing.visits import run_starts


def settle_repeats(
    files: Files, name: str, marker: Measure, order: np.ndarray, visit: np.ndarray, flow: Flow
) -> None:
    """Finds a marker's duplicates, its results at one time, and values carried forward."""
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
    new = run_starts(visit)
    repeats, too_many = suspects.carried_forward(values[rows[new]], flow.owner[rows[new]])
    too_many &= "dose" not in names.words(name).split()  # it holds until someone changes it
    if too_many or files.findings.chosen("carried", name):
        summary = f"'{name}' equals the result before on {{rows}}, as when it is carried forward."
        # What counts as a measurement was settled when the model was fitted.
        rule = None if files.scoring and not files.findings.chosen("carried", name) else "carried"
        if flag("carried", rows[new][repeats], summary, rule=rule) == "drop":
            values[rows[new][repeats]] = np.nan
            left = ~np.isnan(values[rows])
            rows, visit = rows[left], visit[left]
    shared = np.bincount(visit)[visit] > 1
    rows, visit = rows[shared], visit[shared]
    by_value = np.lexsort((values[rows], visit))
    rows, visit = rows[by_value], visit[by_value]
    copy = ~(run_starts(visit) | run_starts(values[rows]))
    summary = f"'{name}' repeats the patient, time and value of an earlier row on {{rows}}."
    several = np.bincount(visit, ~copy)[visit] > 1
    # Where times are rounded, results often share one, and some agree by chance.
    by_chance = copy.sum() <= 3 * (~copy & ~run_starts(visit)).sum()
    usual = by_chance or few(copy.sum(), measured.sum(), 0.02)  # more mean overlapping extracts
    if flag("duplicate", rows[copy], summary, rule="duplicate", usual=usual) == "drop":
        values[rows[copy]] = np.nan
        several &= ~copy
    rows, visit = rows[several], visit[several]
    summary = f"'{name}' has different values for one patient at one time on {{rows}}."
    if flag("same_time", rows, summary, rule="same_time") == "mean":
        means = np.bincount(visit, values[rows])[visit] / np.bincount(visit)[visit]
        values[rows] = np.where(run_starts(visit), means, np.nan)


def side_by_side(
    markers: dict[str, Measure], order: np.ndarray, visit: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A lab extract's tests of one visit as one result: a row that stands for it, and values."""
    slots = {}
    needed = np.zeros(visit.max(initial=-1) + 1, np.int64)
    for name, marker in markers.items():
        at = np.flatnonzero(~np.isnan(marker.values[order]))
        position = np.arange(len(at))
        repeat = position - np.maximum.accumulate(np.where(run_starts(visit[at]), position, 0))
        slots[name] = at, repeat
        np.maximum.at(needed, visit[at], repeat + 1)
    first = np.cumsum(needed) - needed
    rows = np.zeros(needed.sum(), np.int64)
    values = {name: np.full(len(rows), np.nan) for name in markers}
    for name, (at, repeat) in slots.items():
        rows[first[visit[at]] + repeat] = order[at]
        values[name][first[visit[at]] + repeat] = markers[name].values[order[at]]
    return rows, values
