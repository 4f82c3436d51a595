"""The dashboard's figures and tables, from Python."""

import json
from dataclasses import replace

import numpy as np
import pytest

import coxian_core
from coxian_app.notebook import PATIENT_FIGURES, Report
from coxian_core import InputError, ModelSpec
from coxian_core.examples.kidney import kidney_cohort
from coxian_core.validation import cross_forecast, cross_validate


@pytest.fixture(scope="module")
def cohort():
    return kidney_cohort()


@pytest.fixture(scope="module")
def model(cohort):
    return coxian_core.fit(cohort, ModelSpec(["egfr"], ["egfr"], phases=1))


def test_plotly_accepts_every_figure_and_each_is_marked(cohort):
    cohort = cohort.take(range(150))
    for method in ("rolling", "two-stage"):
        spec = ModelSpec(["egfr"], method=method, phases=2)
        checked = cross_validate(cohort, spec, [4], 3) if method == "rolling" else None
        report = Report(coxian_core.fit(cohort, spec), cohort, validation=checked, simulated=True)
        figures = [report.figure(key) for key in report.contents().query("kind == 'figure'")["key"]]
        figures += [report.patient_figure("KTX001", show) for show in PATIENT_FIGURES]
        figures.append(report.marker_figure("KTX001", "egfr"))
        assert {figure.layout.annotations[-1].text for figure in figures} == {"Simulated data"}


def test_a_patients_figure_draws_their_forecast(model, cohort):
    figure = Report(model, cohort).patient_figure("KTX198", "survival", at=3)
    [own] = figure.select_traces({"name": "This patient"})
    ahead = [time - 3 for time in own.x]
    expected = coxian_core.forecast(model, cohort.take(cohort.ids == "KTX198"), 3, ahead)
    assert own.y == pytest.approx(expected.survival[0], abs=1e-9)


def test_no_way_of_showing_a_figure_offers_to_upload_it(model, cohort, monkeypatch):
    figure, shown = Report(model, cohort).figure("risks"), []
    monkeypatch.setattr("plotly.io.renderers.default", "plotly_mimetype")
    monkeypatch.setattr("plotly.io.show", lambda _, **options: shown.append(options))
    figure._ipython_display_()
    for text in (
        figure.to_html(include_plotlyjs=False),
        *map(json.dumps, [shown, figure._repr_mimebundle_()]),
    ):
        assert '"showSendToCloud": false' in text


def test_what_a_report_lacks_is_named(model, cohort):
    report = Report(model, cohort)
    with pytest.raises(InputError, match=r"Choose from .*characteristics"):
        report.table("table-1")
    with pytest.raises(InputError, match="no patient 7"):
        report.patient_figure(7)
    with pytest.raises(InputError, match="no longer at risk"):
        report.patient_figure(cohort.ids[cohort.event][0])


def test_held_out_forecasts_print_in_a_line_and_go_into_a_report(model, cohort):
    held_out = cross_forecast(cohort, model.spec, [4], 3)
    assert repr(held_out).startswith(f"<{len(held_out.to_frame())} held-out forecasts;")
    report = Report(model, cohort, validation=held_out, event="failure", source="A", simulated=True)
    first = report.table("validation-summary").iloc[0]
    assert (first["Risk of"], first["Cohort"]) == ("failure", "A (simulated data)")

    rows, step = held_out.to_frame(), report.table("validation-thresholds").iloc[3]
    caught = rows["weight"] * (rows["risk"] >= step["Threshold"]) * (rows["outcome"] == "event")
    assert step["Caught in 100 patients"] == pytest.approx(100 * caught.mean())


def test_a_rolling_summary_has_the_covariates_of_the_trend(cohort):
    years = np.asarray(cohort.at_results("sex") == "male") * cohort.times
    drifting = replace(cohort, markers={"egfr": cohort.markers["egfr"] + 3 * years})
    spec = ModelSpec(
        ["egfr"], trend_covariates=["sex"], reference_levels={"sex": "female"}, phases=1
    )
    before, after = (
        coxian_core.fit(each, spec).summary().loc["egfr: sex: male × time", "estimate"]
        for each in (cohort, drifting)
    )
    assert after - before == pytest.approx(3, abs=0.05)
