"""Simple forecasts that a model should beat. Each is fitted to those at risk at the landmark."""

import numpy as np
import pandas as pd

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import modelled
from coxian_core.data.spec import ModelSpec
from coxian_core.validation.outcomes import EVENT, NO_EVENT, Outcomes
from coxian_core.validation.result import AVERAGE, BASELINE, LAST_RESULT

# On standardised features. It moves an ordinary estimate by well under 1%, and keeps it finite
# when features are collinear or a category has no events.
RIDGE = 0.1
TIME_STEPS = 20  # event times are grouped into this many, for speed


def comparator_chances(
    known: Cohort, spec: ModelSpec, outcomes: Outcomes, causes: int, folds: np.ndarray
) -> dict[str, np.ndarray]:
    """Each comparator's chances (1 + causes, n) by the horizon: of no event, then of each.

    A fold's come from the patients of the others. Without covariates there is no
    `baseline_covariates`, since it would be the average again.
    """
    last = [_last_result(known, spec, marker) for marker in spec.markers]
    features: dict[str, list[np.ndarray]] = {AVERAGE: []}
    if covariates := tuple(dict.fromkeys(spec.risk_covariates + spec.covariates)):
        features[BASELINE] = _at_baseline(known, covariates)
    features[LAST_RESULT] = last + _at_baseline(known, spec.risk_covariates)

    chances = {name: np.full((1 + causes, len(known)), np.nan) for name in features}
    for fold in np.unique(folds) if np.ptp(folds) else ():
        held, training = folds == fold, outcomes.take(folds != fold)
        each_cause = [training.about(cause) for cause in range(EVENT, EVENT + causes)]
        for name, columns in features.items():
            x = _standardised(columns, ~held)
            chances[name][EVENT:, held] = (
                cox_risks(each_cause, x[~held], x[held])
                if x.shape[1]
                else [[each.risk] for each in each_cause]
            )
    for each in chances.values():
        each[NO_EVENT] = 1 - each[EVENT:].sum(axis=0)
    return chances


def cox_risks(each_cause: list[Outcomes], x: np.ndarray, new: np.ndarray) -> np.ndarray:
    """(causes, m) for the rows of `new`, from a Cox model of each cause's hazard.

    Within a step of time, the chance of any event is shared out as the causes' hazards are.
    """
    ends = np.concatenate([each.time[each.died] for each in each_cause])
    if not len(ends):
        return np.zeros((len(each_cause), len(new)))
    steps = _time_steps(ends)
    hazards = np.array([_cox_hazards(each, x, new, steps) for each in each_cause])
    total = hazards.sum(axis=0)
    ending = np.exp(total - total.cumsum(axis=1)) * -np.expm1(-total)
    return (hazards * (ending / total.clip(1e-300))).sum(axis=2)


def _cox_hazards(
    training: Outcomes, x: np.ndarray, new: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """(m, steps) the hazard that accrues in each step, with Breslow's baseline."""
    if not training.died.any():
        return np.zeros((len(new), len(steps)))
    coefficients = _cox_coefficients(training, x)
    order, deaths = np.argsort(training.time), training.time[training.died]
    top = (x @ coefficients).max()
    at_risk = np.exp(x[order] @ coefficients - top)[::-1].cumsum()[::-1]
    jumps = 1 / at_risk[np.searchsorted(training.time[order], deaths)]
    baseline = np.bincount(np.searchsorted(steps, deaths, "right") - 1, jumps, len(steps))
    return np.outer(np.exp((new @ coefficients - top).clip(max=20)), baseline)


def _time_steps(ends: np.ndarray) -> np.ndarray:
    """When each step starts."""
    return np.unique(np.quantile(ends, np.arange(TIME_STEPS) / TIME_STEPS, method="inverted_cdf"))


def _cox_coefficients(training: Outcomes, x: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize
    from statsmodels.duration.hazard_regression import PHReg

    step = np.searchsorted(_time_steps(training.time[training.died]), training.time, side="right")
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
