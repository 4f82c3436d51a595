"""Simple forecasts that a model should beat. Each is fitted to those at risk at the landmark."""

import numpy as np
import pandas as pd

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import modelled
from coxian_core.data.spec import ModelSpec
from coxian_core.validation.cox import cox_risks
from coxian_core.validation.outcomes import EVENT, NO_EVENT, Outcomes
from coxian_core.validation.result import AVERAGE, BASELINE, LAST_RESULT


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
