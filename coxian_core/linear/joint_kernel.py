"""The survival term of the joint likelihood, averaged over a Gaussian level a and drift c."""

import math

import numpy as np

from coxian_core.numerics.compiling import kernel
from coxian_core.phase_type.clock import pace
from coxian_core.phase_type.table import DENSITY, SURVIVAL, credit, locate, look_up

JITTER = 1e-12  # keeps the Cholesky factor defined at zero variance


@kernel
def expected_survival(
    moments: np.ndarray,
    spells: np.ndarray,
    rule: np.ndarray,
    placing: np.ndarray,
    table: np.ndarray,
    lowest: int,
    fineness: int,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """Sum of sign * log E[f or S], its derivatives for `moments` and `table`, and a new placing.

    The variables are x = a + c t / 2, on which the clock mostly depends, and the turn y = c t.
    `moments` (5, rows) holds E x, E y, var x, cov and var y. `spells` (rows, 3) holds the time,
    whether it is a death, and the sign. `rule` (nodes, 3) holds two standard scores and the log of
    the weight over their normal density. `placing` (rows, 4) shifts and scales those scores; the
    new one matches their mean and spread given the outcome. For a fixed placing the derivatives
    are exact.
    """
    rows, nodes = len(spells), len(rule)
    by_moment, adjoint = np.zeros((5, rows)), np.zeros(table.shape)
    better = np.empty((rows, 4))
    work = np.empty((nodes, 6))
    total = 0.0
    for i in range(rows):
        time, died, sign = spells[i, 0], spells[i, 1], spells[i, 2]
        column = DENSITY if died else SURVIVAL
        spread = math.sqrt(max(moments[2, i], 0.0) + JITTER)
        shared = moments[3, i] / spread
        own = math.sqrt(max(moments[4, i] - shared * shared, 0.0) + JITTER)
        top = -np.inf
        for j in range(nodes):
            first = placing[i, 0] + placing[i, 2] * rule[j, 0]
            second = placing[i, 1] + placing[i, 3] * rule[j, 1]
            turn = moments[1, i] + shared * first + own * second
            level = moments[0, i] + spread * first - 0.5 * turn
            speed, tilt = pace(turn)
            clock = min(time * math.exp(-level) * speed, 1e100)
            node, share, width = locate(clock, lowest, fineness, len(table))
            value, slope = look_up(table, column, node, share, width)
            value += rule[j, 2] - 0.5 * (first * first + second * second) - died * (level + turn)
            top = max(top, value)
            pull = slope * clock if share > 0.0 else 0.0
            work[j, 0], work[j, 1], work[j, 2], work[j, 3] = value, clock, first, second
            work[j, 4], work[j, 5] = -pull - died, pull * (tilt + 0.5) - 0.5 * died
        mass = 0.0
        for j in range(nodes):
            work[j, 0] = math.exp(work[j, 0] - top)
            mass += work[j, 0]
        total += sign * (top + math.log(mass * placing[i, 2] * placing[i, 3]))

        by_x = by_y = by_spread = by_shared = by_own = 0.0
        mean_first = mean_second = square_first = square_second = 0.0
        for j in range(nodes):
            weight, first, second = work[j, 0] / mass, work[j, 2], work[j, 3]
            if weight < 1e-30:
                continue
            node, share, width = locate(work[j, 1], lowest, fineness, len(table))
            credit(adjoint, column, node, share, width, sign * weight)
            along, across = sign * weight * work[j, 4], sign * weight * work[j, 5]
            by_x += along
            by_y += across
            by_spread += along * first
            by_shared += across * first
            by_own += across * second
            mean_first += weight * first
            mean_second += weight * second
            square_first += weight * first * first
            square_second += weight * second * second
        by_shared -= by_own * shared / own
        by_moment[0, i], by_moment[1, i] = by_x, by_y
        by_moment[2, i] = 0.5 * (by_spread - by_shared * shared / spread) / spread
        by_moment[3, i], by_moment[4, i] = by_shared / spread, 0.5 * by_own / own
        # A rule that missed the peak puts all weight on one node, so narrow it by half at most.
        better[i, 0], better[i, 1] = mean_first, mean_second
        better[i, 2] = math.sqrt(max(square_first - mean_first**2, 0.25 * placing[i, 2] ** 2))
        better[i, 3] = math.sqrt(max(square_second - mean_second**2, 0.25 * placing[i, 3] ** 2))
    return total, by_moment, adjoint, better
