"""Whom a cohort holds, and how to write a patient's id without racing their erasure."""

from collections.abc import Collection, Iterable

from sqlalchemy import Table, select
from sqlalchemy.orm import Session

from coxian_app.store import cache, cohorts
from coxian_app.store.tables import CohortRow, EnteredPatientRow, Row
from coxian_core.errors import InputError


def patient_tables() -> list[Table]:
    """Those whose rows are each about one patient, dependants first. Erasure empties them all."""
    tables = reversed(Row.metadata.sorted_tables)
    return [table for table in tables if {"cohort_id", "patient_id"} <= set(table.columns.keys())]


def absent(db: Session, cohort: CohortRow, patient_ids: Iterable[str]) -> set[str]:
    """Those who are neither in the current extract nor entered by hand."""
    missing = set(patient_ids)
    if extract := cohorts.current_extract(db, cohort.id):
        missing.difference_update(cache.extract_data(db, cohort, extract.id).ids)
    entered = select(EnteredPatientRow.patient_id).filter_by(cohort_id=cohort.id)
    return missing.difference(db.scalars(entered))


def hold(db: Session, as_read: CohortRow, patient_ids: Collection[str]) -> None:
    """Call before writing the ids of patients who were read with this cohort row, or after it.

    An erasure then either waits for the transaction and removes what it wrote, or has finished
    since the cohort was read, and nothing is written.
    """
    cohorts.lock(db, as_read.id)
    erasures = db.scalar(select(CohortRow.erasures).filter_by(id=as_read.id))
    if erasures is None:
        raise InputError("This cohort has just been erased.")
    if erasures != as_read.erasures:
        with Session(db.connection()) as afresh:
            if absent(afresh, afresh.get_one(CohortRow, as_read.id), patient_ids):
                raise InputError("A patient here has just been erased. Reload the page.")
