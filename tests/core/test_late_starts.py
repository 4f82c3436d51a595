"""Cohorts whose patients are each seen for a small part of the time scale. All are simulated."""

from dataclasses import replace

import numpy as np
import pytest

from coxian_app.clinic.horizons import horizons_for
from coxian_core import Cohort, ModelSpec, fit, forecast, model_from_dict
from coxian_core.assessment import assess
from coxian_core.population import Population
from coxian_core.validation.landmarks import default_times

SPEC, SIZE = ModelSpec(["y"]), 2000
RATE, AGEING = 0.004, 0.13  # the hazard at 65, and its growth a year


def followed(first, end, event, generator, **more):
    """With a result each year from `first`, of a marker that has no bearing on the risk."""
    counts = np.ceil(end - first).clip(0).astype(int)
    patient = np.repeat(np.arange(len(end)), counts)
    times = first[patient] + np.concatenate([np.arange(count) for count in counts])
    values = generator.normal(size=len(end))[patient] + generator.normal(size=len(times))
    return Cohort.from_arrays(
        ids=np.arange(len(end)).astype(str),
        patient=patient,
        times=times,
        markers={"y": values},
        follow_up=end,
        event=event,
        **more,
    )


def test_on_an_age_scale_the_reach_is_as_long_as_patients_were_followed():
    generator = np.random.default_rng(0)
    entry = generator.uniform(65, 90, SIZE)
    grown = np.exp(AGEING * (entry - 65)) + AGEING * generator.exponential(size=SIZE) / RATE
    age = 65 + np.log(grown) / AGEING
    cohort = followed(entry, age.clip(max=entry + 3), age < entry + 3, generator, entry=entry)
    model = model_from_dict(fit(cohort, SPEC).to_dict())
    assert model.reach == pytest.approx(3)
    assert not model.cautions
    young = cohort.take((entry <= 70) & (cohort.follow_up > 70))
    found = assess(model, young, 70, [2, 15])
    assert found.supported[0].tolist() == [True, False]
    truth = -np.expm1(-RATE / AGEING * (np.exp(AGEING * 20) - np.exp(AGEING * 5)))
    assert found.forecast.risk[:, 1].mean() == pytest.approx(truth, abs=0.1)
    assert horizons_for(25, "years", model.reach)[-1].label == "2 years"


def test_the_default_landmarks_are_where_the_events_are():
    generator = np.random.default_rng(0)
    entry, age = generator.uniform(60, 62, 500), generator.normal(85, 4, 500)
    cohort = followed(entry, age, True, generator, entry=entry)
    landmarks, horizon = default_times(cohort, SPEC)
    assert ((age > landmarks[0]) & (age <= landmarks[-1] + horizon)).mean() > 0.75


def test_a_time_when_nobody_is_followed_is_no_straying():
    generator = np.random.default_rng(0)
    entry, wait = np.arange(400) % 2 * 60.0, generator.exponential(15, 400)
    cohort = followed(entry, entry + wait.clip(max=6), wait < 6, generator, entry=entry)
    assert not fit(cohort, SPEC).cautions


def test_the_time_before_a_first_result_is_not_time_at_risk():
    """Those who died before their first result are in no file."""
    generator = np.random.default_rng(0)
    first, end = generator.uniform(0, 5, SIZE), generator.exponential(8, SIZE)
    cohort = followed(first, end.clip(max=9), end < 9, generator)
    moved = ~cohort.event & (np.cumsum(~cohort.event) <= 5)
    model = fit(cohort := replace(cohort, competing={"moved": moved}), SPEC)
    assert Population.of(model, cohort).fates(1, 3).risk == pytest.approx(
        -np.expm1(-3 / 8), abs=0.05
    )
    at_risk = (cohort.follow_up - first).clip(0).sum()
    assert model.competing["moved"].baseline.rates == pytest.approx([5 / at_risk])
    assert forecast(model, cohort.take(cohort.joins <= 1), 1, 3).risk.mean() == pytest.approx(
        -np.expm1(-3 / 8), abs=0.05
    )
