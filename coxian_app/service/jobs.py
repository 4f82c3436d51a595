"""Following and cancelling background work."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from coxian_app.jobs import queue
from coxian_app.service.access import (
    ANALYST,
    Account,
    record,
    require_cohort,
    require_fit,
    require_job,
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
        return _status(db, require_job(db, account, job_id))


def latest(account: Account, cohort_id: str, kind: str) -> JobStatus | None:
    """The cohort's newest job of one kind: how a reloaded page finds its job."""
    with transaction() as db:
        require_cohort(db, account, cohort_id, ANALYST)
        return next((_status(db, job) for job in _newest_first(db, cohort_id, kind)), None)


def latest_of_fit(account: Account, fit_id: str, kind: str) -> JobStatus | None:
    """As `latest`, among the jobs that work on one fit."""
    with transaction() as db:
        cohort, fit = require_fit(db, account, fit_id, ANALYST)
        own = (job for job in _newest_first(db, cohort.id, kind) if job.params["fit_id"] == fit.id)
        return next((_status(db, job) for job in own), None)


def cancel(account: Account, job_id: str) -> None:
    with transaction() as db:
        job = require_job(db, account, job_id)
        queue.cancel(db, JobRow.id == job.id)
        cohort = db.get(CohortRow, job.cohort_id) if job.cohort_id else None
        record(db, account, "cancelled job", cohort, detail=job.kind)


def _newest_first(db: Session, cohort_id: str, kind: str) -> Sequence[JobRow]:
    chosen = select(JobRow).filter_by(cohort_id=cohort_id, kind=kind)
    return db.scalars(chosen.order_by(JobRow.created_at.desc())).all()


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
