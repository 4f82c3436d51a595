"""The blocks that a report is made of. They hold plain text and numbers, and no markup."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from coxian_app.figures.base import Figure
from coxian_app.formatting import MISSING, number

if TYPE_CHECKING:
    import pandas as pd

    from coxian_app.report.subject import Subject


@dataclass(frozen=True)
class Column:
    """`show` formats its numbers for reading; files keep every digit. Text is never formatted."""

    header: str
    show: Callable[[Any], str] | None = number  # None: a column of text

    def text(self, cell: Any) -> str:
        if cell is None:
            return MISSING
        return self.show(cell) if self.show and not isinstance(cell, str) else str(cell)


@dataclass(frozen=True)
class Table:
    key: str  # names its CSV file and its sheet, so it holds no text of the user's
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]  # text, numbers, or None where there is no value
    description: str = ""
    note: str = ""  # below the table

    @property
    def numeric(self) -> list[int]:
        return [place for place, column in enumerate(self.columns) if column.show]

    def shown(self) -> list[list[str]]:
        return [
            [column.text(cell) for column, cell in zip(self.columns, row, strict=True)]
            for row in self.rows
        ]

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        headers = [column.header for column in self.columns]
        return pd.DataFrame(list(self.rows), columns=headers, dtype=object)


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    figure: Figure
    description: str = ""
    wide: bool = False  # otherwise it shares a row with the charts next to it
    # The patient behind each point, by trace. Only the dashboard uses them, as links.
    patients: Sequence[Sequence[str]] = ()
    marker: str = ""  # if each marker has such a chart. All of those follow one another.


@dataclass(frozen=True)
class Notice:
    """One sentence or several. With none, it is left out."""

    sentences: Sequence[str]
    tone: Literal["info", "success", "caution", "error"] = "info"
    title: str | None = None


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    note: str | None = None


@dataclass(frozen=True)
class Tiles:
    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Text:
    """A panel of paragraphs, labelled details, or text to copy exactly."""

    title: str
    paragraphs: Sequence[str] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    code: str = ""


Block = Table | Chart | Notice | Tiles | Text


@dataclass(frozen=True)
class Section:
    """A tab of the fit's page, and a chapter of its report."""

    key: str
    title: str
    blocks: Callable[[Subject], list[Block]]
    verdict: Callable[[Subject], list[Block]] = lambda subject: []  # its part of the verdict


def with_model(blocks: Callable[[Subject, Any], list[Block]]) -> Callable[[Subject], list[Block]]:
    """For a section that `outline` gives to one kind of model: `blocks` may take it as that."""
    return lambda subject: blocks(subject, subject.model)
