"""Which patient each row belongs to, across one table or two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from coxian_app.formatting import plural
from coxian_app.importing.findings import Column, Findings, few
from coxian_app.importing.names import loosely, plain
from coxian_app.importing.table import Table, factorize, matching, spread
from coxian_core.errors import InputError


@dataclass(frozen=True, eq=False)
class Patients:
    ids: np.ndarray  # (n,) in order of first appearance, the results table first
    owners: dict[Table, np.ndarray]  # each row's patient; -1 if it has no id
    id_columns: dict[Table, Column]

    def __len__(self) -> int:
        return len(self.ids)

    def having(self, table: Table, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(n,) whether the patient has any of these rows."""
        found = np.zeros(len(self) + 1, bool)
        found[self.owners[table][rows]] = True
        return found[:-1]

    def rows_of(self, table: Table, chosen: np.ndarray) -> np.ndarray:
        """The table's rows that belong to the patients under this (n,) mask."""
        return spread(chosen, self.owners[table], False)

    def extreme(self, pick: np.ufunc, table: Table, values: np.ndarray) -> np.ndarray:
        """(n,) np.fmin or np.fmax of each patient's values; NaN if they have none."""
        result = np.full(len(self) + 1, np.nan)
        pick.at(result, self.owners[table], values)
        return result[:-1]


def identify(id_columns: list[Column], findings: Findings, own: Sequence[Column]) -> Patients:
    """`id_columns` are those of the results table and, if there is one, the patients table.

    `own` columns hold one value for each patient, such as the end of follow-up.
    """
    positions: dict[str, int] = {}
    owners = {}
    for column in id_columns:
        findings.ids[column.table] = column.cells
        codes, values = factorize(column.cells)
        _refuse_rounded(column, values)
        ids = [
            text if text.isascii() and text.isprintable() and " " not in text else plain(text)
            for text in values.tolist()
        ]
        numbered = [positions.setdefault(each, len(positions)) for each in ids]
        owners[column.table] = spread(
            numbered, _settle_empty(column, codes, findings), np.int32(-1)
        )
    found = Patients(np.array(list(positions), object), owners, {c.table: c for c in id_columns})
    return _join_respelt(found, findings, own)


def _refuse_rounded(column: Column, ids: pa.Array) -> None:
    if matching(ids, r"^\d[.,]\d{1,5}E\+\d\d$").sum() > 1:
        raise InputError(
            f"The ids in column '{column.header}' of {column.table.name} have been rounded, "
            "as in 4.40025E+11, so patients may share one. Export the ids as text."
        )


def _settle_empty(column: Column, codes: np.ndarray, findings: Findings) -> np.ndarray:
    """A report or a pivot table gives the id on only the first of a patient's rows."""
    empty = codes < 0
    summary = f"No patient id on {{rows}} of {column.table.name}."
    usual = few(empty.sum(), len(empty), 0.1)
    if findings.flag("no_id", column, empty, summary, rule="no_id", usual=usual) == "drop":
        return codes
    return filled_down(codes)


def filled_down(codes: np.ndarray) -> np.ndarray:
    """Each -1 takes the code above it."""
    return codes[np.maximum.accumulate(np.where(codes < 0, 0, np.arange(len(codes))))]


def _join_respelt(patients: Patients, findings: Findings, own: Sequence[Column]) -> Patients:
    """007 and 7 may be one patient, unless their `own` values show them to be two."""
    groups, spellings = pd.factorize(np.array([loosely(each) for each in patients.ids], object))
    if len(spellings) == len(patients) or not (own or len(patients.owners) > 1):
        return patients
    apart = np.zeros(len(spellings), bool)
    for column in own:
        codes = factorize(column.cells)[0]
        each = patients.extreme(np.fmax, column.table, np.where(codes < 0, np.nan, codes))
        apart |= pd.Series(each).groupby(groups).nunique().to_numpy() > 1
    if not own:  # only an id that one table lacks can be another's
        in_both = np.logical_and(*map(patients.having, patients.owners))
        apart = np.bincount(groups, in_both) > 0
    first = np.unique(groups, return_index=True)[1][groups]
    respelt = (first != np.arange(len(patients))) & ~apart[groups]
    for table, column in patients.id_columns.items():
        if (rows := patients.rows_of(table, respelt)).any():
            summary = (
                f"{plural(int(respelt.sum()), 'id')} may be another patient's, written with other "
                "leading zeros, spacing or letter case."
            )
            if findings.flag("padded_id", column, rows, summary, rule="padded_id") == "separate":
                break
            place = (np.cumsum(~respelt) - 1)[np.where(respelt, first, np.arange(len(first)))]
            owners = {t: spread(place, o, np.int32(-1)) for t, o in patients.owners.items()}
            return replace(patients, ids=patients.ids[~respelt], owners=owners)
    return patients


def patients_with(value: np.ndarray, owner: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` values, the patients who have it on any row. -1 is neither."""
    pairs = (owner.astype(np.int64) * count + value)[(value >= 0) & (owner >= 0)]
    pairs.sort()
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return np.bincount(pairs % max(count, 1), minlength=count)
