"""Seconds from Cancel until the next job has run, for every kind of job, on simulated cohorts.

One job runs at a time, so the next cannot start until the first one's processes are killed. Each
job is first timed, and then cancelled at even moments of that time, and just before its end.

    python benchmarks/cancel.py [--patients N] [--moments N] [--longest SECONDS] [--only WORD]
"""

import argparse
import io
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numba
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from shapes import many_markers
from support import installations
from support.monthly import MAPPING, Unit

from coxian_app import installation
from coxian_app.accounts.account import Account
from coxian_app.jobs import queue
from coxian_app.jobs.kinds import KINDS, Save
from coxian_app.jobs.worker import Worker
from coxian_app.service import bootstraps, feeds, fits, imports, jobs, validation
from coxian_app.settings import Settings
from coxian_app.store.database import transaction
from coxian_app.store.tables import JobRow
from coxian_core import ModelSpec
from coxian_core.data.spec import METHODS
from coxian_core.phase_type.likelihood import climb
from coxian_core.transplant.simulate import LIVER, simulated_cohort

Start = Callable[[], str]  # queues a job, and gives its id


def compiling(*_: object) -> Save:
    """As a job would that met a kernel for the first time."""
    for _ in range(20):
        numba.njit(climb.py_func).compile(climb.signatures[0])  # type: ignore[attr-defined]
    return lambda db: {}


def queued(account: Account, kind: str) -> str:
    with transaction() as db:
        return queue.add(db, kind, account.id, None, {}).id


def awaited(account: Account, job_id: str, longest: float = np.inf) -> jobs.JobStatus:
    deadline = time.monotonic() + longest
    while (status := jobs.status(account, job_id)).active and time.monotonic() < deadline:
        time.sleep(0.02)
    if status.error:
        raise RuntimeError(status.error)
    return status


def settle(account: Account) -> None:
    """End whatever is under way, such as the check that follows a fit."""
    with transaction() as db:
        queue.cancel(db, JobRow.account_id == account.id)
    awaited(account, queued(account, "nothing"))


def import_step(account: Account, content: bytes, steps: int, cohort_id: str | None) -> str:
    """The job of an import's first, second or third step."""
    upload = imports.receive(account, io.BytesIO(content), "unit.csv", len(content), cohort_id)
    imports.begin(account, upload, None, cohort_id)
    for step in range(1, steps):
        awaited(account, job_of(account, upload))
        if step == 1:
            form = imports.draft(account, upload).form
            imports.confirm(account, upload, form, upload, True)
        else:
            imports.save(account, upload)
    return job_of(account, upload)


def job_of(account: Account, upload: str) -> str:
    job = imports.draft(account, upload).job
    return job.id if job else queued(account, "nothing")


def every_job(account: Account, size: int) -> Iterator[tuple[str, Start]]:
    yield "Compiling", partial(queued, account, "compiling")
    unit = Unit(size, gap=120, recovery=1e-9)
    large = installations.add_cohort(unit.cohort("2024-12-31"), "Large")
    listed = installations.add_cohort(simulated_cohort(size, 0, LIVER), "Listed")
    for method in METHODS:
        cohort_id, marker = (listed, "marker") if method == "transplant" else (large, "Hb")
        spec = ModelSpec((marker,), method=method)
        yield f"Fit, {method}", partial(fits.start, account, cohort_id, spec, "")
    wide = many_markers(40)
    wide_id, spec = installations.add_cohort(wide, "Wide"), ModelSpec(tuple(wide.markers))
    yield "Fit, 40 markers", partial(fits.start, account, wide_id, spec, "")

    made = awaited(account, fits.start(account, large, ModelSpec(("Hb",)), "")).result or {}
    settle(account)
    yield "Validation", partial(validation.start, account, made["fit_id"], large)
    yield "Bootstrap", partial(bootstraps.start, account, made["fit_id"], 1000)

    first, later = (unit.table(day).to_csv(index=False) for day in ("2024-10-31", "2024-11-30"))
    for steps, name in enumerate(("read", "check", "save"), 1):
        yield f"Import, {name}", partial(import_step, account, first.encode(), steps, None)

    def update(steps: int) -> str:
        name, sent = str(time.monotonic()), first.encode()
        file = feeds.Sent(io.BytesIO(sent), "unit.csv", len(sent))
        feeds.found(feeds.SCHEDULER, name, [file], MAPPING, simulated=True)
        installations.grant_to_all(cohort_id := feeds.cohort_named(feeds.SCHEDULER, name)[0])
        return import_step(account, later.encode(), steps, cohort_id)

    yield "Update, check", partial(update, 2)
    yield "Update, save", partial(update, 3)


def measure(account: Account, start: Start, moments: int, longest: float) -> str:
    job_id, began = start(), time.monotonic()
    cut, length = awaited(account, job_id, longest).active, time.monotonic() - began
    settle(account)
    delays, late = [], 0
    for share in [*(np.arange(moments) + 0.5) / moments, 0.95]:
        job_id = start()
        time.sleep(share * length)
        pressed = time.monotonic()
        jobs.cancel(account, job_id)
        late += jobs.status(account, job_id).state != queue.CANCELLED
        settle(account)
        delays.append(time.monotonic() - pressed)
    return f"{'over ' * cut}{length:.1f} | {np.median(delays):.2f} | {max(delays):.2f} | {late}"


def main() -> None:
    parser = argparse.ArgumentParser(description="How soon Cancel frees a worker.")
    parser.add_argument("--patients", type=int, default=100_000)
    parser.add_argument("--moments", type=int, default=5)
    parser.add_argument("--longest", type=float, default=15, help="seconds of a job to cover")
    parser.add_argument("--only", default="", help="jobs with this word in their name")
    args = parser.parse_args()
    KINDS.update(compiling=compiling, nothing=lambda job, progress: lambda db: {})
    with tempfile.TemporaryDirectory() as folder:
        installation.prepare(Settings(data_dir=Path(folder), demo=False))
        worker, analyst = Worker(job_threads=1), installations.add_accounts().analyst
        worker.start()
        print("Job | Its length, s | Median, s | Worst, s | Finished before the cancel")
        for name, start in every_job(analyst, args.patients):
            if args.only in name:
                print(name, "|", measure(analyst, start, args.moments, args.longest), flush=True)
        worker.stop()


if __name__ == "__main__":
    main()
