"""How a patient's deviations and covariates set their level a and drift c.

Every rate of the patient is multiplied by m(t) = exp(-a - c t).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from coxian_core.data.design import Design
from coxian_core.data.spec import ModelSpec
from coxian_core.estimands import Estimand, covariate_effects

Row = tuple[Estimand, int | None, int | None]  # a coefficient, its z in a, and its z in c


@dataclass(frozen=True, eq=False)
class Link:
    """(a, c) = (coefficients @ selector) @ z, with z = (each marker's level and trend, w, 1).

    The coefficients are every alpha, then gamma, then any delta. This one is the paper's link.
    """

    estimands: tuple[Estimand, ...]  # of each coefficient
    alphas: int  # how many of the coefficients are alphas
    selector: np.ndarray  # (2, k, len(z)) of zeros and ones
    design: Design
    centres: np.ndarray  # (K,) taken from each marker's value, where the link reads that

    name: ClassVar[str] = "deviations"
    shares_a_drift: ClassVar[bool] = False
    has_a_clock: ClassVar[bool] = True
    reads_values: ClassVar[bool] = False

    @staticmethod
    def of(spec: ModelSpec, design: Design, centres: ArrayLike = ()) -> Link:
        kind = next(each for each in (Link, Trend, Value, Published) if each.name == spec.link)
        rows = [row for k, name in enumerate(spec.markers) for row in kind._rows(name, 2 * k)]
        alphas, q = len(rows), 2 * len(spec.markers)
        rows += [(each, q + j, None) for j, each in enumerate(covariate_effects(design))]
        if kind.shares_a_drift:
            rows.append((Estimand.effect("shared drift", "", "drift"), None, -1))
        selector = np.zeros((2, len(rows), q + len(design.risk_terms) + 1))
        for j, (_, *places) in enumerate(rows):
            for part, place in enumerate(places):
                if place is not None:
                    selector[part, j, place] = 1.0
        taken = np.array(centres if np.size(centres) else np.zeros(len(spec.markers)), float)
        return kind(tuple(row[0] for row in rows), alphas, selector, design, taken)

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(estimand.label for estimand in self.estimands)

    def features(
        self, deviations: np.ndarray, fixed_effects: np.ndarray, x: np.ndarray, w: np.ndarray
    ) -> np.ndarray:
        """z (len(z), n) from b (q, n), beta (K, p), and plain x and w at baseline (terms, n)."""
        return np.concatenate([deviations, w, np.ones((1, deviations.shape[1]))])

    def fixed_gradient(self, by_feature: np.ndarray, x: np.ndarray) -> np.ndarray | float:
        """Derivatives for beta, from those for the first q rows of `features`."""
        return 0.0

    @staticmethod
    def _rows(marker: str, level: int) -> list[Row]:
        return [
            (Estimand.effect(f"{marker}: level", marker, "level"), level, None),
            (Estimand.effect(f"{marker}: trend", marker, "trend"), None, level + 1),
        ]


class Trend(Link):
    name, shares_a_drift = "trend", True


class Published(Link):
    """The paper's equation 22, which uses m(t) t where the clock belongs."""

    name, has_a_clock = "published", False


class Value(Link):
    name, reads_values = "value", True

    def features(
        self, deviations: np.ndarray, fixed_effects: np.ndarray, x: np.ndarray, w: np.ndarray
    ) -> np.ndarray:
        z, q = super().features(deviations, fixed_effects, x, w), len(deviations)
        plain, trending = fixed_effects[:, 2 : 2 + len(x)], fixed_effects[:, 2 + len(x) :]
        z[0:q:2] += fixed_effects[:, :1] - self.centres[:, None] + plain @ x
        z[1:q:2] += fixed_effects[:, 1:2] + trending @ x[self.design.trend_rows]
        return z

    def fixed_gradient(self, by_feature: np.ndarray, x: np.ndarray) -> np.ndarray:
        levels, trends, trending = by_feature[::2], by_feature[1::2], x[self.design.trend_rows]
        lines = by_feature.sum(axis=1).reshape(-1, 2)
        return np.concatenate([lines, levels @ x.T, trends @ trending.T], axis=1)

    @staticmethod
    def _rows(marker: str, level: int) -> list[Row]:
        return [(Estimand.effect(f"{marker}: current value", marker, "value"), level, level + 1)]
