"""Integration over a Gaussian level and drift. linear/joint_kernel.py defines the terms."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss


def gauss_hermite(along: int, across: int) -> np.ndarray:
    """A product rule: two standard scores, and the log of the weight over their density."""
    (x, wx), (y, wy) = hermegauss(along), hermegauss(across)
    first, second = np.repeat(x, across), np.tile(y, along)
    weights = np.outer(wx, wy).ravel() / (2 * np.pi)
    return np.column_stack([first, second, np.log(weights) + (first**2 + second**2) / 2])


def lattice(spacing: float, radius: float) -> np.ndarray:
    """(2, J) standard scores. With normal weights this trapezoid rule converges as fast as
    Gauss-Hermite, and is dense enough to give quantiles. It is tilted so that no two nodes
    share a score."""
    line = spacing * np.arange(-int(radius / spacing), int(radius / spacing) + 1)
    nodes = (line[:, None] + 1j * line).ravel() * np.exp(1j * np.arctan((5**0.5 - 1) / 2))
    nodes = nodes[np.abs(nodes) <= radius]
    return np.array([nodes.real, nodes.imag])


def widened(scores: np.ndarray, size: int) -> np.ndarray:
    """(size, n, J) from the two scores that matter most. Each further one is a wave over the
    nodes with mean 0 and variance 1, at a frequency that no other shares. One node stays put."""
    nodes = np.arange(scores.shape[2])
    waves = np.cos(2 * np.pi * nodes * np.sqrt(np.arange(size - 2) + 1 / np.e)[:, None])
    waves = np.sqrt(2) * (len(nodes) > 1) * waves[:, None]
    return np.concatenate([scores, np.broadcast_to(waves, (size - 2, *scores.shape[1:]))])


def unplaced(rows: int) -> np.ndarray:
    """The placing that neither shifts nor scales a rule."""
    return np.tile([0.0, 0.0, 1.0, 1.0], (rows, 1))


def clock_moments(loading: np.ndarray, features: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """(5, n): E a, E c, var a, cov and var c, where (a, c) = loading @ z.

    `features` is E z, and `covariances` (q, q, n) is the covariance of its first q rows.
    """
    random = loading[:, : len(covariances)]
    pairs = random[[0, 0, 1], :, None] * random[[0, 1, 1], None, :]
    return np.concatenate(
        [loading @ features, pairs.reshape(3, -1) @ covariances.reshape(pairs[0].size, -1)]
    )


def at_times(moments: np.ndarray, times: np.ndarray, share: float = 0.5) -> np.ndarray:
    """`clock_moments` of x = a + share c t and y = c t."""
    level, drift, spread, shared, own = moments
    turn, shared, own = drift * times, shared * times, own * times**2
    spread = spread + share * (2 * shared + share * own)
    return np.array([level + share * turn, turn, spread, shared + share * own, own])


def from_times(by_moment: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Derivatives for `clock_moments`, from those for `at_times`."""
    x, y, xx, xy, yy = by_moment
    return np.array(
        [x, times * (x / 2 + y), xx, times * (xx + xy), times**2 * (xx / 4 + xy / 2 + yy)]
    )
