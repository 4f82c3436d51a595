"""Dates whose day and month a spreadsheet set for another country has swapped where it could."""

import numpy as np

from coxian_app.importing import dates
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column

Days = dict[Column, np.ndarray]
Swap = tuple[Column, np.ndarray, str]  # the rows, and what shows that they were swapped


def find(files: Files, read: dict[Column, dates.Dates], days: Days) -> list[Swap]:
    return _left_as_text(files, read, days) or _out_of_order(files, days)


def _left_as_text(files: Files, read: dict[Column, dates.Dates], days: Days) -> list[Swap]:
    """The spreadsheet makes 02/04 a date, and leaves 22/04 as text."""
    sign = (
        "a spreadsheet has stored them as dates, none with a day above 12, and left the other "
        "dates as text."
    )
    found = []
    for table in files.tables:
        suspect, mixed = [], False
        for column, each in read.items():
            known = ~np.isnan(days[column])
            stored = each.stored & known
            if column.table is table and (dates.day_of_month(days[column][stored]) <= 12).all():
                suspect.append((column, stored, sign))
                enough = len(np.unique(days[column][stored])) > 5 or not each.ambiguous.any()
                mixed |= bool(stored.any() and (known & ~stored).any() and enough)
        found += suspect * mixed
    return found


def _out_of_order(files: Files, days: Days) -> list[Swap]:
    """Once the text has been made into dates too, only the order of events gives a swap away."""
    before = _disordered(files, days) if files.time in days else 0
    if before < 5:
        return []
    rows, mended = {}, {column: each.copy() for column, each in days.items()}
    for column, each in days.items():
        rows[column] = dates.day_of_month(np.nan_to_num(each, nan=20)) <= 12
        mended[column][rows[column]] = dates.swapped(each[rows[column]])
    tables = ([column for column in days if column.table is table] for table in files.tables)
    trials = [list(days), *tables, *([column] for column in days)]
    after = [_disordered(files, days | {c: mended[c] for c in trial}) for trial in trials]
    if min(after) > before / 5:
        return []
    sign = f"swapping them back puts the dates of {before - min(after):,} patients in order."
    return [(column, rows[column], sign) for column in trials[after.index(min(after))]]


def _disordered(files: Files, days: Days) -> int:
    """The patients with a result before their start or after everything else."""
    patients, start = files.patients, files.mapping.start
    first, last = (patients.extreme(f, files.results, days[files.time]) for f in (np.fmin, np.fmax))
    begin, end = np.full((2, len(patients)), np.nan)
    for column, each in days.items():
        if column.name == start:
            begin = patients.extreme(np.fmin, column.table, each)
        elif column.name in (files.mapping.follow_up, files.mapping.event_time):
            end = np.fmax(end, patients.extreme(np.fmax, column.table, each))
    return int(((first < begin) | (last > end)).sum())
