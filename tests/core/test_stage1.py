"""The mixed model, against lme4, statsmodels, dense algebra and known truth."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from support.algebra import finite_differences, marker_posterior
from support.public_data import pbcseq, pbcseq_frame

from coxian_core import Cohort, InputError, ModelSpec
from coxian_core.data.design import Design
from coxian_core.linear.mixed import CrossProducts, Posterior
from coxian_core.stage1 import fit_markers

BILIRUBIN = ModelSpec(("bili",), log_markers=("bili",), method="two-stage")


def balanced(values, **covariates):
    """A cohort from (patients, visits) values at times 0, 1, ..."""
    patients, visits = values.shape
    return Cohort.from_arrays(
        ids=np.arange(patients).astype(str),
        patient=np.repeat(np.arange(patients), visits),
        times=np.tile(np.arange(visits), patients),
        markers={"y": values.ravel()},
        patient_covariates=covariates,
    )


def test_pbcseq_matches_lme4():
    # lme4 1.1-31: lmer(log(bili) ~ years + (years | id), REML = FALSE)
    found = fit_markers(pbcseq(), BILIRUBIN)
    assert found.converged
    assert found.log_likelihood == pytest.approx(-1525.9283912362, abs=1e-5)
    assert found.model.fixed_effects[0] == pytest.approx([0.49576770377, 0.17742491401], abs=1e-5)
    errors = np.sqrt(np.diag(found.fixed_covariance))
    assert errors == pytest.approx([0.057980165181, 0.012380957019], rel=1e-4)
    expected = [0.99465311921, 0.071550702895, 0.071550702895, 0.029278709134]
    assert found.model.covariance.ravel() == pytest.approx(expected, rel=1e-3)
    assert found.deviations[0] == pytest.approx([2.1498295, 0.1782023], abs=1e-4)
    alone = fit_markers(pbcseq(), replace(BILIRUBIN, random_slope=False))
    assert alone.log_likelihood == pytest.approx(-1886.8187614804, abs=1e-5)


def test_covariates_match_statsmodels():
    frame = pbcseq_frame()
    centred = frame[["age", "edema"]] - frame[["age", "edema"]].mean()
    x = np.column_stack([np.ones(len(frame)), frame["day"] / 365.25, centred, frame["sex"] == "m"])
    other = sm.MixedLM(np.log(frame["bili"]), x, frame["id"], x[:, :2]).fit(reml=False, gtol=1e-8)
    found = fit_markers(pbcseq(), replace(BILIRUBIN, covariates=("age", "edema", "sex")))
    assert found.log_likelihood == pytest.approx(other.llf, abs=1e-4)
    assert found.model.fixed_effects[0] == pytest.approx(other.fe_params.to_numpy(), abs=1e-4)


def test_a_balanced_random_intercept_has_its_closed_form():
    generator = np.random.default_rng(0)
    values = generator.normal(size=(30, 1)) + generator.normal(size=(30, 5))
    found = fit_markers(balanced(values), ModelSpec(("y",), random_slope=False))
    within, time = values - values.mean(axis=1, keepdims=True), np.arange(5) - 2
    residual = within - time * (within @ time).mean() / (time @ time)
    variance = (residual**2).sum() / (30 * 4)
    assert found.model.residual_variances[0] == pytest.approx(variance, rel=1e-5)
    between = values.mean(axis=1).var() - variance / 5
    assert found.model.covariance.ravel() == pytest.approx([between, 0, 0, 0], rel=1e-5)


def test_zero_variance_is_least_squares_exactly():
    # Noise with no patient's level or trend in it.
    line = np.column_stack([np.ones(6), np.arange(6)])
    noise = np.random.default_rng(0).normal(size=(40, 6))
    values = 3 + 0.5 * np.arange(6) + noise - noise @ line @ np.linalg.pinv(line)
    found = fit_markers(balanced(values), ModelSpec(("y",)))
    assert not found.model.covariance.any()
    assert not found.deviations.any()
    least_squares = sm.OLS(values.ravel(), np.tile(line, (40, 1))).fit()
    assert found.log_likelihood == pytest.approx(least_squares.llf, abs=1e-6)
    assert sum("variance is zero" in caution for caution in found.cautions) == 2


@pytest.fixture(scope="module")
def gappy():
    """Three markers, each missing on some days and one missing for whole patients."""
    cohort, generator = pbcseq().take(np.arange(60)), np.random.default_rng(0)
    markers = {
        name: np.where(generator.random(len(values)) < 0.2, np.nan, values)
        for name, values in cohort.markers.items()
    }
    markers["albumin"][cohort.patient % 5 == 0] = np.nan
    markers["protime"][cohort.offsets[:-1]] = 11.0
    return replace(cohort, markers=markers), ModelSpec(tuple(markers), covariates=("age",))


def test_several_markers_match_dense_algebra(gappy):
    cohort, spec = gappy
    design = Design.learn(cohort, spec)
    found, total = fit_markers(cohort, spec, design), 0.0
    for i in range(len(cohort)):
        one = cohort.take([i])
        values = np.array(list(one.markers.values()))
        own, mean, _ = marker_posterior(found.model, one.times, values, design.at_results(one).T)
        assert found.deviations[i] == pytest.approx(mean, abs=1e-8)
        total += own
    assert found.log_likelihood == pytest.approx(total, abs=1e-7)


def test_the_gradient_matches_finite_differences(gappy):
    cohort, spec = gappy
    found = fit_markers(cohort, spec)
    products = CrossProducts.of(cohort, spec, Design.learn(cohort, spec), centred=True)
    point = found.optimum.point + np.random.default_rng(0).normal(0, 0.2, len(found.optimum.point))
    factor, variances = found.scale.unpack(point)
    gradient = found.scale.pull_back(factor, *Posterior(products, factor, variances).gradient()[1:])
    expected = finite_differences(
        lambda p: Posterior(products, *found.scale.unpack(p)).log_likelihood, point
    )
    assert gradient == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e7)])
def test_the_markers_unit_only_moves_the_likelihood_by_its_jacobian(scale, offset):
    cohort, spec = pbcseq(), ModelSpec(("albumin",))
    moved = replace(cohort, markers={"albumin": cohort.markers["albumin"] * scale + offset})
    expected = fit_markers(cohort, spec).log_likelihood - len(cohort.times) * np.log(scale)
    assert fit_markers(moved, spec).log_likelihood == pytest.approx(expected, abs=1e-5)


def test_what_cannot_be_fitted_is_named():
    values, age = np.random.default_rng(0).normal(size=(9, 4)), np.arange(9.0)
    cohort = balanced(values, age=age, months=12 * age, same=np.ones(9))
    for given, spec, message in [
        (
            cohort,
            ModelSpec(("y",), covariates=("age", "months")),
            "'months' is determined by 'age'",
        ),
        (cohort, ModelSpec(("y",), covariates=("same",)), "'same' never varies"),
        (cohort, ModelSpec(("y",), covariates=("weight",)), "no covariate 'weight'"),
        (cohort, ModelSpec(("z",)), "no marker 'z'"),
        (cohort, ModelSpec(("y",), log_markers=("y",)), "Patient 0 has a 'y' of zero or less"),
        (balanced(values[:, :2]), ModelSpec(("y",)), "too few for a slope"),
        (balanced(values[:, :1]), ModelSpec(("y",)), "repeated results"),
        (balanced(np.tile(values[:, :1], 4)), ModelSpec(("y",)), "never changes within"),
    ]:
        with pytest.raises(InputError, match=message):
            fit_markers(given, spec)
