"""Death and transplant as competing ends of the wait."""

from typing import NamedTuple

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.data.empirical import kaplan_meier


class Incidence(NamedTuple):
    """The share of a list whose wait has ended in each way by each time."""

    died: np.ndarray
    transplanted: np.ndarray


def competing(death: np.ndarray, transplant: np.ndarray) -> Incidence:
    """From cumulative hazards (..., T) whose ratio is constant within each step."""
    dying, leaving = np.diff(death, prepend=0.0), np.diff(transplant, prepend=0.0)
    gone = -np.diff(np.exp(-death - transplant), prepend=1.0) / (dying + leaving).clip(1e-300)
    return Incidence(np.cumsum(gone * dying, axis=-1), np.cumsum(gone * leaving, axis=-1))


def observed_incidence(cohort: Cohort, times: np.ndarray) -> Incidence:
    """Aalen and Johansen's estimate, with late entry, for a cohort as `eligible` leaves it."""
    causes = cohort.event, ~np.isnan(cohort.transplant_time)
    waiting = kaplan_meier(cohort.follow_up, causes[0] | causes[1], cohort.entry)
    before = np.append(1.0, waiting.survival[:-1])
    place = np.searchsorted(waiting.times, times, side="right") - 1

    def incidence(cause: np.ndarray) -> np.ndarray:
        hazard = kaplan_meier(cohort.follow_up, cause, cohort.entry).at(waiting.times)
        return np.cumsum(before * np.diff(hazard.cumulative_hazard, prepend=0.0))[place]

    return Incidence(*map(incidence, causes))
