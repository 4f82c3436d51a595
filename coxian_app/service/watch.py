"""The watch on a cohort's published model, and fitting that model again."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from coxian_app.service import fits as fitting
from coxian_app.service.access import ANALYST, Account, require_cohort
from coxian_app.service.fits import extract_of, model_of
from coxian_app.service.suitability import mismatch
from coxian_app.store import cache, cohorts, fits, retention
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow, Document, FitRow
from coxian_app.updating import wording
from coxian_app.updating.watch import Watch, watch
from coxian_core.data.cohort import Cohort
from coxian_core.errors import InputError

KIND = "watch"

_watches: cache.CohortCache[Watch | None] = cache.CohortCache(size=64)


@dataclass(frozen=True)
class Watched:
    fit_id: str
    fit_name: str
    version: int
    unreadable: str | None  # what keeps the model from the current extract, to follow "it"
    watch: Watch | None  # None: there has been no extract since the fit
    can_refit: bool


def of_published(account: Account, cohort_id: str) -> Watched | None:
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        if not (published := fits.published(db, cohort.id)):
            return None
        fit, extract = db.get_one(FitRow, published.fit_id), extract_of(db, cohort)
        problem = mismatch(cohort, fit, extract)
        renewable = not problem and fit.extract_id not in (None, extract.id)
        found = current(db, cohort, fit)
        return Watched(fit.id, fit.name, published.version, problem, found, renewable)


def warnings(account: Account, cohort_id: str) -> list[str]:
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        fit = fits.published_fit(db, cohort.id)
        found = current(db, cohort, fit) if fit else None
        return wording.warnings(found, extract_of(db, cohort).mapping["event_name"])


def refit(account: Account, fit_id: str) -> str:
    """Queue the same choices on the current extract, and give the job's id."""
    stored = fitting.get(account, fit_id)
    return fitting.start(account, stored.cohort_id, stored.model.spec)


def current(db: Session, cohort: CohortRow, fit: FitRow) -> Watch | None:
    """For other services. A model that was published after the last update has none stored."""

    def find() -> Watch | None:
        extract, stored = extract_of(db, cohort), fits.attachment(db, fit.id, KIND)
        if stored and stored["extract_id"] == extract.id:
            return Watch.from_dict(stored)
        unchanged = retention.basis(fit, cohorts.extracts(db, cohort.id)).id == extract.id
        if unchanged or mismatch(cohort, fit, extract):
            return None
        return on(db, cohort, fit, cache.extract_data(db, cohort, extract.id))

    return _watches.get(cohort, fit.id, find)


def caution(db: Session, cohort: CohortRow, fit: FitRow) -> str:
    """For other services: what clinicians are told, which is nothing until the gap is clear."""
    found = current(db, cohort, fit)
    if not (found and (gap := found.gap) and gap.clear):
        return ""
    return wording.gap_sentence(gap, extract_of(db, cohort).mapping["event_name"])


def on(db: Session, cohort: CohortRow, fit: FitRow, data: Cohort) -> Watch | None:
    """For other services: the watch as it is, or would be, with this data."""
    basis = retention.basis(fit, cohorts.extracts(db, cohort.id))
    stored = fits.attachment(db, fit.id, KIND)
    fitted = cache.extract_data(db, cohort, basis.id)
    earlier = Watch.from_dict(stored) if stored else None
    try:
        return watch(model_of(cohort, fit), fitted, data, now().date(), earlier)
    except InputError:
        return None  # the model cannot read this data, which every forecast says for itself


def keep(db: Session, fit_id: str, extract_id: str, found: Watch) -> None:
    content: Document = found.to_dict() | {"extract_id": extract_id}
    fits.attach(db, fit_id, KIND, content)
