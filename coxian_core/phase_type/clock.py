"""The personal clock on which a patient runs the baseline process."""

import math

from coxian_core.numerics.compiling import kernel


@kernel
def pace(turn: float) -> tuple[float, float]:
    """(1 - exp(-x)) / x at x = c t, and the derivative of its log. The clock is exp(-a) t pace."""
    # exp is twice as quick as expm1, and beyond the series below it loses only three digits.
    return pace_given(turn, math.exp(-max(turn, -600.0)))


@kernel
def pace_given(turn: float, left: float) -> tuple[float, float]:
    """`pace`, with exp(-x) known."""
    if abs(turn) < 1e-3:
        return 1.0 - turn * (0.5 - turn * (1 / 6 - turn / 24)), turn / 12.0 - 0.5
    return (1.0 - left) / turn, left / (1.0 - left) - 1.0 / turn
