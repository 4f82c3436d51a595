"""A limit on guessing passwords, shared by every process."""

from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from coxian_app.accounts.directory import normal_name
from coxian_app.accounts.tokens import digest
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import AttemptRow
from coxian_core.errors import InputError

WINDOW_MINUTES = 10
MOST_FOR_A_NAME = 5
MOST_FROM_AN_ADDRESS = 100  # a whole ward may share one


class Throttled(InputError):
    """The password was not even checked."""


def admit(name: str, address: str) -> None:
    """Count an attempt before its password is checked, so that parallel guesses count too."""
    attempt = AttemptRow(name_hash=digest(normal_name(name)), address=address)
    with transaction() as db:
        start = now() - timedelta(minutes=WINDOW_MINUTES)
        db.execute(delete(AttemptRow).where(AttemptRow.created_at < start))
        db.add(attempt)
    with transaction() as db:
        attempts = select(func.count()).select_from(AttemptRow)
        for_name = db.scalars(attempts.filter_by(name_hash=attempt.name_hash)).one()
        from_address = db.scalars(attempts.filter_by(address=address)).one()
        if for_name <= MOST_FOR_A_NAME and from_address <= MOST_FROM_AN_ADDRESS:
            return
        # A refusal does not lengthen the wait.
        db.execute(delete(AttemptRow).filter_by(id=attempt.id))
    raise Throttled(
        f"Too many failed attempts. Wait {WINDOW_MINUTES} minutes, "
        "or ask an administrator to unblock you."
    )


def is_blocked(db: Session, name: str) -> bool:
    recent = AttemptRow.created_at >= now() - timedelta(minutes=WINDOW_MINUTES)
    attempts = select(func.count()).where(recent, AttemptRow.name_hash == digest(normal_name(name)))
    return db.scalars(attempts).one() >= MOST_FOR_A_NAME


def forgive(db: Session, name: str) -> None:
    db.execute(delete(AttemptRow).filter_by(name_hash=digest(normal_name(name))))
