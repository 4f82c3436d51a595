"""Competing events: what was observed, and what each method forecasts."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.integrate import quad
from statsmodels.duration.survfunc import CumIncidenceRight
from support.algebra import marker_posterior
from support.public_data import pbcseq, pbcseq_frame, pbcseq_with_transplants

from coxian_core import Cohort, InputError, ModelSpec, fit, forecast, model_from_dict
from coxian_core.assessment import assess
from coxian_core.bootstrap import Bootstrap, bootstrap
from coxian_core.data.empirical import aalen_johansen

BOTH = pytest.mark.parametrize("method", ["rolling", "two-stage"])
# Under the deviations link, two-stage forecasts from a single result run high, whatever competes.
CHOICES = {"rolling": {}, "two-stage": {"link": "value"}, "joint": {"method": "joint"}}
YEARS = [3, 6, 9]
# cmprsk 2.2-11: timepoints(cuminc(futime / 365.25, status), c(3, 6, 9)), for death and transplant.
CMPRSK = {
    "risk": [[0.189103, 0.317327, 0.438022], [0.025641, 0.065453, 0.103414]],
    "error": [[0.022209, 0.026605, 0.031015], [0.008966, 0.014194, 0.018505]],
}


@cache
def fitted(method):
    return fit(
        pbcseq_with_transplants(),
        ModelSpec(["bili"], ["bili"], risk_covariates=["age"], **CHOICES[method], max_phases=2),
    )


def test_observed_incidence_matches_cmprsk_and_statsmodels():
    cohort = pbcseq_with_transplants()
    seen = aalen_johansen(cohort)
    assert seen.risks[:, seen.steps(YEARS)] == pytest.approx(np.array(CMPRSK["risk"]), abs=1e-6)
    theirs = CumIncidenceRight(cohort.follow_up, cohort.event + 2 * cohort.competed)
    assert seen.risks[:, seen.steps(theirs.times)] == pytest.approx(np.array(theirs.cinc))
    assert seen.survival + seen.risks.sum(axis=0) == pytest.approx(1)


def test_observed_incidence_allows_for_late_entry():
    # Two are at risk at the death, and two at the transplant, since the third joins between them.
    three = Cohort.from_arrays(
        ids=list("abc"),
        patient=[0, 1, 2],
        times=[0, 0, 0],
        markers={"y": [1, 2, 3]},
        follow_up=[1, 3, 4],
        event=[True, False, False],
        entry=[0, 0, 2],
        competing={"transplant": [False, True, False]},
    )
    seen = aalen_johansen(three)
    assert seen.risks[:, seen.steps(3.5)] == pytest.approx([0.5, 0.25])
    assert seen.since(2).risks[:, -1] == pytest.approx([0, 0.5])


@BOTH
def test_mean_forecasts_match_cmprsk_within_sampling_error_and_add_to_one(method):
    found = forecast(fitted(method), pbcseq_with_transplants(), 0, YEARS)
    means = np.array([found.risk.mean(axis=0), found.risks["transplant"].mean(axis=0)])
    assert (np.abs(means - CMPRSK["risk"]) < 2 * np.array(CMPRSK["error"])).all()
    assert found.survival + found.risk + found.competing_risk == pytest.approx(1, abs=1e-12)
    assert ((found.risk_lower < found.risk) & (found.risk < found.risk_upper)).all()


@BOTH
def test_a_risk_is_the_integral_of_its_hazard_whatever_else_is_asked(method):
    model, one = fitted(method), pbcseq_with_transplants().take([3])

    def density(ahead):
        found = forecast(model, one, 2, ahead, band=False)
        return (found.hazard * found.survival).item()

    alone = forecast(model, one, 2, 8).risk.item()
    assert alone == pytest.approx(quad(density, 0, 8, epsabs=1e-5)[0], abs=3e-4)
    assert forecast(model, one, 2, [0.3, 8, 11]).risk[0, 1] == pytest.approx(alone, abs=1e-12)


def test_two_stage_combines_the_causes_before_averaging_over_two_markers():
    cohort = pbcseq_with_transplants()
    model = fit(cohort, ModelSpec(["bili", "albumin"], ["bili"], method="two-stage", phases=1))
    one = cohort.take([4]).up_to(1.0)
    values = np.array([np.log(one.markers["bili"]), one.markers["albumin"]])
    _, mean, covariance = marker_posterior(model.markers, one.times, values)
    b = np.random.default_rng(0).multivariate_normal(mean, covariance, 40_000)
    times = np.arange(0.0125, 5, 0.025)
    hazards = (
        np.array(
            [
                cause.baseline.exit_rates[0]
                * np.exp(
                    -np.c_[b[:, ::2] @ cause.coefficients[::2]]
                    - np.c_[b[:, 1::2] @ cause.coefficients[1::2]] * times
                )
                for cause in model.causes
            ]
        )
        * 0.025
    )
    assert model.competing["transplant"].coefficients.all()
    total = hazards.sum(axis=0)
    alive = np.exp(total / 2 - total.cumsum(axis=1))
    expected = (hazards * alive)[..., times > 1].sum(axis=2).mean(axis=1) / np.exp(
        -total[:, times < 1].sum(axis=1)
    ).mean()
    found = forecast(model, one, 1, 4)
    assert [found.risk.item(), found.competing_risk.item()] == pytest.approx(expected, abs=0.004)


@BOTH
def test_known_hazards_of_two_causes_are_recovered(method):
    generator, size = np.random.default_rng(0), 4000
    level = generator.normal(size=size)
    rates = np.array([0.10 * np.exp(0.7 * level), 0.06 * np.exp(-0.5 * level)])
    ends = np.vstack([generator.exponential(1 / rates), generator.uniform(4, 12, size)])
    patient, times = np.repeat(np.arange(size), 12), np.tile(np.arange(12.0), size)
    cohort = Cohort.from_arrays(
        ids=np.arange(size).astype(str),
        patient=patient,
        times=times,
        markers={"y": level[patient] + generator.normal(0, 0.15, len(times))},
        follow_up=ends.min(axis=0),
        event=ends.argmin(axis=0) == 0,
        competing={"other": ends.argmin(axis=0) == 1},
    )
    found = forecast(
        fit(cohort, ModelSpec(["y"], **CHOICES[method], max_phases=2)), cohort, 2, 3, band=False
    )
    truth = rates / rates.sum(axis=0) * -np.expm1(-3 * rates.sum(axis=0))
    errors = np.array([found.risk[:, 0], found.competing_risk[:, 0]]) - truth
    sampling_error = np.sqrt(truth.mean(axis=1) * (1 - truth.mean(axis=1)) / size)
    assert (np.abs(errors.mean(axis=1)) < 2.5 * sampling_error).all()
    assert np.abs(errors).mean(axis=1).max() < 0.02


@BOTH
def test_a_rare_cause_gets_one_constant_hazard_and_a_caution(method):
    cohort = pbcseq_with_transplants()
    few = cohort.competed & (cohort.competed.cumsum() <= 4)
    model = fit(
        replace(cohort, competing={"moved": few, "nobody": few & False}), fitted(method).spec
    )
    (rate,) = model.competing["moved"].baseline.rates
    assert list(model.competing) == ["moved"]
    assert not model.competing["moved"].coefficients.any()
    assert rate == pytest.approx(
        4 / cohort.follow_up.sum(), rel=0.5 if method == "rolling" else 1e-4
    )
    assert any("4 events of moved" in caution for caution in model.cautions)


def test_the_joint_method_says_that_it_censors_them():
    model = fitted("joint")
    assert (model.competing, model.censored_causes) == ({}, ("transplant",))
    assert any("treats transplant as censoring" in caution for caution in model.cautions)
    assert model.log_likelihood == fit(pbcseq(), model.spec).log_likelihood


@pytest.mark.parametrize("method", ["rolling", "two-stage", "joint"])
def test_nobody_is_forecast_after_any_event(method):
    cohort = pbcseq_with_transplants()
    found = assess(fitted(method), cohort, 5, [1])
    ended = (cohort.event | cohort.competed) & (cohort.follow_up <= 5)
    assert (ended & cohort.competed).any()
    assert np.array_equal(np.isnan(found.forecast.risk[:, 0]), ended)
    assert np.array_equal(found.able, ~ended)


@BOTH
def test_the_model_file_keeps_every_cause(method):
    model, some = fitted(method), pbcseq().take(np.arange(9))
    restored = model_from_dict(json.loads(json.dumps(model.to_dict(), allow_nan=False)))
    before, after = (forecast(each, some, 1, [2, 11]).to_frame() for each in (model, restored))
    assert after.iloc[:, 1:].to_numpy() == pytest.approx(before.iloc[:, 1:].to_numpy(), rel=1e-7)


def test_two_events_at_once_are_refused():
    frame = pbcseq_frame().assign(died=True, other=True)
    with pytest.raises(InputError, match="two events at once"):
        Cohort.from_frame(
            frame,
            id="id",
            time="day",
            markers=["bili"],
            follow_up="futime",
            event="died",
            competing=["other"],
        )


def test_a_competing_events_effects_are_resampled_too():
    model = fitted("two-stage")
    found = bootstrap(model, pbcseq_with_transplants(), replicates=40)
    found = Bootstrap.from_dict(json.loads(json.dumps(found.to_dict())))
    [(name, cause)] = model.competing.items()
    age = found.competing[name].parameters["effect of age"]
    [own] = [each for each in cause.effects if each.estimand.column == "age"]
    assert age.estimate == pytest.approx(own.value)
    assert age.standard_error == pytest.approx(own.standard_error, rel=0.5)
    # The young are transplanted, and the old die.
    assert found.parameters["effect of age"].upper < 0 < age.lower
