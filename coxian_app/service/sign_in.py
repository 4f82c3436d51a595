"""The ways in and out. These are the only service functions that need no account."""

from contextlib import suppress
from datetime import timedelta

from sqlalchemy.orm import Session

from coxian_app.accounts import directory, invitations, passwords, sessions, throttle
from coxian_app.accounts.account import ROLES
from coxian_app.accounts.tokens import new_token
from coxian_app.logs import log
from coxian_app.service.access import Account, record
from coxian_app.store import cohorts, facts
from coxian_app.store.database import transaction
from coxian_app.store.tables import AccountRow, InvitationRow
from coxian_core.errors import InputError


class SpentLink(InputError):
    def __init__(self) -> None:
        super().__init__("This link has been used or has expired. Sign in, or ask for a new one.")


def cookie_key() -> str:
    """The secret that signs cookies, the same in every process."""
    with transaction() as db:
        facts.settle(db, facts.COOKIE_KEY, new_token())
        return str(facts.read(db, facts.COOKIE_KEY))


def with_password(name: str, password: str, address: str) -> str:
    """A new session's token."""
    throttle.admit(name, address)
    with transaction() as db:
        row = directory.named(db, name)
        right = passwords.matches(row.password_hash if row else None, password)
        if row and right and not row.disabled:
            throttle.forgive(db, name)
            return _begin(db, row, address)
        blocked = throttle.is_blocked(db, name)
        _record_failure(db, row, address, "the name is now blocked" if blocked else "")
    raise InputError("The user name or the password is wrong.")


def with_provider(name: str, subject: str, address: str) -> str:
    """A new session's token, for someone whom the identity provider has vouched for.

    A name may be passed on to another person, so the first sign-in ties the account to the
    provider's permanent id.
    """
    with transaction() as db:
        row = directory.named(db, name)
        reason = _why_not(row, subject)
        if row and not reason:
            row.subject = subject
            return _begin(db, row, address)
        _record_failure(db, row, address, f"single sign-on: {reason}")
    log.warning("Single sign-on was refused for %r: %s.", name[: directory.LONGEST_NAME], reason)
    raise InputError(f"'{name}' cannot sign in this way: {reason}. Tell an administrator.")


def _why_not(row: AccountRow | None, subject: str) -> str:
    if row is None:
        return "there is no account of that name"
    if row.disabled:
        return "the account is disabled"
    if not row.single_sign_on:
        return "the account uses a password"
    if row.subject not in (None, subject):
        return "the account is tied to another id at the provider"
    return ""


def resume(token: str, idle: timedelta, address: str) -> tuple[Account, timedelta] | None:
    """Whose session this is and how long it has left. Looking does not prolong it."""
    with transaction() as db:
        found = sessions.resume(db, token, idle)
    return (directory.as_account(found[0], address), found[1]) if found else None


def note_activity(token: str) -> None:
    with transaction() as db:
        sessions.note_activity(db, token)


def sign_out(account: Account, token: str) -> None:
    with transaction() as db:
        sessions.end(db, token)
        record(db, account, "signed out")


def change_password(account: Account, current: str, new: str) -> str:
    """End all of the account's sessions, and return the token of a new one."""
    throttle.admit(account.name, account.address)
    with transaction() as db:
        row = db.get_one(AccountRow, account.id)
        if row.single_sign_on:
            raise InputError("You use single sign-on, so your password is not kept here.")
        if not passwords.matches(row.password_hash, current):
            raise InputError("Your current password is wrong.")
    with transaction() as db:
        throttle.forgive(db, account.name)
    with transaction() as db:
        row = db.get_one(AccountRow, account.id)
        _set_password(db, row, passwords.hashed(new, row.name), account.address)
        return sessions.begin(db, row)


def set_up_token() -> str | None:
    """The token of a link that sets up the first administrator, while there is nobody."""
    with transaction() as db:
        return None if invitations.anyone_exists(db) else invitations.issue(db, None)


def needs_set_up() -> bool:
    with transaction() as db:
        return not invitations.anyone_exists(db)


def invited_name(token: str) -> str | None:
    """The account that a link is for, or None if it sets up the first administrator."""
    with transaction() as db:
        link = _valid_link(db, token)
        return db.get_one(AccountRow, link.account_id).name if link.account_id else None


def choose_password(token: str, name: str, password: str, address: str) -> None:
    """Use up a link. `name` counts only for the first administrator."""
    password_hash = passwords.hashed(password, invited_name(token) or directory.normal_name(name))
    with transaction() as db:
        account_id = _valid_link(db, token).account_id
        if not invitations.withdraw(db, account_id):  # another request got there first
            raise SpentLink
        row = db.get_one(AccountRow, account_id) if account_id else _first_account(db, name)
        _set_password(db, row, password_hash, address)


def with_used_link(name: str, password: str, address: str) -> str:
    """A form that is sent twice finds its link used, by the first copy with the same password."""
    with suppress(InputError):
        return with_password(name, password, address)
    raise SpentLink


def _valid_link(db: Session, token: str) -> InvitationRow:
    link = invitations.find(db, token)
    if link is None:
        raise SpentLink
    return link


def _first_account(db: Session, name: str) -> AccountRow:
    row = directory.add(db, name, ROLES)
    for cohort in cohorts.every(db):
        directory.grant(db, row.id, cohort.id)
    return row


def _set_password(db: Session, row: AccountRow, password_hash: str, address: str) -> None:
    row.password_hash = password_hash
    sessions.end_all(db, row.id)
    invitations.withdraw(db, row.id)
    throttle.forgive(db, row.name)
    record(db, directory.as_account(row, address), "chose password")


def _begin(db: Session, row: AccountRow, address: str) -> str:
    record(db, directory.as_account(row, address), "signed in")
    return sessions.begin(db, row)


def _record_failure(db: Session, row: AccountRow | None, address: str, detail: str) -> None:
    # An unknown name is left out, since it may be a password typed in the wrong box.
    who = Account("", row.name if row else "(unknown)", frozenset(), address)
    record(db, who, "failed to sign in", detail=detail)
