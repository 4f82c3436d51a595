"""The likelihood of follow-up times when each patient's deviations are taken as known."""

import math

import numpy as np

from coxian_core.numerics.compiling import kernel
from coxian_core.numerics.quasi_newton import BEST, NUMBERS, RUNNING, TRIAL, VALUE, advance, begin
from coxian_core.phase_type.clock import pace
from coxian_core.phase_type.table import (
    DENSITY,
    SURVIVAL,
    credit,
    locate,
    look_up,
    rate_gradient,
    tabulate,
)

TIME, DIED, SIGN, FEATURES = range(4)  # columns of `spells`
FASTEST = 8.0  # the limit of a rate's root: two million moves in a typical follow-up


@kernel
def negative_log_likelihood(
    point: np.ndarray, spells: np.ndarray, published: bool, fineness: int
) -> tuple[float, np.ndarray]:
    """The value and gradient at `point`: roots r of the rates sinh(r)^2, then k coefficients.

    A row of `spells` is a time, whether it is a death, a sign (-1 for a late entry), and then k
    features of the level a and k features of the turn c t.
    """
    rows, k = len(spells), (spells.shape[1] - FEATURES) // 2
    size = len(point) - k
    gradient, rates = np.zeros(len(point)), np.empty(size)
    earliest, latest = 1.0, 1.0
    for j in range(size):
        if not abs(point[j]) < FASTEST:
            return np.inf, gradient
        rates[j] = math.sinh(point[j]) ** 2
        earliest = min(earliest, 1.0 / rates[j])

    clocks, tilts = np.empty(rows), np.empty(rows)
    total = 0.0
    for i in range(rows):
        level = turn = 0.0
        for j in range(k):
            level += point[size + j] * spells[i, FEATURES + j]
            turn += point[size + j] * spells[i, FEATURES + k + j]
        speed, tilts[i] = (math.exp(-turn), -1.0) if published else pace(turn)
        clocks[i] = spells[i, TIME] * math.exp(-level) * speed
        total -= spells[i, DIED] * (level + turn)
        earliest, latest = min(earliest, clocks[i]), max(latest, clocks[i])
    if not (earliest > 1e-100 and latest < 1e100):
        return np.inf, gradient

    lowest = math.frexp(earliest)[1] - 1
    table, states, steps = tabulate(rates, lowest, math.frexp(latest)[1] - lowest, fineness)
    adjoint = np.zeros(table.shape)
    for i in range(rows):
        died, sign = spells[i, DIED], spells[i, SIGN]
        column = DENSITY if died else SURVIVAL
        node, share, width = locate(clocks[i], lowest, fineness, len(table))
        value, slope = look_up(table, column, node, share, width)
        credit(adjoint, column, node, share, width, sign)
        total += sign * value
        pull = sign * slope * clocks[i]
        for j in range(k):
            gradient[size + j] += (pull + died) * spells[i, FEATURES + j]
            gradient[size + j] += (died - pull * tilts[i]) * spells[i, FEATURES + k + j]
    by_rate = rate_gradient(rates, lowest, fineness, states, steps, adjoint)
    for j in range(size):
        gradient[j] = -by_rate[j] * math.sinh(2.0 * point[j])
    return -total, gradient


@kernel
def climb(
    start: np.ndarray,
    inverse: np.ndarray,
    spells: np.ndarray,
    published: bool,
    fineness: int,
    tolerance: float,
    most_calls: int,
) -> tuple[float, np.ndarray]:
    """The local maximum reached from `start`: its log-likelihood and its place."""
    state = begin(start)
    for _ in range(most_calls):
        trial = state[TRIAL, : len(start)]
        value, gradient = negative_log_likelihood(trial, spells, published, fineness)
        if advance(state, inverse, value, gradient, tolerance) != RUNNING:
            break
    return -state[NUMBERS, VALUE], state[BEST, : len(start)]
