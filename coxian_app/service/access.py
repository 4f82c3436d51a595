"""The checks that every service function starts with, and the audit entry that it ends with."""

from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from coxian_app.accounts import directory
from coxian_app.accounts.account import ADMINISTRATOR, ANALYST, CLINICIAN, Account
from coxian_app.store import cohorts, fits, uploads
from coxian_app.store.tables import AuditRow, CohortRow, FitRow, GrantRow, JobRow, UploadRow

__all__ = [
    "ADMINISTRATOR",
    "ANALYST",
    "CLINICIAN",
    "Account",
    "Denied",
    "as_id",
    "create_cohort",
    "record",
    "require_cohort",
    "require_fit",
    "require_job",
    "require_role",
    "require_upload",
]

Owned = TypeVar("Owned", UploadRow, JobRow)


class Denied(Exception):
    """Not an `InputError`, so a page cannot swallow it. It never says whether a thing exists."""

    def __init__(
        self,
        message: str = "This does not exist, or you have not been given access to it. "
        "An administrator can give you access.",
    ) -> None:
        super().__init__(message)


def require_role(account: Account, *roles: str) -> None:
    """The account must hold one of these roles."""
    if not account.holds(*roles):
        raise Denied(f"This needs the {' or '.join(roles)} role. An administrator can give it.")


def require_cohort(db: Session, account: Account, cohort_id: str, *roles: str) -> CohortRow:
    """The cohort, if it is granted to the account and the account holds one of these roles."""
    require_role(account, *roles)
    granted = select(CohortRow).join(GrantRow).where(GrantRow.account_id == account.id)
    reached = select(CohortRow) if account.on_server else granted
    cohort = db.scalar(reached.where(CohortRow.id == as_id(cohort_id)))
    if cohort is None or account.only_cohort not in (None, cohort.id):
        raise Denied
    return cohort


def require_fit(
    db: Session, account: Account, fit_id: str, *roles: str
) -> tuple[CohortRow, FitRow]:
    """As `require_cohort`, for a fit. Only analysts reach one that is not the published one."""
    require_role(account, *roles)
    fit = db.get(FitRow, as_id(fit_id))
    if fit is None:
        raise Denied
    cohort = require_cohort(db, account, fit.cohort_id, *roles)
    if not account.holds(ANALYST):
        published = fits.published(db, cohort.id)
        if published is None or published.fit_id != fit.id:
            raise Denied("This model is not the published one. Open the patient list again.")
    return cohort, fit


def require_upload(db: Session, account: Account, upload_id: str) -> UploadRow:
    require_role(account, ANALYST)
    return _require_own(db, account, uploads.get(db, as_id(upload_id)))


def require_job(db: Session, account: Account, job_id: str) -> JobRow:
    require_role(account, ANALYST)
    return _require_own(db, account, db.get(JobRow, as_id(job_id)))


def _require_own(db: Session, account: Account, row: Owned | None) -> Owned:
    """A file or a job belongs to the analyst who made it until it has a cohort."""
    if row is None or (row.cohort_id is None and (row.account_id or "") != account.id):
        raise Denied
    if row.cohort_id:
        require_cohort(db, account, row.cohort_id, ANALYST)
    return row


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
    db.add(
        AuditRow(
            account=account.name,
            address=account.address,
            action=action,
            cohort_id=cohort.id if cohort else None,
            cohort=cohort.name if cohort else "",
            patient=patient,
            detail=detail,
        )
    )
