"""Rewrites the database's files after an erasure, since deleted rows linger in them.

A purge is owed from the erasing transaction until a rewrite is known to have been complete.
It never waits long for a lock, because everyone else would queue behind it.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import Connection, Table, delete, text, update
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from coxian_app.logs import log, report_fault
from coxian_app.store import facts
from coxian_app.store.columns import now
from coxian_app.store.database import (
    DiskFull,
    changed,
    engine,
    reporting_full_disk,
    require_room,
    transaction,
)
from coxian_app.store.tables import FactRow, Row

OWED_SINCE, TRIED_AT, OBSTACLE, HORIZON = FACTS = (
    "purge owed since",
    "purge tried at",
    "purge obstacle",
    "purge horizon",
)
OVERDUE_AFTER = timedelta(minutes=1)
PATIENCE_SECONDS = 3.0  # for each step
LOCK_WAIT_MS = 200
LOCK_NOT_AVAILABLE, NOT_PERMITTED = "55P03", "42501"

IN_USE = "A backup or another long transaction is still using the old files."
NO_ROOM = "The disk is too full. It needs free space of about twice the size of the database."
NOT_OWNER = "Coxian's PostgreSQL user must be made the owner of its database and tables."

# Whether anything may still see rows that were deleted before a transaction id. This session's
# own xmin stands for every running transaction on the server.
STILL_VISIBLE = text("""
    SELECT EXISTS (SELECT FROM (
        SELECT backend_xmin FROM pg_stat_activity WHERE datname = current_catalog OR datname IS NULL
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT catalog_xmin FROM pg_replication_slots
    ) AS held (oldest) WHERE age(oldest) >= age(CAST(:horizon AS xid)))
""")


@dataclass(frozen=True)
class Owed:
    since: datetime
    obstacle: str  # empty while the first try is under way


class _Hindered(Exception):
    """Its message is for the user."""


def owe(db: Session) -> None:
    """Call in the erasing transaction, so that a purge that is cut short is done again."""
    for name in (OWED_SINCE, TRIED_AT):
        facts.write(db, name, now().isoformat())


def owed(db: Session) -> Owed | None:
    since = facts.read(db, OWED_SINCE)
    return Owed(datetime.fromisoformat(since), facts.read(db, OBSTACLE) or "") if since else None


def run() -> None:
    with transaction() as db:
        since = facts.read(db, OWED_SINCE)
    if since is None:
        return
    try:
        _rewrite_files(since)
    except (_Hindered, DiskFull, DBAPIError) as error:
        obstacle = _explain(error)
        log.warning("Erased data is still in the database's files. %s", obstacle)
        with transaction() as db:
            facts.write(db, OBSTACLE, obstacle)
        return
    with transaction() as db:
        if changed(db, delete(FactRow).filter_by(name=OWED_SINCE, value=since)):  # no newer one
            db.execute(delete(FactRow).where(FactRow.name.in_(FACTS)))


def run_if_overdue() -> None:
    """Of several processes, one takes each turn."""
    with transaction() as db:
        if not (since := facts.read(db, OWED_SINCE)):
            return
        facts.settle(db, TRIED_AT, since)
        overdue = FactRow.value < (now() - OVERDUE_AFTER).isoformat()
        turn = update(FactRow).filter_by(name=TRIED_AT).where(overdue)
        ours = changed(db, turn.values(value=now().isoformat()))
    if ours:
        run()


def _explain(error: Exception) -> str:
    if isinstance(error, DBAPIError):
        return report_fault(error)
    return NO_ROOM if isinstance(error, DiskFull) else str(error)


def _rewrite_files(since: str) -> None:
    with reporting_full_disk(), engine().connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        connection.detach()  # its short waits must not return to the pool
        if engine().name == "sqlite":
            _rewrite_sqlite(connection)
        else:
            _rewrite_postgresql(connection, since)


def _keep_trying(step: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not step():
        if time.monotonic() > deadline:
            raise _Hindered(IN_USE)
        time.sleep(LOCK_WAIT_MS / 1000)


def _rewrite_sqlite(connection: Connection) -> None:
    run_sql = connection.exec_driver_sql
    usual_wait = run_sql("PRAGMA busy_timeout").scalar()

    def empty_journal() -> bool:
        run_sql(f"PRAGMA busy_timeout={LOCK_WAIT_MS}")
        busy, _, _ = run_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
        run_sql(f"PRAGMA busy_timeout={usual_wait}")
        return not busy

    # A working copy and the journal. Trying regardless would fill the disk every minute.
    require_room(2 * os.path.getsize(str(engine().url.database)))
    _keep_trying(empty_journal)  # beside a long reader, each VACUUM would only swell the journal
    run_sql("VACUUM")
    _keep_trying(empty_journal)


def _rewrite_postgresql(connection: Connection, since: str) -> None:
    connection.exec_driver_sql(f"SET lock_timeout = {LOCK_WAIT_MS}; SET statement_timeout = 0")
    horizon = {"horizon": _horizon(connection, since)}
    _keep_trying(lambda: not connection.scalar(STILL_VISIBLE, horizon))
    for table in ["pg_statistic", *Row.metadata.tables]:  # the likeliest refusal first
        file = text("SELECT pg_relation_filenode(CAST(:table AS regclass))").params(table=table)
        before = connection.scalar(file)
        _keep_trying(partial(_executed, connection, f"VACUUM (FULL, ANALYZE) {table}"))
        if connection.scalar(file) == before:  # without the right, it only warns
            raise _Hindered(NOT_OWNER)


def _horizon(connection: Connection, since: str) -> str:
    """A transaction id later than the erasure, and than the deletion of its statistics.

    It is kept between tries, since a busy server always has something older than the present.
    """
    with transaction() as db:
        kept_for, _, horizon = (facts.read(db, HORIZON) or "").partition(" ")
    if kept_for != since:
        for statement in filter(None, map(_forgetting_statistics, Row.metadata.sorted_tables)):
            _keep_trying(partial(_executed, connection, statement))
        horizon = connection.scalar(text("SELECT CAST(txid_current() % 4294967296 AS text)"))
        with transaction() as db:
            facts.write(db, HORIZON, f"{since} {horizon}")
    return horizon


def _forgetting_statistics(table: Table) -> str:
    """Statistics hold sample values, and ANALYZE keeps those of a table that has become empty.

    Giving a column the type that it has drops them, and needs no superuser.
    """
    name = engine().dialect.identifier_preparer.quote
    changes = [
        f"ALTER {name(column.name)} TYPE {column.type.compile(engine().dialect)}"
        for column in table.columns
        if column.name != "id" and not column.foreign_keys
    ]
    return f"ALTER TABLE {table.name} {', '.join(changes)}" if changes else ""


def _executed(connection: Connection, statement: str) -> bool:
    """False if the table is in use."""
    try:
        connection.exec_driver_sql(statement)
    except DBAPIError as error:
        state = getattr(error.orig, "sqlstate", None)
        if state == NOT_PERMITTED:
            raise _Hindered(NOT_OWNER) from error
        if state != LOCK_NOT_AVAILABLE:
            raise
        return False
    return True
