"""The spells on which stage 2 is trained: each patient at risk, from each landmark on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from coxian_core.data.cohort import Cohort

LANDMARKS = 16
REACH = 0.65  # of the span: how long a spell is followed
LEAST_SPAN = 0.65  # of the time for which enough patients were followed
MOST_SPELLS = 30_000  # of those that end in an event, and of the rest; more are sampled evenly
MARGIN = 1e-9  # of the span; a change of unit must not move a time across a landmark


def even_shares(ended: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """A mask that keeps about `most` of those that ended and of the rest, and their weights."""
    share = (most / np.bincount(ended, minlength=2).clip(1)).clip(max=1)[ended * 1]
    return np.arange(len(ended)) * (np.sqrt(5) - 1) / 2 % 1 < share, 1 / share


@dataclass(frozen=True, eq=False)
class Spells:
    """In order of patient and time. Times count from the origin."""

    span: float
    patient: np.ndarray
    start: np.ndarray
    length: np.ndarray
    complete: np.ndarray  # whether it runs to the end of the patient's follow-up
    weight: np.ndarray  # how many spells it stands for

    @classmethod
    def of(cls, cohort: Cohort, support: float) -> Spells:
        """A patient also has a spell from when they joined, so that no early event is missed."""
        # Spells must cover the follow-up and the longest horizon, even if events stop early.
        span = max(float(np.quantile(cohort.follow_up[cohort.event], 0.95)), LEAST_SPAN * support)
        grid, joins, margin = np.linspace(0, span, LANDMARKS), cohort.joins[:, None], MARGIN * span
        starts = np.hstack([joins, grid + 0 * joins])
        begun = np.hstack([joins == joins, grid > joins + margin])
        patient, place = np.nonzero(begun & (cohort.follow_up[:, None] > starts + margin))
        start = starts[patient, place]
        left = cohort.follow_up[patient] - start
        complete = left <= REACH * span + margin
        ended = complete & (cohort.event | cohort.competed)[patient]
        kept, weight = even_shares(ended, MOST_SPELLS)
        parts = patient, start, left.clip(max=REACH * span), complete, weight
        return cls(span, *(part[kept] for part in parts))

    @property
    def known_until(self) -> np.ndarray:
        return self.start + MARGIN * self.span

    def ending_in(self, event: np.ndarray) -> np.ndarray:
        """(m,) from whose follow-up ends in an event (n,)."""
        return self.complete & event[self.patient]

    def patients_in(self, chosen: np.ndarray) -> int:
        """How many have a spell under the mask."""
        return len(np.unique(self.patient[chosen]))
