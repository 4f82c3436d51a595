"""Whole fits of the transplant model, on pbcseq and on lists whose truth is known."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support.public_data import pbcseq, pbcseq_frame

from coxian_core import InputError, ModelSpec, fit, forecast
from coxian_core.estimands import Estimate
from coxian_core.fitting import refit
from coxian_core.transplant.parameters import ESTIMANDS
from coxian_core.transplant.simulate import Truth, simulated_cohort

BILIRUBIN = ModelSpec(("bili",), ("bili",), method="transplant")
CHAPTER = ModelSpec(
    ("marker",), (), ("group",), (), {"group": "0"}, "transplant", transplant_variant="chapter"
)
SMALL = simulated_cohort(80, 0, Truth(offer_rate=0.2, visit_gap=1.0))


def listed(days_in_unit=365.25, time_unit="years"):
    """pbcseq, where status 1 is a transplant."""
    cohort = pbcseq(None, days_in_unit, time_unit)
    status = pbcseq_frame().groupby("id", sort=False)["status"].first().to_numpy()
    return replace(cohort, transplant_time=np.where(status == 1, cohort.follow_up, np.nan))


@cache
def default_fit(seed=0):
    return fit(listed(), replace(BILIRUBIN, seed=seed))


@pytest.mark.parametrize("seed", range(1, 4))
def test_pbcseq_converges_to_one_fit_on_any_seed(seed):
    model = default_fit(seed)
    assert model.converged
    assert model.chosen.aic == pytest.approx(default_fit().chosen.aic, abs=0.1)
    likelihoods = [candidate.log_likelihood for candidate in model.candidates]
    assert (np.diff(likelihoods) > -0.01).all()


def test_pbcseq_beats_the_chapters_model_and_separate_fits_and_says_what_was_left_out():
    model, chapter = default_fit(), fit(listed(), replace(BILIRUBIN, transplant_variant="chapter"))
    assert chapter.converged
    assert model.chosen.aic < chapter.chosen.aic - 100
    assert model.candidates[0].aic < model.comparator.aic - 100
    assert model.transplants.count == 29
    assert any("No result follows a transplant" in note for note in model.cautions)
    assert not any("β3" in name for name in model.parameter_names)


@pytest.mark.parametrize("variant", ["freed", "chapter"])
def test_days_and_years_give_the_same_forecasts(variant):
    spec, some = replace(BILIRUBIN, transplant_variant=variant), np.arange(1, 312, 20)
    in_years = default_fit() if variant == "freed" else fit(listed(), spec)
    days = listed(1, "days")
    first = forecast(in_years, listed().take(some), 3, [1, 5])
    second = forecast(fit(days, spec), days.take(some), 3 * 365.25, [365.25, 5 * 365.25])
    for part in ("survival", "lower", "upper", "multiplier"):
        assert getattr(second, part) == pytest.approx(getattr(first, part), rel=1e-4, abs=1e-6)


def test_the_chapters_model_recovers_its_truth_with_late_entry_and_a_risk_covariate():
    truth = Truth(offer_rate=0.2, latest_entry=1.5, age_effect=0.03)
    model = fit(simulated_cohort(500, 1, truth), replace(CHAPTER, risk_covariates=("age",)))
    expected = [np.exp(-2), *truth.alpha, *truth.beta, 1.0, truth.gamma1, truth.theta, -0.03]
    assert model.converged
    assert (np.abs(model.chosen.estimates - expected) < 3 * model.chosen.standard_errors).all()


def test_the_chapters_design_hides_deaths_and_biases_the_risk():
    cohort = simulated_cohort(400, 0, Truth(share_just_in_time=0.5, visit_gap=1.0))
    model = fit(cohort, replace(CHAPTER, transplant_variant="separate"))
    time_at_risk = np.fmin(cohort.follow_up, cohort.transplant_time).sum()
    assert model.baseline.exit_rates[0] == pytest.approx(
        cohort.event.sum() / time_at_risk, rel=1e-3
    )
    assert np.log(model.baseline.exit_rates[0]) == pytest.approx(-2 + np.log(0.5), abs=0.25)
    assert forecast(model, cohort.take([0, 1]), 0.0, [1.0]).multiplier == pytest.approx(1.0)


def test_with_no_transplants_it_fits_and_says_what_was_left_out():
    spec = replace(CHAPTER, transplant_variant="freed", phases=1)
    model = fit(simulated_cohort(150, 0, Truth()), spec)
    assert model.converged
    assert any("No patient was transplanted" in note and "β3" in note for note in model.cautions)
    assert set(model.to_dict()["markers"][0]["fixed_effects"]) >= {"beta1", "beta2"}
    assert "beta3" not in model.to_dict()["markers"][0]["fixed_effects"]


def test_deaths_after_a_transplant_are_counted_and_change_nothing():
    later = np.flatnonzero(SMALL.transplant_time < 4)[:3]
    model = fit(replace(SMALL, event=SMALL.event | np.isin(np.arange(80), later)), CHAPTER)
    assert "Events after a transplant, which the model leaves out: 3." in model.cautions
    assert model.log_likelihood == fit(SMALL, CHAPTER).log_likelihood


def test_a_refit_from_displaced_estimates_returns_to_the_fit():
    model = default_fit()
    displaced = model.with_estimates(model.chosen.estimates * 0.97)
    again = refit(displaced, listed(), seed=1)
    assert again.log_likelihood == pytest.approx(model.log_likelihood, abs=0.01)
    assert again.own_estimates == pytest.approx(model.own_estimates, rel=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"markers": ("marker", "other")}, "one marker, not marker and other"),
        ({"link": "value"}, "no 'value' link"),
        ({"random_slope": False}, "without a slope"),
        ({"phases": 2}, "has one phase"),
    ],
)
def test_options_that_it_lacks_are_refused_by_name(changes, message):
    cohort = replace(SMALL, markers={**SMALL.markers, "other": SMALL.times})
    with pytest.raises(InputError, match=message):
        fit(cohort, replace(CHAPTER, **changes))


def test_cohorts_that_cannot_be_fitted_are_refused():
    for cohort, message in (
        (SMALL.up_to(1.4), "three different times"),
        (replace(SMALL, event=np.zeros(80, bool)), "No patient had the event"),
        (replace(SMALL, markers={"marker": SMALL.patient * 1.0}), "never changes"),
    ):
        with pytest.raises(InputError, match=message):
            fit(cohort, CHAPTER)


@pytest.mark.parametrize(
    ("symbol", "estimate", "slope", "expected"),
    [
        ("gamma1", 0.25, 0.25 * 0.75, (0.1, 0.5)),  # odds of 1/3 become 1/9 and 1
        ("theta", 0.03, 0.03, (0.01, 0.09)),
        ("beta2", 0.5, 1 / np.log(3), (-0.5, 1.5)),
    ],
)
def test_an_interval_keeps_to_its_parameters_range(symbol, estimate, slope, expected):
    error = slope * np.log(3) / 1.959964  # so that it reaches log 3 on the parameter's own scale
    assert Estimate(ESTIMANDS[symbol], estimate, error).limits == pytest.approx(expected)


def test_the_example_in_the_docs_runs(capsys):
    page = (Path(__file__).parents[3] / "docs" / "transplant.md").read_text("utf-8")
    exec(page.split("```python\n")[1].split("```")[0], {})
    assert float(capsys.readouterr().out.split()[0]) == pytest.approx(Truth().beta[2], abs=0.5)
