"""Sessions live in the database, so ending one takes effect at once in every process."""

from datetime import timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from coxian_app.accounts.tokens import digest, new_token
from coxian_app.store.columns import now
from coxian_app.store.tables import AccountRow, SessionRow

LONGEST = timedelta(hours=12)  # however busy: one shift


def begin(db: Session, account: AccountRow) -> str:
    token = new_token()
    db.execute(delete(SessionRow).where(SessionRow.created_at < now() - LONGEST))
    db.add(SessionRow(token_hash=digest(token), account_id=account.id))
    account.signed_in_at = now()
    return token


def resume(db: Session, token: str, idle: timedelta) -> tuple[AccountRow, timedelta] | None:
    """The session's account and the time that it has left, unless it has ended."""
    found = db.execute(
        select(AccountRow, SessionRow.active_at, SessionRow.created_at)
        .join(SessionRow)
        .where(SessionRow.token_hash == digest(token), ~AccountRow.disabled)
    ).first()
    if found is None:
        return None
    account, active_at, created_at = found
    left = min(active_at + idle, created_at + LONGEST) - now()
    return (account, left) if left > timedelta(0) else None


def note_activity(db: Session, token: str) -> None:
    db.execute(update(SessionRow).filter_by(token_hash=digest(token)).values(active_at=now()))


def end(db: Session, token: str) -> None:
    db.execute(delete(SessionRow).filter_by(token_hash=digest(token)))


def end_all(db: Session, account_id: str) -> None:
    db.execute(delete(SessionRow).filter_by(account_id=account_id))
