"""Forecasts, paths and competing risks against plain grids, algebra and statsmodels."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support import waiting_list as plain

from coxian_core import InputError, ModelSpec, forecast, model_from_dict
from coxian_core.candidates import Candidate
from coxian_core.curves import cohort_average
from coxian_core.data.design import Design
from coxian_core.data.scope import Scope
from coxian_core.forecasting import drivers
from coxian_core.transplant.model import TransplantModel, Transplants
from coxian_core.transplant.outlook import frailty, marker_path, waiting
from coxian_core.transplant.parameters import Layout
from coxian_core.transplant.simulate import Truth, simulated_cohort

SPEC = ModelSpec(("marker",), (), ("group",), ("age",), {"group": "0"}, "transplant")
COHORT = simulated_cohort(60, 2, Truth(offer_rate=0.2, visit_gap=0.8))
AGE = COHORT.at_baseline("age").mean()
AT, AHEAD = 2.0, np.array([0.5, 3.0])
WAITING = np.flatnonzero((COHORT.follow_up > AT) & ~(COHORT.transplant_time <= AT))[:4]


def model_at(truth):
    design = Design.learn(COHORT, SPEC)
    own = Layout.of(SPEC, design, "years", True).join(plain.ALPHA, truth, [-plain.ZETA])
    candidate = Candidate(2, np.append(plain.RATES, own), 0)
    seen = Transplants(20, 0.2, followed_for=2.0)
    return TransplantModel(SPEC, "years", design, Scope(), (candidate,), 2, transplants=seen)


MODEL = model_at(plain.FREED)


def known(place, at=AT):
    return replace(COHORT.take([place]).up_to(at), transplant_time=np.array([np.nan]))


@pytest.mark.parametrize("place", WAITING)
@pytest.mark.parametrize("results_to", [0.0, AT])
def test_a_forecast_counts_the_results_and_survival_so_far_once(place, results_to):
    patient = known(place, results_to)
    _, mass, _, speed = plain.given_results(plain.FREED, patient, AGE, 401)
    alive, found = mass * plain.survival(speed * AT), forecast(MODEL, patient, AT, AHEAD)
    for k, ahead in enumerate(AHEAD):
        own = plain.survival(speed * (AT + ahead)) / plain.survival(speed * AT)
        assert found.survival[0, k] == pytest.approx((alive * own).sum() / alive.sum(), abs=2e-5)
        band = plain.quantiles(own, alive, [0.025, 0.975])
        assert [found.lower[0, k], found.upper[0, k]] == pytest.approx(band, abs=0.008)

    b = (speed / np.exp(plain.ZETA * (patient.at_baseline("age")[0] - AGE))) ** (1 / 3)
    expected = plain.quantiles(b, alive, [0.5, 0.025, 0.975])
    assert frailty(MODEL, patient, AT)[:3] == pytest.approx(expected, rel=0.02)


def test_a_forecast_reads_nothing_later_and_its_drivers_multiply_up(monkeypatch):
    monkeypatch.setattr("coxian_core.transplant.model.BATCH", 3)
    found = forecast(MODEL, COHORT.take(WAITING), AT, AHEAD)
    alone = [forecast(MODEL, known(place), AT, AHEAD).survival[0] for place in WAITING]
    assert found.survival == pytest.approx(np.array(alone), rel=1e-12)
    factors = drivers(MODEL, COHORT.take(WAITING), AT)
    assert list(factors) == ["marker: level", "marker: trend", "age"]
    assert np.prod(list(factors.values()), axis=0) == pytest.approx(found.multiplier)


def test_the_marker_paths_match_a_grid_and_stop_where_the_data_do():
    patient, times = known(WAITING[0]), np.array([1.0, 3.5, 5.5])
    group = int(patient.at_baseline("group")[0])
    r, mass, *_ = plain.given_results(plain.FREED, patient, AGE, 41)
    later, prior = plain.grid(plain.FREED, 4, 41)
    mass = mass[:, :, None, None] * prior.sum(axis=(0, 1))
    r = [*(effect[:, :, None, None] for effect in r), *later[2:]]
    for transplant in (None, 3.0):
        path = marker_path(MODEL, patient, times, transplant)
        for k in range(2):
            course = plain.course(plain.FREED, r, group, times[k], transplant or np.nan)
            expected = plain.quantiles(course, mass, [0.5, 0.025, 0.975])
            found = [path.patient[k], path.lower[k], path.upper[k]]
            assert found == pytest.approx(expected, abs=0.04 * np.ptp(expected))
        assert np.isnan(path.patient[2]) == bool(transplant)


def test_the_path_of_a_transplanted_patient_uses_their_later_results():
    patient = COHORT.take(np.flatnonzero(COHORT.transplant_time < 2)[:1]).up_to(3.5)
    transplant, group = patient.transplant_time[0], int(patient.at_baseline("group")[0])
    r, mass, *_ = plain.given_results(plain.FREED, patient, AGE, 39)
    course = plain.course(plain.FREED, r, group, transplant + 1, transplant)
    path = MODEL.marker_paths(patient, np.array([transplant + 1]))["marker"]
    expected = plain.quantiles(course, mass, [0.5, 0.025, 0.975])
    assert np.ravel(path[:3]) == pytest.approx(expected, abs=0.04 * np.ptp(expected))


def test_the_chance_of_dying_first_matches_algebra():
    # With kappa = 0 the density is a sum of two exponentials, each discounted by the offers.
    patient, offers = known(WAITING[0]), 0.7
    speed = np.exp(plain.ZETA * (patient.at_baseline("age")[0] - AGE))
    rates, sizes = speed * np.array([0.3, 2.0]), speed * np.array([0.585, -0.5]) / 1.7
    within = -np.expm1(-np.outer(AHEAD, rates + offers)) / (rates + offers)
    expected = within @ (sizes * np.exp(-rates * AT)) / plain.survival(speed * AT)
    unlinked = model_at(plain.FREED | {"kappa": 0.0})
    assert waiting(unlinked, patient, AT, AHEAD, offers).died == pytest.approx(expected, abs=1e-5)

    survival = forecast(MODEL, patient, AT, AHEAD).survival[0]
    assert waiting(MODEL, patient, AT, AHEAD, 0.0).died == pytest.approx(1 - survival)
    fates = waiting(MODEL, patient, AT, AHEAD, offers)
    assert fates.waiting == pytest.approx(survival * np.exp(-offers * AHEAD))
    assert ((fates.died_lower < fates.died) & (fates.died < fates.died_upper)).all()
    with pytest.raises(InputError, match="rate of offers"):
        waiting(MODEL, patient, AT, AHEAD, -1.0)


def test_the_cohort_average_integrates_over_the_frailty():
    (r1, r2), prior = plain.grid(plain.FREED, 2, 101)
    power = (0.3 * np.exp(r1) + 0.7 * np.exp(r2)) ** 3
    speeds = np.exp(plain.ZETA * (COHORT.at_baseline("age") - AGE))
    expected = [
        np.mean([(prior * plain.survival(power * s * t)).sum() for s in speeds]) for t in AHEAD
    ]
    assert cohort_average(MODEL, COHORT, AHEAD).survival == pytest.approx(expected, abs=1e-6)


def test_the_model_file_restores_the_model_and_refuses_a_damaged_one():
    stored = json.loads(json.dumps(MODEL.to_dict(), allow_nan=False))
    assert stored["survival"]["zeta"] == {"age": plain.ZETA}
    restored = model_from_dict(stored)
    assert (restored.symbols, restored.transplants) == (plain.FREED, MODEL.transplants)
    assert restored.chosen.estimates.tolist() == MODEL.chosen.estimates.tolist()
    stored["survival"]["gamma1"] = 1.5
    with pytest.raises(InputError, match="damaged"):
        model_from_dict(stored)
