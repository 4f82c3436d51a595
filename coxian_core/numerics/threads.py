"""One kernel's work on every core, and a clock that counts it. Kernels release the GIL."""

import multiprocessing
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import loky
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_lent = threading.local()  # CPU seconds that other threads have spent on this thread's work


def cpu_seconds() -> float:
    """This thread's own, and those of its `in_threads`. A server's other threads do not count."""
    return time.thread_time() + getattr(_lent, "seconds", 0.0)


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Results in the order of `tasks`. No thread outlives the call, so a later fork is safe."""
    if min(_cores(), len(tasks)) < 2 or multiprocessing.parent_process():
        return [work(task) for task in tasks]

    def timed(task: Task) -> tuple[Result, float]:
        began = time.thread_time()
        return work(task), time.thread_time() - began

    with ThreadPoolExecutor(_cores()) as pool:
        results, seconds = zip(*pool.map(timed, tasks), strict=True)
    _lent.seconds = getattr(_lent, "seconds", 0.0) + sum(seconds)
    return list(results)


def one_blas_thread() -> AbstractContextManager:
    """Our matrices are small, so BLAS threads only contend: on a busy machine, fourfold."""
    return _libraries().limit(limits=1, user_api="blas")


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _cores() -> int:
    return loky.cpu_count()
