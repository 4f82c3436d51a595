"""Excel workbooks."""

import datetime
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from coxian_app.importing import limits, names
from coxian_app.importing.reading.layout import HEAD_ROWS, Collector, Header, find_header
from coxian_app.importing.table import Source, Table
from coxian_core.errors import InputError

_BATCH_CELLS = 500_000
_FAR_CELL = re.compile(rb'c r="([A-Z]{2,3})\d+"[^>]*(?<!/)>')  # filled, and beyond column Z
_OTHER_SHEET = "Choose another (--sheet NAME, or --patients-sheet NAME)."
_ROW = re.compile(rb'row r="(\d+)"')


def read_workbook(source: Source, sheet: str | None, wanted: Sequence[str] | None) -> Table:
    try:
        if zipfile.is_zipfile(source.path):
            _check_unpacked(source)
        with source.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            return _read(source.name, book, sheet, wanted)
    except (CalamineError, zipfile.BadZipFile, zlib.error, OSError, EOFError) as error:
        raise InputError(
            f"{source.name} is not a workbook that can be read: it may be damaged, a zip archive "
            "or protected by a password. Save it again without one, or as CSV."
        ) from error


def _check_unpacked(source: Source) -> None:
    """A small workbook can unpack to gigabytes, or span a vast rectangle with two cells."""
    with zipfile.ZipFile(source.path) as archive:
        parts = archive.infolist()
        limits.check_unpacked_size(source.name, sum(part.file_size for part in parts))
        for part in parts:
            if "worksheets/" not in part.filename:
                continue
            rows, letters = 0, {b"A"}
            with archive.open(part) as stream:
                tail = b""
                while block := stream.read(1 << 22):
                    block = tail + block
                    letters.update(_FAR_CELL.findall(block))
                    rows = max(rows, *map(int, _ROW.findall(block)), 0)
                    tail = block[-200:]
            width = max(
                sum((letter - 64) * 26**i for i, letter in enumerate(reversed(column)))
                for column in letters
            )
            limits.check_shape(source.name, rows, width)
            limits.refuse_above(
                limits.MOST_SHEET_CELLS, rows * width, source.name, "cells in one sheet"
            )


def _read(
    file: str, book: CalamineWorkbook, sheet: str | None, wanted: Sequence[str] | None
) -> Table:
    sheets, notes = book.sheet_names, []
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if sheet is None:
        sheet = _choose_sheet(file, book, visible, wanted)
    elif found := names.matches(sheet, sheets):
        sheet = sheets[found[0]]
    else:  # a monthly extract's one table may be named after its month
        tables = [each for each in visible if _is_table(book, each)]
        if len(tables) != 1:
            raise names.not_found(sheet, "sheet", file, sheets, _OTHER_SHEET)
        notes.append(f"{file} has no sheet '{sheet}', so its only table, '{tables[0]}', is read.")
        sheet = tables[0]
    page = book.get_sheet_by_name(sheet, load_merged_cells=True)
    name = f"{file}, sheet '{page.name}'" if len(sheets) > 1 else file
    if page.end is None:
        raise InputError(f"{name} is empty. Choose another sheet, or export it again.")
    limits.check_shape(name, page.height, page.width)
    rows = _rows(page)
    head = list(islice(rows, HEAD_ROWS))
    header = find_header(head, name)
    collector = Collector(name, header, wanted)
    body, done = chain(head[header.first_data :], rows), header.first_data
    while batch := list(islice(body, _BATCH_CELLS // page.width)):
        collector.add_rows(batch, range(done + 1, done + len(batch) + 1))
        done += len(batch)
    like = [each for each in visible if each != sheet and _has_header(book, each, header)]
    return collector.table(notes, sheet=page.name, sheets=sheets, like=like, typed=True)


def _has_header(book: CalamineWorkbook, sheet: str, header: Header) -> bool:
    """With rows under it, as where a table has a sheet for each year or site."""
    page = book.get_sheet_by_name(sheet, load_merged_cells=False)
    rows = islice(page.iter_rows(), min(HEAD_ROWS, page.height - 1)) if page.end else ()
    wanted = [names.key(cell) for cell in header.as_written if cell]
    return any([names.key(text) for text in map(_text, row) if text] == wanted for row in rows)


def _is_table(book: CalamineWorkbook, sheet: str) -> bool:
    page = book.get_sheet_by_name(sheet, load_merged_cells=False)
    return page.height > 1 and page.width > 2


def _choose_sheet(
    file: str, book: CalamineWorkbook, visible: list[str], wanted: Sequence[str] | None
) -> str:
    """The visible sheet that has most of the wanted columns; with none wanted, the longest."""
    if len(visible) == 1:
        return visible[0]

    def score(sheet: str) -> int:
        page = book.get_sheet_by_name(sheet, load_merged_cells=False)
        if wanted is None or page.end is None:
            return page.height
        cells = [_text(cell) for row in islice(page.iter_rows(), 20) for cell in row]
        return sum(bool(names.matches(name, cells)) for name in wanted)

    scores = {sheet: score(sheet) for sheet in visible}
    best = [sheet for sheet in scores if scores[sheet] == max(scores.values())]
    if not best or (len(best) > 1 and wanted is not None):
        raise InputError(
            f"{file} has the sheets {names.listed(scores)}. Choose one (--sheet NAME)."
        )
    return best[0]


def _rows(page: CalamineSheet) -> Iterator[list[str]]:
    """A cell merged down several rows, as an id often is, counts on each of them."""
    left = page.start[1] if page.start else 0
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in page.merged_cell_ranges:
        if 0 <= column - left < page.width:
            merged.setdefault(top, []).append((column - left, bottom))
    carried: dict[int, tuple[str, int]] = {}
    for number, cells in enumerate(page.iter_rows()):
        row = [_text(cell) for cell in cells]
        for column, (text, bottom) in carried.items():
            if number <= bottom:
                row[column] = text
        carried |= {column: (row[column], bottom) for column, bottom in merged.get(number, ())}
        yield row


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
