"""A cohort's fitted risk of each cause, which is what Aalen-Johansen estimates."""

from dataclasses import replace

import numpy as np

from coxian_core.curves import cohort_average
from coxian_core.data.cohort import Cohort
from coxian_core.incidence import shared_out
from coxian_core.model import FittedModel


def cohort_risks(model: FittedModel, cohort: Cohort, times: np.ndarray) -> np.ndarray:
    """(causes, T) among those at risk at the first of `times`, which must be close together."""
    causes = [replace(cause, competing={}) for cause in model.causes]
    hazards = []
    for cause in causes:  # each leads in turn, and the others thin out those at risk of it
        others = {str(k): other for k, other in enumerate(causes) if other is not cause}
        curves = cohort_average(replace(cause, competing=others), cohort, times)
        hazards.append(curves.cumulative_hazard)
    return risks_of(np.array(hazards))


def risks_of(cumulative_hazards: np.ndarray) -> np.ndarray:
    """(causes, T) the chance that each cause comes first, since the first time."""
    since = (cumulative_hazards - cumulative_hazards[:, :1])[:, None]
    previous = (np.arange(since.shape[2]) - 1).clip(0)
    return shared_out(since, -np.expm1(-since.sum(axis=0)), previous)[:, 0]
