"""Who has been erased from a cohort, remembered as keyed digests of their ids."""

import hashlib
import secrets
from collections.abc import Callable, Iterable

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from coxian_app.importing.names import loosely
from coxian_app.store import facts
from coxian_app.store.database import changed
from coxian_app.store.tables import ErasedRow, FactRow

KEY = "erasure key"


def remember(db: Session, cohort_id: str, patient_id: str) -> None:
    facts.settle(db, KEY, secrets.token_hex(32))
    digest = _digester(db, cohort_id)(patient_id)
    facts.insert_if_new(db, ErasedRow, cohort_id=cohort_id, digest=digest)


def forget(db: Session, cohort_id: str, patient_id: str) -> bool:
    """False if they were not remembered."""
    if facts.read(db, KEY) is None:
        return False
    digest = _digester(db, cohort_id)(patient_id)
    return bool(changed(db, delete(ErasedRow).filter_by(cohort_id=cohort_id, digest=digest)))


def recogniser(db: Session, cohort_id: str) -> Callable[[Iterable[str]], np.ndarray] | None:
    """A function that marks the erased among ids, or None if nobody has been erased."""
    digests = set(db.scalars(select(ErasedRow.digest).filter_by(cohort_id=cohort_id)))
    if not digests:
        return None
    digest = _digester(db, cohort_id)
    return lambda ids: np.array([digest(each) in digests for each in ids], bool)


def _digester(db: Session, cohort_id: str) -> Callable[[str], str]:
    key = bytes.fromhex(db.get_one(FactRow, KEY).value)
    return lambda name: hashlib.blake2b(
        f"{cohort_id} {loosely(name)}".encode(), key=key
    ).hexdigest()
