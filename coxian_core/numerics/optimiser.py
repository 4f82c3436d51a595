"""Minimising a negative log-likelihood, and reading its curvature.

Parameters should be scaled so that a change of 1 is a large one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coxian_core.numerics import quasi_newton

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""A value and its gradient. The value may be infinite where the point is not allowed."""

FLAT = 1e-3  # curvature below this (a standard error above 30) is no information


@dataclass(frozen=True, eq=False)
class Minimum:
    point: np.ndarray
    value: float
    gain: float  # since the start
    settled: bool
    inverse_hessian: np.ndarray  # BFGS's estimate: a good start for a nearby problem


@dataclass(frozen=True, eq=False)
class Curvature:
    """The observed information at a point."""

    covariance: np.ndarray  # its inverse over the directions that are not flat
    flat: np.ndarray  # which parameters take part in a flat direction
    converged: bool  # no step, by slope or by negative curvature, promises a real gain


def minimise(
    objective: Objective,
    start: np.ndarray,
    inverse_hessian: np.ndarray,
    tolerance: float = 1e-9,
    most_calls: int = 2000,
) -> Minimum:
    """BFGS from `start` until steps gain less than `tolerance`."""
    size = len(start)
    state = quasi_newton.begin(np.array(start, dtype=float))
    inverse = np.array(inverse_hessian, dtype=float, order="C")
    status, first = quasi_newton.RUNNING, np.inf
    with np.errstate(all="ignore"):  # a trial step may overflow; the line search then backs off
        for call in range(most_calls):
            value, gradient = objective(state[quasi_newton.TRIAL, :size].copy())
            first = first if call else value
            status = quasi_newton.advance(state, inverse, float(value), gradient, tolerance)
            if status != quasi_newton.RUNNING:
                break
    value = float(state[quasi_newton.NUMBERS, quasi_newton.VALUE])
    best, settled = state[quasi_newton.BEST, :size], status == quasi_newton.SETTLED
    return Minimum(best, value, float(first) - value, settled, inverse)


def curvature(objective: Objective, point: np.ndarray) -> Curvature:
    """From central differences of the analytic gradient."""
    step = 1e-4
    sides = np.array(
        [[objective(point + s * move)[1] for s in (1, -1)] for move in step * np.eye(len(point))]
    )
    hessian = (sides[:, 0] - sides[:, 1]) / (2 * step)
    strengths, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    firm = strengths > FLAT
    covariance = (directions[:, firm] / strengths[firm]) @ directions[:, firm].T
    gradient = objective(point)[1]
    return Curvature(
        covariance=covariance,
        flat=(directions[:, ~firm] ** 2).sum(axis=1) > 1e-3,
        converged=bool(gradient @ covariance @ gradient < 1e-3 and strengths[0] > -0.1),
    )


def carry_covariance(
    natural: Callable[[np.ndarray], np.ndarray], point: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """The covariance of `natural(point)`, by the delta method."""
    step = 1e-6
    moves = step * np.eye(len(point))
    jacobian = np.array([natural(point + m) - natural(point - m) for m in moves]) / (2 * step)
    return jacobian.T @ covariance @ jacobian


def to_roots(rates: np.ndarray) -> np.ndarray:
    """The optimiser's scale for rates. Unlike a log, it reaches zero, where real optima lie."""
    return np.arcsinh(np.sqrt(rates))


def to_rates(roots: np.ndarray) -> np.ndarray:
    """The inverse of `to_roots`; its derivative is sinh(2 root)."""
    return np.sinh(roots) ** 2
