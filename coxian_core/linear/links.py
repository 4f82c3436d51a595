"""How a patient's deviations and covariates set their level a and drift c.

Every rate of the patient is multiplied by m(t) = exp(-a - c t).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from coxian_core.data.design import Design
from coxian_core.data.spec import ModelSpec


@dataclass(frozen=True, eq=False)
class Link:
    """(a, c) = (coefficients @ selector) @ z, with z = (each marker's level and trend, w, 1).

    The coefficients are every alpha, then gamma, then delta under the `trend` link.
    """

    name: str
    terms: tuple[str, ...]  # of each coefficient
    alphas: int  # how many of the coefficients are alphas
    selector: np.ndarray  # (2, k, len(z)) of zeros and ones

    @classmethod
    def of(cls, spec: ModelSpec, design: Design) -> Link:
        rows: list[tuple[str, int | None, int | None]] = []  # term, its z in a, its z in c
        for k, name in enumerate(spec.markers):
            if spec.link == "value":
                rows.append((f"{name}: current value", 2 * k, 2 * k + 1))
            else:
                rows += [(f"{name}: level", 2 * k, None), (f"{name}: trend", None, 2 * k + 1)]
        alphas, q = len(rows), 2 * len(spec.markers)
        rows += [(term, q + j, None) for j, term in enumerate(design.risk_terms)]
        if spec.link == "trend":
            rows.append(("shared drift", None, -1))
        selector = np.zeros((2, len(rows), q + len(design.risk_terms) + 1))
        for j, (_, *places) in enumerate(rows):
            for part, place in enumerate(places):
                if place is not None:
                    selector[part, j, place] = 1.0
        return cls(spec.link, tuple(row[0] for row in rows), alphas, selector)

    def features(
        self, deviations: np.ndarray, fixed_effects: np.ndarray, x: np.ndarray, w: np.ndarray
    ) -> np.ndarray:
        """z (len(z), n) from b (q, n), beta (K, p), and x and w at baseline (terms, n)."""
        z = np.concatenate([deviations, w, np.ones((1, deviations.shape[1]))])
        if self.name == "value":
            z[0 : len(deviations) : 2] += fixed_effects[:, :1] + fixed_effects[:, 2:] @ x
            z[1 : len(deviations) : 2] += fixed_effects[:, 1:2]
        return z

    def fixed_gradient(self, by_feature: np.ndarray, x: np.ndarray) -> np.ndarray | float:
        """Derivatives for beta, from those for the first q rows of `features`."""
        if self.name != "value":
            return 0.0
        levels, trends = by_feature[::2], by_feature[1::2]
        return np.column_stack([levels.sum(1), trends.sum(1), levels @ x.T])
