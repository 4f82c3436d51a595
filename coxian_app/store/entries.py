"""Patients and results entered by hand.

They are few and read on every request, so a change leaves the cohort's revision and caches alone.
"""

from collections.abc import Sequence

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from coxian_app.store import cohorts, presence
from coxian_app.store.columns import now
from coxian_app.store.database import changed
from coxian_app.store.tables import CohortRow, Document, EnteredPatientRow, EnteredResultRow


def add_patient(
    db: Session,
    cohort_id: str,
    patient_id: str,
    covariates: Document,
    *,
    by: str,
    start_day: float | None = None,
) -> None:
    """Lock the cohort, and see that the id is free, first."""
    given = {"covariates": covariates, "start_day": start_day, "entered_by": by}
    db.add(EnteredPatientRow(cohort_id=cohort_id, patient_id=patient_id, **given))
    db.flush()


def correct_patient(
    db: Session,
    cohort_id: str,
    patient_id: str,
    new_id: str,
    covariates: Document,
    start_day: float | None,
    *,
    by: str,
) -> None:
    """Covariates that are not given stay as they were."""
    before = db.get_one(EnteredPatientRow, (cohort_id, patient_id)).covariates
    remove_patient(db, cohort_id, patient_id)
    add_patient(db, cohort_id, new_id, before | covariates, by=by, start_day=start_day)
    theirs = update(EnteredResultRow).filter_by(cohort_id=cohort_id, patient_id=patient_id)
    db.execute(theirs.values(patient_id=new_id))


def remove_patient(db: Session, cohort_id: str, patient_id: str) -> None:
    db.execute(delete(EnteredPatientRow).filter_by(cohort_id=cohort_id, patient_id=patient_id))


def patient(db: Session, cohort_id: str, patient_id: str) -> EnteredPatientRow | None:
    return db.get(EnteredPatientRow, (cohort_id, patient_id))


def patients(db: Session, cohort_id: str) -> Sequence[EnteredPatientRow]:
    chosen = select(EnteredPatientRow).filter_by(cohort_id=cohort_id)
    return db.scalars(chosen.order_by(EnteredPatientRow.entered_at)).all()


def patient_ids(db: Session, cohort_id: str) -> Sequence[str]:
    """Of `patients`."""
    chosen = select(EnteredPatientRow.patient_id).filter_by(cohort_id=cohort_id)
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
    day: float | None = None,
) -> EnteredResultRow:
    presence.hold(db, db.get_one(CohortRow, cohort_id), [patient_id])
    result = EnteredResultRow(
        cohort_id=cohort_id,
        patient_id=patient_id,
        time=time,
        day=day,
        marker=marker,
        value=value,
        covariates=covariates,
        entered_by=by,
    )
    db.add(result)
    db.flush()
    return result


def withdraw_result(db: Session, cohort_id: str, result_id: str, *, by: str) -> bool:
    """False if the cohort has no such result standing. To correct one, withdraw it and add one."""
    cohorts.lock(db, cohort_id)
    chosen = update(EnteredResultRow).filter_by(
        id=result_id, cohort_id=cohort_id, withdrawn_at=None
    )
    return bool(changed(db, chosen.values(withdrawn_by=by, withdrawn_at=now())))


def results(db: Session, cohort_id: str, *patient_ids: str) -> Sequence[EnteredResultRow]:
    """Those that have not been withdrawn, in the order of entry: these patients', or everyone's."""
    chosen = select(EnteredResultRow).filter_by(cohort_id=cohort_id, withdrawn_at=None)
    if patient_ids:
        chosen = chosen.where(EnteredResultRow.patient_id.in_(patient_ids))
    return db.scalars(chosen.order_by(EnteredResultRow.entered_at)).all()


def state(db: Session, cohort_id: str) -> tuple:
    """A cheap summary that changes whenever anything is entered, corrected or removed."""
    result, added = EnteredResultRow, EnteredPatientRow
    summaries = (
        select(func.count(result.id), func.count(result.withdrawn_at)),
        select(func.count(added.patient_id), func.max(added.entered_at)),
    )
    return tuple(tuple(db.execute(each.filter_by(cohort_id=cohort_id)).one()) for each in summaries)
