"""The likelihood of each spell: S0(s + L(u)) / S0(s), times the hazard if it ends in the event.

L(u) is the patient's own clock from the start s of the spell, which runs at exp(-a - c u - d g(u)).
`clocks` is (3, m): a, c and d. Each piece of g has its own weight.
"""

import math

import numpy as np

from coxian_core.numerics.compiling import inlined, kernel
from coxian_core.phase_type.clock import pace
from coxian_core.phase_type.settling import BEGINS, PIECES, piece
from coxian_core.phase_type.table import (
    DENSITY,
    FINENESS,
    LOWEST,
    OCTAVES,
    SURVIVAL,
    credit,
    locate,
    look_up,
    rate_gradient,
    tabulate,
)

START, LENGTH, DIED, WEIGHT = range(4)  # rows of `spells`
# Every forecast passes through the early pieces, and only the longest through the late ones.
EMPHASIS = (3.0, 2.4, 1.9, 1.05)


def final_emphasis(length: np.ndarray, reach: float) -> np.ndarray:
    """Of the piece in which each spell ends."""
    return np.take(EMPHASIS, np.searchsorted(np.multiply(BEGINS[1:], reach), length))


@inlined
def _moments(
    rate: float, drift: float, begin: float, end: float
) -> tuple[float, float, float, float]:
    """The integrals of rate exp(-drift (u - begin)) times 1, u and u², and its last value."""
    length = end - begin
    turn = drift * length
    speed, tilt = pace(turn)
    # The mean square of the share of the piece at which its hazard falls.
    square = 1 / 3 - turn / 12 if abs(turn) < 1e-3 else -tilt - (1.0 + 2.0 * tilt) / turn
    total, mean = rate * length * speed, -tilt * length
    second = begin * (begin + 2 * mean) + square * length**2
    return total, total * (begin + mean), total * second, rate * max(0.0, 1.0 - turn * speed)


@kernel
def one_phase(
    spells: np.ndarray, reach: float, clocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """At a rate of 1, where the likelihood is concave: each spell's weighted log with its
    derivatives for a, c and d (4, m), and the upper triangle of its curvature (3, 3, m)."""
    found, bends = np.empty((4, clocks.shape[1])), np.empty((3, 3, clocks.shape[1]))
    for i in range(clocks.shape[1]):
        length, a, c, d = spells[LENGTH, i], clocks[0, i], clocks[1, i], clocks[2, i]
        aa = ac = ad = cc = cd = dd = weight = settled = 0.0
        rate = math.exp(-a)
        for p in range(PIECES):
            begin, end, first, slope = piece(p, reach)
            weight, settled = spells[WEIGHT, i] * EMPHASIS[p], first + slope * length
            total, mean, square, rate = _moments(rate, c + d * slope, begin, min(end, length))
            by_d, by_cd = first * total + slope * mean, first * mean + slope * square
            aa, ac, cc = aa + weight * total, ac + weight * mean, cc + weight * square
            ad, cd = ad + weight * by_d, cd + weight * by_cd
            dd += weight * (first * by_d + slope * by_cd)
            if length <= end:
                break
        died = weight * spells[DIED, i]
        found[0, i], found[1, i] = -died * (a + c * length + d * settled) - aa, aa - died
        found[2, i], found[3, i] = ac - died * length, ad - died * settled
        bends[0, 0, i], bends[0, 1, i], bends[0, 2, i] = aa, ac, ad
        bends[1, 1, i], bends[1, 2, i], bends[2, 2, i] = cc, cd, dd
    return found, bends


@kernel
def any_phases(
    spells: np.ndarray, reach: float, rates: np.ndarray, clocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The logs and derivatives of `one_phase` for any Coxian, and the derivatives for its rates."""
    table, states, steps = tabulate(rates, LOWEST, OCTAVES, FINENESS)
    found, adjoint = np.empty((4, clocks.shape[1])), np.zeros(table.shape)
    for i in range(clocks.shape[1]):
        length, a, c, d = spells[LENGTH, i], clocks[0, i], clocks[1, i], clocks[2, i]
        value = by_a = by_c = by_d = moved = moved_c = moved_d = weight = settled = 0.0
        rate = math.exp(-a)
        # log S0 counts at each knot for the weight lost there, and at the end for all that is left.
        for p in range(PIECES + 1):
            ended = p == PIECES or (p > 0 and length <= BEGINS[p] * reach)
            onward = 0.0 if ended else spells[WEIGHT, i] * EMPHASIS[p]
            column = DENSITY if ended and spells[DIED, i] else SURVIVAL
            node, share, width = locate(spells[START, i] + moved, LOWEST, FINENESS, len(table))
            height, fall = look_up(table, column, node, share, width)
            credit(adjoint, column, node, share, width, weight - onward)
            value, fall = value + (weight - onward) * height, (weight - onward) * fall
            by_a, by_c, by_d = by_a - fall * moved, by_c - fall * moved_c, by_d - fall * moved_d
            if ended:
                break
            begin, end, first, slope = piece(p, reach)
            total, mean, _, rate = _moments(rate, c + d * slope, begin, min(end, length))
            moved, moved_c = moved + total, moved_c + mean
            moved_d += first * total + slope * mean
            weight, settled = onward, first + slope * length
        died = weight * spells[DIED, i]
        found[0, i], found[1, i] = value - died * (a + c * length + d * settled), by_a - died
        found[2, i], found[3, i] = by_c - died * length, by_d - died * settled
    return found, rate_gradient(rates, LOWEST, FINENESS, states, steps, adjoint)
