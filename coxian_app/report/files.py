"""A report as files: one self-contained HTML page, and a workbook of its tables."""

import base64
import re
from collections.abc import Sequence
from datetime import date
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment

from coxian_app.figures.base import GRAPH_CONFIG, marked_simulated
from coxian_app.formatting import day
from coxian_app.report.content import Block, Chart, Notice, Section, Table, Text, Tiles
from coxian_app.report.outline import parts
from coxian_app.report.subject import Subject
from coxian_app.resources import ASSETS
from coxian_app.spreadsheet import to_xlsx

Chapters = Sequence[tuple[Section, Sequence[Block]]]
_MEDIA_TYPES = {".svg": "image/svg+xml", ".woff2": "font/woff2"}


def write(path: Path, subject: Subject, chapters: Chapters) -> None:
    """A workbook if the name ends in .xlsx, and otherwise HTML."""
    if path.suffix.lower() == ".xlsx":
        path.write_bytes(to_workbook(subject, chapters))
    else:
        path.write_text(to_html(subject, chapters), "utf-8")


def to_html(subject: Subject, chapters: Chapters) -> str:
    """It names no patient, and makes no request when opened."""
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
        Path(__file__).with_name("report.html").read_text("utf-8")
    )
    figures = [each.figure for _, blocks in chapters for each in blocks if isinstance(each, Chart)]
    return template.render(
        subject=subject,
        chapters=chapters,
        questions={part.sections[0].key: part.title for part in parts(subject)},
        today=day(date.today()),
        styles=re.sub(r'url\("(.+?)"\)', _embedded, (ASSETS / "base.css").read_text("utf-8")),
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        figures=list(map(marked_simulated, figures)) if subject.simulated else figures,
        config=GRAPH_CONFIG,
    )


def to_workbook(subject: Subject, chapters: Chapters) -> bytes:
    """A sheet for each table at full precision, after one that lists them and one of text."""
    import pandas as pd

    tables = [block for _, blocks in chapters for block in blocks if isinstance(block, Table)]
    source = f"{subject.source}{' (simulated data)' * subject.simulated}"
    about = [
        ("", subject.name, source),
        ("", "Validation", subject.verdict.text),
        *(("", "Caution", text) for text in subject.verdict.doubts),
    ]
    about += [
        (table.key, table.title, f"{table.description} {table.note}".strip()) for table in tables
    ]
    contents = pd.DataFrame(about, columns=["Sheet", "Title", "Notes"])
    text = [(part.title, *row) for part, blocks in chapters for b in blocks for row in _words(b)]
    notes = pd.DataFrame(text, columns=["Section", "About", "Text"])
    sheets = {table.key: table.frame() for table in tables}
    return to_xlsx({"contents": contents, "text": notes} | sheets)


def _words(block: Block) -> list[tuple[str, str]]:
    """What a block says outside any table or figure, with what each part is about."""
    match block:
        case Notice():
            return [(block.title or "", sentence) for sentence in block.sentences]
        case Tiles():
            return [
                (tile.label, "; ".join(filter(None, [tile.value, tile.note])))
                for tile in block.tiles
            ]
        case Text():
            prose = [(block.title, text) for text in (*block.paragraphs, block.code) if text]
            return prose + list(block.facts.items())
    return []


def _embedded(address: re.Match[str]) -> str:
    asset = ASSETS / address[1]
    content = base64.b64encode(asset.read_bytes()).decode()
    return f'url("data:{_MEDIA_TYPES[asset.suffix]};base64,{content}")'
