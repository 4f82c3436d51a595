"""A fit in a screenful of plain text."""

import textwrap
from typing import Any

from coxian_app.formatting import count, plural
from coxian_app.report import transplant_estimates
from coxian_app.report.content import Table
from coxian_app.report.effects import ratios_table
from coxian_app.report.estimates import (
    candidates_table,
    competing_rates,
    effects_tables,
    rates_table,
)
from coxian_app.report.subject import Subject
from coxian_app.report.wording import fit_name
from coxian_core.errors import InputError


def summary(subject: Subject) -> str:
    model, scope, resampled = subject.model, subject.model.scope, subject.bootstrap
    size = [plural(scope.patients, "patient"), plural(scope.events, "event")]
    size += [f"{count(cause.scope.events)} of {name}" for name, cause in model.competing.items()]
    state = "Converged" if model.converged else "DID NOT CONVERGE"
    tables = [candidates_table(model), rates_table(model), *competing_rates(model)]
    tables += effects_tables(model, subject.mapping.event_name, resampled) or _ratios(subject)
    tables += _own_tables(model)
    parts = [
        f"{fit_name(model)}\n{', '.join(size)}, {plural(scope.results, 'result')}. {state}.",
        *(aligned(table) for table in tables if table.rows),
    ]
    if resampled:
        failed = f"{resampled.failed:,} of {resampled.replicates:,} replicates failed"
        parts.append(
            f"Bootstrap: {failed}{', so it gives no intervals' if resampled.withheld else ''}."
        )
    parts += [
        textwrap.fill("Caution: " * (text not in model.tallies) + text, 100)
        for text in model.cautions
    ]
    return "\n\n".join(parts)


def _own_tables(model: Any) -> list[Table]:
    """No other table has the terms of a marker's path or of a frailty."""
    has_them = any(each.role in ("path", "frailty") for each in model.estimands)
    return transplant_estimates.tables(model) if has_them else []


def _ratios(subject: Subject) -> list[Table]:
    try:
        return [ratios_table(subject, subject.ratios, subject.mapping.event_name)]
    except InputError:  # the report gives the reason
        return []


def aligned(table: Table) -> str:
    rows = [[column.header for column in table.columns], *table.shown()]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.rjust(width) if column.show else cell.ljust(width)
            for cell, width, column in zip(row, widths, table.columns, strict=True)
        ).rstrip()
        for row in rows
    ]
    return "\n".join([table.title, *lines])
