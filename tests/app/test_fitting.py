"""Fitting through the service and the command line."""

import json
import shlex
from dataclasses import replace

import pandas as pd
import pytest
from support.installations import grant_to_all, import_file
from support.public_data import pbcseq_frame
from support.stored import publish_unchecked

from coxian_app.cli import build_parser, main
from coxian_app.importing import Mapping
from coxian_app.service import bootstraps, fits, jobs, publishing, reports
from coxian_app.service.access import Denied
from coxian_core import InputError, ModelSpec

ODD = "it's $(a) -b=c"  # a name that a shell or an option parser could misread
MAPPING = Mapping(
    id="id",
    time="day",
    markers=("bili", "albumin"),
    follow_up="futime",
    status="status",
    event_values=("2",),
    censored_values=("0", "1"),
    covariates=("-age", ODD, "chol"),
    column_units={"day": "days", "futime": "days"},
)
SPEC = ModelSpec(
    ("bili",), ("bili",), (ODD,), ("-age",), {ODD: "m"}, "two-stage", max_phases=3, seed=7
)
DEMO_COLUMNS = shlex.split(
    "--id patient_id --time month --marker haemoglobin --follow-up follow_up_months "
    "--status status --event died --time-unit months"
)


@pytest.fixture
def cohort_id(accounts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pbcseq_frame().rename(columns={"sex": ODD, "age": "-age"}).to_csv("results.csv", index=False)
    return import_file(accounts.analyst, "PBC", tmp_path / "results.csv", MAPPING)


@pytest.fixture
def fitted(accounts, cohort_id, run_jobs):
    def fit(spec):
        job = fits.start(accounts.analyst, cohort_id, spec)
        run_jobs()
        return jobs.status(accounts.analyst, job)

    return fit


@pytest.fixture
def demo_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not main(["simulate", "--size", "150", "--seed", "1", "--out", "demo.csv"])
    return tmp_path / "demo.csv"


def repeated(account, fit_id, folder):
    """The exported model, and the one that the exported command writes."""
    exported = reports.export(account, fit_id, "model.json").content
    (folder / "model.json").write_bytes(exported)
    command = reports.section(account, fit_id, "record")[-1].code
    assert not main(shlex.split(command.replace("\\\n", ""))[1:])
    return json.loads(exported), json.loads((folder / "repeat.json").read_text())


@pytest.mark.parametrize(
    "spec",
    [
        SPEC,
        replace(SPEC, method="joint", link="value", random_slope=False, phases=1),
        replace(SPEC, method="rolling", trend_covariates=(ODD,)),
    ],
)
def test_the_exported_command_repeats_the_fit_exactly(spec, accounts, fitted, run_jobs, tmp_path):
    fit_id = fitted(spec).result["fit_id"]
    bootstraps.start(accounts.analyst, fit_id, 4)
    run_jobs()
    exported, again = repeated(accounts.analyst, fit_id, tmp_path)
    assert exported["bootstrap"]["replicates"] == 4
    aside = dict.fromkeys(["fit_seconds", "mapping", "validation", "doubts"])
    assert again | aside == exported | aside


def test_another_number_of_phases_is_a_new_fit_that_repeats_too(accounts, fitted, tmp_path):
    first = fits.get(accounts.analyst, fitted(SPEC).result["fit_id"])
    other = next(each for each in first.model.candidates[1:] if each is not first.model.chosen)
    second = fits.choose_phases(accounts.analyst, first.id, other.phases)

    assert fits.get(accounts.analyst, first.id).model.phases == first.model.phases
    exported, again = repeated(accounts.analyst, second, tmp_path)
    assert exported["log_likelihood"] == other.log_likelihood
    assert again["survival"] == exported["survival"]
    with pytest.raises(InputError, match="No fit with 8 phases"):
        fits.choose_phases(accounts.analyst, first.id, 8)


def test_a_fit_that_cannot_be_made_says_why_and_stores_nothing(accounts, cohort_id, fitted):
    job = fitted(replace(SPEC, covariates=("chol",), reference_levels={}, link="value"))
    assert (job.state, "'chol' changes between visits" in job.error) == ("failed", True)
    assert fits.of_cohort(accounts.analyst, cohort_id) == []


def test_a_new_bootstrap_reaches_a_section_that_was_already_opened(accounts, fitted, run_jobs):
    fit_id = fitted(replace(SPEC, phases=1)).result["fit_id"]
    assert len(reports.section(accounts.analyst, fit_id, "bootstrap")) == 1
    bootstraps.start(accounts.analyst, fit_id, 3)
    run_jobs()
    assert "3 replicates" in reports.section(accounts.analyst, fit_id, "bootstrap")[0].sentences[0]


def test_a_fit_under_way_is_its_starters_alone(accounts, cohort_id, run_jobs):
    grant_to_all(cohort_id)
    starter, colleague = accounts.analyst, accounts.everything
    job = fits.start(starter, cohort_id, replace(SPEC, phases=1))
    assert fits.awaited(colleague, cohort_id) is None
    with pytest.raises(Denied, match="Only the person who started"):
        jobs.cancel(colleague, job)
    run_jobs()

    fit_id = fits.awaited(starter, cohort_id).result["fit_id"]
    fits.opened(colleague, fit_id)
    assert fits.awaited(starter, cohort_id).id == job
    fits.opened(starter, fit_id)
    assert fits.awaited(starter, cohort_id) is None


def test_a_fit_is_renamed_everywhere_but_never_to_anothers_name(accounts, fitted):
    analyst = accounts.analyst
    first, second = (fitted(replace(SPEC, phases=1)).result["fit_id"] for _ in range(2))
    reports.section(analyst, first)
    fits.rename(analyst, first, " For the paper ")
    assert b"<h1>For the paper</h1>" in reports.export(analyst, first, "report.html").content
    for name, message in {"For the paper": "has that name", " ": "Give the fit a name"}.items():
        with pytest.raises(InputError, match=message):
            fits.rename(analyst, second, name)


def test_a_deleted_fit_takes_its_work_along_and_a_published_one_stays(accounts, cohort_id, fitted):
    analyst = accounts.analyst
    kept, gone = (fitted(replace(SPEC, phases=1)).result["fit_id"] for _ in range(2))
    job = bootstraps.start(analyst, gone, 3)
    fits.delete(analyst, gone)
    assert jobs.status(analyst, job).state == "cancelled"
    assert fits.awaited(analyst, cohort_id) is None

    publishing.roll_back(analyst, cohort_id, publish_unchecked(kept))
    with pytest.raises(InputError, match="record of what clinicians saw"):
        fits.delete(analyst, kept)
    assert [fit.id for fit in fits.of_cohort(analyst, cohort_id)] == [kept]


def test_simulate_fit_and_report_run_in_turn(demo_file, capsys):
    assert pd.read_csv(demo_file)["patient_id"].nunique() == 150
    options = ["--covariate", "iron", "--reference", "iron=Venofer", "--phases", "2"]
    options += ["--link", "deviations"]  # which only the paper's methods have
    assert not main(["fit", "demo.csv", *DEMO_COLUMNS, *options, "--out", "model.json"])
    assert "Two-stage: haemoglobin, 2 phases\n150 patients" in capsys.readouterr().out
    text = demo_file.with_name("model.json").read_text()
    assert "SIM" not in text
    assert "iron: No Iron" in json.loads(text)["markers"][0]["fixed_effects"]

    assert not main(["report", "model.json", "demo.csv", "--out", "report.html"])
    assert "against Venofer" in demo_file.with_name("report.html").read_text()
    assert not main(["report", "model.json", "demo.csv", "--out", "tables.xlsx"])
    assert pd.read_excel("tables.xlsx", "table-3", engine="openpyxl")["Phases"].tolist() == [1, 2]


def test_the_default_fit_is_rolling_and_prints_ratios_in_place_of_coefficients(demo_file, capsys):
    assert not main(["fit", "demo.csv", *DEMO_COLUMNS, "--out", "model.json"])
    printed = capsys.readouterr().out
    assert printed.startswith("Rolling: haemoglobin")
    assert ("Risk ratio" in printed, "exp(−α)" in printed) == (True, False)


def test_a_report_takes_only_its_own_models_validation(demo_file, capsys):
    cohort, report = ["demo.csv", *DEMO_COLUMNS, "--phases", "1"], ["report", "m.json", "demo.csv"]
    assert not main(["validate", *cohort, "--out", "v.json"])
    assert not main(["fit", *cohort, "--out", "m.json"])
    assert not main([*report, "--validation", "v.json", "--out", "report.html"])
    assert "Brier" in demo_file.with_name("report.html").read_text()

    assert not main(["fit", *cohort, "--link", "value", "--out", "m.json"])
    assert main([*report, "--validation", "v.json", "--out", "report.html"])
    assert "not a validation of this model" in capsys.readouterr().err


def test_a_report_names_each_validations_own_cohort(demo_file, capsys):
    options, times = [*DEMO_COLUMNS, "--phases", "1"], ["--landmark", "6, 12", "--horizon", "1e1"]
    assert not main(["simulate", "--size", "150", "--seed", "5", "--out", "south.csv"])
    assert not main(["fit", "demo.csv", *options, "--out", "m.json"])
    assert not main(["validate", "demo.csv", *options, *times, "--out", "own.json"])
    assert not main(["validate", "south.csv", "--model", "m.json", "--out", "south.json"])
    report = ["report", "m.json", "demo.csv", "--out", "r.xlsx", "--validation", "own.json"]
    assert not main([*report, "--validation", "south.json"])
    sheets = pd.read_excel("r.xlsx", None, engine="openpyxl")
    assert sheets["validation-landmarks"]["Landmark (months)"].tolist() == [6, 12]
    assert [sheets[f"validation-summary{n}"]["Cohort"][0] for n in ("", "-2")] == [
        "demo.csv",
        "south.csv",
    ]

    assert not main(["validate", "south.csv", *options, "--out", "own.json"])
    assert main(report)
    assert "not a validation of this model" in capsys.readouterr().err


def test_options_read_numbers_as_the_dashboard_does(capsys):
    command = ["validate", "in.csv", "--out", "v.json", "--landmark", "730, 1,460", "--landmark"]
    read = build_parser().parse_args([*command, "2,190", "--horizon", "1,095"])
    assert (read.landmark, read.horizon) == ([730, 1460, 2190], 1095)
    with pytest.raises(SystemExit):
        main([*command, "2", "--horizon", "1,5"])
    assert "Do you mean 1.5?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--reference", "iron=Venofer"], "names no covariate"),
        (["--covariate", "iron", "--reference", "iron=Tin"], "has no level 'Tin'"),
        (["--method", "rolling", "--link", "value"], "has no link"),
        (["--phases", "9"], "from 1 to 8"),
        (["--bootstrap", "-5"], "from 2 to"),
        (["--method", "joint", "--link", "published"], "only the two-stage"),
    ],
)
def test_a_bad_option_gets_a_message_and_no_file(options, message, demo_file, capsys):
    assert main(["fit", "demo.csv", *DEMO_COLUMNS, *options, "--out", "model.json"])
    assert message in capsys.readouterr().err
    assert not demo_file.with_name("model.json").exists()
