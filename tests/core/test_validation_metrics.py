"""The scores, against arithmetic by hand, scikit-survival and statsmodels."""

import numpy as np
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from statsmodels.stats.proportion import proportion_confint

from coxian_core.data.spec import no_progress
from coxian_core.validation.calibration import in_groups
from coxian_core.validation.cox import RIDGE, cox_risks
from coxian_core.validation.landmarks import RiskSet
from coxian_core.validation.metrics import Ranking, brier
from coxian_core.validation.outcomes import Outcomes
from coxian_core.validation.scoring import Forecasts, score


def outcomes_of(times, events, horizon, landmark=0.0):
    return Outcomes.of(np.array(times, float), np.array(events, int), landmark, horizon)


def auc(outcomes, risk, groups=None, counts=None):
    groups = np.zeros(len(risk), int) if groups is None else groups
    return Ranking(outcomes, np.array(risk), np.array(groups)).auc(outcomes.weights(counts))


def censored_sample(seed, size=300):
    """Times, events, and each patient's true risk by time 1."""
    generator = np.random.default_rng(seed)
    rate = 0.5 * np.exp(generator.normal(size=size))
    death, censoring = generator.exponential(1 / rate), generator.exponential(2, size)
    return np.minimum(death, censoring), death <= censoring, -np.expm1(-rate)


def test_six_patients_with_ties_by_hand():
    # The death at 2 precedes the censoring at 2, which is then 1 of 4: G = 3/4 afterwards.
    # The death at the horizon counts, and the patient censored there has survived.
    outcomes = outcomes_of([4, 2, 9, 1, 4, 2], [1, 0, 1, 1, 0, 1], horizon=4)
    risk = np.array([0.5, 0.3, 0.2, 0.9, 0.5, 0.1])

    assert outcomes.weights()[0] == pytest.approx([4 / 3, 0, 4 / 3, 1, 4 / 3, 1])
    assert outcomes.risk == pytest.approx(1 - 5 / 6 * 4 / 5 * 2 / 3)
    by_hand = (0.1**2 + 0.9**2 + 4 / 3 * (0.5**2 + 0.2**2 + 0.5**2)) / 6
    assert brier(outcomes, risk, outcomes.weights()) == pytest.approx([by_hand])
    # Against survivors at 0.2 and 0.5: 0.9 beats both, 0.1 neither, 0.5 one and a half.
    assert auc(outcomes, risk) == pytest.approx([(1 + 0 + 4 / 3 * 0.75) / (2 + 4 / 3)])


def test_an_event_on_the_last_day_survives_a_change_of_unit():
    assert 0.1 + 0.7 < 0.8
    assert outcomes_of([0.8, 0.9], [1, 1], horizon=0.7, landmark=0.1).died.tolist() == [True, False]


@pytest.mark.parametrize("seed", range(3))
def test_brier_score_and_auc_match_scikit_survival(seed):
    times, events, risk = censored_sample(seed)
    risk = risk.round(1)  # with ties
    outcomes, survival = outcomes_of(times, events, 1.0), Surv.from_arrays(events, times)

    expected = brier_score(survival, survival, 1 - risk, 1.0)[1]
    assert brier(outcomes, risk, outcomes.weights()) == pytest.approx(expected, rel=1e-10)
    times, events = np.minimum(times, 2), events & (times < 2)  # its G must not reach zero
    survival = Surv.from_arrays(events, times)
    expected = cumulative_dynamic_auc(survival, survival, risk, 1.0)[0]
    assert auc(outcomes, risk) == pytest.approx(expected, rel=1e-10)


def test_observed_risk_is_kaplan_meier_with_heavy_ties():
    times, events, _ = censored_sample(4)
    times = np.ceil(times * 5) / 5
    steps, survival = kaplan_meier_estimator(events, times)
    assert outcomes_of(times, events, 1.0).risk == pytest.approx(1 - survival[steps <= 1][-1])


def test_counts_score_as_the_repeated_patients_would():
    times, events, risk = censored_sample(5, size=80)
    times, groups = times.round(1), np.arange(80) % 5
    drawn = np.random.default_rng(0).integers(80, size=80)
    counts = np.bincount(drawn, minlength=80)[None] * 1.0
    outcomes = outcomes_of(times, events, 1.0)
    repeated = outcomes.take(drawn)

    expected = brier(repeated, risk[drawn], repeated.weights())
    assert brier(outcomes, risk, outcomes.weights(counts)) == pytest.approx(expected)
    expected = auc(repeated, risk[drawn], groups[drawn])
    assert auc(outcomes, risk, groups, counts) == pytest.approx(expected)


def test_auc_pairs_patients_only_within_a_fold():
    outcomes, risk = outcomes_of([1, 5, 1, 5], [1, 0, 1, 0], 2), [0.2, 0.1, 0.9, 0.8]
    assert auc(outcomes, risk) == [0.75]
    assert auc(outcomes, risk, groups=[0, 0, 1, 1]) == [1.0]
    assert np.isnan(auc(outcomes, risk, groups=[0, 1, 0, 1]))


def test_calibration_without_censoring_is_a_share_with_wilsons_interval():
    died = np.isin(np.arange(30), [12, 13, 20, 22, 24, 26, 28])
    groups = in_groups(outcomes_of(np.where(died, 1, 5), died, 2), np.arange(30) / 30)

    assert [group["predicted"] for group in groups] == pytest.approx([0.15, 14.5 / 30, 24.5 / 30])
    for group, deaths in zip(groups, (0, 2, 5), strict=True):
        lower, upper = proportion_confint(deaths, 10, method="wilson")
        expected = {"estimate": deaths / 10, "lower": lower, "upper": upper}
        assert group["observed"] == pytest.approx(expected)


def test_a_group_that_nobody_follows_to_the_horizon_has_no_observed_risk():
    outcomes = outcomes_of([1] * 10 + [5] * 20, [0] * 30, 2)
    groups = in_groups(outcomes, np.arange(30) / 30)
    assert [group["observed"] is None for group in groups] == [True, False, False]


@pytest.mark.parametrize("decimals", [1, 9], ids=["tied", "untied"])
def test_cox_comparator_matches_scikit_survival(decimals):
    times, events, risk = censored_sample(6, size=600)
    x = np.column_stack([np.log(-np.log1p(-risk)), np.random.default_rng(1).normal(size=600)])
    outcomes = outcomes_of(times.round(decimals), events, 1.0)
    theirs = CoxPHSurvivalAnalysis(alpha=RIDGE, ties="efron")
    theirs.fit(x, Surv.from_arrays(outcomes.died, outcomes.time))
    expected = 1 - theirs.predict_survival_function(x, return_array=True)[:, -1]
    assert cox_risks([outcomes], x, x)[0] == pytest.approx(expected, abs=1e-5)


def test_cox_comparator_stays_finite_when_a_feature_separates_the_outcomes():
    died = np.arange(40) < 10
    x = np.column_stack([died, died]) * 1.0
    risk = cox_risks([outcomes_of(np.where(died, 1, 5), died, 2)], x, x[[0, -1]])[0]
    assert 0.5 < risk[0] <= 1 and 0 < risk[1] < 0.05


def test_intervals_are_as_wide_as_the_spread_between_cohorts_and_differences_are_paired():
    def scored(seed):
        times, events, risk = censored_sample(seed)
        outcomes = outcomes_of(times, events, 1.0)
        return outcomes, {"model": risk, "landmark_cox": 0.8 * risk}

    briers = np.array(
        [
            [brier(outcomes, risk, outcomes.weights())[0] for risk in risks.values()]
            for outcomes, risks in map(scored, range(400))
        ]
    )
    widths = []
    for outcomes, risks in map(scored, range(5)):
        groups = dict.fromkeys(risks, np.zeros(300, int))
        forecasts = Forecasts(RiskSet(0.0, np.arange(300), outcomes), risks, groups)
        scores = score([forecasts], 300, 1000, 0, no_progress)["average"]["scores"]
        found = scores["model"]["brier"], scores["landmark_cox"]["brier_difference"]
        widths.append([each["upper"] - each["lower"] for each in found])

    spread = [briers[:, 0].std(), np.diff(briers).std()]
    assert np.mean(widths, axis=0) / 3.92 == pytest.approx(spread, rel=0.15)
