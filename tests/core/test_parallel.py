"""Work spread over processes and threads."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time

import pytest

from coxian_core import InputError
from coxian_core.data.spec import no_progress
from coxian_core.numerics.parallel import on_all_cores
from coxian_core.numerics.threads import cpu_seconds, in_threads


@pytest.fixture(autouse=True)
def always_shared(monkeypatch):
    monkeypatch.setattr("coxian_core.numerics.parallel.WORTH_A_START", 0)


@pytest.mark.parametrize(("worth", "here"), [(60, [True] * 4), (0, [True, False, False, False])])
def test_beside_a_thread_only_long_work_starts_workers(worth, here, monkeypatch):
    monkeypatch.setattr("coxian_core.numerics.parallel.WORTH_A_START", worth)
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    monkeypatch.setattr(threading, "active_count", lambda: 2)
    found = on_all_cores(lambda _: os.getpid(), range(4), no_progress, "Fold")
    assert [process == os.getpid() for process in found] == here


def test_results_keep_their_order_and_progress_ends_at_one():
    steps, offset = [], 10
    found = on_all_cores(lambda n: n + offset, range(7), lambda *step: steps.append(step), "Fold")
    assert found == list(range(10, 17))
    assert steps[-1] == (1.0, "Fold 7 of 7")


@pytest.mark.parametrize(("results", "workers"), [(1000, 5), (1_000_000, 4), (50_000_000, 2)])
def test_a_large_cohort_gets_fewer_workers_than_cores(results, workers, monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 32)
    seen = []
    watch = lambda *step: seen.append(len(multiprocessing.active_children()))  # noqa: E731
    monkeypatch.setattr(threading, "active_count", lambda: 1)  # so that they are forked
    assert on_all_cores(abs, range(5), watch, "Fold", results) == list(range(5))
    assert max(seen) == workers


def test_a_program_may_redirect_its_standard_error():
    program = """
import contextlib, io
from coxian_core.numerics.parallel import on_all_cores
with contextlib.redirect_stderr(io.StringIO()):
    print(on_all_cores(abs, [-1, -2], lambda *step: None, "Fold"))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "[1, 2]\n"


def test_an_error_reaches_the_caller():
    def refuse(task):
        if task:
            raise InputError("Too few events.")

    with pytest.raises(InputError, match="Too few events"):
        on_all_cores(refuse, range(4), no_progress, "Fold")


def test_a_cancel_leaves_no_worker_behind():
    def cancel(share, step):
        if multiprocessing.active_children():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        on_all_cores(time.sleep, [0, 600, 600], cancel, "Fold")
    assert not multiprocessing.active_children()


def test_threads_keep_the_order_and_their_time_is_counted():
    def spend(task):
        began = time.thread_time()
        sum(range(200_000))
        return task, time.thread_time() - began

    before, threads = cpu_seconds(), threading.active_count()
    tasks, seconds = zip(*in_threads(spend, range(6)), strict=True)
    assert tasks == tuple(range(6))
    assert cpu_seconds() - before >= sum(seconds)
    assert threading.active_count() <= threads
