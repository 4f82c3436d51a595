"""Simple forecasts that a model should beat. Each is fitted to those at risk at the landmark."""

import numpy as np
import pandas as pd

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import modelled
from coxian_core.data.spec import ModelSpec
from coxian_core.validation.metrics import Outcomes

# On standardised features. It moves an ordinary estimate by well under 1%, and keeps it finite
# when features are collinear or a category has no events.
RIDGE = 0.1
# statsmodels loops in Python over the distinct event times, so they are grouped into this many.
TIME_STEPS = 20


def comparator_risks(
    known: Cohort, spec: ModelSpec, outcomes: Outcomes, folds: np.ndarray
) -> dict[str, np.ndarray]:
    """Each comparator's risk (n,) by the horizon, for each fold from the patients of the others.

    Without covariates there is no `baseline_covariates`, since it would be Kaplan-Meier again.
    """
    last = [_last_result(known, spec, marker) for marker in spec.markers]
    features: dict[str, list[np.ndarray]] = {"kaplan_meier": []}
    if covariates := tuple(dict.fromkeys(spec.risk_covariates + spec.covariates)):
        features["baseline_covariates"] = _at_baseline(known, covariates)
    features["landmark_cox"] = last + _at_baseline(known, spec.risk_covariates)

    risks = {name: np.full(len(known), np.nan) for name in features}
    for fold in np.unique(folds) if np.ptp(folds) else ():
        held, training = folds == fold, outcomes.take(folds != fold)
        for name, columns in features.items():
            x = _standardised(columns, ~held)
            informative = x.shape[1] and training.died.any()
            risks[name][held] = (
                cox_risk(training, x[~held], x[held]) if informative else training.risk
            )
    return risks


def cox_risk(training: Outcomes, x: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The risk by the horizon for each row of `new`, with Breslow's baseline hazard."""
    coefficients = _cox_coefficients(training, x)
    order = np.argsort(training.time)
    top = (x @ coefficients).max()
    at_risk = np.exp(x[order] @ coefficients - top)[::-1].cumsum()[::-1]
    baseline = (
        1 / at_risk[np.searchsorted(training.time[order], training.time[training.died])]
    ).sum()
    return -np.expm1(-baseline * np.exp((new @ coefficients - top).clip(max=100)))


def _cox_coefficients(training: Outcomes, x: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize
    from statsmodels.duration.hazard_regression import PHReg

    steps = np.quantile(
        training.time[training.died], np.arange(TIME_STEPS) / TIME_STEPS, method="inverted_cdf"
    )
    step = np.searchsorted(np.unique(steps), training.time, side="right")
    cox = PHReg(step, x, training.died, ties="efron")
    return minimize(
        lambda b: RIDGE * b @ b / 2 - cox.loglike(b),
        np.zeros(x.shape[1]),
        jac=lambda b: RIDGE * b - cox.score(b),
        hess=lambda b: RIDGE * np.eye(len(b)) - cox.hessian(b),
        method="trust-exact",
        options={"gtol": 1e-3 * np.sqrt(training.died.sum())},  # a thousandth of a standard error
    ).x


def _last_result(known: Cohort, spec: ModelSpec, marker: str) -> np.ndarray:
    """(n,) on the model's scale; NaN for a patient who has only the other markers."""
    values = pd.Series(modelled(known, spec, marker))
    return values.groupby(known.patient).last().to_numpy()


def _at_baseline(known: Cohort, covariates: tuple[str, ...]) -> list[np.ndarray]:
    """A column (n,) for each number, and for each level of each category."""
    columns = []
    for name in covariates:
        values = known.at_baseline(name)
        if isinstance(values, pd.Categorical):
            columns += [(values.codes == code) * 1.0 for code in np.unique(values.codes)]
        else:
            columns.append(values)
    return columns


def _standardised(columns: list[np.ndarray], training: np.ndarray) -> np.ndarray:
    """(n, p): the columns that vary in training. A missing value becomes the training mean."""
    kept = [np.empty((len(training), 0))]
    for column in columns:
        seen = column[training & ~np.isnan(column)]
        if len(seen) and np.ptp(seen):
            kept.append(np.nan_to_num((column - seen.mean()) / seen.std()))
    return np.column_stack(kept)
