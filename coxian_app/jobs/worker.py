"""Threads that start and watch jobs, and tidy up."""

import time
from collections.abc import Callable
from threading import Event, Thread

import pyarrow as pa

from coxian_app.jobs import bell, queue
from coxian_app.jobs.processes import Launcher
from coxian_app.jobs.running import attempt, run_next
from coxian_app.logs import log, report_fault
from coxian_app.store import purge, retention, scratch, uploads
from coxian_app.store.cache import CohortCache
from coxian_app.store.database import DiskFull, transaction

TIDY_EVERY_SECONDS = 4.0


class Worker:
    """Make it before any thread. With no job threads it only tidies, and is no worker."""

    def __init__(self, job_threads: int) -> None:
        self._job_threads = job_threads
        self._launcher = Launcher(attempt) if job_threads else None
        self._stopping = Event()
        self._threads = [
            Thread(target=self._repeat, args=[step], name="coxian-worker", daemon=True)
            for step in [self._tidy, *[self._work] * job_threads]
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Wait for the jobs in hand. A process may also just exit: its jobs are recovered."""
        self._stopping.set()
        for _ in range(self._job_threads):
            bell.ring()
        for thread in self._threads:
            thread.join()
        if self._launcher:
            self._launcher.close()

    def _repeat(self, step: Callable[[], None]) -> None:
        while not self._stopping.is_set():
            try:
                step()
                continue
            except DiskFull:
                log.error("The disk that holds the database is full.")
            except Exception as error:  # the database may be back in a moment
                report_fault(error)
            time.sleep(TIDY_EVERY_SECONDS)

    def _work(self) -> None:
        if not run_next(self._launcher):
            bell.wait()

    def _tidy(self) -> None:
        with transaction() as db:
            CohortCache.drop_stale(db)
            if self._job_threads:
                queue.note_worker(db)
            queue.recover(db)
            queue.remove_old(db)
        uploads.remove_unused()
        retention.remove_expired()
        scratch.remove_abandoned()
        purge.run_if_overdue()
        pa.system_memory_pool().release_unused()  # all that malloc holds free, so numpy's too
        self._stopping.wait(TIDY_EVERY_SECONDS)
