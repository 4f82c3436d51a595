"""Numbers that are probably not measurements: placeholders, extremes and repeats."""

import numpy as np

_NINES = np.array([10.0**digits - 1 for digits in range(1, 13)] + [99.9, 99.99, 999.9, 999.99])
_NINES = np.append(_NINES, [777, 888, 997, 998, 7777, 8888, 9997, 9998, 77777, 88888])  # and kin
_FAR = 0.6  # decades from the usual size: a factor of four
_NEARLY_TENFOLD = 0.75  # decades: a factor of 5.6
OLDEST = 122  # years
_TAIL = 20  # distinct values that show how fast a tail thins out
_SAMPLE = 200_000


def plausible_bounds(values: np.ndarray) -> list[float]:
    """Three times beyond everything that is not all nines, to one significant figure."""
    others = values[~np.isnan(values) & ~_all_nines(values)]
    if not len(others):
        return [-98.0, 998.0]
    low, high = min(float(others.min()), 0.0), max(float(others.max()), 0.0)
    # A lone 9 is more often real, in a small file, than a placeholder.
    return [_rounded(3 * low, 1), max(_rounded(3 * high, 1), 9.0 if len(others) < 50 else 0.0)]


def nines(values: np.ndarray, bounds: list[float]) -> np.ndarray:
    outside = (values < bounds[0]) | (values > bounds[1])
    outside[outside] = _all_nines(values[outside])
    return outside


def codes(values: np.ndarray, bounds: list[float]) -> np.ndarray:
    """What people write for 'not known': all nines, a negative among positives, or a lone zero."""
    found = nines(values, bounds) | ((values < bounds[0]) & (values == np.round(values)))
    rest = values[~found & ~np.isnan(values)]
    distinct = np.unique(rest)
    below, above = distinct[distinct < 0], distinct[distinct > 0]
    if not len(above):
        return found
    # The smallest step between positive values would also lead from them to a real zero or -1.
    step = np.median(np.diff(above[:10])) if len(above) > 1 else above[0]
    clear = len(above) >= 10 and above[0] > max(np.median(rest) / 4, 5 * step)
    runs_on = len(below) > 1 and (np.diff([*below, 0]) == 1).all() and 0 in distinct
    whole = len(below) <= 5 and (below == np.round(below)).all() and not runs_on
    if (whole or clear) and (rest < 0).mean() < (0.6 if len(above) >= 10 else 0.2):
        found |= values < 0
    if clear and (rest == 0).mean() < 0.5:
        found |= values == 0
    if 2 <= len(distinct) <= 10 and (np.diff(distinct[distinct >= 0][:-1]) == 1).all():
        found |= (
            (values == above[-1]) & (above[-1] > max(2 * distinct[-2], 7)) & (len(distinct) > 2)
        )
    return found


def in_years(ages: np.ndarray) -> bool:
    """Ages in days or months would run on past the oldest age in years."""
    distinct = np.unique(ages[ages > 0])
    possible = distinct <= OLDEST
    return bool((~possible).sum() <= min(5, possible.sum()) and (distinct[possible] > 18).any())


def isolated(values: np.ndarray, patient: np.ndarray, *, low: bool = True) -> np.ndarray:
    """Values beyond a gap far wider than the tail's own gaps would lead one to expect.

    In a tail of logs, the i-th gap from the end is about exponential with mean t / i, so the
    gaps before a value give t. Less is asked of a value that several patients share, since that
    is how a code looks. A lone value within reach of the patient's other results is left alone.
    """
    found = np.zeros(len(values), bool)
    distinct = np.unique(values[values > 0])
    if len(distinct) <= _TAIL:
        return found
    for sign in (1, -1) if low else (1,):
        ordered = distinct[::sign]
        gaps = np.abs(np.diff(np.log(ordered)))
        wide = np.flatnonzero(gaps > np.log(1.5 if sign > 0 else 3))
        for at in wide[wide >= _TAIL]:
            tail = (gaps[at - _TAIL : at] * np.arange(_TAIL, 0, -1)).mean()
            beyond = (sign * values > sign * ordered[at]) & (values > 0)
            code = low and at >= len(gaps) - 3  # among times, all who reached a trial's end
            if beyond.sum() > (values > 0).sum() * (0.6 if code else 0.25):
                continue
            shared = len(np.unique(patient[values == ordered[at + 1]])) >= 3
            if shared and gaps[at] > 4 * tail:
                found |= beyond
            elif gaps[at] > max(np.log(2 if sign > 0 else 5), 8 * tail):
                scaled = np.where(values > 0, values, np.nan) ** sign
                furthest = np.zeros(patient.max() + 2)
                np.fmax.at(furthest, patient[~beyond], scaled[~beyond])
                found |= beyond & (scaled > 3 * furthest[patient])
    return found


def size(values: np.ndarray) -> list[float] | None:
    """Of a positive column, rounded: the median, the standard deviation of the logs, and three
    times beyond the least and the greatest value."""
    positive = values[values > 0]
    if (values < 0).any() or len(np.unique(positive[:_SAMPLE])) < 10:
        return None
    middle = [_rounded(each, 2) for each in (np.median(positive), np.log(positive).std())]
    return [*middle, _rounded(positive.min() / 3, 1), _rounded(3 * float(positive.max()), 1)]


def carried_forward(values: np.ndarray, patient: np.ndarray) -> tuple[np.ndarray, bool]:
    """Results, in time order, that equal the one before, and whether rounding cannot explain them.

    An assay's limit repeats for a better reason, so a pile of values at either end does not count.
    """
    same_patient = np.diff(patient, prepend=-2) == 0
    steps = np.abs(np.diff(values, prepend=np.nan))
    if len(np.unique(values[:_SAMPLE])) < 10:
        return same_patient & (steps == 0), False
    limits = [end for end in (values.min(), values.max()) if (values == end).mean() > 0.02]
    inner = same_patient & ~np.isin(values, limits)
    repeats = inner & (steps == 0)
    others = np.unique(steps[inner & ~repeats].clip(0, 1e290).round(9), return_counts=True)[1]
    return repeats, bool(repeats.sum() > max(20, 0.1 * inner.sum(), 3 * others.max(initial=0)))


def usual_size(values: np.ndarray, spread: float) -> float:
    """The typical value of a column so steady that a tenfold value stands out; otherwise 0.

    A change of unit by a power of ten leaves the fractional part of log10 alone, so steadiness is
    measured on that circle, and holds however many rows have the other unit. `spread` is the
    largest standard deviation of log10 that counts as steady.
    """
    logs = np.log10(values[values > 0])
    sample = logs[:: len(logs) // _SAMPLE + 1]
    if len(logs) < 20 or (values < 0).any() or len(np.unique(sample)) < 10:
        return 0.0
    direction = np.exp(2j * np.pi * sample).mean()
    if abs(direction) < np.exp(-2 * (np.pi * spread) ** 2):
        return 0.0
    phase = np.angle(direction) / (2 * np.pi)
    decades, counts = np.unique(np.round(sample - phase), return_counts=True)
    centre = phase + decades[counts.argmax()]
    for distance in (logs - centre, centre - logs):
        far, between = (distance >= _FAR).sum(), ((distance >= 0.35) & (distance < _FAR)).sum()
        if 0 < far <= 2 * between:  # a long tail, not a second cluster
            return 0.0
    return _rounded(10**centre, 2)


def decades_off(values: np.ndarray, usual: float) -> np.ndarray:
    """The power of ten by which each value misses the usual size; 0 for most."""
    off = np.zeros(len(values))
    if usual:
        far = (values > 0) & ((values >= usual * 10**_FAR) | (values <= usual / 10**_FAR))
        off[far] = np.round(np.log10(values[far]) - np.log10(usual))
    return off


def only_tails(values: np.ndarray, usual: float, patient: np.ndarray) -> bool:
    """Whether every value that `decades_off` picks is better explained as a real extreme.

    Such a value is within reach of one of the patient's ordinary values, or is rare and well short
    of tenfold.
    """
    far = decades_off(values, usual) != 0
    if not far.any():
        return True
    ordinary = np.where(far | (values <= 0), np.nan, values)
    lowest, highest = np.full((2, patient.max() + 2), np.nan)
    np.fmin.at(lowest, patient, ordinary)
    np.fmax.at(highest, patient, ordinary)
    odd, whose = values[far], patient[far]
    reached = np.where(odd < usual, lowest[whose] - odd < usual / 2, odd / 3 < highest[whose])
    rare = 100 * far.sum() <= np.count_nonzero(~np.isnan(values))
    short = np.abs(np.log10(odd) - np.log10(usual)) < _NEARLY_TENFOLD
    if rare and not np.isnan(ordinary).all():
        short |= (odd < usual) & (10 * odd > np.nanquantile(ordinary, 0.995))
    return bool((reached | (rare & short)).all())


def tenfold_steps(patient: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Results, in time order, that are about ten times or a tenth of the patient's previous one.

    For a marker too variable for `usual_size`. None are given if lesser steps are as common.
    """
    logs = np.log10(np.where(values > 0, values, np.nan))
    step = np.abs(np.diff(logs, prepend=np.nan))
    step[np.diff(patient, prepend=-1) != 0] = np.nan
    tenfold = step >= 0.8
    return tenfold & (tenfold.sum() > ((step >= 0.5) & (step < 0.8)).sum())


def _all_nines(values: np.ndarray) -> np.ndarray:
    return np.isin(np.abs(values), _NINES)


def _rounded(value: float, figures: int) -> float:
    return float(f"{np.clip(value, -1e300, 1e300):.{figures}g}")
