"""What became of the patients at risk at a landmark, and the weights that allow for censoring.

A patient whose fate by the horizon is known is weighted by the inverse of their chance of staying
uncensored for that long (Graf and others, 1999). A competing event is a known fate. Weights are
worked out for many samples at once: `counts` (B, n) says how often each patient occurs in each.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coxian_core.data.cohort import Cohort

NO_EVENT, EVENT = 0, 1  # the competing causes follow, in the cohort's order


def causes_of(cohort: Cohort) -> np.ndarray:
    """(n,) what ended each patient's follow-up."""
    ends = [cohort.event, *cohort.competing.values()]
    return np.select(ends, range(EVENT, EVENT + len(ends)), NO_EVENT)


@dataclass(frozen=True, eq=False)
class Outcomes:
    time: np.ndarray  # (n,) from the landmark to any event, censoring or the horizon
    cause: np.ndarray  # (n,) of any event by the horizon
    survived: np.ndarray  # (n,) known to be free of every event at the horizon

    @classmethod
    def of(
        cls, follow_up: np.ndarray, cause: np.ndarray, landmark: float, horizon: float
    ) -> Outcomes:
        """An event at the horizon counts. A patient censored at the horizon has survived it."""
        time = follow_up - landmark
        # A change of unit may have rounded a time that falls on the day itself.
        time[np.abs(time - horizon) <= 1e-12 * (abs(landmark) + horizon)] = horizon
        cause = np.where(time <= horizon, cause, NO_EVENT)
        return cls(np.minimum(time, horizon), cause, (cause == NO_EVENT) & (time >= horizon))

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def died(self) -> np.ndarray:
        """(n,) had the event of interest."""
        return self.cause == EVENT

    @cached_property
    def competed(self) -> np.ndarray:
        return self.cause > EVENT

    @cached_property
    def censored(self) -> np.ndarray:
        return (self.cause == NO_EVENT) & ~self.survived

    def take(self, patients: np.ndarray) -> Outcomes:
        return Outcomes(self.time[patients], self.cause[patients], self.survived[patients])

    def about(self, cause: int) -> Outcomes:
        """With this cause as the event of interest, and the event competing with it."""
        swapped = np.select([self.cause == cause, self.died], [EVENT, cause], self.cause)
        return replace(self, cause=swapped)

    @cached_property
    def _losses(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The order by time, where in it the censored stand, and how many precede each patient.

        Events come before the censorings that they tie with, as in Kaplan-Meier.
        """
        order = np.lexsort((self.censored, self.time))
        lost = np.flatnonzero(self.censored[order])
        return order, lost, np.searchsorted(lost, np.argsort(order))

    def weights(self, counts: np.ndarray | None = None) -> np.ndarray:
        """(B, n): each censored patient's weight is shared among those followed for longer.

        That gives counts / G(time-), with G the Kaplan-Meier curve of censoring, and the weighted
        share who died is the Aalen-Johansen risk. Without `counts`, B = 1: each patient once.
        """
        order, lost, losses_before = self._losses
        counts = np.ones((1, len(self))) if counts is None else counts
        ordered = counts.take(order, axis=1)
        before = ordered.cumsum(axis=1)
        later = (before[:, -1:] - before.take(lost, axis=1)).clip(1)
        growth = np.ones((len(ordered), len(lost) + 1))
        np.cumprod(1 + ordered.take(lost, axis=1) / later, axis=1, out=growth[:, 1:])
        return counts * ~self.censored * growth.take(losses_before, axis=1)

    @property
    def risk(self) -> float:
        """Aalen-Johansen's, at the horizon, or at the last time if follow-up ends sooner.

        With no competing event, that is one minus Kaplan-Meier.
        """
        return float(self.weights()[0] @ self.died / len(self))
