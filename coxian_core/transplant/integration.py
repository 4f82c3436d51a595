"""Patients' results as the kernels read them, and the rules that integrate over their effects."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import digamma

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design, modelled
from coxian_core.data.spec import ModelSpec
from coxian_core.numerics import quadrature
from coxian_core.numerics.threads import in_threads
from coxian_core.phase_type.coxian import Table
from coxian_core.transplant import frailty_nodes as k
from coxian_core.transplant.frailty import integrate
from coxian_core.transplant.parameters import Parameters, rough_moments

MOVES = 40  # of a patient's placing in one call; from the prior it takes about five
IS_AWKWARD = k.PLACING  # a last column of a placing: 1 where the AWKWARD rules replace the others
STRETCH = 3.0  # scores of r2 spread out beyond this, since its tails can be long

Line = tuple[np.ndarray, np.ndarray]  # standard scores, and the logs of their weights


def _hermite(count: int) -> Line:
    scores, weights = hermegauss(count)
    return scores, np.log(weights) + scores**2 / 2


def _stretched(scores: np.ndarray) -> Line:
    return STRETCH * np.sinh(scores / STRETCH), np.log(np.cosh(scores / STRETCH))


def _trapezoid(count: int, reach: float) -> Line:
    even, step = np.linspace(-reach, reach, count, retstep=True)
    scores, log_weights = _stretched(even)
    return scores, log_weights + np.log(step)


def _product(second: Line, fourth: Line, first: Line) -> np.ndarray:
    lines = (second, fourth, first)
    scores = np.meshgrid(*(line[0] for line in lines), indexing="ij")
    log_weight = sum(np.meshgrid(*(line[1] for line in lines), indexing="ij"))
    rule = np.stack([*scores, log_weight], axis=-1).reshape(-1, len(first[0]), 4)
    # The corners cost as much as the middle, and hold nothing.
    even = STRETCH * np.arcsinh(rule[:, 0, :2] / STRETCH)
    return rule[np.hypot(*even.T) <= np.abs(even).max() + 0.2]


def _tilted(spacing: float, radius: float) -> np.ndarray:
    """No two nodes share an r2 or an r1, so quantiles can be read whichever drives the risk."""
    along, across = quadrature.lattice(spacing, radius)
    second, log_weight = _stretched(along)
    columns = [second, np.zeros(len(along)), across, log_weight + 2 * np.log(spacing)]
    return np.column_stack(columns)[:, None].copy()


class Rules(NamedTuple):
    before: np.ndarray  # for a patient with no result after a transplant
    after: np.ndarray


def _rules(before: tuple[int, int], after: tuple[int, int, int], reach: float) -> Rules:
    """From the numbers of nodes for r2 and r1, and for r2, r4 and r1."""
    point, fewer = (np.zeros(1), np.zeros(1)), reach - 0.5
    fourth = _hermite(after[1]) if after[1] <= 5 else _trapezoid(after[1], 4.0)
    return Rules(
        _product(_trapezoid(before[0], reach), point, _hermite(before[1])),
        _product(_trapezoid(after[0], fewer), fourth, _hermite(after[2])),
    )


ROUGH = _rules((11, 5), (9, 5, 3), 4.0)  # for the search
FINE = _rules((21, 7), (13, 9, 5), 4.8)  # for the estimates and their standard errors
DENSE = _rules((61, 11), (25, 15, 7), 5.4)  # for the log-likelihood that is reported
SCAN = _rules((61, 5), (31, 5, 3), 5.4)  # to find a narrow or second peak in r2
CHECK = _rules((21, 5), (13, 5, 3), 4.8)  # FINE in r2 and otherwise SCAN, to compare with it
AWKWARD = _rules((201, 7), (41, 9, 5), 6.0)  # for the patients who have one
FORECAST = _tilted(0.48, 4.8)
PORTRAIT = _tilted(0.15, 4.5)  # for one patient's quantiles


class Derivatives(NamedTuple):
    scores: np.ndarray  # (spells, VALUES + 1) for `Parameters.values`, then for w'zeta
    by_long_run: np.ndarray  # (r,) for x'alpha
    by_table: np.ndarray


@dataclass(frozen=True, eq=False)
class Records:
    """One spell for each patient, and for a fit one more, without results, for each late entry."""

    results: np.ndarray  # (r, 3) time, time since transplant (-1 before it), marker
    x: np.ndarray  # (1 + terms, r)
    ranges: np.ndarray  # (spells, 2) of each one's results
    w: np.ndarray  # (risk terms, spells)

    @classmethod
    def of(cls, cohort: Cohort, spec: ModelSpec, design: Design, after: bool) -> Records:
        """Without `after`, each patient's results stop at their transplant."""
        since = cohort.times - cohort.transplant_time[cohort.patient]
        starts, ends = cohort.offsets[:-1], cohort.offsets[1:]
        if not after:
            ends = ends - np.bincount(cohort.patient[since > 0], minlength=len(cohort))
        since = np.where((since >= 0) & after, since, -1.0)
        return cls(
            np.column_stack([cohort.times, since, modelled(cohort, spec, spec.markers[0])]),
            np.vstack([np.ones(len(since)), design.at_results(cohort)]),
            np.column_stack([starts, ends]),
            design.risks(cohort),
        )

    @cached_property
    def after(self) -> np.ndarray:
        """(spells,) which have a result after a transplant."""
        starts, ends = self.ranges.T
        return (ends > starts) & (self.results[ends - 1, k.SINCE] >= 0)

    def unplaced(self, parameters: Parameters) -> np.ndarray:
        """The placing that covers the priors."""
        means, spreads = rough_moments(parameters.values[k.SHAPE : k.SHAPE + 4])
        return np.tile([*means, spreads[1], spreads[3], 0, 0, 1, 0], (len(self.ranges), 1))

    def likelihood(
        self,
        parameters: Parameters,
        table: Table,
        outcomes: np.ndarray,
        rules: Rules,
        placing: np.ndarray,
        moves: int = MOVES,
    ) -> tuple[np.ndarray, Derivatives]:
        """Each spell's log likelihood, and the derivatives of their signed sum.

        `outcomes` (spells, 3) holds the time, whether it is a death, and the sign. `placing` is
        moved in place.
        """
        found = self._derivatives(len(outcomes), table)
        inputs, terms = self._inputs(parameters, table, outcomes), np.empty(len(outcomes))
        kinds = self.after + 2 * placing[:, IS_AWKWARD]

        def by_table_of(spells: np.ndarray) -> np.ndarray:
            own = found._replace(by_table=np.zeros_like(found.by_table))  # the rest is by spell
            for kind, rule in enumerate((*rules, *AWKWARD)):
                if len(chosen := spells[kinds[spells] == kind]):
                    nodes = np.empty((1, *rule.shape[:2], k.COLUMNS))
                    integrate(chosen, *inputs, rule, placing, moves, *table[:3], *own, terms, nodes)
            return own.by_table

        # The parts do not depend on the number of cores, so neither does the rounding.
        parts = np.array_split(
            np.arange(len(outcomes)), 2 ** min(4, (len(outcomes) // 128).bit_length())
        )
        found.by_table[:] = sum(in_threads(by_table_of, parts))
        shapes = parameters.values[k.SHAPE : k.SHAPE + 4]
        has_effect = np.where(self.after[:, None], 1.0, [1.0, 1.0, 0.0, 0.0]) * outcomes[:, 2:]
        found.scores[:, k.SHAPE : k.SHAPE + 4] += has_effect * (
            np.log(shapes) + 1 - digamma(shapes)
        )
        return terms, found

    def nodes(
        self,
        parameters: Parameters,
        table: Table,
        alive_at: np.ndarray,
        rule: np.ndarray,
        placing: np.ndarray,
        moves: int = MOVES,
    ) -> np.ndarray:
        """(COLUMNS, n, J), for patients alive at these times. `placing` is moved in place."""
        size = len(alive_at)
        outcomes = np.column_stack([alive_at, np.zeros(size), np.ones(size)])
        nodes = np.empty((size, *rule.shape[:2], k.COLUMNS))
        inputs, unused = self._inputs(parameters, table, outcomes), self._derivatives(0, table)
        everyone, terms = np.arange(size), np.empty(size)
        integrate(everyone, *inputs, rule, placing, moves, *table[:3], *unused, terms, nodes)
        return np.moveaxis(nodes.reshape(size, -1, k.COLUMNS), 2, 0)

    def _inputs(
        self, parameters: Parameters, table: Table, outcomes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        spells = np.column_stack([outcomes * [table.scale, 1, 1], parameters.zeta @ self.w])
        results = np.column_stack([self.results, parameters.alpha @ self.x])
        return self.ranges, spells, results, parameters.values

    def _derivatives(self, spells: int, table: Table) -> Derivatives:
        scores = np.zeros((spells, k.VALUES + 1))
        return Derivatives(scores, np.zeros(len(self.results)), np.zeros(table.values.shape))
