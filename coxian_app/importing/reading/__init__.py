"""Any supported file -> a `Table` of text. The format is told from the content, not the name."""

from collections.abc import Sequence
from pathlib import Path

from coxian_app.importing import limits
from coxian_app.importing.table import Source, Table
from coxian_core.errors import InputError

FORMATS = "CSV, TSV, Excel, Parquet, SAS, SPSS or Stata"

_SIGNATURES = {
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1": "parquet",
    b"HEADER RECORD*******": "xport",
    bytes(12) + b"\xc2\xea\x81\x60": "sas7bdat",
    b"$FL2": "sav",
    b"$FL3": "sav",
    b"<stata_dta>": "dta",
    **{bytes([release, order, 1, 0]): "dta" for release in range(104, 116) for order in (1, 2)},
    **dict.fromkeys((b"%PDF", b"\x1f\x8b", b"\x89PNG", b"\xff\xd8\xff", b"7z\xbc"), "other"),
    **dict.fromkeys((b"<?xml", b"<!DOC", b"<html", b"<HTML", b"<table", b"[{", b'{"'), "markup"),
}


def as_source(file: Source | Path | str) -> Source:
    return file if isinstance(file, Source) else Source(Path(file), Path(file).name or str(file))


def read_table(
    file: Source | Path | str, sheet: str | None = None, wanted: Sequence[str] | None = None
) -> Table:
    """The columns that match the `wanted` names, or all of them."""
    source = as_source(file)
    try:
        if source.path.is_fifo():  # the readers open a file more than once
            raise InputError(f"{source.name} is a pipe. Save the table as a file, and name that.")
        limits.check_size(source.name, source.path.stat().st_size)
        with source.path.open("rb") as stream:
            head = stream.read(32)
    except OSError as error:
        raise InputError(f"Cannot open {file}: {error.strerror}. Check the path.") from error
    if not head:
        raise InputError(f"{source.name} is empty. Export it again.")
    kind = next((kind for start, kind in _SIGNATURES.items() if head.startswith(start)), "text")
    # Each format's library is loaded only for a file of that format.
    if kind == "text":
        from coxian_app.importing.reading.delimited import read_delimited

        table = read_delimited(source, wanted)
    elif kind == "workbook":
        from coxian_app.importing.reading.workbook import read_workbook

        table = read_workbook(source, sheet, wanted)
    elif kind == "markup":
        raise InputError(f"{source.name} holds HTML, XML or JSON. Open it, and save it as CSV.")
    elif kind == "other":
        raise InputError(f"{source.name} is not a table. Unpack it, or save it as {FORMATS}.")
    else:
        from coxian_app.importing.reading.typed import read_typed

        table = read_typed(source, kind, wanted)
    if not len(table):
        raise InputError(f"{table.name} has a header but no rows of data. Export it again.")
    return table
