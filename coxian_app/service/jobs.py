"""Following and cancelling background work."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from coxian_app.jobs import queue
from coxian_app.service.access import (
    ANALYST,
    Account,
    Denied,
    as_id,
    record,
    require_cohort,
    require_role,
)
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow, Document, JobRow

NO_WORKER = (
    "No worker is running, so this cannot start. Ask your administrator to start "
    "'coxian worker'; it will then go ahead by itself."
)


@dataclass(frozen=True)
class JobStatus:
    id: str
    kind: str
    cohort_id: str | None
    params: Document
    state: str  # queued, running, done, failed or cancelled
    share: float
    step: str  # for a queued job, what it is waiting for
    result: Document | None
    error: str | None

    @property
    def active(self) -> bool:
        return self.state in queue.ACTIVE


def status(account: Account, job_id: str) -> JobStatus:
    with transaction() as db:
        return _status(db, _require_job(db, account, job_id))


def of_cohort(account: Account, cohort_id: str, kind: str) -> list[JobStatus]:
    """The last day's jobs of one kind, newest first: how a reloaded page finds its job."""
    with transaction() as db:
        require_cohort(db, account, cohort_id, ANALYST)
        chosen = select(JobRow).filter_by(cohort_id=cohort_id, kind=kind)
        return [_status(db, job) for job in db.scalars(chosen.order_by(JobRow.created_at.desc()))]


def cancel(account: Account, job_id: str) -> None:
    with transaction() as db:
        job = _require_job(db, account, job_id)
        queue.cancel(db, JobRow.id == job.id)
        cohort = db.get(CohortRow, job.cohort_id) if job.cohort_id else None
        record(db, account, "cancelled job", cohort, detail=job.kind)


def _require_job(db: Session, account: Account, job_id: str) -> JobRow:
    require_role(account, ANALYST)
    job = db.get(JobRow, as_id(job_id))
    if job is None or (job.cohort_id is None and job.account_id != account.id):
        raise Denied
    if job.cohort_id:
        require_cohort(db, account, job.cohort_id, ANALYST)
    return job


def _status(db: Session, job: JobRow) -> JobStatus:
    step = job.step or "Starting"
    if job.state in queue.ACTIVE and not queue.worker_is_alive(db):
        step = NO_WORKER
    elif job.state == queue.QUEUED and job.attempt:
        step = "Starting again after an interruption"
    elif job.state == queue.QUEUED and (now() - job.created_at).total_seconds() > 2:
        step = "Waiting for earlier work to finish"
    return JobStatus(
        job.id,
        job.kind,
        job.cohort_id,
        job.params,
        job.state,
        job.share,
        step,
        job.result,
        job.error,
    )
