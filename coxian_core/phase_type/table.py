"""log S0 and log f0 on a grid, so that a patient or a quadrature node costs one lookup.

The grid has 2^fineness equal steps in each octave from 2^lowest, which makes the leading bits of a
time its index. Between nodes it is cubic Hermite: the error falls sixteenfold with each step of
fineness, from about 1e-5 at 3. `rates` is (mu_1..mu_n, lambda_1..lambda_n-1) throughout.
"""

import math

import numpy as np

from coxian_core.numerics.compiling import inlined, kernel
from coxian_core.phase_type.exponential import doublings, pull_back

SURVIVAL, DENSITY = 0, 2  # columns of a table; the next column holds the slope
DEPTH = 28  # squarings below the first node
TINY = 1e-280
LOWEST, OCTAVES, FINENESS = -26, 46, 4  # a grid for any quadrature node, in a typical follow-up


@kernel
def tabulate(
    rates: np.ndarray, lowest: int, octaves: int, fineness: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The table, and the states and steps that `rate_gradient` needs. Rates <= 2^-lowest."""
    n = (len(rates) + 1) // 2
    generator = np.zeros((n, n))
    bend = _bend(rates)
    slowest = np.inf
    for k in range(n):
        generator[k, k] = -rates[k]
        if k < n - 1:
            generator[k, k + 1] = rates[n + k]
            generator[k, k] -= rates[n + k]
        slowest = min(slowest, -generator[k, k])
    for k in range(n):
        generator[k, k] += slowest  # factored out, so that the tail does not underflow
    steps = doublings(generator, lowest - DEPTH, DEPTH + octaves)

    nodes = (octaves << fineness) + 1
    states, table = np.empty((nodes, n)), np.empty((nodes, 4))
    time = math.ldexp(1.0, lowest)
    width = 0.0
    for node in range(nodes):
        level = DEPTH - fineness + ((node - 1) >> fineness)
        alive = dying = change = 0.0
        for j in range(n):
            state = steps[DEPTH, 0, j]
            if node > 0:
                state = 0.0
                for i in range(j + 1):
                    state += states[node - 1, i] * steps[level, i, j]
            states[node, j] = state
            alive += state
            dying += state * rates[j]
            change += state * bend[j]
        alive, dying = max(alive, TINY), max(dying, TINY)
        table[node, 0] = math.log(alive) - slowest * time
        table[node, 1] = -dying / alive
        table[node, 2] = math.log(dying) - slowest * time
        table[node, 3] = change / dying
        if node & ((1 << fineness) - 1) == 0:
            width = time / (1 << fineness)
        time += width
    return table, states, steps


@kernel
def rate_gradient(
    rates: np.ndarray,
    lowest: int,
    fineness: int,
    states: np.ndarray,
    steps: np.ndarray,
    adjoint: np.ndarray,
) -> np.ndarray:
    """Turn derivatives with respect to a table's entries into derivatives for its rates."""
    nodes, n = states.shape
    bend = _bend(rates)
    gradient, by_bend, by_state = np.zeros(len(rates)), np.zeros(n), np.zeros(n)
    by_step = np.zeros(steps.shape)
    for node in range(nodes - 1, -1, -1):
        alive = dying = change = 0.0
        for j in range(n):
            alive += states[node, j]
            dying += states[node, j] * rates[j]
            change += states[node, j] * bend[j]
        per_alive, per_dying = 1.0 / max(alive, TINY), 1.0 / max(dying, TINY)
        by_alive = (adjoint[node, 0] + adjoint[node, 1] * dying * per_alive) * per_alive
        by_change = adjoint[node, 3] * per_dying
        by_dying = (adjoint[node, 2] - by_change * change) * per_dying
        by_dying -= adjoint[node, 1] * per_alive
        for j in range(n):
            by_state[j] += by_alive + by_dying * rates[j] + by_change * bend[j]
            gradient[j] += by_dying * states[node, j]
            by_bend[j] += by_change * states[node, j]
        if node > 0:
            level = DEPTH - fineness + ((node - 1) >> fineness)
            for i in range(n):
                total = 0.0
                for j in range(i, n):
                    by_step[level, i, j] += states[node - 1, i] * by_state[j]
                    total += steps[level, i, j] * by_state[j]
                by_state[i] = total
    for j in range(n):
        by_step[DEPTH, 0, j] += by_state[j]
    pull_back(steps, by_step)
    width = math.ldexp(1.0, lowest - DEPTH)
    for k in range(n):
        onward = rates[n + k] if k < n - 1 else 0.0
        gradient[k] -= width * by_step[0, k, k] + by_bend[k] * (2.0 * rates[k] + onward)
        if k < n - 1:
            gradient[k + 1] += by_bend[k] * onward
            gradient[n + k] = width * (by_step[0, k, k + 1] - by_step[0, k, k])
            gradient[n + k] += by_bend[k] * (rates[k + 1] - rates[k])
    return gradient


@kernel
def _bend(rates: np.ndarray) -> np.ndarray:
    """Q mu, which turns a state into the slope of the density."""
    n = (len(rates) + 1) // 2
    bend = np.empty(n)
    for k in range(n):
        bend[k] = -rates[k] * rates[k]
        if k < n - 1:
            bend[k] += rates[n + k] * (rates[k + 1] - rates[k])
    return bend


@kernel
def locate(time: float, lowest: int, fineness: int, nodes: int) -> tuple[int, float, float]:
    """The node before a time, the share of its step that has passed, and that step's width.

    Before the grid this is the first node. Past it the share is above 1.
    """
    first = (lowest + 1023) << fineness
    node = (int(np.float64(time).view(np.int64)) >> (52 - fineness)) - first
    inside = max(0, min(node, nodes - 2))
    start = np.int64((inside + first) << (52 - fineness)).view(np.float64)
    width = np.int64((inside + first + 1) << (52 - fineness)).view(np.float64) - start
    return inside, max(0.0, (time - start) / width), width


@inlined
def look_up(
    table: np.ndarray, column: int, node: int, share: float, width: float
) -> tuple[float, float]:
    """The interpolated value and its slope. Past the grid it goes on in a straight line."""
    inside = min(share, 1.0)
    rise = table[node + 1, column] - table[node, column]
    before, after = table[node, column + 1] * width, table[node + 1, column + 1] * width
    square, cube = 3.0 * rise - 2.0 * before - after, before + after - 2.0 * rise
    value = table[node, column] + inside * (before + inside * (square + inside * cube))
    slope = before + inside * (2.0 * square + 3.0 * inside * cube)
    return value + (share - inside) * after, slope / width


@inlined
def credit(
    adjoint: np.ndarray, column: int, node: int, share: float, width: float, weight: float
) -> None:
    """Add `weight` times the derivative of `look_up`'s value for the entries that it read."""
    inside = min(share, 1.0)
    later = inside * inside * (3.0 - 2.0 * inside)
    bulge = inside * (1.0 - inside)
    adjoint[node, column] += weight * (1.0 - later)
    adjoint[node + 1, column] += weight * later
    adjoint[node, column + 1] += weight * width * bulge * (1.0 - inside)
    adjoint[node + 1, column + 1] += weight * width * (share - inside - bulge * inside)
