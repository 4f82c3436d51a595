"""Which of one marker's results in two extracts are the same result."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coxian_app.updating.ids import places
from coxian_app.updating.timeline import SECONDS_A_DAY, result_days
from coxian_core.data.cohort import Cohort

Pairs = tuple[np.ndarray, np.ndarray]
"""Positions among the old results, and their partners' among the new."""


@dataclass(frozen=True, eq=False)
class Matched:
    same: Pairs
    changed: Pairs  # the same patient and time, with another value
    lost: np.ndarray  # positions among the old results
    gained: np.ndarray  # and among the new


class Matcher:
    """Results pair off one to one, so that two equal results of one day stay two."""

    def __init__(self, old: Cohort, new: Cohort) -> None:
        self.old, self.new = old, new
        self._owners = np.arange(len(old))[old.patient], places(new.ids, old.ids)[new.patient]
        self._seconds = [
            np.rint(result_days(each) * SECONDS_A_DAY).astype(np.int64) for each in (old, new)
        ]

    def match(self, marker: str) -> Matched:
        values = [_values(each, marker) for each in (self.old, self.new)]
        left = [~np.isnan(each) for each in values]
        # Single precision, since a value may have passed through another file format.
        with np.errstate(over="ignore"):
            exact = [(each.astype(np.float32) + 0).view(np.int32) for each in values]
        same = self.pair_off(left, exact)
        changed = self.pair_off(left)
        return Matched(same, changed, np.flatnonzero(left[0]), np.flatnonzero(left[1]))

    def pair_off(self, left: list[np.ndarray], values: list[np.ndarray] | None = None) -> Pairs:
        """Pairs the results under two masks by patient, time and any values, and unmasks them.

        A date with no time of day pairs with any time on that day.
        """
        found: list[Pairs] = []
        for dateless in [None] if self.old.start_day is None else [None, 0, 1]:
            rows, keys = [np.flatnonzero(mask) for mask in left], []
            if dateless is not None:
                rows[dateless] = rows[dateless][
                    self._seconds[dateless][rows[dateless]] % SECONDS_A_DAY == 0
                ]
            for side, at in enumerate(rows):
                when = self._seconds[side][at] // (1 if dateless is None else SECONDS_A_DAY)
                parts = [self._owners[side][at], when, *([values[side][at]] if values else [])]
                keys.append(_numbered(parts))
            partner = pd.Index(keys[0]).get_indexer(pd.Index(keys[1]))
            old, new = rows[0][partner[partner >= 0]], rows[1][partner >= 0]
            left[0][old] = left[1][new] = False
            found.append((old, new))
        olds, news = zip(*found, strict=True)
        return np.concatenate(olds), np.concatenate(news)


def _values(cohort: Cohort, marker: str) -> np.ndarray:
    return cohort.markers.get(marker, np.full(len(cohort.times), np.nan))


def _numbered(parts: list[np.ndarray]) -> np.ndarray:
    """A 64-bit key for each row, which differs for the first, second and later of equal rows."""
    key = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        key = pd.util.hash_array(key ^ part.astype(np.int64).view(np.uint64), categorize=False)
    repeat = pd.Series(key).groupby(key, sort=False).cumcount().to_numpy(np.uint64)
    return key + repeat
