"""Cohorts and their extracts."""

from collections.abc import Sequence

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from coxian_app.store import parquet
from coxian_app.store.tables import CohortRow, Document, ExtractRow, GrantRow, UploadRow
from coxian_core.data.cohort import Cohort


def add(db: Session, name: str, *, by: str, simulated: bool = False) -> CohortRow:
    cohort = CohortRow(name=name, simulated=simulated, created_by=by)
    db.add(cohort)
    db.flush()
    return cohort


def every(db: Session) -> Sequence[CohortRow]:
    """Newest first."""
    return db.scalars(select(CohortRow).order_by(CohortRow.created_at.desc())).all()


def granted_to(db: Session, account_id: str) -> Sequence[CohortRow]:
    """Newest first."""
    granted = select(CohortRow).join(GrantRow).where(GrantRow.account_id == account_id)
    return db.scalars(granted.order_by(CohortRow.created_at.desc())).all()


def lock(db: Session, cohort_id: str) -> None:
    """Make other transactions that change this cohort wait for the end of this one."""
    db.execute(update(CohortRow).where(CohortRow.id == cohort_id).values(name=CohortRow.name))


def revise(db: Session, cohort_id: str) -> None:
    """Lock the cohort, and tell every process's caches that its data has changed."""
    chosen = update(CohortRow).where(CohortRow.id == cohort_id)
    db.execute(chosen.values(revision=CohortRow.revision + 1))


def add_extract(
    db: Session,
    cohort_id: str,
    data: Cohort,
    *,
    by: str,
    mapping: Document,
    report: Document,
    problems: Document | None = None,
    upload_ids: Sequence[str] = (),
) -> ExtractRow:
    """Make `data` the cohort's current extract, and keep the files that it came from."""
    extract = ExtractRow(
        cohort_id=cohort_id, mapping=mapping, report=report, problems=problems, created_by=by
    )
    write_data(extract, data)
    revise(db, cohort_id)
    last = db.scalar(select(func.max(ExtractRow.number)).where(ExtractRow.cohort_id == cohort_id))
    extract.number = (last or 0) + 1
    db.add(extract)
    db.flush()
    db.execute(update(CohortRow).where(CohortRow.id == cohort_id).values(mapping=mapping))
    sources = update(UploadRow).where(UploadRow.id.in_(upload_ids))
    db.execute(sources.values(cohort_id=cohort_id, extract_id=extract.id, details=None))
    return extract


def write_data(extract: ExtractRow, data: Cohort) -> None:
    extract.patients_parquet, extract.results_parquet = parquet.pack(data)
    extract.patients, extract.results = len(data), len(data.times)
    extract.events, extract.time_unit = int(data.event.sum()), data.time_unit


def extracts(db: Session, cohort_id: str) -> Sequence[ExtractRow]:
    """Newest first."""
    chosen = select(ExtractRow).where(ExtractRow.cohort_id == cohort_id)
    return db.scalars(chosen.order_by(ExtractRow.number.desc())).all()


def current_extract(db: Session, cohort_id: str) -> ExtractRow | None:
    chosen = select(ExtractRow).where(ExtractRow.cohort_id == cohort_id)
    return db.scalar(chosen.order_by(ExtractRow.number.desc()).limit(1))


def read_data(db: Session, extract_id: str) -> Cohort:
    stored = select(ExtractRow.patients_parquet, ExtractRow.results_parquet, ExtractRow.time_unit)
    return parquet.unpack(*db.execute(stored.where(ExtractRow.id == extract_id)).one())
