"""Nested adaptive quadrature over one patient's four effects in the transplant model.

The rates r2 and r4 are the outer variables. Given them the marker is linear in r1 and r3, so r1
gets nodes about its conditional mean and r3, on which survival does not depend, is integrated by
Laplace's method. A rule (groups, nodes, 4) holds standard scores of r2, r4 and r1 and a log weight;
the nodes of a group share r2 and r4.
"""

import math

import numpy as np

from coxian_core.numerics.compiling import inlined, kernel
from coxian_core.phase_type.table import DENSITY, SURVIVAL, locate, look_up

# Entries of `values`. The first three each begin four entries, one for each effect.
BETA, SCALE, SHAPE, GAMMA, KAPPA, VARIANCE, VALUES = 0, 4, 8, 12, 13, 14, 15
TIME, SINCE, MARKER, LONG_RUN = range(4)  # columns of results; SINCE < 0 before a transplant
END, DIED, SIGN, RISK = range(4)  # entries of a spell
# Columns of nodes. LOG_WEIGHT leaves survival out; WEIGHT has it in, and adds to 1.
R1, R2, R3, R4, R3_VARIANCE, BY_SHAPE3, EXP1, LOG_FRAILTY, CLOCK, PULL = range(10)
LOG_WEIGHT, WEIGHT, COLUMNS = 10, 11, 12
# Entries of a placing: the effects' means, then how the scores are moved and scaled.
SPREAD2, SPREAD4, SLANT4, SHIFT1, STRETCH1, PLACING = 4, 5, 6, 7, 8, 9
STEEPEST = 12.0  # the limit of an exponent in the marker; beyond it, sums of squares cancel
NEGLIGIBLE = 30.0  # a node this far below the best, in logs, has no weight


@kernel
def settle(
    nodes: np.ndarray,
    curves: np.ndarray,
    placing: np.ndarray,
    rule: np.ndarray,
    results: np.ndarray,
    spell: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    lowest: int,
    fineness: int,
    moves: int,
) -> float:
    """Fill `nodes` and `curves`, and return the log of the patient's marginal likelihood.

    `placing` is moved, at most `moves` times, until it matches the moments that the nodes give.
    One that is near enough stays still, which keeps the likelihood smooth around an optimum.
    """
    while True:
        _fill(nodes, curves, placing, rule, results, values)
        total = _weigh(nodes.reshape(-1, COLUMNS), spell, values, table, lowest, fineness)
        if moves == 0 or not abs(total) < np.inf or not _move(placing, nodes, rule):
            return total
        moves -= 1


@kernel
def _fill(
    nodes: np.ndarray,
    curves: np.ndarray,
    placing: np.ndarray,
    rule: np.ndarray,
    results: np.ndarray,
    values: np.ndarray,
) -> None:
    """Place the nodes, and weight them by the priors and the results.

    `curves` keeps, for each group and result, both exponentials and the residual at r1 = r3 = 0.
    """
    count, precision, gamma = len(results), 1.0 / values[VARIANCE], values[GAMMA]
    after = count > 0 and results[count - 1, SINCE] >= 0.0
    k1, k2, k3, k4 = values[SHAPE], values[SHAPE + 1], values[SHAPE + 2], values[SHAPE + 3]
    s1, s3 = values[SCALE], values[SCALE + 2]
    shared = 0.5 * count * math.log(precision / (2.0 * math.pi)) + math.log(placing[SPREAD2])
    for j in range(4 if after else 2):
        shared += values[SHAPE + j] * math.log(values[SHAPE + j]) - math.lgamma(values[SHAPE + j])
    shared += math.log(placing[SPREAD4]) if after else 0.0
    # The log-gamma priors as Gaussians about the placing, which serve only to place r1 and r3.
    bend1, bend3 = k1 * math.exp(placing[R1]), k3 * math.exp(placing[R3])
    lean1, lean3 = k1 + bend1 * (placing[R1] - 1.0), k3 + bend3 * (placing[R3] - 1.0)

    for g in range(len(rule)):
        r2 = placing[R2] + placing[SPREAD2] * rule[g, 0, 0]
        r4 = placing[R4] + placing[SLANT4] * rule[g, 0, 0] + placing[SPREAD4] * rule[g, 0, 1]
        decay, growth = values[BETA + 1] + values[SCALE + 1] * r2, values[BETA + 3]
        growth += values[SCALE + 3] * r4
        repeated = g > 0 and rule[g, 0, 0] == rule[g - 1, 0, 0]
        squares = h1 = h3 = p11 = p13 = p33 = 0.0
        for j in range(count):
            if repeated:
                left = curves[g - 1, j, 0]
            else:
                left = math.exp(min(-decay * results[j, TIME], STEEPEST))
            jump = 0.0
            if results[j, SINCE] >= 0.0:
                jump = math.exp(min(growth * results[j, SINCE], STEEPEST))
            gap = results[j, MARKER] - results[j, LONG_RUN] * (1.0 - left)
            gap -= values[BETA] * left + values[BETA + 2] * jump
            curves[g, j, 0], curves[g, j, 1], curves[g, j, 2] = left, jump, gap
            squares += gap * gap
            h1, h3 = h1 + gap * left, h3 + gap * jump
            p11, p13, p33 = p11 + left * left, p13 + left * jump, p33 + jump * jump
        h1, h3 = precision * s1 * h1, precision * s3 * h3
        p11, p13, p33 = (
            precision * s1 * s1 * p11,
            precision * s1 * s3 * p13,
            precision * s3**2 * p33,
        )
        carried = p13 / (p33 + bend3)
        firmness = max(p11 - carried * p13, 0.0) + bend1
        centre, width = (h1 + lean1 - carried * (h3 + lean3)) / firmness, 1.0 / math.sqrt(firmness)
        # Bending the nodes cancels the third derivative of r1's prior, and saves half of them.
        skew = min(bend1 * width**3 / 3.0 + 1e-4, 0.5)
        exp2 = math.exp(r2)
        outer = shared + k2 * (r2 - exp2) - 0.5 * precision * squares
        outer += math.log(width * placing[STRETCH1]) + (k4 * (r4 - math.exp(r4)) if after else 0.0)
        # Short loops of independent steps let the processor overlap their exps and logs.
        for j in range(rule.shape[1]):
            bent = -skew * (placing[SHIFT1] + placing[STRETCH1] * rule[g, j, 2])
            r1 = min(centre + width * (1.0 - math.exp(bent)) / skew, 50.0)
            nodes[g, j, R1], nodes[g, j, R2], nodes[g, j, R4] = r1, r2, r4
            nodes[g, j, R3] = nodes[g, j, R3_VARIANCE] = nodes[g, j, BY_SHAPE3] = 0.0
            nodes[g, j, LOG_WEIGHT] = outer + rule[g, j, 3] + bent + r1 * (h1 + k1 - 0.5 * p11 * r1)
        for j in range(rule.shape[1]):
            nodes[g, j, EXP1] = exp1 = math.exp(nodes[g, j, R1])
            nodes[g, j, LOG_WEIGHT] -= k1 * exp1
            nodes[g, j, LOG_FRAILTY] = gamma * exp1 + (1.0 - gamma) * exp2 + 1e-300
        for j in range(rule.shape[1]):
            nodes[g, j, LOG_FRAILTY] = math.log(nodes[g, j, LOG_FRAILTY])
        for j in range(rule.shape[1] if after else 0):
            h = h3 - p13 * nodes[g, j, R1]
            part, r3, variance3, by_shape3 = _over_jump(h, p33, k3, (h + lean3) / (p33 + bend3))
            nodes[g, j, R3], nodes[g, j, R3_VARIANCE] = r3, variance3
            nodes[g, j, BY_SHAPE3] = by_shape3
            nodes[g, j, LOG_WEIGHT] += part


@kernel
def _weigh(
    nodes: np.ndarray,
    spell: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    lowest: int,
    fineness: int,
) -> float:
    """Add the outcome to (J, COLUMNS) nodes' weights, and return the log of their sum."""
    died, top, mass = spell[DIED], -np.inf, 0.0
    column = DENSITY if died else SURVIVAL
    for j in range(len(nodes)):
        risk = values[KAPPA] * nodes[j, LOG_FRAILTY] + spell[RISK]
        nodes[j, CLOCK] = spell[END] * math.exp(min(risk, 200.0))
        nodes[j, WEIGHT] = nodes[j, LOG_WEIGHT] + died * risk
    for j in range(len(nodes)):
        node, share, step = locate(nodes[j, CLOCK], lowest, fineness, len(table))
        outcome, slope = look_up(table, column, node, share, step)
        nodes[j, PULL] = died + (slope * nodes[j, CLOCK] if share > 0.0 else 0.0)
        nodes[j, WEIGHT] += outcome
        top = max(top, nodes[j, WEIGHT])
    for j in range(len(nodes)):
        below = nodes[j, WEIGHT] - top
        nodes[j, WEIGHT] = math.exp(below) if below > -NEGLIGIBLE else 0.0
        mass += nodes[j, WEIGHT]
    for j in range(len(nodes)):
        nodes[j, WEIGHT] /= mass
    return top + math.log(mass)


@inlined
def _over_jump(h: float, p: float, k: float, r: float) -> tuple[float, float, float, float]:
    """log of the integral of exp(h r - p r^2 / 2 + k (r - e^r)), from a guess at its mode.

    Laplace's method with its first correction is out by 1 / (288 k^2) at p = 0, and by less as p
    grows. The mean, the variance and the derivative for k are that formula's own derivatives.
    """
    r, t, step = min(r, 5.0), 0.0, 0.0
    for _ in range(60):
        t = k * math.exp(r)
        step = min((h + k - p * r - t) / (p + t), 1.0)
        r += step
        if abs(step) < 0.02:
            break
    t *= 1.0 + step * (1.0 + step * (0.5 + step * (1 / 6 + step / 24)))
    wide = 1.0 / (p + t)
    step = (h + k - p * r - t) * wide  # one more step, which needs no exp
    r, t = r + step, t * (1.0 + step)
    wide = 1.0 / (p + t)
    part = t * wide
    by_bend = wide * (part * wide * (0.25 - 0.625 * part) - 0.5)
    by_mode = t * by_bend + part * wide * (5 / 12 * part - 0.125)
    value = r * (h + k - 0.5 * p * r) - t + 0.5 * math.log(2.0 * math.pi * wide)
    value += part * wide * (5 / 24 * part - 0.125)
    skew = by_mode * wide
    by_shape = r - t / k + skew * (1.0 - t / k) + by_mode / k
    return value, r + skew, -2.0 * by_bend - skew * skew, by_shape


@kernel
def _move(placing: np.ndarray, nodes: np.ndarray, rule: np.ndarray) -> bool:
    """Match the placing to the weighted nodes, unless it is already near. Says whether it moved."""
    z2 = z4 = z1 = z22 = z24 = z44 = z11 = r1 = r3 = 0.0
    for g in range(len(rule)):
        for j in range(rule.shape[1]):
            weight, a, b, c = nodes[g, j, WEIGHT], rule[g, j, 0], rule[g, j, 1], rule[g, j, 2]
            z2, z4, z1 = z2 + weight * a, z4 + weight * b, z1 + weight * c
            z22, z24, z44 = z22 + weight * a * a, z24 + weight * a * b, z44 + weight * b * b
            z11 += weight * c * c
            r1, r3 = r1 + weight * nodes[g, j, R1], r3 + weight * nodes[g, j, R3]
    # A rule that missed the peak puts all weight on one node, so narrow it by half at most.
    size2 = math.sqrt(max(z22 - z2 * z2, 0.25))
    slant = (z24 - z2 * z4) / size2**2
    size4 = math.sqrt(max(z44 - z4 * z4 - (slant * size2) ** 2, 0.25))
    if nodes[0, 0, R3_VARIANCE] == 0.0:  # no result follows a transplant, so r4 has no nodes
        size4 = 1.0
    size1 = math.sqrt(max(z11 - z1 * z1, 0.25))
    off = max(abs(z2), abs(z4), abs(z1), abs(slant))
    sized = min(size2, size4, size1) > 0.85 and max(size2, size4, size1) < 1.15
    if off < 0.3 and sized:
        return False
    # Weight at a rule's edge means that the peak lies beyond it, so look wider.
    size2 = max(size2, 0.3 * abs(z2))
    size4, size1 = max(size4, 0.5 * abs(z4)), max(size1, 0.5 * abs(z1))
    placing[R1], placing[R3] = min(r1, 5.0), min(r3, 5.0)
    placing[R2] += placing[SPREAD2] * z2
    placing[R4] += placing[SLANT4] * z2 + placing[SPREAD4] * z4
    placing[SLANT4] = (placing[SLANT4] + placing[SPREAD4] * slant) * size2
    placing[SPREAD2] *= size2
    placing[SPREAD4] *= size4
    placing[SHIFT1] += placing[STRETCH1] * z1
    placing[STRETCH1] *= size1
    return True
