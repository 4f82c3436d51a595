"""Finding the table on a page: titles and units above it, blank rows in it, totals below it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coxian_app.importing import limits, names
from coxian_app.importing.table import Cells, Table, clean, matching, wanted_positions
from coxian_core.errors import InputError

HEAD_ROWS = 100  # the header is looked for among these

_FIGURE = re.compile(r"[<>≤≥+\-\s]*\d[\d\s.,:/eE+\-TZ]*")
_UNIT = re.compile(r"[(\[].*[)\]]|\S+/\S+|%|units?|kg|[cm]m|mmHg|fL|pg|date|text|[dmy\-/.]+", re.I)
_DASHES = pa.array(
    ["-", "--", "---", "–", "—", "/  /", "/ /", "0000-00-00", "00/00/0000", "00/01/1900"]
)
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt|mean|average", re.I)


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_data: int  # rows above the data
    as_written: list[str]


def find_header(head: Sequence[Sequence[str]], name: str) -> Header:
    """The header is the first row with the most distinct words; a title has fewer."""
    rows = [[names.plain(cell) for cell in row] for row in head]
    scores = [len({cell for cell in row if _is_word(cell)}) for row in rows]
    if max(scores, default=0) < 2:
        raise InputError(
            f"No row of column names was found in the first {HEAD_ROWS} rows of {name}. "
            "Put a name above each column, and give the table at least two columns."
        )
    first_figures = next((i for i, row in enumerate(rows) if _is_data(row, max(scores))), len(rows))
    at = int(np.argmax(scores[:first_figures] or [0]))
    if first_figures == 0 or scores[at] < 2 or _like_the_next(rows[at : at + 4]):
        raise InputError(
            f"{name} starts with data, not with column names. Put a name above each column."
        )
    written = rows[at]
    limits.check_shape(name, 0, len(written))
    headers = [cell or f"Column {i + 1}" for i, cell in enumerate(written)]
    if at + 1 < len(rows) and _is_units(rows[at + 1]):
        at += 1
        for i, unit in enumerate(rows[at][: len(headers)]):
            if unit := unit.strip("()[]- "):
                headers[i] += f" ({unit})"
    return Header(headers, at + 1, written)


def _is_word(cell: str) -> bool:
    return cell not in names.MISSING_WORDS and not _FIGURE.fullmatch(cell)


def _is_data(row: Sequence[str], most_words: int) -> bool:
    figures = sum(bool(_FIGURE.fullmatch(cell)) for cell in row)
    return figures >= 2 and sum(map(bool, row)) >= most_words > sum(map(_is_word, row))


def _like_the_next(rows: Sequence[Sequence[str]]) -> bool:
    """Whether a would-be header has figures just where the rows under it do."""
    first, *others = ([bool(_FIGURE.fullmatch(cell)) for cell in row] for row in rows)
    whole = all(cell.isdecimal() for cell, figure in zip(rows[0], first, strict=True) if figure)
    return sum(first) >= 2 and first in others and not whole  # 0, 3 and 6 may name visits


def _is_units(row: Sequence[str]) -> bool:
    cells = [cell for cell in row if cell not in names.MISSING_WORDS and cell != "-"]
    units = sum(bool(_UNIT.fullmatch(cell) or names.time_unit_in(cell)) for cell in cells)
    dashes = sum(cell == "-" for cell in row)
    return all(map(_is_word, cells)) and 2 * (units + dashes) > len(cells) + dashes


def _is_remark(row: Sequence[str | None]) -> bool:
    """Under a table: '(1702 rows affected)', or 'End of report'."""
    texts = list(filter(None, row))
    return len(row) > 2 and len(texts) == 1 and bool(re.search(r"[^\W\d]{3}\S* |^\W+$", texts[0]))


def _without_dashes(cells: Cells) -> Cells:
    """Among dates and numbers a dash is an empty cell. Beside '+' or words it is a value."""
    dashes = pc.is_in(cells, _DASHES)
    if not pc.any(dashes).as_py():
        return cells
    others = pc.if_else(dashes, None, cells)
    sample = others.drop_null()[:1000]
    figures = 2 * matching(sample, r"\d").sum() >= len(sample)
    return others if figures and not matching(sample, r"^\d?\++$").any() else cells


class Collector:
    """Gathers batches of rows into a `Table`, keeping only the wanted columns."""

    def __init__(self, name: str, header: Header, wanted: Sequence[str] | None) -> None:
        self.name, self.header = name, header
        self.chunks: dict[int, list[pa.Array]] = {
            i: [] for i in wanted_positions(header.names, wanted)
        }
        self.numbers: list[np.ndarray] = [np.empty(0, np.int32)]
        self.count = 0
        self.total_row: tuple[int, bool] = (0, False)  # the last row so far, and if it is one

    def add(self, columns: Sequence[pa.Array], numbers: np.ndarray) -> None:
        """`columns` holds text for every header; `numbers` are the rows' numbers in the file."""
        cells = {i: clean(columns[i]) for i in self.chunks}
        keep = np.zeros(len(numbers), bool)
        for i, column in enumerate(columns):
            keep |= np.asarray((cells[i] if i in cells else clean(column)).is_valid())
            if keep.all():
                break
        # Joined extracts repeat their header.
        pairs = [pair for pair in zip(columns, self.header.as_written, strict=False) if pair[1]]
        if pairs := pairs[len(pairs) > 2 :][:3]:  # the first cell may have a byte-order mark
            same = reduce(pc.and_, (pc.equal(column, text) for column, text in pairs))
            keep &= ~np.asarray(same.fill_null(False))
        if not keep.any():
            return
        self.count += int(keep.sum())
        limits.check_shape(self.name, self.count, len(columns))
        for i, chunks in self.chunks.items():
            chunks.append(cells[i] if keep.all() else cells[i].filter(keep))
        self.numbers.append(numbers[keep].astype(np.int32))
        last = np.flatnonzero(keep)[-1]
        label = next(filter(None, ((c[last].as_py() or "").strip() for c in columns)), "")
        self.total_row = max(self.total_row, (int(numbers[last]), bool(_TOTAL.fullmatch(label))))

    def add_rows(self, rows: Sequence[Sequence[str]], numbers: Sequence[int]) -> None:
        columns = [
            pa.array([row[i] if i < len(row) else "" for row in rows], pa.string())
            for i in range(len(self.header.names))
        ]
        self.add(columns, np.asarray(numbers, dtype=np.int64))

    def table(self, notes: Sequence[str] = (), **details: Any) -> Table:
        rows = np.concatenate(self.numbers)
        cells = {i: pa.chunked_array(chunks, pa.string()) for i, chunks in self.chunks.items()}
        if (np.diff(rows) < 0).any():
            order = np.argsort(rows)
            rows, cells = rows[order], {i: column.take(order) for i, column in cells.items()}
        notes, cells = [*notes], {i: _without_dashes(column) for i, column in cells.items()}
        end = len(rows)
        if self.total_row[1]:
            notes.append(f"Row {rows[-1]} of {self.name} holds totals and was not read as data.")
            end -= 1
        while end > max(1, len(rows) - 10) and _is_remark(
            [c[end - 1].as_py() for c in cells.values()]
        ):
            notes.append(
                f"Row {rows[end - 1]} of {self.name} is a remark and was not read as data."
            )
            end -= 1
        rows, cells = rows[:end], {i: column[:end] for i, column in cells.items()}
        return Table(self.name, self.header.names, cells, rows, notes=notes, **details)
