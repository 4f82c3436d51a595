"""The joint likelihood of the markers and of survival.

Each patient's term is their stage 1 likelihood times their expected survival term, under the
posterior of b given their results. A late entry divides by E[S(entry)] under the prior.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from coxian_core.linear.joint_kernel import expected_survival
from coxian_core.linear.links import Link
from coxian_core.linear.marker_fit import MarkerFit
from coxian_core.linear.mixed import MarkerModel, Posterior
from coxian_core.linear.model import History
from coxian_core.numerics import quadrature
from coxian_core.numerics.matrices import square_root
from coxian_core.numerics.optimiser import Objective, curvature, minimise, to_rates
from coxian_core.phase_type.likelihood import FASTEST, FEATURES
from coxian_core.phase_type.table import FINENESS, LOWEST, OCTAVES, rate_gradient, tabulate
from coxian_core.stage2 import SurvivalProblem

# The first score carries nearly all of the variation. Few results or a strong link need more.
RULES = [quadrature.gauss_hermite(*size) for size in ((7, 3), (11, 3), (17, 5), (31, 7), (55, 9))]


class Nodes(NamedTuple):
    rule: np.ndarray
    placing: np.ndarray


@dataclass(frozen=True, eq=False)
class JointOptimum:
    point: np.ndarray
    log_likelihood: float  # in the survival problem's unit of time
    nodes: Nodes


class JointProblem:
    """A point is stage 2's point, then beta's move from stage 1, then stage 1's point."""

    def __init__(
        self, history: History, link: Link, markers: MarkerFit, survival: SurvivalProblem
    ) -> None:
        self.history, self.link, self.markers, self.survival = history, link, markers, survival
        self.spells = survival.rows[:, :FEATURES].copy()
        self.patients = history.x.shape[1]
        self.fixed_basis = square_root(markers.fixed_covariance * self.patients)
        self.marker_start = np.append(np.zeros(len(self.fixed_basis)), markers.optimum.point)
        # A late entry reads the moments under the prior, which follow those under the posterior.
        late = survival.spells.signs < 0
        self.late, self.source = late.any(), survival.spells.patient + self.patients * late

    def split(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The survival part and the marker part."""
        return point[: -len(self.marker_start)], point[-len(self.marker_start) :]

    def natural(self, point: np.ndarray) -> np.ndarray:
        """The estimates of a `LinearModel`."""
        survival, marker = self.split(point)
        fixed, factor, variances = self._marker_parameters(marker)
        model = MarkerModel(fixed, factor @ factor.T, variances)
        return np.concatenate([self.survival.natural(survival), model.vector])

    def climb(self, start: np.ndarray) -> JointOptimum:
        """The local maximum near `start`, in canonical order, with nodes that suit it.

        The nodes stay still while the optimiser runs, so that its gradient is exact. So a rough
        climb comes first, and the nodes are chosen again at its end.
        """
        nodes = Nodes(RULES[0], quadrature.unplaced(len(self.spells)))
        for _ in range(2):
            nodes = nodes._replace(placing=self.evaluate(start, nodes)[2])
        rough = minimise(self.objective(nodes), start, self._first_inverse(start), 1e-3)
        nodes = self._fine_enough(rough.point, self.evaluate(rough.point, nodes)[2])
        found = minimise(self.objective(nodes), rough.point, rough.inverse_hessian, 1e-8)
        survival, marker = self.split(found.point)
        return JointOptimum(
            np.append(self.survival.in_order(survival), marker), -found.value, nodes
        )

    def objective(self, nodes: Nodes) -> Objective:
        return lambda point: self.evaluate(point, nodes)[:2]

    def evaluate(self, point: np.ndarray, nodes: Nodes) -> tuple[float, np.ndarray, np.ndarray]:
        """The negative log-likelihood, its gradient, and a placing that suits this point."""
        survival, history, link = self.survival, self.history, self.link
        survival_part, marker_part = self.split(point)
        roots, turned = survival.split(survival_part)
        if not np.abs(roots).max() < FASTEST:
            return math.inf, point, nodes.placing
        rates, coefficients = to_rates(roots), survival.basis @ turned
        fixed, factor, variances = self._marker_parameters(marker_part)
        posterior = Posterior(history.products, factor, variances, fixed)

        n, q, loading = self.patients, len(factor), coefficients @ link.selector
        features = link.features(posterior.means, fixed, history.x, history.w)
        covariances = posterior.covariances
        if self.late:
            unseen = link.features(np.zeros((q, n)), fixed, history.x, history.w)
            features = np.hstack([features, unseen])
            covariances = np.dstack([covariances, (factor @ factor.T)[:, :, None] + np.zeros(n)])
        moments = quadrature.clock_moments(loading, features, covariances)[:, self.source]
        moments[0] -= coefficients @ survival.centres

        table, states, steps = tabulate(rates, LOWEST, OCTAVES, FINENESS)
        timed = quadrature.at_times(moments, survival.spells.times)
        total, by_timed, by_table, better = expected_survival(
            timed, self.spells, *nodes, table, LOWEST, FINENESS
        )

        by_rate = rate_gradient(rates, LOWEST, FINENESS, states, steps, by_table)
        by_moment = np.zeros((5, features.shape[1]))
        by_moment[:, self.source] = quadrature.from_times(by_timed, survival.spells.times)
        by_moment[3] /= 2  # the covariance stands twice in its matrix
        by_spread, random = by_moment[[2, 3, 3, 4]], loading[:, :q]
        by_loading = by_moment[:2] @ features.T
        crossed = (by_spread @ covariances.reshape(q * q, -1).T).reshape(2, 2, q, q)
        by_loading[:, :q] += 2 * np.einsum("abrs,bs->ar", crossed, random)
        by_coefficient = np.einsum("akz,az->k", link.selector, by_loading)
        by_coefficient -= by_moment[0].sum() * survival.centres

        by_mean = random.T @ by_moment[:2]
        by_fixed, by_prior, by_log_variance = posterior.gradient(random, by_moment[:, :n])
        by_fixed = by_fixed + link.fixed_gradient(by_mean.reshape(q, -1, n).sum(1), history.x)
        by_prior += random.T @ by_spread[:, n:].sum(axis=1).reshape(2, 2) @ random
        gradient = np.concatenate(
            [
                by_rate * np.sinh(2 * roots),
                by_coefficient @ survival.basis,
                by_fixed.ravel() @ self.fixed_basis,
                self.markers.scale.pull_back(factor, by_prior, by_log_variance),
            ]
        )
        return -posterior.log_likelihood - total, -gradient, better

    def _fine_enough(self, point: np.ndarray, placing: np.ndarray) -> Nodes:
        """The first rule that the next one confirms, to 0.005 for each thousand patients."""
        value = self.evaluate(point, Nodes(RULES[0], placing))[0]
        for rule, finer in pairwise(RULES):
            previous, value = value, self.evaluate(point, Nodes(finer, placing))[0]
            if abs(value - previous) < 0.005 * max(1.0, self.patients / 1000):
                return Nodes(rule, placing)
        return Nodes(RULES[-1], placing)

    def _marker_parameters(self, part: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """beta, L and sigma^2."""
        start, size = self.markers.model.fixed_effects, len(self.fixed_basis)
        fixed = start + (self.fixed_basis @ part[:size]).reshape(start.shape)
        return fixed, *self.markers.scale.unpack(part[size:])

    def _first_inverse(self, point: np.ndarray) -> np.ndarray:
        """The two stages' own curvatures, which are close to the joint one and cost little."""
        survival = self.split(point)[0]
        size, last = len(survival), len(survival) + len(self.fixed_basis)
        strengths, directions = np.linalg.eigh(
            curvature(self.survival.objective, survival).covariance
        )
        inverse = np.eye(len(point)) / self.patients
        kept = np.where(strengths > 1e-12, strengths, 0.1).clip(max=0.1)
        inverse[:size, :size] = (directions * kept) @ directions.T
        inverse[last:, last:] = self.markers.optimum.inverse_hessian
        return inverse
