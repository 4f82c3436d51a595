"""Which patient each row belongs to, across one table or two."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from coxian_app.formatting import plural
from coxian_app.importing.findings import Column, Findings
from coxian_app.importing.names import plain
from coxian_app.importing.table import Table, factorize, spread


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


def identify(id_columns: list[Column], findings: Findings) -> Patients:
    """`id_columns` are those of the results table and, if there is one, the patients table."""
    positions: dict[str, int] = {}
    owners = {}
    for column in id_columns:
        findings.ids[column.table] = column.cells
        codes, values = factorize(column.cells)
        ids = [
            text if text.isascii() and text.isprintable() and " " not in text else plain(text)
            for text in values.tolist()
        ]
        findings.flag(
            "no_id",
            column,
            codes < 0,
            f"No patient id on {{rows}} of {column.table.name}: left out.",
        )
        if positions:
            ids = _match_padded(ids, positions, codes, column, findings)
        numbered = [positions.setdefault(each, len(positions)) for each in ids]
        owners[column.table] = spread(numbered, codes, np.int32(-1))
    return Patients(np.array(list(positions), object), owners, {c.table: c for c in id_columns})


def _match_padded(
    ids: list[str], known: dict[str, int], codes: np.ndarray, column: Column, findings: Findings
) -> list[str]:
    listed = set(ids)
    lonely = [each for each in known if each not in listed]
    loose = Counter(_unpadded(each) for each in lonely)
    twins = {_unpadded(each): each for each in lonely if loose[_unpadded(each)] == 1}
    twin_of = [None if each in known else twins.get(_unpadded(each)) for each in ids]
    padded = [twin is not None for twin in twin_of]
    choice = findings.flag(
        "padded_id",
        column,
        spread(padded, codes, False),
        f"The tables write {plural(sum(padded), 'id')} differently, but only by leading zeros, "
        "spacing or letter case.",
        rule="padded_id",
    )
    if choice == "separate":
        return ids
    return [twin or each for each, twin in zip(ids, twin_of, strict=True)]


def _unpadded(text: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)|\.0+$|\s", "", text.casefold())


def patients_with(value: np.ndarray, owner: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` values, the patients who have it on any row. -1 is neither."""
    pairs = (owner.astype(np.int64) * count + value)[(value >= 0) & (owner >= 0)]
    pairs.sort()
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return np.bincount(pairs % max(count, 1), minlength=count)
