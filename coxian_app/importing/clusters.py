"""Whether logs fall into two groups, as far apart as two units are, and where they part."""

from collections.abc import Callable, Iterator

import numpy as np

LEAST_RATIO = np.log(1.4)  # between two units: g/dL and mmol/L of haemoglobin differ by 1.6


def shifted(
    levels: np.ndarray, other: np.ndarray, deviations: float, least: float = LEAST_RATIO
) -> bool:
    """Whether the `other` levels are like the rest, but this many standard deviations away."""
    parts = levels[~other], levels[other]
    fewest = min(map(len, parts))
    if fewest < 5:
        return False
    spreads = sorted(part.std() for part in parts)
    pooled = np.sqrt(sum(len(part) * part.var() for part in parts) / len(levels))
    least = max(least, pooled * max(deviations, 6 / np.sqrt(fewest)))
    return bool(abs(parts[1].mean() - parts[0].mean()) > least and spreads[1] < 2.5 * spreads[0])


def stretches(levels: np.ndarray) -> Iterator[np.ndarray]:
    """The unbroken run that stands highest, and the lowest, if its ends are abrupt."""
    at = np.arange(len(levels))
    for x in (levels, -levels):
        middle = x.mean() + x.std() / 2
        for _ in range(3):
            sums = np.append(0, np.cumsum(x - middle))
            end = int((sums - np.minimum.accumulate(sums)).argmax())
            start = int(sums[: end + 1].argmin())
            inside = (at >= start) & (at < end)
            if not 0 < end - start < len(x):
                break
            middle = (x[inside].mean() + x[~inside].mean()) / 2
        else:
            # A file that is sorted by the value rises by degrees.
            near = (abs(at - start + 0.5) < 5) | (abs(at - end + 0.5) < 5)
            if x[near & inside].mean() - x[near & ~inside].mean() > x[inside].mean() - middle:
                yield inside


def two_clusters(logs: np.ndarray, gain: float, fits: Callable[[float], bool]) -> float | None:
    """The point between two normal clusters, if they `gain` in log-likelihood on a skewed one."""
    x = logs[:: len(logs) // 2_000 + 1]
    if len(np.unique(x)) < 20 or np.unique(x, return_counts=True)[1].max() > 0.1 * len(x):
        return None
    upper = 1.0 * (x > np.quantile(x, [[0.03], [0.15], [0.5], [0.85], [0.97]]))
    for _ in range(25):  # expectation-maximisation, from five starts at once
        weights = np.array([1 - upper, upper]) + 1e-12
        shares = weights.mean(axis=2, keepdims=True)
        means = (weights * x).mean(axis=2, keepdims=True) / shares
        variance = (weights * (x - means) ** 2).sum(axis=0).mean(axis=1, keepdims=True) + 1e-12
        each = np.log(shares) - (x - means) ** 2 / (2 * variance) - np.log(variance) / 2
        both = np.logaddexp(*each)
        upper = np.exp(each[1] - both)
    best = both.sum(axis=1).argmax()
    (low, high), (below, above) = means[:, best, 0], shares[:, best, 0]
    cut = (low + high) / 2 + variance[best, 0] * np.log(below / above) / max(high - low, 1e-9)
    share = min(below, above)  # a small one may be no more than a real tail
    if (
        high - low < max(LEAST_RATIO, (3.5 if share > 0.06 else 6) * np.sqrt(variance[best, 0]))
        or share * len(x) < 3.5
        or not (x.min() < cut < x.max() and fits(cut))
        or both[best].sum() < _one_cluster(x) + gain
    ):
        return None
    return float(cut)


def _one_cluster(x: np.ndarray) -> float:
    """The greatest log-likelihood of a sinh-arcsinh distribution, without its 2π."""
    from scipy.optimize import minimize

    def loss(shape: np.ndarray) -> float:
        centre, log_scale, skew, log_tail = shape.clip(-3, 3)
        u = ((x - np.median(x)) / x.std() - centre) * np.exp(-log_scale)
        y = (np.exp(log_tail) * np.arcsinh(u) - skew).clip(-30, 30)
        slope = np.log(np.cosh(y)) + log_tail - log_scale - np.log1p(u**2) / 2
        return float((np.sinh(y) ** 2 / 2 - slope).sum())

    simplex = np.vstack([np.zeros(4), 0.3 * np.eye(4)])
    found = minimize(loss, simplex[0], method="Nelder-Mead", options={"initial_simplex": simplex})
    return float(-found.fun - len(x) * np.log(x.std()))


def valley(logs: np.ndarray, patient: np.ndarray) -> float | None:
    """The point between two clusters of like spread, if many patients bear out the dip there."""
    every = len(logs) // 40_000 + 1
    logs, patient = logs[::every], np.unique(patient[::every], return_inverse=True)[1]
    if len(logs) < 30:
        return None
    weights = np.bincount(patient)[patient] ** -0.5
    for valley, peak, cut in _dips(logs, weights):
        excess = np.bincount(patient, weights * (peak.astype(int) - valley))
        parts = logs[logs <= cut], logs[logs > cut]
        if (
            excess.sum() < 3 * np.sqrt((excess**2).sum())
            or min(len(np.unique(p)) for p in parts) < 5
            or len(np.unique(logs[peak])) < 3  # one rounded value, or an assay's limit
        ):
            continue
        low, high = (np.quantile(part, [0.15, 0.5, 0.85]) for part in parts)
        spreads = sorted([np.ptp(low), np.ptp(high)])
        if (
            high[1] - low[1] > max(LEAST_RATIO, 0.8 * sum(spreads))
            and spreads[1] < 2.5 * spreads[0]
        ):
            return cut
    return None


def _dips(logs: np.ndarray, weights: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """On each side of the mode, the clearest dip: its rows, those of the rise beyond, and where."""
    ordered, part = np.sort(logs), int(0.4 * len(logs))
    at = int(np.argmin(ordered[part:] - ordered[:-part]))
    mode, width = ordered[at + part // 2], max(ordered[at + part] - ordered[at], 0.04)
    for step in np.outer([1.5, 1, 0.5, 0.25], [width, -width]).flat:
        bins = np.floor((logs - mode) / step).astype(int)
        side = bins >= 0
        counts = np.convolve(np.bincount(bins[side], weights[side]), [1, 1])[1:]
        lowest = np.minimum.accumulate(counts)
        rise = np.where(2 * lowest <= counts, (counts - lowest) / np.sqrt(counts + lowest + 1), 0)
        if rise.max() > 0:
            peak = int(rise.argmax())
            floor = np.flatnonzero(counts[:peak] == lowest[peak])
            dip = floor[len(floor) // 2]
            valley, top = (np.isin(bins, [i, i + 1]) for i in (dip, peak))
            yield valley, top, mode + (dip + 1) * step
