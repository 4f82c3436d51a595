"""The per-patient work of the mixed model. coxian_core/mixed.py defines the symbols."""

import math

import numpy as np

from coxian_core.numerics.compiling import kernel


@kernel
def cross_products(
    offsets: np.ndarray, times: np.ndarray, covariates: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Z'Z, Z'[X y] and [X y]'[X y] from covariates (terms, r) and markers (K, r), NaN if absent."""
    n, markers, p = len(offsets) - 1, len(values), len(covariates) + 2
    q, last = 2 * markers, markers * p
    zz, zx = np.zeros((q, q, n)), np.zeros((q, last + 1, n))
    xx = np.zeros((markers, last + 1, last + 1))
    row, own = np.ones(p + 1), np.empty((p + 1, p + 1))
    for k in range(markers):
        for i in range(n):
            own[:] = 0.0
            for r in range(offsets[i], offsets[i + 1]):
                if not math.isnan(values[k, r]):
                    row[1], row[p] = times[r], values[k, r]
                    for a in range(2, p):
                        row[a] = covariates[a - 2, r]
                    for a in range(p + 1):
                        for b in range(p + 1):
                            own[a, b] += row[a] * row[b]
            for a in range(p + 1):
                down = k * p + a if a < p else last
                for b in range(p + 1):
                    across = k * p + b if b < p else last
                    xx[k, down, across] += own[a, b]
                    if a < 2:
                        zx[2 * k + a, across, i] = own[a, b]
                        if b < 2:
                            zz[2 * k + a, 2 * k + b, i] = own[a, b]
    return zz, zx, xx


@kernel
def condition(precision: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, float]:
    """L (I + L'AL)^-1 L' for each patient, and the sum of log |I + L'AL|.

    It sweeps the first q pivots of [[I + L'AL, L'], [L, 0]]. Patients are the inner loop, in
    blocks that fit the cache, so the compiler vectorises across them.
    """
    q, n, block = len(factor), precision.shape[2], 128
    covariances = np.empty((q, q, n))
    work, ratio = np.empty((2 * q, 2 * q, block)), np.empty(block)
    log_determinant = 0.0
    for first in range(0, n, block):
        size = min(block, n - first)
        for a in range(2 * q):
            for b in range(a + 1):
                start = factor[a - q, b] if b < q <= a else 1.0 if b == a < q else 0.0
                for i in range(size):
                    work[a, b, i] = start
                for r in range(q if a < q else 0):
                    for s in range(r - r % 2, r - r % 2 + 2):  # A is block diagonal
                        weight = factor[r, a] * factor[s, b]
                        source = precision[r, s, first : first + size]
                        for i in range(size):
                            work[a, b, i] += weight * source[i]
        for pivot in range(q):
            for a in range(pivot + 1, 2 * q):
                for i in range(size):
                    ratio[i] = work[a, pivot, i] / work[pivot, pivot, i]
                for b in range(pivot + 1, a + 1):
                    for i in range(size):
                        work[a, b, i] -= ratio[i] * work[b, pivot, i]
            product = 1.0
            for i in range(size):
                product *= work[pivot, pivot, i]
                if product > 1e100:  # one log for many patients
                    log_determinant += math.log(product)
                    product = 1.0
            log_determinant += math.log(product)
        for a in range(q):
            for b in range(q):
                source, target = work[q + max(a, b), q + min(a, b)], covariances[a, b, first:]
                for i in range(size):
                    target[i] = -source[i]
    return covariances, log_determinant
