"""The Kalman filter of one marker, about its mean.

A result is b0 + b1 t + slow(t) + fast(t) + e, where slow and fast are stationary
Ornstein-Uhlenbeck processes. The state is (b0, b1, slow, fast), and `theta` holds the variances
and decay rates in the order below. Patient i owns rows offsets[i]:offsets[i + 1], in time order.
The backward pass is that of Durbin and Koopman (2012), sections 4.4 and 7.3.
"""

import math

import numpy as np

from coxian_core.numerics.compiling import inlined, kernel

LEVEL, SHARED, SLOPE, SLOW, FAST, NOISE, SLOW_DECAY, FAST_DECAY = range(8)  # entries of theta
# Columns of a patient's gains, one row a result.
GAIN, PRECISION, KEPT, COVARIANCE = 0, 4, 5, 7
GAIN_COLUMNS = 15


@kernel
def gains(times: np.ndarray, theta: np.ndarray, out: np.ndarray) -> float:
    """All of one patient's filter that does not depend on the values, and log det cov(y).

    A row gets the gain, one over the innovation's variance, the share of each process kept since
    the previous result, and the two processes' rows of the filtered covariance.
    """
    p00, p01, p11, p22, p33 = theta[LEVEL], theta[SHARED], theta[SLOPE], theta[SLOW], theta[FAST]
    p02 = p03 = p12 = p13 = p23 = log_determinant = 0.0
    slow = fast = product = 1.0
    for j in range(len(times)):
        t = times[j]
        if j:
            slow = math.exp(theta[SLOW_DECAY] * (times[j - 1] - t))
            fast = math.exp(theta[FAST_DECAY] * (times[j - 1] - t))
            p02, p12, p03, p13, p23 = (
                p02 * slow,
                p12 * slow,
                p03 * fast,
                p13 * fast,
                p23 * slow * fast,
            )
            p22 = theta[SLOW] + slow * slow * (p22 - theta[SLOW])
            p33 = theta[FAST] + fast * fast * (p33 - theta[FAST])
        c0, c1 = p00 + t * p01 + p02 + p03, p01 + t * p11 + p12 + p13
        c2, c3 = p02 + t * p12 + p22 + p23, p03 + t * p13 + p23 + p33
        variance = c0 + t * c1 + c2 + c3 + theta[NOISE]
        precision = 1.0 / variance
        k0, k1, k2, k3 = c0 * precision, c1 * precision, c2 * precision, c3 * precision
        p00, p01, p02, p03 = p00 - k0 * c0, p01 - k0 * c1, p02 - k0 * c2, p03 - k0 * c3
        p11, p12, p13 = p11 - k1 * c1, p12 - k1 * c2, p13 - k1 * c3
        p22, p23, p33 = p22 - k2 * c2, p23 - k2 * c3, p33 - k3 * c3
        out[j, 0], out[j, 1], out[j, 2], out[j, 3] = k0, k1, k2, k3
        out[j, 4], out[j, 5], out[j, 6] = precision, slow, fast
        out[j, 7], out[j, 8], out[j, 9], out[j, 10] = p02, p12, p22, p23
        out[j, 11], out[j, 12], out[j, 13], out[j, 14] = p03, p13, p23, p33
        product *= variance
        if j & 7 == 7:  # a log costs as much as the rest of a step
            log_determinant, product = log_determinant + math.log(product), 1.0
    return log_determinant + math.log(product)


@kernel
def follow(times: np.ndarray, values: np.ndarray, gain: np.ndarray, out: np.ndarray) -> None:
    """A row of `out` gets the filtered state after each result, and then its innovation."""
    level = slope = slow = fast = 0.0
    for j in range(len(times)):
        slow, fast = slow * gain[j, KEPT], fast * gain[j, KEPT + 1]
        surprise = values[j] - level - slope * times[j] - slow - fast
        level, slope = level + gain[j, 0] * surprise, slope + gain[j, 1] * surprise
        slow, fast = slow + gain[j, 2] * surprise, fast + gain[j, 3] * surprise
        out[j, 0], out[j, 1], out[j, 2], out[j, 3], out[j, 4] = level, slope, slow, fast, surprise


@inlined
def _longest(offsets: np.ndarray) -> int:
    longest = 0
    for i in range(len(offsets) - 1):
        longest = max(longest, offsets[i + 1] - offsets[i])
    return longest


@kernel
def whiten(
    offsets: np.ndarray, times: np.ndarray, columns: np.ndarray, theta: np.ndarray
) -> np.ndarray:
    """The standardised innovations of each of `columns` (p, r): least squares on them is GLS."""
    longest, white = _longest(offsets), np.empty(columns.shape)
    gain, state = np.empty((longest, GAIN_COLUMNS)), np.empty((longest, 5))
    for i in range(len(offsets) - 1):
        first, last = offsets[i], offsets[i + 1]
        gains(times[first:last], theta, gain)
        for k in range(len(columns)):
            follow(times[first:last], columns[k, first:last], gain, state)
            for j in range(last - first):
                white[k, first + j] = state[j, 4] * math.sqrt(gain[j, PRECISION])
    return white


@kernel
def log_likelihood(
    offsets: np.ndarray, times: np.ndarray, values: np.ndarray, theta: np.ndarray
) -> tuple[float, np.ndarray]:
    """Its value, and each patient's derivatives (n, 8) for theta."""
    longest, scores = _longest(offsets), np.zeros((len(offsets) - 1, 8))
    gain, state = np.empty((longest, GAIN_COLUMNS)), np.empty((longest, 5))
    total = len(times) * math.log(2 * math.pi)
    for i in range(len(offsets) - 1):
        own = times[offsets[i] : offsets[i + 1]]
        total += gains(own, theta, gain)
        follow(own, values[offsets[i] : offsets[i + 1]], gain, state)
        # The derivatives for the state's mean are r, and for its covariance (r r' - N) / 2.
        r0 = r1 = r2 = r3 = n00 = n01 = n02 = n03 = n11 = n12 = n13 = n22 = n23 = n33 = 0.0
        by_slow = by_fast = by_noise = by_slow_decay = by_fast_decay = 0.0
        for j in range(len(own) - 1, -1, -1):
            t, k0, k1, k2, k3 = own[j], gain[j, 0], gain[j, 1], gain[j, 2], gain[j, 3]
            weighted = state[j, 4] * gain[j, PRECISION]
            total += state[j, 4] * weighted
            w0, w1 = (
                n00 * k0 + n01 * k1 + n02 * k2 + n03 * k3,
                n01 * k0 + n11 * k1 + n12 * k2 + n13 * k3,
            )
            w2, w3 = (
                n02 * k0 + n12 * k1 + n22 * k2 + n23 * k3,
                n03 * k0 + n13 * k1 + n23 * k2 + n33 * k3,
            )
            u = weighted - (k0 * r0 + k1 * r1 + k2 * r2 + k3 * r3)
            d = gain[j, PRECISION] + k0 * w0 + k1 * w1 + k2 * w2 + k3 * w3
            by_noise += u * u - d
            r0, r1, r2, r3 = r0 + u, r1 + t * u, r2 + u, r3 + u
            n00, n11, n22, n33 = (
                n00 + d - 2 * w0,
                n11 + t * (t * d - 2 * w1),
                n22 + d - 2 * w2,
                n33 + d - 2 * w3,
            )
            n01, n12, n13 = (
                n01 + t * (d - w0) - w1,
                n12 + t * (d - w2) - w1,
                n13 + t * (d - w3) - w1,
            )
            n02, n03, n23 = n02 + d - w0 - w2, n03 + d - w0 - w3, n23 + d - w2 - w3
            g22, g23, g33 = r2 * r2 - n22, r2 * r3 - n23, r3 * r3 - n33
            if j == 0:
                by_slow, by_fast = by_slow + g22, by_fast + g33
                break
            slow, fast, gap = gain[j, KEPT], gain[j, KEPT + 1], t - own[j - 1]
            by_slow += g22 * (1.0 - slow * slow)
            by_fast += g33 * (1.0 - fast * fast)
            by_slow_decay -= (
                gap
                * slow
                * (
                    r2 * state[j - 1, 2]
                    + (r0 * r2 - n02) * gain[j - 1, COVARIANCE]
                    + (r1 * r2 - n12) * gain[j - 1, COVARIANCE + 1]
                    + g22 * slow * (gain[j - 1, COVARIANCE + 2] - theta[SLOW])
                    + g23 * fast * gain[j - 1, COVARIANCE + 3]
                )
            )
            by_fast_decay -= (
                gap
                * fast
                * (
                    r3 * state[j - 1, 3]
                    + (r0 * r3 - n03) * gain[j - 1, COVARIANCE + 4]
                    + (r1 * r3 - n13) * gain[j - 1, COVARIANCE + 5]
                    + g23 * slow * gain[j - 1, COVARIANCE + 6]
                    + g33 * fast * (gain[j - 1, COVARIANCE + 7] - theta[FAST])
                )
            )
            r2, r3 = r2 * slow, r3 * fast
            n02, n12, n03, n13 = n02 * slow, n12 * slow, n03 * fast, n13 * fast
            n22, n23, n33 = n22 * slow * slow, n23 * slow * fast, n33 * fast * fast
        scores[i, LEVEL], scores[i, SLOPE] = (r0 * r0 - n00) / 2, (r1 * r1 - n11) / 2
        scores[i, SHARED], scores[i, NOISE] = r0 * r1 - n01, by_noise / 2
        scores[i, SLOW], scores[i, FAST] = by_slow / 2, by_fast / 2
        scores[i, SLOW_DECAY], scores[i, FAST_DECAY] = by_slow_decay, by_fast_decay
    return -total / 2, scores


@kernel
def states_at(
    offsets: np.ndarray,
    times: np.ndarray,
    values: np.ndarray,
    theta: np.ndarray,
    patients: np.ndarray,
    at: np.ndarray,
    reach: np.ndarray,
) -> np.ndarray:
    """(6, m) the state at each time, the summed size of the standardised innovations, and their
    number. Queries are ordered by patient and time; each uses the results up to its `reach`."""
    longest, found = _longest(offsets), np.zeros((6, len(at)))
    gain, state = np.empty((longest, GAIN_COLUMNS)), np.empty((longest, 5))
    own, seen, size = times[:0], 0, 0.0
    for q in range(len(at)):
        if q == 0 or patients[q] != patients[q - 1]:
            first, last = offsets[patients[q]], offsets[patients[q] + 1]
            own, seen, size = times[first:last], 0, 0.0
            gains(own, theta, gain)
            follow(own, values[first:last], gain, state)
        while seen < len(own) and own[seen] <= reach[q]:
            size += abs(state[seen, 4]) * math.sqrt(gain[seen, PRECISION])
            seen += 1
        if seen:
            since = at[q] - own[seen - 1]
            found[0, q], found[1, q] = state[seen - 1, 0], state[seen - 1, 1]
            found[2, q] = state[seen - 1, 2] * math.exp(-theta[SLOW_DECAY] * since)
            found[3, q] = state[seen - 1, 3] * math.exp(-theta[FAST_DECAY] * since)
            found[4, q], found[5, q] = size, seen
    return found
