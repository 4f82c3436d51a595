"""The survival term of the joint likelihood, averaged over a Gaussian level a and drift c."""

import math

import numpy as np

from coxian_core.numerics.compiling import kernel
from coxian_core.numerics.vectorised import exp
from coxian_core.phase_type.clock import pace_given
from coxian_core.phase_type.table import DENSITY, SURVIVAL, credit, locate, look_up

JITTER = 1e-12  # keeps the Cholesky factor defined at zero variance
BLOCK = 256  # nodes worked on together: few enough for the cache, whichever rows they belong to


@kernel
def expected_survival(
    moments: np.ndarray,
    spells: np.ndarray,
    rules: np.ndarray,
    spans: np.ndarray,
    placing: np.ndarray,
    table: np.ndarray,
    lowest: int,
    fineness: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each log E[f or S], their signed sum's derivatives for `moments` and `table`, and a placing.

    The variables are x = a + c t / 2, on which the clock mostly depends, and the turn y = c t.
    `moments` (5, rows) holds E x, E y, var x, cov and var y. `spells` (rows, 3) holds the time,
    whether it is a death, and the sign. `rules` (nodes, 3) holds two standard scores and the log of
    the weight over their normal density, and `spans` (rows, 2) where each row's rule starts and its
    size. `placing` (rows, 4) shifts and scales those scores; the new one matches their mean and
    spread given the outcome. For a fixed placing the derivatives are exact.
    """
    rows, room = len(spells), BLOCK
    for i in range(rows):
        room = max(room, spans[i, 1])
    logs, by_moment, better = np.empty(rows), np.empty((5, rows)), np.empty((rows, 4))
    adjoint, places, work = np.zeros(table.shape), np.empty(room, np.uint64), np.empty((9, room))
    firsts, seconds, values, clocks, tilts = work[0], work[1], work[2], work[3], work[4]
    levels, turns, shares, widths = work[5], work[6], work[7], work[8]
    pulls = levels  # which are finished with by then
    end = 0
    while end < rows:
        begin, size = end, 0
        while end < rows and size + spans[end, 1] <= room:
            i, died = end, spells[end, 1]
            spread, shared, own = _factor(moments[2, i], moments[3, i], moments[4, i])
            for j in range(spans[i, 1]):
                # An index that cannot be negative spares numba's test for one.
                k, r = np.uint64(size + j), np.uint64(spans[i, 0] + j)
                first = placing[i, 0] + placing[i, 2] * rules[r, 0]
                second = placing[i, 1] + placing[i, 3] * rules[r, 1]
                turn = moments[1, i] + shared * first + own * second
                level = moments[0, i] + spread * first - 0.5 * turn
                values[k] = rules[r, 2] - 0.5 * (first**2 + second**2) - died * (level + turn)
                firsts[k], seconds[k], levels[k], turns[k] = first, second, level, turn
                clocks[k] = spells[i, 0]
            size, end = size + spans[i, 1], end + 1

        for n in range(size):
            speed, tilts[n] = pace_given(turns[n], exp(-max(turns[n], -600.0)))
            clocks[n] = min(clocks[n] * exp(-levels[n]) * speed, 1e100)
        for n in range(size):
            places[n], shares[n], widths[n] = locate(clocks[n], lowest, fineness, len(table))

        done = 0
        for i in range(begin, end):
            column, top = DENSITY if spells[i, 1] else SURVIVAL, -np.inf
            for j in range(done, done + spans[i, 1]):
                k = np.uint64(j)
                value, slope = look_up(table, column, places[k], shares[k], widths[k])
                pulls[k] = slope * clocks[k] if shares[k] > 0.0 else 0.0
                values[k] += value
                top = max(top, values[k])
            for j in range(done, done + spans[i, 1]):
                values[np.uint64(j)] -= top
            logs[i], done = top, done + spans[i, 1]
        for n in range(size):
            values[n] = exp(max(values[n], -200.0))

        done = 0
        for i in range(begin, end):
            died, sign, mass = spells[i, 1], spells[i, 2], 0.0
            column = DENSITY if died else SURVIVAL
            for j in range(done, done + spans[i, 1]):
                mass += values[np.uint64(j)]
            logs[i] += math.log(mass * placing[i, 2] * placing[i, 3])
            by_x = by_y = by_spread = by_shared = by_own = 0.0
            mean_first = mean_second = square_first = square_second = 0.0
            for j in range(done, done + spans[i, 1]):
                k = np.uint64(j)
                weight, first, second = values[k] * (1.0 / mass), firsts[k], seconds[k]
                if weight < 1e-30:
                    continue
                credit(adjoint, column, places[k], shares[k], widths[k], sign * weight)
                along = sign * weight * (-pulls[k] - died)
                across = sign * weight * (pulls[k] * (tilts[k] + 0.5) - 0.5 * died)
                by_x += along
                by_y += across
                by_spread += along * first
                by_shared += across * first
                by_own += across * second
                mean_first += weight * first
                mean_second += weight * second
                square_first += weight * first * first
                square_second += weight * second * second
            done += spans[i, 1]
            spread, shared, own = _factor(moments[2, i], moments[3, i], moments[4, i])
            by_shared -= by_own * shared / own
            by_moment[0, i], by_moment[1, i] = by_x, by_y
            by_moment[2, i] = 0.5 * (by_spread - by_shared * shared / spread) / spread
            by_moment[3, i], by_moment[4, i] = by_shared / spread, 0.5 * by_own / own
            # A rule that missed the peak puts all weight on one node, so narrow it by half at most.
            better[i, 0], better[i, 1] = mean_first, mean_second
            better[i, 2] = math.sqrt(max(square_first - mean_first**2, 0.25 * placing[i, 2] ** 2))
            better[i, 3] = math.sqrt(max(square_second - mean_second**2, 0.25 * placing[i, 3] ** 2))
    return logs, by_moment, adjoint, better


@kernel
def _factor(first: float, both: float, second: float) -> tuple[float, float, float]:
    """The Cholesky factor of two variances and their covariance, by rows."""
    spread = math.sqrt(max(first, 0.0) + JITTER)
    shared = both / spread
    return spread, shared, math.sqrt(max(second - shared * shared, 0.0) + JITTER)
