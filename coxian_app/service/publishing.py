"""Which of a cohort's models clinicians see."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from coxian_app.jobs import queue
from coxian_app.service import jobs
from coxian_app.service.access import ANALYST, Account, record, require_cohort, require_fit
from coxian_app.service.validation import latest_verdict
from coxian_app.store import cohorts, fits
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow, FitRow, PublicationRow
from coxian_app.verdict import KIND, UNCHECKED, Verdict, deciding
from coxian_core.errors import InputError

TO_VALIDATE = (
    "Use the Validation tab. If this cohort is too small, a validation on another cohort counts."
)
CHANGED = (
    "Nothing was published: this fit's validation, or the model in use, has changed since you "
    "opened the page. Reload it and read the verdict again."
)


@dataclass(frozen=True)
class Publication:
    version: int
    fit_id: str
    fit_name: str
    published_by: str
    published_at: datetime
    rolled_back_by: str | None
    rolled_back_at: datetime | None


@dataclass(frozen=True)
class Step:
    """What an analyst should know before publishing a fit."""

    verdict: Verdict
    obstacle: str | None
    in_use: bool  # with this very verdict, so there is nothing to publish
    state: str  # changes with the version in use and with the fit's validations


def history(account: Account, cohort_id: str) -> Sequence[Publication]:
    """Newest first. The first that has not been rolled back is in use."""
    with transaction() as db:
        require_cohort(db, account, cohort_id, ANALYST)
        return [_described(db, row) for row in fits.publications(db, cohort_id)]


def step(account: Account, fit_id: str) -> Step:
    with transaction() as db:
        return _step(db, *require_fit(db, account, fit_id, ANALYST))


def publish(account: Account, fit_id: str, seen: str | None = None) -> Publication:
    """With its verdict as it stands, which later validations do not change.

    `seen` is the state of the step that the analyst read, so that they publish no other verdict.
    """
    with transaction() as db:
        cohort, fit = require_fit(db, account, fit_id, ANALYST)
        cohorts.lock(db, cohort.id)
        row, found = fits.published(db, cohort.id), _step(db, cohort, fit)
        if row is None or not found.in_use:
            if seen not in (None, found.state):
                raise InputError(CHANGED)
            row = publish_checked(db, cohort, fit, by=account.name)
            record(db, account, "published model", cohort, detail=f"v{row.version}: {fit.name}")
        return _described(db, row)


def publish_checked(db: Session, cohort: CohortRow, fit: FitRow, *, by: str) -> PublicationRow:
    """For a service that has checked access and locked the cohort."""
    if obstacle := _step(db, cohort, fit).obstacle:
        raise InputError(obstacle)
    return fits.publish(db, fit, by=by, validations=deciding(fits.attachments(db, fit.id, KIND)))


def roll_back(account: Account, cohort_id: str, version: int) -> None:
    """Withdraw the version in use, so that clinicians see the one before it, if there is one.

    Naming the version keeps a double click, or a colleague's, from withdrawing two.
    """
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        cohorts.lock(db, cohort.id)
        row = fits.published(db, cohort.id)
        if row is None or row.version != version:
            raise InputError(f"Version {version} is no longer the one in use. Reload the page.")
        row.rolled_back_by, row.rolled_back_at = account.name, now()
        record(db, account, "rolled back model", cohort, detail=f"v{version}")


def _step(db: Session, cohort: CohortRow, fit: FitRow) -> Step:
    made, row = fits.attachments(db, fit.id, KIND), fits.published(db, cohort.id)
    verdict = latest_verdict(db, cohort, fit)
    in_use = bool(
        row and row.fit_id == fit.id and deciding(row.validations or {}) == deciding(made)
    )
    obstacle = verdict.obstacle
    if KIND not in made and obstacle in (None, UNCHECKED.obstacle):
        checks = [job for job in jobs.working_on(db, fit) if job.kind == KIND]
        if any(job.state in queue.ACTIVE for job in checks):
            obstacle = "This model is being validated. It can be published when that is done."
        elif obstacle:
            failure = (
                f"The last attempt failed: {checks[0].error}" if checks and checks[0].error else ""
            )
            obstacle = " ".join(filter(None, [obstacle, failure, TO_VALIDATE]))
    checked = sorted(each.get("made_at", "") for each in made.values())
    return Step(verdict, obstacle, in_use, f"{row and row.version} {checked}")


def _described(db: Session, row: PublicationRow) -> Publication:
    return Publication(
        row.version,
        row.fit_id,
        db.get_one(FitRow, row.fit_id).name,
        row.published_by,
        row.published_at,
        row.rolled_back_by,
        row.rolled_back_at,
    )
