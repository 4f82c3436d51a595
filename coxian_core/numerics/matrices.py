"""Factors of covariance matrices."""

import numpy as np


def square_root(covariance: np.ndarray) -> np.ndarray:
    """R with R R' = covariance, for a matrix that may be singular or mix very different scales."""
    sizes = np.sqrt(np.diag(covariance).clip(0))
    units = np.where(sizes > 0, sizes, 1.0)
    strengths, directions = np.linalg.eigh(covariance / units / units[:, None])
    return sizes[:, None] * directions * np.sqrt(strengths.clip(0))
