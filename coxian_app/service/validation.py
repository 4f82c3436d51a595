"""Checking a fit's forecasts in the background, and what the checks found."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from coxian_app import verdict as wording
from coxian_app.jobs import queue
from coxian_app.jobs.kinds import Job, Save, job_kind
from coxian_app.service.access import (
    ANALYST,
    CLINICIAN,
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
from coxian_app.store.tables import AttachmentRow, CohortRow, Document, ExtractRow, FitRow
from coxian_app.verdict import KIND, Verdict
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import Progress
from coxian_core.errors import InputError
from coxian_core.model import FittedModel
from coxian_core.validation import cross_validate, default_times, validate_model
from coxian_core.validation.landmarks import check_times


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
    """The sentence for the model's page and the patient's."""
    with transaction() as db:
        return verdict_of(db, require_fit(db, account, fit_id, ANALYST, CLINICIAN)[1].id)


def results(account: Account, fit_id: str) -> list[Document]:
    """The latest check on each cohort, with the fit's own cohort first."""
    with transaction() as db:
        return results_of(db, require_fit(db, account, fit_id, ANALYST)[1].id)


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
        last = fits.attachment(db, fit.id, _kind(own, cohort))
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
    """For a service that has already checked access."""
    return wording.verdict(next(iter(results_of(db, fit_id)), None))


def results_of(db: Session, fit_id: str) -> list[Document]:
    """For a service that has already checked access."""
    chosen = select(AttachmentRow).filter_by(fit_id=fit_id)
    rows = db.scalars(chosen.where(AttachmentRow.kind.startswith(KIND)))
    return wording.validations({row.kind: row.content for row in rows})


def validate_demo(db: Session, fit_id: str, data: Cohort, model: FittedModel) -> None:
    """For the demo's seed, which has no account to start a job."""
    cohort = db.get_one(CohortRow, db.get_one(FitRow, fit_id).cohort_id)
    fits.attach(db, fit_id, KIND, _labelled(cross_validate(data, model.spec), cohort))


@job_kind(KIND)
def _run(job: Job, progress: Progress) -> Save:
    params = job.params
    progress(0.0, "Reading the cohort")
    with transaction() as db:
        own, fit = require_fit(db, job.account, params["fit_id"], ANALYST)
        cohort, extract = _source(db, job.account, own, fit, params["cohort_id"])
        data, model = cache.extract_data(db, cohort, extract.id), model_of(own, fit)
    if extract.id == fit.extract_id:
        result = cross_validate(data, model.spec, params["landmarks"], params["horizon"], progress)
    else:
        result = validate_model(model, data, params["landmarks"], params["horizon"], progress)

    def save(db: Session) -> Document:
        fits.attach(db, fit.id, _kind(own, cohort), _labelled(result, cohort))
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


def _kind(own: CohortRow, cohort: CohortRow) -> str:
    return KIND if cohort.id == own.id else f"{KIND} {cohort.id}"


def _labelled(result: Document, cohort: CohortRow) -> Document:
    source = {"cohort_id": cohort.id, "cohort": cohort.name, "simulated": cohort.simulated}
    return wording.summarised(result | source | {"made_at": now().isoformat()})
