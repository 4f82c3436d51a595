"""Patients and results entered by hand.

They are few and read on every request, so a change leaves the cohort's revision and caches alone.
"""

from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from coxian_app.store import cohorts
from coxian_app.store.columns import now
from coxian_app.store.facts import insert_if_new
from coxian_app.store.tables import Document, EnteredPatientRow, EnteredResultRow


def add_patient(
    db: Session, cohort_id: str, patient_id: str, covariates: Document, *, by: str
) -> bool:
    """False if someone has already entered a patient with that id."""
    cohorts.lock(db, cohort_id)
    return insert_if_new(
        db,
        EnteredPatientRow,
        cohort_id=cohort_id,
        patient_id=patient_id,
        covariates=covariates,
        entered_by=by,
    )


def patients(db: Session, cohort_id: str) -> Sequence[EnteredPatientRow]:
    chosen = select(EnteredPatientRow).filter_by(cohort_id=cohort_id)
    return db.scalars(chosen.order_by(EnteredPatientRow.entered_at)).all()


def add_result(
    db: Session,
    cohort_id: str,
    patient_id: str,
    *,
    time: float,
    marker: str,
    value: float,
    covariates: Document,
    by: str,
) -> EnteredResultRow:
    cohorts.lock(db, cohort_id)
    result = EnteredResultRow(
        cohort_id=cohort_id,
        patient_id=patient_id,
        time=time,
        marker=marker,
        value=value,
        covariates=covariates,
        entered_by=by,
    )
    db.add(result)
    db.flush()
    return result


def withdraw_result(
    db: Session, cohort_id: str, result_id: str, *, by: str
) -> EnteredResultRow | None:
    """None if the cohort has no such result standing. To correct one, withdraw it and add one."""
    cohorts.lock(db, cohort_id)
    chosen = update(EnteredResultRow).filter_by(
        id=result_id, cohort_id=cohort_id, withdrawn_at=None
    )
    return db.scalar(chosen.values(withdrawn_by=by, withdrawn_at=now()).returning(EnteredResultRow))


def results(
    db: Session, cohort_id: str, patient_id: str | None = None
) -> Sequence[EnteredResultRow]:
    """Those that have not been withdrawn, in the order of entry."""
    chosen = select(EnteredResultRow).filter_by(cohort_id=cohort_id, withdrawn_at=None)
    if patient_id is not None:
        chosen = chosen.filter_by(patient_id=patient_id)
    return db.scalars(chosen.order_by(EnteredResultRow.entered_at)).all()


def patient(db: Session, cohort_id: str, patient_id: str) -> EnteredPatientRow | None:
    return db.get(EnteredPatientRow, (cohort_id, patient_id))


def standing(db: Session, cohort_id: str) -> list[tuple[str, str]]:
    """The patient's id and the result's, for each of `results`."""
    ids = select(EnteredResultRow.patient_id, EnteredResultRow.id)
    chosen = ids.filter_by(cohort_id=cohort_id, withdrawn_at=None).order_by(EnteredResultRow.id)
    return [(patient_id, result_id) for patient_id, result_id in db.execute(chosen)]
