"""A Gauss-Hermite rule for each spell: as fine in each direction as that spell needs.

Most patients' results leave little doubt about their clock, and six nodes do. One who outlives a
strong link's forecast, or has a single result, may need hundreds.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from coxian_core.linear.joint_kernel import expected_survival
from coxian_core.numerics import quadrature
from coxian_core.phase_type.table import FINENESS, LOWEST

# The first score carries most of the variation.
ALONG, ACROSS = (3, 4, 6, 9, 14, 22, 35, 55, 87), (2, 3, 5, 8, 13, 21)
FINEST = np.array([len(ALONG), len(ACROSS)]) - 1
REACH = 8.5  # nodes at higher scores weigh nothing


@dataclass(frozen=True, eq=False)
class Nodes:
    grades: np.ndarray  # (rows, 2) places in ALONG and ACROSS
    placing: np.ndarray  # (rows, 4) as `expected_survival` takes it

    @classmethod
    def coarsest(cls, rows: int) -> Nodes:
        return cls(np.zeros((rows, 2), int), quadrature.unplaced(rows))

    def integrate(
        self, moments: np.ndarray, spells: np.ndarray, table: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """`expected_survival` on these nodes."""
        return expected_survival(
            moments, spells, _rules()[0], self._spans, self.placing, table, LOWEST, FINENESS
        )

    def suited(
        self, moments: np.ndarray, spells: np.ndarray, table: np.ndarray, tolerance: float
    ) -> Nodes:
        """Placed afresh, and refined until no finer rule moves a spell's term by `tolerance`."""
        grades, placing = self.grades.copy(), self.integrate(moments, spells, table)[3]
        rows, trials = np.arange(len(spells)), np.array([[[0, 0]], [[1, 0]], [[0, 1]]])
        for _ in range(FINEST.sum()):
            thrice, tried = np.tile(rows, 3), np.minimum(grades[rows] + trials, FINEST)
            nodes = Nodes(tried.reshape(-1, 2), placing[thrice])
            logs, _, _, better = nodes.integrate(moments.take(thrice, 1), spells[thrice], table)
            logs = logs.reshape(3, -1)
            coarse = tolerance < np.abs(logs[1:] - logs[0]).T
            grades[rows] += coarse
            again = np.flatnonzero(coarse.any(axis=1))
            if not len(again):
                break
            placing[rows[again]] = better[len(rows) + again]
            rows = rows[again]
        return Nodes(grades, placing)

    @cached_property
    def _spans(self) -> np.ndarray:
        return _rules()[1][self.grades[:, 0], self.grades[:, 1]]


@cache
def _rules() -> tuple[np.ndarray, np.ndarray]:
    """Every rule end to end, and (along, across, 2) where each starts and its size."""
    whole = [quadrature.gauss_hermite(along, across) for along in ALONG for across in ACROSS]
    rules = [rule[np.hypot(rule[:, 0], rule[:, 1]) < REACH] for rule in whole]
    sizes = np.array([len(rule) for rule in rules]).reshape(len(ALONG), len(ACROSS))
    return np.concatenate(rules), np.dstack([sizes.cumsum().reshape(sizes.shape) - sizes, sizes])
