"""The Brier score and AUC of risks over one horizon, for many weighted samples (B, n) at once."""

import numpy as np

from coxian_core.data.spec import Z95
from coxian_core.validation.outcomes import Outcomes
from coxian_core.validation.result import Estimate

FEWEST_IN_GROUP = 10  # so that no figure describes one patient


def weighted_mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(B,); NaN for a sample with no weight."""
    return ratio(np.einsum("bn,n->b", weights, values), weights.sum(axis=1))


def brier(outcomes: Outcomes, risk: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(B,) the mean squared difference between the forecast risk and what happened."""
    return weighted_mean(weights, (outcomes.died - risk) ** 2)


class Ranking:
    """Pairs of a patient who had the event and one who did not, both from the same group.

    A patient with a competing event did not. Across folds, a pair would compare two models. The
    fold with more deaths was fitted to fewer, so its risks are lower, and the AUC would be too.
    """

    def __init__(self, outcomes: Outcomes, risk: np.ndarray, groups: np.ndarray) -> None:
        start = groups * len(outcomes)
        rank = start + np.unique(risk, return_inverse=True)[1]
        self._cases = np.flatnonzero(outcomes.died)
        controls = np.flatnonzero(outcomes.survived | outcomes.competed)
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
        return ratio(concordant, (cases * (last - first)).sum(axis=1))


def wilson(share: float, size: float) -> Estimate:
    """Unlike a bootstrap's, this interval keeps its width where nobody, or everybody, died."""
    spread = Z95**2 / size
    centre = (share + spread / 2) / (1 + spread)
    margin = float(np.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread))
    lower, upper = np.clip([centre - margin, centre + margin], [0, share], [share, 1]).tolist()
    return {"estimate": share, "lower": lower, "upper": upper}


def with_width(share: Estimate | None, size: float) -> Estimate | None:
    """A share of 0 or 1 is the same in every resample, which proves little."""
    if share is None or 1e-9 < share["estimate"] < 1 - 1e-9:
        return share
    return wilson(float(round(share["estimate"])), float(size))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)


def intervals(values: np.ndarray) -> list[Estimate | None]:
    """For each column of (1 + B, k): the cohort's value, then the resamples'. None for a NaN."""
    known = ~np.isnan(values[0])
    limits = np.nanquantile(np.where(known, values, 0), [0.025, 0.975], axis=0).tolist()
    return [
        {"estimate": estimate, "lower": lower, "upper": upper} if exists else None
        for exists, estimate, lower, upper in zip(known, values[0].tolist(), *limits, strict=True)
    ]


def interval(values: np.ndarray) -> Estimate:
    """Of (1 + B,), for a measure that every scored landmark has."""
    (found,) = intervals(values[:, None])
    assert found
    return found
