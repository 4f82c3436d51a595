"""Each patient's forecasts in a validation. Unlike its scores, they go with an erasure."""

from io import BytesIO

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from coxian_app.store.tables import ExtractRow, HeldOutRow


def keep(db: Session, fit_id: str, kind: str, extract_id: str, forecasts: pd.DataFrame) -> None:
    parquet = forecasts.to_parquet(index=False)
    db.merge(HeldOutRow(fit_id=fit_id, kind=kind, extract_id=extract_id, parquet=parquet))


def cohorts_of(db: Session, fit_id: str) -> dict[str, str]:
    """By kind of validation, the cohort whose patients' forecasts are kept."""
    kept = select(HeldOutRow.kind, ExtractRow.cohort_id).join(ExtractRow)
    return dict(db.execute(kept.where(HeldOutRow.fit_id == fit_id)).all())


def read(db: Session, fit_id: str, kind: str) -> pd.DataFrame | None:
    parquet = db.scalar(select(HeldOutRow.parquet).filter_by(fit_id=fit_id, kind=kind))
    return None if parquet is None else pd.read_parquet(BytesIO(parquet))
