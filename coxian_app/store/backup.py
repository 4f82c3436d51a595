"""A backup is one SQLite file, whichever database it came from or goes back into."""

import shutil
from pathlib import Path

from sqlalchemy import Connection, Engine, LargeBinary, delete, insert, select
from sqlalchemy.exc import DatabaseError

from coxian_app.store import scratch
from coxian_app.store.columns import now
from coxian_app.store.database import engine, reporting_full_disk, sqlite_engine
from coxian_app.store.facts import COOKIE_KEY
from coxian_app.store.migrations import upgrade
from coxian_app.store.tables import AccountRow, FactRow, Row
from coxian_core.errors import InputError

MADE_AT = "backup made at"
# A backup must not let its holder into the running installation, nor repeat work when restored.
LEFT_OUT = ("sessions", "invitations", "sign_in_attempts", "jobs")
TABLES = [table for table in Row.metadata.sorted_tables if table.name not in LEFT_OUT]


def write(path: Path) -> None:
    """Copy the connected database, as it is at one instant, while others go on using it."""
    backup = sqlite_engine(path)
    try:
        with reporting_full_disk(), engine().connect() as source:
            upgrade(backup)
            if engine().name == "sqlite":
                source.exec_driver_sql("BEGIN")
            else:
                source.execution_options(isolation_level="REPEATABLE READ")
            with backup.begin() as target:
                _copy(source, target)
                target.execute(delete(FactRow).where(FactRow.name.in_([COOKIE_KEY, MADE_AT])))
                target.execute(insert(FactRow).values(name=MADE_AT, value=now().isoformat()))
    finally:
        backup.dispose()


def restore(path: Path) -> None:
    """Fill the connected database, in one transaction. It must have no accounts yet."""
    with scratch.folder() as folder:
        # An older backup needs upgrading, and the original must not be changed.
        backup = sqlite_engine(Path(shutil.copyfile(path, folder / "backup")))
        try:
            with reporting_full_disk():
                _check(backup, path)
                with backup.connect() as source, engine().begin() as target:
                    _replace_contents(source, target)
        finally:
            backup.dispose()


def _check(backup: Engine, path: Path) -> None:
    unusable = InputError(f"'{path}' is damaged, or was not made by 'coxian backup'. Use another.")
    try:
        with reporting_full_disk():
            upgrade(backup)
        with backup.connect() as source:
            sound = source.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
            if not (sound and source.scalar(select(FactRow.value).filter_by(name=MADE_AT))):
                raise unusable
    except DatabaseError as error:
        raise unusable from error


def _replace_contents(source: Connection, target: Connection) -> None:
    if target.scalar(select(AccountRow.id).limit(1)):
        raise InputError(
            "This installation is in use, and restoring would destroy its data. "
            "Restore into an empty --data-dir or an empty database."
        )
    for table in reversed(Row.metadata.sorted_tables):  # a first start may have added the demo
        target.execute(delete(table))
    _copy(source, target)


def _copy(source: Connection, target: Connection) -> None:
    for table in TABLES:
        large = any(isinstance(column.type, LargeBinary) for column in table.columns)
        rows = source.execute(select(table).execution_options(yield_per=1 if large else 5000))
        for batch in rows.mappings().partitions():
            target.execute(insert(table), [dict(row) for row in batch])
