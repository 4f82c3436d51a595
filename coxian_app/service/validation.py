"""Checking a fit's forecasts in the background, and what the checks found."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from coxian_app import verdict as wording
from coxian_app.jobs import queue
from coxian_app.jobs.kinds import Job, Save, job_kind
from coxian_app.service.access import (
    ANALYST,
    Account,
    record,
    require_cohort,
    require_fit,
)
from coxian_app.service.fits import extract_of, model_of
from coxian_app.service.suitability import mismatch
from coxian_app.store import cache, cohorts, fits
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow, Document, ExtractRow, FitRow
from coxian_app.verdict import KIND, OTHER_TIMES, Verdict
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import Progress
from coxian_core.errors import InputError
from coxian_core.model import FittedModel
from coxian_core.validation import cross_validate, default_times, validate_model
from coxian_core.validation.landmarks import check_times
from coxian_core.validation.result import Result, times_of


@dataclass(frozen=True)
class Target:
    """A cohort on which a fit can be checked."""

    cohort_id: str
    name: str
    refits: bool  # the fit was made from it, so the check is a cross-validation
    obstacle: str | None


@dataclass(frozen=True)
class Times:
    landmarks: list[float]
    horizon: float
    unit: str


def verdict(account: Account, fit_id: str) -> Verdict:
    """For analysts, from the fit's latest validations."""
    with transaction() as db:
        cohort, fit = require_fit(db, account, fit_id, ANALYST)
        return wording.verdict_on(model_of(cohort, fit), fits.attachments(db, fit.id, KIND))


def results(account: Account, fit_id: str) -> dict[str, Result]:
    """By kind, in the order of `verdict.validations`."""
    with transaction() as db:
        _, fit = require_fit(db, account, fit_id, ANALYST)
        return wording.validations(fits.attachments(db, fit.id, KIND))


def targets(account: Account, fit_id: str) -> list[Target]:
    """The fit's own cohort, then the account's others that have data."""
    with transaction() as db:
        own, fit = require_fit(db, account, fit_id, ANALYST)
        found = [Target(own.id, own.name, fit.extract_id is not None, None)]
        for other in cohorts.granted_to(db, account.id):
            if other.id != own.id and (extract := cohorts.current_extract(db, other.id)):
                found.append(Target(other.id, other.name, False, mismatch(own, fit, extract)))
        return found


def suggested_times(account: Account, fit_id: str, cohort_id: str) -> Times:
    """For a check on this cohort, in its unit: those of the last check, or else the defaults."""
    with transaction() as db:
        own, fit = require_fit(db, account, fit_id, ANALYST)
        cohort, extract = _source(db, account, own, fit, cohort_id)
        made = wording.validations(fits.attachments(db, fit.id, KIND)).values()
        last = next((each for each in made if each.get("cohort_id") == cohort.id), None)
        if last and last["time_unit"] == extract.time_unit:
            landmarks = [each["landmark"] for each in last["landmarks"]]
            return Times(landmarks, last["horizon"], extract.time_unit)
        data, spec = cache.extract_data(db, cohort, extract.id), model_of(own, fit).spec
    return Times(*default_times(data, spec), data.time_unit)


def start(
    account: Account,
    fit_id: str,
    cohort_id: str,
    landmarks: Sequence[float] | None = None,
    horizon: float | None = None,
) -> str:
    """Queue a check on this cohort, and give the job's id. It replaces any earlier one there."""
    check_times(landmarks, horizon)
    with transaction() as db:
        own, fit = require_fit(db, account, fit_id, ANALYST)
        cohort, _ = _source(db, account, own, fit, cohort_id)
        params = {
            "fit_id": fit.id,
            "cohort_id": cohort.id,
            "landmarks": None if landmarks is None else list(landmarks),
            "horizon": horizon,
        }
        record(db, account, "started validation", cohort, detail=fit.name)
        return queue.add(db, KIND, account.id, own.id, params).id


def verdict_of(db: Session, fit_id: str) -> Verdict:
    """What clinicians read: for the model in use, the verdict made when it was published.

    For a service that has already checked access.
    """
    fit = db.get_one(FitRow, fit_id)
    in_use = fits.published(db, fit.cohort_id)
    if in_use and in_use.fit_id == fit.id:
        made = in_use.validations or {}
    else:
        made = fits.attachments(db, fit.id, KIND)
    return wording.verdict_on(model_of(db.get_one(CohortRow, fit.cohort_id), fit), made)


def validate_demo(db: Session, fit_id: str, data: Cohort, model: FittedModel) -> None:
    """For the demo's seed, which has no account to start a job."""
    cohort = db.get_one(CohortRow, db.get_one(FitRow, fit_id).cohort_id)
    _keep(db, db.get_one(FitRow, fit_id), cohort, cross_validate(data, model.spec))


@job_kind(KIND)
def _run(job: Job, progress: Progress) -> Save:
    params = job.params
    progress(0.0, "Reading the cohort")
    with transaction() as db:
        own, fit = require_fit(db, job.account, params["fit_id"], ANALYST)
        cohort, extract = _source(db, job.account, own, fit, params["cohort_id"])
        data, model = cache.extract_data(db, cohort, extract.id), model_of(own, fit)
    times = params.get("landmarks"), params.get("horizon")
    if extract.id == fit.extract_id:
        result = cross_validate(data, model.spec, *times, progress)
    else:
        result = validate_model(model, data, *times, progress)

    def save(db: Session) -> Document:
        _keep(db, fit, cohort, result)
        record(db, job.account, "validated model", own, detail=f"{fit.name}, on {cohort.name}")
        return {"fit_id": fit.id, "cohort_id": cohort.id}

    return save


def _source(
    db: Session, account: Account, own: CohortRow, fit: FitRow, cohort_id: str
) -> tuple[CohortRow, ExtractRow]:
    cohort = require_cohort(db, account, cohort_id, ANALYST)
    if cohort.id == own.id:
        return cohort, extract_of(db, own, fit)
    extract = extract_of(db, cohort)
    if obstacle := mismatch(own, fit, extract):
        raise InputError(f"The model cannot be checked on '{cohort.name}': it {obstacle}.")
    return cohort, extract


def _keep(db: Session, fit: FitRow, cohort: CohortRow, result: Result) -> None:
    """The first check on a fit's own cohort stays, so that kinder times cannot hide it."""
    kind = KIND
    if cohort.id != fit.cohort_id:
        kind = f"{KIND} {cohort.id}"
    elif (first := fits.attachment(db, fit.id, KIND)) and times_of(first) != times_of(result):
        kind = OTHER_TIMES
    else:
        fits.detach(db, fit.id, OTHER_TIMES)
    fits.attach(db, fit.id, kind, _labelled(result, cohort))


def _labelled(result: Document, cohort: CohortRow) -> Document:
    source = {"cohort_id": cohort.id, "cohort": cohort.name, "simulated": cohort.simulated}
    return wording.summarised(result | source | {"made_at": now().isoformat()})
