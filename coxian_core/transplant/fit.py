"""The transplant model's fit of a cohort, from first check to fitted model."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from coxian_core.candidates import Candidate, Unsound, candidate_at, grow_phases, most_phases
from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design, refuse_collinear
from coxian_core.data.scope import Scope
from coxian_core.data.spec import ModelSpec, Progress
from coxian_core.errors import InputError
from coxian_core.phase_type import starts
from coxian_core.transplant import frailty_nodes as k
from coxian_core.transplant.integration import DENSE, Records
from coxian_core.transplant.likelihood import LEAST_SHARE, Summit, TransplantProblem, Units
from coxian_core.transplant.model import Comparator, TransplantModel, Transplants
from coxian_core.transplant.parameters import Layout
from coxian_core.transplant.search import Branch, one_phase_summits, ranked

SEARCHED_PATIENTS, SEARCHED_EVENTS = 200, 40  # a larger cohort's starts are tried on a sample
BRANCH_REACH = 2.0  # from two phases on, an optimum this far behind the best is dropped

CHAPTER_NOTE = (
    "The chapter's model ties the spread of the marker's level, of its rate (taken per year) and "
    "of the risk to one θ, so it depends on the marker's unit. The default is free of that."
)
MISFIT_NOTE = (
    "The transplant model struggles when the marker's paths are far from exponential curves. Try "
    "the log scale for a skewed marker, or the joint method."
)
SEPARATE_NOTE = (
    "The marker and survival were fitted separately, so a patient's results do not change their "
    "survival forecast. Use this fit only for comparison."
)


def fit(cohort: Cohort, spec: ModelSpec, progress: Progress) -> TransplantModel:
    """Of a cohort as `eligible` leaves it."""
    progress(0.0, "Fitting the marker's path and the frailty")
    _refuse_options(spec)
    transplants, generator = Transplants.of(cohort), np.random.default_rng(spec.seed)
    problem = _problem(cohort, spec, transplants.followed_for is not None)
    layout = problem.layout
    coefficients = layout.freed + len(layout.design.risk_terms)
    most_phases(problem.events, coefficients)
    summits = _first_summits(problem, spec, generator)
    branches: list[Branch] = []
    best = summits[0]

    def fit_next(phases: int) -> Candidate:
        nonlocal best, branches
        if phases == 1:
            best = problem.finish(best.point)
            return _candidate(problem, best, (len(summits), 1))
        branches = branches or [Branch.at(problem, summit) for summit in summits]
        for branch in branches:
            branch.grow(generator)
        branches.sort(key=lambda branch: -branch.summit.log_likelihood)
        leader = branches[0]
        close = leader.summit.log_likelihood - BRANCH_REACH
        branches = [branch for branch in branches[:2] if branch.summit.log_likelihood > close]
        smaller, best = best, problem.finish(leader.summit.point)
        if best.log_likelihood < smaller.log_likelihood:
            rates = starts.same_with_extra_phase(problem.baseline(smaller.point))
            best = problem.finish(problem.with_rates(smaller.point, rates))
        return _candidate(problem, best, (leader.found.starts, leader.found.starts_agreed))

    sized = spec if layout.freed else replace(spec, phases=1)
    candidates, phases = grow_phases(fit_next, sized, problem.events, coefficients, progress)
    comparator = None
    if layout.linked:
        progress(0.95, "Fitting the marker and survival separately, for comparison")
        with suppress(Unsound, np.linalg.LinAlgError):
            comparator = _comparator(problem, spec, summits)
    notes = _left_out(cohort, transplants)
    notes += (CHAPTER_NOTE,) * (not layout.freed) + (SEPARATE_NOTE,) * (not layout.linked)
    if not next(each for each in candidates if each.phases == phases).converged:
        notes += (MISFIT_NOTE,)
    return TransplantModel(
        spec,
        cohort.time_unit,
        layout.design,
        Scope.of(cohort, spec),
        candidates,
        phases,
        notes,
        transplants=transplants,
        comparator=comparator,
    )


def refit(model: TransplantModel, cohort: Cohort, spec: ModelSpec, seed: int) -> TransplantModel:
    """Climb from the model's own estimates."""
    problem = _problem(cohort, spec, model.layout.after)
    most_phases(problem.events, model.layout.freed + len(problem.layout.design.risk_terms))
    known = dict(zip(model.layout.names, model.own_estimates.tolist(), strict=True))
    own = [known.get(name, 0.0) for name in problem.layout.names]
    start = problem.point(np.append(model.baseline.rates, own))
    # A rate at zero has no slope there and would never leave.
    start[: 2 * model.phases - 1] += 0.02 * (model.baseline.rates == 0)
    best = problem.finish(problem.climb(start).point)
    candidate = _candidate(problem, best, (1, 1))
    return replace(model, design=problem.layout.design, candidates=(candidate,), comparator=None)


def _refuse_options(spec: ModelSpec) -> None:
    if len(spec.markers) > 1:
        raise InputError(
            f"The transplant method follows one marker, not {' and '.join(spec.markers)}. "
            "Choose one, or use the joint method."
        )
    if spec.link != "deviations":
        raise InputError(
            f"The transplant method links the marker to the risk through a frailty, so it has no "
            f"'{spec.link}' link. Leave the link out, or use the joint method."
        )
    if spec.trend_covariates:
        raise InputError(
            "In the transplant method covariates set the marker's long-run level, not its trend. "
            "Give it as an ordinary covariate, or use another method."
        )
    if not spec.random_slope:
        raise InputError(
            "The transplant method gives every patient a rate of their own, so it cannot be fitted "
            "without a slope. Allow the slope, or use the joint method."
        )
    if spec.transplant_variant != "freed" and (spec.phases or 1) > 1:
        raise InputError(
            f"The '{spec.transplant_variant}' transplant model has one phase. "
            "Leave the phases out, or choose the 'freed' model."
        )


def _problem(cohort: Cohort, spec: ModelSpec, after: bool) -> TransplantProblem:
    design, name = Design.learn(cohort, spec), spec.markers[0]
    layout = Layout.of(spec, design, cohort.time_unit, after)
    records = Records.of(cohort, spec, design, after)
    later = (np.diff(cohort.patient) == 0) & (np.diff(cohort.times) > 0)
    if (np.bincount(cohort.patient[1:][later], minlength=1) >= 2).sum() < 3:
        raise InputError(
            f"Fewer than three patients have results of '{name}' at three different times, too few "
            "to fit its path. Use the two-stage method without a slope (--no-slope)."
        )
    if not np.diff(records.results[:, k.MARKER])[later].any():
        raise InputError(
            f"'{name}' never changes within a patient. Use it as a covariate, not as a marker."
        )
    refuse_collinear(records.x @ records.x.T, layout.level_terms)
    refuse_collinear(records.w @ records.w.T, design.risk_terms)
    return TransplantProblem(cohort, spec, layout, Units.of(cohort, records))


def _first_summits(
    problem: TransplantProblem, spec: ModelSpec, generator: np.random.Generator
) -> list[Summit]:
    """The distinct one-phase optima that are worth following."""
    cohort = problem.cohort
    share = max(SEARCHED_PATIENTS / len(cohort), SEARCHED_EVENTS / problem.events)
    sample = problem
    if share < 0.6:
        some = cohort.take(generator.random(len(cohort)) < share)
        sample = TransplantProblem(some, spec, problem.layout, problem.units)
    summits = one_phase_summits(problem, sample)
    if summits[0].log_likelihood == -np.inf:
        raise InputError(
            f"The transplant model could not be fitted to '{spec.markers[0]}'. "
            "Try its log scale, or the joint method."
        )
    return summits


def _candidate(problem: TransplantProblem, summit: Summit, tried: tuple[int, int]) -> Candidate:
    layout, phases = problem.layout, problem.baseline(summit.point).phases
    candidate = candidate_at(
        summit.point,
        problem.near(summit),
        problem.natural,
        phases=phases,
        cohort_size=(len(problem.cohort), problem.events),
        time_scale=problem.units.time,
        survival_parameters=2 * phases
        - 1
        + (layout.freed and layout.linked)
        + len(layout.design.risk_terms),
        starts=tried,
    )
    value = problem.evaluate(summit.point, DENSE, summit.placing.copy())[0]
    log_likelihood = -value - problem.events * float(np.log(problem.units.time))
    candidate = replace(candidate, log_likelihood=log_likelihood)
    place = 2 * phases - 1 + len(layout.level_terms) + layout.symbols.index("gamma1")
    if not layout.freed or abs(candidate.estimates[place] - 0.5) < 0.5 - LEAST_SHARE - 1e-4:
        return candidate
    caution = (
        "The frailty rests almost wholly on one of the marker's starting level and its rate: "
        "γ1 is at its limit, and has no standard error."
    )
    return replace(
        candidate,
        undetermined=(*candidate.undetermined, place),
        cautions=(*candidate.cautions, caution),
    )


def _comparator(joint: TransplantProblem, spec: ModelSpec, summits: list[Summit]) -> Comparator:
    """The same marker model with no frailty in the risk, and one phase."""
    layout = replace(joint.layout, linked=False)
    problem = TransplantProblem(joint.cohort, spec, layout, joint.units)
    climbs = []
    for summit in summits:
        roots, own = joint.split(summit.point)
        climbs.append(problem.climb(np.append(roots, layout.join(*joint.layout.split(own)))))
    fitted = _candidate(problem, problem.finish(ranked(climbs)[0].point), (1, 1))
    names = ["exit rate 1", *layout.names]
    errors = [None if np.isnan(error) else error for error in fitted.standard_errors.tolist()]
    return Comparator(
        dict(zip(names, fitted.estimates.tolist(), strict=True)),
        dict(zip(names, errors, strict=True)),
        fitted.log_likelihood,
        fitted.aic,
        fitted.converged,
    )


def _left_out(cohort: Cohort, transplants: Transplants) -> tuple[str, ...]:
    if transplants.followed_for is not None:
        return ()
    terms = "so the jump at transplant and its growth (β3 and β4) were left out"
    if not transplants.count:
        return (f"No patient was transplanted, {terms}, and there is no rate of transplants.",)
    later = int((cohort.times > cohort.transplant_time[cohort.patient]).sum())
    if not later:
        return (f"No result follows a transplant, {terms}.",)
    return (f"Too few patients have results after a transplant, {terms}, with {later:,} results.",)
