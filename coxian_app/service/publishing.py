"""Which of a cohort's models clinicians see."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from coxian_app.service.access import ANALYST, Account, record, require_cohort, require_fit
from coxian_app.store import cohorts, fits
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import FitRow, PublicationRow
from coxian_core.errors import InputError


@dataclass(frozen=True)
class Publication:
    version: int
    fit_id: str
    fit_name: str
    published_by: str
    published_at: datetime
    rolled_back_by: str | None
    rolled_back_at: datetime | None


def history(account: Account, cohort_id: str) -> Sequence[Publication]:
    """Newest first. The first that has not been rolled back is in use."""
    with transaction() as db:
        require_cohort(db, account, cohort_id, ANALYST)
        return [_described(db, row) for row in fits.publications(db, cohort_id)]


def publish(account: Account, fit_id: str) -> Publication:
    with transaction() as db:
        cohort, fit = require_fit(db, account, fit_id, ANALYST)
        if fit.model.get("converged") is False:
            raise InputError(
                "This fit did not converge, so it cannot be published. "
                "Fit again with fewer phases or covariates."
            )
        cohorts.lock(db, cohort.id)
        row = fits.published(db, cohort.id)
        if row is None or row.fit_id != fit.id:
            row = fits.publish(db, fit, by=account.name)
            record(db, account, "published model", cohort, detail=f"v{row.version}: {fit.name}")
        return _described(db, row)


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
