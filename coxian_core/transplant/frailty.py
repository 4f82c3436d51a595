"""The transplant model's marginal likelihood. frailty_nodes.py defines the arrays."""

import math

import numpy as np

from coxian_core.numerics.compiling import kernel
from coxian_core.phase_type.table import DENSITY, SURVIVAL, credit, locate
from coxian_core.transplant.frailty_nodes import (
    BETA,
    BY_SHAPE3,
    CLOCK,
    DIED,
    EXP1,
    GAMMA,
    KAPPA,
    LOG_FRAILTY,
    LONG_RUN,
    PULL,
    R1,
    R2,
    R3,
    R3_VARIANCE,
    R4,
    SCALE,
    SHAPE,
    SIGN,
    SINCE,
    STEEPEST,
    TIME,
    VALUES,
    VARIANCE,
    WEIGHT,
    settle,
)

CAPPED = math.exp(STEEPEST) * (1 - 1e-12)


@kernel
def integrate(
    chosen: np.ndarray,
    ranges: np.ndarray,
    spells: np.ndarray,
    results: np.ndarray,
    values: np.ndarray,
    rule: np.ndarray,
    placing: np.ndarray,
    moves: int,
    table: np.ndarray,
    lowest: int,
    fineness: int,
    scores: np.ndarray,
    by_long_run: np.ndarray,
    by_table: np.ndarray,
    terms: np.ndarray,
    nodes: np.ndarray,
) -> None:
    """Put in `terms` the log likelihood of each `chosen` spell, whose results lie in `ranges`.

    Their signed derivatives are added to `by_long_run` (r,), `by_table` and `scores` (spells,
    VALUES + 1), whose last column is for the spell's risk. They are expected complete-data scores,
    and leave out the priors' normalising constants. With no rows in `scores`, `nodes` keeps each
    spell's nodes instead; otherwise it needs room for one.
    """
    longest = 0
    for i in chosen:
        longest = max(longest, ranges[i, 1] - ranges[i, 0])
    curves = np.empty((len(rule), longest, 3))
    for i in chosen:
        first, last, spell = ranges[i, 0], ranges[i, 1], spells[i]
        own, kept = results[first:last], nodes[0 if len(scores) else i]
        terms[i] = settle(
            kept, curves, placing[i], rule, own, spell, values, table, lowest, fineness, moves
        )
        if len(scores):
            _score(
                scores[i], by_long_run[first:last], by_table, kept, curves, own, spell, values,
                lowest, fineness,
            )  # fmt: skip


@kernel
def _score(
    score: np.ndarray,
    by_long_run: np.ndarray,
    by_table: np.ndarray,
    nodes: np.ndarray,
    curves: np.ndarray,
    results: np.ndarray,
    spell: np.ndarray,
    values: np.ndarray,
    lowest: int,
    fineness: int,
) -> None:
    count, precision = len(results), 1.0 / values[VARIANCE]
    after = count > 0 and results[count - 1, SINCE] >= 0.0
    s1, s3, column = values[SCALE], values[SCALE + 2], DENSITY if spell[DIED] else SURVIVAL
    for g in range(len(nodes)):
        r2, r4 = nodes[g, 0, R2], nodes[g, 0, R4]
        exp2 = math.exp(r2)
        mass = m1 = m3 = m11 = m13 = m33 = 0.0  # weighted moments of r1 and r3 in this group
        by_shape1 = by_shape3 = by_risk = by_kappa = by_gamma = 0.0
        for j in range(nodes.shape[1]):
            if nodes[g, j, WEIGHT] == 0.0:
                continue
            weight, r1, r3 = spell[SIGN] * nodes[g, j, WEIGHT], nodes[g, j, R1], nodes[g, j, R3]
            mass, m1, m3 = mass + weight, m1 + weight * r1, m3 + weight * r3
            m11, m13 = m11 + weight * r1 * r1, m13 + weight * r1 * r3
            m33 += weight * (r3 * r3 + nodes[g, j, R3_VARIANCE])
            by_shape1 += weight * (r1 - nodes[g, j, EXP1])
            by_shape3 += weight * nodes[g, j, BY_SHAPE3]
            pull, apart = weight * nodes[g, j, PULL], nodes[g, j, EXP1] - exp2
            by_risk, by_kappa = by_risk + pull, by_kappa + pull * nodes[g, j, LOG_FRAILTY]
            by_gamma += pull * apart / (exp2 + values[GAMMA] * apart + 1e-300)
            node, share, step = locate(nodes[g, j, CLOCK], lowest, fineness, len(by_table))
            credit(by_table, column, node, share, step, weight)
        if mass == 0.0:
            continue

        by_start = by_scale1 = by_decay = by_jump = by_scale3 = by_growth = squares = 0.0
        for j in range(count):
            left, jump, gap = curves[g, j, 0], curves[g, j, 1], curves[g, j, 2]
            # The expected residual over the variance: alone, times r1, and times r3.
            plain = precision * (gap * mass - s1 * left * m1 - s3 * jump * m3)
            with1 = precision * (gap * m1 - s1 * left * m11 - s3 * jump * m13)
            with3 = precision * (gap * m3 - s1 * left * m13 - s3 * jump * m33)
            squares += gap * plain - s1 * left * with1 - s3 * jump * with3
            by_long_run[j] += plain * (1.0 - left)
            by_start, by_scale1 = by_start + plain * left, by_scale1 + with1 * left
            by_jump, by_scale3 = by_jump + plain * jump, by_scale3 + with3 * jump
            distance = (values[BETA] - results[j, LONG_RUN]) * plain + s1 * with1
            if left < CAPPED:
                by_decay -= distance * left * results[j, TIME]
            if jump < CAPPED:
                by_growth += (values[BETA + 2] * plain + s3 * with3) * jump * results[j, SINCE]
        score[BETA] += by_start
        score[BETA + 1] += by_decay
        score[BETA + 2] += by_jump
        score[BETA + 3] += by_growth
        score[SCALE] += by_scale1
        score[SCALE + 1] += by_decay * r2
        score[SCALE + 2] += by_scale3
        score[SCALE + 3] += by_growth * r4
        score[SHAPE] += by_shape1
        score[SHAPE + 1] += mass * (r2 - exp2)
        score[SHAPE + 2] += by_shape3
        score[SHAPE + 3] += mass * (r4 - math.exp(r4)) if after else 0.0
        score[GAMMA] += values[KAPPA] * by_gamma
        score[KAPPA] += by_kappa
        score[VARIANCE] += 0.5 * precision * (squares - mass * count)
        score[VALUES] += by_risk
