"""Covariates: a number or a category, for each patient or for each result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from coxian_app.formatting import plural
from coxian_app.importing import names, numbers
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column
from coxian_app.importing.measures import find_test, read_numbers
from coxian_app.importing.table import factorize, spread
from coxian_app.importing.visits import in_order, number_visits
from coxian_core.data.cohort import Column as Values
from coxian_core.data.design import MOST_LEVELS


@dataclass(frozen=True, eq=False)
class Covariate:
    name: str
    column: Column
    values: np.ndarray  # for each patient or each results row; a category's position in `levels`
    levels: list[str] | None
    per_patient: bool

    def take(self, chosen: np.ndarray) -> Values:
        values = self.values[chosen]
        if self.levels is None:
            return values
        codes = np.nan_to_num(values, nan=-1).astype(np.int32)
        used = np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        return pd.Categorical.from_codes(
            spread(np.cumsum(used) - 1, codes, np.int32(-1)),
            [level for level, present in zip(self.levels, used, strict=True) if present],
        )


def read_covariate(files: Files, name: str, times: np.ndarray) -> Covariate | None:
    """`times` are those of the results table's rows. Rows added to a cohort may lack it."""
    mapping, patients = files.mapping, files.patients
    as_test = bool(
        mapping.test and not files.find(name) and (rows := find_test(files, name, times)).any()
    )
    if as_test:
        column = files.test_values(name, rows)
    elif files.adding_to is not None and not files.find(name):
        return None
    else:
        changing = [files.results] if mapping.scopes.get(name) == "result" else []
        column = files.find(name, changing) or files.require(name, "that covariate")
        files.refuse_namesake(name, column)
    table, levels = column.table, None
    if name not in mapping.kinds:
        mapping.kinds[name] = "number" if _is_amount(column) else "category"
    if mapping.kinds[name] == "category":
        values, levels = _categories(files, name, column)
    else:
        values = read_numbers(files, column, times if table is files.results else None, as_test)
    if table is files.results:
        values[files.findings.unused[table]] = np.nan

    def changes(values: np.ndarray) -> np.ndarray:
        return patients.extreme(np.fmin, table, values) < patients.extreme(np.fmax, table, values)

    if name not in mapping.scopes:
        per_result = as_test
        if table is files.results and not as_test:
            over_time = changes(np.where(np.isnan(times), np.nan, values))
            per_result = bool(over_time.any())
            if over_time.sum() <= max(1, len(over_time) // 100):
                files.flag(
                    "rarely_changes",
                    column,
                    patients.rows_of(table, over_time),
                    f"'{name}' changes over time for only {plural(int(over_time.sum()), 'patient')}"
                    ", so it is read result by result.",
                    advice="If it should never change, correct those rows.",
                )
        mapping.scopes[name] = "result" if per_result else "patient"
    owner = patients.owners[files.results]
    if table is files.results and mapping.scopes[name] == "result":
        if as_test:
            values = _shared_by_visit(values, owner, times)
        return Covariate(name, column, values, levels, per_patient=False)
    if table is files.results:
        _report_late_values(files, name, column, values, times)
    each = _one_each(files, column, values, times, changes(values))
    if mapping.scopes[name] == "result":
        return Covariate(name, column, spread(each, owner, np.nan), levels, per_patient=False)
    return Covariate(name, column, each, levels, per_patient=True)


def _is_amount(column: Column) -> bool:
    """A file may label every code of a category, but only a few values of an amount."""
    if column.labels:
        return not names.all_labelled(factorize(column.cells)[1].to_pylist(), column.labels)
    return numbers.mostly_figures(column.cells) and not numbers.are_bands(column.cells)


def _one_each(
    files: Files, column: Column, values: np.ndarray, times: np.ndarray, changes: np.ndarray
) -> np.ndarray:
    """(n,) Where a patient has two values, the earlier stands if their times tell which that is."""
    patients, table = files.patients, column.table
    each, owner = patients.extreme(np.fmin, table, values), patients.owners[table]
    rows = patients.rows_of(table, changes) & ~np.isnan(values)
    if not rows.any():
        return each
    when = times if table is files.results else np.full(len(table), np.nan)
    examples = [
        f"patient {names.shortened(patients.ids[i])} has "
        + names.listed(dict.fromkeys(column.cells.filter(rows & (owner == i)).to_pylist()), 4)
        for i in np.flatnonzero(changes)[:3]
    ]
    choice = files.flag(
        "changing_covariate",
        column,
        rows,
        f"'{column.name}' should have one value for each patient, but has conflicting values for "
        f"{plural(int(changes.sum()), 'patient')}.",
        rule="changing",
        example=f"In {table.name}, {'; '.join(examples)}.",
        usual=not np.isnan(when[rows]).any(),
    )
    order = in_order(owner, np.nan_to_num(when, nan=-1e300), rows)[:: -1 if choice == "last" else 1]
    whose, first = np.unique(owner[order], return_index=True)
    each[whose] = np.nan if choice == "blank" else values[order[first]]
    files.blanked[column.name] += len(whose) * (choice == "blank")
    return each


def _report_late_values(
    files: Files, name: str, column: Column, values: np.ndarray, times: np.ndarray
) -> None:
    """A value first given on a later row may not have been known at the start."""
    missing = np.isnan(values)
    if not missing.any():
        return
    patients, table = files.patients, files.results
    first_given = patients.extreme(np.fmin, table, np.where(missing, np.nan, np.nan_to_num(times)))
    late = first_given > patients.extreme(np.fmin, table, times)
    files.flag(
        "late_covariate",
        column,
        patients.rows_of(table, late) & ~missing,
        f"'{name}' is first given after the first result for {plural(int(late.sum()), 'patient')}, "
        "and is taken to have held from the start.",
        advice="If it was not known then, the model will look better than it is.",
    )


def _categories(files: Files, name: str, column: Column) -> tuple[np.ndarray, list[str]]:
    """Spellings that differ only in letter case are one level: the saved or the commonest."""
    codes, written = factorize(column.cells)
    spellings = [names.level(text) for text in written.to_pylist()]
    saved = {names.code(level) for level in files.mapping.levels.get(name, ())}
    spellings = [
        each if names.code(each) in saved else column.labels.get(names.code(each), each)
        for each in spellings
    ]
    same = _sameness({*saved, *map(names.code, spellings)}, saved)
    counts = np.bincount(codes[codes >= 0], minlength=len(spellings))
    ranked = [spelling for _, spelling in sorted(zip(counts, spellings, strict=True))]
    chosen = {same(each): each for each in (*ranked, *files.mapping.levels.get(name, ()))}
    levels = sorted(chosen.values())
    if len(levels) <= MOST_LEVELS:  # more are names or notes, which no mapping may hold
        files.mapping.levels[name] = levels
    position = {same(level): i for i, level in enumerate(levels)}
    return spread([position[same(each)] for each in spellings], codes, np.nan), levels


def _sameness(levels: set[str], saved: set[str]) -> Callable[[str], str]:
    """What makes two spellings one level: 'F' is 'Female', unless a model knows them as two."""
    initials = (
        {"female": "f", "male": "m"} if levels & {"female", "male"} else {"yes": "y", "no": "n"}
    )
    if len({initials.get(level, level) for level in saved}) < len(saved):
        return names.code
    return lambda text: initials.get(names.code(text), names.code(text))


def _shared_by_visit(values: np.ndarray, owner: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A test that serves as a covariate applies to every row of the same patient and time."""
    order = in_order(owner, times, ~np.isnan(times))
    visit = number_visits(owner, times, order)
    of_visit = np.full(len(order), np.nan)
    np.fmax.at(of_visit, visit, values[order])
    shared = np.full(len(values), np.nan)
    shared[order] = of_visit[visit]
    return shared
