"""Stage 1: the mixed model by maximum likelihood."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from coxian_core.data.design import Design, refuse_collinear
from coxian_core.data.spec import ModelSpec
from coxian_core.errors import InputError
from coxian_core.frozen import Frozen
from coxian_core.linear.mixed import CrossProducts, MarkerModel, Posterior
from coxian_core.numerics.optimiser import Minimum, minimise


@dataclass(frozen=True, eq=False)
class MarkerFit(Frozen):
    model: MarkerModel
    log_likelihood: float
    parameter_count: int
    fixed_covariance: np.ndarray  # (Kp, Kp) of beta, by marker
    deviations: np.ndarray  # (n, q) each patient's conditional mean of b
    converged: bool
    cautions: tuple[str, ...]
    scale: VarianceScale
    optimum: Minimum


@dataclass(frozen=True, eq=False)
class VarianceScale:
    """The optimiser's view of D and sigma^2, the same in any unit of time or of the markers.

    A point holds the free entries of a triangular F, with D = (B F)(B F)', and then log sigma
    over its first guess. F is unconstrained, so zero variance is an ordinary point.
    """

    basis: np.ndarray  # (q, q) B: centres and rescales time
    free: np.ndarray  # (q, q) which entries of F are estimated
    variances: np.ndarray  # (K,) the first guess of sigma^2

    def unpack(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """L and sigma^2."""
        markers, lower = len(self.variances), np.zeros(self.free.shape)
        lower[self.free] = point[:-markers]
        return self.basis @ lower, self.variances * np.exp(2 * point[-markers:])

    def pull_back(
        self, factor: np.ndarray, by_prior: np.ndarray, by_log_variance: np.ndarray
    ) -> np.ndarray:
        """The gradient at a point, from derivatives for D and log sigma^2."""
        return 2 * np.concatenate([(self.basis.T @ by_prior @ factor)[self.free], by_log_variance])


def fit_products(products: CrossProducts, spec: ModelSpec, design: Design) -> MarkerFit:
    """Outcomes are not read."""
    scale = _scale(products, spec, design)
    patients = products.zz.shape[2]

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        factor, variances = scale.unpack(point)
        try:
            posterior = Posterior(products, factor, variances)
        except np.linalg.LinAlgError:  # a trial step so far out that beta is lost in rounding
            return np.inf, point
        return -posterior.log_likelihood, -scale.pull_back(factor, *posterior.gradient()[1:])

    def climb(spread: float) -> Minimum:
        entries = (spread * np.eye(len(scale.free)))[scale.free]
        steps = np.append(np.full(len(entries), 1.0 / patients), 0.5 / products.counts)
        start = np.append(entries, np.zeros(len(spec.markers)))
        return minimise(objective, start, np.diag(steps), tolerance=1e-8)

    best = climb(1.0)
    diagonal = np.flatnonzero(np.eye(len(scale.free))[scale.free])
    if patients < 100 or np.abs(best.point[diagonal]).min() < 0.05:
        # Few patients or a boundary can leave a second optimum.
        best = min([best, climb(0.2), climb(4.0)], key=lambda found: found.value)

    factor, variances = scale.unpack(best.point)
    factor, cautions = _settle_boundary(products, spec, factor, variances, best.value)
    posterior = Posterior(products, factor, variances)
    return MarkerFit(
        model=MarkerModel(posterior.fixed_effects, factor @ factor.T, variances),
        log_likelihood=posterior.log_likelihood,
        parameter_count=len(best.point) + posterior.fixed_effects.size,
        fixed_covariance=np.linalg.inv(posterior.information()[:-1, :-1]),
        deviations=posterior.means.T,
        converged=best.settled,
        cautions=cautions + _weak_deviations(spec, factor, posterior),
        scale=scale,
        optimum=best,
    )


def _scale(products: CrossProducts, spec: ModelSpec, design: Design) -> VarianceScale:
    """Check that each marker can be fitted, and guess its variances from simple moments."""
    q = len(products.zz)
    basis, variances = np.zeros((q, q)), np.empty(q // 2)
    for k, name in enumerate(spec.markers):
        own = products.only(k)
        counts, xx = own.zz[0, 0], own.xx[0]
        if counts.max() < 2:
            raise InputError(f"No patient has two results of '{name}'. It needs repeated results.")
        if spec.random_slope and counts.max() < 3:
            raise InputError(
                f"No patient has three results of '{name}', too few for a slope of their own. "
                "Fit a random intercept alone (--no-slope)."
            )
        if (seen := (counts > 0).sum()) < 3:
            raise InputError(f"'{name}' needs results from three patients or more.")
        refuse_collinear(xx[:-1, :-1], ["intercept", "time", *design.terms])
        results = xx[0, 0]
        within = xx[-1, -1] - (own.zx[0, -1] ** 2 / counts.clip(1)).sum()
        if within <= 1e-12 * xx[-1, -1]:
            raise InputError(
                f"'{name}' never changes within a patient. Use it as a covariate, not as a marker."
            )
        variances[k] = 0.7 * within / (results - seen)
        level = np.sqrt(max(xx[-1, -1] / results - variances[k], 0.1 * variances[k]))
        middle = xx[0, 1] / results
        slope = 0.7 * np.sqrt(variances[k] / (xx[1, 1] / results - middle**2)) * spec.random_slope
        basis[2 * k : 2 * k + 2, 2 * k : 2 * k + 2] = [[level, -middle * slope], [0.0, slope]]
    varies = np.diag(basis) > 0
    return VarianceScale(basis, np.tri(q, dtype=bool) & np.outer(varies, varies), variances)


def _settle_boundary(
    products: CrossProducts,
    spec: ModelSpec,
    factor: np.ndarray,
    variances: np.ndarray,
    best: float,
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Make exactly zero each variance that the optimiser left a rounding error away from it."""
    cautions = []
    for row, what in enumerate(_deviation_names(spec)):
        signal = factor[row] @ factor[row] * products.zz[row, row].max() / variances[row // 2]
        if 0 < signal < 1e-3:
            without = factor * (np.arange(len(factor)) != row)[:, None]
            if -Posterior(products, without, variances).log_likelihood < best + 1e-7:
                factor = without
                cautions.append(
                    f"Patients do not differ measurably in {what}: its variance is zero, "
                    "so it adds nothing to their forecasts."
                )
    sizes = np.linalg.norm(factor, axis=1)
    directions = factor[sizes > 0] / sizes[sizes > 0, None]
    if len(directions) > 1 and np.linalg.svd(directions, compute_uv=False)[-1] < 1e-3:
        cautions.append(
            "Patients' levels and trends are perfectly correlated, which is a boundary of the "
            "mixed model. Their separate effects are hard to tell apart."
        )
    return factor, tuple(cautions)


def _weak_deviations(spec: ModelSpec, factor: np.ndarray, posterior: Posterior) -> tuple[str, ...]:
    predicted, whole = (posterior.means**2).mean(axis=1), (factor**2).sum(axis=1)
    return tuple(
        f"The results say little about each patient's {what.removeprefix('the ')} (under a tenth "
        "of its variance), so its effect on survival is poorly determined."
        for what, part, variance in zip(_deviation_names(spec), predicted, whole, strict=True)
        if part < 0.1 * variance
    )


def _deviation_names(spec: ModelSpec) -> list[str]:
    return [f"the {part} of {name}" for name in spec.markers for part in ("level", "trend")]
