"""Effects that the joint likelihood cannot estimate, and holding them at zero.

Where results hardly tell patients apart in some mixture of deviations, the likelihood may rise for
ever as that mixture's variance goes to zero and its effect to infinity. The limit is a frailty that
has nothing to do with the markers, and there is no optimum on the way to it. A mixture whose
predictions plainly go with survival is no such thing, however noisy they are.

Deviations and effects are measured here against the noise in a typical patient's mean result.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coxian_core.linear.links import Link
from coxian_core.numerics.optimiser import Objective, curvature
from coxian_core.stage2 import SurvivalProblem

FAINT = 0.5  # a mixture whose predictions spread less than this may hold a ridge
RUNAWAY = 5.0  # this effect multiplies the rates 150-fold for a difference that is only noise
PLAIN = 4.0  # standard errors from zero, for a two-stage effect to be taken as real
HEADROOM = 10.0  # a real effect may then pass RUNAWAY, up to this many times its two-stage size
NOTHING = 1e-3  # less spread than this is rounding, so the mixture is held from the start
TRACE = 0.2  # a coefficient with less weight than this is left out of a mixture


@dataclass(frozen=True, eq=False)
class Ridges:
    """The faint mixtures of a link's alphas. A point begins with stage 2's point."""

    mixtures: np.ndarray  # (m, k) weights on the link's coefficients
    readings: np.ndarray  # (m, turned) each one's effect, from the turned coefficients
    moves: np.ndarray  # (m, turned) the direction in those that follows each mixture
    limits: np.ndarray  # (m,) past which an effect has run away
    held: np.ndarray  # (m,) which are held at zero
    after: int  # entries of a point after stage 2's

    @classmethod
    def of(
        cls,
        link: Link,
        features: np.ndarray,
        noise: np.ndarray,
        survival: SurvivalProblem,
        two_stage: np.ndarray,
        after: int,
    ) -> Ridges:
        """From the link's predicted `features`, each marker's `noise` and stage 2's optimum."""
        free, spells = survival.free, survival.spells
        alphas = np.flatnonzero(free[: link.alphas])
        units = np.repeat(noise, link.alphas // len(noise))[alphas]
        level, drift = (link.selector[:, alphas] @ features / units[:, None])[:, :, spells.patient]
        turn = drift * spells.times
        middle = level - level.mean(axis=1, keepdims=True) + turn / 2
        # The mean square of a + c t over each spell.
        squares, axes = np.linalg.eigh((middle @ middle.T + turn @ turn.T / 12) / len(spells.times))
        faint = squares < FAINT**2
        mixtures, scales = np.zeros((faint.sum(), len(free))), np.ones(len(free))
        mixtures[:, alphas], scales[alphas] = (
            np.where(np.abs(axes) < TRACE, 0, axes).T[faint],
            units,
        )
        moves = np.linalg.solve(survival.basis[free], (mixtures / scales)[:, free].T).T
        readings = (mixtures * scales) @ survival.basis
        limits = _limits(readings, survival, two_stage)
        return cls(mixtures, readings, moves, limits, squares[faint] < NOTHING**2, after)

    @property
    def undetermined(self) -> np.ndarray:
        """Places among the link's coefficients of those in a held mixture."""
        return np.flatnonzero(self.mixtures[self.held].any(axis=0))

    def met_at(self, point: np.ndarray) -> Ridges | None:
        """With one more held, if its effect has run away at this point."""
        effects = np.abs(self.readings @ point[self._turned]) / self.limits * ~self.held
        if effects.max(initial=0) < 1:
            return None
        return replace(self, held=self.held | (effects == effects.max()))

    def levelled(self, point: np.ndarray) -> np.ndarray:
        """The point with the held effects at zero."""
        point = point.copy()
        point[self._turned] -= self._excess @ point[self._turned]
        return point

    def holding(self, objective: Objective) -> Objective:
        """The objective at the levelled point, with a bowl in place of each ridge."""

        def held(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = objective(self.levelled(point))
            excess = self._excess @ point[self._turned]
            gradient[self._turned] += (excess - gradient[self._turned]) @ self._excess
            return value + excess @ excess / 2, gradient

        return held if self.held.any() else objective

    @cached_property
    def _excess(self) -> np.ndarray:
        moves, readings = self.moves[self.held].T, self.readings[self.held]
        return moves @ np.linalg.solve(readings @ moves, readings)

    @property
    def _turned(self) -> slice:
        return slice(-self.after - self.moves.shape[1], -self.after)


def _limits(readings: np.ndarray, survival: SurvivalProblem, two_stage: np.ndarray) -> np.ndarray:
    turned = slice(len(two_stage) - survival.coefficient_count, None)
    covariance = curvature(survival.objective, two_stage).covariance[turned, turned]
    effects = np.abs(readings @ two_stage[turned])
    plain = effects**2 > PLAIN**2 * (readings @ covariance * readings).sum(axis=1)
    return np.maximum(RUNAWAY, HEADROOM * effects * plain)
