"""How a multiplier settles soon after a forecast: exp(-a - c u - d g(u)).

Today's results bear hardest on the next few months, and someone who is well today seldom has the
event at once. So g rises from 0 to 1 early in the reach, in straight pieces, and then stays.
"""

import math

from coxian_core.numerics.compiling import inlined

BEGINS = (0.0, 0.07, 0.16, 0.32)  # each piece, as a share of the reach
SETTLED = (0.0, 0.5, 0.8, 1.0)  # g then
PIECES = len(BEGINS)


@inlined
def piece(place: int, reach: float) -> tuple[float, float, float, float]:
    """When it begins and ends, and g's intercept and slope in it."""
    begin = BEGINS[place] * reach
    if place == PIECES - 1:
        return begin, math.inf, 1.0, 0.0
    end = BEGINS[place + 1] * reach
    slope = (SETTLED[place + 1] - SETTLED[place]) / (end - begin)
    return begin, end, SETTLED[place] - slope * begin, slope
