"""Removing a patient or a cohort for good."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from coxian_app.importing.names import loosely
from coxian_app.jobs import queue
from coxian_app.service.access import (
    ADMINISTRATOR,
    ANALYST,
    Account,
    record,
    require_cohort,
    require_role,
)
from coxian_app.store import cohorts, entries, erased, facts, presence, purge
from coxian_app.store.cache import CohortCache
from coxian_app.store.database import transaction
from coxian_app.store.tables import (
    AuditRow,
    CohortRow,
    ExtractRow,
    FitRow,
    GrantRow,
    HeldOutRow,
    JobRow,
    TombstoneRow,
    UploadRow,
)
from coxian_app.updating.ids import places
from coxian_core.data.cohort import Cohort
from coxian_core.errors import InputError


@dataclass(frozen=True)
class Holdings:
    """Where a cohort holds one patient."""

    patient_id: str
    extracts: int
    entered_results: int
    entered_by_hand: bool
    also_written: tuple[str, ...] = ()


def find(account: Account, cohort_id: str, patient_id: str) -> list[Holdings]:
    """The patient with this id, and then those whose ids are written much like it."""
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        _require_id(patient_id)
        extracted = _extracted_ids(db, cohort)
        alike, found = _written_like(db, cohort, extracted, patient_id), list[Holdings]()
        for each in alike:
            if not any(each in held.also_written for held in found):
                ids = _spellings(db, cohort, extracted, alike, each)
                found.append(
                    Holdings(
                        patient_id=each,
                        extracts=sum(not held.isdisjoint(ids) for held in extracted),
                        entered_results=len(entries.results(db, cohort.id, *ids)),
                        entered_by_hand=any(entries.patient(db, cohort.id, e) for e in ids),
                        also_written=tuple(ids[1:]),
                    )
                )
        return found


def erase_patient(
    account: Account, cohort_id: str, patient_id: str, *, unlisted: bool = False
) -> None:
    """Remove a patient from every version of the cohort's data. The id must be exact.

    Files as they were uploaded, and lists of their problem rows, cannot be edited reliably and
    may hold patients whom the import left out, so they go whole. Models hold no patient, and stay.
    `unlisted` is for someone who is only in such files.
    """
    with transaction() as db:
        cohort = _locked_cohort(db, account, cohort_id)
        _require_id(patient_id)
        extracted = _extracted_ids(db, cohort)
        meant = _written_like(db, cohort, extracted, patient_id)
        if patient_id not in meant and (meant or not unlisted):
            instead = f"It has {' and '.join(meant)}." if meant else "Check the id."
            raise InputError(
                f"This cohort has no patient {patient_id}, so nobody was erased. {instead}"
            )
        spellings = _spellings(db, cohort, extracted, meant, patient_id)
        _remove_from_extracts(db, cohort, spellings)
        for table in presence.patient_tables():
            rows = delete(table).filter_by(cohort_id=cohort.id)
            db.execute(rows.where(table.c.patient_id.in_(spellings)))
        extracts = select(ExtractRow.id).filter_by(cohort_id=cohort.id)
        fits = select(FitRow.id).filter_by(cohort_id=cohort.id)
        theirs = HeldOutRow.extract_id.in_(extracts) | HeldOutRow.fit_id.in_(fits)
        db.execute(delete(HeldOutRow).where(theirs))
        _remove_files_and_jobs(db, cohort.id)
        erased.remember(db, cohort.id, patient_id)
        # The trail still shows who did what to one and the same person, but not to whom.
        label = f"(erased {secrets.token_hex(3)})"
        about = update(AuditRow).filter_by(cohort_id=cohort.id)
        db.execute(about.where(AuditRow.patient.in_(spellings)).values(patient=label))
        action = "erased patient" if meant else "erased files for an unlisted patient"
        record(db, account, action, cohort, patient=label)
        cohort.erasures += 1
        cohorts.revise(db, cohort.id)
        purge.owe(db)
    _leave_no_trace()


def erase_cohort(account: Account, cohort_id: str, typed_name: str) -> None:
    """Remove a cohort with its data, files and models. Its name must be typed to confirm."""
    with transaction() as db:
        cohort = _locked_cohort(db, account, cohort_id)
        if typed_name.split() != cohort.name.split():
            raise InputError(f"Type the cohort's name, '{cohort.name}', to confirm.")
        _remove_files_and_jobs(db, cohort.id)
        fit_ids = db.scalars(select(FitRow.id).filter_by(cohort_id=cohort.id)).all()
        _mark_erased(db, cohort.id, [cohort.id, *fit_ids])
        about = update(AuditRow).where(AuditRow.cohort_id == cohort.id, AuditRow.patient != "")
        db.execute(about.values(patient="(erased)"))
        record(db, account, "erased cohort", cohort)
        db.delete(cohort)
        purge.owe(db)
    _leave_no_trace()


def purge_owed(account: Account) -> purge.Owed | None:
    """Whether erased data is still in the database's files, and why."""
    require_role(account, ANALYST, ADMINISTRATOR)
    with transaction() as db:
        return purge.owed(db)


def _locked_cohort(db: Session, account: Account, cohort_id: str) -> CohortRow:
    """As it stands after any erasure that was ahead of this one."""
    cohorts.lock(db, require_cohort(db, account, cohort_id, ANALYST).id)
    db.expire_all()
    return require_cohort(db, account, cohort_id, ANALYST)


def _extracted_ids(db: Session, cohort: CohortRow) -> list[set[str]]:
    return [set(cohorts.read_data(db, each.id).ids) for each in cohorts.extracts(db, cohort.id)]


def _written_like(
    db: Session, cohort: CohortRow, extracted: list[set[str]], typed: str
) -> list[str]:
    """An exact match is first. The audit trail may name someone whose last extract has expired."""
    audited = select(AuditRow.patient).filter_by(cohort_id=cohort.id).distinct()
    known = {each for each in db.scalars(audited) if each and not each.startswith("(erased")}
    known.update(*extracted)
    for table in presence.patient_tables():
        known.update(db.scalars(select(table.c.patient_id).filter_by(cohort_id=cohort.id)))
    sought = loosely(typed)
    return sorted((e for e in known if loosely(e) == sought), key=lambda e: (e != typed, e))


def _spellings(
    db: Session, cohort: CohortRow, extracted: list[set[str]], alike: list[str], patient_id: str
) -> list[str]:
    """This id, and those of `alike` that are the same patient's, as when a file lost its zeros.

    Like ids that have stood side by side are different patients. An entry by hand that differs
    only in letter case is not.
    """
    entered = set(entries.patient_ids(db, cohort.id)).intersection(alike)
    held = [ids.intersection(alike) for ids in extracted]
    present = {each.casefold() for each in entered.union(*held[:1])}
    same = set(alike)
    if any(len(ids) > 1 for ids in (present, *held)):
        same = {e for e in entered.difference(*held) if e.casefold() == patient_id.casefold()}
    return [patient_id, *sorted(same - {patient_id})]


def _require_id(patient_id: str) -> None:
    if not (patient_id and patient_id.strip()) or "\0" in patient_id:
        raise InputError("Give the patient's id, exactly as the cohort writes it.")


def _remove_from_extracts(db: Session, cohort: CohortRow, spellings: list[str]) -> None:
    """A category that only this patient had, such as a surname, goes with them."""
    extracts, theirs, still_used = cohorts.extracts(db, cohort.id), set(), set()
    for extract in extracts:
        data = cohorts.read_data(db, extract.id)
        others = places(data.ids, np.array(spellings, object)) < 0
        if not others.all():
            theirs |= _categories(data)
            data = data.take(others).without_unused_levels()
            cohorts.write_data(extract, data)
        still_used |= _categories(data)
        extract.problems = None
    gone = theirs - still_used
    holders: list[CohortRow | ExtractRow] = [cohort, *extracts]
    for holder in holders:
        if holder.mapping and "levels" in holder.mapping:
            levels = {
                name: [level for level in known if (name, level) not in gone]
                for name, known in holder.mapping["levels"].items()
            }
            holder.mapping = holder.mapping | {"levels": levels}


def _categories(data: Cohort) -> set[tuple[str, str]]:
    columns = data.covariates.items()
    return {(name, c) for name, each in columns for c in getattr(each, "categories", ())}


def _remove_files_and_jobs(db: Session, cohort_id: str) -> None:
    """The cohort's own, and its analysts' unfinished imports, which may be of the same file.

    A running job whose row is gone can store nothing, so it cannot bring a patient back.
    """
    members = select(GrantRow.account_id).filter_by(cohort_id=cohort_id)
    for table in (JobRow, UploadRow):
        unfinished = table.cohort_id.is_(None) & table.account_id.in_(members)
        chosen = (table.cohort_id == cohort_id) | unfinished
        _mark_erased(db, cohort_id, db.scalars(select(table.id).where(chosen)).all())
        db.execute(delete(table).where(chosen))
    # Checking another cohort's model on this one is that cohort's job. Its error may name anyone.
    for job in db.scalars(select(JobRow).filter_by(state=queue.FAILED)).all():
        if job.params.get("cohort_id") == cohort_id:
            _mark_erased(db, cohort_id, [job.id])
            db.delete(job)


def _mark_erased(db: Session, cohort_id: str, row_ids: Sequence[str]) -> None:
    members = list(db.scalars(select(GrantRow.account_id).filter_by(cohort_id=cohort_id)))
    for row_id in row_ids:
        facts.insert_if_new(db, TombstoneRow, id=row_id, account_ids=members)


def _leave_no_trace() -> None:
    with transaction() as db:
        CohortCache.drop_stale(db)
    purge.run()
