"""The censoring-weighted Brier score, AUC and calibration of risks over one horizon.

A patient whose fate by the horizon is known is weighted by the inverse of their chance of staying
uncensored for that long (Graf and others, 1999). Scores are worked out for many samples at once:
`counts` (B, n) says how often each patient occurs in each.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from coxian_core.data.spec import Z95

FEWEST_IN_GROUP = 10  # so that no figure describes one patient
PREFERRED_GROUP = 50
MOST_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What became of the n patients at risk at a landmark."""

    time: np.ndarray  # (n,) from the landmark to the event, censoring or the horizon
    died: np.ndarray  # (n,) had the event by the horizon
    survived: np.ndarray  # (n,) known to be free of it at the horizon

    @classmethod
    def of(
        cls, follow_up: np.ndarray, event: np.ndarray, landmark: float, horizon: float
    ) -> Outcomes:
        """An event at the horizon counts. A patient censored at the horizon has survived it."""
        time = follow_up - landmark
        # A change of unit may have rounded a time that falls on the day itself.
        time[np.isclose(follow_up, landmark + horizon, rtol=1e-12, atol=0)] = horizon
        died = event & (time <= horizon)
        return cls(np.minimum(time, horizon), died, ~died & (time >= horizon))

    def __len__(self) -> int:
        return len(self.time)

    @property
    def censored(self) -> np.ndarray:
        return ~self.died & ~self.survived

    def take(self, patients: np.ndarray) -> Outcomes:
        return Outcomes(self.time[patients], self.died[patients], self.survived[patients])

    @cached_property
    def _order(self) -> np.ndarray:
        """By time, with events before the censorings that they tie with, as in Kaplan-Meier."""
        return np.lexsort((self.censored, self.time))

    def weights(self, counts: np.ndarray | None = None) -> np.ndarray:
        """(B, n): each censored patient's weight is shared among those followed for longer.

        That gives counts / G(time-), with G the Kaplan-Meier curve of censoring, and the weighted
        share who died is the Kaplan-Meier risk. Without `counts`, B = 1: the patients as they are.
        """
        ordered = np.ones((1, len(self))) if counts is None else counts.take(self._order, axis=1)
        lost = np.flatnonzero(self.censored[self._order])
        before = ordered.cumsum(axis=1)
        later = (before[:, -1:] - before.take(lost, axis=1)).clip(1)
        growth = np.ones((len(ordered), len(lost) + 1))
        np.cumprod(1 + ordered.take(lost, axis=1) / later, axis=1, out=growth[:, 1:])
        losses_before = np.searchsorted(lost, np.argsort(self._order))
        known = ~self.censored if counts is None else counts * ~self.censored
        return known * growth.take(losses_before, axis=1)

    @property
    def risk(self) -> float:
        """One minus Kaplan-Meier at the horizon, or at the last time if follow-up ends sooner."""
        return float(self.weights()[0] @ self.died / len(self))


def weighted_mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(B,); NaN for a sample with no weight."""
    return _ratio(np.einsum("bn,n->b", weights, values), weights.sum(axis=1))


def brier(outcomes: Outcomes, risk: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(B,) the mean squared difference between the forecast risk and what happened."""
    return weighted_mean(weights, (outcomes.died - risk) ** 2)


class Ranking:
    """Pairs of a patient who died and one who survived, both from the same group.

    Across folds, a pair would compare two models. The fold with more deaths was fitted to fewer,
    so its risks are lower, and the AUC would be biased down.
    """

    def __init__(self, outcomes: Outcomes, risk: np.ndarray, groups: np.ndarray) -> None:
        start = groups * len(outcomes)
        rank = start + np.unique(risk, return_inverse=True)[1]
        self._cases = np.flatnonzero(outcomes.died)
        controls = np.flatnonzero(outcomes.survived)
        self._controls = controls[np.argsort(rank[controls])]
        first, own = start[self._cases], rank[self._cases]
        self._edges = np.searchsorted(
            rank[self._controls], [first, own, own + 1, first + len(outcomes)]
        )

    def auc(self, weights: np.ndarray) -> np.ndarray:
        """(B,) the share of pairs in which the one who died had the higher risk. Ties count half.

        NaN for a sample with no pair.
        """
        below = np.zeros((len(weights), len(self._controls) + 1))
        np.cumsum(weights.take(self._controls, axis=1), axis=1, out=below[:, 1:])
        cases = weights.take(self._cases, axis=1)
        first, lower, tied, last = (below.take(edge, axis=1) for edge in self._edges)
        concordant = (cases * ((lower + tied) / 2 - first)).sum(axis=1)
        return _ratio(concordant, (cases * (last - first)).sum(axis=1))


def calibration(outcomes: Outcomes, risk: np.ndarray) -> list[dict[str, Any]]:
    """Forecast and Kaplan-Meier risk in equal groups, from the lowest forecasts to the highest.

    A group has no observed risk if its follow-up ends, in a censoring, before the horizon.
    """
    size = len(outcomes)
    count = min(max(size // PREFERRED_GROUP, 3), size // FEWEST_IN_GROUP, MOST_GROUPS)
    groups = []
    for members in np.array_split(np.argsort(risk, kind="stable"), max(count, 1)):
        own = outcomes.take(members)
        weights, observed = own.weights()[0], None
        if np.isclose(weights.sum(), len(own), rtol=1e-9):
            observed = _wilson(min(own.risk, 1.0), weights.sum() ** 2 / (weights**2).sum())
        predicted = float(risk[members].mean())
        groups.append({"patients": len(own), "predicted": predicted, "observed": observed})
    return groups


def _wilson(share: float, size: float) -> dict[str, float]:
    """Unlike a bootstrap's, this interval keeps its width in a group where nobody died."""
    spread = Z95**2 / size
    centre = (share + spread / 2) / (1 + spread)
    margin = float(np.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread))
    lower, upper = np.clip([centre - margin, centre + margin], [0, share], [share, 1]).tolist()
    return {"estimate": share, "lower": lower, "upper": upper}


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)
