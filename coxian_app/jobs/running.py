"""One attempt at one job."""

import time
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection

from sqlalchemy.exc import DBAPIError

from coxian_app.accounts.directory import as_account
from coxian_app.jobs import queue
from coxian_app.jobs.kinds import KINDS, Job
from coxian_app.jobs.processes import Launcher
from coxian_app.logs import log, report_fault
from coxian_app.store import cohorts
from coxian_app.store.database import DiskFull, transaction
from coxian_app.store.tables import AccountRow, JobRow
from coxian_core.data.spec import Progress, no_progress
from coxian_core.errors import InputError

HEARTBEAT_SECONDS = 0.25


def run_next(launcher: Launcher | None = None) -> bool:
    """Run the oldest waiting job to its end. False if none was waiting.

    Without a launcher of `attempt` it runs in this thread, unwatched: for a script.
    """
    with transaction() as db:
        job = queue.claim(db)
    if job and launcher:
        try:
            with launcher.process(job) as line:
                _watch(job, line)
        except (EOFError, ConnectionError):
            log.error("The process of job %s (%s) died. It will be recovered.", job.id, job.kind)
    elif job:
        attempt(job, no_progress)
    return job is not None


def attempt(job: JobRow, progress: Progress) -> None:
    """Do the work, and store its result or why it failed."""
    try:
        _run(job, progress)
    except BrokenProcessPool:  # a part was killed, as for memory, so the job is as good as killed
        log.error("A process of job %s (%s) died. It will be recovered.", job.id, job.kind)
    except Exception as error:
        with transaction() as db:
            if queue.report(db, job):  # or an erasure took its data away, which is no fault
                queue.report(db, job, state=queue.FAILED, error=_explain(error))


def _watch(job: JobRow, line: Connection) -> None:
    """Carry its progress to the database, until it ends or is no longer ours."""
    share, step = 0.0, "Starting"
    while True:
        beat = time.monotonic() + HEARTBEAT_SECONDS
        while (left := beat - time.monotonic()) > 0 and line.poll(left):
            if (message := line.recv()) is None:
                return
            share, step = message
        # The next beat may get through; if none does, the job is recovered.
        with suppress(DBAPIError, DiskFull), transaction() as db:
            if not queue.report(db, job, share=float(share), step=step):
                return


def _run(job: JobRow, progress: Progress) -> None:
    with transaction() as db:
        owner = db.get_one(AccountRow, job.account_id)
    if owner.disabled:
        raise InputError("The account that asked for this work has been disabled.")
    save = KINDS[job.kind](Job(as_account(owner), job.cohort_id, job.params), progress)
    with transaction() as db:
        if job.cohort_id:
            cohorts.lock(db, job.cohort_id)  # before the job's row, in the order erasure takes them
        if queue.report(db, job):
            queue.report(db, job, state=queue.DONE, share=1.0, step="", result=save(db))


def _explain(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The server ran out of memory. Use a smaller file, or tell your administrator."
    return report_fault(error)
