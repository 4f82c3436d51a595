"""Rewrites the database's files after an erasure, since deleted rows linger in them."""

from contextlib import suppress
from datetime import timedelta

from sqlalchemy import delete, update
from sqlalchemy.exc import ProgrammingError
from sqlalchemy.orm import Session

from coxian_app.store import facts
from coxian_app.store.columns import now
from coxian_app.store.database import engine, reporting_full_disk, transaction
from coxian_app.store.tables import FactRow, Row

OWED_SINCE = "purge owed since"
OVERDUE_AFTER = timedelta(minutes=2)


def owe(db: Session) -> None:
    """Call in the erasing transaction, so that a purge that is cut short is done again."""
    facts.write(db, OWED_SINCE, now().isoformat())


def run() -> None:
    with transaction() as db:
        since = facts.read(db, OWED_SINCE)
    if _rewrite_files():
        with transaction() as db:
            db.execute(delete(FactRow).filter_by(name=OWED_SINCE, value=since))


def run_if_overdue() -> None:
    overdue = (FactRow.name == OWED_SINCE) & (FactRow.value < (now() - OVERDUE_AFTER).isoformat())
    with transaction() as db:
        renewed = update(FactRow).where(overdue).values(value=now().isoformat())
        ours = db.scalar(renewed.returning(FactRow.name))
    if ours:
        run()


def _rewrite_files() -> bool:
    """False if a long reader kept the old pages in use."""
    with reporting_full_disk(), engine().connect() as connection:
        run_sql = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
        if engine().name == "sqlite":
            run_sql("VACUUM")
            busy, _, _ = run_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
            return not busy
        for table in Row.metadata.tables:
            run_sql(f"VACUUM (FULL, ANALYZE) {table}")  # its statistics hold sample values too
        with suppress(ProgrammingError):  # it needs a privilege; the next timed one does as well
            run_sql("CHECKPOINT")
        return True
