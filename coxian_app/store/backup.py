"""A backup is one SQLite file, whichever database it came from or goes back into.

Its last line is the SHA-256 of every byte before it. SQLite ignores what follows its last page.
"""

import hashlib
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, Engine, delete, insert, select, text

from coxian_app.store import purge, scratch, soundness
from coxian_app.store.columns import now
from coxian_app.store.database import Damaged, engine, lock_file, reporting_full_disk, sqlite_engine
from coxian_app.store.facts import COOKIE_KEY
from coxian_app.store.migrations import upgrade
from coxian_app.store.tables import AccountRow, AuditRow, CohortRow, FactRow, Row
from coxian_core.errors import InputError

MADE_AT = "backup made at"
# A backup must not let its holder into the running installation, nor repeat work when restored.
LEFT_OUT = ("sessions", "invitations", "sign_in_attempts", "jobs")
FACTS_LEFT_OUT = (COOKIE_KEY, MADE_AT, *purge.FACTS)
TABLES = [table for table in Row.metadata.sorted_tables if table.name not in LEFT_OUT]
SEAL = b"\nCoxian backup, SHA-256 "
SEAL_BYTES = len(SEAL) + 64 + 1
UNSEALED_SCHEMA = "0001"  # the only one whose backups have no checksum


def write(path: Path) -> None:
    """Copy the connected database, as it is at one instant, while others go on using it."""
    with scratch.unattended_folder(path.parent) as folder:
        draft = folder / "backup"
        with _opened(draft) as backup, engine().connect() as source:
            upgrade(backup)
            if engine().name == "sqlite":
                source.exec_driver_sql("BEGIN")
            else:
                source.execution_options(isolation_level="REPEATABLE READ")
            with soundness.blaming(Damaged), backup.begin() as target:
                soundness.check_pages(source)
                _copy(source, target)
                source.rollback()  # a purge may be waiting for it
                target.execute(delete(FactRow).where(FactRow.name.in_(FACTS_LEFT_OUT)))
                target.execute(insert(FactRow).values(name=MADE_AT, value=now().isoformat()))
                soundness.check_contents(target)
        seal = _seal_of(draft)
        with draft.open("ab") as file:
            file.write(seal)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def require_worth_saving(replacing: Path) -> None:
    """A database that was emptied, or made anew, must not take the place of a good backup."""
    if lock_file(replacing).exists():
        raise InputError(f"'{replacing}' is an installation's database. Choose another name.")
    with engine().connect() as connection:
        if not any(connection.scalar(select(row.id).limit(1)) for row in (AccountRow, CohortRow)):
            raise InputError(
                "This database holds no account and no cohort, so no backup was made. "
                "If it should hold some, restore a backup."
            )
        first = _first_audit_entry(replacing)
        if first and not connection.scalar(select(AuditRow.id).filter_by(id=first)):
            raise InputError(
                f"'{replacing}' is the backup of another installation, or of this one before it "
                "was emptied, so it was kept. Restore it, move it away, or choose another name."
            )


def restore(path: Path) -> bool:
    """Fill the connected, unused database in one transaction. False if there was no checksum."""

    def unusable(fault: str) -> InputError:
        return InputError(
            f"'{path}' is damaged, or was not made by 'coxian backup': {fault}. Use another."
        )

    with scratch.unattended_folder() as folder:
        # An older backup needs upgrading, and the original must not be changed.
        copy = Path(shutil.copyfile(path, folder / "backup"))
        sealed = _unseal(copy, unusable)
        with _opened(copy) as backup:
            with soundness.blaming(unusable):
                _check(backup, sealed)
            with backup.connect() as source, engine().begin() as target:
                _replace_contents(source, target)
    return sealed


@contextmanager
def _opened(path: Path) -> Iterator[Engine]:
    backup = sqlite_engine(path)
    try:
        with reporting_full_disk():
            yield backup
    finally:
        backup.dispose()


def _seal_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return SEAL + hashlib.file_digest(file, "sha256").hexdigest().encode() + b"\n"


def _unseal(path: Path, unusable: Callable[[str], InputError]) -> bool:
    with path.open("r+b") as file:
        pages_end = file.seek(max(path.stat().st_size - SEAL_BYTES, 0))
        if not (seal := file.read()).startswith(SEAL):
            return False
        file.truncate(pages_end)
    if seal != _seal_of(path):
        raise unusable("its contents do not match its checksum")
    return True


def _check(backup: Engine, sealed: bool) -> None:
    with backup.connect() as source:
        soundness.check_pages(source)
        if not source.scalar(select(FactRow.value).filter_by(name=MADE_AT)):
            raise soundness.Fault("it has no date")
        schema = source.scalar(text("SELECT version_num FROM alembic_version"))
        if not sealed and schema != UNSEALED_SCHEMA:
            raise soundness.Fault("its checksum is missing")
    upgrade(backup)
    if not sealed:
        with backup.connect() as source:
            soundness.check_values(source)
            soundness.check_contents(source)
            soundness.check_models(source)


def _first_audit_entry(path: Path) -> str | None:
    """Entries are never deleted, so it marks an installation and all that are restored from it."""
    if path.is_file():
        address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as backup:
            for (first,) in backup.execute("SELECT id FROM audit ORDER BY at LIMIT 1"):
                return first
    return None


def _replace_contents(source: Connection, target: Connection) -> None:
    real_cohort = select(CohortRow.id).where(~CohortRow.simulated)
    if target.scalar(select(AccountRow.id).limit(1)) or target.scalar(real_cohort.limit(1)):
        raise InputError(
            "This installation is in use, and restoring would destroy its data. "
            "Restore into an empty --data-dir or an empty database."
        )
    for table in reversed(Row.metadata.sorted_tables):  # a first start may have added the demo
        target.execute(delete(table))
    _copy(source, target)


def _copy(source: Connection, target: Connection) -> None:
    for table in TABLES:
        for batch in soundness.batches(source, table):
            target.execute(insert(table), [dict(row) for row in batch])
