"""Formats that store their own column names and types: Parquet, SAS, SPSS and Stata."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coxian_app.importing import limits, names
from coxian_app.importing.reading.layout import Collector, Header
from coxian_app.importing.table import Source, Table, wanted_positions
from coxian_core.errors import InputError

_BATCH_CELLS = 5_000_000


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

    read = getattr(pyreadstat, f"read_{kind}")
    try:
        about = read(source.path, metadataonly=True)[1]
        headers = about.column_names
        limits.check_shape(source.name, about.number_rows or 0, len(headers))
        collector = _collector(source, headers, wanted)
        used = [headers[i] for i in wanted_positions(headers, wanted)] or headers[:1]
        step, done = _BATCH_CELLS // max(len(used), 1), 0
        while True:
            frame = read(source.path, usecols=used, row_offset=done, row_limit=step)[0]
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
    return collector.table(typed=True, labels=labels)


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
    text = column.cast(pa.string())
    if pa.types.is_floating(column.type):
        # A long id stored as a number must not become 1.2345678901e+10.
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 1e18))
        digits = pc.if_else(whole, column, None).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.coalesce(digits, text)
    return text


def _damaged(source: Source) -> InputError:
    return InputError(f"{source.name} is damaged or cut short. Export it again, or save it as CSV.")
