"""Checking a fit's forecasts in the background, and what the checks found."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from sqlalchemy.orm import Session

from coxian_app import verdict as wording
from coxian_app.jobs.kinds import Job, Save, job_kind
from coxian_app.service import jobs
from coxian_app.service.access import (
    ANALYST,
    Account,
    record,
    record_listed,
    require_cohort,
    require_fit,
)
from coxian_app.service.doubts import strays, with_strays
from coxian_app.service.fits import extract_of, model_of
from coxian_app.service.suitability import mismatch
from coxian_app.spreadsheet import to_csv
from coxian_app.store import cache, cohorts, fits, held_out
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow, Document, ExtractRow, FitRow
from coxian_app.verdict import KIND, OTHER_TIMES, STRAYS, Verdict
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import Progress
from coxian_core.errors import InputError
from coxian_core.validation import cross_forecast, default_times, forecast_others
from coxian_core.validation.landmarks import check_times
from coxian_core.validation.result import Result, times_of
from coxian_core.validation.subgroups import splits_of


@dataclass(frozen=True)
class Target:
    """A cohort on which a fit can be checked."""

    cohort_id: str
    name: str
    refits: bool  # the fit was made from it, so the check is a cross-validation
    obstacle: str | None


@dataclass(frozen=True)
class Suggestion:
    landmarks: Sequence[float]
    horizon: float
    unit: str
    splits: list[str]  # what the cohort's patients can be split by
    by: list[str]


def verdict(account: Account, fit_id: str) -> Verdict:
    """For analysts, from the fit's latest validations."""
    with transaction() as db:
        cohort, fit = require_fit(db, account, fit_id, ANALYST)
        return latest_verdict(db, cohort, fit)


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


def suggestion(account: Account, fit_id: str, cohort_id: str) -> Suggestion:
    """For a check on this cohort, in its unit: as the last check was, or else the defaults."""
    with transaction() as db:
        own, fit = require_fit(db, account, fit_id, ANALYST)
        cohort, extract = _source(db, account, own, fit, cohort_id)
        made = wording.validations(fits.attachments(db, fit.id, KIND)).values()
        data, spec = cache.extract_data(db, cohort, extract.id), model_of(own, fit).spec
    splits = splits_of(data)
    for last in made:
        if (last.get("cohort_id"), last["time_unit"]) == (cohort.id, data.time_unit):
            unit, horizon, landmarks = times_of(last)
            by = {each["by"] for each in last.get("subgroups", ())}
            return Suggestion(landmarks, horizon, unit, splits, [n for n in splits if n in by])
    return Suggestion(*default_times(data, spec), data.time_unit, splits, [])


def kept_forecasts(account: Account, fit_id: str) -> list[str]:
    """The kinds of validation whose held-out forecasts this account may download."""
    with transaction() as db:
        _, fit = require_fit(db, account, fit_id, ANALYST)
        granted = {cohort.id for cohort in cohorts.granted_to(db, account.id)}
        return [kind for kind, of in held_out.cohorts_of(db, fit.id).items() if of in granted]


def predictions(account: Account, fit_id: str, kind: str = KIND) -> bytes:
    """One validation's held-out forecasts as CSV. They name patients of the cohort checked on."""
    with transaction() as db:
        _, fit = require_fit(db, account, fit_id, ANALYST)
        checked_on = held_out.cohorts_of(db, fit.id).get(kind, fit.cohort_id)
        cohort = require_cohort(db, account, checked_on, ANALYST)
        forecasts = held_out.read(db, fit.id, kind)
        if forecasts is None:
            raise InputError("This validation's forecasts are no longer kept. Validate again.")
        record(db, account, "exported held-out forecasts", cohort, detail=fit.name)
        record_listed(db, account, cohort, set(forecasts["id"]))
    return to_csv(forecasts, for_excel=True)


def start(
    account: Account,
    fit_id: str,
    cohort_id: str,
    landmarks: Sequence[float] | None = None,
    horizon: float | None = None,
    by: Sequence[str] = (),
) -> str:
    """Queue a check on this cohort, and give the job's id."""
    check_times(landmarks, horizon)
    with transaction() as db:
        own, fit = require_fit(db, account, fit_id, ANALYST)
        cohort, _ = _source(db, account, own, fit, cohort_id)
        params = {
            "fit_id": fit.id,
            "cohort_id": cohort.id,
            "landmarks": None if landmarks is None else list(landmarks),
            "horizon": horizon,
            "by": [str(name) for name in by],
        }
        record(db, account, "started validation", cohort, detail=fit.name)
        return jobs.start_once(db, KIND, account, own.id, params)


def verdict_of(db: Session, fit_id: str) -> Verdict:
    """What clinicians read: for the model in use, the verdict made when it was published.

    For a service that has already checked access.
    """
    fit = db.get_one(FitRow, fit_id)
    cohort, in_use = db.get_one(CohortRow, fit.cohort_id), fits.published(db, fit.cohort_id)
    if in_use is None or in_use.fit_id != fit.id:
        return latest_verdict(db, cohort, fit)
    made = with_strays(db, cohort, fit, in_use.validations or {})
    return wording.verdict_on(model_of(cohort, fit), made)


def latest_verdict(db: Session, cohort: CohortRow, fit: FitRow) -> Verdict:
    """What analysts read. For a service that has already checked access."""
    made = with_strays(db, cohort, fit, fits.attachments(db, fit.id, KIND))
    return wording.verdict_on(model_of(cohort, fit), made)


def validate_demo(db: Session, fit: FitRow, extract: ExtractRow, data: Cohort) -> None:
    """For the demo's seed, which has no account to start a job and must not hold up the start."""
    cohort = db.get_one(CohortRow, fit.cohort_id)
    model = model_of(cohort, fit)
    if fit.extract_id:
        start = model if model.spec.phases and not model.competing else None
        made = cross_forecast(data, model.spec, start=start)
    else:
        made = forecast_others(model, data)
    result = _labelled(made.result(), cohort, extract)
    result[STRAYS] = strays(model, data)
    _keep(db, fit, extract, result, made.to_frame())


@job_kind(KIND)
def _run(job: Job, progress: Progress) -> Save:
    params = job.params
    progress(0.0, "Reading the cohort")
    with transaction() as db:
        own, fit = require_fit(db, job.account, params["fit_id"], ANALYST)
        cohort, extract = _source(db, job.account, own, fit, params["cohort_id"])
        data, model = cache.extract_data(db, cohort, extract.id), model_of(own, fit)
    asked = {name: params[name] for name in ("landmarks", "horizon", "by") if name in params}
    if extract.id == fit.extract_id:
        made = cross_forecast(data, model.spec, progress=progress, **asked)
    else:
        made = forecast_others(model, data, progress=progress, **asked)
    result, forecasts = _labelled(made.result(progress), cohort, extract), made.to_frame()
    if cohort.id == own.id:
        result[STRAYS] = strays(model, data)

    def save(db: Session) -> Document:
        if cohort.id != own.id:  # an erasure in the job's own cohort would have removed the job
            cohorts.lock(db, cohort.id)
            if require_cohort(db, job.account, cohort.id, ANALYST).revision != cohort.revision:
                raise InputError(f"'{cohort.name}' changed during the check. Validate again.")
        kind = _keep(db, fit, extract, result, forecasts)
        record(db, job.account, "validated model", own, detail=f"{fit.name}, on {cohort.name}")
        return {"fit_id": fit.id, "kind": kind}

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


def _keep(
    db: Session, fit: FitRow, extract: ExtractRow, result: Result, forecasts: pd.DataFrame
) -> str:
    """The first check on a fit's own cohort stays, so that kinder times cannot hide it."""
    first = wording.validations(fits.attachments(db, fit.id, KIND)).get(KIND)
    if extract.cohort_id != fit.cohort_id:
        kind = f"{KIND} {extract.cohort_id}"
    elif first and times_of(first) != times_of(result):
        kind = OTHER_TIMES
    else:
        kind = KIND
        fits.detach(db, fit.id, OTHER_TIMES)
    fits.attach(db, fit.id, kind, dict(result))
    held_out.keep(db, fit.id, kind, extract.id, forecasts)
    return kind


def _labelled(result: Result, cohort: CohortRow, extract: ExtractRow) -> Result:
    return wording.summarised(
        {
            **result,
            "cohort_id": cohort.id,
            "cohort": cohort.name,
            "extract": extract.number,
            "simulated": cohort.simulated,
            "event_name": extract.mapping["event_name"],
            "made_at": now().isoformat(),
        }
    )
