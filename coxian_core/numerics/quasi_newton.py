"""BFGS with a weak Wolfe line search (Nocedal and Wright, chapters 3 and 6).

The caller evaluates the objective and `advance` proposes the next point. That lets compiled and
Python objectives share one optimiser; SciPy's costs more for each step than our likelihood does.
"""

import numpy as np

from coxian_core.numerics.compiling import kernel

TRIAL, BEST, GRADIENT, DIRECTION, NUMBERS = range(5)  # rows of the state
VALUE, STEP, SLOPE, SHORT, LONG, TRIES, CALM = range(7)  # entries of its NUMBERS row
RUNNING, SETTLED, STUCK = range(3)
LONGEST_MOVE = 1.0  # parameters are scaled to be of order 1


@kernel
def begin(start: np.ndarray) -> np.ndarray:
    """A state whose TRIAL row is the first point to evaluate."""
    state = np.zeros((5, max(len(start), 7)))
    for i in range(len(start)):
        state[TRIAL, i] = state[BEST, i] = start[i]
    state[NUMBERS, VALUE] = np.inf
    return state


@kernel
def advance(
    state: np.ndarray, inverse: np.ndarray, value: float, gradient: np.ndarray, tolerance: float
) -> int:
    """Take the objective at TRIAL and move TRIAL on. `inverse` approximates the inverse Hessian.

    SETTLED means that two steps running gained, and promised, less than `tolerance`.
    """
    n = len(gradient)
    numbers = state[NUMBERS]
    step, first = numbers[STEP], numbers[VALUE] == np.inf
    slope = 0.0
    for i in range(n):
        slope += gradient[i] * state[DIRECTION, i]
    usable = np.isfinite(value + slope)
    if first and not usable:
        return STUCK
    if not first:
        numbers[TRIES] += 1
        excess = value - numbers[VALUE] - step * numbers[SLOPE]
        if not usable or value > numbers[VALUE] + 1e-4 * step * numbers[SLOPE]:
            if numbers[TRIES] > 25 or -step * numbers[SLOPE] < 1e-3 * tolerance:
                return SETTLED if -numbers[SLOPE] < 1e3 * tolerance else STUCK
            numbers[LONG] = step
            span = step - numbers[SHORT]
            share = -0.5 * step * numbers[SLOPE] / excess if usable else 0.2
            _aim(state, n, numbers[SHORT] + span * min(0.5, max(0.1, share)))
            return RUNNING
        if slope < 0.9 * numbers[SLOPE] and numbers[TRIES] < 8:
            numbers[SHORT] = step
            _aim(state, n, min(4.0 * step, 0.5 * (step + numbers[LONG])))
            return RUNNING
        _update(state, inverse, gradient, step * (slope - numbers[SLOPE]))

    gain = numbers[VALUE] - value
    slope = longest = 0.0
    for i in range(n):
        state[BEST, i], state[GRADIENT, i] = state[TRIAL, i], gradient[i]
        move = 0.0
        for j in range(n):
            move -= inverse[i, j] * gradient[j]
        state[DIRECTION, i] = move
        slope += move * gradient[i]
        longest = max(longest, abs(move))
    numbers[VALUE], numbers[SLOPE] = value, slope
    numbers[SHORT], numbers[LONG], numbers[TRIES] = 0.0, np.inf, 0.0
    numbers[CALM] = numbers[CALM] + 1 if max(gain, -slope) < tolerance else 0.0
    if numbers[CALM] >= 2 or slope >= 0.0:
        return SETTLED
    _aim(state, n, min(1.0, LONGEST_MOVE / longest))
    return RUNNING


@kernel
def _aim(state: np.ndarray, n: int, step: float) -> None:
    state[NUMBERS, STEP] = step
    for i in range(n):
        state[TRIAL, i] = state[BEST, i] + step * state[DIRECTION, i]


@kernel
def _update(state: np.ndarray, inverse: np.ndarray, gradient: np.ndarray, bend: float) -> None:
    if not bend > 1e-200:
        return
    n = len(gradient)
    turned, stretch = np.zeros(n), 1.0
    for i in range(n):
        for j in range(n):
            turned[i] += inverse[i, j] * (gradient[j] - state[GRADIENT, j])
        stretch += turned[i] * (gradient[i] - state[GRADIENT, i]) / bend
    step = state[NUMBERS, STEP]
    for i in range(n):
        for j in range(n):
            across, down = step * state[DIRECTION, i], step * state[DIRECTION, j]
            inverse[i, j] += (
                stretch * across * down - across * turned[j] - turned[i] * down
            ) / bend
