"""No two cohorts share a name: people choose a cohort by it, and so does `coxian import`."""

from itertools import count

from sqlalchemy.orm import Session

from coxian_app.importing.names import plain
from coxian_app.service.access import (
    ADMINISTRATOR,
    ANALYST,
    Account,
    record,
    require_cohort,
    require_role,
)
from coxian_app.store import cohorts
from coxian_app.store.database import transaction
from coxian_core.errors import InputError

LONGEST_NAME = 100


def checked(db: Session, name: str, cohort_id: str | None = None) -> str:
    """The name as it is stored, if no cohort but this one has it."""
    if not (name := plain(name)):
        raise InputError("Give the cohort a name.")
    if len(name) > LONGEST_NAME:
        raise InputError(f"A cohort's name may have up to {LONGEST_NAME} characters. Shorten it.")
    if name.casefold() in _taken(db, cohort_id):
        raise InputError(
            f"There is already a cohort called '{name}'. Choose another name, or add a new "
            "extract on that cohort's page."
        )
    return name


def unused(db: Session, name: str) -> str:
    """The name, with a number after it if it is taken."""
    taken, stem = _taken(db), name[: LONGEST_NAME - 6]
    tried = (f"{stem} {number}" if number > 1 else name for number in count(1))
    return next(each for each in tried if each.casefold() not in taken)


def find(db: Session, given: str) -> str | None:
    """The id of the cohort with this id, or with this name in any letter case."""
    sought = plain(given)[:LONGEST_NAME].casefold()
    ids = [c.id for c in cohorts.every(db) if sought in (c.id, plain(c.name).casefold())]
    if len(ids) > 1:  # version 0.1 let them share one
        raise InputError(f"Several cohorts are called '{given}'. Give an id: {', '.join(ids)}.")
    return ids[0] if ids else None


def id_of(account: Account, given: str) -> str:
    """For an administrator who names a cohort on the command line."""
    require_role(account, ADMINISTRATOR)
    with transaction() as db:
        if cohort_id := find(db, given):
            return cohort_id
        known = ", ".join(f"'{each.name}' ({each.id})" for each in cohorts.every(db))
    raise InputError(f"There is no cohort '{given}'. There are: {known or 'none'}.")


def rename(account: Account, cohort_id: str, name: str) -> None:
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        name = checked(db, name, cohort.id)
        if name != cohort.name:
            record(db, account, "renamed cohort", cohort, detail=f"{cohort.name} to {name}")
            cohort.name = name


def _taken(db: Session, but: str | None = None) -> set[str]:
    return {cohort.name.casefold() for cohort in cohorts.every(db) if cohort.id != but}
