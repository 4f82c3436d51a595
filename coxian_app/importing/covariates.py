"""Covariates: a number or a category, for each patient or for each result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coxian_app.formatting import plural
from coxian_app.importing import names, numbers
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column
from coxian_app.importing.results import in_order, number_visits
from coxian_app.importing.table import factorize, spread
from coxian_core.data.cohort import Column as Values

MOST_LEVELS = 50  # more are names or notes, and must not be written into a mapping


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


def read_covariate(files: Files, name: str, times: np.ndarray) -> Covariate:
    """`times` are those of the results table's rows."""
    mapping, patients = files.mapping, files.patients
    as_test = bool(mapping.test and not files.find(name) and files.test_rows(name).any())
    if as_test:
        column = files.test_values(name, files.test_rows(name))
    else:
        changing = [files.results] if mapping.scopes.get(name) == "result" else []
        column = files.find(name, changing) or files.require(name, "that covariate")
        files.refuse_namesake(name, column)
    table, levels = column.table, None
    if name not in mapping.kinds:
        numeric = numbers.mostly_figures(column.cells) and not numbers.are_bands(column.cells)
        mapping.kinds[name] = "number" if numeric else "category"
    if mapping.kinds[name] == "category":
        values, levels = _categories(files, name, column)
    else:
        values = files.measurements(name, column)
        if as_test:
            files.check_unit(name, column, values)
    if table is files.results:
        values[files.findings.unused[table]] = np.nan
    low, high = (patients.extreme(pick, table, values) for pick in (np.fmin, np.fmax))
    changes = low < high
    if name not in mapping.scopes:
        per_result = table is files.results and (as_test or changes.any())
        mapping.scopes[name] = "result" if per_result else "patient"
        if per_result and not as_test and changes.sum() <= max(1, len(changes) // 100):
            files.flag(
                "rarely_changes",
                column,
                patients.rows_of(table, changes),
                f"'{name}' changes over time for only {plural(int(changes.sum()), 'patient')}, so "
                "it is read result by result.",
                advice="If it should never change, correct those rows.",
            )
    owner = patients.owners[files.results]
    if table is files.results and mapping.scopes[name] == "result":
        if levels is None:
            files.settle_tenfold(name, column, values)
        if as_test:
            values = _shared_by_visit(values, owner, times)
        return Covariate(name, column, values, levels, per_patient=False)
    if table is files.results:
        _report_late_values(files, name, column, values, times)
    if changes.any():
        summary = f"'{name}' should have one value for each patient, but changes on {{rows}}: the "
        summary += "earliest is used."
        files.flag("changing_covariate", column, patients.rows_of(table, changes), summary)
        when = times if table is files.results else np.arange(len(table), dtype=float)
        when = np.where(np.isnan(values), np.nan, np.nan_to_num(when, nan=-1))
        first = spread(patients.extreme(np.fmin, table, when), patients.owners[table], np.nan)
        low = patients.extreme(np.fmin, table, np.where(when == first, values, np.nan))
    if mapping.scopes[name] == "result":
        return Covariate(name, column, spread(low, owner, np.nan), levels, per_patient=False)
    return Covariate(name, column, low, levels, per_patient=True)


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
    counts = np.bincount(codes[codes >= 0], minlength=len(spellings))
    ranked = [spelling for _, spelling in sorted(zip(counts, spellings, strict=True))]
    chosen = {names.code(each): each for each in (*ranked, *files.mapping.levels.get(name, ()))}
    levels = sorted(chosen.values())
    if len(levels) <= MOST_LEVELS:
        files.mapping.levels[name] = levels
    position = {names.code(level): i for i, level in enumerate(levels)}
    return spread([position[names.code(each)] for each in spellings], codes, np.nan), levels


def _shared_by_visit(values: np.ndarray, owner: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A test that serves as a covariate applies to every row of the same patient and time."""
    order = in_order(owner, times, ~np.isnan(times))
    visit = number_visits(owner, times, order)
    of_visit = np.full(len(order), np.nan)
    np.fmax.at(of_visit, visit, values[order])
    shared = np.full(len(values), np.nan)
    shared[order] = of_visit[visit]
    return shared
