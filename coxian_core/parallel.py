"""Independent fits on every core. The kernels release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from coxian_core.spec import Progress

Task = TypeVar("Task")
Result = TypeVar("Result")


def on_all_cores(
    work: Callable[[Task], Result], tasks: Sequence[Task], progress: Progress, what: str
) -> list[Result]:
    """Results in the order of `tasks`. An error, or a cancel from `progress`, drops the rest."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    # A few long tasks run all at once, or cores would idle while the last one finishes.
    pool = ThreadPoolExecutor(len(tasks) if cores > 1 and 0 < len(tasks) <= 3 * cores else cores)
    try:
        results = []
        for result in pool.map(work, tasks):
            results.append(result)
            progress(len(results) / len(tasks), f"{what} {len(results):,} of {len(tasks):,}")
        return results
    finally:
        pool.shutdown(cancel_futures=True)
