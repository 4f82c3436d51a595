"""What an import found, where, and what was done about it."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coxian_app.formatting import plural
from coxian_app.importing import names
from coxian_app.importing.mapping import Mapping, Seen
from coxian_app.importing.names import shortened
from coxian_app.importing.rules import RULES, rule_key, split_key
from coxian_app.importing.table import Cells, Table


@dataclass(frozen=True, eq=False)
class Column:
    """One column of one table."""

    table: Table
    header: str
    cells: Cells
    name: str = ""  # as the mapping calls it

    @property
    def labels(self) -> dict[str, str]:
        """What an SPSS or Stata file says its codes mean."""
        return self.table.labels.get(self.header, {})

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
    key: str | None = None  # in `Mapping.rules`, of a choice for this finding
    offered: Sequence[str] = ()  # values from the file, in place of one that is typed

    @property
    def choices(self) -> dict[str, str]:
        """Each with what it does."""
        rule = RULES[self.rule or ""]
        return {value: rule.action(value) or "" for value in self.offered} | rule.choices

    @property
    def rows(self) -> np.ndarray:
        """Row numbers in the file."""
        return self.column.table.rows[self.indexes] if self.column else self.indexes

    @property
    def action(self) -> str:
        """What the chosen rule does."""
        return (RULES[self.rule].action(self.choice) or "") if self.rule and self.choice else ""

    def message(self) -> str:
        """For the command line and Python, where a rule is picked by its option."""
        parts = [self.summary, self.example, self.advice]
        if self.rule:
            rule, choices = RULES[self.rule], self.choices
            if rule.typed and not self.offered:
                choices[rule.typed.placeholder] = rule.typed.does.format(rule.typed.placeholder)
            if self.choice:
                others = ", ".join(choice for choice in choices if choice != self.choice)
                others = others and f"; other choices: {others}"
                parts.append(f"Rule: {self.action} ({rule.option} {self.choice}{others}).")
            else:
                ways = (f"{rule.option} {shlex.quote(c)} to {does}" for c, does in choices.items())
                parts.append(f"Correct the file, or pass {', or '.join(ways)}.")
        return " ".join(filter(None, parts))

    def to_dict(self) -> dict[str, Any]:
        fields = (
            "kind",
            "summary",
            "level",
            "example",
            "advice",
            "rule",
            "choice",
            "action",
            "key",
        )
        counted = {"rows": len(self.indexes), "offered": list(self.offered)}
        return {name: getattr(self, name) for name in fields} | counted


def few(count: float, total: float, share: float) -> bool:
    return count <= max(2, share * total)


class Findings:
    """Collects findings and answers which rule applies to each."""

    def __init__(self, mapping: Mapping, stored_rows: int = 0) -> None:
        """`stored_rows` are those of a cohort that the files are added to."""
        self.rules, self.seen, self._stored_rows = mapping.rules, mapping.seen, stored_rows
        self._seen_before = dict(mapping.seen)
        self.found: list[Finding] = []
        self.ids: dict[Table, Cells] = {}  # each table's id column, to say whose a row is
        self.unused: dict[Table, np.ndarray] = {}  # rows whose faults can do no harm

    def say(self, kind: str, summary: str, level: str = "warning", advice: str = "") -> None:
        self.found.append(Finding(kind, summary, level, advice=advice))

    def chosen(self, rule: str, column: str = "") -> str | None:
        """The analyst's choice for this column, or else for every column."""
        implied = (
            c for (other, its), c in RULES[rule].implied.items() if self.rules.get(other) == its
        )
        own = self.rules.get(_spelling(rule_key(rule, column), self.rules))
        return own or self.rules.get(rule) or next(implied, None)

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
        example: str = "",
        usual: bool = True,
        ask_again: bool = False,
        values: Sequence[str] | None = None,
        offered: Sequence[str] = (),
    ) -> str | None:
        """Records the rows under this mask, if any. Returns the rule's choice, if there is one.

        '{rows}' in the summary becomes their count. A rule's default holds only if the finding is
        `usual`, and `ask_again` sets its choice aside. A choice covers only the `values`, such as
        units, for which it was made.
        """
        if column.table in self.unused:
            rows = rows & ~self.unused[column.table]
        indexes = np.flatnonzero(rows)
        key = choice = None
        if rule and (len(indexes) or values is not None):
            name = column.name if RULES[rule].per_column else ""
            key, choice = _spelling(rule_key(rule, name), self.rules), self.chosen(rule, name)
            # Of the whole cohort, or a rule chosen for a one-row message would cover every row.
            share = round(len(indexes) / (len(rows) + self._stored_rows), 4)
            now = Seen(len(indexes), share, tuple(values or ()))
            if choice and (news := self._news(key, now, choice in RULES[rule].bounded)):
                choice, advice = None, f"{news} {advice}".strip()
            choice = None if ask_again else choice or (RULES[rule].default if usual else None)
            level = level if choice else "stop"
        if not len(indexes):
            return None
        ids = self.ids[column.table]
        patient = ids is not column.cells and ids[indexes[0]].as_py()
        whose = f" (patient {shortened(patient)})" if patient else ""
        summary = summary.replace("{rows}", plural(len(indexes), "row"))
        example = example or f"{'First: ' * (len(indexes) > 1)}{column.place(indexes[0])}{whose}."
        said = (kind, summary, level, example, advice, rule, choice)
        self.found.append(Finding(*said, column, indexes, ids, key, offered))
        return choice

    def _news(self, key: str, now: Seen, bounded: bool) -> str:
        """Why a choice that was made for an earlier file does not cover this one, if so."""
        before = self._seen_before.get(_spelling(key, self._seen_before))
        if before is None:
            self.seen[key] = now.together_with(self.seen.get(key, now))
            return ""
        known = {names.unit_key(value) for value in before.values}
        if new := [value for value in now.values if names.unit_key(value) not in known]:
            return f"The saved rule was chosen before {names.listed(new, 5)} appeared."
        if bounded and now.rows > 2 * before.rows + 5 and now.share > 2 * before.share:
            return f"The saved rule was chosen for only {plural(before.rows, 'row')}."
        return ""

    @property
    def stopped(self) -> bool:
        return any(finding.level == "stop" for finding in self.found)


def _spelling(key: str, known: dict[str, Any]) -> str:
    """The key as it is written among these, since a column's name may vary from file to file."""
    rule, column = split_key(key)
    columns = [name for other, name in map(split_key, known) if other == rule and name]
    found = [name for name in columns if names.key(name) == names.key(column)]
    return key if key in known or not found else rule_key(rule, found[0])
