"""From each cause's cumulative hazard to the chance that it comes first."""

import numpy as np

STEPS = 32  # of `knots` over a model's follow-up


def knots(span: float, last: float) -> np.ndarray:
    """Times from zero up to `last`, crowded near zero. They depend on no other horizon, so a
    risk is the same whichever others are asked for with it."""
    within = np.linspace(0, 1, STEPS + 1) ** 2
    beyond = 1.2 ** np.arange(1, np.log(max(last / span, 1)) / np.log(1.2))
    times = span * np.append(within, beyond)
    return times[times <= last]


def shared_out(parts: np.ndarray, whole: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """Share each step of `whole` (n, T, ...) among `parts` (K, n, T, ...) as they rise in it.

    The first times are knots, in order, and time t steps from the knot `previous[t]`. With
    cumulative hazards as the parts and one less survival as the whole, this gives each risk.
    """
    rises = (parts - parts[:, :, previous]).clip(0)
    total = rises.sum(axis=0)
    steps = rises / np.where(total > 0, total, 1) * (whole - whole[:, previous])
    return steps[:, :, : previous.max() + 1].cumsum(axis=2)[:, :, previous] + steps
