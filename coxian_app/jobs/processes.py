"""A process for each job, so that it can be ended at any instant, whatever it is doing.

A fork starts at once with all code loaded, but is not safe from a process that has threads. So a
spare copy is forked before the server has any, and jobs are forked from that. The standard
library's fork server would load everything afresh, and run `app.py` again in each job.
"""

import _thread
import gc
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from coxian_app.logs import log, report_fault
from coxian_app.store.database import engine

Work = Callable[[Any, Callable[..., None]], None]
"""Takes a task, and a function whose arguments reach the server. None follows the last."""


class Launcher:
    """Make it before starting any thread. Its processes all end when this one does."""

    def __init__(self, work: Work) -> None:
        self._requests, theirs = socket.socketpair()
        engine().dispose()  # an open SQLite file must not cross a fork
        with theirs:
            self._spare = _fork(lambda: self._serve(theirs, work))

    @contextmanager
    def process(self, task: object) -> Iterator[Connection]:
        """A line to a new process that does the task. Leaving ends it, and all that it started."""
        ours, theirs = Pipe()
        with ours:
            try:
                with theirs:
                    socket.send_fds(self._requests, [b"."], [theirs.fileno()])
            except ConnectionError:
                log.error("The process that starts jobs has gone, so this one is stopping too.")
                os.kill(os.getpid(), signal.SIGTERM)
                raise
            leader = ours.recv()
            try:
                ours.send(task)
                yield ours
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(leader, signal.SIGKILL)

    def close(self) -> None:
        self._requests.shutdown(socket.SHUT_WR)
        os.waitpid(self._spare, 0)
        self._requests.close()

    def _serve(self, requests: socket.socket, work: Work) -> None:
        self._requests.close()
        gc.freeze()  # or each job's first collection would copy all that is loaded
        signal.set_wakeup_fd(-1)  # gunicorn's, like the handlers
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the system then clears ended jobs away

        def start(descriptor: int) -> None:
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            _lead(Connection(descriptor), work)

        while received := socket.recv_fds(requests, 1, 1)[1]:
            _fork(lambda: start(received[0]))
            os.close(received[0])


def _lead(line: Connection, work: Work) -> None:
    def leave_with_server() -> None:
        line.poll(None)  # nothing more is sent, so this is the line closing
        os.killpg(0, signal.SIGKILL)

    line.send(os.getpid())
    task = line.recv()
    # `threading` does not count this thread, which holds no lock, so the job may itself fork.
    _thread.start_new_thread(leave_with_server, ())
    work(task, lambda *message: line.send(message))
    line.send(None)


def _fork(work: Callable[[], None]) -> int:
    """The id of a copy of this process that leads its own group, does the work and ends."""
    if child := os.fork():
        return child
    try:
        os.setsid()
        work()
    except Exception as error:
        report_fault(error)
    finally:
        os._exit(0)
