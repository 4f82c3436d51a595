"""A job's life: queued, running, then done, failed or cancelled."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, delete, event, select, update
from sqlalchemy.orm import Session

from coxian_app.jobs import bell
from coxian_app.store import facts
from coxian_app.store.columns import now
from coxian_app.store.database import changed
from coxian_app.store.tables import Document, JobRow

QUEUED, RUNNING, DONE, FAILED, CANCELLED = "queued", "running", "done", "failed", "cancelled"
ACTIVE = (QUEUED, RUNNING)

SILENCE = timedelta(seconds=20)  # a worker that has not been heard for this long is taken as dead
MOST_ATTEMPTS = 3
KEPT_FOR = timedelta(days=1)
WORKER_SEEN = "worker seen at"


def add(db: Session, kind: str, account_id: str, cohort_id: str | None, params: Document) -> JobRow:
    job = JobRow(kind=kind, account_id=account_id, cohort_id=cohort_id, params=params, state=QUEUED)
    db.add(job)
    db.flush()
    event.listen(db, "after_commit", lambda _: bell.ring(), once=True)
    return job


def claim(db: Session) -> JobRow | None:
    """Take the oldest waiting job. Of two workers that race, one gets it."""
    waiting = select(JobRow.id).filter_by(state=QUEUED).order_by(JobRow.created_at)
    for job_id in db.scalars(waiting).all():
        taken = update(JobRow).filter_by(id=job_id, state=QUEUED)
        taken = taken.values(state=RUNNING, attempt=JobRow.attempt + 1, heartbeat_at=now())
        if changed(db, taken):
            return db.get(JobRow, job_id)
    return None


def report(db: Session, job: JobRow, **values: Any) -> bool:
    """Update a job that this attempt still holds. False if it was cancelled or given away."""
    held = update(JobRow).filter_by(id=job.id, attempt=job.attempt, state=RUNNING)
    return bool(changed(db, held.values(heartbeat_at=now(), **values)))


def cancel(db: Session, which: ColumnElement[bool]) -> None:
    """It holds at once: the job can no longer store a result, and its next heartbeat ends it."""
    db.execute(update(JobRow).where(which, JobRow.state.in_(ACTIVE)).values(state=CANCELLED))


def recover(db: Session) -> None:
    """Queue again the jobs of workers that died, or fail them if that keeps happening."""
    orphans = update(JobRow).where(JobRow.state == RUNNING, JobRow.heartbeat_at < now() - SILENCE)
    db.execute(
        orphans.where(JobRow.attempt >= MOST_ATTEMPTS).values(
            state=FAILED,
            error=f"The server stopped {MOST_ATTEMPTS} times during this work, and nothing was "
            "saved. It may be short of memory or disk space: tell your administrator.",
        )
    )
    db.execute(orphans.values(state=QUEUED, share=0.0, step=""))


def remove_old(db: Session) -> None:
    """Their messages and results may quote patients, so finished jobs are not kept."""
    old = delete(JobRow).where(JobRow.state.not_in(ACTIVE), JobRow.created_at < now() - KEPT_FOR)
    db.execute(old.where(JobRow.heartbeat_at.is_(None) | (JobRow.heartbeat_at < now() - KEPT_FOR)))


def note_worker(db: Session) -> None:
    facts.write(db, WORKER_SEEN, now().isoformat())


def worker_is_alive(db: Session) -> bool:
    seen = facts.read(db, WORKER_SEEN)
    return seen is not None and now() - datetime.fromisoformat(seen) < SILENCE
