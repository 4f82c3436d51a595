"""Ratios of risks and hazards, against the algebra of an exponential model."""

import numpy as np
import pytest
from statsmodels.duration.hazard_regression import PHReg
from support.public_data import pbcseq

from coxian_core import Coxian, InputError, ModelSpec, fit
from coxian_core.contrasts import contrasts, ratios
from coxian_core.examples.kidney import kidney_cohort
from coxian_core.simulate import Truth, simulate


def test_with_one_phase_a_covariates_hazard_ratio_is_its_coefficients():
    truth = Truth(baseline=Coxian([0.02]), alpha=(0, 0), age_effect=-0.03, covariate_effects=False)
    cohort = simulate(1500, 0, truth).cohort
    spec = ModelSpec(["haemoglobin"], risk_covariates=["age"], method="two-stage", phases=1)
    model = fit(cohort, spec)
    found = ratios(model, cohort, 6, [12, 24], {"age": 10}).to_frame().set_index("difference")
    age = found.loc["age: 10 higher"]

    gamma, error = model.coefficients[-1], model.chosen.standard_errors[3]
    wald = np.exp(-10 * (gamma + np.array([0, 1.96, -1.96]) * error))
    for _, row in age.filter(like="hazard_ratio").iterrows():
        assert row.tolist() == pytest.approx(wald, rel=2e-3)
        assert row["hazard_ratio_lower"] < np.exp(0.3) < row["hazard_ratio_upper"]

    ages = cohort.at_baseline("age")[cohort.follow_up > 6]
    rates = model.baseline.exit_rates[0] * np.exp(
        -gamma * (ages - cohort.at_baseline("age").mean())
    )
    risks = [np.mean(-np.expm1(-12 * rates * factor)) for factor in (1, wald[0])]
    assert age.iloc[0][["risk_without", "risk_with"]].tolist() == pytest.approx(risks, rel=0.01)
    assert age.iloc[0]["risk_ratio"] == pytest.approx(risks[1] / risks[0], rel=2e-3)


@pytest.fixture(scope="module")
def liver():
    cohort = pbcseq()
    spec = ModelSpec(["bili", "albumin"], ["bili"], risk_covariates=["age", "sex"], phases=1)
    return fit(cohort, spec), cohort


def test_differences_are_round_numbers_near_one_standard_deviation(liver):
    assert [each.label for each in contrasts(*liver)] == [
        "bili: 3 times as high",  # the SD of its log is 1.11
        "albumin: 0.5 lower",
        "age: 10 higher",
        "sex: m against f",
    ]


def test_the_cohort_is_unchanged_and_the_order_of_its_patients_does_not_matter(liver):
    model, cohort = liver
    before = cohort.markers["bili"].copy()
    found = ratios(model, cohort, 2, [3])
    assert (cohort.markers["bili"] == before).all()
    assert found.risk_ratio[1, :2, 0].min() > 1  # more bilirubin and less albumin are both worse
    again = ratios(model, cohort.take(np.arange(len(cohort))[::-1]), 2, [3])
    assert again.to_frame().equals(found.to_frame())


@pytest.mark.parametrize(
    ("at", "ahead", "differences", "message"),
    [
        (99, [1], {}, "No patient is at risk"),
        (2, [50], {}, "followed beyond"),
        (2, [], {}, "times ahead"),
        (2, [1], {"bili": -2}, "above zero"),
        (2, [1], {"age": float("nan")}, "other than zero"),
        (2, [1], {"sex": 1}, "not a numeric"),
    ],
)
def test_what_cannot_be_given_is_refused(liver, at, ahead, differences, message):
    with pytest.raises(InputError, match=message):
        ratios(*liver, at, ahead, differences)


def test_a_competing_event_has_the_ratios_of_its_own_hazard():
    cohort = kidney_cohort(1000)  # in which age raises the hazard of death, and not of failure
    model = fit(cohort, ModelSpec(["egfr"], ["egfr"], risk_covariates=["age"], phases=1))
    failure, death = (
        ratios(model, cohort, 2, [3], {"age": 10}, cause).hazard_ratio[1:, 1, 0]
        for cause in (None, "death")
    )
    decades = cohort.at_baseline("age")[:, None] / 10
    [cox] = np.exp(PHReg(cohort.follow_up, decades, cohort.competing["death"] * 1).fit().params)
    assert failure[1] < death[0] < cox < death[1]
