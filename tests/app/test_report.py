"""The report's content and its files."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support.public_data import pbcseq, pbcseq_frame, pbcseq_with_transplants
from support.reports import keyed, subject_of

from coxian_app.report import (
    agreement,
    card,
    characteristics,
    files,
    headline,
    markers,
    outline,
    rolling,
    survival,
)
from coxian_app.report.content import Chart, Table
from coxian_app.report.example import PAPER, Example, example_blocks
from coxian_core import Coxian, InputError, ModelSpec, fit, worked_example
from coxian_core.bootstrap import bootstrap
from coxian_core.examples.kidney import kidney_cohort
from coxian_core.simulate import Truth, simulate
from coxian_core.validation import cross_forecast

BILIRUBIN = ModelSpec(("bili",), ("bili",), method="two-stage", max_phases=2)
HAEMOGLOBIN = ModelSpec(("haemoglobin",), method="two-stage", max_phases=2)


def chapters_of(subject):
    return [(section, outline.blocks(section, subject)) for section in outline.chapters(subject)]


def column(table, header):
    return table.frame()[header].dropna().tolist()


def test_tables_1_and_2_match_lme4():
    saved = Path(__file__).parents[1] / "core" / "reference" / "lme4_tables.json"
    lme4 = json.loads(saved.read_text())
    cohort = pbcseq(pbcseq_frame().astype({"edema": str}))
    changing = {**cohort.result_covariates, "albumin": cohort.markers["albumin"]}
    cohort = replace(cohort, result_covariates=changing)
    covariates = ("age", "sex", "albumin", "edema")
    spec = replace(BILIRUBIN, covariates=covariates, reference_levels={"edema": "0.5"}, phases=1)
    tables = keyed(markers.SECTION.blocks(subject_of(fit(cohort, spec), cohort)), Table)

    nested, fixed, random = tables["table-1"], tables["table-2"], tables["table-2-variances"]
    assert column(nested, "Parameters") == lme4["parameters"]
    for header, key in {"−2 log-likelihood": "deviance", "AIC": "aic", "χ²": "chi_squared"}.items():
        assert column(nested, header) == pytest.approx(lme4[key], abs=1e-4)
    assert column(nested, "p") == pytest.approx(lme4["p"], rel=1e-3, abs=0)
    assert column(fixed, "Term")[3:] == ["sex: m", "albumin", "edema: 0.0", "edema: 1.0"]
    assert column(fixed, "Centre or reference")[-1] == "against 0.5"
    assert column(fixed, "Estimate") == pytest.approx(lme4["estimate"], rel=1e-4)
    assert column(fixed, "Standard error") == pytest.approx(lme4["standard_error"], rel=1e-4)
    assert np.log(column(fixed, "p")) == pytest.approx(np.log(lme4["wald_p"]), rel=1e-3)
    assert column(random, "Variance") == pytest.approx(lme4["variance"], rel=1e-4)
    assert column(random, "Covariance with level") == pytest.approx(lme4["covariance"], rel=1e-4)
    assert column(random, "Correlation") == pytest.approx(lme4["correlation"], rel=1e-4)


def sparse_markers():
    """A third of the patients never have albumin measured."""
    frame = pbcseq_frame()
    return pbcseq(frame.assign(albumin=frame["albumin"].where(frame["id"] % 3 > 0)))


def simulated(size=200, **truth):
    return simulate(size, 0, Truth(covariate_effects=False, **truth)).cohort


def by_age():
    return simulated(latest_entry=9).since(-840)


KIDNEY = ModelSpec(("egfr", "proteinuria"), ("egfr",), risk_covariates=("age",), max_phases=2)
KINDS = {
    "published": (pbcseq, replace(BILIRUBIN, link="published")),
    "value in days": (lambda: pbcseq(None, 1, "days"), replace(BILIRUBIN, link="value", phases=2)),
    "trend": (pbcseq, replace(BILIRUBIN, link="trend", risk_covariates=("age", "sex"))),
    "no slope": (pbcseq, replace(BILIRUBIN, random_slope=False, phases=2)),
    "two markers": (sparse_markers, replace(BILIRUBIN, markers=("bili", "albumin"), phases=2)),
    "joint, late entry": (lambda: simulated(latest_entry=9), replace(HAEMOGLOBIN, method="joint")),
    "tiny": (lambda: simulated(14), HAEMOGLOBIN),
    "no variance": (lambda: simulated(covariance=np.zeros((2, 2))), HAEMOGLOBIN),
    "plateau": (
        lambda: simulated(baseline=Coxian([0.1, 0], [0.2])),
        replace(HAEMOGLOBIN, phases=2),
    ),
    "entered": (simulated, None),
    "competing": (
        lambda: kidney_cohort(200),
        replace(KIDNEY, markers=("egfr",), method="two-stage"),
    ),
    "by age": (by_age, replace(HAEMOGLOBIN, phases=2)),
    "rolling": (lambda: kidney_cohort(200), replace(KIDNEY, trend_covariates=("donor",))),
    "rolling, sparse": (sparse_markers, ModelSpec(("bili", "albumin"), ("bili",), phases=2)),
    "rolling, tiny": (lambda: simulated(14), ModelSpec(("haemoglobin",))),
    "rolling, by age": (by_age, ModelSpec(("haemoglobin",))),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_fit_has_a_whole_report(kind):
    cohort, spec = KINDS[kind][0](), KINDS[kind][1]
    model = fit(cohort, spec) if spec else worked_example.model()
    attachments = {"bootstrap": bootstrap(model, cohort, 5).to_dict()} if spec else {}
    subject = subject_of(model, cohort, attachments=attachments)
    chapters = chapters_of(subject)
    blocks = [block for _, some in chapters for block in some]

    figures = {key[:8] for key in keyed(blocks, Chart)}
    if model.spec.method != "rolling":
        assert figures >= {f"figure-{number}" for number in range(1, 10)}
    assert figures >= {"risks", "risk-rat"}
    for chart in keyed(blocks, Chart).values():
        json.dumps(chart.figure, allow_nan=False)
    text = files.to_html(subject, chapters).partition("<main")[2].partition("</main>")[0]
    assert not re.search(r"\bnan\b|\binf\b|>None</td>|np\.", text)
    book = openpyxl.load_workbook(io.BytesIO(files.to_workbook(subject, chapters)))
    assert book.sheetnames == ["contents", "text", *keyed(blocks, Table)]


def test_the_characteristics_by_outcome_are_those_of_the_table(liver):
    cohort, first = liver, pbcseq_frame().groupby("id").head(1)
    model = fit(cohort, replace(BILIRUBIN, phases=1))
    table = (
        characteristics.by_outcome(subject_of(model, cohort)).frame().set_index("Characteristic")
    )
    assert table.loc["Patients"].to_dict() == {
        "All": 312,
        "Ended in death": 140,
        "Ended in transplant": 29,
        "Censored": 143,
    }
    died = first[first["status"] == 2]
    lower, median, upper = died["bili"].quantile([0.25, 0.5, 0.75])
    assert table.loc["First bili", "Ended in death"] == f"{median:.2f} ({lower:.2f} to {upper:.2f})"
    men = (died["sex"] == "m").sum()
    assert table.loc["sex: m", "Ended in death"] == f"{men} ({men / 140:.0%})"
    assert table.loc["chol, missing", "All"].startswith(f"{first['chol'].isna().sum()} (")


@pytest.fixture(scope="module")
def liver():
    return pbcseq_with_transplants()


def test_each_causes_risk_and_the_follow_up_match_survfit(liver):
    subject = subject_of(fit(liver, ModelSpec(("bili",), ("bili",))), liver)
    found = agreement.risks_table(subject).frame().set_index("Time (years)").loc[[4, 10]]
    # R's survival 3.5-3: summary(survfit(Surv(futime / 365.25, factor(status)) ~ 1), c(4, 10))
    survfit = {
        "Death": ([0.2403846, 0.4873295], [0.0241921, 0.0332679]),
        "Transplant": ([0.0352564, 0.1034137], [0.0104411, 0.0184489]),
    }
    for cause, (risk, error) in survfit.items():
        observed, lower, upper, fitted = found.filter(like=cause).to_numpy(float).T
        assert observed == pytest.approx(risk, abs=1e-6)
        spread = np.log(np.log1p(-upper) / np.log1p(-lower)) / (2 * 1.959964)
        assert spread * (observed - 1) * np.log1p(-observed) == pytest.approx(error, rel=1e-4)
        assert ((lower < fitted) & (fitted < upper)).all()
    # survfit(Surv(futime / 365.25, status == 0) ~ 1)
    assert characteristics.totals(subject)["Median follow-up (reverse KM)"] == "9.07 years"


def test_a_joint_fit_says_beside_every_figure_that_it_censors_the_other_cause(liver):
    subject = subject_of(fit(liver, replace(BILIRUBIN, method="joint", phases=1)), liver)
    charts = keyed([block for _, some in chapters_of(subject) for block in some], Chart).values()
    assert {"Transplant is treated as censoring." in chart.description for chart in charts} == {
        True
    }


def test_curves_on_the_scale_of_age_are_those_on_the_scale_of_time():
    def risks(cohort):
        subject = subject_of(fit(cohort, replace(HAEMOGLOBIN, phases=1)), cohort)
        curves = keyed(survival.blocks(subject), Chart)["figure-6"].figure["data"][-2:]
        return np.array([*subject.fitted_risks, *(curve["y"] for curve in curves)]), subject.times

    (by_time, times), (aged, ages) = risks(simulated(latest_entry=9)), risks(by_age())
    assert ages == pytest.approx(times + 840)
    assert aged == pytest.approx(by_time, abs=1e-5)


def test_a_bootstrap_that_gives_no_intervals_says_so_in_the_verdict(liver, monkeypatch):
    model = fit(liver, replace(BILIRUBIN, phases=1))
    monkeypatch.setattr("coxian_core.bootstrap.refit", lambda *_: np.linalg.inv([[0.0]]))
    subject = subject_of(
        model, liver, attachments={"bootstrap": bootstrap(model, liver, 5).to_dict()}
    )
    chapters = {section.key: some for section, some in chapters_of(subject)}
    notice, of_transplant = chapters["bootstrap"]
    assert all("gives no intervals" in each.sentences[0] for each in (notice, of_transplant))
    assert notice in chapters["verdict"]


def test_the_card_gives_what_was_left_out_and_that_the_model_is_unchecked():
    cohort = replace(pbcseq(), left_out=("Left out at import, no id: 3 rows.",))
    subject = subject_of(fit(cohort, replace(BILIRUBIN, risk_covariates=("chol",))), cohort)
    sheet = files.to_html(subject, [(card.SECTION, card.blocks(subject))])
    assert sheet.count("no id: 3 rows") == sheet.count("missing risk covariate, left out: 28") == 1
    assert "accuracy is unknown" in sheet
    assert "<script" not in sheet


def test_the_bars_of_figure_4_follow_the_true_density_despite_censoring():
    cohort = simulated(5000, baseline=Coxian([0.03]), alpha=(0, 0), censoring=(1, 60), visit_gap=6)
    subject = subject_of(fit(cohort, replace(HAEMOGLOBIN, phases=1)), cohort)
    bars = keyed(survival.blocks(subject), Chart)["figure-4"].figure["data"][0]
    times, heights = np.array(bars["x"]), np.array(bars["y"])
    late = (times > 24) & (times < 44)  # by when about half would have been censored
    assert heights[late].sum() == pytest.approx(0.03 * np.exp(-0.03 * times[late]).sum(), rel=0.1)


def test_the_verdict_warns_of_a_model_that_does_not_suit_the_patients():
    cohort, others = simulated(600), simulated(500, baseline=Coxian([0.01]))
    model = fit(cohort, HAEMOGLOBIN)
    assert "strays" not in headline.judgement(subject_of(model, cohort))[0].title
    [notice] = headline.judgement(subject_of(model, others))
    assert (notice.tone, "strays" in notice.title) == ("caution", True)
    assert "fitted to 600 patients" in " ".join(notice.sentences)

    # As with a model.json that was saved with no such caution.
    assert "strays" in " ".join(card.blocks(subject_of(model, others))[-1].paragraphs)
    contents = pd.read_excel(
        io.BytesIO(files.to_workbook(subject_of(model, others), [])), engine="openpyxl"
    )
    assert contents["Notes"].str.contains("strays").any()

    failed = replace(model, candidates=(replace(model.chosen, converged=False),))
    assert headline.judgement(subject_of(failed, cohort))[0].tone == "error"


def test_patient_143_is_as_in_the_paper():
    tiles, chart, *_ = example_blocks(worked_example.model(), PAPER)
    assert [tile.value for tile in tiles.tiles] == ["2.368", "−3.85, 0.081", "0.142"]
    curve = chart.figure["data"][0]
    assert curve["name"] == "Patient 143"
    # S0(2.368 t) at 12 and 36 months, worked out to 60 digits with mpmath.
    held = np.interp([12, 36], curve["x"], curve["y"])
    assert held == pytest.approx([0.359382209033, 0.0232232962445], rel=2e-3)

    other = example_blocks(worked_example.model(), Example((0.0, 0.0), 3.0))[0].tiles[0]
    assert (other.label, other.value) == ("Example patient: multiplier", "1.000")
    with pytest.raises(InputError, match="smaller"):
        example_blocks(worked_example.model(), Example((-1e9, 0.0), 3.0))


@pytest.mark.parametrize("method", ["rolling", "two-stage"])
def test_a_users_text_stays_text_and_no_patient_is_named(method):
    hostile, cohort = '=1+1</script><img src=x onerror="alert(1)">', simulated()
    cohort = replace(
        cohort,
        markers={hostile: cohort.markers["haemoglobin"]},
        patient_covariates={f"@{hostile}": pd.Categorical(np.resize([hostile, "b"], 200))},
    )
    cohort = replace(cohort, competing={hostile: ~cohort.event & (np.arange(200) % 2 == 0)})
    spec = ModelSpec((hostile,), (), (f"@{hostile}",), (f"@{hostile}",), method=method, phases=2)
    subject = replace(subject_of(fit(cohort, spec), cohort), name=hostile, source=hostile)
    chapters = chapters_of(subject)

    page = files.to_html(subject, chapters)
    assert "&lt;img src=x" in page
    assert "<img src=x" not in page
    assert "\\u003cimg" not in page  # Plotly would render it
    assert not re.search(r"SIM\d{3}", page)
    book = openpyxl.load_workbook(io.BytesIO(files.to_workbook(subject, chapters)))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if hostile in str(cell.value)} == {"s"}


def test_a_paper_finds_its_grades_missing_results_log_scale_and_landmarks():
    cohort, frame = sparse_markers(), pbcseq_frame()
    first = frame.drop_duplicates("id")
    cohort = replace(cohort, patient_covariates={"stage": first["stage"].to_numpy(float)})
    spec = ModelSpec(("bili", "albumin"), ("bili",), phases=1)
    checked = cross_forecast(cohort, spec, [2, 4], 3).result()
    subject = subject_of(fit(cohort, spec), cohort, attachments={"validation": checked})

    rows = characteristics.by_outcome(subject).frame().set_index("Characteristic")["All"]
    assert rows["stage: 4"] == f"{(first['stage'] == 4).sum()} (35%)"
    assert "Results of albumin a patient" in rows and "Results of bili a patient" not in rows
    measured = frame["albumin"][frame["id"] % 3 > 0].count()
    assert characteristics.totals(subject)["Results of albumin"] == f"{measured:,}"
    terms = keyed(rolling.PHASES.blocks(subject), Table)["terms"]
    assert "bili is of its natural logarithm" in terms.note
    accuracy = keyed(card.blocks(subject), Table)["card-accuracy"]
    assert "3 years ahead from 2 and 4 years" in accuracy.description
    assert "Patients at risk: 278 and 225" in accuracy.note


def test_a_model_that_never_met_the_competing_event_says_that_it_censors_it():
    cohort = kidney_cohort()
    model = fit(replace(cohort, competing={}), ModelSpec(("egfr",), phases=1))
    subject = subject_of(model, cohort)
    assert "Death is treated as censoring" in headline.totals(subject).tiles[-1].note
    assert "Death is treated as censoring" in card.blocks(subject)[-1].paragraphs[-1]
