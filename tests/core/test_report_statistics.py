"""The statistics behind the report, against R, algebra and the known truth of simulations."""

from dataclasses import replace

import numpy as np
import pytest

from coxian_core import Coxian, ModelSpec, fit, paper, worked_example
from coxian_core.curves import patient_curves
from coxian_core.data.empirical import kaplan_meier, number_at_risk
from coxian_core.diagnostics import cox_snell, normal_plot, risk_groups
from coxian_core.linear.significance import likelihood_ratio
from coxian_core.phase_split import split_counts, split_events
from coxian_core.simulate import Truth, simulate
from coxian_core.uncertainty import standard_errors

ENTRY, END, DIED = [0, 0, 1, 2, 0, 0], [1, 2, 2, 3, 5, 6], [1, 1, 0, 1, 0, 1]


@pytest.fixture(scope="module")
def late():
    """A large cohort, entering late, that truly follows the paper's estimates."""
    return simulate(4000, 1, Truth(covariate_effects=False, latest_entry=6)).cohort


def hurried(model):
    """The same model with every rate half as high again."""
    estimates = model.chosen.estimates.copy()
    estimates[:5] *= 1.5
    return model.with_estimates(estimates)


def test_kaplan_meier_with_late_entry_and_ties_matches_r():
    # survfit(Surv(entry, end, died) ~ 1, conf.type = "log-log"), R 4.2.2
    curve = kaplan_meier(END, DIED, ENTRY).at([0.5, 1, 2.5, 5, 6])
    assert curve.survival == pytest.approx([1, 3 / 4, 9 / 16, 3 / 8, 0])
    assert curve.lower[1:4] == pytest.approx([0.1279, 0.0991, 0.0446], abs=5e-5)
    assert curve.upper[1:4] == pytest.approx([0.961, 0.867, 0.734], abs=5e-4)
    assert curve.cumulative_hazard == pytest.approx([0, 1 / 4, 1 / 2, 5 / 6, 11 / 6])
    assert curve.hazard_upper[2] == pytest.approx(0.5 * np.exp(1.959964 * 0.3535534 / 0.5))
    assert number_at_risk(END, ENTRY, [0, 1.5, 2.5, 7]).tolist() == [4, 4, 3, 0]


def test_kaplan_meier_without_events_stays_at_one_to_the_last_follow_up():
    curve = kaplan_meier([0, 1, 2], False)
    assert (curve.times.tolist(), curve.survival.tolist()) == ([0, 2], [1, 1])


def test_the_test_of_phases_uses_the_whole_tail():
    # The paper's Table 3 prints 0.002; on two degrees of freedom the tail is exp(-x / 2).
    assert likelihood_ratio(-2449.229, -2443.927, 2) == pytest.approx((10.604, np.exp(-5.302)))


@pytest.mark.parametrize(("extra", "critical"), [(1, 3.841), (2, 5.991), (3, 7.815), (6, 12.592)])
def test_the_chi_squared_tail_matches_the_tables_of_its_5_percent_point(extra, critical):
    assert likelihood_ratio(0, critical / 2, extra)[1] == pytest.approx(0.05, abs=2e-5)
    assert likelihood_ratio(0, -1, extra) == (0, 1)


def test_the_papers_deaths_split_as_it_says():
    assert split_counts(paper.BASELINE, 577).tolist() == [0, 278, 299]


def test_a_plateau_takes_no_share_of_the_events():
    # Exit probabilities 1/2, 1/4 and 0; the last quarter never leave.
    assert split_counts(Coxian([1, 1, 0], [1, 1]), 9).tolist() == [6, 3, 0]


def test_without_censoring_the_probabilities_of_events_average_to_the_exit_probabilities():
    truth = Truth(alpha=(0, 0), covariate_effects=False, censoring=(900, 901), visit_gap=20)
    model = worked_example.model()
    estimates = model.chosen.estimates.copy()
    estimates[5:7] = 0
    split = split_events(model.with_estimates(estimates), simulate(3000, 0, truth).cohort)
    assert split.probabilities.mean(axis=0) == pytest.approx([0, 0.482, 0.518], abs=0.015)
    assert (np.diff(split.patients.follow_up) >= 0).all()


def test_cox_snell_residuals_tell_the_true_model_from_a_wrong_one(late):
    model, at = worked_example.model(), np.array([0.25, 0.5, 1.0, 1.5])
    assert cox_snell(model, late).at(at).cumulative_hazard == pytest.approx(at, rel=0.08)
    assert (cox_snell(hurried(model), late).at(at).cumulative_hazard < 0.75 * at).all()


@pytest.mark.parametrize("landmark", [None, 12.0])
def test_risk_groups_tell_the_true_model_from_a_wrong_one(late, landmark):
    def gaps(groups):
        return [np.abs(g.observed.at(g.times).survival - g.fitted).max() for g in groups]

    groups = risk_groups(worked_example.model(), late, landmark)
    assert max(gaps(groups)) < 0.06
    assert groups[0].observed.at(12).survival > groups[2].observed.at(12).survival + 0.05
    assert min(gaps(risk_groups(hurried(worked_example.model()), late, landmark))) > 0.1


def test_an_outlying_result_has_the_largest_residual_and_survives_thinning(late):
    values = late.markers["haemoglobin"].copy()
    values[late.offsets[late.counts.argmax()] + 20] += 15
    spoilt = replace(late, markers={"haemoglobin": values})
    errors = worked_example.model().marker_residuals(spoilt)["haemoglobin"].standardised
    assert errors.argmax() == late.offsets[late.counts.argmax()] + 20
    assert 0.9 < errors.std() < 1  # each patient's own line takes up a little of the noise
    assert normal_plot(errors)[1][-1] == errors.max()


def test_the_error_of_a_curve_is_that_of_an_exponential_rate():
    truth = Truth(baseline=Coxian([0.04]), alpha=(0, 0), covariate_effects=False)
    cohort = simulate(1000, 0, truth).cohort
    model = fit(cohort, ModelSpec(("haemoglobin",), method="two-stage", phases=1))

    def log_hazard(near):
        return np.log(patient_curves(near, near.average_clock, [10.0]).cumulative_hazard)

    assert standard_errors(model, log_hazard) == pytest.approx(cohort.event.sum() ** -0.5, rel=0.02)
