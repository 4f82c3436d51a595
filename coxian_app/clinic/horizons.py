"""Three round lengths of time that suit a cohort."""

from math import inf
from typing import NamedTuple

from coxian_app.formatting import duration
from coxian_core.data.spec import DAYS_IN
from coxian_core.model import FittedModel

# Shortest first. A cohort gets the last set that leaves most of its patients within its support.
_SETS = (
    ((1, "days"), (2, "days"), (3, "days")),
    ((1, "days"), (3, "days"), (7, "days")),
    ((7, "days"), (14, "days"), (30, "days")),
    ((1, "months"), (2, "months"), (3, "months")),
    ((1, "months"), (3, "months"), (6, "months")),
    ((3, "months"), (6, "months"), (1, "years")),
    ((6, "months"), (1, "years"), (2, "years")),
    ((1, "years"), (2, "years"), (5, "years")),
    ((2, "years"), (5, "years"), (10, "years")),
)
SHARE_OF_SUPPORT = 0.42


class Horizon(NamedTuple):
    label: str
    length: float  # in the model's time unit


def horizons_of(model: FittedModel, longest: float) -> list[Horizon]:
    """Those that clinicians see. An entered model has only the `longest` follow-up to go by."""
    return horizons_for(model.scope.until(longest) - model.origin, model.time_unit, model.reach)


def horizons_for(support: float, time_unit: str, reach: float = inf) -> list[Horizon]:
    """For a cohort that was followed until `support`, and a model that looks up to `reach`."""
    sets = [
        [Horizon(duration(n, unit), n * DAYS_IN[unit] / DAYS_IN[time_unit]) for n, unit in three]
        for three in _SETS
    ]
    fitting = [
        three for three in sets if three[-1].length <= min(SHARE_OF_SUPPORT * support, reach)
    ]
    return fitting[-1] if fitting else sets[0]
