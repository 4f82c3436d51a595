"""The joint likelihood of the markers and of survival.

Each patient's term is their stage 1 likelihood times their expected survival term, under the
posterior of b given their results. A late entry divides by E[S(entry)] under the prior.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coxian_core.linear.joint_nodes import Nodes
from coxian_core.linear.links import Link
from coxian_core.linear.marker_fit import MarkerFit
from coxian_core.linear.mixed import MarkerModel, Posterior
from coxian_core.linear.model import History
from coxian_core.linear.ridges import Ridges
from coxian_core.numerics import quadrature
from coxian_core.numerics.matrices import square_root
from coxian_core.numerics.optimiser import Objective, curvature, minimise, to_rates
from coxian_core.phase_type.likelihood import FASTEST, FEATURES
from coxian_core.phase_type.table import FINENESS, LOWEST, OCTAVES, rate_gradient, tabulate
from coxian_core.stage2 import SurvivalProblem

STAGE, MOST_STAGES = 40, 25  # calls of the likelihood on one choice of nodes, and such choices
MOST_SUMMITS = 4  # if this many choices of nodes disagree on the optimum, more will too
NEAR = 0.1  # a stage that gains more has left the place that its nodes were chosen for


class Effort(NamedTuple):
    error: float  # allowed in the integrals, for each thousand patients
    tolerance: float  # of the optimiser


ROUGH, FINE = Effort(0.1, 1e-3), Effort(0.004, 1e-8)


@dataclass(frozen=True, eq=False)
class JointOptimum:
    point: np.ndarray
    log_likelihood: float  # in the survival problem's unit of time
    nodes: Nodes
    ridges: Ridges
    confirmed: bool  # by nodes that were chosen there


class _Integrand(NamedTuple):
    """The survival term at a point, and the steps to it that its gradient retraces."""

    moments: np.ndarray  # as `expected_survival` takes them
    tabulated: tuple[np.ndarray, np.ndarray, np.ndarray]
    posterior: Posterior
    factor: np.ndarray
    loading: np.ndarray
    features: np.ndarray
    covariances: np.ndarray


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

    def ridges(self, two_stage: np.ndarray) -> Ridges:
        """As they are known before any climb, from stage 2's optimum."""
        model, history, products = self.markers.model, self.history, self.history.products
        z = self.link.features(self.markers.deviations.T, model.fixed_effects, history.x, history.w)
        measured = (products.zz[::2, ::2].sum(axis=1) > 0).sum(axis=1)
        noise = np.sqrt(model.residual_variances * measured / products.counts)
        return Ridges.of(self.link, z, noise, self.survival, two_stage, len(self.marker_start))

    def climb(self, start: np.ndarray, ridges: Ridges, again: bool = False) -> JointOptimum:
        """The local maximum near `start`, in canonical order, with nodes that suit it.

        The nodes stay still while the optimiser runs, so that its gradient is exact. So it runs in
        stages, between which they are chosen again. If an effect runs away, the climb starts afresh
        with it at zero: first free to move, since the start may have misled it, and then held.
        """
        point, summits, confirmed = ridges.levelled(start), 0, False
        nodes, inverse = Nodes.coarsest(len(self.spells)), self._first_inverse(point)
        for _ in range(MOST_STAGES):
            if more := ridges.met_at(point):
                return self.climb(more.levelled(start), more if again else ridges, again=True)
            if confirmed or summits == MOST_SUMMITS:
                break
            effort = FINE if summits else ROUGH
            nodes = self.suited(point, nodes, effort.error)
            objective = ridges.holding(self.objective(nodes))
            found = minimise(objective, point, inverse, effort.tolerance, STAGE)
            point, inverse = ridges.levelled(found.point), found.inverse_hessian
            if found.settled or not found.gain > 10 * effort.tolerance:
                summits, confirmed = summits + 1, effort is FINE and found.gain < NEAR
        survival, marker = self.split(point)
        point = np.append(self.survival.in_order(survival), marker)
        return JointOptimum(point, -found.value, nodes, ridges, confirmed)

    def suited(self, point: np.ndarray, nodes: Nodes, error: float) -> Nodes:
        """These nodes made fit for a point, to about `error` for each thousand patients."""
        at = self._integrand(point)
        tolerance = error / min(self.patients, 1000)
        return nodes.suited(at.moments, self.spells, at.tabulated[0], tolerance)

    def objective(self, nodes: Nodes) -> Objective:
        return lambda point: self.evaluate(point, nodes)

    def evaluate(self, point: np.ndarray, nodes: Nodes) -> tuple[float, np.ndarray]:
        """The negative log-likelihood and its gradient."""
        survival, history, link = self.survival, self.history, self.link
        roots = survival.split(self.split(point)[0])[0]
        if not np.abs(roots).max() < FASTEST:
            return math.inf, np.zeros(len(point))
        timed, tabulated, posterior, factor, loading, features, covariances = self._integrand(point)
        n, q, rates, (table, states, steps) = self.patients, len(factor), to_rates(roots), tabulated
        logs, by_timed, by_table, _ = nodes.integrate(timed, self.spells, table)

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
        return -posterior.log_likelihood - logs @ survival.spells.signs, -gradient

    def _integrand(self, point: np.ndarray) -> _Integrand:
        survival, history, link = self.survival, self.history, self.link
        survival_part, marker_part = self.split(point)
        roots, turned = survival.split(survival_part)
        coefficients = survival.basis @ turned
        fixed, factor, variances = self._marker_parameters(marker_part)
        posterior = Posterior(history.products, factor, variances, fixed)

        n, q, loading = self.patients, len(factor), coefficients @ link.selector
        features = link.features(posterior.means, fixed, history.x, history.w)
        covariances = posterior.covariances
        if self.late:
            unseen = link.features(np.zeros((q, n)), fixed, history.x, history.w)
            features = np.hstack([features, unseen])
            covariances = np.dstack([covariances, (factor @ factor.T)[:, :, None] + np.zeros(n)])
        moments = quadrature.clock_moments(loading, features, covariances).take(self.source, 1)
        moments[0] -= coefficients @ survival.centres
        timed = quadrature.at_times(moments, survival.spells.times)
        tabulated = tabulate(to_rates(roots), LOWEST, OCTAVES, FINENESS)
        return _Integrand(timed, tabulated, posterior, factor, loading, features, covariances)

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
