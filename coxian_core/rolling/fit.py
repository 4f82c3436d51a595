"""The rolling fit of a cohort, from first check to fitted model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from coxian_core.agreement import agreement
from coxian_core.candidates import (
    NOT_CONVERGED,
    Candidate,
    Unsound,
    few_events,
    most_phases,
    supported_phases,
)
from coxian_core.causes import competing_models
from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design, refuse_collinear
from coxian_core.data.empirical import smooth_hazard
from coxian_core.data.scope import Scope, reached_by_enough
from coxian_core.data.spec import ModelSpec, Progress
from coxian_core.errors import InputError
from coxian_core.numerics.optimiser import to_roots
from coxian_core.rolling import terms
from coxian_core.rolling.course import Series
from coxian_core.rolling.course_fit import fit_course
from coxian_core.rolling.model import HAZARD_POINTS, RollingModel
from coxian_core.rolling.regression import Regression, Solution
from coxian_core.rolling.spells import LANDMARKS, REACH, Spells

# The ridge on standardised coefficients. The data choose its strength on the extra terms.
MAIN_PENALTY, TIME_PENALTY = 2.0, 0.1
DRIFT_SHARE, SETTLING_SHARE = 0.5, 2.0  # of the penalties in a, for c and for the main terms of d
CLEAR_GAIN = 4.0  # in held-out log-likelihood, for one phase more to be chosen
FEWEST_EVENTS = 3  # that end a spell
FEWEST_TYPICAL = 10  # patients near a landmark, for their mean to be kept
MOST_SEARCHED_TERMS = 120  # with more, the phases are not searched unless asked for


class Analysis:
    """Stage 1, and the spells with their terms, for a cohort as `eligible` leaves it."""

    def __init__(self, cohort: Cohort, spec: ModelSpec) -> None:
        most_phases(int(cohort.event.sum()), 1)
        self.spec, design = spec, Design.learn(cohort, spec)
        x, w = design.at_results(cohort), design.risks(cohort)
        refuse_collinear(w @ w.T, design.risk_terms)
        fits = [fit_course(n, Series.of(cohort, spec, n, x), design.terms) for n in spec.markers]
        courses, scope = tuple(course for course, _ in fits), Scope.of(cohort, spec)
        self.spells = spells = Spells.of(cohort, scope.support or 0.0)
        if spells.patients_in(spells.ending_in(cohort.event)) < FEWEST_EVENTS:
            raise InputError(
                "There are too few events after a patient's first result. Check that results and "
                "follow-up count from the same start."
            )
        found = terms.readings(
            courses, cohort, spec, design, spells.patient, spells.start, spells.known_until
        )
        frame = terms.Frame.learn(found, spells.start, spells.span)
        values = frame.terms(found, w[:, spells.patient], spells.start)
        self.means, self.sizes = values.mean(axis=1), terms.sizes(values, frame, courses, design)
        self.standard = (values - self.means[:, None]) / self.sizes[:, None]
        self.drifting = terms.drifting(spec, design)
        notes = tuple(
            f"The course of {name} did not settle. Check its values, or try the log scale."
            for name, (_, settled) in zip(spec.markers, fits, strict=True)
            if not settled
        )
        times, typical = _typical(values - self.means[:, None], spells)
        self.blank = RollingModel(
            spec,
            cohort.time_unit,
            design,
            scope,
            (),
            0,
            notes,
            courses=courses,
            frame=frame,
            stay=reached_by_enough(cohort.follow_up - cohort.joins),
            means=self.means,
            typical_times=times,
            typical=typical,
            cohort_hazard=_cohort_hazard(cohort),
        )

    def regression(self, cohort: Cohort) -> Regression:
        died = self.spells.ending_in(cohort.event)
        if self.spells.patients_in(died) < FEWEST_EVENTS:
            raise Unsound
        changing = np.vstack([self.standard[self.drifting], np.ones(len(died))])
        parts = [self.standard, changing * (2 / REACH), changing]
        return Regression(self.spells, self.blank.reach, died, parts)

    def penalties(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each coefficient: the fixed part, and (K, size) its share of a marker's strength."""
        shares = [term.penalty for term in terms.MARKER_TERMS]
        extra = np.kron(np.eye(len(self.spec.markers)), shares)
        extra = np.pad(extra, ((0, 0), (0, len(self.means) - extra.shape[1])))
        fixed = np.where(extra.any(axis=0), 0.0, MAIN_PENALTY)
        fixed[-len(terms.TIME_TERMS) :] = TIME_PENALTY
        main = fixed[self.drifting]
        changing = [
            np.append(share * main, TIME_PENALTY) for share in (DRIFT_SHARE, SETTLING_SHARE)
        ]
        shrunk = np.pad(DRIFT_SHARE * extra[:, self.drifting], ((0, 0), (0, 1)))
        return np.concatenate([fixed, *changing]), np.hstack([extra, shrunk, shrunk])

    def candidate(self, problem: Regression, found: Solution) -> Candidate:
        """In the cohort's own units."""
        (baseline, coefficients), span = problem.split(found.point), self.spells.span
        changing = np.append(self.sizes[self.drifting], 1.0)
        units = 1 / np.concatenate([self.sizes, changing * span * REACH / 2, changing])
        slopes = np.append(np.sinh(2 * found.point[: len(baseline.rates)]) / span, units)
        cautions = [] if found.converged else [NOT_CONVERGED]
        main = 1 + len(self.spec.markers) + len(self.blank.design.risk_terms)
        cautions += few_events(problem.events, main, "main survival")
        shift = problem.events * float(np.log(span))
        return Candidate(
            phases=baseline.phases,
            estimates=np.append(baseline.rates / span, coefficients * units),
            parameter_count=round(found.freedom),
            log_likelihood=found.log_likelihood - shift,
            held_out=found.held_out - shift,
            patients=self.blank.scope.patients,
            covariance=_rounded(found.covariance * np.outer(slopes, slopes)),
            converged=found.converged,
            starts=1,
            starts_agreed=1,
            cautions=tuple(cautions),
            marker_log_likelihoods=tuple(course.log_likelihood for course in self.blank.courses),
        )

    def fit_cause(self, cohort: Cohort, sizes: ModelSpec) -> RollingModel:
        """One phase more is tried for as long as the last one earned its place."""
        problem = self.regression(cohort)
        last = supported_phases(sizes, problem.events, 0)
        if not sizes.phases and len(self.means) > MOST_SEARCHED_TERMS:
            last = 1
        point, penalties = problem.one_phase(*self.penalties())
        found = problem.solution(point, penalties)
        model = replace(
            self.blank,
            scope=replace(self.blank.scope, events=int(cohort.event.sum())),
            candidates=(self.candidate(problem, found),),
            phases=1,
            cohort_hazard=_cohort_hazard(cohort),
        )
        while len(model.candidates) == model.phases < last:
            smaller, found = found, problem.solution(problem.grown(found, penalties), penalties)
            model = replace(model, candidates=(*model.candidates, self.candidate(problem, found)))
            larger, gain = model.with_phases(model.phases + 1), found.held_out - smaller.held_out
            if sizes.phases or (found.converged and _earned(gain, model, larger, cohort)):
                model = larger
        return model


def fit(cohort: Cohort, spec: ModelSpec, progress: Progress) -> RollingModel:
    progress(0.0, "Following each marker's course")
    analysis = Analysis(cohort, spec)
    progress(0.6, "Fitting the risk from each landmark")
    model = analysis.fit_cause(cohort, spec)
    flat = replace(model, cohort_hazard=np.array([model.cohort_hazard[0], np.ones(HAZARD_POINTS)]))
    competing, notes = competing_models(flat, cohort, 1, analysis.fit_cause)
    return replace(model, competing=competing, notes=model.notes + notes)


def refit(model: RollingModel, cohort: Cohort, spec: ModelSpec, seed: int) -> RollingModel:
    """Both stages and the choice of the ridge, with the model's number of phases."""
    analysis = Analysis(cohort, spec)
    problem = analysis.regression(cohort)
    point, penalties = problem.one_phase(*analysis.penalties())
    if model.phases > 1:
        roots = to_roots(model.baseline.rates * analysis.spells.span).clip(0.02)
        point = problem.finish(np.append(roots, point[1:]), penalties)
    candidate = analysis.candidate(problem, problem.solution(point, penalties))
    return replace(
        analysis.blank,
        scope=model.scope,
        origin=model.origin,
        candidates=(candidate,),
        phases=model.phases,
    )


def _rounded(covariance: np.ndarray) -> np.ndarray:
    """To eight figures. With many markers it is nearly all of model.json."""
    scale = 10.0 ** (7 - np.floor(np.log10(np.abs(covariance).clip(1e-290))))
    return np.round(covariance * scale) / scale


def _earned(gain: float, smaller: RollingModel, larger: RollingModel, cohort: Cohort) -> bool:
    """By doing clearly better on held-out patients, or somewhat better where the smaller strays."""
    if not 0 < gain <= CLEAR_GAIN:
        return gain > 0
    return agreement(smaller, cohort).strays and not agreement(larger, cohort).strays


def _cohort_hazard(cohort: Cohort) -> np.ndarray:
    """With a floor, since only its ratios are used."""
    times, hazard = smooth_hazard(cohort.entering(cohort.joins), HAZARD_POINTS)
    crude = cohort.event.sum() / (cohort.follow_up - cohort.entry).sum()
    return np.array([times, hazard.clip(0.05 * crude)])


def _typical(values: np.ndarray, spells: Spells) -> tuple[np.ndarray, np.ndarray]:
    """Times (G,), and the mean terms (terms, G) of the patients at risk near each."""
    nearest = (
        np.floor(spells.start / spells.span * (LANDMARKS - 1) + 0.499)
        .clip(max=LANDMARKS - 1)
        .astype(int)
    )
    kept = np.bincount(nearest) >= FEWEST_TYPICAL
    if not kept.any():
        return np.zeros(1), np.zeros((len(values), 1))
    sums = np.array(
        [np.bincount(nearest, spells.weight * row)[kept] for row in (spells.start, *values)]
    )
    means = sums / np.bincount(nearest, spells.weight)[kept]
    return means[0], means[1:]
