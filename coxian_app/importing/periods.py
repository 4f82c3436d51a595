"""Patients whose follow-up comes in several rows: start-stop intervals, or separate episodes."""

from dataclasses import dataclass

import numpy as np

from coxian_app.formatting import plural
from coxian_app.importing.clock import Clock
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column
from coxian_app.importing.status import CENSORED, Status
from coxian_app.importing.visits import in_order, run_starts

_ROUNDING = 1e-6  # relative


@dataclass(frozen=True, eq=False)
class Periods:
    several: np.ndarray  # (n,) so each row has an end and a status of its own
    broken: np.ndarray  # (n,) by a gap, an overlap or an event
    entry: np.ndarray  # (n,) where the first interval begins; NaN if there are no intervals
    next_begins: np.ndarray  # (n,) the episode after the one that is used; NaN if there is none
    elsewhere: np.ndarray  # rows of the results table that belong to an episode not used
    choice: str | None = None


def settle_periods(files: Files, clock: Clock, status: Status | None) -> Periods:
    """Rows of an episode that is not used lose their patient, so that nothing else reads them."""
    mapping, patients, n = files.mapping, files.patients, len(files.patients)
    elsewhere, nobody = np.zeros(len(files.results), bool), np.zeros(n, bool)
    entry, next_begins = np.full((2, n), np.nan)
    end = clock.columns.get(mapping.follow_up or "")
    begins = [clock.columns.get(name or "") for name in (mapping.start, mapping.entry)]
    for begin in filter(None, (*begins, files.time)):
        if (found := _intervals(files, clock, begin, end)) is not None:
            break
    else:
        return Periods(nobody, nobody, entry, next_begins, elsewhere)
    order, opens, closes = found
    table, owner = begin.table, patients.owners[begin.table]
    first = run_starts(owner[order])
    new = ~first & run_starts(opens)
    slack = _ROUNDING * np.abs(opens) + clock.day * (begin in clock.dates and not clock.timed)
    breaks = new & ~(np.abs(opens - np.roll(closes, 1)) <= slack * (1 + _ROUNDING))
    if status and status.column.table is table:
        ranks = status.ranks[order]
        if (~first & run_starts(np.nan_to_num(ranks))).any():  # or it is the patient's, repeated
            breaks |= new & (np.roll(ranks, 1) > CENSORED)
    several, broken = patients.having(table, order[new]), patients.having(table, order[breaks])
    choice = files.flag(
        "episodes",
        begin,
        patients.rows_of(table, broken),
        f"{plural(int(broken.sum()), 'patient')} with several episodes in column '{begin.header}', "
        "parted by a gap, an overlap or an event.",
        rule="episodes",
    )
    if choice in ("first", "last"):
        episode, whose = np.cumsum(first | breaks), np.cumsum(first) - 1
        pick = np.minimum if choice == "first" else np.maximum
        unused = episode != pick.reduceat(episode, np.flatnonzero(first))[whose]
        if choice == "first":
            np.fmin.at(next_begins, owner[order[unused]], opens[unused])
        owner[order[unused]] = -1
        if table is files.results:
            elsewhere[order[unused]] = True
        if clock.start is not None:
            clock.find_start()
    if begin is files.time:
        entry = patients.extreme(np.fmin, table, clock.elapsed(begin).values).clip(min=0)
        late = plural(int((entry > 0).sum()), "patient")
        summary = (
            f"Each row is an interval from '{begin.header}' to '{mapping.follow_up}'. Patients are "
            f"at risk from their first: a late entry for {late}."
        )
        files.findings.say("intervals", summary, "note")
    return Periods(several, broken, entry, next_begins, elsewhere, choice)


def _intervals(
    files: Files, clock: Clock, begin: Column, end: Column | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The rows in order, with their beginnings and ends, if a patient has more than one."""
    patients, table = files.patients, begin.table

    def varies(values: np.ndarray) -> bool:
        low, high = (patients.extreme(pick, table, values) for pick in (np.fmin, np.fmax))
        return bool((low < high).any())

    opens, owner = clock.elapsed(begin).values, patients.owners[table]
    closes = (
        clock.elapsed(end).values if end and end.table is table else np.full(len(table), np.nan)
    )
    if not varies(closes if begin is files.time else opens):
        return None
    order = in_order(owner, opens, ~np.isnan(opens) & (owner >= 0))
    opens, closes = opens[order], closes[order]
    if begin is files.time:  # any table of results has several times for each patient
        new = ~run_starts(owner[order]) & run_starts(opens)
        gaps = (opens - np.roll(closes, 1))[new]
        in_turn = gaps >= -_ROUNDING * np.abs(opens[new]) - clock.day * clock.timed
        if not new.any() or in_turn.mean() < 0.9 or (closes > opens).mean() < 0.9:
            return None
    return order, opens, closes
