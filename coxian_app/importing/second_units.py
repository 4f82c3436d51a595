"""Values that seem to be in a second unit, though nothing says so."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coxian_app.importing.analytes import Units
from coxian_app.importing.clusters import LEAST_RATIO, shifted, stretches, two_clusters, valley
from coxian_app.importing.visits import run_starts

_OVERLAP = "Where two units overlap, only the source can say which rows are in which."
_IN_A_ROW = "Their patients follow one another, in the file or in time."
_BEYOND_ILLNESS = np.log(5)
_Parts = tuple[np.ndarray, np.ndarray]  # the rows in each unit


@dataclass(frozen=True, eq=False)
class Origin:
    """What is known of a column's rows besides their values. Only a test's come from a lab."""

    days: np.ndarray | None = None  # their dates, or else their times since the start
    dated: bool = False
    sites: np.ndarray | None = None  # a code for the hospital or lab; -1 if unknown
    is_test: bool = False
    units: Units | None = None
    close_units: bool = True  # may be mixed here, so a ratio that a case mix can give is doubted


@dataclass(frozen=True, eq=False)
class Apart:
    """Values that seem to be in another unit."""

    rows: np.ndarray
    ratio: float  # of their size to that of the rest
    sign: str = ""  # what shows it, besides their size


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
    least = max(LEAST_RATIO, real + 3.5 * usual[1] / np.sqrt(count))
    if drift and count < 10 and usual[2] < ratio * usual[0] < usual[3]:
        return None
    return float(ratio) if abs(np.log(ratio)) > least else None


def second_unit(
    values: np.ndarray, patient: np.ndarray, order: np.ndarray, usual: float | None, origin: Origin
) -> Apart | None:
    """A change of unit copies the logs at a distance. The surest sign of which rows is used.

    `order` lists the rows by patient and time.
    """
    order = order[values[order] > 0]
    if len(order) < 30 or (values < 0).any():
        return None
    logs = np.log(values[order])
    whose = np.cumsum(run_starts(patient[order])) - 1
    days, sites = (None if each is None else each[order] for each in (origin.days, origin.sites))
    least = LEAST_RATIO if origin.close_units else _BEYOND_ILLNESS

    def signs() -> Iterator[tuple[str, _Parts | None]]:
        if days is not None and (origin.dated or origin.is_test):
            yield "The change comes at one time.", _by_date(logs, whose, days)
        if origin.is_test and sites is not None:
            yield "They come from other sites than the rest.", _by_site(logs, whose, sites, least)
        yield _OVERLAP, _by_valley(logs, whose)
        if (np.diff(logs) != 0)[np.diff(whose) == 0].any():
            yield "They have another number of decimals.", _by_decimals(values[order], whose)
            if origin.is_test:
                yield _IN_A_ROW, _by_stretch(logs, whose, days if origin.dated else None, least)
            yield _OVERLAP, _by_mixture(logs, whose)
        if origin.units:
            yield f"No one unit allows them all. {_OVERLAP}", _by_range(logs, whose, origin.units)

    for sign, parts in signs():
        if not parts or not all(part.any() for part in parts):
            continue
        centre = np.log(usual) if usual else np.median(logs)
        usual_part, odd = sorted(parts, key=lambda part: abs(np.median(logs[part]) - centre))
        distance = np.median(logs[odd]) - np.median(logs[usual_part])
        if abs(distance) > LEAST_RATIO:
            rows = np.zeros(len(values), bool)
            rows[order[odd]] = True
            return Apart(rows, float(np.exp(distance)), sign)
    return None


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
    # Patients who began together also respond to treatment together, and soon.
    began = days[run_starts(whose)][whose[at[spans]]]
    staggered = np.ptp(np.quantile(began, [0.25, 0.75])) > np.median(np.diff(days)[at[spans]])
    late = np.mean(days <= cuts[best]) > 0.4
    least = LEAST_RATIO if staggered else _BEYOND_ILLNESS if late else np.inf
    if abs(step) < max(least, noise, 5.5 * noise / np.sqrt(spans.sum())):
        return None
    return days <= cuts[best], days > cuts[best]


def _by_site(logs: np.ndarray, whose: np.ndarray, sites: np.ndarray, least: float) -> _Parts | None:
    """Sites whose patients lie further from the others' than a different case mix would."""
    pairs, pair = np.unique(whose * (sites.max() + 2) + sites + 1, return_inverse=True)
    site = np.unique(pairs % (sites.max() + 2), return_inverse=True)[1]
    levels, counts = _means(logs, pair), np.bincount(site)
    if len(counts) < 2:
        return None
    ranked = np.argsort(means := _means(levels, site))
    below = np.cumsum(counts[ranked])[:-1]
    excess = np.cumsum((counts * (means - levels.mean()))[ranked])[:-1]
    high = np.isin(site, ranked[(excess**2 / below / (len(levels) - below)).argmax() + 1 :])
    # Results that are mixed within the sites need another sign to sort them.
    apart = shifted(levels, high, 1.5, least) and shifted(logs, high[pair], 1)
    return (~high[pair], high[pair]) if apart else None


def _by_stretch(
    logs: np.ndarray, whose: np.ndarray, days: np.ndarray | None, least: float
) -> _Parts | None:
    """Patients who follow one another: in time, or in the file, as where two were joined."""
    levels = _means(logs, whose)
    # A file may also be sorted by dose or diagnosis, so its order needs a ratio that those lack.
    orders = [(np.arange(len(levels)), _BEYOND_ILLNESS)]
    if days is not None:
        orders.insert(0, (np.argsort(days[run_starts(whose)], kind="stable"), least))
    for order, ratio in orders:
        for inside in stretches(levels[order]):
            if inside.sum() >= 8 and shifted(levels[order], inside, 1.8, ratio):
                other = np.isin(whose, order[inside])
                return ~other, other
    return None


def _by_range(logs: np.ndarray, whose: np.ndarray, units: Units) -> _Parts | None:
    """More values than slips explain are too small for one unit, and too large for the other."""
    least, most = np.log(units)
    for beyond in (logs < least, logs > most):
        if beyond.sum() < max(3, 0.002 * len(logs)) or len(np.unique(whose[beyond])) < 2:
            return None
    run = _runs(logs, whose, most - least)
    high = _means(logs, run)[run] > (least + most) / 2
    return ~high, high


def _by_valley(logs: np.ndarray, whose: np.ndarray) -> _Parts | None:
    """Two clusters among the values, or among the steps from each result to the next."""
    first = run_starts(whose)
    steps = np.where(first, 0, np.diff(logs, prepend=0))
    if (cut := valley(logs, whose)) is not None and not _bridged(logs, whose, cut):
        # Where the two overlap, a run of results without a jump stays together.
        run = _runs(logs, whose, np.median(logs[logs > cut]) - np.median(logs[logs <= cut]))
        high = _means(logs, run)[run] > cut
        return ~high, high
    held = 2 * np.count_nonzero(steps) < (~first).sum()  # as a dose is, between its real steps
    if not held and (cut := valley(steps[~first], whose[~first])) is not None:
        level = np.cumsum(np.sign(steps) * (np.abs(steps) > abs(cut)))
        starts = np.flatnonzero(first)
        high = level > np.minimum.reduceat(level, starts)[whose]
        return ~high & np.logical_or.reduceat(high, starts)[whose], high
    return None


def _by_decimals(values: np.ndarray, whose: np.ndarray) -> _Parts | None:
    """Patients whose results are written to another number of decimals, and differ in size."""
    counts, logs = np.bincount(whose), np.log(values)
    levels, parts = _means(logs, whose), values - np.floor(values)
    for scale in (1, 10, 100):
        longer = np.abs(parts * scale - np.round(parts * scale)) > 1e-6
        fine = np.bincount(whose, longer) > 0
        coarse = ~fine & (counts > 2)  # one or two may be round by chance
        if min(fine.sum(), coarse.sum()) < 5 or longer[fine[whose]].mean() < 0.6:
            continue
        near, far = np.median(levels[fine]), np.median(levels[coarse])
        # A lab may also drop a decimal from every large value.
        among = longer[fine[whose] & (logs >= np.quantile(logs[coarse[whose]], 0.1))]
        if abs(far - near) > 1.5 * levels[fine].std() and len(among) > 4 and among.mean() > 0.6:
            other = (coarse | (~fine & (abs(levels - far) < abs(levels - near))))[whose]
            return ~other, other
    return None


def _by_mixture(logs: np.ndarray, whose: np.ndarray) -> _Parts | None:
    """Two clusters that overlap: of the patients' levels, or of results that go to and fro."""
    levels = _means(logs, whose)
    if (cut := two_clusters(levels, 3.5, lambda cut: not _bridged(logs, whose, cut))) is not None:
        return levels[whose] <= cut, levels[whose] > cut

    def to_and_fro(cut: float) -> bool:
        high = logs > cut
        crossings = (run_starts(high) & ~run_starts(whose)).sum()
        return crossings > 0.75 * min(high.sum(), (~high).sum()) and not _bridged(logs, whose, cut)

    cut = two_clusters(logs, 10, to_and_fro)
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


def _means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return np.bincount(group, values) / np.bincount(group)


def _runs(logs: np.ndarray, whose: np.ndarray, distance: float) -> np.ndarray:
    """A number for each run of one patient's results that has no jump of about this distance."""
    return np.cumsum(run_starts(whose) | (np.abs(np.diff(logs, prepend=0)) > distance / 2)) - 1
