"""Where each patient stands: living or not, their "today", and what keeps a model from them."""

import numpy as np
import pandas as pd

from coxian_core.data.cohort import Cohort, just_after
from coxian_core.data.eligibility import usable_results
from coxian_core.model import FittedModel

LIVING, EVENT, COMPETING, TRANSPLANTED = "living", "event", "competing", "transplanted"
EARLY = 0.05  # of the follow-up: how long before the origin a forecast still rests on data
NO_RESULT = "There is no result that the model can use"


def standings(cohort: Cohort, at: np.ndarray | float = np.inf) -> np.ndarray:
    """(n,) by `at`. A transplant ends the time at risk, whatever came after it."""
    over = ~(cohort.follow_up > just_after(at))
    ends = [cohort.transplant_time <= just_after(at), cohort.event & over, cohort.competed & over]
    return np.select(ends, [TRANSPLANTED, EVENT, COMPETING], LIVING)


def last_result(cohort: Cohort, marker: str | None = None) -> np.ndarray:
    """(n,) its time, or a marker's value in it; NaN for a patient with none."""
    values = cohort.times if marker is None else cohort.markers[marker]
    return np.append(np.nan, values)[cohort.offsets[1:] * (cohort.counts > 0)]


def todays(cohort: Cohort) -> np.ndarray:
    """(n,) the later of last contact and latest result; for the rest, the end of time at risk."""
    seen = np.fmax(np.fmax(cohort.follow_up, last_result(cohort)), cohort.entry)
    ended = np.where(np.isnan(cohort.transplant_time), cohort.follow_up, cohort.transplant_time)
    return np.where(standings(cohort) == LIVING, seen, ended)


def obstacles(model: FittedModel, cohort: Cohort) -> np.ndarray:
    """(n,) why each patient cannot be forecast from these results; empty for those who can."""
    spec, usable = model.spec, usable_results(cohort, model.spec)
    reasons = np.full(len(cohort), "", object)
    for name in spec.log_markers:
        reason = f"A result of '{name}' is zero or less, which the model cannot use"
        reasons[usable.patient[usable.markers[name] <= 0]] = reason
    for name in spec.risk_covariates:
        reasons[pd.isna(usable.at_baseline(name))] = f"'{name}' is missing"
    reasons[usable.counts == 0] = NO_RESULT
    for name in spec.covariates:
        recorded = np.bincount(cohort.patient, pd.notna(cohort.at_results(name)), len(cohort))
        reasons[(recorded == 0) & (cohort.counts > 0)] = f"'{name}' is missing"
    unknown = unknown_categories(model, usable)
    return np.where(unknown != "", unknown, reasons)


def unknown_categories(model: FittedModel, usable: Cohort) -> np.ndarray:
    """(n,) a sentence that names the patient's category which the model lacks; else empty."""
    reasons, design = np.full(len(usable), "", object), model.design
    columns = [(c, usable.at_results(c.name), usable.patient) for c in design.covariates]
    everyone = np.arange(len(usable))
    columns += [(c, usable.at_baseline(c.name), everyone) for c in design.risk_covariates]
    for covariate, values, owners in columns:
        if covariate.levels and isinstance(values, pd.Categorical):
            for level in set(values.categories) - set(covariate.levels):
                reasons[owners[values == level]] = covariate.never_seen(level)
    return reasons


def supported(model: FittedModel, times: np.ndarray | float) -> np.ndarray:
    """Whether enough of the model's cohort was followed then. An entered model cannot say."""
    end = model.scope.until(np.inf)
    return (np.asarray(times) <= end) & (times >= model.origin - EARLY * (end - model.origin))
