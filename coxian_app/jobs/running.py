"""One attempt at one job."""

from threading import Event, Thread

from sqlalchemy.exc import DBAPIError

from coxian_app.accounts.directory import as_account
from coxian_app.jobs import queue
from coxian_app.jobs.kinds import KINDS, Job
from coxian_app.logs import log, report_fault
from coxian_app.store import cohorts
from coxian_app.store.database import DiskFull, transaction
from coxian_app.store.tables import AccountRow, JobRow
from coxian_core.errors import InputError

HEARTBEAT_SECONDS = 0.3


class Cancelled(BaseException):
    """Not an `Exception`, so that work which counts its failures does not swallow it."""


class _Attempt:
    """Progress is only noted in memory. The heartbeat carries it to the database."""

    def __init__(self, job: JobRow) -> None:
        self.job = job
        self.latest = (0.0, "Starting")
        self.cancelled = False
        self.ended = Event()

    def progress(self, share: float, step: str) -> None:
        if self.cancelled:
            raise Cancelled
        self.latest = (share, step)

    def beat(self) -> None:
        while not self.ended.wait(HEARTBEAT_SECONDS):
            share, step = self.latest
            try:
                with transaction() as db:
                    held = queue.report(db, self.job, share=float(share), step=step)
            except (DBAPIError, DiskFull):
                continue  # the next beat may get through; if none does, the job is recovered
            if not held:
                self.cancelled = True
                return


def run_next() -> bool:
    """Run the oldest waiting job to its end. False if none was waiting."""
    with transaction() as db:
        job = queue.claim(db)
    if job is None:
        return False
    attempt = _Attempt(job)
    heart = Thread(target=attempt.beat, name="coxian-heartbeat", daemon=True)
    heart.start()
    try:
        _run(attempt)
    except Cancelled:
        log.info("Job %s (%s) was cancelled.", job.id, job.kind)
    except Exception as error:
        with transaction() as db:
            if queue.report(db, job):  # or an erasure took its data away, which is no fault
                queue.report(db, job, state=queue.FAILED, error=_explain(error))
    finally:
        attempt.ended.set()
        heart.join()
    return True


def _run(attempt: _Attempt) -> None:
    job = attempt.job
    with transaction() as db:
        owner = db.get_one(AccountRow, job.account_id)
    if owner.disabled:
        raise InputError("The account that asked for this work has been disabled.")
    save = KINDS[job.kind](Job(as_account(owner), job.cohort_id, job.params), attempt.progress)
    with transaction() as db:
        if job.cohort_id:
            cohorts.lock(db, job.cohort_id)  # before the job's row, in the order erasure takes them
        if not queue.report(db, job):
            raise Cancelled
        queue.report(db, job, state=queue.DONE, share=1.0, step="", result=save(db))


def _explain(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The server ran out of memory. Use a smaller file, or tell your administrator."
    return report_fault(error)
