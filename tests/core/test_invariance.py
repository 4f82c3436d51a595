"""No method's forecast depends on where time starts, on units, or on the order of rows."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from coxian_core import Cohort, ModelSpec, fit, forecast
from coxian_core.simulate import Truth, simulate

CHOICES = {
    "rolling": {"trend_covariates": ["age"]},
    "rolling, two phases": {"phases": 2},
    "deviations": {"link": "deviations", "phases": 2, "trend_covariates": ["age"]},
    "trend": {"link": "trend", "phases": 1},
    "value": {"link": "value", "phases": 2, "trend_covariates": ["age"]},
    "joint": {"method": "joint", "link": "value", "phases": 1},
    "transplant": {"method": "transplant", "phases": 1},
}
EVERY = pytest.mark.parametrize("name", CHOICES)
SEEDS = pytest.mark.parametrize("seed", range(2))
AT, AHEAD = 14.0, np.array([3.0, 12.0, 45.0])


@cache
def original(seed):
    cohort = simulate(
        120, seed, Truth(latest_entry=6.0 * seed, visit_gap=3.0, alpha=(0.5, 0.3))
    ).cohort
    return replace(cohort, competing={"other": ~cohort.event & (np.arange(120) % 2 == 0)})


def figures(name, cohort, start=0.0, unit=1.0):
    spec = ModelSpec(["haemoglobin"], risk_covariates=["age"], **CHOICES[name])
    model = fit(cohort, spec)
    cohort = cohort.take(np.argsort(cohort.ids.astype(str))[:25])
    found = forecast(model, cohort, AT * unit + start, AHEAD * unit)
    assert 0.2 < found.survival[:, 1].mean() < 0.9
    return np.array([found.survival, found.risk, found.lower, found.upper])


@cache
def expected(name, seed):
    return pytest.approx(figures(name, original(seed)), abs=1e-3 if name == "transplant" else 1e-4)


@EVERY
@SEEDS
def test_adding_a_constant_to_every_time(name, seed):
    start = np.random.default_rng(seed).uniform(100, 900) * (-1) ** seed
    assert figures(name, original(seed).since(-start), start) == expected(name, seed)


@EVERY
@SEEDS
def test_the_offset_and_scale_of_a_marker(name, seed):
    cohort, (offset, size) = original(seed), np.random.default_rng(seed).uniform([2, -3], [4, 1])
    values = 10**offset + 10**size * cohort.markers["haemoglobin"]
    assert figures(name, replace(cohort, markers={"haemoglobin": values})) == expected(name, seed)


@EVERY
def test_the_unit_of_time_and_the_order_of_rows(name):
    days = original(1).in_unit("days")
    rows = np.random.default_rng(0).permutation(len(days.times))
    shuffled = Cohort.from_arrays(
        ids=days.ids,
        patient=days.patient[rows],
        times=days.times[rows],
        markers={"haemoglobin": days.markers["haemoglobin"][rows]},
        follow_up=days.follow_up,
        event=days.event,
        entry=days.entry,
        competing=days.competing,
        patient_covariates=days.patient_covariates,
        time_unit="days",
    ).take(np.arange(120)[::-1])
    assert figures(name, shuffled, unit=365.25 / 12) == expected(name, 1)


@EVERY
def test_results_may_come_before_entry_and_before_time_zero(name):
    cohort = original(0)
    early = replace(cohort, times=cohort.times - 0.5)
    model = fit(early, ModelSpec(["haemoglobin"], **CHOICES[name]))
    assert model.scope.results == len(cohort.times)
    assert (forecast(model, early, 0, 6).results == 1).all()
