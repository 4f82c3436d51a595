"""Wakes an idle worker when a job is queued: in this process, or through Redis in any.

Workers also look at the queue every second, so a ring that is lost only delays a job.
"""

from threading import Semaphore

from coxian_app.logs import log

KEY = "coxian:jobs"
LOOK_EVERY_SECONDS = 1


class _LocalBell:
    def __init__(self) -> None:
        self._rings = Semaphore(0)

    def ring(self) -> None:
        self._rings.release()

    def wait(self) -> bool:
        return self._rings.acquire(timeout=LOOK_EVERY_SECONDS)


class _RedisBell(_LocalBell):
    """While Redis is away it behaves as the local bell."""

    def __init__(self, url: str) -> None:
        import redis

        super().__init__()
        self._away = redis.RedisError
        self._redis = redis.Redis.from_url(
            url, socket_connect_timeout=1, socket_timeout=LOOK_EVERY_SECONDS + 2
        )
        try:
            self._redis.ping()
        except redis.RedisError:
            log.warning("Redis does not answer. Until it does, jobs start up to a second later.")

    def ring(self) -> None:
        try:
            self._redis.lpush(KEY, 1)
            self._redis.ltrim(KEY, 0, 99)  # rings pile up while no worker listens
        except self._away:
            super().ring()

    def wait(self) -> bool:
        try:
            return self._redis.blpop([KEY], timeout=LOOK_EVERY_SECONDS) is not None
        except self._away:
            return super().wait()


_bell = _LocalBell()


def connect(redis_url: str) -> None:
    global _bell
    _bell = _RedisBell(redis_url) if redis_url else _LocalBell()


def ring() -> None:
    _bell.ring()


def wait() -> bool:
    """Return when the bell rings (True), or when it is time to look anyway (False)."""
    return _bell.wait()
