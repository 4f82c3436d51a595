"""From which phase each event came: the paper's split (equation 12), and the model's own view."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.model import FittedModel
from coxian_core.phase_type.coxian import Coxian


@dataclass(frozen=True, eq=False)
class PhaseSplit:
    patients: Cohort  # the M who had the event, earliest first
    group: np.ndarray  # (M,) the phase that equation 12 gives each, counted from 0
    probabilities: np.ndarray  # (M, phases) of each phase, given the event then and the results


def split_counts(baseline: Coxian, events: int) -> np.ndarray:
    """The ordered events j with M (pi_1 + ... + pi_g-1) < j <= M (pi_1 + ... + pi_g), counted.

    On a plateau the exit probabilities are first scaled to add to 1.
    """
    reached = np.cumsum(baseline.exit_probabilities)
    last = np.floor(events * reached / max(reached[-1], 1e-300) + 1e-9)
    return np.diff(np.append(last[:-1], events), prepend=0).astype(int)


def split_events(model: FittedModel, cohort: Cohort) -> PhaseSplit:
    """Of a cohort as `eligibility.eligible` leaves it."""
    died = np.flatnonzero(cohort.event)
    patients = cohort.take(died[np.lexsort((cohort.ids[died].astype(str), cohort.follow_up[died]))])
    baseline = model.baseline
    clock = model.baseline_times(patients, patients.follow_up)
    flows = baseline.phase_probabilities(clock) * baseline.exit_rates
    return PhaseSplit(
        patients,
        np.repeat(np.arange(model.phases), split_counts(baseline, len(patients))),
        flows / flows.sum(axis=1, keepdims=True).clip(1e-300),
    )
