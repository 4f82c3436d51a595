"""The likelihood of each spell: S0(s + L(u)) / S0(s), times the hazard if it ends in the event.

L(u) = exp(-a) (1 - exp(-c u)) / c is the patient's own clock from the start s of the spell.
"""

import math

import numpy as np

from coxian_core.numerics.compiling import kernel
from coxian_core.phase_type.clock import pace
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


@kernel
def one_phase(spells: np.ndarray, level: np.ndarray, drift: np.ndarray) -> np.ndarray:
    """(6, m) at a rate of 1, where the likelihood is concave: each spell's weighted log, its
    derivatives for a and c, and its curvatures for aa, ac and cc."""
    found = np.empty((6, len(level)))
    for i in range(len(level)):
        length, died, weight = spells[LENGTH, i], spells[DIED, i], spells[WEIGHT, i]
        turn = drift[i] * length
        speed, tilt = pace(turn)
        # The mean square of the share of the spell at which its hazard falls.
        square = 1 / 3 - turn / 12 if abs(turn) < 1e-3 else -tilt - (1.0 + 2.0 * tilt) / turn
        hazard = weight * math.exp(-level[i]) * length * speed
        found[0, i] = -weight * died * (level[i] + turn) - hazard
        found[1, i], found[2, i] = hazard - weight * died, -length * (hazard * tilt + weight * died)
        found[3, i], found[4, i] = hazard, -hazard * length * tilt
        found[5, i] = hazard * length * length * square
    return found


@kernel
def any_phases(
    spells: np.ndarray, rates: np.ndarray, level: np.ndarray, drift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The first three rows of `one_phase` for any Coxian, and the derivatives for its rates."""
    table, states, steps = tabulate(rates, LOWEST, OCTAVES, FINENESS)
    found, adjoint = np.empty((3, len(level))), np.zeros(table.shape)
    for i in range(len(level)):
        length, died, weight = spells[LENGTH, i], spells[DIED, i], spells[WEIGHT, i]
        turn = drift[i] * length
        speed, tilt = pace(turn)
        moved = math.exp(-level[i]) * length * speed
        node, share, width = locate(spells[START, i], LOWEST, FINENESS, len(table))
        begun = look_up(table, SURVIVAL, node, share, width)[0]
        credit(adjoint, SURVIVAL, node, share, width, -weight)
        column = DENSITY if died else SURVIVAL
        node, share, width = locate(spells[START, i] + moved, LOWEST, FINENESS, len(table))
        value, slope = look_up(table, column, node, share, width)
        credit(adjoint, column, node, share, width, weight)
        found[0, i] = weight * (value - begun - died * (level[i] + turn))
        found[1, i] = -weight * (slope * moved + died)
        found[2, i] = weight * length * (slope * moved * tilt - died)
    return found, rate_gradient(rates, LOWEST, FINENESS, states, steps, adjoint)
