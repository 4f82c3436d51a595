"""Text -> numbers, with either decimal mark."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coxian_app.importing.table import Cells, matching

LIMIT = r"^(?:<=?|>=?|≤|≥)\s*"
LOWER_LIMIT = r"^(?:<|≤)"
FIGURE = r"^(?:[<>≤≥]=?\s*)?[+\-−]?[.,]?\d[\d.,'’ \x{a0}\x{202f}]*(?:[eE][+-]?\d+)?$"
"""Looks like a number in some convention."""

_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}


def either_way(mark: str) -> str:
    """The pattern of 1,234: a decimal in one convention and thousands in the other."""
    return rf"^[+-]?[1-9]\d{{0,2}}{_MARKS[mark][0]}\d{{3}}$"


def parse(cells: Cells, mark: str = "point") -> np.ndarray:
    """NaN where a cell is empty or is not a finite number written with this decimal mark."""
    values = _cast(cells) if mark == "point" else None
    if values is None:
        decimal, thousands = _MARKS[mark]
        text = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
        group = f"[{thousands} '’]"
        whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
        number = rf"^[+-]?({whole}({decimal}\d*)?|{decimal}\d+)([eE][+-]?\d+)?$"
        text = pc.if_else(pc.match_substring_regex(text, number), text, None)
        text = pc.replace_substring(pc.replace_substring_regex(text, group, ""), ",", ".")
        values = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def has_commas(cells: Cells) -> bool:
    return bool(pc.any(pc.match_substring(cells, ",")).as_py())


def decimal_mark(columns: Iterable[Cells]) -> str | None:
    """The mark that the cells prove: 12,5 does, 1,234 does not. None if they leave it open."""
    sure, doubtful = dict.fromkeys(_MARKS, 0), dict.fromkeys(_MARKS, 0)
    for cells in columns:
        for mark, (decimal, _) in _MARKS.items():
            either = int(matching(cells, either_way(mark)).sum())
            once = rf"^[^a-zA-Z{decimal}]*{decimal}\d+([eE][+-]?\d+)?$"
            sure[mark] += int(matching(cells, once).sum()) - either
            doubtful[mark] += either
    for mark, other in (("point", "comma"), ("comma", "point")):
        if sure[mark] > sure[other] + doubtful[other]:
            return mark
    return None


def mostly_figures(cells: Cells) -> bool:
    sample = cells.drop_null()[:50_000]
    return 2 * int(matching(sample, FIGURE).sum()) >= len(sample)


def _cast(cells: Cells) -> np.ndarray | None:
    try:
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
