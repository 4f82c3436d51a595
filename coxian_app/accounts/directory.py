"""Accounts and the cohorts granted to them."""

from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from coxian_app.accounts.account import ROLES, Account
from coxian_app.store.facts import insert_if_new
from coxian_app.store.tables import AccountRow, GrantRow
from coxian_core.errors import InputError

LONGEST_NAME = 100


def normal_name(name: str) -> str:
    return name.strip().casefold()


def checked_roles(roles: Collection[str]) -> list[str]:
    if not roles or not set(roles) <= set(ROLES):
        raise InputError(f"Choose at least one role from {', '.join(ROLES)}.")
    return [role for role in ROLES if role in roles]


def add(
    db: Session, name: str, roles: Collection[str], *, single_sign_on: bool = False
) -> AccountRow:
    name = normal_name(name)
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise InputError(f"Give a user name of up to {LONGEST_NAME} ordinary characters.")
    if not insert_if_new(
        db, AccountRow, name=name, roles=checked_roles(roles), single_sign_on=single_sign_on
    ):
        raise InputError(f"There is already an account called '{name}'. Choose another name.")
    return db.scalars(select(AccountRow).filter_by(name=name)).one()


def named(db: Session, name: str) -> AccountRow | None:
    name = normal_name(name)
    return db.scalar(select(AccountRow).filter_by(name=name)) if name.isprintable() else None


def every(db: Session) -> Sequence[AccountRow]:
    return db.scalars(select(AccountRow).order_by(AccountRow.name)).all()


def as_account(row: AccountRow, address: str = "") -> Account:
    return Account(row.id, row.name, frozenset(row.roles), address)


def grant(db: Session, account_id: str, cohort_id: str) -> None:
    insert_if_new(db, GrantRow, account_id=account_id, cohort_id=cohort_id)
