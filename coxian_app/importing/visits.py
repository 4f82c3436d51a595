"""Rows in the order of patient and time."""

import numpy as np


def in_order(owner: np.ndarray, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Positions of the rows under this mask, by patient and then time."""
    at = np.flatnonzero(rows)
    step = np.diff(owner[at])
    if ((step > 0) | ((step == 0) & (np.diff(times[at]) >= 0))).all():
        return at
    return at[np.lexsort((times[at], owner[at]))]


def number_visits(owner: np.ndarray, times: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For rows in `order`, a number that rises with each new patient or time."""
    return np.cumsum(run_starts(owner[order]) | run_starts(times[order])) - 1


def run_starts(values: np.ndarray) -> np.ndarray:
    """True where a run of equal values begins."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts
