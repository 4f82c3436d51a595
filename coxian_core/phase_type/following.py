"""Survival from today at each possible clock of a patient."""

import math

import numpy as np

from coxian_core.numerics.compiling import kernel
from coxian_core.phase_type.clock import pace
from coxian_core.phase_type.table import SURVIVAL, locate, look_up


@kernel
def follow_clocks(
    level: np.ndarray,
    drift: np.ndarray,
    times: np.ndarray,
    table: np.ndarray,
    lowest: int,
    fineness: int,
    scale: float,
) -> tuple[np.ndarray, np.ndarray]:
    """log S and the hazard, each (n, T, J), for clocks (n, J) at times (n, T).

    The table's time is the baseline's times `scale`.
    """
    shape = (len(level), times.shape[1], level.shape[1])
    log_survival, hazard = np.empty(shape), np.empty(shape)
    for i in range(shape[0]):
        for j in range(shape[2]):
            rate = scale * math.exp(-max(level[i, j], -300.0))
            for t in range(shape[1]):
                turn = max(drift[i, j] * times[i, t], -300.0)
                speed = pace(turn)[0]
                clock = min(rate * times[i, t] * speed, 1e100)
                node, share, width = locate(clock, lowest, fineness, len(table))
                value, slope = look_up(table, SURVIVAL, node, share, width)
                log_survival[i, t, j] = value
                hazard[i, t, j] = max(0.0, -slope * rate * (1.0 - turn * speed))
    return log_survival, hazard
