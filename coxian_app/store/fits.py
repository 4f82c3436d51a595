"""Fits, what is attached to them, and which of them is published."""

from collections.abc import Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from coxian_app.store.columns import now
from coxian_app.store.tables import AttachmentRow, Document, FitRow, HeldOutRow, PublicationRow


def add(
    db: Session,
    cohort_id: str,
    *,
    extract_id: str | None,
    name: str,
    spec: Document,
    model: Document,
    by: str,
) -> FitRow:
    """A fit's model never changes afterwards, so it may be cached by the fit's id."""
    fit = FitRow(
        cohort_id=cohort_id, extract_id=extract_id, name=name, spec=spec, model=model, created_by=by
    )
    db.add(fit)
    db.flush()
    return fit


def of_cohort(db: Session, cohort_id: str) -> Sequence[FitRow]:
    """Newest first."""
    chosen = select(FitRow).filter_by(cohort_id=cohort_id)
    return db.scalars(chosen.order_by(FitRow.created_at.desc())).all()


def attach(db: Session, fit_id: str, kind: str, content: Document) -> None:
    """Replaces any earlier attachment of that kind."""
    db.merge(AttachmentRow(fit_id=fit_id, kind=kind, content=content, created_at=now()))


def attachment(db: Session, fit_id: str, kind: str) -> Document | None:
    return db.scalar(select(AttachmentRow.content).filter_by(fit_id=fit_id, kind=kind))


def attachments(db: Session, fit_id: str, kinds: str) -> dict[str, Document]:
    """By kind, those whose kind starts with `kinds`."""
    chosen = select(AttachmentRow).filter_by(fit_id=fit_id)
    rows = db.scalars(chosen.where(AttachmentRow.kind.startswith(kinds)))
    return {row.kind: row.content for row in rows}


def detach(db: Session, fit_id: str, kind: str) -> None:
    for table in (AttachmentRow, HeldOutRow):
        db.execute(delete(table).filter_by(fit_id=fit_id, kind=kind))


def publications(db: Session, cohort_id: str) -> Sequence[PublicationRow]:
    """Newest first, including those that were rolled back."""
    chosen = select(PublicationRow).filter_by(cohort_id=cohort_id)
    return db.scalars(chosen.order_by(PublicationRow.version.desc())).all()


def published(db: Session, cohort_id: str) -> PublicationRow | None:
    """What clinicians see now."""
    return next((row for row in publications(db, cohort_id) if not row.rolled_back_at), None)


def published_fit(db: Session, cohort_id: str) -> FitRow | None:
    row = published(db, cohort_id)
    return db.get_one(FitRow, row.fit_id) if row else None


def publish(
    db: Session, fit: FitRow, *, by: str, validations: Document | None = None
) -> PublicationRow:
    """Lock the cohort first, unless this transaction created it."""
    earlier = publications(db, fit.cohort_id)
    version = earlier[0].version + 1 if earlier else 1
    row = PublicationRow(
        cohort_id=fit.cohort_id,
        version=version,
        fit_id=fit.id,
        published_by=by,
        validations=validations,
    )
    db.add(row)
    db.flush()
    return row
