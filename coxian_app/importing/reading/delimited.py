"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from coxian_app.importing import limits
from coxian_app.importing.reading.layout import HEAD_ROWS, Collector, find_header
from coxian_app.importing.table import Source, Table
from coxian_core.errors import InputError

BLOCK = 1 << 22  # also the longest row
csv.field_size_limit(BLOCK)
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030")
_SEPARATORS = "\t;|, "  # the likelier first when two fit equally: commas also occur in numbers


def read_delimited(source: Source, wanted: Sequence[str] | None) -> Table:
    encoding = _encoding(source)
    try:
        with source.path.open(encoding=encoding, newline="") as stream:
            return _read(source.name, stream, wanted)
    except UnicodeError as error:
        raise InputError(
            f"{source.name} mixes text encodings or is damaged. Save it again as CSV in UTF-8."
        ) from error
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(
            f"{source.name} has a row that never ends, or is over 4 MB. Look for a quotation mark "
            "that is not closed, or save the file again as CSV."
        ) from error


def _encoding(source: Source) -> str:
    """Plain ASCII says nothing of the encoding, so the detector is shown the first that is not."""
    with source.path.open("rb") as stream:
        while block := stream.read(BLOCK) + stream.readline(BLOCK):
            if not block.isascii() or block.count(0) > len(block) / 8:
                break
        else:
            return "utf-8"
    import chardet

    sample = block
    if block.count(0) < len(block) / 8:  # not UTF-16
        lines = block.replace(b"\0", b"").splitlines()
        sample = b"\n".join(line for line in lines if not line.isascii())
    # A few accents say too little to choose among code pages; whole words of another script do.
    pages = _OTHER_SCRIPTS if re.search(rb"[\x80-\xff]{4}", sample) else ()
    encoding = chardet.detect(sample, include_encodings=(*_ENCODINGS, *pages))["encoding"]
    if encoding is None:
        raise InputError(f"{source.name} is not a table of text. Save it again as CSV in UTF-8.")
    return encoding


def _read(name: str, stream: io.TextIOBase, wanted: Sequence[str] | None) -> Table:
    lines = list(islice(iter(lambda: stream.readline(BLOCK), ""), HEAD_ROWS))
    separator = max(_SEPARATORS, key=lambda each: _evenness(lines, each))
    reader = _split(lines, separator)
    head, ends = [], []
    for row in reader:
        head.append(row)
        ends.append(reader.line_num)
    header = find_header(head, name)
    body = [row for row in head[header.first_data :] if any(row)]
    width = len(header.names)
    usual_width = Counter(map(len, body)).most_common(1)[0][0] if body else width
    if body and all(len(r) == width + 1 and r[0] == str(i + 1) for i, r in enumerate(body)):
        header.names.insert(0, "Column 1")  # R's write.table leaves its row names unnamed
        header.as_written.insert(0, "")
        width += 1
    collector = Collector(name, header, wanted)
    ragged: list[tuple[int, str]] = []
    short: list[int] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged.append((row.number - 1, row.text))
        return "skip"

    def take_ragged(taken: Sequence[tuple[int, str]]) -> None:
        rows: list[list[str]] = [next(_split([text], separator), []) for _, text in taken]
        for (number, _), row in zip(taken, rows, strict=True):
            if any(cell.strip() for cell in row[width:]):
                raise _too_wide(name, number, width)
            if any(_swallows_rows(cell, separator, width) for cell in row):
                raise _open_quote(name, number)
            if len(row) < width and any(cell.strip() for cell in row):
                short.append(number)
        collector.add_rows(rows, [number for number, _ in taken])

    done = header.first_data  # rows of the file dealt with so far
    for text in _blocks(lines[ends[header.first_data - 1] :], stream, separator):
        ragged.clear()
        columns = _parse(text, separator, max(width, usual_width), set_aside)
        aside = [(number + done, row) for number, row in ragged]
        count = len(columns[0]) + len(aside)
        numbers = np.setdiff1d(
            np.arange(done + 1, done + count + 1), [n for n, _ in aside], assume_unique=True
        )
        done += count
        limits.check_shape(name, done - header.first_data - HEAD_ROWS, 1)
        for column in columns[width:]:
            if (at := pc.index(pc.equal(pc.utf8_trim_whitespace(column), ""), False).as_py()) >= 0:
                raise _too_wide(name, numbers[at], width)
        if '"' in text:
            _check_quotes(name, columns, numbers, separator)
        collector.add(columns[:width], numbers)
        if aside:
            take_ragged(aside)
    return collector.table(short_rows=short)


def _split(lines: Sequence[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _evenness(lines: Sequence[str], separator: str) -> float:
    """How many lines this separator cuts into the same number of cells."""
    try:
        widths = Counter(len(row) for row in _split(lines, separator) if len(row) > 1)
    except csv.Error:  # a very long line, which the wrong separator leaves as one cell
        return 0
    return max(widths.values(), default=0) * (0.01 if separator == " " else 1)


def _blocks(first: Sequence[str], stream: io.TextIOBase, separator: str) -> Iterator[str]:
    """The rest of the file in pieces that end where a row does."""
    gap = re.escape(separator)
    quoted = re.compile(rf'"(?<![^{gap}\r\n]")[^"]*+(?:""[^"]*+)*+("?)')
    padded = re.compile(rf'{gap} +"')
    text = "".join(first)
    while text := text + stream.read(BLOCK) + stream.readline(BLOCK):
        if '"' in text:
            if separator != " " and f'{separator} "' in text:
                text = padded.sub(f'{separator}"', text)
            # An odd count is a cell that goes on past the block, or a mark inside one: 5'11".
            if text.count('"') % 2 and "" in quoted.findall(text):
                for _ in range(1000):
                    text += (line := stream.readline(BLOCK))
                    if not line or text.count('"') % 2 == 0 or len(text) > 2 * BLOCK:
                        break
        yield text
        text = ""


def _parse(text: str, separator: str, width: int, set_aside: object) -> list[pa.Array]:
    content = text.encode()
    columns = [str(i) for i in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(b"\n" + content),  # the reader refuses input with no full row
        arrow_csv.ReadOptions(column_names=columns, use_threads=False, block_size=len(content) + 9),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.string())),
    )
    return [column.combine_chunks()[1:] for column in table.columns]


def _check_quotes(
    name: str, columns: Sequence[pa.Array], numbers: np.ndarray, separator: str
) -> None:
    for column in columns:
        content = column.buffers()[2]
        if content is None or not re.search(rb"[\r\n]", content):
            continue
        for at in np.flatnonzero(pc.match_substring_regex(column, r"[\r\n]")):
            if _swallows_rows(column[at].as_py(), separator, len(columns)):
                raise _open_quote(name, numbers[at])


def _swallows_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell holds what look like rows of the table, as after a stray quotation mark."""
    lines = cell.splitlines()
    return (
        len(lines) > 1
        and cell.count(separator) >= (width - 1) * (len(lines) - 1)
        and re.search(rf"{re.escape(separator)}\d", cell) is not None
    )


def _too_wide(name: str, number: int, width: int) -> InputError:
    return InputError(
        f"{name}, row {number}: there are more cells than the {width} column names. Put quotation "
        "marks around any value that contains the separator, or name every column."
    )


def _open_quote(name: str, number: int) -> InputError:
    return InputError(
        f"{name}, row {number}: a quotation mark is opened and not closed, so the rows below run "
        "into one cell. Close it or remove it."
    )
