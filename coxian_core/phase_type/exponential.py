"""exp(Qu) for a triangular generator, by squaring.

No term is negative, so nothing cancels: equal rates, zero rates and tiny entries all keep their
relative accuracy. Diagonals are set afresh at each squaring (Al-Mohy and Higham, 2009), so rounding
errors add up instead of doubling.
"""

import math

import numpy as np

from coxian_core.numerics.compiling import kernel


@kernel
def doublings(generator: np.ndarray, lowest: int, levels: int) -> np.ndarray:
    """(levels, n, n): exp(Q 2^(lowest + k)). The first step must be short beside every rate."""
    n = len(generator)
    steps = np.zeros((levels, n, n))
    width = math.ldexp(1.0, lowest)
    for level in range(levels):
        for i in range(n):
            steps[level, i, i] = math.exp(generator[i, i] * width)
            for j in range(i + 1, n):
                total = generator[i, j] * width
                if level > 0:
                    total = 0.0
                    for k in range(i, j + 1):
                        total += steps[level - 1, i, k] * steps[level - 1, k, j]
                steps[level, i, j] = total
        width *= 2.0
    return steps


@kernel
def pull_back(steps: np.ndarray, adjoint: np.ndarray) -> None:
    """Carry derivatives with respect to every level of `doublings` down into `adjoint[0]`."""
    n = steps.shape[1]
    for level in range(len(steps) - 1, 0, -1):
        for i in range(n):
            for j in range(i, n):
                above = adjoint[level, i, j]
                for k in range(i, j + 1):
                    adjoint[level - 1, i, k] += above * steps[level - 1, k, j]
                    adjoint[level - 1, k, j] += above * steps[level - 1, i, k]


@kernel
def occupancy(steps: np.ndarray, lowest: int, times: np.ndarray) -> np.ndarray:
    """(times, n): the first row of exp(Qu), as one product for each binary digit of u."""
    n = steps.shape[1]
    states = np.zeros((len(times), n))
    for t in range(len(times)):
        states[t, 0] = 1.0
        fraction, level = math.frexp(times[t])
        level -= lowest
        while fraction > 0.0 and level > 0:
            level -= 1
            fraction *= 2.0
            if fraction >= 1.0:
                fraction -= 1.0
                for j in range(n - 1, -1, -1):
                    total = 0.0
                    for i in range(j + 1):
                        total += states[t, i] * steps[level, i, j]
                    states[t, j] = total
    return states
