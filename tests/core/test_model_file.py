"""model.json keeps the whole model and nothing about a patient."""

import json
from dataclasses import replace

import numpy as np
import pytest

from coxian_core import InputError, ModelSpec, fit, forecast, model_from_dict
from coxian_core.assessment import assess
from coxian_core.simulate import simulate

COHORT = simulate(150, 0).cohort


@pytest.fixture(
    scope="module", params=[("two-stage", "trend"), ("joint", "value"), ("rolling", "")]
)
def model(request):
    method, link = request.param
    spec = ModelSpec(
        ("haemoglobin",), (), ("age",), ("age", "iron"), method=method, link=link, max_phases=2
    )
    return fit(COHORT, spec)


def stored(model):
    return json.loads(json.dumps(model.to_dict(), allow_nan=False))


def test_every_candidate_comes_back_with_the_same_forecasts(model):
    restored = model_from_dict(stored(model))
    assert stored(restored) == stored(model)
    for phases in (1, 2):
        before, after = (forecast(m.with_phases(phases), COHORT, 6, 12) for m in (model, restored))
        assert np.array_equal(before.lower, after.lower)


def test_it_names_no_patient(model):
    assert "SIM" not in json.dumps(model.to_dict())


def test_the_estimates_that_it_shows_are_the_ones_that_it_uses(model):
    edited = stored(model)
    edited["survival"]["alpha"] = [0.0] * len(edited["survival"]["alpha"])
    for key in {"gamma", "shape"} & set(edited["survival"]):
        edited["survival"][key] = dict.fromkeys(edited["survival"][key], 0.0)
    assert forecast(model_from_dict(edited), COHORT, 6, 12).multiplier == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.pop("format_version"), "not a model file"),
        (lambda m: m.update(format_version=3), "Upgrade"),
        (lambda m: m.pop("design"), "damaged"),
        (lambda m: m["scope"].update(limits=None), "damaged"),
        (lambda m: m["scope"].update(support="long"), "damaged"),
        (lambda m: m["survival"]["alpha"].append(1.0), "damaged"),
        (lambda m: m["survival"].update(phases=7), "damaged"),
        (
            lambda m: m["markers"][0].update(covariance=[[1, 5], [5, 1]], level_trend_covariance=5),
            "variance",
        ),
        (lambda m: m["markers"][0].update(residual_variance=0), "variance"),
        (lambda m: m["parameter_covariance"][1].__setitem__(1, None), "damaged"),
    ],
)
def test_a_damaged_file_is_refused(model, change, message):
    damaged = stored(model)
    change(damaged)
    with pytest.raises(InputError, match=message):
        model_from_dict(damaged)


def places(node):
    """Every (container, key) in a document, with only the first two entries of each list."""
    for key in list(node) if isinstance(node, dict) else range(len(node))[:2]:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.parametrize("method", ["rolling", "two-stage", "transplant"])
def test_any_one_damaged_entry_gives_a_message_or_a_forecast(method):
    cohort = replace(COHORT, competing={"other": ~COHORT.event & (np.arange(150) % 2 == 0)})
    spec = ModelSpec(("haemoglobin",), (), ("age",), ("iron",), method=method, phases=1)
    document, one, refused = stored(fit(cohort, spec)), COHORT.take([0]), 0
    for node, key in places(document):
        kept = node[key]
        for node[key] in (None, "x", float("nan"), []):
            try:
                model = model_from_dict(document)
                found = assess(model, one, 0, [6], band=False)
                assert found.obstacle[0] or np.isfinite(found.forecast.survival).all(), key
                assert all(isinstance(caution, str) for caution in model.cautions), key
            except InputError:
                refused += 1
        node[key] = kept
    assert refused > 200
