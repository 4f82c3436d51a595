"""The likelihood of the linear mixed model, from each patient's cross-products.

Marker k of patient i is y = x'beta_k + b0_k + b1_k t + e, with b ~ N(0, D) across all K markers and
e ~ N(0, sigma_k^2). There are q = 2K deviations. Patients lie along the last axis of every array.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design, modelled
from coxian_core.data.spec import ModelSpec
from coxian_core.errors import InputError
from coxian_core.frozen import Frozen
from coxian_core.linear.mixed_kernel import condition, cross_products, pull_back
from coxian_core.numerics.matrices import square_root


@dataclass(frozen=True, eq=False)
class MarkerModel(Frozen):
    fixed_effects: np.ndarray  # (K, p) beta: the intercept, time, then the design's terms
    covariance: np.ndarray  # (q, q) D: each marker's intercept, then its slope
    residual_variances: np.ndarray  # (K,) sigma^2

    @classmethod
    def from_vector(cls, vector: np.ndarray, markers: int) -> MarkerModel:
        q = 2 * markers
        fixed, lower, variances = np.split(vector, [-markers - q * (q + 1) // 2, -markers])
        covariance = np.zeros((q, q))
        covariance[np.tri(q, dtype=bool)] = lower
        return cls(fixed.reshape(markers, -1), covariance + np.tril(covariance, -1).T, variances)

    @property
    def vector(self) -> np.ndarray:
        """beta by marker, the lower triangle of D by row, then sigma^2."""
        lower = self.covariance[np.tri(len(self.covariance), dtype=bool)]
        return np.concatenate([self.fixed_effects.ravel(), lower, self.residual_variances])

    def only(self, marker: int) -> MarkerModel:
        """The model of one marker alone."""
        own, one = slice(2 * marker, 2 * marker + 2), slice(marker, marker + 1)
        return MarkerModel(
            self.fixed_effects[one], self.covariance[own, own], self.residual_variances[one]
        )

    def check(self) -> MarkerModel:
        """Itself, if it is a possible model: for parameters that come from outside a fit."""
        sizes = np.sqrt(np.abs(np.diag(self.covariance)))
        error = np.abs(self.factor @ self.factor.T - self.covariance)
        if not (error <= 1e-6 * np.outer(sizes, sizes)).all():
            raise InputError(
                "The variances of level and trend must be zero or more, and their covariance no "
                "larger than the product of their standard deviations."
            )
        if not (self.residual_variances > 0).all():
            raise InputError("The residual variance must be above zero.")
        return self

    @cached_property
    def factor(self) -> np.ndarray:
        """An L with L L' = D, which may be singular."""
        return square_root(self.covariance)


@dataclass(frozen=True, eq=False)
class CrossProducts:
    """All that the likelihood needs of the results. Columns are each marker's x, then y."""

    zz: np.ndarray  # (q, q, n) Z'Z
    zx: np.ndarray  # (q, Kp + 1, n) Z'[X y]
    xx: np.ndarray  # (K, Kp + 1, Kp + 1) [X y]'[X y] of each marker, over all patients
    centres: np.ndarray  # (K,) taken from y first, so that sums of squares keep their digits

    @classmethod
    def of(cls, cohort: Cohort, spec: ModelSpec, design: Design, centred: bool) -> CrossProducts:
        values = np.array([modelled(cohort, spec, name) for name in spec.markers])
        centres = np.zeros(len(values))
        if centred:
            measured = ~np.isnan(values)
            centres = values.sum(axis=1, where=measured) / measured.sum(axis=1).clip(1)
        products = cross_products(
            cohort.offsets, cohort.times, design.at_results(cohort), values - centres[:, None]
        )
        return cls(*products, centres)

    @cached_property
    def counts(self) -> np.ndarray:
        """(K,) results of each marker."""
        return self.zz[::2, ::2].sum(axis=(1, 2))

    def only(self, marker: int) -> CrossProducts:
        """Of one marker alone."""
        p = (self.zx.shape[1] - 1) // len(self.centres)
        rows, columns = slice(2 * marker, 2 * marker + 2), np.r_[marker * p : (marker + 1) * p, -1]
        return CrossProducts(
            self.zz[rows, rows].copy(),
            np.ascontiguousarray(self.zx[rows, columns]),
            self.xx[marker][np.ix_(columns, columns)][None],
            self.centres[marker : marker + 1],
        )


class Posterior:
    """The marginal likelihood at one set of parameters, and each patient's Gaussian b given y.

    With A = Z'Z / sigma^2 and r = Z'(y - X beta) / sigma^2, the covariance is
    V = L (I + L'AL)^-1 L' and the mean is V r. Nothing inverts D, so it may be singular.
    Without `fixed_effects`, beta is profiled out by generalised least squares.
    """

    def __init__(
        self,
        products: CrossProducts,
        factor: np.ndarray,
        variances: np.ndarray,
        fixed_effects: np.ndarray | None = None,
    ) -> None:
        self.products, self.variances = products, variances
        self.weights = np.repeat(1.0 / variances, 2)
        self.precision = products.zz * self.weights[:, None, None]
        self.covariances, log_determinant = condition(self.precision, np.array(factor, order="C"))
        if fixed_effects is None:
            information = self.information()
            centred = np.linalg.solve(information[:-1, :-1], information[:-1, -1])
            self.fixed_effects = centred.reshape(len(variances), -1).copy()
            self.fixed_effects[:, 0] += products.centres
        else:
            self.fixed_effects, centred = fixed_effects, fixed_effects.copy()
            centred[:, 0] -= products.centres
        contrast = np.append(-centred, 1.0)
        self.scores = (contrast @ products.zx) * self.weights[:, None]
        self.means = np.einsum("rsn,sn->rn", self.covariances, self.scores)
        self._residual_products = (products.xx @ contrast) / variances[:, None]
        self._squares = self._residual_products @ contrast
        self.log_likelihood = -0.5 * float(
            products.counts @ np.log(2 * np.pi * variances)
            + self._squares.sum()
            + log_determinant
            - np.vdot(self.scores, self.means)
        )

    @classmethod
    def under(cls, model: MarkerModel, products: CrossProducts) -> Posterior:
        return cls(products, model.factor, model.residual_variances, model.fixed_effects)

    def information(self) -> np.ndarray:
        """[X y]' cov(y)^-1 [X y]. Its leading block is the information on beta."""
        zx = self.products.zx
        weighted = self.covariances * np.outer(self.weights, self.weights)[:, :, None]
        explained = zx @ np.einsum("rsn,scn->rcn", weighted, zx).transpose(0, 2, 1)
        return (self.products.xx / self.variances[:, None, None]).sum(0) - explained.sum(0)

    def gradient(
        self, loading: np.ndarray | None = None, by_moment: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Derivatives of the log-likelihood for beta, D (symmetric) and log sigma^2.

        The joint likelihood adds a term that depends on (a, c) = `loading` (2, q) @ b. Its
        derivatives `by_moment` (5, n) are for E a, E c, var a, each of the covariances, and var c.
        """
        if loading is None or by_moment is None:
            loading, by_moment = np.zeros((2, len(self.means))), np.zeros((5, 0))
        by_prior, by_score, scaled = pull_back(
            self.precision,
            self.covariances,
            self.scores,
            self.means,
            np.array(loading, order="C"),
            np.array(by_moment, order="C"),
        )
        through_scores = self.products.zx @ (by_score * self.weights[:, None])[:, :, None]
        by_fixed = self._residual_products.sum(0) - through_scores.sum(0)[:, 0]
        by_log_variance = 0.5 * (self._squares - self.products.counts) - scaled[::2] - scaled[1::2]
        return by_fixed[:-1].reshape(len(self.variances), -1), by_prior, by_log_variance
