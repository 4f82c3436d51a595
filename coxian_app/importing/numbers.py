"""Text -> numbers, with either decimal mark."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coxian_app.importing.table import Cells, factorize, matching, spread

LIMIT = r"^(?:<=?|>=?|≤|≥)\s*|\+$"
LOWER_LIMIT = r"^(?:<|≤)"
FIGURE = r"^(?:[<>≤≥]=?\s*)?[+\-−]?[.,]?\d[\d.,'’ \x{a0}\x{202f}]*(?:[eE][+-]?\d+)?$"
"""Looks like a number in some convention."""

_FLAG = r"^([<>≤≥=+\-\d\s.,]*\d)\s*(?:\(?(?:HH?|LL?)\)?|[*!↑↓]+)$"
_WITH_UNIT = r"^(?P<figure>[<>≤≥=+\-\d\s.,]*\d)\s*(?P<unit>%|\pL+(?:/\S+)?)$"
_SAMPLE = 50_000
_MOST_BANDS = 12
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}


def either_way(mark: str) -> str:
    """The pattern of 1,234: a decimal in one convention and thousands in the other."""
    return rf"^[+-]?[1-9]\d{{0,2}}{_MARKS[mark][0]}\d{{3}}$"


def parse(cells: Cells, mark: str = "point") -> np.ndarray:
    """NaN where a cell is empty or is not a finite number written with this decimal mark."""
    if mark == "point":
        values = _cast(cells)
    else:
        values = None if _has(cells, ".") else _cast(pc.replace_substring(cells, ",", "."))
    if values is None:
        decimal, thousands = _MARKS[mark]
        codes, distinct = factorize(cells)
        text = pc.replace_substring(pc.utf8_normalize(distinct, "NFKC"), "−", "-")
        group = f"[{thousands} '’]"
        whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
        number = rf"^[+-]?({whole}({decimal}\d*)?|{decimal}\d+)([eE][+-]?\d+)?$"
        text = pc.if_else(pc.match_substring_regex(text, number), text, None)
        text = pc.replace_substring(pc.replace_substring_regex(text, group, ""), ",", ".")
        values = spread(text.cast(pa.float64()).to_numpy(zero_copy_only=False), codes, np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def without_remarks(cells: Cells) -> tuple[Cells, str]:
    """Numbers less a lab's flag, as in '179 H', or the one unit that most have; and that unit."""
    if _cast(cells) is not None:
        return cells, ""
    codes, written = factorize(cells)
    bare = pc.replace_substring_regex(written, _FLAG, r"\1")
    units = pc.struct_field(pc.extract_regex(bare, _WITH_UNIT), "unit")
    counts, unit = pc.value_counts(units.drop_null()), ""
    if len(counts) == 1 and 2 * counts[0]["counts"].as_py() > len(bare):
        bare = pc.replace_substring_regex(bare, _WITH_UNIT, r"\1")
        unit = counts[0]["values"].as_py()
    if bare.equals(written):
        return cells, ""
    return pa.chunked_array([bare.take(pa.array(codes, mask=codes < 0))]), unit


def has_commas(cells: Cells) -> bool:
    return _has(cells, ",")


def decimal_mark(columns: Iterable[Cells]) -> str | None:
    """The mark that the cells prove: 12,5 does, 1,234 does not. None if they leave it open."""
    sure, doubtful = dict.fromkeys(_MARKS, 0), dict.fromkeys(_MARKS, 0)
    grouped = set()
    for column in columns:
        cells = column.drop_null()[:_SAMPLE]
        for mark, (decimal, thousands) in _MARKS.items():
            either = int(matching(cells, either_way(mark)).sum())
            once = rf"^[^a-zA-Z{decimal}]*{decimal}\d+([eE][+-]?\d+)?$"
            sure[mark] += int(matching(cells, once).sum()) - either
            doubtful[mark] += either
            if matching(cells, rf"^[+-]?[1-9]\d{{0,2}}({thousands}\d{{3}})+{decimal}\d+$").any():
                grouped.add(mark)
    if len(grouped) == 1:  # 1.234,5 shows both marks at work
        return grouped.pop()
    for mark, other in (("point", "comma"), ("comma", "point")):
        if sure[mark] > sure[other] + doubtful[other]:
            return mark
    return None


def may_group_by_points(cells: Cells) -> bool:
    """Whether counts such as 612 stand beside 1.718, as where a point marks thousands."""
    sample = cells.drop_null()[:_SAMPLE]
    return bool(
        _has(sample, ".")
        and matching(sample, r"^[1-9]\d\d$").any()
        and matching(sample, either_way("point")).any()
    )


def mostly_figures(cells: Cells) -> bool:
    """A few values with a unit, such as 10mg and 20mg, are a category's names."""
    sample = cells.drop_null()[:_SAMPLE]
    if 2 * int(matching(sample, FIGURE).sum()) >= len(sample):
        return True
    many = pc.count_distinct(sample).as_py() > _MOST_BANDS
    return many and 2 * int(matching(without_remarks(sample)[0], FIGURE).sum()) >= len(sample)


def are_bands(cells: Cells) -> bool:
    """Whether cells that look like figures are a few labels: '<50', '50-65', or 1, 2 and '3a'."""
    distinct = pa.chunked_array([pc.unique(cells).drop_null()])
    if len(distinct) > _MOST_BANDS:
        return False
    whole = matching(distinct, r"^\d{1,2}$")
    label = matching(distinct, r"^[<>≤≥]|^[\d.]+ ?(?:[a-dA-D+]$|(?:[-–]|to) ?\d)")
    return bool(label.any() and (whole | label).all())


def _has(cells: Cells, character: str) -> bool:
    # Searching a chunk's bytes at once is many times quicker than searching each cell.
    return any(
        character.encode() in chunk.buffers()[2].to_pybytes()
        and pc.any(pc.match_substring(chunk, character)).as_py()
        for chunk in cells.chunks
        if chunk.buffers()[2] is not None
    )


def _cast(cells: Cells) -> np.ndarray | None:
    try:
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
