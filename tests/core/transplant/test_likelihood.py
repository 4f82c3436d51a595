"""The marginal likelihood against brute-force integration, and its gradient against differences."""

import numpy as np
import pytest
from support import waiting_list as plain

from coxian_core import ModelSpec
from coxian_core.data.design import Design
from coxian_core.data.eligibility import eligible
from coxian_core.transplant.integration import DENSE, FINE, Records
from coxian_core.transplant.likelihood import TransplantProblem, Units
from coxian_core.transplant.parameters import Layout
from coxian_core.transplant.simulate import Truth, simulated_cohort

VARIANTS = [("freed", plain.FREED), ("chapter", plain.CHAPTER)]


def set_up(variant, truth):
    spec = ModelSpec(
        ("marker",), (), ("group",), ("age",), {"group": "0"}, "transplant", "deviations", variant
    )
    world = Truth(offer_rate=0.25, visit_gap=1.2, latest_entry=0.5, study_end=(2.0, 4.0))
    cohort = eligible(simulated_cohort(40, 1, world), spec)[0]
    design = Design.learn(cohort, spec)
    layout = Layout.of(spec, design, "years", after=True)
    units = Units.of(cohort, Records.of(cohort, spec, design, after=True))
    estimates = np.append(plain.RATES, layout.join(plain.ALPHA, truth, [-plain.ZETA]))
    return cohort, estimates, lambda some: TransplantProblem(some, spec, layout, units)


@pytest.mark.parametrize(("variant", "truth"), VARIANTS)
@pytest.mark.parametrize("fate", ["died", "censored", "followed after a transplant"])
def test_the_marginal_likelihood_matches_brute_force(variant, truth, fate):
    cohort, estimates, problem_of = set_up(variant, truth)
    followed = cohort.times[cohort.offsets[1:] - 1] > cohort.transplant_time
    which = {"died": cohort.event, "censored": ~cohort.event & ~followed}.get(fate, followed)
    for place in np.flatnonzero(which)[:2]:
        patient = cohort.take([place])
        nodes = 39 if followed[place] else 201
        _, mass, prior, speed = plain.given_results(
            truth, patient, cohort.at_baseline("age").mean(), nodes
        )
        clock = speed * patient.follow_up[0]
        outcome = speed * plain.density(clock) if patient.event[0] else plain.survival(clock)
        entered = (prior * plain.survival(speed * patient.entry[0])).sum()
        expected = np.log((mass * outcome).sum() / entered)

        problem = problem_of(patient)
        point = problem.point(estimates)
        for rules, error in ((DENSE, 1e-4), (FINE, 2e-3)):
            found = -problem.evaluate(point, rules, problem.unplaced(point))[0]
            found -= problem.events * np.log(problem.units.time)
            assert found == pytest.approx(expected, abs=error)


@pytest.mark.parametrize(("variant", "truth"), VARIANTS)
def test_the_gradient_matches_finite_differences(variant, truth):
    cohort, estimates, problem_of = set_up(variant, truth)
    problem = problem_of(cohort)
    point = problem.point(estimates)
    placing = problem.unplaced(point)
    gradient = problem.evaluate(point, DENSE, placing)[1]

    def value(at):
        return problem.evaluate(at, DENSE, placing, moves=0)[0]

    differences = [(value(point + m) - value(point - m)) / 2e-5 for m in 1e-5 * np.eye(len(point))]
    assert np.abs(gradient).min() > 0.01
    assert gradient == pytest.approx(differences, rel=1e-3, abs=1e-3)
    assert problem.natural(point) == pytest.approx(estimates)
