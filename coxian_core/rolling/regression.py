"""The rolling method's stage 2: a Coxian regression on overlapping spells, with a ridge.

Time is in spans and terms are standardised. Spells are weighted so that each event counts once,
however many of them it ends, and every measure of error is clustered by patient.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from coxian_core.numerics.optimiser import minimise, to_rates, to_roots
from coxian_core.orders import canonical
from coxian_core.phase_type import starts
from coxian_core.phase_type.coxian import Coxian
from coxian_core.phase_type.likelihood import FASTEST
from coxian_core.rolling import likelihood
from coxian_core.rolling.predictors import Predictors
from coxian_core.rolling.spells import Spells, even_shares

STRENGTHS = 4.0 ** np.arange(5, -2, -1)  # of the ridge on the extra terms
OCCAM = 0.3  # the weight of the marginal likelihood, which steadies the choice in small cohorts
ROUNDS = 4  # in which each marker's strength moves from the common one
COMMON_WEIGHT = 0.02  # of that one, in effective parameters
ROOT_PENALTY = 0.05  # keeps a rate that the data do not fix from running away
ROUGH_SPELLS = 4000  # of those that end in the event, and of the rest, where a sample will do
STEP = 1e-5  # of finite differences


@dataclass(frozen=True, eq=False)
class Solution:
    """Its point is the roots of the rates, then the coefficients of a, of c and of d."""

    point: np.ndarray
    log_likelihood: float
    held_out: float  # of each patient under a fit to the others, to first order
    covariance: np.ndarray
    freedom: float  # the effective number of parameters
    converged: bool


class Regression:
    def __init__(
        self, spells: Spells, reach: float, died: np.ndarray, parts: Sequence[np.ndarray]
    ) -> None:
        """`parts` are the terms of a, of c and of d."""
        self.terms, self.reach = Predictors(parts), reach / spells.span
        self.events, length = spells.patients_in(died), spells.length / spells.span
        endings = spells.weight * died @ likelihood.final_emphasis(length, self.reach)
        self.spells = np.array(
            [spells.start / spells.span, length, died, spells.weight * self.events / endings]
        )
        opens = np.diff(spells.patient, prepend=-1) > 0
        self.firsts, self.owner = np.flatnonzero(opens), np.cumsum(opens) - 1
        self.crude_rate = self.events / self._one_phase(np.zeros((3, len(died))))[1][0, 0].sum()

    def one_phase(self, fixed: np.ndarray, extra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The point, and the penalties `fixed + strengths @ extra`, with a strength a marker.

        Their common strength is a mean on the log scale, weighted by how well each does on patients
        left out in turn. A mean moves smoothly with the data, where a winner would jump.
        """
        level, *rest = self.terms.parts
        terms = Predictors([np.vstack([np.ones(len(self.owner)), level]), *rest])
        fixed, extra = np.append(1e-9, fixed), np.pad(extra, ((0, 0), (1, 0)))
        point, scores, points = np.append(-np.log(self.crude_rate), 0 * fixed[1:]), [], []
        strengths = STRENGTHS if extra.any() else STRENGTHS[:1]
        for strength in strengths:
            penalties = fixed + strength * extra.sum(axis=0)
            point, found, hessian = self._newton(terms, penalties, point, 1e-3)
            moved = point - terms.scores(found[1:], self.firsts) @ np.linalg.inv(hessian)
            held_out = self._one_phase(terms.own_clocks(moved, self.owner))[0][0].sum()
            evidence = (
                np.log(penalties).sum() - np.linalg.slogdet(hessian)[1] - penalties @ point**2
            )
            scores.append(
                np.nan_to_num(held_out, nan=-1e300, neginf=-1e300)
                + OCCAM * (found[0].sum() + evidence / 2)
            )
            points.append(point)
        weights = np.exp(scores - np.max(scores))
        weights /= weights.sum()
        common, point = np.exp(weights @ np.log(strengths)), weights @ points
        penalties = fixed + common * extra.sum(axis=0)
        # MacKay's update, with the sandwich for the information. Under one strength for all,
        # markers that say little would shrink away the trend of one that says much.
        for _ in range(ROUNDS if len(extra) > 1 else 0):
            point, found, hessian = self._newton(terms, penalties, point, 1e-3)
            each = terms.scores(found[1:], self.firsts)
            freedom = (extra > 0) @ np.diag(np.linalg.solve(hessian, each.T @ each))
            own = (freedom + COMMON_WEIGHT) / (extra @ point**2 + COMMON_WEIGHT / common)
            penalties = fixed + own.clip(STRENGTHS[-1], STRENGTHS[0]) @ extra
        point = self._newton(terms, penalties, point, 1e-10)[0]
        return np.append(to_roots(np.exp(-point[0])), point[1:]), penalties[1:]

    def grown(self, smaller: Solution, penalties: np.ndarray) -> np.ndarray:
        """The best point with one phase more: a brief one in front, with a high or a low hazard."""
        baseline, coefficients = self.split(smaller.point)
        same = starts.same_with_extra_phase(baseline)
        brief, usual = 8.0 * baseline.phases**2, self.crude_rate
        fronts = [
            np.concatenate(
                [[factor * usual], baseline.exit_rates, [brief], baseline.progression_rates]
            )
            for factor in (3.0, 0.2)
        ]
        points = [np.append(to_roots(rates.clip(0.02 * usual)), coefficients) for rates in fronts]
        rough, unchanged = self._rough, np.append(to_roots(same), coefficients)
        ends = [rough.climb(point, penalties) for point in points]
        start = min(ends, key=lambda end: rough._objective(end, penalties)[0])
        # A rate that the sample put at zero would have no slope to bring it back.
        start[: len(same)] = np.abs(start[: len(same)]).clip(0.1)
        best = self.finish(start, penalties)
        better = self._objective(best, penalties)[0] < self._objective(unchanged, penalties)[0]
        return best if better else self.finish(unchanged, penalties)

    def finish(self, start: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """Climb to full precision, in canonical order."""

        def in_order(point: np.ndarray) -> np.ndarray:
            baseline, coefficients = self.split(point)
            roots = to_roots(canonical(baseline).rates).clip(max=FASTEST - 1e-3)
            return np.append(np.where(roots < 1e-3, 0.0, roots), coefficients)

        start = in_order(start)
        inverse = _inverse(self._rough._derivatives(start, penalties)[2], 1.0)[0]
        return in_order(self._minimum(start, penalties, inverse, 1e-9))

    def climb(self, start: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """Roughly, from far away."""
        size = len(start) - len(penalties)
        # At the one rate that accounts for every event.
        bends = self._one_phase(self.terms.clocks(start[size:]))[1]
        curvature = self.terms.curvature(bends) * self.events / bends[0, 0].sum()
        inverse = np.eye(len(start)) / max(self.events, 10)
        inverse[size:, size:] = np.linalg.inv(curvature + np.diag(penalties))
        return self._minimum(start, penalties, inverse, 1e-2)

    def solution(self, point: np.ndarray, penalties: np.ndarray) -> Solution:
        """Its covariance is the sandwich, widened for the bias that the ridge adds."""
        found, by_root, hessian = self._derivatives(point, penalties)
        ridge, (inverse, least) = _ridge(point, penalties), _inverse(hessian, 1e-2)
        root_scores = np.add.reduceat(by_root, self.firsts, axis=1).T
        scores = np.hstack(
            [root_scores - root_scores.mean(axis=0), self.terms.scores(found[1:], self.firsts)]
        )
        meat, slope = scores.T @ scores, self._objective(point, penalties)[1]
        value = float(found[0].sum())
        return Solution(
            point=point,
            log_likelihood=value,
            held_out=value - float(np.vdot(inverse, meat)),
            covariance=inverse @ (meat + np.diag(ridge)) @ inverse,
            freedom=float(len(point) - np.diag(inverse) @ ridge),
            converged=bool(slope @ inverse @ slope < 1e-2 and least > -0.1),
        )

    def split(self, point: np.ndarray) -> tuple[Coxian, np.ndarray]:
        size = len(point) - self.terms.size
        return Coxian.from_rates(to_rates(point[:size])), point[size:]

    @cached_property
    def _rough(self) -> Regression:
        """On a sample of the spells. It can find a way up, and has no patients to score."""
        kept, weight = even_shares(self.spells[likelihood.DIED] > 0, ROUGH_SPELLS)
        rough = copy(self)
        rough.terms = Predictors([part.compress(kept, axis=1) for part in self.terms.parts])
        rough.spells = self.spells.compress(kept, axis=1)
        rough.spells[likelihood.WEIGHT] *= weight[kept]
        return rough

    def _minimum(
        self, start: np.ndarray, penalties: np.ndarray, inverse: np.ndarray, tolerance: float
    ) -> np.ndarray:
        objective = partial(self._objective, penalties=penalties)
        return minimise(objective, start, inverse, tolerance, 400).point

    def _derivatives(
        self, point: np.ndarray, penalties: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each spell's terms (4, m), its slopes for the roots, and the penalised curvature."""
        size = len(point) - len(penalties)
        roots, clocks = point[:size], self.terms.clocks(point[size:])

        def spell_terms(roots: np.ndarray, clocks: np.ndarray) -> np.ndarray:
            found, by_rate = likelihood.any_phases(self.spells, self.reach, to_rates(roots), clocks)
            return np.append(found, by_rate * np.sinh(2 * roots))

        def rows(flat: np.ndarray) -> np.ndarray:
            return flat[:-size].reshape(4, -1)

        centre = spell_terms(roots, clocks)
        bends = [
            rows(centre - spell_terms(roots, clocks + e[:, None]))[1:] / STEP
            for e in STEP * np.eye(3)
        ]
        by_root = [
            (spell_terms(roots + e, clocks) - spell_terms(roots - e, clocks)) / (2 * STEP)
            for e in STEP * np.eye(size)
        ]
        hessian = np.empty((len(point), len(point)))
        hessian[size:, size:] = self.terms.curvature(np.array(bends))
        hessian[:size] = [-np.append(d[-size:], self.terms.gradient(rows(d)[1:])) for d in by_root]
        hessian[size:, :size] = hessian[:size, size:].T
        hessian = (hessian + hessian.T) / 2 + np.diag(_ridge(point, penalties))
        return rows(centre), np.array([rows(d)[0] for d in by_root]), hessian

    def _one_phase(self, clocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return likelihood.one_phase(self.spells, self.reach, clocks)

    def _objective(self, point: np.ndarray, penalties: np.ndarray) -> tuple[float, np.ndarray]:
        roots, coefficients = np.split(point, [len(point) - len(penalties)])
        if not np.abs(roots).max() < FASTEST:
            return np.inf, point
        found, by_rate = likelihood.any_phases(
            self.spells, self.reach, to_rates(roots), self.terms.clocks(coefficients)
        )
        pull = _ridge(point, penalties) * point
        gradient = np.append(by_rate * np.sinh(2 * roots), self.terms.gradient(found[1:]))
        return pull @ point / 2 - found[0].sum(), pull - gradient

    def _newton(
        self, terms: Predictors, penalties: np.ndarray, point: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The one-phase optimum, its spells' terms and its penalised curvature."""

        def evaluate(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            found, bends = self._one_phase(terms.clocks(point))
            return found[0].sum() - penalties @ point**2 / 2, found, bends

        value, found, bends = evaluate(point)
        for _ in range(100):
            hessian = terms.curvature(bends) + np.diag(penalties)
            gradient = terms.gradient(found[1:]) - penalties * point
            step = np.linalg.solve(hessian, gradient)
            if gradient @ step < tolerance:
                break
            while not (tried := evaluate(point + step))[0] >= value and np.abs(step).max() > 1e-12:
                step /= 2
            point, (value, found, bends) = point + step, tried
        return point, found, hessian


def _ridge(point: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """With that of the roots."""
    size = len(point) - len(penalties)
    return np.append(np.full(size, ROOT_PENALTY * (size > 1)), penalties)


def _inverse(hessian: np.ndarray, floor: float) -> tuple[np.ndarray, float]:
    """As if it curved up by `floor` or more in every direction; and its least curvature."""
    strengths, directions = np.linalg.eigh(hessian)
    return directions / np.abs(strengths).clip(floor) @ directions.T, float(strengths[0])
