"""Each number stands in its own cell of the report: against R, statsmodels and algebra."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from support.public_data import pbcseq
from support.reports import keyed, subject_of, trace_of

from coxian_app.report import (
    diagnostics,
    effects,
    estimates,
    example,
    headline,
    markers,
    phases,
    resampling,
    rolling,
    survival,
)
from coxian_app.report.comparison import Rival, comparison
from coxian_app.report.content import Chart, Table
from coxian_app.report.validation import result_blocks
from coxian_app.verdict import UNCHECKED, verdict
from coxian_core import ModelSpec, fit
from coxian_core.bootstrap import bootstrap
from coxian_core.validation import cross_forecast
from coxian_core.validation.held_out import paired_brier

EXPONENTIAL = ModelSpec(("bili",), ("bili",), (), ("age",), random_slope=False, phases=1)


@pytest.fixture(scope="module")
def subject():
    return subject_of(fit(pbcseq(), EXPONENTIAL), pbcseq())


@pytest.fixture(scope="module")
def poisson(subject):
    """The same model: the log of the rate, then of the factors for a level and for age."""
    cohort, age = subject.cohort, subject.cohort.at_baseline("age")
    x = np.column_stack([1 + 0 * age, subject.model.deviations(cohort)[:, 0], age - age.mean()])
    return sm.GLM(cohort.event * 1.0, x, sm.families.Poisson(), exposure=cohort.follow_up).fit()


@pytest.fixture(scope="module")
def held_out():
    return cross_forecast(pbcseq(), EXPONENTIAL, [2], 3)


def rows_of(table):
    return table.frame().set_index(table.columns[0].header)


def test_the_factors_on_the_rates_are_poisson_regressions(subject, poisson):
    table = rows_of(estimates.effects_table(subject.model))
    for term, k in (("bili: level", 1), ("age", 2)):
        shown = table.loc[term, ["exp(−α)", "95% lower", "95% upper"]].tolist()
        assert shown == pytest.approx(np.exp([poisson.params[k], *poisson.conf_int()[k]]), 1e-4)
    spread = subject.model.markers.covariance[0, 0] ** 0.5
    assert table.loc["bili: level", "exp(−α SD)"] == pytest.approx(
        np.exp(poisson.params[1] * spread), 1e-4
    )
    middle = keyed(example.SECTION.blocks(subject), Chart)["figure-5-1"].figure["data"][0]
    assert middle["y"] == pytest.approx(np.exp(poisson.params[1] * np.array(middle["x"])), 1e-4)

    compared = keyed(comparison([Rival("A", subject.model, 1, UNCHECKED)]), Table)
    size, factor = rows_of(compared["comparison-effects"]).loc["age"]
    assert (size, factor.split()[0]) == ("+1", f"{np.exp(poisson.params[2]):.2f}")


def test_each_rate_has_its_own_standard_error_and_each_phase_its_test():
    model = fit(pbcseq(), ModelSpec(("bili",), ("bili",), method="two-stage", max_phases=2))
    # The best optima of a separate multi-start fit, on two degrees of freedom.
    statistic = 2 * (417.8391 - 404.9826)
    second = rows_of(estimates.candidates_table(model)).loc[2]
    assert second["χ²"] == pytest.approx(statistic, abs=0.02)
    assert np.log(second["p (approx.)"]) == pytest.approx(-statistic / 2, abs=0.01)
    penalties = np.array([2, np.log(312)]) * 5  # three rates and two effects
    assert [model.chosen.aic, model.chosen.bic] == pytest.approx(2 * 404.9826 + penalties, abs=0.02)

    groups = phases.events_table(subject_of(model, pbcseq()))["group"].tolist()
    first = round(140 * model.baseline.exit_probabilities[0])  # the paper's equation 12
    assert groups == [1] * first + [2] * (140 - first)

    values, errors = model.chosen.estimates.copy(), np.zeros(len(model.chosen.estimates))
    values[:3], errors[:3] = [1, 2, 3], [0.1, 0.2, 0.3]
    known = replace(model.chosen, estimates=values, covariance=np.diag(errors**2), undetermined=())
    assert estimates.rates_table(replace(model, candidates=(known,))).rows == [
        pytest.approx((1, 1, 0.1, 3, 0.3, 1 / 4, 1 / 4)),
        pytest.approx((2, 2, 0.2, None, None, 1 / 2, 3 / 4)),
    ]


def test_survival_at_set_times_and_its_summaries(subject, poisson):
    tables, rate = keyed(survival.blocks(subject), Table), np.exp(poisson.params[0])
    # R's survival 3.5-3: survfit(Surv(futime / 365.25, status == 2) ~ 1, conf.type = "log-log")
    shown = rows_of(tables["survival"]).loc[10].drop("Cohort average").tolist()
    assert shown == pytest.approx([51, 0.4786387, 0.4067561, 0.5468853, np.exp(-10 * rate)], 1e-4)
    summaries, end = rows_of(tables["survival-summaries"]), subject.times[-1]
    assert summaries.loc["Kaplan–Meier"].tolist() == pytest.approx([9.431896, 8.905391])
    exact = [np.log(2) / rate, -np.expm1(-rate * end) / rate]
    assert summaries.loc["Average patient"].tolist() == pytest.approx(exact, 1e-3)
    last = headline.totals(subject).tiles[-1]
    assert (last.label, last.value) == ("Death by 12 years", "61%")  # survfit: 0.391 alive


def test_the_average_patients_curves_and_band_are_the_exponentials(subject, poisson):
    alive, cumulative, *_ = (c.figure for c in keyed(survival.blocks(subject), Chart).values())
    rates, times = np.exp([poisson.params[0], *poisson.conf_int()[0]]), subject.times
    assert trace_of(cumulative, "Average patient")["y"] == pytest.approx(rates[0] * times, 1e-4)
    band = np.split(np.array(alive["data"][1]["y"]), 2)
    assert [band[0][-1], band[1][0]] == pytest.approx(np.exp(-rates[1:] * times[-1]), 1e-3)
    average = [trace_of(figure, "Cohort average")["y"] for figure in (alive, cumulative)]
    assert average[1] == pytest.approx(-np.log(average[0]), 1e-4)


def test_a_logged_markers_mean_curve_is_drawn_in_the_markers_own_unit():
    cohort = pbcseq().take(range(100))
    shown = subject_of(fit(cohort, ModelSpec(("bili",), ("bili",), phases=1)), cohort)
    chart = keyed(rolling.MARKERS.blocks(shown), Chart)["course-1"]
    curve = trace_of(chart.figure, "Mean curve μ")
    at_start = np.log(cohort.markers["bili"][cohort.times == 0])
    assert curve["y"][0] == pytest.approx(np.exp(at_start.mean()), rel=0.15)


def test_groups_of_patients_have_their_own_names(subject):
    thirds = keyed(diagnostics.blocks(subject), Chart)["risk-groups"].figure["data"]
    fitted = [trace_of({"data": thirds}, f"{n} risk, fitted")["y"] for n in ("Lowest", "Highest")]
    assert fitted[0][-1] > fitted[1][-1] + 0.3
    levels = keyed(markers.SECTION.blocks(subject), Chart)["figure-3-1"].figure
    assert len(trace_of(levels, "Ended in death")["x"]) == 140


def test_the_verdict_and_the_figure_quote_the_ratio_of_the_tables_risks(subject):
    blocks = effects.blocks(subject)
    table, chart = keyed(blocks, Table)["ratios"].frame(), keyed(blocks, Chart)["risk-ratios"]
    table = table[table["Ahead (years)"] == table["Ahead (years)"][0]]
    ratios = (table["Risk with"] / table["Risk without"]).tolist()
    assert chart.figure["data"][0]["x"] == pytest.approx(ratios)
    quoted = effects.findings(subject)[0].facts
    assert [quoted[name].split()[0] for name in table["Difference"]] == [f"{r:.2f}" for r in ratios]


def test_the_bootstraps_survival_lies_within_its_limits(subject, poisson, monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 1)
    found = bootstrap(subject.model, subject.cohort, 12).to_dict()
    tables = keyed(resampling.blocks(replace(subject, attachments={"bootstrap": found})), Table)
    rows = rows_of(tables["bootstrap-survival"]).loc["Average patient"]
    times, middle, lower, upper = rows.to_numpy(float).T
    assert middle == pytest.approx(np.exp(-np.exp(poisson.params[0]) * times), 1e-4)
    assert ((lower < middle) & (middle < upper)).all()


def test_a_validation_keeps_forecast_and_observed_apart_and_names_the_better(held_out):
    blocks, rows = result_blocks(held_out.result(), 0), held_out.to_frame()
    tables, observed = keyed(blocks, Table), rows["weight"] * (rows["outcome"] == "event")
    shown = tables["validation-summary"].frame().loc[0, ["Forecast risk", "Observed risk"]]
    assert shown.tolist() == pytest.approx([rows["risk"].mean(), observed.mean()])
    assert rows_of(tables["validation-comparison"]).loc["Kaplan–Meier", "The model is"] == "Better"
    dots = keyed(blocks, Chart)["calibration1"].figure
    fifths = np.array_split(np.sort(rows["risk"]), 5)
    assert trace_of(dots, "Groups of patients (95% interval)")["x"] == pytest.approx(
        [fifth.mean() for fifth in fifths]
    )


def test_a_fit_that_forecasts_backwards_is_called_the_worse(subject, held_out):
    rows, reference = (
        held_out.to_frame(),
        Rival("A", subject.model, 1, UNCHECKED, held_out.result()),
    )
    paired = paired_brier(rows.assign(risk=1 - rows["risk"]), rows)
    tables = keyed(comparison([reference, replace(reference, against=0, paired=paired)]), Table)
    assert tables["comparison-accuracy"].rows[1][-1] == "Worse than A, on 278 patients"


def test_each_shortfall_of_a_validation_is_a_doubt(held_out):
    sound = held_out.result()
    assert verdict(sound).obstacle is None

    def doubts(**changes):
        return " ".join(verdict(sound | changes).doubts)

    def sloped(slope):
        ends = {"estimate": slope, "lower": slope - 0.1, "upper": slope + 0.1}
        return {"average": sound["average"] | {"calibration_slope": ends}}

    assert "risks were more extreme than what happened" in doubts(**sloped(0.5))
    assert "risks were less extreme than what happened" in doubts(**sloped(2))
    assert "extreme" not in doubts(**sloped(1.3))
    assert "of stroke, high and low risks" in doubts(competing={"stroke": sloped(2)})
    assert "2 of the refits" in doubts(folds=[None, {"converged": False}, {"converged": True}])
    assert "cannot be published" in verdict(sound | {"looks_like_own_cohort": True}).obstacle
