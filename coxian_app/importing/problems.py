"""The rows behind the findings, as a table to hand to whoever can correct the file."""

from collections.abc import Sequence

import pandas as pd

from coxian_app.importing.findings import Finding

COLUMNS = ["problem", "file", "row", "patient", "column", "value", "action"]
MOST_ROWS = 20_000  # for each finding


def problem_rows(findings: Sequence[Finding]) -> pd.DataFrame:
    parts = []
    for finding in findings:
        if finding.column is None:
            continue
        at = finding.indexes[:MOST_ROWS]
        values = (
            finding.summary,
            finding.column.table.name,
            finding.rows[:MOST_ROWS],
            finding.ids.take(at).to_pylist() if finding.ids is not None else None,
            finding.column.header,
            finding.column.cells.take(at).to_pylist(),
            finding.action or ("not settled" if finding.level == "stop" else ""),
        )
        parts.append(pd.DataFrame(dict(zip(COLUMNS, values, strict=True))))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=COLUMNS)
