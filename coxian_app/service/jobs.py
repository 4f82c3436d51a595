"""Following and cancelling background work."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from coxian_app.jobs import queue
from coxian_app.service.access import (
    ANALYST,
    Account,
    Denied,
    Erased,
    record,
    require_cohort,
    require_fit,
    require_job,
)
from coxian_app.store import cohorts
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow, Document, FitRow, JobRow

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
    own: bool  # started by the account that asks, which alone may cancel it

    @property
    def active(self) -> bool:
        return self.state in queue.ACTIVE


def status(account: Account, job_id: str) -> JobStatus:
    with transaction() as db:
        try:
            return _status(db, account, require_job(db, account, job_id))
        except Erased as ended:  # as a failure, so that the page keeps its form
            return JobStatus(job_id, "", None, {}, queue.FAILED, 0.0, "", None, str(ended), False)


def latest(account: Account, cohort_id: str, kind: str) -> JobStatus | None:
    """The account's own newest job of one kind in a cohort: how a reloaded page finds its job."""
    with transaction() as db:
        require_cohort(db, account, cohort_id, ANALYST)
        own = _newest_first(db, cohort_id=cohort_id, kind=kind, account_id=account.id)
        return _status(db, account, own[0]) if own else None


def of_fit(account: Account, fit_id: str) -> list[JobStatus]:
    """Everyone's recent work on one fit, newest first."""
    with transaction() as db:
        _, fit = require_fit(db, account, fit_id, ANALYST)
        return [_status(db, account, job) for job in working_on(db, fit)]


def latest_of_fit(account: Account, fit_id: str, kind: str) -> JobStatus | None:
    return next((job for job in of_fit(account, fit_id) if job.kind == kind), None)


def working_on(db: Session, fit: FitRow) -> list[JobRow]:
    """For other services, inside the transaction of `require_fit`."""
    every = _newest_first(db, cohort_id=fit.cohort_id)
    return [job for job in every if job.params.get("fit_id") == fit.id]


def start_once(db: Session, kind: str, account: Account, cohort_id: str, params: Document) -> str:
    """For other services. A second click, or a second tab, gets the job that is under way."""
    cohorts.lock(db, cohort_id)
    for job in _newest_first(db, cohort_id=cohort_id, kind=kind, account_id=account.id):
        if job.state in queue.ACTIVE and job.params == as_stored(params):
            return job.id
    return queue.add(db, kind, account.id, cohort_id, params).id


def as_stored(document: Document) -> Document:
    """With its tuples as lists, to compare it with one from the store."""
    return json.loads(json.dumps(document))


def cancel(account: Account, job_id: str) -> None:
    with transaction() as db:
        job = require_job(db, account, job_id)
        if job.account_id != account.id:
            raise Denied("Only the person who started this work can cancel it.")
        queue.cancel(db, JobRow.id == job.id)
        cohort = db.get(CohortRow, job.cohort_id) if job.cohort_id else None
        record(db, account, "cancelled job", cohort, detail=job.kind)


def _newest_first(db: Session, **matching: str) -> Sequence[JobRow]:
    chosen = select(JobRow).filter_by(**matching)
    return db.scalars(chosen.order_by(JobRow.created_at.desc())).all()


def _status(db: Session, account: Account, job: JobRow) -> JobStatus:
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
        job.account_id == account.id,
    )
