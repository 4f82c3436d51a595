"""One-time links on which people choose their own password."""

from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from coxian_app.accounts.tokens import digest, new_token
from coxian_app.store.columns import now
from coxian_app.store.database import changed
from coxian_app.store.tables import AccountRow, InvitationRow

VALID_DAYS = 3


def issue(db: Session, account_id: str | None) -> str:
    """A link's token. With no account, it sets up the first administrator."""
    token = new_token()
    db.add(InvitationRow(token_hash=digest(token), account_id=account_id))
    return token


def find(db: Session, token: str) -> InvitationRow | None:
    row = db.get(InvitationRow, digest(token))
    if row is None or row.created_at < now() - timedelta(days=VALID_DAYS):
        return None
    return None if row.account_id is None and anyone_exists(db) else row


def withdraw(db: Session, account_id: str | None) -> bool:
    """Void every link of that account, and say whether there was one."""
    return bool(changed(db, delete(InvitationRow).filter_by(account_id=account_id)))


def anyone_exists(db: Session) -> bool:
    return db.scalar(select(AccountRow.id).limit(1)) is not None
