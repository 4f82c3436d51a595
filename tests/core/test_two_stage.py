"""The two-stage fit: its likelihood, its search, its invariances and its refusals."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from support.algebra import finite_differences, survival_and_density
from support.public_data import pbcseq, pbcseq_frame

from coxian_core import Coxian, InputError, ModelSpec, fit, forecast
from coxian_core.linear.fit import Analysis
from coxian_core.simulate import Truth, simulate

BILIRUBIN = ModelSpec(("bili",), log_markers=("bili",), method="two-stage")
HAEMOGLOBIN = ModelSpec(("haemoglobin",), method="two-stage")


def with_late_entry(cohort):
    return replace(cohort, entry=np.where(np.arange(len(cohort)) % 2, cohort.follow_up / 3, 0.0))


@pytest.mark.parametrize("seed", range(5))
def test_pbcseq_reaches_the_best_known_optima(seed):
    # From a separate multi-start fit on lme4's random effects.
    model = fit(pbcseq(), replace(BILIRUBIN, seed=seed))
    found = [candidate.log_likelihood for candidate in model.candidates]
    assert found == pytest.approx([-417.8391, -404.9826, -403.6586, -402.4843], abs=0.01)
    assert all(candidate.converged for candidate in model.candidates)
    assert model.phases == 2
    assert model.coefficients == pytest.approx([-0.707784, -0.954344], abs=1e-3)
    assert (np.diff(model.with_phases(4).baseline.total_rates) <= 1e-9).all()


def test_one_phase_without_a_trend_is_poisson_regression():
    cohort = with_late_entry(pbcseq())
    model = fit(cohort, replace(BILIRUBIN, risk_covariates=("age",), random_slope=False, phases=1))
    age = cohort.at_baseline("age")
    x = np.column_stack([np.ones(len(age)), model.deviations(cohort)[:, 0], age - age.mean()])
    exposure = cohort.follow_up - cohort.entry
    other = sm.GLM(cohort.event * 1.0, x, sm.families.Poisson(), exposure=exposure).fit()
    rate = np.exp(other.params[0])
    expected = [rate, -other.params[1], 0.0, -other.params[2]]
    assert model.chosen.estimates[:4] == pytest.approx(expected, rel=1e-5)
    errors = [rate * other.bse[0], other.bse[1], np.nan, other.bse[2]]
    assert model.chosen.standard_errors[:4] == pytest.approx(errors, rel=1e-4, nan_ok=True)
    assert model.chosen.parameter_count == 3


@pytest.mark.parametrize("link", ["deviations", "trend", "value", "published"])
def test_the_reported_likelihood_is_the_formula_at_the_reported_estimates(link):
    cohort = with_late_entry(pbcseq())
    model = fit(cohort, replace(BILIRUBIN, link=link, risk_covariates=("age",), phases=2))
    stored, (b0, b1) = model.to_dict(), model.deviations(cohort).T
    survival, fixed = stored["survival"], stored["markers"][0]["fixed_effects"]
    if link == "value":
        b0, b1 = b0 + fixed["intercept"] - stored["centres"][0], b1 + fixed["time"]
    age = cohort.at_baseline("age")
    level = survival["alpha"][0] * b0 + survival["gamma"]["age"] * (age - age.mean())
    drift = survival["alpha"][-1] * b1 + survival["delta"]
    # The fit may have equal total rates, which eigenvectors cannot take.
    baseline = Coxian(
        np.array(survival["exit_rates"]) * [1, 1 - 1e-7], survival["progression_rates"]
    )

    def at(time):
        if link == "published":
            return survival_and_density(baseline, level + drift * time, 0 * drift, time)
        return survival_and_density(baseline, level, drift, time)

    alive, density = at(cohort.follow_up)
    expected = np.log(np.where(cohort.event, density, alive) / at(cohort.entry)[0]).sum()
    assert stored["log_likelihood"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_the_gradient_matches_finite_differences(seed):
    link = ["deviations", "trend", "value", "published"][seed % 4]
    spec = replace(BILIRUBIN, link=link, risk_covariates=("sex",))
    problem, generator = (
        Analysis(with_late_entry(pbcseq()), spec).survival,
        np.random.default_rng(seed),
    )
    roots = generator.uniform(0, 3, 2 * (seed % 5) + 1)
    point = np.append(roots, generator.normal(0, 0.3, problem.coefficient_count))
    expected = finite_differences(lambda p: problem.objective(p)[0], point)
    assert problem.objective(point)[1] == pytest.approx(expected, rel=1e-5, abs=1e-3)


@pytest.mark.parametrize("method", ["two-stage", "joint"])
def test_neither_row_order_nor_the_time_unit_changes_a_probability(method):
    spec, first = (
        replace(BILIRUBIN, method=method, covariates=("sex",), max_phases=3),
        ["1", "2", "7"],
    )

    def chances(cohort, year):
        patients = cohort.take([list(cohort.ids).index(name) for name in first])
        found = forecast(fit(cohort, spec), patients, 1.0 * year, np.array([1, 5]) * year)
        return np.array([found.survival, found.lower, found.upper])

    expected = chances(pbcseq(), 1)
    assert (chances(pbcseq(pbcseq_frame().sample(frac=1, random_state=0)), 1) == expected).all()
    assert chances(pbcseq(None, 1, "days"), 365.25) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_more_phases_never_fit_worse(seed):
    truth = Truth(baseline=Coxian([0.04]), latest_entry=10.0 * (seed % 2), visit_gap=3)
    model = fit(simulate(120, seed, truth).cohort, replace(HAEMOGLOBIN, phases=5))
    assert (np.diff([candidate.log_likelihood for candidate in model.candidates]) > -1e-6).all()


def test_a_large_cohort_with_late_entry_recovers_the_truth():
    # Precise results, so that the predicted deviations are close to the true ones.
    truth = Truth(
        baseline=Coxian([0.0, 0.08], [0.08]),
        residual_variance=1e-4,
        covariate_effects=False,
        age_effect=-0.02,
        latest_entry=12.0,
        visit_gap=2.0,
    )
    spec = replace(HAEMOGLOBIN, risk_covariates=("age",), phases=2)
    model = fit(simulate(4000, 0, truth).cohort, spec)
    errors = model.chosen.standard_errors[3:6]
    assert (np.abs(model.coefficients - [*truth.alpha, -0.02]) < 3 * errors).all()
    assert model.baseline.survival([24, 48]) == pytest.approx(
        truth.baseline.survival([24, 48]), abs=0.04
    )


def test_a_slope_with_no_variance_gets_no_effect():
    cohort = pbcseq().take(np.arange(100))
    generator = np.random.default_rng(0)
    values = generator.normal(size=100)[cohort.patient]
    for i in range(100):  # noise with no trend in it
        rows = slice(cohort.offsets[i], cohort.offsets[i + 1])
        line = np.column_stack([np.ones(cohort.counts[i]), cohort.times[rows]])
        noise = generator.normal(size=cohort.counts[i])
        values[rows] += noise - line @ np.linalg.pinv(line) @ noise
    for method in ("two-stage", "joint"):
        model = fit(replace(cohort, markers={"y": values}), ModelSpec(("y",), method=method))
        assert abs(model.coefficients[1]) * np.sqrt(model.markers.covariance[1, 1]) < 0.2
        assert np.isfinite(
            forecast(model, replace(cohort, markers={"y": values}), 1, 2).lower
        ).all()


def test_what_is_left_out_is_counted():
    cohort = pbcseq()
    model = fit(cohort, replace(BILIRUBIN, covariates=("chol",), phases=1))
    frame = pbcseq_frame().dropna(subset="chol")
    assert (model.scope.patients, model.scope.results) == (frame["id"].nunique(), len(frame))
    assert f"left out: {1945 - len(frame)}." in " ".join(model.cautions)


def test_only_the_published_link_counts_from_time_zero_when_everyone_enters_later():
    late, spec = pbcseq().since(-2), replace(BILIRUBIN, phases=1)
    origins = [fit(late, replace(spec, link=link)).origin for link in ("published", "deviations")]
    assert origins == [0, 2]


def test_a_transplant_ends_the_time_at_risk():
    cohort = pbcseq()
    early = np.where(np.arange(len(cohort)) < 30, cohort.follow_up / 2, np.nan)
    model = fit(replace(cohort, transplant_time=early), replace(BILIRUBIN, phases=1))
    assert model.scope.events == cohort.event[30:].sum()
    assert f"leaves out: {cohort.event[:30].sum()}." in " ".join(model.cautions)


def test_events_limit_the_phases():
    cohort = pbcseq()

    def with_events(count):
        return replace(cohort, event=cohort.event & (cohort.event.cumsum() <= count))

    assert len(fit(with_events(12), BILIRUBIN).candidates) == 1
    assert "few events" in " ".join(fit(with_events(12), BILIRUBIN).cautions)
    for count, phases, message in [
        (0, None, "No patient had"),
        (3, None, "too few"),
        (20, 3, "2 or"),
    ]:
        with pytest.raises(InputError, match=message):
            fit(with_events(count), replace(BILIRUBIN, phases=phases))


def test_progress_only_grows_and_can_cancel():
    shares = []
    fit(pbcseq(), BILIRUBIN, lambda share, step: shares.append(share))
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)

    def cancel(share, step):
        if "2 phases" in step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(pbcseq(), BILIRUBIN, cancel)
