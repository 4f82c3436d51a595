"""Fitting a cohort in the background, and the fits that it has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, cast

from sqlalchemy import select
from sqlalchemy.orm import Session

import coxian_core
from coxian_app import verdict
from coxian_app.formatting import plural
from coxian_app.importing.mapping import Mapping
from coxian_app.jobs import queue
from coxian_app.jobs.kinds import Job, Save, job_kind
from coxian_app.report.wording import fit_name
from coxian_app.service import jobs
from coxian_app.service.access import ANALYST, Account, record, require_cohort, require_fit
from coxian_app.store import cache, cohorts, fits
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow, Document, ExtractRow, FitRow, JobRow
from coxian_core.data.spec import ModelSpec, Progress
from coxian_core.errors import InputError
from coxian_core.linear.mixed import MarkerModel
from coxian_core.linear.model import LinearModel
from coxian_core.model import FittedModel
from coxian_core.phase_type.coxian import Coxian

KIND = "fit"
LONGEST_NAME = 120
KEPT = "A fit that has been published cannot be deleted: it is the record of what clinicians saw."

_models: cache.CohortCache[FittedModel] = cache.CohortCache(size=64)


@dataclass(frozen=True)
class StoredFit:
    id: str
    name: str
    cohort_id: str
    cohort_name: str
    simulated: bool
    extract_id: str | None  # None: entered by its parameters
    extract_number: int | None
    outdated: bool  # the cohort has had a newer extract since
    published: bool
    ever_published: bool
    created_by: str
    created_at: datetime
    model: FittedModel


@dataclass(frozen=True)
class Choices:
    """What a cohort's current extract offers to a fit."""

    cohort_name: str
    simulated: bool
    patients: int
    events: int
    time_unit: str
    mapping: Mapping
    levels: dict[str, list[str]]  # of each covariate; empty for a number


def model_of(cohort: CohortRow, fit: FitRow) -> FittedModel:
    """For other services: call it inside the transaction of `require_fit`."""
    return _models.get(cohort, fit.id, lambda: coxian_core.model_from_dict(fit.model))


def extract_of(db: Session, cohort: CohortRow, fit: FitRow | None = None) -> ExtractRow:
    """The data that a fit was made from, or else the cohort's current data."""
    if fit and fit.extract_id:
        return db.get_one(ExtractRow, fit.extract_id)
    extract = cohorts.current_extract(db, cohort.id)
    if extract is None:
        raise InputError("This cohort has no data yet. Import a file first.")
    return extract


def store_model(
    db: Session, extract: ExtractRow, model: FittedModel, *, by: str, name: str = ""
) -> FitRow:
    """For other services. It is kept as model.json has it, with the mapping that reads its data."""
    spec = model.spec
    used = spec.columns
    mapping = replace(Mapping.from_dict(extract.mapping).only(used), log_markers=spec.log_markers)
    wanted = name.strip()[:LONGEST_NAME] or fit_name(model)
    taken = {fit.name for fit in fits.of_cohort(db, extract.cohort_id)}
    names = [wanted, *(f"{wanted} ({copy + 2})" for copy in range(len(taken)))]
    return fits.add(
        db,
        extract.cohort_id,
        extract_id=None if model.entered else extract.id,
        name=next(each for each in names if each not in taken),
        spec=spec.to_dict(),
        model=model.to_dict() | {"mapping": mapping.to_dict()},
        by=by,
    )


def get(account: Account, fit_id: str) -> StoredFit:
    with transaction() as db:
        return described(db, *require_fit(db, account, fit_id, ANALYST))


def of_cohort(account: Account, cohort_id: str) -> list[StoredFit]:
    """Newest first."""
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        return [described(db, cohort, fit) for fit in fits.of_cohort(db, cohort.id)]


def choices(account: Account, cohort_id: str) -> Choices:
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        extract = extract_of(db, cohort)
        data = cache.extract_data(db, cohort, extract.id)
    return Choices(
        cohort.name,
        cohort.simulated,
        extract.patients,
        extract.events,
        extract.time_unit,
        Mapping.from_dict(extract.mapping),
        {name: list(getattr(values, "categories", ())) for name, values in data.covariates.items()},
    )


def start(account: Account, cohort_id: str, spec: ModelSpec, name: str = "") -> str:
    """Queue a fit of the current extract, and give the job's id. Its result names the fit."""
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        params = {"extract_id": extract_of(db, cohort).id, "spec": spec.to_dict(), "name": name}
        record(db, account, "started fit", cohort, detail=spec.method)
        return jobs.start_once(db, KIND, account, cohort.id, params)


def awaited(account: Account, cohort_id: str) -> jobs.JobStatus | None:
    """The account's latest fit job if it is under way, has failed, or made a fit not yet opened."""
    job = jobs.latest(account, cohort_id, KIND)
    if job is None or job.state == queue.CANCELLED or (job.result or {}).get("delivered"):
        return None
    return job


def opened(account: Account, fit_id: str) -> StoredFit:
    """As `get`, for the fit's own page. The account's form then stops waiting for this fit."""
    with transaction() as db:
        cohort, fit = require_fit(db, account, fit_id, ANALYST)
        _deliver(db, fit, account_id=account.id)
        return described(db, cohort, fit)


def rename(account: Account, fit_id: str, name: str) -> None:
    with transaction() as db:
        cohort, fit = require_fit(db, account, fit_id, ANALYST)
        if not (name := name.strip()[:LONGEST_NAME]):
            raise InputError("Give the fit a name.")
        cohorts.lock(db, cohort.id)
        if any(each.name == name and each is not fit for each in fits.of_cohort(db, cohort.id)):
            raise InputError("Another fit of this cohort has that name. Choose a different one.")
        record(db, account, "renamed fit", cohort, detail=f"{fit.name} to {name}")
        fit.name = name


def delete(account: Account, fit_id: str) -> str:
    """Delete it with its attachments, stop any work on it, and give its cohort's id."""
    with transaction() as db:
        cohort, fit = require_fit(db, account, fit_id, ANALYST)
        cohorts.lock(db, cohort.id)
        if _ever_published(db, fit):
            raise InputError(KEPT)
        queue.cancel(db, JobRow.id.in_([job.id for job in jobs.working_on(db, fit)]))
        _deliver(db, fit)
        record(db, account, "deleted fit", cohort, detail=fit.name)
        db.delete(fit)
        return cohort.id


def enter(
    account: Account,
    cohort_id: str,
    spec: ModelSpec,
    markers: MarkerModel,
    baseline: Coxian,
    coefficients: Sequence[float],
    name: str = "",
) -> str:
    """Keep a model given by its parameters, in the cohort's units, and give its id."""
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        extract = extract_of(db, cohort)
        model = LinearModel.from_parameters(
            spec, extract.time_unit, markers, baseline, coefficients
        )
        if not baseline.exit_probabilities.any():
            raise InputError("With these rates nobody has the event. Check the exit rates.")
        model.deviations(cache.extract_data(db, cohort, extract.id))  # refuses a log of zero
        return _keep_once(db, account, cohort, extract, model, name, "entered model")


def entered_model(account: Account, fit_id: str) -> LinearModel:
    """A model that `enter` kept, to start another from."""
    fit = get(account, fit_id)
    if not fit.model.entered:
        raise InputError("This model was fitted, not entered. Choose Change and refit on its page.")
    return cast(LinearModel, fit.model)


def choose_phases(account: Account, fit_id: str, phases: int) -> str:
    """Save another of a fit's candidates as a fit of its own, and give its id.

    The first stays as it is, since it may be published or have a bootstrap.
    """
    with transaction() as db:
        cohort, fit = require_fit(db, account, fit_id, ANALYST)
        model = model_of(cohort, fit)
        if phases == model.phases:
            return fit.id
        other = replace(model.with_phases(phases), spec=replace(model.spec, phases=phases))
        named = not fit.name.startswith(fit_name(model))
        name = f"{fit.name}, {plural(phases, 'phase')}" if named else ""
        extract = extract_of(db, cohort, fit)
        return _keep_once(db, account, cohort, extract, other, name, "chose phases")


def described(db: Session, cohort: CohortRow, fit: FitRow) -> StoredFit:
    """For other services, inside the transaction of `require_fit`."""
    extract, published = extract_of(db, cohort, fit), fits.published(db, cohort.id)
    return StoredFit(
        id=fit.id,
        name=fit.name,
        cohort_id=cohort.id,
        cohort_name=cohort.name,
        simulated=cohort.simulated,
        extract_id=fit.extract_id,
        extract_number=extract.number if fit.extract_id else None,
        outdated=extract.id != extract_of(db, cohort).id,
        published=published is not None and published.fit_id == fit.id,
        ever_published=_ever_published(db, fit),
        created_by=fit.created_by,
        created_at=fit.created_at,
        model=model_of(cohort, fit),
    )


def _keep_once(
    db: Session,
    account: Account,
    cohort: CohortRow,
    extract: ExtractRow,
    model: FittedModel,
    name: str,
    action: str,
) -> str:
    """A second click gets the fit that the first one saved."""
    cohorts.lock(db, cohort.id)
    document, name = jobs.as_stored(model.to_dict()), name.strip()[:LONGEST_NAME]
    for fit in fits.of_cohort(db, cohort.id):
        if name in ("", fit.name) and document.items() <= fit.model.items():
            return fit.id
    fit = store_model(db, extract, model, by=account.name, name=name)
    record(db, account, action, cohort, detail=fit.name)
    _check_unasked(db, account, fit)
    return fit.id


def _check_unasked(db: Session, account: Account, fit: FitRow) -> None:
    """Queued in the transaction that stores the fit, so that no restart can part the two."""
    params = {"fit_id": fit.id, "cohort_id": fit.cohort_id}
    queue.add(db, verdict.KIND, account.id, fit.cohort_id, params)


def _ever_published(db: Session, fit: FitRow) -> bool:
    return any(row.fit_id == fit.id for row in fits.publications(db, fit.cohort_id))


def _deliver(db: Session, fit: FitRow, **matching: str) -> None:
    for job in db.scalars(select(JobRow).filter_by(cohort_id=fit.cohort_id, kind=KIND, **matching)):
        if job.result == {"fit_id": fit.id}:
            job.result = {"fit_id": fit.id, "delivered": True}


@job_kind(KIND)
def _run(job: Job, progress: Progress) -> Save:
    params: dict[str, Any] = job.params
    progress(0.0, "Reading the cohort")
    with transaction() as db:
        cohort = require_cohort(db, job.account, str(job.cohort_id), ANALYST)
        data = cache.extract_data(db, cohort, params["extract_id"])
    model = coxian_core.fit(data, ModelSpec(**params["spec"]), progress)

    def save(db: Session) -> Document:
        extract = db.get_one(ExtractRow, params["extract_id"])
        fit = store_model(db, extract, model, by=job.account.name, name=params["name"])
        record(db, job.account, "fitted model", cohort, detail=fit.name)
        _check_unasked(db, job.account, fit)
        return {"fit_id": fit.id}

    return save
