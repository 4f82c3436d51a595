"""Factors of covariance matrices."""

import numpy as np


def square_root(covariance: np.ndarray) -> np.ndarray:
    """R with R R' = covariance, for a matrix that may be singular or mix very different scales."""
    sizes = np.sqrt(np.diag(covariance).clip(0))
    units = np.where(sizes > 0, sizes, 1.0)
    strengths, directions = np.linalg.eigh(covariance / units / units[:, None])
    return sizes[:, None] * directions * np.sqrt(strengths.clip(0))


def lower_factors(covariances: np.ndarray, columns: int | None = None) -> np.ndarray:
    """Cholesky factors of matrices (n, d, d) that may be singular, or their first `columns`."""
    left, factors = covariances.copy(), np.zeros(covariances[..., :columns].shape)
    for j in range(columns or covariances.shape[1]):
        pivot = left[:, j, j]
        pivot = np.where(pivot > 1e-14 * covariances[:, j, j].clip(1e-286), pivot, np.inf)
        factors[:, j:, j] = left[:, j:, j] / np.sqrt(pivot)[:, None]
        left -= factors[:, :, None, j] * factors[:, None, :, j]
    return factors
