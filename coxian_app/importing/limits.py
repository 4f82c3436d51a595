"""How much one file may hold. Each is checked before the memory for it is taken."""

from coxian_core.errors import InputError

MOST_BYTES = 600_000_000
MOST_ROWS = 6_000_000
MOST_COLUMNS = 2_000
MOST_CELLS = 150_000_000
MOST_UNPACKED_BYTES = 600_000_000  # of a workbook, or of the columns read from a Parquet file
MOST_SHEET_CELLS = 20_000_000  # the workbook library holds the whole rectangle in memory

_REMEDY = "Export only the patients and columns that the analysis needs."
TOO_LARGE = f"is larger than the limit of {MOST_BYTES / 1e6:g} MB. {_REMEDY}"


def refuse_above(limit: int, amount: int, name: str, what: str) -> None:
    if amount > limit:
        raise InputError(f"{name} has more than {limit:,} {what}, which is the limit. {_REMEDY}")


def check_size(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{name} {TOO_LARGE}")


def check_unpacked_size(name: str, size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise InputError(
            f"{name} unpacks to more than the limit of {MOST_UNPACKED_BYTES / 1e6:g} MB. {_REMEDY}"
        )


def check_shape(name: str, rows: int, columns: int) -> None:
    refuse_above(MOST_COLUMNS, columns, name, "columns")
    refuse_above(MOST_ROWS, rows, name, "rows")
    refuse_above(MOST_CELLS, rows * columns, name, "cells")
