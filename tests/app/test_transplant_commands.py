"""The transplant method on the command line, with a status code and with transplant times."""

import json
import re
import shlex

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from support.public_data import pbcseq_frame

from coxian_app.cli import main

PBCSEQ = shlex.split(
    "pbcseq.csv --id id --time day --marker bili --log bili --follow-up futime --status status "
    "--event 2 --transplant 1 --time-unit days --risk-covariate age --method transplant "
    "--transplant-model chapter"
)
LIVER = shlex.split(
    "list.csv --id patient_id --time month --marker bilirubin --log bilirubin --status status "
    "--follow-up follow_up_months --event died --time-unit months --method transplant "
    "--transplant-time transplant_month --phases 1"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_status_code_means_transplant_in_a_fit_and_its_validation(tmp_path, capsys):
    pbcseq_frame().to_csv("pbcseq.csv", index=False)
    assert not main(["fit", *PBCSEQ, "--out", "model.json"])
    model = json.loads((tmp_path / "model.json").read_text("utf-8"))
    assert (model["events"], model["transplants"]["count"], model["converged"]) == (140, 29, True)
    assert model["survival"]["zeta"]["age"] > 0
    printed = re.search(r"Log risk: age \(ζ\) +(\S+)", capsys.readouterr().out)[1]
    assert printed == f"{model['survival']['zeta']['age']:.3g}"

    times = ["--landmark", "730", "--horizon", "1095"]
    assert not main(["validate", *PBCSEQ, *times, "--out", "validation.json"])
    [scored] = json.loads((tmp_path / "validation.json").read_text("utf-8"))["landmarks"]
    ends = pbcseq_frame().drop_duplicates("id").query("730 < futime <= 1825")["status"]
    assert (scored["events"], scored["censored"]) == ((ends == 2).sum(), (ends < 2).sum())
    assert (scored["competing_events"], (ends == 1).any()) == (0, True)


def test_the_simulated_list_is_fitted_resampled_scored_and_reported(tmp_path, capsys):
    assert not main(["simulate", "--cohort", "liver", "--size", "120", "--out", "list.csv"])
    people = pd.read_csv("list.csv").groupby("patient_id").last()
    assert not main(["fit", *LIVER, "--bootstrap", "2", "--out", "model.json"])
    assert "0 of 2 replicates failed" in capsys.readouterr().out

    times = ["--at", "12", "--horizon", "12"]
    assert not main(["predict", "model.json", "list.csv", *times, "--out", "risks.csv"])
    risks = pd.read_csv("risks.csv", index_col="id")
    done = people.loc[risks.index, "transplant_month"] <= 12
    assert done.any()
    assert risks["survival"].isna().equals(done.rename("survival"))
    assert risks.loc[~done].eval("0 < lower < survival < upper < 1").all()

    assert not main(["report", "model.json", "list.csv", "--out", "report.xlsx"])
    sheet = CalamineWorkbook.from_path("report.xlsx").get_sheet_by_name(
        "table-3-4", load_merged_cells=False
    )
    row = next(row for row in sheet.to_python() if row[0] == "Patients")
    assert row[1].startswith(f"{people['transplant_month'].notna().sum()} (")
    assert row[2].startswith(f"{people['transplant_month'].isna().sum()} (")


def test_table_3_4_counts_lengths_of_time_from_entry():
    assert not main(["simulate", "--cohort", "liver", "--size", "60", "--out", "list.csv"])
    table = pd.read_csv("list.csv").assign(entry=0.0)
    people = table.groupby("patient_id").last()
    table[["month", "follow_up_months", "transplant_month", "entry"]] += 600
    table.to_csv("list.csv", index=False)
    quickly = ["--transplant-model", "separate", "--entry", "entry"]
    assert not main(["fit", *LIVER, *quickly, "--out", "model.json"])
    assert not main(["report", "model.json", "list.csv", "--out", "report.xlsx"])
    book = CalamineWorkbook.from_path("report.xlsx")
    sheet = book.get_sheet_by_name("table-3-4", load_merged_cells=False)
    shown = {row[0]: row[-1] for row in sheet.to_python()}
    assert float(shown["Mean follow-up (months)"]) == pytest.approx(
        people["follow_up_months"].mean(), abs=0.06
    )
    assert float(shown["Median time to transplant (months)"]) == pytest.approx(
        people["transplant_month"].median(), abs=0.06
    )
