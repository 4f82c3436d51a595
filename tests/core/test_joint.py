"""The joint fit, against JM, brute-force integration and known truth."""

from dataclasses import replace

import numpy as np
import pytest
from support.algebra import finite_differences, marker_posterior, normal_grid, survival_and_density
from support.public_data import pbcseq

from coxian_core import Cohort, Coxian, InputError, ModelSpec, fit
from coxian_core.candidates import candidate_at
from coxian_core.linear.fit import Analysis
from coxian_core.linear.joint_nodes import Nodes
from coxian_core.numerics import quadrature
from coxian_core.numerics.vectorised import exp
from coxian_core.phase_type.table import FINENESS, LOWEST, OCTAVES, tabulate
from coxian_core.simulate import Truth, simulate

JOINT = ModelSpec(("bili",), log_markers=("bili",), method="joint")


def test_one_phase_with_the_value_link_is_jms_exponential_model():
    # JM 1.5-2: jointModel(method = "weibull-PH-aGH", scaleWB = 1). Its association is -alpha.
    model = fit(pbcseq(), replace(JOINT, link="value", phases=1))
    assert model.log_likelihood == pytest.approx(-1919.2686575326, abs=0.2)
    assert -model.coefficients[0] == pytest.approx(1.2402684722, abs=0.1 * 0.092786798361)
    assert model.chosen.standard_errors[1] == pytest.approx(0.092786798361, rel=0.01)
    assert model.markers.fixed_effects[0] == pytest.approx([0.49188810695, 0.18478438391], abs=2e-3)


def test_the_best_fit_beats_jms_weibull_model_on_aic():
    weibull = 2 * 9 + 2 * 1919.2400580363  # JM 1.5-2, with nine parameters
    assert fit(pbcseq(), replace(JOINT, link="value")).chosen.aic < weibull


@pytest.mark.parametrize("link", ["deviations", "trend", "value"])
def test_the_likelihood_matches_brute_force_with_two_markers_and_late_entry(link):
    cohort = pbcseq().take(np.arange(90))
    albumin = np.where(cohort.patient % 4 == 0, np.nan, cohort.markers["albumin"])
    cohort = replace(
        cohort,
        entry=np.where(np.arange(90) % 2, cohort.follow_up / 3, 0.0),
        markers={"bili": cohort.markers["bili"], "albumin": albumin},
    )
    model = fit(cohort, replace(JOINT, markers=("bili", "albumin"), link=link, phases=2))
    survival, fixed = model.to_dict()["survival"], model.markers.fixed_effects
    alpha = np.repeat(survival["alpha"], 2) if link == "value" else np.array(survival["alpha"])
    loading = alpha * np.array([[1, 0, 1, 0], [0, 1, 0, 1]])
    if link == "value":
        fixed = fixed - np.c_[model.to_dict()["centres"], [0, 0]]
    offset = loading @ fixed.ravel() if link == "value" else np.array([0, survival["delta"]])
    baseline = Coxian(model.baseline.exit_rates * [1, 1 - 1e-6], model.baseline.progression_rates)

    def expected(mean, covariance, time, died):
        nodes, weights = normal_grid(offset + loading @ mean, loading @ covariance @ loading.T, 61)
        return np.log(weights @ survival_and_density(baseline, *nodes, time)[int(died)])

    total = 0.0
    for i in range(len(cohort)):
        one = cohort.take([i])
        values = np.array([np.log(one.markers["bili"]), one.markers["albumin"]])
        own, mean, covariance = marker_posterior(model.markers, one.times, values)
        total += own + expected(mean, covariance, one.follow_up[0], one.event[0])
        total -= expected(np.zeros(4), model.markers.covariance, one.entry[0], False)
    assert model.log_likelihood == pytest.approx(total, abs=0.02)


@pytest.mark.parametrize("link", ["deviations", "trend", "value"])
def test_the_gradient_matches_finite_differences(link):
    cohort = pbcseq()
    cohort = replace(cohort, entry=np.where(np.arange(312) % 2, cohort.follow_up / 3, 0.0))
    spec = replace(
        JOINT, markers=("bili", "albumin"), covariates=("sex",), risk_covariates=("age",), link=link
    )
    joint, generator = Analysis(cohort, spec).joint, np.random.default_rng(0)
    survival = generator.uniform(0.2, 0.6, 5 + joint.survival.coefficient_count)
    point = np.append(survival, joint.marker_start + 0.05)
    objective = joint.objective(joint.suited(point, Nodes.coarsest(len(joint.spells)), 0.1))
    expected = finite_differences(lambda p: objective(p)[0], point)
    assert objective(point)[1] == pytest.approx(expected, abs=1e-4)


def test_it_recovers_a_strong_link_that_two_stages_underestimate():
    truth = Truth(
        baseline=Coxian([0.0, 0.08], [0.08]), alpha=(0.6, 0.4), covariate_effects=False, visit_gap=4
    )
    cohort, spec = (
        simulate(3000, 0, truth).cohort,
        ModelSpec(("haemoglobin",), method="two-stage", phases=2),
    )
    joint = fit(cohort, replace(spec, method="joint"))
    errors = dict(zip(joint.parameter_names, joint.chosen.standard_errors, strict=True))
    margin = 3 * np.array([errors[f"effect of haemoglobin: {part}"] for part in ("level", "trend")])
    assert (np.abs(joint.coefficients - truth.alpha) < margin).all()
    assert abs(joint.markers.fixed_effects[0, 1] - truth.slope) < 3 * errors["haemoglobin: time"]
    assert (truth.alpha - fit(cohort, spec).coefficients > margin).any()


def test_one_size_that_fails_does_not_end_the_search(monkeypatch):
    def failing_at_two(point, *given, phases, **named):
        if phases == 2:
            raise np.linalg.LinAlgError
        return candidate_at(point, *given, phases=phases, **named)

    monkeypatch.setattr("coxian_core.linear.fit.candidate_at", failing_at_two)
    model = fit(pbcseq(), replace(JOINT, link="value", max_phases=3))
    assert [each["phases"] for each in model.to_dict()["candidates"]] == [1, 3]
    assert model.converged
    with pytest.raises(InputError, match="run off"):
        fit(pbcseq(), replace(JOINT, link="value", phases=2))


def test_each_spell_gets_the_nodes_that_its_integral_needs():
    baseline = Coxian([0.3, 0.0], [0.5])  # it levels off, so wide integrands have a step
    table = tabulate(baseline.rates, LOWEST, OCTAVES, FINENESS)[0]
    cases = [(sd, died) for sd in (0.02, 0.5, 3.0) for died in (0, 1)]
    spells = np.array([(2.0, died, 1.0) for _, died in cases])
    moments = np.array([(0.3, -0.2, sd**2, -0.1 * sd**2, 0.25 * sd**2) for sd, _ in cases]).T
    timed = quadrature.at_times(moments, spells[:, 0])
    nodes = Nodes.coarsest(len(cases)).suited(timed, spells, table, 1e-5)
    expected = []
    for (*mean, level, both, drift), (_, died) in zip(moments.T, cases, strict=True):
        grid, weights = normal_grid(np.array(mean), np.array([[level, both], [both, drift]]), 301)
        expected.append(np.log(weights @ survival_and_density(baseline, *grid, 2.0)[died]))
    assert nodes.integrate(timed, spells, table)[0] == pytest.approx(expected, abs=1e-4)
    assert not nodes.grades[:2].any()


def test_the_kernels_own_exp_is_as_good_as_the_librarys():
    points = np.append(np.random.default_rng(0).uniform(-708, 708, 2000), [0.0, -1e-9, 0.35])
    assert [exp(x) for x in points] == pytest.approx(np.exp(points), rel=1e-15, abs=0)
    assert np.isnan(exp(np.nan))


@pytest.mark.parametrize("link", ["deviations", "value"])
def test_a_marker_given_twice_shares_its_effect(link):
    cohort, spec = pbcseq(), replace(JOINT, link=link, phases=1)
    twice = replace(cohort, markers=dict.fromkeys(("bili", "again"), cohort.markers["bili"]))
    model = fit(twice, replace(spec, markers=("bili", "again"), log_markers=("bili", "again")))
    first, second = np.split(model.coefficients, 2)
    assert model.converged
    assert first == pytest.approx(second, rel=1e-3)
    # Each result counts twice, so it is trusted a little more than alone.
    assert first + second == pytest.approx(fit(cohort, spec).coefficients, rel=0.2)
    assert np.isnan(model.chosen.standard_errors[1 : 1 + 2 * len(first)]).all()
    assert any("'again: " in caution for caution in model.cautions)


def test_the_effect_of_a_trend_that_nobody_has_is_held_at_zero():
    # Simulated, with effects 0.5 and 0. Left free, the second runs into the millions.
    generator, patient = np.random.default_rng(0), np.repeat(np.arange(400), 10)
    level = generator.normal(size=400)
    death = generator.exponential(5 * np.exp(0.5 * level))
    cohort = Cohort.from_arrays(
        ids=np.arange(400).astype(str),
        patient=patient,
        times=np.tile(np.linspace(0, 0.95, 10), 400) * death.clip(max=8)[patient],
        markers={"y": level[patient] + generator.normal(0, 0.5, 4000)},
        follow_up=death.clip(max=8),
        event=death < 8,
    )
    model = fit(cohort, ModelSpec(("y",), method="joint", max_phases=2))
    error, none = model.chosen.standard_errors[1:3]
    assert model.converged and np.isnan(none) and error < 0.1
    assert model.coefficients == pytest.approx([0.5, 0.0], abs=2 * error)
    assert model.coefficients[1] == pytest.approx(0.0, abs=1e-9)
    assert any("'y: trend'" in caution and "zero" in caution for caution in model.cautions)
    assert model.candidates[1].log_likelihood >= model.candidates[0].log_likelihood


def test_the_plain_effect_of_a_very_noisy_marker_is_not_held():
    # Simulated: two results each, with noise of four times the spread, and an effect of 2.
    generator, patient = np.random.default_rng(0), np.repeat(np.arange(3000), 2)
    level = generator.normal(size=3000)
    death = 0.01 + generator.exponential(5 * np.exp(2 * level))
    cohort = Cohort.from_arrays(
        ids=np.arange(3000).astype(str),
        patient=patient,
        times=np.tile([0, 0.005], 3000),
        markers={"y": level[patient] + generator.normal(0, 4, 6000)},
        follow_up=death.clip(max=8),
        event=death < 8,
    )
    model = fit(cohort, ModelSpec(("y",), method="joint", phases=1, random_slope=False))
    error = model.chosen.standard_errors[1]
    assert model.converged and error < 0.2
    assert model.coefficients[0] == pytest.approx(2, abs=2 * error)
