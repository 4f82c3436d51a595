"""Administrators manage accounts, their roles and their cohorts."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from coxian_app.accounts import directory, invitations, sessions, throttle
from coxian_app.service.access import ADMINISTRATOR, Account, Denied, as_id, record, require_role
from coxian_app.store import cohorts, facts
from coxian_app.store.database import transaction
from coxian_app.store.tables import AccountRow, CohortRow, GrantRow
from coxian_core.errors import InputError

OPERATOR = Account("", "(command line)", frozenset([ADMINISTRATOR]))
"""Whoever runs a command on the server. They can read the database in any case."""


@dataclass(frozen=True)
class Rights:
    """What a form showed of someone when it was opened."""

    roles: list[str]
    cohort_ids: list[str]
    disabled: bool
    single_sign_on: bool


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    roles: list[str]
    cohorts: dict[str, str]  # names by id
    single_sign_on: bool
    has_password: bool
    tied: bool  # to an id at the identity provider
    disabled: bool
    blocked: bool  # for some minutes, after wrong passwords
    signed_in_at: datetime | None

    @property
    def rights(self) -> Rights:
        return Rights(self.roles, list(self.cohorts), self.disabled, self.single_sign_on)


def everyone(account: Account) -> list[Person]:
    require_role(account, ADMINISTRATOR)
    with transaction() as db:
        return [_described(db, row) for row in directory.every(db)]


def person(account: Account, person_id: str) -> Person:
    with transaction() as db:
        return _described(db, _require_person(db, account, person_id))


def cohort_names(account: Account) -> dict[str, str]:
    """Every cohort's name by its id: all that an administrator needs in order to grant it."""
    require_role(account, ADMINISTRATOR)
    with transaction() as db:
        return {cohort.id: cohort.name for cohort in cohorts.every(db)}


def add(
    account: Account,
    name: str,
    roles: Collection[str],
    cohort_ids: Collection[str],
    single_sign_on: bool = False,
) -> Person:
    """An account with no password yet: follow it with `issue_link`, unless it is single sign-on."""
    require_role(account, ADMINISTRATOR)
    with transaction() as db:
        row = directory.add(db, name, roles, single_sign_on=single_sign_on)
        record(db, account, "added account", detail=f"{row.name}: {', '.join(row.roles)}")
        _set_grants(db, account, row, cohort_ids)
        return _described(db, row)


def change(
    account: Account,
    person_id: str,
    roles: Collection[str],
    cohort_ids: Collection[str],
    disabled: bool,
    single_sign_on: bool | None = None,
    shown: Rights | None = None,
) -> Person:
    """It holds from that person's next request.

    Only what differs from `shown` is changed, so a stale form undoes nobody else's change.
    """
    require_role(account, ADMINISTRATOR)
    with transaction() as db:
        row = _person_to_change(db, account, person_id)
        standing, was_administrator = _described(db, row).rights, _administers(row)
        shown = shown or standing
        new_roles = directory.checked_roles(_merged(standing.roles, shown.roles, roles))
        if new_roles != row.roles:
            row.roles = new_roles
            record(db, account, "changed roles", detail=f"{row.name}: {', '.join(new_roles)}")
        if disabled not in (shown.disabled, row.disabled):
            row.disabled = disabled
            _shut_out(db, row)
            action = "disabled account" if disabled else "enabled account"
            record(db, account, action, detail=row.name)
        if single_sign_on not in (None, shown.single_sign_on, row.single_sign_on):
            _switch_sign_in(db, account, row)
        if was_administrator and not any(map(_administers, directory.every(db))):
            raise InputError("This is the only administrator. Give that role to another first.")
        _set_grants(db, account, row, _merged(standing.cohort_ids, shown.cohort_ids, cohort_ids))
        return _described(db, row)


def untie(account: Account, person_id: str) -> None:
    """Forget the provider's id for them. Whoever next signs in under the name is tied instead."""
    with transaction() as db:
        row = _person_to_change(db, account, person_id)
        row.subject = None
        record(db, account, "untied single sign-on", detail=row.name)


def untie_everyone(account: Account) -> None:
    """For when the provider has given everyone a new id."""
    require_role(account, ADMINISTRATOR)
    with transaction() as db:
        db.execute(update(AccountRow).values(subject=None))
        record(db, account, "untied single sign-on", detail="everyone")


def unblock(account: Account, person_id: str) -> None:
    with transaction() as db:
        row = _require_person(db, account, person_id)
        throttle.forgive(db, row.name)
        record(db, account, "unblocked account", detail=row.name)


def issue_link(account: Account, person_id: str) -> str:
    """The token of a link to choose a password. The old password and sessions end at once."""
    with transaction() as db:
        row = _person_to_change(db, account, person_id)
        if row.single_sign_on or row.disabled:
            why = "is disabled" if row.disabled else "uses single sign-on"
            raise InputError(f"'{row.name}' {why}, so it cannot be given a password.")
        if row.id == account.id:
            raise InputError("To change your own password, use the link at the top of the page.")
        row.password_hash = None
        _shut_out(db, row)
        throttle.forgive(db, row.name)
        record(db, account, "issued password link", detail=row.name)
        return invitations.issue(db, row.id)


def _require_person(db: Session, account: Account, person_id: str) -> AccountRow:
    require_role(account, ADMINISTRATOR)
    row = db.get(AccountRow, as_id(person_id))
    if row is None:
        raise Denied
    return row


def _person_to_change(db: Session, account: Account, person_id: str) -> AccountRow:
    require_role(account, ADMINISTRATOR)
    # In turn, or two administrators could each disable the other.
    facts.write(db, "accounts last changed by", account.name)
    return _require_person(db, account, person_id)


def _merged(standing: Collection[str], shown: Collection[str], wanted: Collection[str]) -> set[str]:
    added, removed = set(wanted) - set(shown), set(shown) - set(wanted)
    return (set(standing) | added) - removed


def _shut_out(db: Session, row: AccountRow) -> None:
    sessions.end_all(db, row.id)
    invitations.withdraw(db, row.id)


def _switch_sign_in(db: Session, account: Account, row: AccountRow) -> None:
    if row.id == account.id:
        raise InputError(
            "That could lock you out. Ask another administrator to change how you sign in."
        )
    row.single_sign_on = not row.single_sign_on
    row.password_hash = row.subject = None
    _shut_out(db, row)
    way = "single sign-on" if row.single_sign_on else "password"
    record(db, account, "changed way of signing in", detail=f"{row.name}: {way}")


def _administers(row: AccountRow) -> bool:
    return ADMINISTRATOR in row.roles and not row.disabled


def _set_grants(db: Session, account: Account, row: AccountRow, wanted: Collection[str]) -> None:
    held = {cohort.id for cohort in cohorts.granted_to(db, row.id)}
    for cohort_id in held.symmetric_difference(map(as_id, wanted)):
        cohort = db.get(CohortRow, cohort_id)
        if cohort is None:
            raise InputError("One of those cohorts has been erased. Reload the page.")
        if cohort_id in held:
            db.execute(delete(GrantRow).filter_by(account_id=row.id, cohort_id=cohort_id))
            record(db, account, "revoked cohort", cohort, detail=row.name)
        else:
            directory.grant(db, row.id, cohort_id)
            record(db, account, "granted cohort", cohort, detail=row.name)


def _described(db: Session, row: AccountRow) -> Person:
    return Person(
        id=row.id,
        name=row.name,
        roles=row.roles,
        cohorts={cohort.id: cohort.name for cohort in cohorts.granted_to(db, row.id)},
        single_sign_on=row.single_sign_on,
        has_password=row.password_hash is not None,
        tied=row.subject is not None,
        disabled=row.disabled,
        blocked=not row.single_sign_on and throttle.is_blocked(db, row.name),
        signed_in_at=row.signed_in_at,
    )
