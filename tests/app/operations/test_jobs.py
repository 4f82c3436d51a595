import fcntl
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest
from sqlalchemy import update
from support.processes import environment, running, wait_for

from coxian_app.jobs import queue
from coxian_app.jobs.kinds import KINDS
from coxian_app.jobs.running import run_next
from coxian_app.jobs.worker import Worker
from coxian_app.service import jobs
from coxian_app.store import cohorts
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import JobRow
from coxian_core.data.spec import no_progress
from coxian_core.errors import InputError
from coxian_core.numerics.parallel import on_all_cores

# A worker that reaches a chosen point in a job and waits there to be killed.
DOOMED_WORKER = """
import signal, sys
from coxian_app.jobs.kinds import job_kind
from coxian_app.jobs.processes import Launcher
from coxian_app.jobs.running import attempt, run_next
from coxian_app.settings import Settings
from coxian_app.store import cohorts, database

def hang_if(point):
    if point == sys.argv[1]:
        print("waiting", flush=True)
        signal.pause()

@job_kind("test")
def run(job, progress):
    hang_if("working")
    def save(db):
        cohorts.add(db, "half written", by="")
        hang_if("saving")
    return save

database.connect(Settings.from_environment())
run_next(Launcher(attempt))
"""


def save_a_cohort(db):
    return {"name": cohorts.add(db, "made", by="").name}


def stored():
    with transaction() as db:
        return [cohort.name for cohort in cohorts.every(db)]


def let_silence_pass():
    with transaction() as db:
        db.execute(update(JobRow).values(heartbeat_at=now() - 2 * queue.SILENCE))
        queue.recover(db)


@pytest.fixture
def start(accounts, monkeypatch):
    """Queues a job that runs this function, and gives a function that returns its status."""

    def queued(run=lambda job, progress: save_a_cohort):
        monkeypatch.setitem(KINDS, "test", run)
        with transaction() as db:
            job = queue.add(db, "test", accounts.analyst.id, None, {"size": 3})
        return lambda: jobs.status(accounts.analyst, job.id)

    return queued


def test_a_worker_reports_progress_and_stores_the_result(start, tmp_path):
    may_finish = tmp_path / "may finish"

    def run(job, progress):
        progress(0.25, f"{job.account.name} asked for {job.params['size']}")
        wait_for(may_finish.exists)
        return save_a_cohort

    status = start(run)
    assert status().step == jobs.NO_WORKER
    worker = Worker(job_threads=2)
    worker.start()
    try:
        wait_for(lambda: (status().share, status().step) == (0.25, "analyst asked for 3"))
        assert stored() == []
    finally:
        may_finish.touch()
        worker.stop()
    assert (status().state, status().result, stored()) == ("done", {"name": "made"}, ["made"])


def test_each_job_is_taken_by_one_worker(start):
    for _ in range(8):
        start()
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: run_next(), range(16))) == 8
    assert stored() == ["made"] * 8


@pytest.fixture
def stuck(start, tmp_path):
    """A job that never reports, on every core, and a function that says if any of it lives."""
    lock = tmp_path / "lock"

    def spin(_):
        (tmp_path / "spinning").write_text(str(os.getpid()))
        sum(range(10**15))  # no thread or signal handler can interrupt this

    def run(job, progress):
        with lock.open("w") as held:
            fcntl.flock(held, fcntl.LOCK_EX)  # its forks inherit this
            on_all_cores(spin, [1, 2], no_progress, "")

    def lives():
        with lock.open() as tried, suppress(BlockingIOError):
            fcntl.flock(tried, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return False
        return True

    status, other = start(run), tmp_path / "spinning"
    KINDS["next"] = lambda job, progress: save_a_cohort
    worker = Worker(job_threads=1)
    del KINDS["next"]
    worker.start()
    part = int(wait_for(lambda: other.exists() and other.read_text()))
    leader = os.getpgid(part)
    assert lives()
    yield SimpleNamespace(status=status, lives=lives, leader=leader, part=part)
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
    worker.stop()


def run_another(account):
    with transaction() as db:
        queue.add(db, "next", account.id, None, {})
    wait_for(stored)


def test_cancelling_ends_all_of_a_job_that_never_looks_up(stuck, accounts):
    jobs.cancel(accounts.analyst, stuck.status().id)
    wait_for(lambda: not stuck.lives())
    run_another(accounts.analyst)
    assert (stuck.status().state, stuck.status().error) == ("cancelled", None)


@pytest.mark.parametrize("whole", [True, False])
def test_a_job_that_is_killed_leaves_the_worker_and_is_queued_again(stuck, accounts, caplog, whole):
    os.kill(-stuck.leader if whole else stuck.part, signal.SIGKILL)
    run_another(accounts.analyst)
    assert "died" in caplog.text or not whole  # a part is reported from the job's own process
    with transaction() as db:
        db.execute(update(JobRow).values(heartbeat_at=now() - 2 * queue.SILENCE))
        queue.recover(db)
        assert db.get(JobRow, stuck.status().id).state == "queued"
        queue.cancel(db, JobRow.state == "queued")


def test_a_job_cancelled_at_the_last_moment_stores_nothing(start):
    status = start(lambda job, progress: jobs.cancel(job.account, status().id) or save_a_cohort)
    run_next()
    assert (status().state, stored()) == ("cancelled", [])


@pytest.mark.parametrize(("error", "shown"), [(InputError, "MRN-7"), (KeyError, "the reference")])
def test_a_failure_is_reported_stores_nothing_and_logs_no_patient(start, caplog, error, shown):
    patient = "MRN-7"

    def save(db):
        save_a_cohort(db)
        raise error(patient)

    status = start(lambda job, progress: save)
    run_next()
    assert (status().state, stored()) == ("failed", [])
    assert shown in status().error
    assert patient not in caplog.text
    assert ("KeyError" in caplog.text) == (error is KeyError)


@pytest.mark.parametrize("point", ["working", "saving"])
def test_a_killed_workers_job_is_run_again_with_nothing_half_written(start, shared, point):
    status = start()
    command = [sys.executable, "-c", DOOMED_WORKER, point]
    with running(command, "waiting", env=environment(**shared)):
        assert status().state == "running"
    assert not run_next()
    let_silence_pass()
    assert run_next()
    assert (status().state, stored()) == ("done", ["made"])


def test_a_worker_taken_for_dead_cannot_store_a_second_result(start):
    def stall(job, progress):
        KINDS["test"] = lambda job, progress: save_a_cohort
        let_silence_pass()
        assert run_next()
        return save_a_cohort

    status = start(stall)
    run_next()
    assert (status().state, stored()) == ("done", ["made"])


def test_a_job_that_keeps_killing_workers_fails(start):
    status = start()
    for _ in range(queue.MOST_ATTEMPTS):
        with transaction() as db:
            assert queue.claim(db)
        let_silence_pass()
    assert status().state == "failed"
    assert "stopped 3 times" in status().error
