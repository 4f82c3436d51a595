"""What an import found, where, and what was done about it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coxian_app.formatting import plural
from coxian_app.importing.names import shortened
from coxian_app.importing.rules import RULES
from coxian_app.importing.table import Cells, Table


@dataclass(frozen=True, eq=False)
class Column:
    """One column of one table."""

    table: Table
    header: str
    cells: Cells

    def place(self, index: int) -> str:
        cell = self.cells[index].as_py()
        shown = "is empty" if cell is None else f"has '{shortened(cell)}'"
        return f"{self.table.name}, row {self.table.rows[index]}, column '{self.header}' {shown}"


@dataclass(frozen=True, eq=False)
class Finding:
    kind: str
    summary: str  # with counts, and nothing about any one patient
    level: str  # stop: no cohort until it is settled; warning; note
    example: str = ""  # the first place, which may quote an id or a cell
    advice: str = ""
    rule: str | None = None
    choice: str | None = None
    column: Column | None = None
    indexes: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # into the column
    ids: Cells | None = None  # the id column of the same table

    @property
    def rows(self) -> np.ndarray:
        """Row numbers in the file."""
        return self.column.table.rows[self.indexes] if self.column else self.indexes

    @property
    def action(self) -> str:
        """What the chosen rule does."""
        return RULES[self.rule].choices[self.choice] if self.rule and self.choice else ""

    def message(self) -> str:
        """For the command line and Python, where a rule is picked by its option."""
        parts = [self.summary, self.example, self.advice]
        if self.rule and self.choice:
            parts.append(f"Rule: {self.action} ({RULES[self.rule].option} {self.choice}).")
        elif self.rule:
            rule = RULES[self.rule]
            ways = (f"{rule.option} {choice} to {does}" for choice, does in rule.choices.items())
            parts.append(f"Correct the file, or pass {', or '.join(ways)}.")
        return " ".join(filter(None, parts))

    def to_dict(self) -> dict[str, Any]:
        fields = ("kind", "summary", "level", "example", "advice", "rule", "choice", "action")
        return {name: getattr(self, name) for name in fields} | {"rows": len(self.indexes)}


class Findings:
    """Collects findings and answers which rule applies to each."""

    def __init__(self, rules: dict[str, str]) -> None:
        self.rules = rules
        self.found: list[Finding] = []
        self.ids: dict[Table, Cells] = {}  # each table's id column, to say whose a row is
        self.unused: dict[Table, np.ndarray] = {}  # rows whose faults can do no harm

    def say(self, kind: str, summary: str, level: str = "warning", advice: str = "") -> None:
        self.found.append(Finding(kind, summary, level, advice=advice))

    def flag(
        self,
        kind: str,
        column: Column,
        rows: np.ndarray,
        summary: str,
        *,
        rule: str | None = None,
        level: str = "warning",
        advice: str = "",
        ask_again: bool = False,
        expected: bool = False,
    ) -> str | None:
        """Records the rows under this mask, if any. Returns the rule's choice, if there is one.

        '{rows}' in the summary becomes their count. `ask_again` sets the rule's choice aside. For
        `expected` rows the rule's default holds however many they are.
        """
        if column.table in self.unused:
            rows = rows & ~self.unused[column.table]
        indexes = np.flatnonzero(rows)
        if not len(indexes):
            return None
        choice = None
        if ask_again:
            level = "stop"
        elif rule:
            few = expected or len(indexes) <= max(2, RULES[rule].most_share * len(rows))
            choice = self.rules.get(rule, RULES[rule].default if few else None)
            level = level if choice else "stop"
        ids = self.ids[column.table]
        patient = ids is not column.cells and ids[indexes[0]].as_py()
        whose = f" (patient {shortened(patient)})" if patient else ""
        summary = summary.replace("{rows}", plural(len(indexes), "row"))
        example = f"{'First: ' * (len(indexes) > 1)}{column.place(indexes[0])}{whose}."
        self.found.append(
            Finding(kind, summary, level, example, advice, rule, choice, column, indexes, ids)
        )
        return choice

    @property
    def stopped(self) -> bool:
        return any(finding.level == "stop" for finding in self.found)
