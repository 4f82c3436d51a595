"""Forecasts and curves, against brute-force integration and algebra."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate
from support.algebra import marker_posterior, normal_grid, survival_and_density
from support.public_data import pbcseq

from coxian_core import Cohort, Coxian, InputError, ModelSpec, fit, forecast
from coxian_core.curves import cohort_average
from coxian_core.forecasting import drivers, phase_outlook
from coxian_core.linear.mixed import MarkerModel
from coxian_core.linear.model import LinearModel
from coxian_core.simulate import Truth, simulate

MARKERS = MarkerModel(
    np.array([[0.0, 0.1]]), np.array([[1.0, 0.07], [0.07, 0.03]]), np.array([0.2])
)
BASELINE, ALPHA = Coxian([0.01, 0.3, 0.1], [0.5, 0.05]), np.array([-0.9, -1.2])
ENTERED = LinearModel.from_parameters(ModelSpec(("y",)), "years", MARKERS, BASELINE, ALPHA)


def patient(times, values):
    return Cohort.from_arrays(
        ids=["a"], patient=[0] * len(times), times=times, markers={"y": values}
    )


def posterior_nodes(one, points=121):
    """Levels, drifts and weights."""
    mean, covariance = marker_posterior(MARKERS, one.times, one.markers["y"][None])[1:]
    nodes, weights = normal_grid(mean, covariance, points)
    return *(ALPHA[:, None] * nodes), weights


@pytest.fixture(scope="module", params=["deviations", "value", "published"])
def fitted(request):
    return fit(
        pbcseq(),
        ModelSpec(
            ("bili", "albumin"),
            log_markers=("bili",),
            covariates=("sex",),
            risk_covariates=("age", "sex"),
            link=request.param,
            phases=2,
        ),
    )


@pytest.mark.parametrize(
    ("times", "values", "at"),
    [
        ([0.0], [0.3], 0.0),
        ([0.0, 1, 2, 3], [0.1, 0.6, 0.4, 1.0], 3.5),
        ([0.0], [1.0], 8.0),  # one result, long ago
        ([0.0, 0.5, 1], [3.0, 3.5, 4.0], 9.0),  # alive against all odds
    ],
)
def test_a_forecast_matches_brute_force(times, values, at):
    one, ahead = patient(times, values), np.array([0.0, 0.5, 3.0])
    level, drift, weights = posterior_nodes(one, 321)
    alive, dying = np.array(
        [survival_and_density(BASELINE, level, drift, at + t) for t in ahead]
    ).swapaxes(0, 1)
    found = forecast(ENTERED, one, at, ahead)
    assert found.survival[0] == pytest.approx(alive @ weights / (alive[0] @ weights), abs=2e-5)
    assert found.hazard[0] == pytest.approx(dying @ weights / (alive @ weights), rel=1e-3)

    # With exact parameters, the band is the middle 95% of the curves that b could give.
    seen = alive[0] > 0
    shares, curves = (weights * alive[0])[seen], alive[1:, seen] / alive[0, seen]
    for end, share in ((found.lower, 0.025), (found.upper, 0.975)):
        below = (curves < end[0, 1:, None]) @ shares / shares.sum()
        assert below == pytest.approx(share, abs=0.005)


def test_the_multiplier_is_at_the_predicted_deviations():
    one = patient([0.0, 1.0], [0.5, 1.0])
    b0, b1 = marker_posterior(MARKERS, one.times, one.markers["y"][None])[1]
    assert forecast(ENTERED, one, 2, 1).multiplier == pytest.approx(np.exp(0.9 * b0 + 2.4 * b1))
    assert forecast(ENTERED, one, 2, 1, shift=np.array([-b0, -b1])).multiplier == pytest.approx(1)


def test_the_published_link_holds_the_multiplier():
    model = replace(ENTERED, spec=ModelSpec(("y",), link="published"))
    one = patient([0.0, 2.0], [0.5, 1.0])
    level, drift, weights = posterior_nodes(one)
    now, later = (
        survival_and_density(BASELINE, level + 2 * drift, 0 * drift, t)[0] for t in (2, 5)
    )
    expected = later @ weights / (now @ weights)
    assert forecast(model, one, 2, 3).survival[0, 0] == pytest.approx(expected, abs=1e-6)


def test_every_forecast_starts_at_one_and_never_rises(fitted):
    """Each horizon is asked for alone, so no ordering of the curve can hide a rise."""
    some = pbcseq().take(np.arange(30))
    found = [forecast(fitted, some, 3.0, ahead) for ahead in (0, 0.1, 0.5, 2, 4, 8)]
    lower, survival, upper = curves = np.dstack([[f.lower, f.survival, f.upper] for f in found])
    assert (curves[..., 0] == 1).all()
    assert (np.diff(survival) < 0).all()
    assert (np.diff(lower) <= 0).all()
    # The upper end is pointwise, and can turn back once survival is near zero.
    assert (np.diff(forecast(fitted, some, 3.0, np.linspace(0, 40, 21)).upper) <= 0).all()
    assert ((lower < survival) & (survival < upper))[:, 1:].all()


def test_survival_falls_by_its_own_hazard(fitted):
    some = pbcseq().take(np.arange(60))
    for ahead in (0.5, 3.0, 12.0):
        before, now, after = (
            forecast(fitted, some, 3.0, ahead + step, band=False) for step in (-1e-3, 0, 1e-3)
        )
        assert (now.hazard > 0).all()
        assert np.log(before.survival / after.survival) / 2e-3 == pytest.approx(
            now.hazard, rel=1e-3
        )


def test_neither_company_nor_later_results_move_a_forecast(fitted):
    cohort = pbcseq()
    together = forecast(fitted, cohort, 2.0, np.arange(1, 9))
    alone = forecast(fitted, cohort.take([300]).up_to(2.0), 2.0, np.arange(1, 9))
    assert alone.survival[0] == pytest.approx(together.survival[300], abs=1e-12)
    assert alone.lower[0] == pytest.approx(together.lower[300], abs=1e-8)


def test_the_drivers_multiply_to_the_multiplier(fitted):
    factors = drivers(fitted, pbcseq(), 2.0)
    assert list(factors)[3:] == ["albumin: trend", "age", "sex"]
    level, drift = fitted.central_clocks(fitted.prepare(pbcseq().up_to(2.0), np.full(312, 2.0)))
    expected = np.exp(np.dot(fitted.average_clock, [1, 2]) - level - 2 * drift)
    assert np.prod(list(factors.values()), axis=0) == pytest.approx(expected)


def test_uncertain_parameters_widen_the_band_by_the_delta_method():
    # One phase and no link: S = exp(-rate t), and log rate has standard error 1 / sqrt(100).
    model = LinearModel.from_parameters(ModelSpec(("y",)), "years", MARKERS, Coxian([0.2]), [0, 0])
    covariance = np.zeros((9, 9))
    covariance[0, 0] = 0.2**2 / 100
    model = replace(model, candidates=(replace(model.chosen, covariance=covariance),))
    found = forecast(model, patient([0.0], [1.0]), 1.0, 3.0)
    expected = np.exp(-0.6 * np.exp([0.1959964, -0.1959964]))
    assert [found.lower[0, 0], found.upper[0, 0]] == pytest.approx(expected, rel=1e-5)


def test_phases_share_out_the_forecast_and_its_area():
    one, ahead = patient([0.0, 1.0], [0.5, 1.0]), np.linspace(0, 5, 101)
    survival = forecast(ENTERED, one, 1.5, ahead).survival[0]
    outlook = phase_outlook(ENTERED, one, 1.5, [0.0, 5.0])
    assert outlook.occupancy.sum(axis=1) == pytest.approx(survival[[0, -1]], abs=1e-4)
    assert outlook.expected_time[1].sum() == pytest.approx(
        integrate.simpson(survival, x=ahead), rel=1e-3
    )
    level, drift, weights = posterior_nodes(one)
    first = survival_and_density(Coxian([0.51]), level, drift, 1.5)[0] @ weights
    alive = survival_and_density(BASELINE, level, drift, 1.5)[0] @ weights
    assert outlook.given_alive[0, 0] == pytest.approx(first / alive, abs=1e-4)


def test_the_marker_path_is_the_posterior_line():
    one = patient([0.0, 1.0], [0.5, 1.0])
    mean, covariance = marker_posterior(MARKERS, one.times, one.markers["y"][None])[1:]
    path, line = ENTERED.marker_paths(one, np.array([4.0]))["y"], np.array([1.0, 4.0])
    assert path.population == pytest.approx([0.4])
    assert path.patient == pytest.approx([0.4 + mean @ line])
    assert path.upper - path.patient == pytest.approx(
        [1.959964 * np.sqrt(line @ covariance @ line)]
    )


@pytest.mark.parametrize("method", ["two-stage", "joint"])
def test_the_cohorts_average_curve_follows_kaplan_meier(method):
    from statsmodels.duration.survfunc import SurvfuncRight

    cohort = simulate(1500, 0, Truth(alpha=(0.6, 0.2), covariate_effects=False)).cohort
    model = fit(cohort, ModelSpec(("haemoglobin",), method=method, phases=2))
    observed, times = SurvfuncRight(cohort.follow_up, cohort.event), np.linspace(0, 48, 25)
    expected = np.append(1, observed.surv_prob)[
        np.searchsorted(observed.surv_times, times, "right")
    ]
    assert cohort_average(model, cohort, times).survival == pytest.approx(expected, abs=0.03)


def test_late_entry_does_not_bend_the_average_of_like_patients():
    model = LinearModel.from_parameters(
        ModelSpec(("bili",)), "years", MARKERS, Coxian([0.2]), [0, 0]
    )
    cohort, times = pbcseq(), np.linspace(0, 10, 101)
    cohort = replace(cohort, entry=np.where(np.arange(312) % 2, cohort.follow_up / 3, 0.0))
    curves = cohort_average(model, cohort, times)
    assert curves.cumulative_hazard == pytest.approx(0.2 * times, rel=1e-3)
    assert curves.hazard == pytest.approx(0.2)


def test_what_cannot_be_forecast_is_named(fitted):
    one = pbcseq().take([0])
    other = {**one.patient_covariates, "sex": pd.Categorical(["x"])}
    for cohort, at, message in [
        (replace(one, patient_covariates=other), 1, "never seen 'x' in 'sex'"),
        (replace(one, times=one.times + 2), 1, "Patient 1 has no result by then"),
        (replace(one, time_unit="days"), 1, "counts time in years"),
        (one, -1, "zero or more"),
    ]:
        with pytest.raises(InputError, match=message):
            forecast(fitted, cohort, at, 1.0)


def test_each_patient_may_have_a_shift_of_their_own(monkeypatch):
    monkeypatch.setattr("coxian_core.forecasting.BATCH", 1)
    one, moves = patient([0, 1], [0.2, 0.5]), np.array([[0.5, 0], [0, 0.1], [-1, 0]])
    alone = [forecast(ENTERED, one, 1, 2, shift=move).risk.item() for move in moves]
    assert forecast(ENTERED, one.take([0] * 3), 1, 2, shift=moves).risk[:, 0] == pytest.approx(
        alone
    )


@pytest.mark.parametrize(
    ("ahead", "shift", "message"),
    [(1, [1, 0, 0], "2 levers"), (1, [np.nan, 0], "2 levers"), ([[1], [2]], None, "one list")],
)
def test_a_misshapen_shift_or_horizon_is_refused(ahead, shift, message):
    with pytest.raises(InputError, match=message):
        forecast(ENTERED, patient([0], [0.2]), 1, ahead, shift=shift)


def test_no_horizons_give_no_phases():
    assert phase_outlook(ENTERED, patient([0], [0.2]), 1, []).occupancy.shape == (0, 3)


@pytest.mark.parametrize("value", [-1e4, 1e4])
def test_a_multiplier_that_leaves_the_range_of_numbers_gives_no_answer(value):
    assert np.isnan(forecast(ENTERED, patient([0], [value]), 0, 1).survival).all()
