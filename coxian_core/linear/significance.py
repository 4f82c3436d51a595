"""Likelihood-ratio and Wald tests, and the nested mixed models of the paper's Table 1."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design
from coxian_core.data.eligibility import usable_results
from coxian_core.data.spec import ModelSpec
from coxian_core.linear.marker_fit import fit_products
from coxian_core.linear.mixed import CrossProducts


@dataclass(frozen=True)
class NestedFit:
    log_likelihood: float
    parameter_count: int

    @property
    def aic(self) -> float:
        return 2 * self.parameter_count - 2 * self.log_likelihood


def likelihood_ratio(smaller: float, larger: float, extra_parameters: int) -> tuple[float, float]:
    """Chi-squared and its whole upper tail, from two log-likelihoods.

    Approximate wherever the smaller model lies on the larger one's boundary.
    """
    from scipy.special import chdtrc  # a default `coxian fit` never needs SciPy

    statistic = 2 * max(larger - smaller, 0.0)
    return statistic, float(chdtrc(extra_parameters, statistic))


def wald(estimate: float, standard_error: float) -> float:
    """The two-sided p-value against zero, by the normal distribution; NaN without an error."""
    return math.erfc(abs(estimate / standard_error) / math.sqrt(2))


def nested_mixed_models(cohort: Cohort, spec: ModelSpec) -> dict[str, list[NestedFit]]:
    """For each marker alone: no random effects, a random intercept, then a random slope too.

    The last is left out if no patient has three results.
    """
    cohort = usable_results(cohort, spec)
    design = Design.learn(cohort, spec)
    products, nested = CrossProducts.of(cohort, spec, design, centred=True), {}
    for k, name in enumerate(spec.markers):
        own, alone = products.only(k), replace(spec, markers=(name,), log_markers=())
        fits = [
            fit_products(own, replace(alone, random_slope=slope), design)
            for slope in (False, True)[: 1 + (own.zz[0, 0].max() >= 3)]
        ]
        nested[name] = [
            _least_squares(own),
            *(NestedFit(fit.log_likelihood, fit.parameter_count) for fit in fits),
        ]
    return nested


def _least_squares(products: CrossProducts) -> NestedFit:
    """The last pivot of [X y]'[X y] is the residual sum of squares."""
    results, squares = products.counts[0], np.linalg.cholesky(products.xx[0])[-1, -1] ** 2
    log_likelihood = -results / 2 * (np.log(2 * np.pi * squares / results) + 1)
    return NestedFit(float(log_likelihood), len(products.xx[0]))
