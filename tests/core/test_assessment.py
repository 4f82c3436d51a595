"""One assessment of patients, and the population that it compares them with."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from statsmodels.duration.survfunc import SurvfuncRight
from support.public_data import pbcseq, pbcseq_frame

from coxian_core import Cohort, InputError, ModelSpec, fit, forecast
from coxian_core.agreement import agreement
from coxian_core.assessment import OVERFLOW, assess
from coxian_core.data.empirical import smooth_hazard
from coxian_core.data.trend import recent_trends
from coxian_core.population import Population
from coxian_core.simulate import simulate


@cache
def fitted(method):
    return fit(pbcseq(), ModelSpec(["bili"], ["bili"], method=method, phases=2))


@pytest.mark.parametrize("method", ["rolling", "two-stage", "joint"])
def test_the_multiplier_is_over_that_of_those_still_at_risk(method):
    cohort, model = pbcseq(), fitted(method)
    found = assess(
        model, cohort.take(cohort.follow_up > 8), 8, [1], population=Population.of(model, cohort)
    )
    assert abs(np.log(found.multiplier).mean()) < 0.1
    assert np.prod([*found.drivers.values()], axis=0) == pytest.approx(found.multiplier)


def test_the_population_is_kaplan_meier_among_those_still_at_risk():
    cohort = pbcseq()
    later = cohort.take(cohort.follow_up > 5)
    theirs = SurvfuncRight(later.follow_up, later.event)
    population = Population.of(fitted("two-stage"), cohort)
    assert population.fates(5, theirs.surv_times - 5).survival == pytest.approx(theirs.surv_prob)
    assert population.at_risk(5) == len(later)
    assert np.isnan(population.fates(5, [20]).survival).all()


def test_the_smooth_hazard_of_exponential_times_is_their_rate():
    cohort, generator = simulate(5000, 0).cohort, np.random.default_rng(0)
    entry, wait = generator.uniform(0, 5, 5000), generator.exponential(10, 5000)
    cohort = replace(cohort, entry=entry, follow_up=entry + wait.clip(max=8), event=wait < 8)
    assert smooth_hazard(cohort)[1] == pytest.approx(0.1, rel=0.2)


def test_each_patient_is_assessed_at_their_own_last_contact():
    cohort = pbcseq()
    found, living = assess(fitted("rolling"), cohort, ahead=[1]), cohort.take(~cohort.event)
    expected = forecast(fitted("rolling"), living, living.follow_up, [1]).survival
    assert found.forecast.survival[found.able] == pytest.approx(expected)
    assert not assess(fitted("rolling"), cohort.take(cohort.event), ahead=[1]).able.any()


@pytest.mark.parametrize("value", [-1e7, -1e12])
def test_an_overflow_is_no_answer(value):
    model = fit(pbcseq(), ModelSpec(["albumin"], link="value", phases=2))
    odd = Cohort.from_arrays(
        ids=["a", "b"], patient=[0, 1], times=[0, 0], markers={"albumin": [value, 3]}
    )
    found = assess(model, odd, 1, [1])
    assert found.obstacle.tolist() == [OVERFLOW, ""]
    assert np.isnan(found.forecast.survival[:, 0]).tolist() == [True, False]


def test_a_steady_marker_gives_the_same_forecasts_as_a_lively_one():
    cohort, spec = pbcseq(), ModelSpec(["albumin"], link="value", phases=2)
    steady = replace(cohort, markers={"albumin": 7.4 + cohort.markers["albumin"] / 500})
    lively, calm = (forecast(fit(each, spec), each, 1, 3).survival for each in (cohort, steady))
    assert calm == pytest.approx(lively, abs=1e-4)


def test_the_recent_trend_ignores_the_calm_years():
    times = np.arange(0, 10.1, 0.25)
    one = Cohort.from_arrays(
        ids=["a"],
        patient=0 * times,
        times=times,
        markers={"y": np.interp(times, [8, 10], [59, 21])},
    )
    assert recent_trends(one, "y", 1.5) == pytest.approx([-19])
    assert np.isnan(recent_trends(one.up_to(0), "y", 1.5)).all()


def test_a_fit_that_strays_says_so_in_its_cautions():
    cohort = simulate(600, 0).cohort
    bunched = replace(cohort, follow_up=np.where(cohort.event, 30 + cohort.follow_up / 4, 60.0))
    model = fit(bunched, ModelSpec(["haemoglobin"], link="deviations", phases=1))
    assert "strays from the data" in model.to_dict()["cautions"][0]
    assert not agreement(fitted("rolling"), pbcseq()).strays


def test_a_fit_whose_forecasts_are_absurd_has_not_converged():
    cohort, sudden = simulate(60, 0).cohort, np.arange(60) % 3 > 0
    ends = np.where(sudden, 0.01, cohort.follow_up)
    model = fit(
        replace(cohort, follow_up=ends, event=sudden),
        ModelSpec(["haemoglobin"], link="value", phases=1),
    )
    assert not model.converged
    assert any("happened to its own patients" in caution for caution in model.cautions)


def test_a_frame_is_told_how_to_become_a_cohort():
    with pytest.raises(InputError, match=r"Cohort\.from_frame"):
        fit(pbcseq_frame(), ModelSpec(["bili"]))
