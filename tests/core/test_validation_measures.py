"""Competing events, calibration, thresholds and subgroups: on paper and against other software."""

from dataclasses import replace

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator
from sksurv.util import Surv
from support.installations import small_cohort

from coxian_core import InputError
from coxian_core.data.spec import no_progress
from coxian_core.validation.cox import cox_risks
from coxian_core.validation.landmarks import RiskSet
from coxian_core.validation.outcomes import Outcomes
from coxian_core.validation.scoring import Forecasts, score
from coxian_core.validation.subgroups import subgroups


def scored(times, causes, risk, horizon=1.0, resamples=50):
    size = len(risk)
    outcomes = Outcomes.of(np.array(times, float), np.array(causes), 0.0, horizon)
    risks = {"model": np.array(risk), "landmark_cox": np.array(risk) / 2}
    groups = dict.fromkeys(risks, np.zeros(size, int))
    forecasts = Forecasts(RiskSet(0.0, np.arange(size), outcomes), risks, groups)
    return score([forecasts], size, resamples, 0, no_progress)["landmarks"][0]


def two_causes(seed, size=600):
    """Times, causes (0 is censoring), x, and the true risk of cause 1 by time 1."""
    generator = np.random.default_rng(seed)
    x = generator.normal(size=size)
    rates = np.array([np.full(size, 0.4), 0.4 * np.exp(x), 0.3 * np.exp(-0.5 * x)])
    ends, either = generator.exponential(1 / rates), rates[1:].sum(axis=0)
    return ends.min(axis=0), ends.argmin(axis=0), x, rates[1] / either * -np.expm1(-either)


def at_threshold(landmark, threshold):
    return next(each for each in landmark["thresholds"] if each["threshold"] == threshold)


def test_six_patients_with_a_competing_event_on_paper():
    # The censoring at 2 is 1 of 5 at risk, so the four after it weigh 5/4. The rival event at 3
    # is a known non-event.
    found = scored([1, 2, 3, 4, 9, 9], [1, 0, 2, 1, 0, 1], [0.6, 0.4, 0.5, 0.2, 0.1, 0.3], 5)
    own, step = found["scores"]["model"], at_threshold(found, 0.25)
    got = [found["observed_risk"], own["brier"], own["auc"]]
    got += [step[name] for name in ("flagged", "caught", "positive_predictive_value")]
    got += [step[f"net_benefit{of}"] for of in ("", "_of_all", "_of_landmark_cox")]

    assert [found[key] for key in ("events", "competing_events", "censored")] == [2, 1, 1]
    assert [each["estimate"] for each in got] == pytest.approx(
        [
            1 / 6 + 5 / 6 * 3 / 4 * 1 / 3,  # Aalen-Johansen
            (0.4**2 + 1.25 * (0.5**2 + 0.8**2 + 0.1**2 + 0.3**2)) / 6,
            (1 + 1.25 / 3) / 2.25,  # 0.6 beats all three without the event, and 0.2 one of them
            4 / 6,
            1 / 2.25,
            1 / 3.5,
            (1 - 2.5 / 3) / 6,  # a false alarm costs 0.25 / 0.75
            (2.25 - 3.75 / 3) / 6,
            (1 - 1.25 / 3) / 6,  # halved, only 0.6 and 0.5 reach the threshold
        ]
    )


def test_catching_every_event_is_not_reported_as_certain():
    died = np.arange(40) < 8
    caught = at_threshold(scored(np.where(died, 0.5, 2), died, np.where(died, 0.9, 0.1)), 0.5)[
        "caught"
    ]
    assert caught == pytest.approx({"estimate": 1, "lower": 8 / (8 + 1.959964**2), "upper": 1})


def test_the_observed_risk_of_each_cause_is_aalen_johansens_with_heavy_ties():
    times, causes, _, _ = two_causes(0)
    times = np.ceil(times * 5) / 5
    steps, incidence = cumulative_incidence_competing_risks(causes, times)
    outcomes = Outcomes.of(times, causes, 0.0, 1.0)
    risks = [outcomes.about(cause).risk for cause in (1, 2)]
    assert risks == pytest.approx(incidence[1:, steps <= 1][:, -1])


def test_the_cox_comparator_combines_scikit_survivals_hazard_of_each_cause():
    times, causes, x, _ = two_causes(1)
    outcomes, x = Outcomes.of(times, causes, 0.0, 1.0), x[:, None]
    cumulative = np.array(
        [
            CoxPHSurvivalAnalysis()
            .fit(x, Surv.from_arrays(outcomes.cause == cause, outcomes.time))
            .predict_cumulative_hazard_function(x, return_array=True)
            for cause in (1, 2)
        ]
    )
    jumps = np.diff(cumulative, prepend=0)
    expected = (jumps * np.exp(-(cumulative - jumps / 2).sum(axis=0))).sum(axis=2)
    assert cox_risks([outcomes, outcomes.about(2)], x, x) == pytest.approx(expected, abs=0.005)


def test_intercept_slope_and_curve_match_statsmodels():
    times, causes, _, truth = two_causes(2)
    odds = 1.6 * logit(truth) - 0.3
    found = scored(times, causes, expit(odds))
    steps, uncensored = kaplan_meier_estimator(causes > 0, times, reverse=True)
    weights = 1 / uncensored[np.searchsorted(steps, np.minimum(times, 1), "right") - 1]
    known, died = (causes > 0) | (times > 1), (causes == 1) & (times <= 1)

    def regression(x, offset=0 * odds):
        family, given = (
            sm.families.Binomial(),
            {"offset": offset[known], "var_weights": weights[known]},
        )
        return sm.GLM(died[known], x[known], family, **given).fit()

    intercept, slope = regression(np.ones(600), odds), regression(sm.add_constant(odds))
    assert found["calibration_intercept"]["estimate"] == pytest.approx(intercept.params[0], 1e-5)
    assert found["calibration_slope"]["estimate"] == pytest.approx(slope.params[1], 1e-5)
    assert found["calibration_slope"]["lower"] < 1 / 1.6 < found["calibration_slope"]["upper"] < 1

    # Patsy's natural spline has another basis for the same space.
    low, *inner, high = np.quantile(odds, [0.05, 0.35, 0.65, 0.95])
    curve = found["calibration_curve"]
    at = np.concatenate([odds, logit([point["predicted"] for point in curve])])
    basis = np.array(patsy.cr(at, knots=inner, lower_bound=low, upper_bound=high))
    expected = regression(basis[:600]).predict(basis[600:])
    assert [point["observed"]["estimate"] for point in curve] == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("risk", [np.full(40, 0.3), np.linspace(1, 0, 40)], ids=["flat", "perfect"])
def test_a_slope_that_has_no_finite_estimate_is_left_out(risk):
    died = np.arange(40) < 15
    found = scored(np.where(died, 0.5, 2), died, risk)
    assert (found["calibration_slope"], found["calibration_curve"]) == (None, [])
    assert found["calibration_intercept"] is not None


def test_intervals_cover_the_truth_for_true_risks():
    big = two_causes(0, 200_000)[3]
    benefit = np.mean((big >= 0.3) * (big - (1 - big) * 0.3 / 0.7))
    truths, covered = [0, 1, benefit, big[big >= 0.3].sum() / big.sum()], []
    for times, causes, _, risk in (two_causes(seed, 300) for seed in range(100)):
        found = scored(times, causes, risk, resamples=200)
        step = at_threshold(found, 0.3)
        got = (
            found["calibration_intercept"],
            found["calibration_slope"],
            step["net_benefit"],
            step["caught"],
        )
        covered.append(
            [e["lower"] < truth < e["upper"] for e, truth in zip(got, truths, strict=True)]
        )
    assert np.mean(covered, axis=0).min() >= 0.88  # three standard errors under 95%


def sizes(cohort, by):
    return {label: members.sum() for label, members in subgroups(cohort, by).items()}


def test_a_cohort_is_split_by_category_number_or_period():
    columns = {
        "ward": pd.Categorical(["A"] * 50 + ["B"] * 30 + ["Smith"] + [None] * 9),
        "age": np.append(np.arange(87.0), [np.nan] * 3),
        "year": 2001.0 + np.arange(90) // 10,
        "listed": pd.Categorical([None, "31/01/2019", "2020-02-01 10:30"] * 30),
        "stage": np.arange(90.0) % 2,
        "dose": np.append(np.zeros(70), np.arange(1.0, 21)),
    }
    cohort = replace(small_cohort(90), patient_covariates=columns)
    assert sizes(cohort, "ward") == {"A": 50, "B": 30, "(rarer values)": 1, "(not recorded)": 9}
    thirds = {"under 29": 29, "29 to under 58": 29, "58 and over": 29, "(not recorded)": 3}
    assert sizes(cohort, "age") == thirds
    assert sizes(cohort, "stage") == {"0": 45, "1": 45}
    assert sizes(cohort, "dose") == {"under 1": 70, "1 and over": 20}
    assert sizes(cohort, "year") == {"2001 to 2003": 30, "2004 to 2006": 30, "2007 to 2009": 30}
    assert sizes(cohort, "listed") == {"2019": 30, "2020": 30, "(not recorded)": 30}
    with pytest.raises(InputError, match="no dates"):
        subgroups(cohort, "period")

    # Born in 1970 and entering at 40.5 to 48.5 years of age, ten a year.
    dated = replace(cohort, start_day=np.zeros(90), entry=40.5 + np.arange(90) // 10)
    assert sizes(dated, "period") == {"2010 to 2012": 30, "2013 to 2015": 30, "2016 to 2018": 30}


def test_a_perfect_ranking_of_two_events_is_not_certain():
    found = scored([0.5] * 2 + [2] * 18, [1] * 2 + [0] * 18, np.linspace(0.6, 0.1, 20))
    auc = found["scores"]["model"]["auc"]
    # Wilson's lower limit for n of n is n / (n + z²).
    assert (auc["estimate"], auc["lower"]) == pytest.approx((1, 2 / (2 + 1.96**2)), abs=1e-4)
