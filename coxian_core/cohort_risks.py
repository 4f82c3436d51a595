"""A cohort's risk of each cause: the model's, and the limits of Aalen-Johansen's."""

from dataclasses import replace

import numpy as np

from coxian_core.curves import cohort_average
from coxian_core.data.cohort import Cohort
from coxian_core.data.empirical import Incidence
from coxian_core.data.spec import Z95
from coxian_core.errors import InputError
from coxian_core.incidence import shared_out
from coxian_core.model import FittedModel


def cohort_risks(model: FittedModel, cohort: Cohort, times: np.ndarray) -> np.ndarray:
    """(causes, T) among those at risk at the first of `times`, which must be close together."""
    leaders = [model, *(led_by(model, name) for name in model.competing)]
    return risks_of(np.array([cohort_average(m, cohort, times).cumulative_hazard for m in leaders]))


def led_by(model: FittedModel, cause: str) -> FittedModel:
    """The same model with a competing event as its event, and the event among the competing."""
    if cause not in model.competing:
        raise InputError(f"The model has no competing event '{cause}'. Check its name.")
    return replace(
        model.competing[cause], competing={**model.competing, cause: replace(model, competing={})}
    )


def observed_limits(seen: Incidence) -> np.ndarray:
    """(2, causes, T) pointwise 95%: the delta method's variance, on the log(-log) scale."""
    risks, size, ended = seen.risks, seen.at_risk.clip(1), seen.events.sum(axis=0)
    before = np.append(1.0, seen.survival[:-1])
    # The sum over earlier steps of (F(t) - F) ** 2 a - 2 (F(t) - F) b + c, multiplied out.
    a = ended / (size * (size - ended).clip(1))
    b = before * seen.events / size**2
    c = before**2 * seen.events * (size - seen.events) / size**3
    variance = risks**2 * a.cumsum() - 2 * risks * (risks * a + b).cumsum(axis=1)
    variance += (risks**2 * a + 2 * risks * b + c).cumsum(axis=1)
    with np.errstate(all="ignore"):
        spread = Z95 * np.sqrt(variance.clip(0)) / ((1 - risks) * -np.log1p(-risks))
        return -np.expm1(np.log1p(-risks) * np.exp([-spread, spread]))


def risks_of(cumulative_hazards: np.ndarray) -> np.ndarray:
    """(causes, T) the chance that each cause comes first, since the first time."""
    since = (cumulative_hazards - cumulative_hazards[:, :1])[:, None]
    previous = (np.arange(since.shape[2]) - 1).clip(0)
    return shared_out(since, -np.expm1(-since.sum(axis=0)), previous)[:, 0]
