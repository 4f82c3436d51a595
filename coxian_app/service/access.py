"""The checks that every service function starts with, and the audit entry that it ends with."""

from collections.abc import Collection
from typing import TypeVar

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from coxian_app.accounts import directory
from coxian_app.accounts.account import ADMINISTRATOR, ANALYST, CLINICIAN, Account
from coxian_app.store import cohorts, fits, presence, uploads
from coxian_app.store.columns import now
from coxian_app.store.tables import (
    AuditRow,
    CohortRow,
    FitRow,
    GrantRow,
    JobRow,
    TombstoneRow,
    UploadRow,
)

__all__ = [
    "ADMINISTRATOR",
    "ANALYST",
    "CLINICIAN",
    "Account",
    "Denied",
    "Erased",
    "as_id",
    "create_cohort",
    "record",
    "record_listed",
    "require_cohort",
    "require_fit",
    "require_job",
    "require_role",
    "require_upload",
]

Owned = TypeVar("Owned", UploadRow, JobRow)
LISTED = "took out patient in a list"


class Denied(Exception):
    """Not an `InputError`, so a page cannot swallow it. It never says whether a thing exists."""

    def __init__(
        self,
        message: str = "This does not exist, or you have not been given access to it. "
        "An administrator can give you access.",
        *,
        cohort_id: str | None = None,
    ) -> None:
        super().__init__(message)
        self.cohort_id = cohort_id  # for the audit trail


class Erased(Denied):
    """What was asked for was theirs to see, until an erasure deleted it."""


def require_role(account: Account, *roles: str, cohort_id: str | None = None) -> None:
    """The account must hold one of these roles."""
    if not account.holds(*roles):
        needed = f"This needs the {' or '.join(roles)} role. An administrator can give it."
        raise Denied(needed, cohort_id=cohort_id)


def require_cohort(db: Session, account: Account, cohort_id: str, *roles: str) -> CohortRow:
    """The cohort, if it is granted to the account and the account holds one of these roles."""
    require_role(account, *roles, cohort_id=cohort_id)
    granted = select(CohortRow).join(GrantRow).where(GrantRow.account_id == account.id)
    reached = select(CohortRow) if account.on_server else granted
    cohort = db.scalar(reached.where(CohortRow.id == as_id(cohort_id)))
    if cohort is None or account.only_cohort not in (None, cohort.id):
        _explain_erasure(db, account, cohort_id, "This cohort has been erased.")
        raise Denied(cohort_id=cohort_id)
    return cohort


def require_fit(
    db: Session, account: Account, fit_id: str, *roles: str
) -> tuple[CohortRow, FitRow]:
    """As `require_cohort`, for a fit. Only analysts reach one that is not the published one."""
    require_role(account, *roles)
    fit = db.get(FitRow, as_id(fit_id))
    if fit is None:
        _explain_erasure(db, account, fit_id, "This model was erased with its cohort.")
        raise Denied
    cohort = require_cohort(db, account, fit.cohort_id, *roles)
    if not account.holds(ANALYST):
        published = fits.published(db, cohort.id)
        if published is None or published.fit_id != fit.id:
            stale = "This model is not the published one. Open the patient list again."
            raise Denied(stale, cohort_id=cohort.id)
    return cohort, fit


def require_upload(db: Session, account: Account, upload_id: str) -> UploadRow:
    require_role(account, ANALYST)
    return _require_own(db, account, upload_id, uploads.get(db, as_id(upload_id)))


def require_job(db: Session, account: Account, job_id: str) -> JobRow:
    require_role(account, ANALYST)
    return _require_own(db, account, job_id, db.get(JobRow, as_id(job_id)))


def _require_own(db: Session, account: Account, row_id: str, row: Owned | None) -> Owned:
    """A file or a job belongs to the analyst who made it until it has a cohort."""
    if row is None:
        ended = "An erasure ended this, since it may have held the erased data. Start it again."
        _explain_erasure(db, account, row_id, ended)
    if row is None or (row.cohort_id is None and (row.account_id or "") != account.id):
        raise Denied
    if row.cohort_id:
        require_cohort(db, account, row.cohort_id, ANALYST)
    return row


def _explain_erasure(db: Session, account: Account, row_id: str, message: str) -> None:
    tombstone = db.get(TombstoneRow, row_id)
    if tombstone and (account.on_server or account.id in tombstone.account_ids):
        raise Erased(message)


def as_id(given: object) -> str:
    """Ids come from the browser, so they may be anything."""
    if not (isinstance(given, str) and given.isalnum()):
        raise Denied
    return given


def create_cohort(
    db: Session, account: Account, name: str, *, simulated: bool = False
) -> CohortRow:
    """An empty cohort, granted to the analyst who creates it."""
    require_role(account, ANALYST)
    cohort = cohorts.add(db, name, by=account.name, simulated=simulated)
    if not account.on_server:
        directory.grant(db, account.id, cohort.id)
    record(db, account, "created cohort", cohort)
    return cohort


def record(
    db: Session,
    account: Account,
    action: str,
    cohort: CohortRow | None = None,
    *,
    patient: str = "",
    detail: str = "",
) -> None:
    """Add to the audit trail, in the transaction of the act itself.

    `action` is a fixed phrase such as "viewed patient". A patient's id goes only in `patient`,
    where erasure finds it, and their values go nowhere.
    """
    if patient and cohort:
        presence.hold(db, cohort, [patient])
    db.add(AuditRow(**_entry(account, action, cohort), patient=patient, detail=detail))


def record_listed(
    db: Session, account: Account, cohort: CohortRow, patient_ids: Collection[str]
) -> None:
    """Beside the entry for an exported or printed list, so that it is found under each patient."""
    if len(patient_ids):
        presence.hold(db, cohort, patient_ids)
        entry = _entry(account, LISTED, cohort) | {"at": now()}
        db.execute(insert(AuditRow), [entry | {"patient": each} for each in patient_ids])


def _entry(account: Account, action: str, cohort: CohortRow | None) -> dict[str, object]:
    return {
        "account": account.name,
        "address": account.address,
        "action": action,
        "cohort_id": cohort.id if cohort else None,
        "cohort": cohort.name if cohort else "",
    }
