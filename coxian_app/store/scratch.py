"""Temporary copies of patient data, which must not outlive a process that is killed."""

import errno
import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from coxian_app.store.database import DiskFull

PREFIX = "coxian-scratch-"
JUST_MADE_SECONDS = 5  # a folder exists for an instant before it is locked


@contextmanager
def folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder, locked while in use and deleted on leaving."""
    try:
        with tempfile.TemporaryDirectory(prefix=PREFIX, dir=parent) as name, _locked(Path(name)):
            yield Path(name)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull from error
        raise


@contextmanager
def unattended_folder(parent: Path | None = None) -> Iterator[Path]:
    """For a command, after which no worker may tidy up.

    A small process outlives a killed command and deletes the folder. What a power cut leaves
    goes with the next command.
    """
    remove_abandoned(parent)
    with folder(parent) as path:
        sweep = ["/bin/sh", "-c", 'read -r finished || command -p rm -rf -- "$0"', str(path)]
        with subprocess.Popen(sweep, stdin=subprocess.PIPE, start_new_session=True) as sweeper:
            try:
                yield path
            finally:
                sweeper.communicate(b"\n")


def remove_abandoned(parent: Path | None = None) -> None:
    for path in Path(parent or tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(BlockingIOError, FileNotFoundError, PermissionError):
            if any(path.iterdir()) or time.time() - path.stat().st_mtime > JUST_MADE_SECONDS:
                with _locked(path):
                    shutil.rmtree(path)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The system releases the lock when its holder dies."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
