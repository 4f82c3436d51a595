"""Tokens with which other programs use the API, each for one account, role and cohort."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from time import time

from sqlalchemy import case, select, update
from sqlalchemy.orm import Session

from coxian_app.accounts import directory
from coxian_app.accounts.tokens import digest, new_token
from coxian_app.formatting import day
from coxian_app.importing.names import plain
from coxian_app.service.access import (
    ADMINISTRATOR,
    ANALYST,
    CLINICIAN,
    Account,
    as_id,
    record,
    require_role,
)
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import AccountRow, ApiTokenRow, CohortRow, GrantRow
from coxian_core.errors import InputError

ROLES = {CLINICIAN: "Reads forecasts", ANALYST: "Sends data, and reads forecasts"}
PREFIX = "coxian_"  # so that a secret scanner can know one
MOST_A_MINUTE = 600
LONGEST_NAME = 60
LONGEST_DAYS = 3650
IDLE = timedelta(days=200)  # a feed that runs twice a year keeps its token
NOTICE = timedelta(days=45)  # longer than a month, for those who look once a month


class Expired(InputError):
    def __init__(self, when: datetime) -> None:
        super().__init__(f"This token expired on {day(when)}. Ask an administrator for a new one.")


class TooManyRequests(InputError):
    def __init__(self, seconds: int) -> None:
        super().__init__(f"A token may make {MOST_A_MINUTE} requests a minute. Wait {seconds} s.")
        self.seconds = seconds


@dataclass(frozen=True)
class Token:
    id: str
    name: str
    owner: str
    role: str
    cohort: str
    works: bool  # its account is enabled, and still has the role and the cohort
    created_by: str
    created_at: datetime
    used_at: datetime | None  # to the minute
    expires_at: datetime
    renewed_by_use: bool

    @property
    def expired(self) -> bool:
        return self.expires_at <= now()

    @property
    def ending(self) -> bool:
        """Whether it expires soon, or has."""
        return self.expires_at - NOTICE <= now()


def every(account: Account) -> list[Token]:
    require_role(account, ADMINISTRATOR)
    with transaction() as db:
        rows = db.scalars(select(ApiTokenRow).order_by(ApiTokenRow.created_at)).all()
        return [_described(db, row) for row in rows]


def issue(
    account: Account, owner_name: str, role: str, cohort_id: str, name: str, days: int | None = None
) -> str:
    """The secret, which is not kept and so cannot be shown again."""
    require_role(account, ADMINISTRATOR)
    if not 0 < len(name := plain(name)) <= LONGEST_NAME:
        raise InputError(f"Name the token after what will use it, in up to {LONGEST_NAME} letters.")
    if role not in ROLES or not cohort_id:
        raise InputError(f"Choose a cohort, and the role {' or '.join(ROLES)}.")
    if days is not None and not 1 <= days <= LONGEST_DAYS:
        raise InputError(f"A token can be issued for 1 to {LONGEST_DAYS:,} days.")
    with transaction() as db:
        owner = directory.named(db, owner_name)
        if owner is None:
            raise InputError("Choose an account that exists. Add one for the program if need be.")
        secret = PREFIX + new_token()
        row = ApiTokenRow(
            token_hash=digest(secret),
            name=name,
            account_id=owner.id,
            cohort_id=as_id(cohort_id),
            role=role,
            created_by=account.name,
            ends_at=now() + timedelta(days) if days else None,
        )
        if not _works(db, row, owner):
            raise InputError(
                f"A token can do no more than its account. Enable '{owner.name}', and give it the "
                f"{role} role and this cohort."
            )
        if db.scalar(select(ApiTokenRow.id).filter_by(name=name, cohort_id=row.cohort_id)):
            raise InputError(
                f"This cohort already has a token called '{name}'. Choose another name, so that "
                "the list and the audit trail can tell them apart."
            )
        db.add(row)
        detail = f"{name}: {owner.name}, {role}"
        record(db, account, "issued API token", db.get(CohortRow, cohort_id), detail=detail)
        return secret


def revoke(account: Account, token_id: str) -> None:
    require_role(account, ADMINISTRATOR)
    with transaction() as db:
        if (row := db.get(ApiTokenRow, as_id(token_id))) is None:
            raise InputError("There is no such token. It may have been revoked already.")
        detail = f"{row.name}: {db.get_one(AccountRow, row.account_id).name}"
        record(db, account, "revoked API token", db.get(CohortRow, row.cohort_id), detail=detail)
        db.delete(row)


def admit(secret: str, address: str) -> Account | None:
    """Who a request acts for, with only what both the token and its account allow now."""
    minute, second = divmod(int(time()), 60)
    with transaction() as db:
        known = ApiTokenRow.token_hash == digest(secret)
        found = db.execute(select(ApiTokenRow, AccountRow).join(AccountRow).where(known)).first()
        if found is None or found.AccountRow.disabled:
            return None
        row, owner = found
        if _expiry(row) <= now():
            raise Expired(_expiry(row))
        if row.minute == minute and row.requests >= MOST_A_MINUTE:
            raise TooManyRequests(60 - second)
        requests = case((ApiTokenRow.minute == minute, ApiTokenRow.requests + 1), else_=1)
        count = update(ApiTokenRow).where(known).values(minute=minute, requests=requests)
        db.execute(count.execution_options(synchronize_session=False))
    roles = frozenset(owner.roles) & {row.role}
    return Account(owner.id, owner.name, roles, f"{address}, token {row.name}", row.cohort_id)


def _works(db: Session, row: ApiTokenRow, owner: AccountRow) -> bool:
    granted = db.get(GrantRow, (owner.id, row.cohort_id)) is not None
    return granted and row.role in owner.roles and not owner.disabled


def _described(db: Session, row: ApiTokenRow) -> Token:
    owner = db.get_one(AccountRow, row.account_id)
    return Token(
        id=row.id,
        name=row.name,
        owner=owner.name,
        role=row.role,
        cohort=db.get_one(CohortRow, row.cohort_id).name,
        works=_works(db, row, owner),
        created_by=row.created_by,
        created_at=row.created_at,
        used_at=_last_use(row),
        expires_at=_expiry(row),
        renewed_by_use=_expiry(row) != row.ends_at,
    )


def _last_use(row: ApiTokenRow) -> datetime | None:
    return datetime.fromtimestamp(60 * row.minute, UTC) if row.minute else None


def _expiry(row: ApiTokenRow) -> datetime:
    idle = (_last_use(row) or row.created_at) + IDLE
    return min(idle, row.ends_at or idle)
