"""The two-stage and joint fits of a cohort, from first check to fitted model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from coxian_core import stage2
from coxian_core.candidates import (
    NOT_CONVERGED,
    Candidate,
    Unsound,
    candidate_at,
    grow_phases,
    most_phases,
)
from coxian_core.causes import competing_models
from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design, refuse_collinear
from coxian_core.data.scope import Scope
from coxian_core.data.spec import MOST_JOINED_MARKERS, ModelSpec, Progress, no_progress
from coxian_core.errors import InputError
from coxian_core.linear.joint import JointOptimum, JointProblem
from coxian_core.linear.links import Link
from coxian_core.linear.marker_fit import fit_products
from coxian_core.linear.mixed import MarkerModel, Posterior
from coxian_core.linear.model import History, LinearModel
from coxian_core.numerics.optimiser import Objective

JOINT_REACH = 3.0  # a joint fit climbs from two-stage optima this close to the best
LOG_RANGE = 16.0  # the log of a factor that no sound rate or density reaches
REFIT_STARTS = 2  # random starts for each phase after the first, beside the original estimates

PUBLISHED_NOTE = (
    "The published link repeats the paper's equation 22, which is not a true density and "
    "underestimates the effect of the trend. Use it only to reproduce published fits, and do not "
    "compare its AIC with another link's."
)


class Analysis:
    """Stage 1, and the survival problem that it sets, for a cohort as `eligible` leaves it."""

    def __init__(self, cohort: Cohort, spec: ModelSpec) -> None:
        if len(spec.markers) > MOST_JOINED_MARKERS:
            raise InputError(
                f"The {spec.method} method takes up to {MOST_JOINED_MARKERS} markers, as it "
                "estimates the covariance of every pair. Choose fewer, or use the rolling method."
            )
        self.spec, self.design = spec, Design.learn(cohort, spec)
        link = Link.of(spec, self.design)
        most_phases(int(cohort.event.sum()), len(link.terms))
        if link.reads_values:
            _refuse_changing_covariates(cohort, self.design)
        self.history = History.of(cohort, spec, self.design, centred=True)
        refuse_collinear(self.history.w @ self.history.w.T, self.design.risk_terms)
        self.markers = fit_products(self.history.products, spec, self.design)
        fixed, x, w = self.markers.model.fixed_effects, self.history.x, self.history.w
        self.centres: tuple[float, ...] = ()
        if link.reads_values:
            values = link.features(self.markers.deviations.T, fixed, x, w)[: 2 * len(fixed) : 2]
            self.centres = tuple(values.mean(axis=1).tolist())
        self.link = Link.of(spec, self.design, self.centres)
        self.features = self.link.features(self.markers.deviations.T, fixed, x, w)
        self.turn_to(cohort)

    def turn_to(self, cohort: Cohort) -> None:
        """Set the survival problem of the cohort's event."""
        self.size = len(cohort), int(cohort.event.sum())
        level, drift = self.link.selector @ self.features
        self.survival = stage2.SurvivalProblem(
            stage2.Spells.of(cohort), level, drift, not self.link.has_a_clock
        )
        self.joint = JointProblem(self.history, self.link, self.markers, self.survival)

    def two_stage_candidate(self, found: stage2.Search) -> Candidate:
        """Its covariance is stage 2's and beta's, side by side; D and sigma^2 count as known."""
        markers, survival = self.markers, self.survival
        candidate = self._candidate(
            found.optima[0].point, survival.objective, survival.natural, found
        )
        estimates = np.append(candidate.estimates, markers.model.vector)
        first, covariance = len(candidate.estimates), np.zeros((len(estimates), len(estimates)))
        fixed = slice(first, first + len(markers.fixed_covariance))
        covariance[:first, :first] = candidate.covariance
        covariance[fixed, fixed] = markers.fixed_covariance
        return replace(
            candidate,
            estimates=estimates,
            covariance=covariance,
            converged=candidate.converged and markers.converged,
            marker_log_likelihoods=self._each_marker(markers.model),
        )

    def joint_candidate(
        self, found: stage2.Search, smaller: JointOptimum | None
    ) -> tuple[Candidate, JointOptimum]:
        joint = self.joint
        survival, marker = joint.split(smaller.point) if smaller else (None, joint.marker_start)
        close = found.optima[0].log_likelihood - JOINT_REACH
        starts = [start for start in found.optima[:3] if start.log_likelihood > close]
        ridges = smaller.ridges if smaller else joint.ridges(found.optima[0].point)
        climbs = [joint.climb(np.append(start.point, marker), ridges) for start in starts]
        best = max(climbs, key=lambda climb: climb.log_likelihood)
        if smaller and survival is not None and best.log_likelihood < smaller.log_likelihood:
            while len(survival) < len(found.optima[0].point):  # a size between may have failed
                survival = stage2.extended(self.survival, survival)
            same = replace(smaller, point=np.append(survival, marker))
            best = joint.climb(same.point, ridges)
            if best.log_likelihood < same.log_likelihood - stage2.AGREEMENT:  # it met a new ridge
                best = same
        if best.log_likelihood > self.markers.log_likelihood + LOG_RANGE * self.size[1]:
            raise Unsound  # no density is that high: the climb has exploited the quadrature
        candidate = self._candidate(
            best.point,
            best.ridges.holding(joint.objective(best.nodes)),
            lambda point: joint.natural(best.ridges.levelled(point)),
            found,
        )
        if candidate.converged and not best.confirmed:
            cautions = (NOT_CONVERGED, *candidate.cautions)
            candidate = replace(candidate, converged=False, cautions=cautions)
        if best.ridges.held.any():
            candidate = self._with_held(candidate, best.ridges.undetermined)
        vector = candidate.estimates[-len(self.markers.model.vector) :]
        each = self._each_marker(MarkerModel.from_vector(vector, len(self.spec.markers)))
        return replace(candidate, marker_log_likelihoods=each), best

    def _candidate(
        self,
        point: np.ndarray,
        objective: Objective,
        natural: Callable[[np.ndarray], np.ndarray],
        found: stage2.Search,
    ) -> Candidate:
        survival_point = found.optima[0].point
        return candidate_at(
            point,
            objective,
            natural,
            phases=self.survival.baseline(survival_point).phases,
            cohort_size=self.size,
            time_scale=self.survival.time_scale,
            survival_parameters=len(survival_point),
            starts=(found.starts, found.starts_agreed),
        )

    def _with_held(self, candidate: Candidate, places: np.ndarray) -> Candidate:
        """With a caution, and no standard errors, for coefficients that a held ridge touches."""
        names = ", ".join(f"'{self.link.terms[place]}'" for place in places)
        caution = (
            f"The results cannot tell patients apart in {names} well enough to estimate "
            + (
                "its effect, which is"
                if len(places) == 1
                else "each effect, so what they cannot separate is"
            )
            + " held at zero. A marker may repeat another, or have no trend of its own."
        )
        loose = {*candidate.undetermined, *(2 * candidate.phases - 1 + places).tolist()}
        cautions = (*candidate.cautions, caution)
        return replace(candidate, undetermined=tuple(sorted(loose)), cautions=cautions)

    def _each_marker(self, model: MarkerModel) -> tuple[float, ...]:
        return tuple(
            Posterior.under(model.only(k), self.history.products.only(k)).log_likelihood
            for k in range(len(self.spec.markers))
        )


def fit(cohort: Cohort, spec: ModelSpec, progress: Progress) -> LinearModel:
    """Of a cohort as `eligible` leaves it."""
    progress(0.0, "Fitting the mixed model")
    analysis = Analysis(cohort, spec)
    generator = np.random.default_rng(spec.seed)

    def fit_cause(own: Cohort, sizes: ModelSpec, report: Progress) -> LinearModel:
        found: stage2.Search | None = None
        smaller: JointOptimum | None = None
        scope = Scope.of(own, spec)

        def model_of(candidates: tuple[Candidate, ...], phases: int) -> LinearModel:
            described = analysis.design, scope, candidates, phases
            return LinearModel(spec, cohort.time_unit, *described, centres=analysis.centres)

        def fit_next(phases: int) -> Candidate:
            nonlocal found, smaller
            found = stage2.search(analysis.survival, found, generator)
            if spec.method == "two-stage":
                return analysis.two_stage_candidate(found)
            candidate, smaller = analysis.joint_candidate(found, smaller)
            if abs(model_of((candidate,), candidate.phases).average_clock[0]) > LOG_RANGE:
                raise Unsound
            return candidate

        coefficients = analysis.survival.coefficient_count
        return model_of(*grow_phases(fit_next, sizes, analysis.size[1], coefficients, report))

    def fit_competing(own: Cohort, sizes: ModelSpec) -> LinearModel:
        analysis.turn_to(own)
        return fit_cause(own, sizes, no_progress)

    notes = analysis.markers.cautions + (PUBLISHED_NOTE,) * (not analysis.link.has_a_clock)
    if not analysis.markers.converged:
        notes += ("The mixed model did not converge. Try fewer covariates, or no slope.",)
    model = replace(fit_cause(cohort, spec, progress), notes=notes)
    if spec.method == "joint":
        return model
    competing, more = competing_models(model, cohort, len(analysis.link.terms), fit_competing)
    return replace(model, competing=competing, notes=notes + more)


def refit(model: LinearModel, cohort: Cohort, spec: ModelSpec, seed: int) -> LinearModel:
    """From the model's own estimates, with as many phases."""
    analysis = Analysis(cohort, spec)
    survival, generator = analysis.survival, np.random.default_rng(seed)
    known = dict(zip(model.link.terms, model.coefficients.tolist(), strict=True))
    coefficients = np.array([known.get(term, 0.0) for term in analysis.link.terms])
    start = survival.point(model.average_baseline, coefficients)
    rates = survival.baseline(start).rates
    points = [survival.with_rates(start, rates.clip(1e-3 * rates.min(where=rates > 0, initial=1)))]
    count = REFIT_STARTS * (model.phases - 1)
    points += stage2.random_points(survival, start, model.phases, count, generator)
    found = stage2.best_of(survival, points, at_least=points[0])
    if spec.method == "two-stage":
        candidate = analysis.two_stage_candidate(found)
    else:
        candidate = analysis.joint_candidate(replace(found, optima=found.optima[:1]), None)[0]
    return replace(model, design=analysis.design, candidates=(candidate,), centres=analysis.centres)


def _refuse_changing_covariates(cohort: Cohort, design: Design) -> None:
    changes = (design.plain(cohort) != design.at_baseline(cohort)[:, cohort.patient]).any(1)
    if changes.any():
        raise InputError(
            f"The value link needs covariates that stay the same, but "
            f"'{design.terms[changes.argmax()]}' changes between visits. "
            "Leave it out, or choose another link."
        )
