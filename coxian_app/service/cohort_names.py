"""No two cohorts share a name: people choose a cohort by it, and so does `coxian import`."""

from itertools import count

from sqlalchemy.orm import Session

from coxian_app.importing.names import plain
from coxian_app.service.access import ANALYST, Account, record, require_cohort
from coxian_app.store import cohorts
from coxian_app.store.database import transaction
from coxian_core.errors import InputError

LONGEST_NAME = 100


def checked(db: Session, name: str, cohort_id: str | None = None) -> str:
    """The name as it is stored, if no cohort but this one has it."""
    if not (name := plain(name)[:LONGEST_NAME]):
        raise InputError("Give the cohort a name.")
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


def rename(account: Account, cohort_id: str, name: str) -> None:
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        name = checked(db, name, cohort.id)
        if name != cohort.name:
            record(db, account, "renamed cohort", cohort, detail=f"{cohort.name} to {name}")
            cohort.name = name


def _taken(db: Session, but: str | None = None) -> set[str]:
    return {cohort.name.casefold() for cohort in cohorts.every(db) if cohort.id != but}
