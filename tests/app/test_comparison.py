"""Fits side by side."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.installations import add_cohort, fit_by_job, small_cohort
from support.public_data import pbcseq

from coxian_app.report.comparison import Rival, comparison
from coxian_app.report.content import Notice, Table
from coxian_app.service import publishing, validation
from coxian_app.service.comparison import rivals
from coxian_app.verdict import verdict_on
from coxian_core import ModelSpec, fit, worked_example
from coxian_core.validation.held_out import paired_brier

SPEC = ModelSpec(("hb",), method="two-stage", phases=1)


def tables_of(found):
    return {block.key: block for block in comparison(found) if isinstance(block, Table)}


def unchecked(model):
    return Rival("A fit", model, 1, verdict_on(model, {}))


def test_brier_scores_are_paired_with_the_published_fits(accounts, run_jobs):
    analyst, cohort_id = accounts.analyst, add_cohort(small_cohort(120))
    first, second = (fit_by_job(analyst, cohort_id, s) for s in (SPEC, replace(SPEC, link="value")))
    briers = [
        validation.results(analyst, each)["validation"]["average"]["scores"]["model"]["brier"]
        for each in (first, second)
    ]
    publishing.publish(analyst, second)
    validation.start(analyst, first, cohort_id, [0.5], 3)  # which the other cannot be set against
    run_jobs()

    found = rivals(analyst, cohort_id, [first, second, "deleted"])
    tables, (*_, curves, _) = tables_of(found), comparison(found)
    observed, *fitted = (trace["y"] for trace in curves.figure["data"])
    assert fitted == [pytest.approx(observed, abs=0.1)] * 2
    own, reference = tables["comparison-accuracy"].rows
    difference = own[4]
    assert difference["estimate"] == pytest.approx(briers[0]["estimate"] - briers[1]["estimate"])
    assert 0 < difference["upper"] - difference["lower"] < briers[0]["upper"] - briers[0]["lower"]
    assert reference[4:] == [None, "The reference"]
    assert ["(published)" in name for name in tables["comparison"].rows[0][1:]] == [False, True]


def test_pairing_uses_only_the_patients_whom_both_fits_forecast():
    died = np.arange(30) % 3 == 0
    first = pd.DataFrame({"id": np.arange(30).astype(str), "at": 1.0, "horizon": 2.0, "risk": 0.5})
    first = first.assign(outcome=np.where(died, "event", "event-free"), time=np.where(died, 1, 2.0))
    paired = paired_brier(first, first.assign(risk=0.2).iloc[:5:-1])
    assert paired.patients == 24
    assert paired.difference["estimate"] == pytest.approx(0.25 - (0.8**2 + 2 * 0.2**2) / 3)
    assert paired_brier(first, first.assign(horizon=3.0)) is None


def test_a_fits_doubts_are_counted_and_spelled_out():
    model = replace(fit(small_cohort(120), SPEC), notes=("A doubt.",))
    blocks = comparison([unchecked(model)])
    assert ["Cautions", "1"] in tables_of([unchecked(model)])["comparison"].rows
    assert any(isinstance(each, Notice) and "A doubt." in each.sentences for each in blocks)


@pytest.mark.parametrize(
    ("unit", "change", "shared"),
    [
        ("years", {"log_markers": ("hb",)}, ["sex"]),
        ("years", {"reference_levels": {"sex": "M"}}, ["level", "trend"]),
        ("months", {}, ["level", "trend", "sex"]),
    ],
)
def test_effects_share_a_row_only_if_they_are_on_one_scale(unit, change, shared):
    spec = replace(SPEC, risk_covariates=("sex",), reference_levels={"sex": "F"})
    cohort = small_cohort(120)
    models = fit(cohort, spec), fit(cohort.in_unit(unit), replace(spec, **change))
    rows = tables_of(list(map(unchecked, models)))["comparison-effects"].rows
    together = [row for row in rows if all(row)]
    for word, (label, _, first, second) in zip(shared, together, strict=True):
        assert word in label
        assert first == second or "log_markers" in change


def test_rolling_fits_are_not_ranked_by_likelihood_or_set_out_by_coefficient():
    found = [unchecked(fit(small_cohort(60), ModelSpec(("hb",), phases=1)))]
    assert list(tables_of(found)) == ["comparison-accuracy", "comparison"]


def test_only_fits_of_the_same_data_by_the_same_method_are_ranked():
    cohort = pbcseq()
    one = ModelSpec(("bili",), ("bili",), method="two-stage", phases=1)
    specs = [
        one,
        replace(one, link="value", risk_covariates=("age",)),
        replace(one, link="published"),
        replace(one, method="joint"),
        replace(one, log_markers=()),
        replace(one, risk_covariates=("chol",)),  # which some patients lack
        ModelSpec(("bili",), phases=1),
        ModelSpec(("bili",), risk_covariates=("age",), phases=1),
    ]
    found = [unchecked(fit(cohort, spec)) for spec in specs]
    found += [
        replace(found[0], extract=2),
        replace(unchecked(worked_example.model()), extract=None),
    ]
    *_, gaps, peers = zip(*tables_of(found)["comparison-likelihoods"].rows, strict=True)
    assert peers == ("B", "A", *["none"] * 8)
    assert gaps[:2] == pytest.approx([found[0].model.chosen.aic - found[1].model.chosen.aic, 0])
