"""The 95% band of a forecast."""

import numpy as np

from coxian_core.data.spec import Z95

FLOOR = 1e-8  # added to a cumulative hazard before its log is taken
# A single quantile of a lattice is lumpy. The mean between these two is smooth, and for a normal
# distribution it is the 2.5% point.
TAIL = (0.01, 0.0431)


def limits(weights: np.ndarray, cumulative: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """(2, n, T) the upper and lower limits of cumulative hazards (n, T, J) at weighted nodes.

    On the log scale, the nodes' quantiles about their median and the parameters' normal error,
    whose `variance` is (n, T), are added in squares, on each side separately.
    """
    order = np.argsort(cumulative, axis=2)
    ranked = np.log(np.take_along_axis(cumulative, order, 2) + FLOOR)
    below = np.take_along_axis(weights, order, 2).cumsum(axis=2)

    def mean_between(low: float, high: float) -> np.ndarray:
        shares = np.diff(below.clip(low, high), axis=2, prepend=low)
        return np.einsum("ntj,ntj->nt", shares, ranked) / (high - low)

    median = mean_between(0.4, 0.6)
    sides = np.array([mean_between(1 - TAIL[1], 1 - TAIL[0]), mean_between(*TAIL)]) - median
    ends = median + np.array([1, -1])[:, None, None] * np.sqrt(sides**2 + Z95**2 * variance)
    return (np.exp(ends.clip(max=50)) - FLOOR).clip(0)
