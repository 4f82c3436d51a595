"""Reading the audit trail. `access.record` writes it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, Text, func, or_, select

from coxian_app.service.access import ADMINISTRATOR, LISTED, Account, Denied, record, require_role
from coxian_app.store import cohorts, presence
from coxian_app.store.database import DiskFull, transaction
from coxian_app.store.tables import AuditRow, CohortRow
from coxian_core.errors import InputError

COLUMNS = ("at", "account", "action", "cohort", "patient", "detail", "address")
PAGE_SIZE = 50
EXPORT_BATCH = 20_000


@dataclass(frozen=True)
class Search:
    """Empty fields match everything. Days are written 2027-01-31, in UTC, and are included."""

    words: str = ""  # part of an account, cohort, detail or address
    patient: str = ""  # a whole id, in any letter case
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
    if not (search.patient.strip() or search.action):  # one list would fill every page
        matching = matching.where(AuditRow.action != LISTED)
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


def note_refusal(account: Account, refusal: Denied, patient_id: object = None) -> None:
    """Only a patient whom the cohort holds is named, or an erased one's id would come back."""
    with suppress(DiskFull), transaction() as db:
        cohort, patient = None, ""
        if isinstance(refusal.cohort_id, str) and refusal.cohort_id.isalnum():
            cohorts.lock(db, refusal.cohort_id)
            cohort = db.get(CohortRow, refusal.cohort_id)
        if cohort and isinstance(patient_id, str) and not presence.absent(db, cohort, [patient_id]):
            patient = patient_id
        reason = str(refusal).partition(".")[0]
        record(db, account, "was refused access", cohort, patient=patient, detail=reason)


def _matching(search: Search) -> Select:
    chosen = select(*(getattr(AuditRow, name) for name in COLUMNS))
    searched = (AuditRow.account, AuditRow.cohort, AuditRow.detail, AuditRow.address)
    for word in search.words.lower().split():
        holding = (_lowered(each, word).contains(word, autoescape=True) for each in searched)
        chosen = chosen.where(or_(*holding))
    if patient := search.patient.strip().lower():
        chosen = chosen.where(_lowered(AuditRow.patient, patient) == patient)
    if search.action:
        chosen = chosen.where(AuditRow.action == search.action)
    if search.first_day:
        chosen = chosen.where(AuditRow.at >= _moment(search.first_day, time.min))
    if search.last_day:
        chosen = chosen.where(AuditRow.at <= _moment(search.last_day, time.max))
    return chosen


def _lowered(column: Any, sought: str) -> ColumnElement[str]:
    """The databases' own `lower` may know only A to Z."""
    for letter in sorted(set(sought)):
        if not letter.isascii() and len(letter.upper()) == 1:
            column = func.replace(column, letter.upper(), letter)
    return func.lower(column, type_=Text)


def _moment(day: str, at: time) -> datetime:
    try:
        return datetime.combine(date.fromisoformat(day), at, UTC)
    except ValueError:
        raise InputError(f"'{day}' is not a day. Write it as 2027-01-31.") from None
