"""Numbers that are probably not measurements: placeholders, and values in another unit."""

import numpy as np

_NINES = np.array([10.0**digits - 1 for digits in range(1, 13)] + [99.9, 99.99, 999.9, 999.99])
_FAR = 0.6  # decades from the usual size: a factor of four
_NEARLY_TENFOLD = 0.75  # decades: a factor of 5.6


def plausible_bounds(values: np.ndarray) -> list[float]:
    """Three times beyond everything that is not all nines, to one significant figure."""
    others = values[~np.isnan(values) & ~_all_nines(values)]
    if not len(others):
        return [-98.0, 998.0]
    low, high = min(float(others.min()), 0.0), max(float(others.max()), 0.0)
    # A lone 9 is more often real, in a small file, than a placeholder.
    return [_rounded(3 * low, 1), max(_rounded(3 * high, 1), 9.0 if len(others) < 50 else 0.0)]


def placeholders(values: np.ndarray, bounds: list[float]) -> np.ndarray:
    outside = (values < bounds[0]) | (values > bounds[1])
    outside[outside] = _all_nines(values[outside])
    return outside


def usual_size(values: np.ndarray, spread: float) -> float:
    """The typical value of a column so steady that a tenfold value stands out; otherwise 0.

    A change of unit by a power of ten leaves the fractional part of log10 alone, so steadiness is
    measured on that circle, and holds however many rows have the other unit. `spread` is the
    largest standard deviation of log10 that counts as steady.
    """
    logs = np.log10(values[values > 0])
    sample = logs[:: len(logs) // 200_000 + 1]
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


def extremes(values: np.ndarray) -> np.ndarray:
    """Values fifty times larger than all but the top hundredth."""
    sizes = np.abs(values)
    return sizes / 50 > np.quantile(sizes, 0.99, method="lower") if len(sizes) else sizes > 0


def _all_nines(values: np.ndarray) -> np.ndarray:
    return np.isin(np.abs(values), _NINES)


def _rounded(value: float, figures: int) -> float:
    return float(f"{np.clip(value, -1e300, 1e300):.{figures}g}")
