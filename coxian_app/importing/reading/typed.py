"""Formats that store their own column names and types: Parquet, SAS, SPSS and Stata."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coxian_app.importing import limits, names
from coxian_app.importing.reading.layout import Collector, Header
from coxian_app.importing.table import Source, Table, wanted_positions
from coxian_core.data.design import MOST_LEVELS
from coxian_core.errors import InputError

_BATCH_CELLS = 5_000_000
# pyreadstat knows the common formats for dates. It would give the others as counts from 1960.
_DATE_FORMATS = {
    "extra_datetime_formats": r"%-?t[cC].*|(DATETIME|DATEAMPM|DT(DATE|MONYY|WKDATX|YEAR)|MDYAMPM"
    r"|[A-Z]{3}DFDT|NLDATM[A-Z]*|(IS|[EB])8601(D[TNXZ]|LX)|YMDHMS)[\d.]*",
    "extra_date_formats": r"%-?t?d.*|([AEJS]?DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?"
    r"|[A-Z]{3}DF(DD|DE|MY|WDX|WKX)|NLDATE[A-Z]*|(IS|[EB])8601DA|W(EEK|ORD)DAT[EX]|MONYY|YYMON"
    r"|JULIAN|MINGUO|NENGO|MOYR|QYR|WKYR)[\d.]*",
}
_SAS_AMOUNT = (
    r"\$?(CHAR|BESTD?X?|[DEFZ]|COMMAX?|DOLLARX?|EUROX?|NUMX|PERCENTN?|NLNUMI?|NEGPAREN)?[\d.]*"
)


def read_typed(source: Source, kind: str, wanted: Sequence[str] | None) -> Table:
    if kind == "parquet":
        return _read_parquet(source, wanted)
    return _read_statistical(source, kind, wanted)


def _read_parquet(source: Source, wanted: Sequence[str] | None) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(source.path) as file:
            headers, about = file.schema_arrow.names, file.metadata
            limits.check_shape(source.name, about.num_rows, len(headers))
            groups = map(about.row_group, range(about.num_row_groups))
            limits.check_unpacked_size(source.name, sum(g.total_byte_size for g in groups))
            collector, size = _collector(source, headers, wanted), 0
            for batch in file.iter_batches(batch_size=16_384):
                size += batch.nbytes  # repeated text is stored once, so the header understates it
                limits.check_unpacked_size(source.name, size // 2)
                _add(collector, batch.columns)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise _damaged(source) from error
    return collector.table(typed=True)


def _read_statistical(source: Source, kind: str, wanted: Sequence[str] | None) -> Table:
    import pyreadstat

    read = partial(_decoded, getattr(pyreadstat, f"read_{kind}"), source)
    try:
        about = read(metadataonly=True)[1]
        formats = {header: each or "" for header, each in about.original_variable_types.items()}
        dated = {
            option: [each for each in formats.values() if re.fullmatch(f"(?i){pattern}", each)]
            for option, pattern in _DATE_FORMATS.items()
        }
        headers = about.column_names
        limits.check_shape(source.name, about.number_rows or 0, len(headers))
        collector = _collector(source, headers, wanted)
        used = [headers[i] for i in wanted_positions(headers, wanted)] or headers[:1]
        step, done = _BATCH_CELLS // max(len(used), 1), 0
        while True:
            frame = read(usecols=used, row_offset=done, row_limit=step, **dated)[0]
            unused = pa.nulls(len(frame), pa.string())
            columns = [
                pa.array(frame[h], from_pandas=True) if h in used else unused for h in headers
            ]
            _add(collector, columns, done)
            done += len(frame)
            if len(frame) < step:
                break
    except InputError:
        raise
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as e:
        raise _damaged(source) from e
    labels = {
        header: {names.code(str(value)): str(label) for value, label in values.items()}
        for header, values in about.variable_value_labels.items()
    }
    table = collector.table(typed=True, labels=labels)
    if kind in ("xport", "sas7bdat"):
        # SAS keeps labels in a catalogue of their own. A format that names one still marks codes.
        for at, cells in table.cells.items():
            written = formats[headers[at]]
            if not re.fullmatch(_SAS_AMOUNT, written, re.IGNORECASE):
                codes = pc.unique(cells).drop_null().to_pylist()
                if len(codes) <= MOST_LEVELS and all(
                    code.lstrip("-").isdecimal() for code in codes
                ):
                    labels[table.headers[at]] = {code: code for code in codes}
    return table


def _decoded(read: Callable[..., Any], source: Source, **options: Any) -> Any:
    """A SAS transport file does not say how its text is encoded."""
    try:
        return read(source.path, **options)
    except UnicodeDecodeError:
        return read(source.path, encoding="WINDOWS-1252", **options)


def _collector(source: Source, headers: Sequence[str], wanted: Sequence[str] | None) -> Collector:
    if not headers or not all(isinstance(header, str) for header in headers):
        raise _damaged(source)
    return Collector(source.name, Header([names.plain(h) for h in headers], 0, []), wanted)


def _add(collector: Collector, columns: Sequence[pa.Array], done: int | None = None) -> None:
    first = 1 + (collector.count if done is None else done)
    collector.add([_text(column) for column in columns], first + np.arange(len(columns[0])))


def _text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_nested(column.type):
        return pa.nulls(len(column), pa.string())
    if pa.types.is_duration(column.type):
        column = pc.divide(column.cast(pa.duration("s"), safe=False).cast(pa.int64()), 86400.0)
    if isinstance(column.type, pa.UuidType):
        return pa.array([each and str(each) for each in column.to_pylist()], pa.string())
    try:
        text = column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes, such as a key or an image
        cells = column.to_pylist()
        return pa.array(
            [c[:32].hex() if isinstance(c, bytes) else None for c in cells], pa.string()
        )
    if pa.types.is_floating(column.type):
        # A long id stored as a number must not become 1.2345678901e+10.
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 1e18))
        digits = pc.if_else(whole, column, None).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.coalesce(digits, text)
    return text


def _damaged(source: Source) -> InputError:
    return InputError(f"{source.name} is damaged or cut short. Export it again, or save it as CSV.")
