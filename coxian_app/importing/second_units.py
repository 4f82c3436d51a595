"""Values that seem to be in a second unit, though nothing says so."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from coxian_app.importing.visits import run_starts

_LEAST_RATIO = np.log(1.4)  # between two units: g/dL and mmol/L of haemoglobin differ by 1.6
_Parts = tuple[np.ndarray, np.ndarray]  # the rows in each unit


@dataclass(frozen=True, eq=False)
class Apart:
    """Values that seem to be in another unit."""

    rows: np.ndarray
    ratio: float  # of their size to that of the rest


def differ_in_size(
    values: np.ndarray, patient: np.ndarray, usual: list[float], drift: bool = False
) -> float | None:
    """The ratio of these values to the `size` of others, if chance cannot explain it.

    Another file's patients may also `drift`: they can truly be sicker, and a few can be extreme.
    """
    known = values > 0
    if not known.any():
        return None
    count = len(np.unique(patient[known]))
    ratio = np.median(values[known]) / usual[0]
    real = min(2.5 * usual[1], np.log(6)) if drift else 0.0
    least = max(_LEAST_RATIO, real + 3.5 * usual[1] / np.sqrt(count))
    if drift and count < 10 and usual[2] < ratio * usual[0] < usual[3]:
        return None
    return float(ratio) if abs(np.log(ratio)) > least else None


def second_unit(
    values: np.ndarray,
    patient: np.ndarray,
    order: np.ndarray,
    usual: float | None,
    days: np.ndarray | None,
) -> Apart | None:
    """A change of unit copies the logs at a distance. The surest sign of which rows is used.

    `order` lists the rows by patient and time, and `days` are their dates if those are known.
    """
    order = order[values[order] > 0]
    if len(order) < 30 or (values < 0).any():
        return None
    logs = np.log(values[order])
    whose = np.cumsum(run_starts(patient[order])) - 1
    parts = None if days is None else _by_date(logs, whose, days[order])
    parts = parts or _by_valley(logs, whose)
    if not parts and (np.diff(logs) != 0)[np.diff(whose) == 0].any():
        parts = _by_decimals(values[order], whose) or _by_mixture(logs, whose)
    if not parts or not all(part.any() for part in parts):
        return None
    centre = np.log(usual) if usual else np.median(logs)
    usual_part, odd = sorted(parts, key=lambda part: abs(np.median(logs[part]) - centre))
    rows = np.zeros(len(values), bool)
    rows[order[odd]] = True
    distance = np.median(logs[odd]) - np.median(logs[usual_part])
    return Apart(rows, float(np.exp(distance))) if abs(distance) > _LEAST_RATIO else None


def _by_date(logs: np.ndarray, whose: np.ndarray, days: np.ndarray) -> _Parts | None:
    """A day across which the patients' results all step by one ratio, wherever in follow-up."""
    at = np.flatnonzero((np.diff(whose) == 0) & (np.diff(days) > 0))
    if len(at) < 30:
        return None
    at = at[:: len(at) // 100_000 + 1]
    steps = logs[at + 1] - logs[at]
    cuts, edges = np.unique([days[at], days[at + 1]], return_inverse=True)
    opens, closes = edges.reshape(2, -1)

    def across(each: np.ndarray) -> np.ndarray:
        return np.cumsum(np.bincount(opens, each, len(cuts)) - np.bincount(closes, each, len(cuts)))

    best = (across(steps) ** 2 / np.maximum(across(np.ones(len(at))), 1)).argmax()
    spans = (opens <= best) & (closes > best)
    if spans.sum() < 5 or spans.mean() > 0.5:
        return None
    step, noise = np.median(steps[spans]), max(steps[spans].std(), steps[~spans].std())
    # Patients who began together also respond to treatment together.
    began = days[run_starts(whose)][whose[at[spans]]]
    staggered = np.ptp(np.quantile(began, [0.25, 0.75])) > np.median(np.diff(days)[at[spans]])
    if not staggered or abs(step) < max(_LEAST_RATIO, noise, 5.5 * noise / np.sqrt(spans.sum())):
        return None
    return days <= cuts[best], days > cuts[best]


def _by_valley(logs: np.ndarray, whose: np.ndarray) -> _Parts | None:
    """Two clusters among the values, or among the steps from each result to the next."""
    first = run_starts(whose)
    steps = np.where(first, 0, np.diff(logs, prepend=0))
    if (cut := _valley(logs, whose)) is not None and not _bridged(logs, whose, cut):
        # Where the two overlap, a run of results without a jump stays together.
        run = _runs(logs, whose, np.median(logs[logs > cut]) - np.median(logs[logs <= cut]))
        high = (np.bincount(run, logs) / np.bincount(run))[run] > cut
        return ~high, high
    held = 2 * np.count_nonzero(steps) < (~first).sum()  # as a dose is, between its real steps
    if not held and (cut := _valley(steps[~first], whose[~first])) is not None:
        level = np.cumsum(np.sign(steps) * (np.abs(steps) > abs(cut)))
        starts = np.flatnonzero(first)
        high = level > np.minimum.reduceat(level, starts)[whose]
        return ~high & np.logical_or.reduceat(high, starts)[whose], high
    return None


def _by_decimals(values: np.ndarray, whose: np.ndarray) -> _Parts | None:
    """Patients whose results are written to another number of decimals, and differ in size."""
    counts, logs = np.bincount(whose), np.log(values)
    levels, parts = np.bincount(whose, logs) / counts, values - np.floor(values)
    for scale in (1, 10, 100):
        longer = np.abs(parts * scale - np.round(parts * scale)) > 1e-6
        fine = np.bincount(whose, longer) > 0
        coarse = ~fine & (counts > 2)  # one or two may be round by chance
        if min(fine.sum(), coarse.sum()) < 5 or longer[fine[whose]].mean() < 0.6:
            continue
        near, far = np.median(levels[fine]), np.median(levels[coarse])
        # A lab may also drop a decimal from every large value.
        among = longer[fine[whose] & (logs >= np.quantile(logs[coarse[whose]], 0.1))]
        if abs(far - near) > 2 * levels[fine].std() and len(among) > 4 and among.mean() > 0.6:
            other = (coarse | (~fine & (abs(levels - far) < abs(levels - near))))[whose]
            return ~other, other
    return None


def _by_mixture(logs: np.ndarray, whose: np.ndarray) -> _Parts | None:
    """Two clusters that overlap: of the patients' levels, or of results that go to and fro."""
    levels = np.bincount(whose, logs) / np.bincount(whose)
    if (cut := _two_clusters(levels, 3.5, lambda cut: not _bridged(logs, whose, cut))) is not None:
        return levels[whose] <= cut, levels[whose] > cut

    def to_and_fro(cut: float) -> bool:
        high = logs > cut
        crossings = (run_starts(high) & ~run_starts(whose)).sum()
        return crossings > 0.75 * min(high.sum(), (~high).sum()) and not _bridged(logs, whose, cut)

    cut = _two_clusters(logs, 10, to_and_fro)
    return None if cut is None else (logs <= cut, logs > cut)


def _bridged(logs: np.ndarray, whose: np.ndarray, cut: float) -> bool:
    """Whether patients pass from one cluster to the other by degrees, as no unit does."""
    low, high = np.median(logs[logs <= cut]), np.median(logs[logs > cut])
    starts = np.flatnonzero(run_starts(whose))
    run = np.flatnonzero(run_starts(_runs(logs, whose, high - low)))
    least, most = (pick.reduceat(logs, run) for pick in (np.minimum, np.maximum))
    quarter = (high - low) / 4
    bridges = ((least < low + quarter) & (most > high - quarter)).sum()
    sides = (np.logical_or.reduceat(side, starts).sum() for side in (logs <= cut, logs > cut))
    return bool(bridges > max(2, 0.1 * min(sides)))


def _runs(logs: np.ndarray, whose: np.ndarray, distance: float) -> np.ndarray:
    """A number for each run of one patient's results that has no jump of about this distance."""
    return np.cumsum(run_starts(whose) | (np.abs(np.diff(logs, prepend=0)) > distance / 2)) - 1


def _two_clusters(logs: np.ndarray, gain: float, fits: Callable[[float], bool]) -> float | None:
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
        high - low < max(_LEAST_RATIO, (3.5 if share > 0.06 else 6) * np.sqrt(variance[best, 0]))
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


def _valley(logs: np.ndarray, patient: np.ndarray) -> float | None:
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
            high[1] - low[1] > max(_LEAST_RATIO, 0.8 * sum(spreads))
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
