"""Independent fits on every core."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from typing import Any, TypeVar

import loky

from coxian_core.data.spec import Progress
from coxian_core.numerics.threads import cpu_seconds

Task = TypeVar("Task")
Result = TypeVar("Result")

LARGEST_BATCH = 8  # a hand-over costs a millisecond, but larger batches make progress jerky
WORTH_A_START = 3.0  # CPU seconds of work left, for workers that must import everything afresh
# Bytes for all the workers together, and about what one needs to refit: a part for each result.
MEMORY, PER_WORKER, PER_RESULT = 1_000_000_000, 30_000_000, 200

_work: Callable[[Any], Any]  # set in each worker process


def on_all_cores(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    progress: Progress,
    what: str,
    cohort_results: int = 0,
) -> list[Result]:
    """Results in the order of `tasks`. An error, or a cancel from `progress`, stops the rest.

    `work` runs in other processes, so it must act only through what it returns. Each copies
    the cohort, so the more results that has, the fewer are started, down to two.
    """
    results: list[Result] = []
    reported = 0.0

    def report() -> None:
        nonlocal reported
        if len(results) == len(tasks) or time.monotonic() - reported > 0.4:
            reported = time.monotonic()
            progress(len(results) / len(tasks), f"{what} {len(results):,} of {len(tasks):,}")

    most = max(2, MEMORY // (PER_WORKER + PER_RESULT * cohort_results))
    cores = min(loky.cpu_count(), most)
    shared = min(cores, len(tasks)) > 1 and not multiprocessing.parent_process()
    # A fork starts at once, but another thread could be holding a lock that the copy never frees.
    alone = sys.platform == "linux" and threading.active_count() == 1
    if not (shared and alone):
        began = cpu_seconds()
        for done, task in enumerate(tasks, start=1):
            results.append(work(task))
            report()
            if shared and (cpu_seconds() - began) * (len(tasks) / done - 1) > WORTH_A_START:
                break
        else:
            return results

    left = tasks[len(results) :]
    # With few tasks, extra workers share out the remainder, or cores would idle at the end.
    spare = len(left) % cores if len(left) < 4 * cores else 0
    pool = loky.ProcessPoolExecutor(
        min(len(left), cores + spare, most),
        context=multiprocessing.get_context("fork") if alone else None,
        initializer=_start_worker,
        initargs=(work, os.getpid()),
    )
    try:
        size = max(1, min(LARGEST_BATCH, len(left) // (25 * cores)))
        batches = [left[first : first + size] for first in range(0, len(left), size)]
        for future in [pool.submit(_run, batch) for batch in batches]:
            while wait([future], timeout=0.5).not_done:
                report()
            results += future.result()
            report()
        return results
    finally:
        pool.shutdown(kill_workers=len(results) < len(tasks))


def _start_worker(work: Callable[[Any], Any], parent: int) -> None:
    global _work
    _work = work
    sys.stderr = sys.__stderr__  # loky stops a worker whose stream was redirected to no file
    gc.freeze()  # or each collection would walk, and copy, all that the parent had loaded
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _run(batch: Sequence[Any]) -> list[Any]:
    return [_work(task) for task in batch]
