"""Tables as CSV and Excel files in which text stays text and numbers stay numbers."""

import io
import math
import re
from collections.abc import Mapping
from datetime import date
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from coxian_core.errors import InputError

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
EXCEL_CELL_LENGTH = 32_767
EXCEL_NAME_LENGTH = 31

_FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[+-]\d*\.?\d+([eE][+-]?\d+)?")


def to_csv(table: pd.DataFrame, *, for_excel: bool = False) -> bytes:
    """UTF-8 at full precision. Text that a spreadsheet would run gets a leading apostrophe.

    `for_excel` adds the byte order mark without which Excel misreads accents.
    """
    safe = table.rename(columns=_inert)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            cells = [_inert(cell) for cell in table.iloc[:, position].tolist()]
            safe.isetitem(position, pd.array(cells, dtype=object))
    text = safe.to_csv(index=False, lineterminator="\n")
    return text.encode("utf-8-sig" if for_excel else "utf-8")


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # Before Python 3.13 the csv module may leave a carriage return unquoted, starting a new row.
    text = cell.replace("\r\n", "\n").replace("\r", "\n")
    runs = _FORMULA_START.match(text) and not _SIGNED_NUMBER.fullmatch(text)
    return f"'{text}" if runs else text


def to_xlsx(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """A workbook with one sheet for each named table."""
    import xlsxwriter

    for name, table in tables.items():
        if len(table) >= EXCEL_ROWS or table.shape[1] > EXCEL_COLUMNS:
            raise InputError(f"The table '{name}' is too large for Excel. Download it as CSV.")
    buffer = io.BytesIO()
    # in_memory: patient data must not pass through temporary files.
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "remove_timezone": True}) as book:
        heading = book.add_format({"bold": True, "bottom": 1})
        dated = book.add_format({"num_format": "yyyy-mm-dd"})
        timed = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for name, table in tables.items():
            sheet = book.add_worksheet(_sheet_name(name, [old.name for old in book.worksheets()]))
            sheet.freeze_panes(1, 0)
            sheet.set_row(0, None, heading)
            for column, (title, cells) in enumerate(table.items()):
                sheet.set_column(column, column, min(max(len(str(title)) + 3, 19), 50))
                _write_text(sheet, 0, column, str(title))
                for row, cell in enumerate(cells, start=1):
                    if pd.isna(cell):
                        continue
                    if isinstance(cell, bool | np.bool_):
                        sheet.write_boolean(row, column, bool(cell))
                    elif isinstance(cell, Real) and math.isfinite(cell):
                        sheet.write_number(row, column, cell)
                    elif isinstance(cell, date):
                        midnight = pd.Timestamp(cell).normalize() == pd.Timestamp(cell)
                        sheet.write_datetime(row, column, cell, dated if midnight else timed)
                    else:
                        _write_text(sheet, row, column, str(cell))
    return buffer.getvalue()


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > EXCEL_CELL_LENGTH:
        raise InputError(
            f"Row {row + 1}, column {column + 1} is too long for Excel. Download it as CSV."
        )
    if text.startswith("<r>"):  # XlsxWriter would copy this into the file as XML
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _sheet_name(wanted: str, taken: list[str]) -> str:
    """The nearest name that Excel allows and no other sheet has."""
    allowed = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", wanted).strip() or "Table"
    name, copy = allowed[:EXCEL_NAME_LENGTH], 1
    while name.lower() in map(str.lower, taken):
        copy += 1
        name = f"{allowed[: EXCEL_NAME_LENGTH - 4]} {copy}"
    return name
