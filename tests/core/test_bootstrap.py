"""The bootstrap over patients."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from coxian_core import Coxian, InputError, ModelSpec, fit, worked_example
from coxian_core.bootstrap import Bootstrap, bootstrap
from coxian_core.simulate import Truth, simulate

SPEC = ModelSpec(("haemoglobin",), phases=1, random_slope=False)


@pytest.fixture(scope="module")
def cohort():
    truth = Truth(baseline=Coxian([0.04]), alpha=(0.25, 0.0), covariate_effects=False, visit_gap=3)
    exact_levels = replace(truth, covariance=np.diag([1.4, 0.0]), residual_variance=0.02)
    return simulate(300, 0, exact_levels).cohort


def test_the_spread_of_an_exponential_rate_is_as_theory_says(cohort):
    model = fit(cohort, SPEC)
    found = bootstrap(model, cohort, 200)
    rate = found.parameters["exit rate 1"]
    assert found.failed == 0
    assert rate.standard_error == pytest.approx(rate.estimate / cohort.event.sum() ** 0.5, rel=0.2)

    level = found.multipliers["haemoglobin: level"]
    # With levels known this is a Poisson regression, whose sandwich error a bootstrap estimates.
    levels = sm.add_constant(model.deviations(cohort)[:, 0])
    poisson = sm.GLM(cohort.event * 1.0, levels, sm.families.Poisson(), exposure=cohort.follow_up)
    sandwich = poisson.fit(cov_type="HC0")
    alpha, error = -sandwich.params[1], sandwich.bse[1]
    assert level.standard_error == pytest.approx(np.exp(-alpha) * error, rel=0.2)
    assert level.lower < np.exp(-alpha) < level.upper
    assert np.log(level.upper / level.lower) == pytest.approx(2 * 1.96 * error, rel=0.2)
    assert np.ptp(level.normal) == pytest.approx(2 * 1.96 * level.standard_error, rel=1e-4)
    last = found.curves["average_patient_survival"][-1]
    assert last.lower == pytest.approx(np.exp(-rate.upper * found.times[-1]), rel=1e-3)
    assert Bootstrap.from_dict(json.loads(json.dumps(found.to_dict()))) == found


def test_only_the_seed_changes_the_result(cohort, monkeypatch):
    model = fit(cohort, SPEC)
    monkeypatch.setattr("coxian_core.numerics.parallel.WORTH_A_START", 0)
    first = bootstrap(model, cohort, 6, seed=3)
    monkeypatch.setattr("loky.cpu_count", lambda: 1)
    assert bootstrap(model, cohort.take(np.arange(300)[::-1]), 6, seed=3) == first
    assert bootstrap(model, cohort, 6, seed=4).parameters != first.parameters


def test_a_rare_category_loses_its_own_interval_and_fails_no_replicate(cohort):
    rare = pd.Categorical(np.where(np.arange(300) == cohort.event.argmax(), "rare", "usual"))
    cohort = replace(cohort, patient_covariates={"kind": rare})
    found = bootstrap(fit(cohort, replace(SPEC, risk_covariates=("kind",))), cohort, 60)
    assert found.failed == 0
    assert np.isnan(found.multipliers["kind: rare"].lower)  # it is absent from 1/e of the samples
    assert 0 < found.multipliers["haemoglobin: level"].lower < 1


@pytest.mark.parametrize("replicates", [-1, 1, 10**6])
def test_an_impossible_number_of_replicates_is_refused(cohort, replicates):
    with pytest.raises(InputError, match="from 2 to"):
        bootstrap(fit(cohort, SPEC), cohort, replicates)


def test_an_entered_model_has_no_bootstrap(cohort):
    with pytest.raises(InputError, match="entered"):
        bootstrap(worked_example.model(), cohort)
