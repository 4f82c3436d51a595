"""exp for loops that take several numbers at once, which a call to the C library would prevent."""

import math

import numpy as np

from coxian_core.numerics.compiling import inlined

LOG_2_HIGH = 726817 / 2**20  # few enough bits that its multiples are exact
LOG_2_LOW = 4.7493250390316726e-07  # the rest of log 2
ROUNDER = 1.5 * 2**52  # added to a number, it leaves the nearest integer in the last bits
SERIES = tuple(1 / math.factorial(power) for power in range(13))


@inlined
def exp(x: float) -> float:
    """2^n exp(x - n log 2), to the last two bits. Beyond ±708 it is that of ±708."""
    x = -708.0 if x < -708.0 else 708.0 if x > 708.0 else x
    rounded = x * (1 / math.log(2)) + ROUNDER
    n, c = rounded - ROUNDER, SERIES
    r = x - n * LOG_2_HIGH - n * LOG_2_LOW
    r2 = r * r
    r4 = r2 * r2
    low = c[1] * r + r2 * (c[2] + c[3] * r)
    middle = c[4] + c[5] * r + r2 * (c[6] + c[7] * r)
    high = c[8] + c[9] * r + r2 * (c[10] + c[11] * r) + r4 * c[12]
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return (1.0 + (low + r4 * (middle + r4 * high))) * power
