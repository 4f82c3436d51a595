"""Reading the audit trail. `access.record` writes it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from sqlalchemy import Row, Select, func, or_, select

from coxian_app.service.access import ADMINISTRATOR, Account, record, require_role
from coxian_app.store.database import DiskFull, transaction
from coxian_app.store.tables import AuditRow
from coxian_core.errors import InputError

COLUMNS = ("at", "account", "action", "cohort", "patient", "detail", "address")
PAGE_SIZE = 50
EXPORT_BATCH = 20_000


@dataclass(frozen=True)
class Search:
    """Empty fields match everything. Days are written 2027-01-31, in UTC, and are included."""

    words: str = ""  # part of an account, cohort, detail or address
    patient: str = ""  # a whole id
    action: str = ""
    first_day: str = ""
    last_day: str = ""


def actions(account: Account) -> Sequence[str]:
    require_role(account, ADMINISTRATOR)
    with transaction() as db:
        return sorted(db.scalars(select(AuditRow.action).distinct()))


def find(account: Account, search: Search, page: int = 1) -> tuple[Sequence[Row], int]:
    """One page of the matching entries, newest first, and how many match in all."""
    require_role(account, ADMINISTRATOR)
    matching = _matching(search)
    with transaction() as db:
        total = db.scalars(select(func.count()).select_from(matching.subquery())).one()
        newest = matching.order_by(AuditRow.at.desc(), AuditRow.id)
        return db.execute(newest.offset((page - 1) * PAGE_SIZE).limit(PAGE_SIZE)).all(), total


def note_viewing(account: Account) -> None:
    require_role(account, ADMINISTRATOR)
    with transaction() as db:
        record(db, account, "viewed audit trail")


def export(account: Account, search: Search) -> Iterator[Sequence[Row]]:
    """Every matching entry, oldest first, in batches so that years of them fit in memory."""
    require_role(account, ADMINISTRATOR)
    oldest = _matching(search).order_by(AuditRow.at, AuditRow.id)
    with transaction() as db:
        record(db, account, "exported audit trail")

    def batches() -> Iterator[Sequence[Row]]:
        with transaction() as db:
            yield from db.execute(oldest.execution_options(yield_per=EXPORT_BATCH)).partitions()

    return batches()


def note_refusal(account: Account, reason: str) -> None:
    with suppress(DiskFull), transaction() as db:
        record(db, account, "was refused access", detail=reason)


def _matching(search: Search) -> Select:
    chosen = select(*(getattr(AuditRow, name) for name in COLUMNS))
    searched = (AuditRow.account, AuditRow.cohort, AuditRow.detail, AuditRow.address)
    for word in search.words.split():
        chosen = chosen.where(or_(*(each.icontains(word, autoescape=True) for each in searched)))
    if search.patient.strip():
        chosen = chosen.where(AuditRow.patient == search.patient.strip())
    if search.action:
        chosen = chosen.where(AuditRow.action == search.action)
    if search.first_day:
        chosen = chosen.where(AuditRow.at >= _moment(search.first_day, time.min))
    if search.last_day:
        chosen = chosen.where(AuditRow.at <= _moment(search.last_day, time.max))
    return chosen


def _moment(day: str, at: time) -> datetime:
    try:
        return datetime.combine(date.fromisoformat(day), at, UTC)
    except ValueError:
        raise InputError(f"'{day}' is not a day. Write it as 2027-01-31.") from None
