"""Results entered by hand keep their date, and patients entered by hand have a start date."""

import math
from collections import defaultdict
from io import BytesIO

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

results = sa.table(
    "entered_results",
    *map(sa.column, ("id", "cohort_id", "patient_id", "time", "day", "entered_at")),
)
extracts = sa.table(
    "extracts", *map(sa.column, ("id", "cohort_id", "created_at", "patients_parquet"))
)


def upgrade() -> None:
    op.add_column("entered_patients", sa.Column("start_day", sa.Double(), nullable=True))
    op.add_column("entered_results", sa.Column("day", sa.Double(), nullable=True))
    db = op.get_bind()
    # A result was typed against the start date in the extract that was current then.
    current_then = (
        sa.select(extracts.c.id)
        .where(extracts.c.cohort_id == results.c.cohort_id)
        .where(extracts.c.created_at <= results.c.entered_at)
        .order_by(extracts.c.created_at.desc())
        .limit(1)
        .scalar_subquery()
    )
    by_extract = defaultdict(list)
    for row in db.execute(sa.select(results, current_then.label("extract_id"))):
        by_extract[row.extract_id].append(row)
    by_extract.pop(None, None)
    for extract_id, rows in by_extract.items():
        stored = sa.select(extracts.c.patients_parquet).where(extracts.c.id == extract_id)
        starts = _start_days(db.execute(stored).scalar_one())
        for row in rows:
            if not math.isnan(day := starts.get(row.patient_id, math.nan) + row.time):
                db.execute(results.update().where(results.c.id == row.id).values(day=day))


def _start_days(patients_parquet: bytes) -> dict[str, float]:
    import pandas as pd

    try:
        patients = pd.read_parquet(BytesIO(patients_parquet))
        return dict(zip(patients["id"], patients.get("start_day", ()), strict=False))
    except MemoryError:
        raise
    except Exception as error:  # damaged Parquet fails in many ways
        raise ValueError("an unreadable extract") from error
