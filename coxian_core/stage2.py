"""Stage 2: the Coxian regression on each patient's predicted deviations."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.numerics.optimiser import to_rates, to_roots
from coxian_core.orders import canonical
from coxian_core.phase_type import likelihood as kernels
from coxian_core.phase_type import starts
from coxian_core.phase_type.coxian import Coxian

AGREEMENT = 0.01  # starts this close in log-likelihood found the same optimum
SEARCHED_SPELLS = 3000  # a larger cohort's random starts are first narrowed down on a sample
ROUGH, FINE = 2, 6  # fineness of the table while searching and while finishing


@dataclass(frozen=True, eq=False)
class Spells:
    """One row for each patient's end of follow-up, and one with sign -1 for each late entry."""

    patient: np.ndarray
    times: np.ndarray
    died: np.ndarray
    signs: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort) -> Spells:
        at_risk = cohort.follow_up > cohort.entry
        ends, late = np.flatnonzero(at_risk), np.flatnonzero(at_risk & (cohort.entry > 0))
        return cls(
            patient=np.concatenate([ends, late]),
            times=np.concatenate([cohort.follow_up[ends], cohort.entry[late]]),
            died=np.concatenate([cohort.event[ends], np.zeros(len(late))]),
            signs=np.repeat([1.0, -1.0], [len(ends), len(late)]),
        )


@dataclass(frozen=True, eq=False)
class Optimum:
    point: np.ndarray  # roots of the rates, then the coefficients in the problem's basis
    log_likelihood: float  # in the problem's unit of time


@dataclass(frozen=True, eq=False)
class Search:
    """The distinct optima found for one number of phases, best first."""

    optima: list[Optimum]
    starts: int
    starts_agreed: int


class SurvivalProblem:
    """The likelihood in the optimiser's terms, which no unit of time or of a marker changes.

    Time is divided by the mean follow-up, the features of a are centred, and the coefficients are
    turned to be uncorrelated with unit scale. A coefficient whose feature is zero stays zero.
    """

    def __init__(
        self, spells: Spells, level: np.ndarray, drift: np.ndarray, published: bool = False
    ) -> None:
        """a = coefficients @ level and c = coefficients @ drift; both are (k, patients)."""
        self.spells, self.published = spells, published
        self.events = int(spells.died.sum())
        self.time_scale = float(spells.times[spells.signs > 0].mean())
        self.centres = level.mean(axis=1)
        levels = (level - self.centres[:, None])[:, spells.patient]
        turns = drift[:, spells.patient] * spells.times
        effects = levels + turns / 2
        sizes = np.sqrt((effects**2).mean(axis=1))
        self.free = sizes > 1e-12 * np.abs(self.centres)
        unit = effects[self.free] / sizes[self.free, None]
        correlation = unit @ unit.T / unit.shape[1] + 0.01 * np.eye(len(unit))
        self.basis = np.zeros((len(level), len(unit)))
        self.basis[self.free] = np.linalg.inv(np.linalg.cholesky(correlation)).T
        self.basis[self.free] /= sizes[self.free, None]
        self.rows = np.column_stack(
            [
                spells.times / self.time_scale,
                spells.died,
                spells.signs,
                levels.T @ self.basis,
                turns.T @ self.basis,
            ]
        ).copy(order="C")

    @property
    def coefficient_count(self) -> int:
        return self.basis.shape[1]

    def split(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The roots of the rates, and the coefficients in the basis."""
        size = len(point) - self.coefficient_count
        return point[:size], point[size:]

    def natural(self, point: np.ndarray) -> np.ndarray:
        """Rates and coefficients in the cohort's own units, with nothing centred."""
        roots, turned = self.split(point)
        coefficients = self.basis @ turned
        speed = np.exp(coefficients @ self.centres) / self.time_scale
        return np.concatenate([to_rates(roots) * speed, coefficients])

    def point(self, baseline: Coxian, coefficients: np.ndarray) -> np.ndarray:
        """The inverse of `natural`."""
        turned = np.linalg.solve(self.basis[self.free], coefficients[self.free])
        speed = np.exp(self.basis @ turned @ self.centres) / self.time_scale
        return np.concatenate([to_roots(baseline.rates / speed), turned])

    def baseline(self, point: np.ndarray) -> Coxian:
        """In the optimiser's unit of time."""
        return Coxian.from_rates(to_rates(self.split(point)[0]))

    def with_rates(self, point: np.ndarray, rates: np.ndarray) -> np.ndarray:
        roots = to_roots(rates).clip(max=kernels.FASTEST - 1e-3)
        return np.concatenate([roots, self.split(point)[1]])

    def in_order(self, point: np.ndarray) -> np.ndarray:
        """The same distribution with its phases in canonical order."""
        return self.with_rates(point, canonical(self.baseline(point)).rates)

    def objective(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood and its gradient."""
        return kernels.negative_log_likelihood(point, self.rows, self.published, FINE)

    def climb(
        self, start: np.ndarray, rows: np.ndarray, fineness: int, tolerance: float
    ) -> Optimum:
        inverse = np.eye(len(start)) * (2.0 / max(1.0, rows[:, kernels.DIED].sum()))
        value, point = kernels.climb(
            start.copy(), inverse, rows, self.published, fineness, tolerance, 1500
        )
        if fineness < FINE and value > -np.inf:  # a rough table can flatter a point
            value = -kernels.negative_log_likelihood(point, rows, self.published, FINE - 1)[0]
        return Optimum(point, value)

    def finish(self, start: np.ndarray) -> Optimum:
        """Climb to full precision, in canonical order."""
        found = self.climb(self.in_order(start), self.rows, FINE, 1e-10)
        return Optimum(self.in_order(found.point), found.log_likelihood)

    def event_clocks(self, point: np.ndarray) -> np.ndarray:
        """Roughly where on the baseline's clock the events fall."""
        deaths, turned = self.rows[self.spells.died > 0], self.split(point)[1]
        effect = deaths[:, kernels.FEATURES :] @ np.concatenate([turned, turned / 2])
        return deaths[:, kernels.TIME] * np.exp(-effect.clip(-20, 20))


def search(
    problem: SurvivalProblem, smaller: Search | None, generator: np.random.Generator
) -> Search:
    """Fit one phase more than `smaller`, from its best optima and from random points."""
    if smaller is None:
        rate = problem.events / (problem.rows[:, kernels.TIME] @ problem.spells.signs)
        start = np.append(to_roots(np.array(rate)), np.zeros(problem.coefficient_count))
        return Search([problem.finish(start)], 1, 1)

    best = smaller.optima[0].point
    clocks = problem.event_clocks(best)
    phases = problem.baseline(best).phases + 1
    scattered = random_points(problem, best, phases, 12 * phases, generator)
    large = len(problem.rows) > SEARCHED_SPELLS
    if large:
        sample = _sample(problem, generator)
        scouts = distinct([problem.climb(point, sample, ROUGH, 1e-3) for point in scattered])
        scattered = [found.point for found in scouts[:5]]
    warm = [
        problem.with_rates(optimum.point, rates)
        for optimum in smaller.optima[: 1 if large else 2]
        for rates in starts.grown(problem.baseline(optimum.point), clocks)
    ]
    return best_of(problem, warm + scattered, at_least=extended(problem, best))


def extended(problem: SurvivalProblem, point: np.ndarray) -> np.ndarray:
    """The same model written with one phase more."""
    return problem.with_rates(point, starts.same_with_extra_phase(problem.baseline(point)))


def random_points(
    problem: SurvivalProblem,
    near: np.ndarray,
    phases: int,
    count: int,
    generator: np.random.Generator,
) -> list[np.ndarray]:
    """Random rates, beside the coefficients of `near`."""
    hazard = problem.events / (problem.rows[:, kernels.TIME] @ problem.spells.signs)
    rates = starts.scattered(phases, count, problem.event_clocks(near), hazard, generator)
    return [problem.with_rates(near, row) for row in rates]


def best_of(problem: SurvivalProblem, points: list[np.ndarray], at_least: np.ndarray) -> Search:
    """Climb from every point roughly, then finish the best. The result is as good as `at_least`."""
    climbs = [problem.climb(point, problem.rows, ROUGH, 1e-4) for point in points]
    leaders = distinct(climbs)[:5]
    close = leaders[0].log_likelihood - 0.1
    optima = [problem.finish(o.point) if o.log_likelihood > close else o for o in leaders]
    best = max(found.log_likelihood for found in optima)
    if best < -problem.objective(at_least)[0]:
        optima.append(problem.finish(at_least))
    agreed = sum(found.log_likelihood > best - AGREEMENT for found in climbs)
    return Search(distinct(optima), len(points), max(1, agreed))


def distinct(optima: list[Optimum]) -> list[Optimum]:
    """Best first, with one of each group that agrees."""
    kept: list[Optimum] = []
    for found in sorted(optima, key=lambda found: -found.log_likelihood):
        if not kept or -np.inf < found.log_likelihood < kept[-1].log_likelihood - AGREEMENT:
            kept.append(found)
    return kept


def _sample(problem: SurvivalProblem, generator: np.random.Generator) -> np.ndarray:
    """The spells of a random set of patients."""
    patient = problem.spells.patient
    share = max(SEARCHED_SPELLS / len(patient), 500 / problem.events)
    return problem.rows[(generator.random(patient.max() + 1) < share)[patient]]
