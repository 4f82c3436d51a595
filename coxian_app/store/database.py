"""The connection to the installation's database, and transactions on it."""

import fcntl
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlalchemy.orm import Session

from coxian_app.settings import Settings
from coxian_app.store.migrations import upgrade
from coxian_core.errors import InputError

FILE_NAME = "coxian.sqlite"
DISK_FULL = (
    "The server's disk is full, so this was not saved. Everything saved before is safe. "
    "Ask your administrator to free some space, then try again."
)
POSTGRESQL_DISK_FULL = "53100"
RESERVE_BYTES = 20 * 2**20
SQLITE_PRAGMAS = (
    "foreign_keys=ON",
    "secure_delete=ON",  # deleted rows are overwritten
    "synchronous=FULL",  # a commit survives a power cut
    f"journal_size_limit={16 * 2**20}",  # the journal shrinks again after a large write
)

_engine: Engine | None = None


class DiskFull(InputError):
    def __init__(self) -> None:
        super().__init__(DISK_FULL)


def connect(settings: Settings) -> None:
    """Open the database for this whole process, creating or upgrading it as needed."""
    global _engine
    disconnect()
    if settings.database_url:
        opened = _postgresql_engine(settings.database_url)
    else:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        opened = sqlite_engine(settings.data_dir / FILE_NAME)
    try:
        with reporting_full_disk():
            if opened.name == "sqlite":
                _set_up_file(opened)
            upgrade(opened)
    except DBAPIError as error:
        opened.dispose()
        raise InputError(
            f"The database {opened.url} cannot be opened: {str(error.orig).splitlines()[0]}. "
            "Check COXIAN_DATABASE_URL or the data directory."
        ) from error
    _engine = opened


def connect_to_existing(settings: Settings) -> None:
    """As `connect`, but a mistyped data directory is refused instead of created."""
    if not settings.database_url and not (settings.data_dir / FILE_NAME).exists():
        raise InputError(f"There is no installation in '{settings.data_dir}'. Check --data-dir.")
    connect(settings)


def disconnect() -> None:
    global _engine
    if _engine is not None:
        _engine.dispose()
    _engine = None


def engine() -> Engine:
    if _engine is None:
        raise RuntimeError("Call connect() first.")
    return _engine


@contextmanager
def transaction() -> Iterator[Session]:
    """Commit on leaving, or roll back on an error.

    Reads take no lock. SQLite has one writer at a time, so do slow work before the first write.
    """
    with reporting_full_disk(), Session(engine(), expire_on_commit=False) as db, db.begin():
        yield db


@contextmanager
def reporting_full_disk() -> Iterator[None]:
    """Turn either database's report of a full disk into a message for the user."""
    try:
        yield
    except OperationalError as error:
        if (
            getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            or getattr(error.orig, "sqlstate", None) == POSTGRESQL_DISK_FULL
        ):
            raise DiskFull from error
        raise


def require_room() -> None:
    """Stop a large write short of a full disk, on which SQLite could not even delete it."""
    path = engine().url.database
    if engine().name == "sqlite" and shutil.disk_usage(str(path)).free < RESERVE_BYTES:
        raise DiskFull


def sqlite_engine(path: Path) -> Engine:
    # SQLite would create the file readable by everyone, and its journal takes the same mode.
    if not path.exists():
        path.touch(mode=0o600)
    opened = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 120},
        hide_parameters=True,
        max_overflow=-1,
    )

    @event.listens_for(opened, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        for pragma in SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return opened


def _set_up_file(opened: Engine) -> None:
    # These do not wait for another process that is starting, so take turns.
    with open(f"{opened.url.database}.lock", "w") as turn, opened.connect() as connection:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
            connection.exec_driver_sql("PRAGMA auto_vacuum=FULL")  # deleting frees disk space
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # readers never wait


def _postgresql_engine(address: str) -> Engine:
    wrong = InputError("COXIAN_DATABASE_URL must look like postgresql://user:password@host/name.")
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise wrong from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise wrong
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        pool_pre_ping=True,
        max_overflow=20,
    )


def _forget_connections() -> None:
    """A forked process must not share its parent's."""
    if _engine is not None:
        _engine.dispose(close=False)


os.register_at_fork(after_in_child=_forget_connections)
