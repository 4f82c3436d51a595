"""What workers know how to do."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy.orm import Session

from coxian_app.accounts.account import Account
from coxian_app.store.tables import Document
from coxian_core.data.spec import Progress


@dataclass(frozen=True)
class Job:
    account: Account  # who asked, with the roles that they hold now
    cohort_id: str | None
    params: Document


Save = Callable[[Session], Document]
"""Stores the work, in the transaction that marks the job done, and returns the job's result."""

Run = Callable[[Job, Progress], Save]
"""Does the work and stores nothing, since an interrupted job is run again from the start."""

KINDS: dict[str, Run] = {}


def job_kind(name: str) -> Callable[[Run], Run]:
    """Register a function in a service module as the way to run jobs of this kind."""

    def register(run: Run) -> Run:
        KINDS[name] = run
        return run

    return register
