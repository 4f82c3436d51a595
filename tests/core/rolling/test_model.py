"""The rolling method's stage 2 and its forecasts."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.integrate import quad
from support.algebra import survival_and_density
from support.public_data import pbcseq, pbcseq_frame

from coxian_core import Cohort, Coxian, InputError, ModelSpec, fit, forecast
from coxian_core.bootstrap import bootstrap
from coxian_core.data.empirical import aalen_johansen
from coxian_core.data.spec import Z95
from coxian_core.diagnostics import cox_snell
from coxian_core.examples.kidney import kidney_cohort
from coxian_core.forecasting import drivers, lever_positions, phase_outlook
from coxian_core.rolling import likelihood
from coxian_core.rolling.regression import Regression
from coxian_core.rolling.spells import Spells
from coxian_core.uncertainty import standard_errors
from coxian_core.validation import cross_validate

BILIRUBIN = ModelSpec(["bili"], ["bili"])


@cache
def fitted(phases=None):
    return fit(
        pbcseq(), ModelSpec(["bili", "albumin"], ["bili"], ["sex"], ["age", "sex"], phases=phases)
    )


def test_it_is_the_default_unless_an_option_of_the_papers_is_named():
    methods = [
        ModelSpec(["y"], **o).method for o in ({}, {"link": "deviations"}, {"random_slope": False})
    ]
    assert methods == ["rolling", "two-stage", "two-stage"]
    with pytest.raises(InputError, match="no link"):
        ModelSpec(["y"], method="rolling", link="value")


KNOTS, SETTLED, EMPHASIS = np.array([0, 0.07, 0.16, 0.32]), [0, 0.5, 0.8, 1], [3, 2.4, 1.9, 1.05]


def spell_logs(spells, rates, clocks):
    """With a reach of 1, by quadrature and a matrix exponential."""
    (start, length, died, weight), (a, c, d) = spells, clocks
    edges = np.minimum(np.append(KNOTS, 1)[:, None], length)
    nodes, shares = np.polynomial.legendre.leggauss(12)
    widths = np.diff(edges, axis=0)

    def multiplier(u):
        return np.exp(-a - c * u - d * np.interp(u, KNOTS, SETTLED))

    inside = multiplier(edges[:-1] + widths * (nodes[:, None, None] + 1) / 2)
    moved = np.tensordot(shares / 2, inside, 1) * widths
    clock = start + np.vstack([0 * start, moved.cumsum(axis=0)])
    alive, density = survival_and_density(Coxian.from_rates(rates), 0 * clock, 0 * clock, clock)
    hazard = multiplier(length) * density[-1] / alive[-1]
    final = np.take(EMPHASIS, (widths > 0).sum(axis=0) - 1)
    return weight * (EMPHASIS @ np.diff(np.log(alive), axis=0) + died * final * np.log(hazard))


def test_a_spells_likelihood_and_derivatives_match_algebra():
    generator, rates, h = np.random.default_rng(0), np.array([0.9, 0.2, 2.5]), 1e-6
    spells, clocks = generator.uniform(0.05, 1, (4, 40)), generator.normal(size=(3, 40))
    spells[likelihood.DIED], spells[likelihood.LENGTH] = spells[2] > 0.5, spells[1] ** 2
    clocks[1:] *= np.geomspace(1e-5, 3, 40)
    steps = h * np.eye(3)[..., None]

    found, by_rate = likelihood.any_phases(spells, 1.0, rates, clocks)
    slopes = [
        (spell_logs(spells, rates, clocks + e) - spell_logs(spells, rates, clocks - e)) / (2 * h)
        for e in steps
    ]
    assert found == pytest.approx(np.array([spell_logs(spells, rates, clocks), *slopes]), abs=1e-4)
    moved = [
        (spell_logs(spells, rates + e, clocks) - spell_logs(spells, rates - e, clocks)).sum()
        for e in h * np.eye(3)
    ]
    assert by_rate == pytest.approx(np.array(moved) / (2 * h), abs=1e-3)

    single, bends = likelihood.one_phase(spells, 1.0, clocks)
    assert single == pytest.approx(
        likelihood.any_phases(spells, 1.0, np.ones(1), clocks)[0], abs=1e-7
    )
    changes = [single - likelihood.one_phase(spells, 1.0, clocks + 10 * e)[0] for e in steps]
    upper = np.triu_indices(3)
    assert bends[upper] == pytest.approx(np.array(changes)[:, 1:][upper] / (10 * h), rel=2e-3)


def test_with_no_ridge_or_change_it_is_a_poisson_regression_clustered_by_patient():
    cohort = pbcseq()
    spells = Spells.of(cohort, 13.0)
    age, died = (
        (cohort.at_baseline("age")[spells.patient] - 50) / 10,
        spells.ending_in(cohort.event),
    )
    # So long a reach puts every spell in the first piece, with one weight.
    problem = Regression(spells, 1000.0, died, [age[None], *np.empty((2, 0, len(age)))])
    found = problem.solution(*problem.one_phase(np.array([1e-9]), np.zeros((1, 1))))
    theirs = sm.GLM(died * 1.0, sm.add_constant(age), sm.families.Poisson(), exposure=spells.length)
    theirs = theirs.fit(
        cov_type="cluster", cov_kwds={"groups": spells.patient, "use_correction": False}
    )
    assert -found.point[1] == pytest.approx(theirs.params[1], rel=1e-5)
    assert np.sqrt(found.covariance[1, 1]) == pytest.approx(theirs.bse[1], rel=1e-3)


def test_it_forecasts_pbcseq_better_than_the_last_result_and_within_2_percent_of_jmbayes2():
    scores = cross_validate(pbcseq(), BILIRUBIN, [2, 4, 6], 3)["average"]["scores"]
    assert scores["model"]["brier"]["estimate"] < 1.02 * 0.11793  # the same folds, in R
    assert scores["landmark_cox"]["brier_difference"]["estimate"] < 0


@pytest.mark.parametrize("phases", [1, 2])
def test_survival_is_its_hazard_integrated_before_and_after_the_reach(phases):
    model, one = fitted(phases), pbcseq().take([1])
    for ahead in (3.0, 1.8 * model.reach):
        area = quad(
            lambda u: forecast(model, one, 1, u, band=False).hazard.item(),
            0,
            ahead,
            epsabs=1e-4,
            limit=200,
        )[0]
        assert -np.log(forecast(model, one, 1, ahead).survival.item()) == pytest.approx(
            area, rel=1e-3
        )
        assert phase_outlook(model, one, 1, [ahead]).occupancy.sum() == pytest.approx(
            np.exp(-area), rel=2e-3
        )


@pytest.mark.parametrize("phases", [1, 2])
def test_the_band_is_the_delta_method_over_every_parameter(phases):
    model, some = fitted(phases), pbcseq().take(np.arange(8))

    def log_hazard(near):
        return np.log(forecast(near, some, 2, [1, 5], band=False).cumulative_hazard)

    upper = log_hazard(model) + Z95 * standard_errors(model, log_hazard)
    assert forecast(model, some, 2, [1, 5]).lower == pytest.approx(np.exp(-np.exp(upper)), rel=2e-3)


def test_later_results_and_other_patients_change_no_forecast():
    cohort = pbcseq()
    together = forecast(fitted(), cohort, 2, [1, 4]).to_frame().set_index("id").loc["7"]
    alone = forecast(fitted(), cohort.take([6]).up_to(2), 2, [1, 4]).to_frame().set_index("id")
    assert alone.to_numpy() == pytest.approx(together.to_numpy(), rel=1e-7)


def test_the_multiplier_is_its_drivers_and_is_one_for_the_typical_patient_at_risk():
    cohort = pbcseq()
    for at in (0, 3, 7):
        at_risk = cohort.take(cohort.follow_up > at)
        multiplier = forecast(fitted(), at_risk, at, 1).multiplier
        assert np.prod([*drivers(fitted(), at_risk, at).values()], axis=0) == pytest.approx(
            multiplier
        )
        assert abs(np.log(multiplier).mean()) < 0.1


def test_moving_a_lever_moves_the_current_value():
    model, one = fitted(), pbcseq().take([1])
    level = lever_positions(model, one, 3)[0, 0]
    path = model.marker_paths(one.up_to(3), np.array([3.0]))["bili"]
    risks = [
        forecast(model, one, 3, 2, shift=np.array([move, 0, 0, 0])).risk.item()
        for move in (-1, 0, 1)
    ]
    assert level == pytest.approx(np.log(path.patient / path.population).item())
    assert risks[0] < risks[1] == forecast(model, one, 3, 2).risk.item() < risks[2]


def test_a_higher_level_lowers_a_risk_that_comes_of_falling_below_ones_own_level():
    generator, patients, times = np.random.default_rng(0), 500, np.arange(0, 8, 0.25)
    slow = generator.normal(size=(len(times), patients))
    for k in range(1, len(times)):
        slow[k] = 0.9 * slow[k - 1] + np.sqrt(1 - 0.9**2) * slow[k]
    values = slow + generator.normal(size=patients) + generator.normal(0, 0.1, slow.shape)
    fails = generator.random(slow.shape) < 0.01 * np.exp(-1.5 * slow)
    ends = np.where(fails.any(axis=0), times[fails.argmax(axis=0)] + 0.2, 8)
    visit, patient = np.nonzero(times[:, None] < ends)
    cohort = Cohort.from_arrays(
        ids=np.arange(patients),
        patient=patient,
        times=times[visit],
        markers={"y": values[visit, patient]},
        follow_up=ends,
        event=fails.any(axis=0),
    )
    model, some = fit(cohort, ModelSpec(["y"], phases=1)), cohort.take(cohort.at_risk(4))
    low, high = (forecast(model, some, 4, 0.5, shift=np.array([by, 0])).risk for by in (-1, 1))
    # Half of the value's variance is slow, so the true hazards are about exp(1.5) apart.
    assert 2.5 < np.median(low / high) < 6
    # Whoever fell to today's value is further below their own level than whoever rose to it.
    fell, rose = (forecast(model, some, 4, 0.5, shift=np.array([0, by])).risk for by in (-0.3, 0.3))
    assert np.median(fell / rose) > 1.5


def test_a_collapse_after_years_of_calm_is_seen():
    model = fit(kidney_cohort(), ModelSpec(["egfr"]))
    times = np.arange(0, 9.1, 0.25)
    egfr = np.concatenate([np.full(37, 55.0), np.interp(times, [7.5, 9], [55, 15])])
    two = Cohort.from_arrays(
        ids=["calm", "collapsing"],
        patient=np.repeat([0, 1], 37),
        times=np.tile(times, 2),
        markers={"egfr": egfr},
    )
    calm, collapsing = forecast(model, two, 9, 1).risk[:, 0]
    assert calm < 0.02 < 0.15 < collapsing
    paths = model.marker_paths(two.take([1]), np.array([6.0, 9.0]))
    assert paths["egfr"].patient == pytest.approx([55, 15], abs=6)


def test_risks_are_of_the_right_size_at_short_horizons_as_at_long():
    """Simulated grafts fail after months of decline, so few of the well fail soon."""
    model = fit(kidney_cohort(1500, 1), ModelSpec(["egfr", "proteinuria"], ["egfr"]))
    new, ahead = kidney_cohort(3000, 2), np.array([0.1, 0.5, 1, 4])
    expected, observed = np.zeros((2, len(ahead)))
    for at in np.arange(1, 8.0, 0.5):
        followed = new.take(new.follow_up > at)
        seen = aalen_johansen(followed).since(at)
        observed += len(followed) * seen.risks[0, seen.steps(at + ahead)]
        expected += forecast(model, followed, at, ahead, band=False).risk.sum(axis=0)
    assert expected / observed == pytest.approx(1, abs=0.2)


def test_markers_of_noise_do_not_shrink_away_the_terms_of_a_real_one():
    """Of twenty simulated markers with five terms each, only the first bears on the risk."""
    generator, size = np.random.default_rng(0), 800
    terms, ones = generator.normal(size=(100, size)), np.ones(size)
    ends = generator.exponential(np.exp(0.3 * terms[:5].sum(axis=0)))
    spells = Spells(2.0, np.arange(size), 0 * ones, ends.clip(max=1), ones > 0, ones)
    problem = Regression(spells, 1000.0, ends < 1, [terms, *np.empty((2, 0, size))])
    point = problem.one_phase(np.zeros(100), np.kron(np.eye(20), np.ones(5)))[0]
    assert point[1:6].mean() == pytest.approx(0.3, abs=0.05)  # 2.5 standard errors
    assert np.abs(point[6:]).mean() < 0.02


def test_the_residuals_of_a_fair_fit_are_about_standard():
    model, cohort = fitted(), pbcseq()
    assert model.accrued_hazard(cohort).sum() == pytest.approx(cohort.event.sum(), rel=0.15)
    assert cox_snell(model, cohort).at([0.5]).cumulative_hazard == pytest.approx(0.5, abs=0.15)
    assert model.marker_residuals(cohort)["bili"].standardised.std() == pytest.approx(1, abs=0.05)


def test_the_bootstrap_agrees_with_the_sandwich():
    model = fit(pbcseq(), replace(BILIRUBIN, risk_covariates=("age",), phases=1))
    resampled = bootstrap(model, pbcseq(), 100)
    assert resampled.failed == 0
    assert resampled.parameters["effect of age"].standard_error == pytest.approx(
        model.effects[1].standard_error, rel=0.3
    )


@pytest.mark.parametrize("method", ["two-stage", "joint", "transplant"])
def test_only_it_takes_a_binary_marker(method):
    columns = {"id": "id", "time": "day", "follow_up": "futime", "event": "died"}
    cohort = Cohort.from_frame(
        pbcseq_frame().eval("died = status == 2"), markers=["ascites"], **columns
    )
    with pytest.raises(InputError, match=r"two values.*rolling"):
        fit(cohort, ModelSpec(["ascites"], method=method))
    model = fit(cohort, ModelSpec(["ascites"]))
    risk, had = forecast(model, cohort, 0, 730).risk[:, 0], cohort.up_to(0).markers["ascites"] == 1
    assert risk[had].min() > 2 * risk[~had].max()
    path = model.marker_paths(cohort.take([0]), np.linspace(0, 900, 9))["ascites"]
    assert 0 <= path.lower.min() < path.upper.max() <= 1


@pytest.mark.parametrize(
    "choices", [{}, {"link": "value"}, {"method": "joint", "link": "value"}, {"link": "deviations"}]
)
def test_a_covariate_can_change_the_trend(choices):
    cohort = pbcseq()
    male = cohort.at_results("sex") == "m"
    steeper = replace(
        cohort, markers={"albumin": cohort.markers["albumin"] + 0.5 * male * cohort.times}
    )
    model = fit(steeper, ModelSpec(["albumin"], trend_covariates=["sex"], phases=1, **choices))
    assert model.converged
    assert model.to_dict()["markers"][0]["fixed_effects"]["sex: m × time"] == pytest.approx(
        0.5, abs=0.06
    )


def test_risk_does_not_fall_as_a_marker_worsens_past_the_range_of_the_fit():
    model = fit(pbcseq(), ModelSpec(["bili", "albumin", "protime"], ["bili", "protime"]))
    protime = np.repeat([11.0, 13, 16, 20, 36, 200], 4)
    steady = Cohort.from_arrays(
        ids=list("abcdef"),
        patient=np.repeat(np.arange(6), 4),
        times=np.tile(np.arange(4.0), 6),
        markers={"bili": 1.5 + 0 * protime, "albumin": 3.4 + 0 * protime, "protime": protime},
    )
    risk = forecast(model, steady, 3, 5).risk[:, 0]
    assert (np.diff(risk[:4]) > 0).all()
    assert risk[4:].min() > risk[2]
