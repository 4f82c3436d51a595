"""Wakes this process's idle workers when it queues a job. Others find it within a second."""

from threading import Semaphore

LOOK_EVERY_SECONDS = 1

_rings = Semaphore(0)


def ring() -> None:
    _rings.release()


def wait() -> None:
    """Return when the bell rings, or when it is time to look anyway."""
    _rings.acquire(timeout=LOOK_EVERY_SECONDS)
