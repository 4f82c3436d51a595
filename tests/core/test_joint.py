"""The joint fit, against JM, brute-force integration and known truth."""

from dataclasses import replace

import numpy as np
import pytest
from support.algebra import finite_differences, marker_posterior, normal_grid, survival_and_density
from support.public_data import pbcseq

from coxian_core import Coxian, InputError, ModelSpec, fit
from coxian_core.candidates import candidate_at
from coxian_core.linear.fit import Analysis
from coxian_core.linear.joint import RULES, Nodes
from coxian_core.numerics import quadrature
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
    nodes = Nodes(RULES[0], quadrature.unplaced(len(joint.spells)))
    objective = joint.objective(nodes._replace(placing=joint.evaluate(point, nodes)[2]))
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
