"""A file's cells as text, with the row number that a spreadsheet would show for each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coxian_app.importing import names
from coxian_core.errors import InputError

Cells: TypeAlias = pa.ChunkedArray
"""Trimmed text, null where the cell is empty or says so (NA, NULL and the like)."""


@dataclass(frozen=True)
class Source:
    """A file, and the name that messages call it by if that is not its name on disk."""

    path: Path
    name: str


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    headers: list[str]
    cells: dict[int, Cells]  # by position; only the columns that were asked for
    rows: np.ndarray
    sheet: str | None = None
    sheets: Sequence[str] = ()
    like: Sequence[str] = ()  # other sheets with the same columns
    typed: bool = False  # the file stored numbers as numbers, so a point is a decimal point
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # header -> code -> label
    short_rows: Sequence[int] = ()  # row numbers with fewer cells than the header
    notes: Sequence[str] = ()  # what was skipped on the way
    unread: Sequence[str] = ()  # headers that look like a visit's, but do not say when it was

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, name: str) -> int | None:
        found = names.matches(name, self.headers)
        if len(found) > 1:
            raise InputError(
                f"{self.name} has {len(found)} columns called '{name}' (numbers "
                f"{', '.join(str(i + 1) for i in found)}). Give each its own name."
            )
        return found[0] if found else None


def wanted_positions(headers: Sequence[str], wanted: Iterable[str] | None) -> list[int]:
    if wanted is None:
        return list(range(len(headers)))
    return sorted({i for name in wanted for i in names.matches(name, headers)})


def clean(text: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim(text, " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff")
    return pc.if_else(pc.is_in(trimmed, pa.array(names.MISSING_WORDS)), None, trimmed)


def factorize(cells: Cells) -> tuple[np.ndarray, pa.Array]:
    """Each row's position among the distinct values (-1 if empty), and those values."""
    encoded = pc.dictionary_encode(cells).combine_chunks()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def spread(per_value: Sequence | np.ndarray, codes: np.ndarray, empty: object) -> np.ndarray:
    """Something known for each distinct value, beside each row. Code -1 gets `empty`."""
    return np.append(np.asarray(per_value, dtype=np.asarray(empty).dtype), [empty])[codes]


def matching(cells: Cells, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(cells, pattern).fill_null(False)
    return found.to_numpy(zero_copy_only=False)


def filled(cells: Cells) -> np.ndarray:
    return cells.is_valid().to_numpy(zero_copy_only=False)


def distinct_codes(cells: Cells) -> tuple[np.ndarray, list[str]]:
    """As `factorize`, with 2 and 2.0, or Dead and DEAD, as one value under its first spelling."""
    codes, written = factorize(cells)
    found: dict[str, tuple[int, str]] = {}
    positions = [
        found.setdefault(names.code(text), (len(found), names.level(text)))[0]
        for text in written.to_pylist()
    ]
    return spread(positions, codes, np.int32(-1)), [text for _, text in found.values()]
