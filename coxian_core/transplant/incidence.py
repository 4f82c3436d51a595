"""Death and transplant as competing ends of the wait."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.data.empirical import aalen_johansen
from coxian_core.incidence import shared_out


class Incidence(NamedTuple):
    """The share of a list whose wait has ended in each way by each time."""

    died: np.ndarray
    transplanted: np.ndarray


def observed_incidence(cohort: Cohort, times: np.ndarray) -> Incidence:
    """Aalen and Johansen's estimate, with late entry, for a cohort as `eligible` leaves it."""
    seen = aalen_johansen(
        replace(cohort, competing={"transplant": ~np.isnan(cohort.transplant_time)})
    )
    return Incidence(*seen.risks[:, seen.steps(times)])


def competing(death: np.ndarray, transplant: np.ndarray) -> Incidence:
    """From cumulative hazards (n, T) or (T,) that start at zero."""
    hazards = np.array(np.broadcast_arrays(np.atleast_2d(death), transplant))
    previous = np.arange(-1, hazards.shape[-1] - 1).clip(0)
    risks = shared_out(hazards, -np.expm1(-hazards.sum(axis=0)), previous)
    return Incidence(*risks.reshape(2, *death.shape))
