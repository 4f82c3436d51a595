"""Where to start the transplant model's climbs.

The effects are skewed and the frailty adds r1 and r2, so each pair of signs for their scales is a
different model with an optimum of its own. The long-run level may lie on either side of the data.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np

from coxian_core import stage2
from coxian_core.numerics.optimiser import to_roots
from coxian_core.transplant import frailty_nodes as k
from coxian_core.transplant.integration import ROUGH
from coxian_core.transplant.likelihood import Summit, TransplantProblem

LEVELS = ((-0.8, 0.2), (0.0, 1.5), (0.8, 0.2))  # the long-run level's angle, and the rate
SCOUTING_CALLS = 12
# s3 and s4 are positive, as in the chapter, unless a negative one gains this much. Their signs set
# only a slight skew, and a toss-up between them would move beta3 by more than its standard error.
CLEAR_GAIN = 3.0
FIRST_REACH = 20.0  # wide, since a second phase or more patients can change the order a good deal
REACH = 1.0  # the joint fit climbs from two-stage baselines this close to the best


def one_phase_summits(problem: TransplantProblem, sample: TransplantProblem) -> list[Summit]:
    """Rough optima, best first: in the freed model, one for each pair of signs.

    The long-run level is sought on `sample`, which holds some or all of the patients.
    """
    freed = problem.layout.freed
    kinds = (
        [{"scale1": 0.7, "scale2": 0.4}, {"scale1": -0.7, "scale2": -0.4}]
        if freed
        else [{"gamma1": np.log(shape), "theta": np.log(20 * shape)} for shape in (1.0, 10.0)]
    )
    scouts = [
        sample.climb(_start(sample, angle, {"beta2": rate, **kind}), calls=SCOUTING_CALLS)
        for kind, (angle, rate) in product(kinds, LEVELS)
    ]
    leaders = within_reach([sample.climb(scout.point) for scout in ranked(scouts)[:3]])
    if not freed:
        return within_reach([problem.climb(leader.point) for leader in leaders[:2]])

    best = ranked([problem.climb(_turned(problem, leader.point)) for leader in leaders[:2]])[0]
    for symbol in ("scale3", "scale4") if problem.layout.after else ():
        other = problem.climb(_turned(problem, best.point, symbol))
        negative = problem.layout.split(problem.split(other.point)[1])[1][symbol] < 0
        if other.log_likelihood > best.log_likelihood + CLEAR_GAIN * (1 if negative else -1):
            best = other
    turns = (["scale1"], ["scale2"], ["scale1", "scale2"])
    return within_reach([best, *(problem.climb(_turned(problem, best.point, *t)) for t in turns)])


def within_reach(summits: list[Summit]) -> list[Summit]:
    """Best first, without repeats or those too far behind to be worth following."""
    kept: list[Summit] = []
    for summit in ranked(summits):
        repeat = any(np.abs(summit.point - other.point).max() < 0.1 for other in kept)
        if not kept or (
            not repeat and summit.log_likelihood > kept[0].log_likelihood - FIRST_REACH
        ):
            kept.append(summit)
    return kept


def ranked(summits: list[Summit]) -> list[Summit]:
    return sorted(summits, key=lambda summit: -summit.log_likelihood)


@dataclass(eq=False)
class Branch:
    """One of the one-phase optima, followed as phases are added.

    The search over baselines is stage 2's, with the predicted log frailty as its covariate.
    """

    problem: TransplantProblem
    summit: Summit
    survival: stage2.SurvivalProblem
    found: stage2.Search

    @classmethod
    def at(cls, problem: TransplantProblem, summit: Summit) -> Branch:
        estimates, patients = problem.natural(summit.point), len(problem.cohort)
        parameters, records = (
            problem.layout.parameters(problem.split(estimates)[1]),
            problem.records,
        )
        placing, table = summit.placing.copy(), problem.baseline(summit.point).table
        start = np.zeros(len(placing))
        records.likelihood(parameters, table, np.column_stack([start] * 3), ROUGH, placing)
        gamma, effects = parameters.values[k.GAMMA], np.exp(placing[:patients, [k.R1, k.R2]])
        features = np.vstack([-np.log(effects @ [gamma, 1 - gamma]), records.w[:, :patients]])
        spells = stage2.Spells.of(problem.cohort)
        survival = stage2.SurvivalProblem(spells, features, 0 * features)
        return cls(
            problem, summit, survival, stage2.search(survival, None, np.random.default_rng(0))
        )

    def grow(self, generator: np.random.Generator) -> None:
        """Add a phase."""
        self.found = stage2.search(self.survival, self.found, generator)
        close = self.found.optima[0].log_likelihood - REACH
        starts = [start for start in self.found.optima[:2] if start.log_likelihood > close]
        self.summit = ranked([self.problem.climb(self._joined(s.point)) for s in starts])[0]

    def _joined(self, survival_point: np.ndarray) -> np.ndarray:
        """The present marker model with stage 2's rates, kappa and zeta."""
        problem, layout = self.problem, self.problem.layout
        alpha, named, risks = layout.split(problem.split(problem.natural(self.summit.point))[1])
        rates, (kappa, *others) = np.split(self.survival.natural(survival_point), [-1 - len(risks)])
        point = problem.point(
            np.append(rates, layout.join(alpha, {**named, "kappa": kappa}, others))
        )
        return problem.with_rates(point, problem.baseline(point).rates)


def _start(problem: TransplantProblem, angle: float, given: dict[str, float]) -> np.ndarray:
    layout, times = problem.layout, problem.outcomes[:, 0] @ problem.outcomes[:, 2]
    free = dict.fromkeys(layout.symbols, 0.0)
    free |= {"scale3": 0.4, "scale4": 0.3, "residual_variance": -0.7, **given}
    level = [angle, *np.zeros(len(layout.design.terms))]
    own = layout.join(level, free, np.zeros(len(layout.design.risk_terms)))
    return np.append(to_roots(np.array(problem.events / times)), own)


def _turned(problem: TransplantProblem, point: np.ndarray, *scales: str) -> np.ndarray:
    """With these scales' signs changed, and the frailty's link started afresh."""
    roots, own = problem.split(point)
    level, free, risk = problem.layout.split(own)
    free |= {"gamma1": 0.0, "kappa": 0.0, **{symbol: -free[symbol] for symbol in scales}}
    return np.append(roots, problem.layout.join(level, free, risk))
