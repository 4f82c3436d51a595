"""The connection to the installation's database, and transactions on it."""

import fcntl
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, UpdateBase, create_engine, event, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlalchemy.orm import Session

from coxian_app.settings import Settings
from coxian_app.store.migrations import upgrade
from coxian_app.store.tables import Row
from coxian_core.errors import InputError

FILE_NAME = "coxian.sqlite"
DISK_FULL = (
    "The server's disk is full, so this was not saved. Everything saved before is safe. "
    "Ask your administrator to free some space, then try again."
)
OLDEST_SQLITE = (3, 24)  # the first with ON CONFLICT DO NOTHING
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


class Damaged(InputError):
    def __init__(self, fault: str) -> None:
        super().__init__(
            f"The database is damaged: {fault}. Keep it as it is, and restore a backup into "
            "a new --data-dir or a new database."
        )


def connect(settings: Settings, *, create: bool = True) -> None:
    """Open the database for this whole process, creating or upgrading it as needed."""
    global _engine
    disconnect()
    if settings.database_url:
        opened = _postgresql_engine(settings.database_url)
    else:
        opened = sqlite_engine(_settled_file(settings.data_dir, create))
    try:
        _bring_up_to_date(opened, create)
    except BaseException:
        opened.dispose()
        raise
    _engine = opened


def connect_to_existing(settings: Settings) -> None:
    """As `connect`, but a mistyped data directory or database is refused instead of created."""
    connect(settings, create=False)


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


def changed(db: Session, statement: UpdateBase) -> int:
    """How many rows a statement changes. RETURNING would need SQLite 3.35, which RHEL 9 lacks."""
    result: Any = db.execute(statement.execution_options(preserve_rowcount=True))
    return result.rowcount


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


def require_room(needed: int = 0) -> None:
    """Stop a large write short of a full disk, on which SQLite could not even delete it."""
    path = engine().url.database
    if engine().name == "sqlite" and shutil.disk_usage(str(path)).free < needed + RESERVE_BYTES:
        raise DiskFull


def lock_file(path: Path) -> Path:
    """It stands beside an installation's SQLite file, and never beside a backup."""
    return Path(f"{path}.lock")


def sqlite_engine(path: Path) -> Engine:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise InputError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Coxian needs "
            f"{OLDEST_SQLITE[0]}.{OLDEST_SQLITE[1]} or later. Use a newer one, or the container."
        )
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


def _settled_file(folder: Path, create: bool) -> Path:
    """A new file gets its name only once it is whole, so an empty one always means damage."""
    path, journal = folder / FILE_NAME, folder / f"{FILE_NAME}-wal"
    if not (create or path.exists()):
        raise InputError(f"There is no installation in '{folder}'. Check --data-dir.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _in_turn(path):
        if not path.exists():
            if journal.exists():
                raise Damaged(f"'{path}' is gone, though its journal is there")
            _create_file(path)
    if not path.stat().st_size:  # opening it would delete the journal too
        raise Damaged(f"'{path}' is empty")
    return path


@contextmanager
def _in_turn(path: Path) -> Iterator[None]:
    """For steps at which SQLite would not wait for another process that is starting."""
    with lock_file(path).open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        yield


def _create_file(path: Path) -> None:
    for left in path.parent.glob(f"{path.name}.new*"):
        left.unlink()
    draft = path.with_name(f"{path.name}.new")
    opened = sqlite_engine(draft)
    try:
        with reporting_full_disk():
            with opened.connect() as connection:
                connection.exec_driver_sql("PRAGMA auto_vacuum=FULL")  # deleting frees disk space
            upgrade(opened)
    finally:
        opened.dispose()
    draft.replace(path)


def _bring_up_to_date(opened: Engine, create: bool) -> None:
    try:
        with reporting_full_disk():
            if not inspect(opened).has_table("alembic_version"):
                if opened.name == "sqlite" or inspect(opened).has_table("cohorts"):
                    raise Damaged("its tables are missing")
                if not create:
                    raise InputError(
                        f"There is no installation in {opened.url}. Check COXIAN_DATABASE_URL."
                    )
            if opened.name == "sqlite":
                _configure_file(opened)
            upgrade(opened)
        if missing := Row.metadata.tables.keys() - inspect(opened).get_table_names():
            raise Damaged(f"the table '{min(missing)}' is missing")
    except DBAPIError as error:
        cause = str(error.orig).splitlines()[0]
        if getattr(error.orig, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise Damaged(cause) from error
        raise InputError(
            f"The database {opened.url} cannot be opened: {cause}. "
            "Check COXIAN_DATABASE_URL or the data directory."
        ) from error
    except InputError:
        raise
    except ValueError as error:  # met by a migration
        raise Damaged("a stored value cannot be read") from error


def _configure_file(opened: Engine) -> None:
    path = Path(str(opened.url.database))
    with _in_turn(path), opened.connect() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # readers never wait
        # For the whole process. VACUUM would otherwise copy every patient to /var/tmp.
        folder = str(path.parent).replace("'", "''")
        connection.exec_driver_sql(f"PRAGMA temp_store_directory='{folder}'")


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
