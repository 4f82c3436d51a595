"""The per-patient work of the mixed model. mixed.py defines the symbols."""

import math

import numpy as np

from coxian_core.numerics.compiling import kernel

BLOCK = 400  # patients whose working arrays fit the cache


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


@kernel
def pull_back(
    precision: np.ndarray,
    covariances: np.ndarray,
    scores: np.ndarray,
    means: np.ndarray,
    loading: np.ndarray,
    by_moment: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Derivatives for D (q, q), for the scores r (q, n), and for the log of each row of r and A.

    See `Posterior.gradient`; `by_moment` may have no columns. As A is block diagonal and the
    further term reads only two mixtures of b, a patient costs q^2 steps and not q^3.
    """
    q, n = means.shape
    by_prior, by_score, scaled = np.zeros((q, q)), np.empty((q, n)), np.zeros(q)
    for first in range(0, n, BLOCK):
        own = _pull_block(
            _block(precision.reshape(q * q, n), first).reshape(q, q, -1),
            _block(covariances.reshape(q * q, n), first).reshape(q, q, -1),
            _block(scores, first),
            _block(means, first),
            loading,
            _block(by_moment, first),
            by_prior,
            scaled,
        )
        for r in range(q):
            for i in range(own.shape[1]):
                by_score[r, first + i] = own[r, i]
    return by_prior, by_score, scaled


@kernel
def _block(rows: np.ndarray, first: int) -> np.ndarray:
    block = np.empty((len(rows), max(0, min(BLOCK, rows.shape[1] - first))))
    for r in range(len(rows)):
        source = rows[r, first:]
        for i in range(block.shape[1]):
            block[r, i] = source[i]
    return block


@kernel
def _pull_block(
    precision: np.ndarray,
    covariances: np.ndarray,
    scores: np.ndarray,
    means: np.ndarray,
    loading: np.ndarray,
    by_moment: np.ndarray,
    by_prior: np.ndarray,
    scaled: np.ndarray,
) -> np.ndarray:
    """Add these patients' part to `by_prior` and `scaled`, and give their scores' derivatives."""
    q, n = means.shape
    by_score = np.empty((q, n))
    own = np.empty((3, q, n))  # the mean, and its covariances with a and c
    own[0], own[1:] = means, 0.0
    linked = by_moment.shape[1] > 0
    for r in range(q if linked else 0):
        for s in range(q):
            for i in range(n):
                own[1, r, i] += covariances[r, s, i] * loading[0, s]
                own[2, r, i] += covariances[r, s, i] * loading[1, s]
    # With W = (I - AV) [r, loading'], D's derivative sums W M W' - (A - AVA) / 2.
    white, mixed, mixed_own = np.empty((3, q, n)), np.zeros((3, q, n)), np.zeros((3, q, n))
    for r in range(q):
        first = r - r % 2
        for k in range(3):
            for i in range(n):
                start = loading[k - 1, r] if k else scores[r, i]
                white[k, r, i] = (
                    start
                    - precision[r, first, i] * own[k, first, i]
                    - precision[r, first + 1, i] * own[k, first + 1, i]
                )
        _mix(white[:, r], by_moment, mixed[:, r])
        _mix(own[:, r], by_moment, mixed_own[:, r])
        for i in range(n):
            by_score[r, i] = 2.0 * mixed_own[0, r, i]
    work = np.empty(n)
    for r in range(q):
        first = r - r % 2
        for s in range(r + 1):
            other = s - s % 2
            for i in range(n):
                left = (
                    precision[r, first, i] * covariances[first, other, i]
                    + precision[r, first + 1, i] * covariances[first + 1, other, i]
                )
                right = (
                    precision[r, first, i] * covariances[first, other + 1, i]
                    + precision[r, first + 1, i] * covariances[first + 1, other + 1, i]
                )
                work[i] = (
                    (
                        left * precision[other, s, i]
                        + right * precision[other + 1, s, i]
                        - precision[r, s, i]
                    )
                    / 2
                    + white[0, r, i] * mixed[0, s, i]
                    + white[1, r, i] * mixed[1, s, i]
                    + white[2, r, i] * mixed[2, s, i]
                )
            by_prior[r, s] = by_prior[s, r] = by_prior[r, s] + work.sum()
        for s in range(first, first + 2):
            for i in range(n):
                through = (
                    own[0, r, i] * mixed_own[0, s, i]
                    + own[1, r, i] * mixed_own[1, s, i]
                    + own[2, r, i] * mixed_own[2, s, i]
                )
                work[i] = by_score[r, i] * scores[r, i] / 2 - precision[r, s, i] * (
                    covariances[r, s, i] / 2 + through
                )
            scaled[r] += work.sum()
    return by_score


@kernel
def _mix(rows: np.ndarray, by_moment: np.ndarray, out: np.ndarray) -> None:
    """M times rows (3, n), where M = [[1, by_mean'], [by_mean, 2 by_covariance]] / 2."""
    for i in range(rows.shape[1]):
        out[0, i] = rows[0, i] / 2
    for i in range(by_moment.shape[1]):
        level, drift = by_moment[0, i] / 2, by_moment[1, i] / 2
        out[0, i] += level * rows[1, i] + drift * rows[2, i]
        out[1, i] = level * rows[0, i] + by_moment[2, i] * rows[1, i] + by_moment[3, i] * rows[2, i]
        out[2, i] = drift * rows[0, i] + by_moment[3, i] * rows[1, i] + by_moment[4, i] * rows[2, i]
