"""Survival from today at each possible clock of a patient."""

import math

import numpy as np

from coxian_core.numerics.compiling import kernel
from coxian_core.phase_type.clock import pace
from coxian_core.phase_type.settling import PIECES, piece
from coxian_core.phase_type.table import SURVIVAL, locate, look_up

ENDLESS = 1e100  # in the table's time; every curve has reached its limit long before


@kernel
def follow_clocks(
    start: np.ndarray,
    level: np.ndarray,
    drift: np.ndarray,
    settling: np.ndarray,
    ahead: np.ndarray,
    reach: float,
    table: np.ndarray,
    lowest: int,
    fineness: int,
    scale: float,
) -> tuple[np.ndarray, np.ndarray]:
    """log S0 and the hazard, each (n, T, J), for clocks (n, J) at times (n, T) after `start`.

    The multiplier stops drifting at `reach`. The table's time is the baseline's times `scale`.
    A clock that has overflowed gives NaN.
    """
    shape = (len(level), ahead.shape[1], level.shape[1])
    log_survival, hazard = np.empty(shape), np.empty(shape)
    begins, clocks = np.zeros(PIECES), np.empty(PIECES)  # as each piece begins
    rates, drifts = np.empty(PIECES), np.empty(PIECES)
    for i in range(shape[0]):
        for j in range(shape[2]):
            clocks[0], rates[0] = scale * start[i, j], scale * math.exp(-level[i, j])
            final = 0 if settling[i, j] == 0 else PIECES - 1
            for p in range(final):
                begin, end, _, slope = piece(p, reach)
                drifts[p] = drift[i, j] + settling[i, j] * slope
                turn = drifts[p] * (end - begin)
                clocks[p + 1] = clocks[p] + rates[p] * (end - begin) * pace(turn)[0]
                begins[p + 1], rates[p + 1] = end, rates[p] * math.exp(-turn)
            drifts[final] = drift[i, j]
            if not (clocks[final] + rates[final] + abs(drift[i, j]) < ENDLESS):
                log_survival[i, :, j] = hazard[i, :, j] = np.nan
                continue
            for t in range(shape[1]):
                p = final
                while p > 0 and ahead[i, t] < begins[p]:
                    p -= 1
                drifting = min(ahead[i, t], reach) - begins[p]
                turn = max(drifts[p] * drifting, -300.0)
                speed = pace(turn)[0]
                last = max(0.0, 1.0 - turn * speed)
                clock = clocks[p] + rates[p] * (
                    drifting * speed + max(0.0, ahead[i, t] - reach) * last
                )
                node, share, width = locate(min(clock, ENDLESS**2), lowest, fineness, len(table))
                value, slope = look_up(table, SURVIVAL, node, share, width)
                log_survival[i, t, j] = value
                hazard[i, t, j] = max(0.0, -slope * rates[p] * last)
    return log_survival, hazard
