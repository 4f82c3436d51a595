"""Removing a patient or a cohort for good."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from coxian_app.service.access import ANALYST, Account, record, require_cohort
from coxian_app.store import cohorts, entries, purge
from coxian_app.store.cache import CohortCache
from coxian_app.store.database import DiskFull, transaction
from coxian_app.store.tables import (
    AuditRow,
    CohortRow,
    EnteredPatientRow,
    EnteredResultRow,
    ExtractRow,
    GrantRow,
    JobRow,
    UploadRow,
)
from coxian_core.data.cohort import Cohort, Column
from coxian_core.errors import InputError


@dataclass(frozen=True)
class Holdings:
    """Where a cohort holds one patient."""

    extracts: int
    entered_results: int
    entered_by_hand: bool

    def __bool__(self) -> bool:
        return bool(self.extracts or self.entered_results or self.entered_by_hand)


def holdings(account: Account, cohort_id: str, patient_id: str) -> Holdings:
    with transaction() as db:
        require_cohort(db, account, cohort_id, ANALYST)
        _require_id(patient_id)
        return Holdings(
            extracts=sum(
                bool((cohorts.read_data(db, extract.id).ids == patient_id).any())
                for extract in cohorts.extracts(db, cohort_id)
            ),
            entered_results=len(entries.results(db, cohort_id, patient_id)),
            entered_by_hand=db.get(EnteredPatientRow, (cohort_id, patient_id)) is not None,
        )


def erase_patient(account: Account, cohort_id: str, patient_id: str) -> None:
    """Remove a patient from every version of the cohort's data.

    Files as they were uploaded, and lists of their problem rows, cannot be edited reliably and
    may hold patients whom the import left out, so they go whole. Models hold no patient, and stay.
    """
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        _require_id(patient_id)
        cohorts.revise(db, cohort.id)
        _remove_from_extracts(db, cohort, patient_id)
        for table in (EnteredResultRow, EnteredPatientRow):
            db.execute(delete(table).filter_by(cohort_id=cohort.id, patient_id=patient_id))
        _remove_files_and_jobs(db, cohort.id)
        # The trail still shows who did what to one and the same person, but not to whom.
        label = f"(erased {secrets.token_hex(3)})"
        about = update(AuditRow).filter_by(cohort_id=cohort.id, patient=patient_id)
        db.execute(about.values(patient=label))
        record(db, account, "erased patient", cohort, patient=label)
        purge.owe(db)
    _leave_no_trace()


def erase_cohort(account: Account, cohort_id: str, typed_name: str) -> None:
    """Remove a cohort with its data, files and models. Its name must be typed to confirm."""
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        if typed_name.split() != cohort.name.split():
            raise InputError(f"Type the cohort's name, '{cohort.name}', to confirm.")
        cohorts.lock(db, cohort.id)
        _remove_files_and_jobs(db, cohort.id)
        about = update(AuditRow).where(AuditRow.cohort_id == cohort.id, AuditRow.patient != "")
        db.execute(about.values(patient="(erased)"))
        record(db, account, "erased cohort", cohort)
        db.delete(cohort)
        purge.owe(db)
    _leave_no_trace()


def _require_id(patient_id: str) -> None:
    if not patient_id:
        raise InputError("Give the patient's id, exactly as the cohort writes it.")


def _remove_from_extracts(db: Session, cohort: CohortRow, patient_id: str) -> None:
    """A category that only this patient had, such as a surname, goes with them."""
    extracts, theirs, still_used = cohorts.extracts(db, cohort.id), set(), set()
    for extract in extracts:
        data = cohorts.read_data(db, extract.id)
        others = data.ids != patient_id
        if not others.all():
            theirs |= _categories(data)
            data = _without_unused_levels(data.take(others))
            cohorts.write_data(extract, data)
        still_used |= _categories(data)
        extract.problems = None
    gone = theirs - still_used
    holders: list[CohortRow | ExtractRow] = [cohort, *extracts]
    for holder in holders:
        if holder.mapping and "levels" in holder.mapping:
            levels = {
                name: [level for level in spellings if (name, level) not in gone]
                for name, spellings in holder.mapping["levels"].items()
            }
            holder.mapping = holder.mapping | {"levels": levels}


def _categories(data: Cohort) -> set[tuple[str, str]]:
    columns = {**data.patient_covariates, **data.result_covariates}
    return {(name, c) for name, each in columns.items() for c in getattr(each, "categories", ())}


def _without_unused_levels(data: Cohort) -> Cohort:
    def trimmed(columns: Mapping[str, Column]) -> dict[str, Column]:
        return {
            name: each.remove_unused_categories() if isinstance(each, pd.Categorical) else each
            for name, each in columns.items()
        }

    return replace(
        data,
        patient_covariates=trimmed(data.patient_covariates),
        result_covariates=trimmed(data.result_covariates),
    )


def _remove_files_and_jobs(db: Session, cohort_id: str) -> None:
    """The cohort's own, and its analysts' unfinished imports, which may be of the same file.

    A running job whose row is gone can store nothing, so it cannot bring a patient back.
    """
    members = select(GrantRow.account_id).filter_by(cohort_id=cohort_id)
    for table in (JobRow, UploadRow):
        unfinished = table.cohort_id.is_(None) & table.account_id.in_(members)
        db.execute(delete(table).where((table.cohort_id == cohort_id) | unfinished))


def _leave_no_trace() -> None:
    with transaction() as db:
        CohortCache.drop_stale(db)
    try:
        purge.run()
    except DiskFull as error:
        raise InputError(
            "The erasure is done, but the disk is too full to rewrite the database's files. "
            "Ask your administrator to free some space; the rewrite is then made by itself."
        ) from error
