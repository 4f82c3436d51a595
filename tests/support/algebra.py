"""The model's formulas written plainly, with dense matrices, to check the fast code against."""

import numpy as np
from scipy import linalg, stats


def generator_of(baseline):
    onward = np.append(baseline.progression_rates, 0.0)
    return np.diag(baseline.progression_rates, 1) - np.diag(baseline.exit_rates + onward)


def survival_and_density(baseline, level, drift, time):
    """S and f on the personal clock, by eigenvectors: the total rates must differ."""
    clock = np.exp(-level) * time * np.where(drift * time == 0, 1.0, _pace(drift * time))
    values, vectors = np.linalg.eig(generator_of(baseline))
    states = (vectors[0] * np.exp(np.multiply.outer(clock, values))) @ np.linalg.inv(vectors)
    return states.sum(-1), np.exp(-level - drift * time) * (states @ baseline.exit_rates)


def marker_posterior(markers, times, values, covariates=None):
    """The log-likelihood, and the mean and covariance of b. `values` is (K, r) with NaN gaps."""
    line = np.column_stack([np.ones(len(times)), times])
    x = line if covariates is None else np.column_stack([line, covariates])
    seen = ~np.isnan(values)
    z = linalg.block_diag(*(line[own] for own in seen))
    residual = (values - markers.fixed_effects @ x.T)[seen]
    noise = np.repeat(markers.residual_variances, seen.sum(axis=1))
    total = z @ markers.covariance @ z.T + np.diag(noise)
    gain = markers.covariance @ z.T @ np.linalg.inv(total)
    return (
        stats.multivariate_normal(cov=total).logpdf(residual),
        gain @ residual,
        markers.covariance - gain @ z @ markers.covariance,
    )


def normal_grid(mean, covariance, points=121):
    """Nodes (2, J) and weights of a fine grid over a bivariate normal."""
    scores = np.array(np.meshgrid(*[np.linspace(-8, 8, points)] * 2)).reshape(2, -1)
    weights = np.exp(-0.5 * (scores**2).sum(axis=0))
    return mean[:, None] + np.linalg.cholesky(covariance) @ scores, weights / weights.sum()


def finite_differences(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([function(point + move) - function(point - move) for move in moves]) / (
        2 * step
    )


def _pace(turn):
    return -np.expm1(-turn) / np.where(turn == 0, 1.0, turn)
