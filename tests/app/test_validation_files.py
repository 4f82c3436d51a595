"""What a validation hands over: subgroups, held-out forecasts and the workbook's sheets."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sksurv.nonparametric import kaplan_meier_estimator
from support.installations import add_cohort, fit_by_job, small_cohort

from coxian_app.cli import main
from coxian_app.service import erasure, reports, validation
from coxian_app.service.access import Denied, create_cohort
from coxian_app.store import cohorts
from coxian_app.store.database import transaction
from coxian_app.verdict import KIND
from coxian_core import InputError, ModelSpec
from coxian_core.examples.kidney import kidney_clinic

KIDNEY = (
    "--id patient_id --time result_date --start graft_date --follow-up follow_up_date "
    "--status status --competing died=death --time-unit years --marker egfr "
    "--method two-stage --link value --phases 1 --landmark 2 --landmark 4 --horizon 3"
)


def brier_from(rows, risk, outcome):
    """As a reader would, with scikit-survival's curve of censoring in place of our weights."""
    scores = []
    for _, own in rows.groupby("at"):
        known = (own["outcome"] != "censored").to_numpy()
        steps, uncensored = kaplan_meier_estimator(known, own["time"], reverse=True)
        weights = known / np.append(1, uncensored)[np.searchsorted(steps, own["time"])]
        scores.append(np.mean(weights * ((own["outcome"] == outcome) - own[risk]) ** 2))
    return np.mean(scores)


def brier_of(scored, name="model"):
    return pytest.approx(scored["average"]["scores"][name]["brier"]["estimate"])


def test_the_exported_forecasts_reproduce_the_scores(tmp_path, capsys):
    clinic, out, file = kidney_clinic(), tmp_path / "validation.json", tmp_path / "forecasts.csv"
    clinic.to_csv(tmp_path / "in.csv", index=False)
    command = ["validate", str(tmp_path / "in.csv"), *KIDNEY.split(), "--event", "graft failure"]
    command += ["--out", str(out), "--by", "sex", "--by", "graft_date"]
    assert main([*command, "--predictions", str(out)])
    assert "another output" in capsys.readouterr().err
    assert not main([*command, "--predictions", str(file)])
    result, rows = json.loads(out.read_text()), pd.read_csv(file)

    assert list(rows)[:6] == ["id", "at", "horizon", "survival", "risk", "fold"]
    assert (
        rows["fold"] == pd.Index(clinic["patient_id"].unique()).get_indexer(rows["id"]) % 5
    ).all()
    assert brier_from(rows, "risk", "event") == brier_of(result)
    assert brier_from(rows, "landmark_cox", "event") == brier_of(result, "landmark_cox")
    assert brier_from(rows, "risk: death", "competing: death") == brier_of(
        result["competing"]["death"]
    )
    assert rows[["survival", "risk", "risk: death"]].sum(axis=1).to_numpy() == pytest.approx(1)
    assert not any("allow" in caution for caution in result["cautions"])
    assert "Aalen–Johansen" in capsys.readouterr().out

    patients = clinic.drop_duplicates("patient_id").set_index("patient_id")
    women, _, earliest, *_ = result["subgroups"]
    own = rows[rows["id"].map(patients["sex"]) == women["group"]]
    assert brier_from(own, "risk", "event") == brier_of(women)
    years = pd.to_datetime(patients["graft_date"]).dt.year
    assert earliest["patients"] == (years <= int(earliest["group"][-4:])).sum()
    assert result["spec"]["covariates"] == result["spec"]["risk_covariates"] == []


@pytest.fixture
def checked(accounts):
    cohort_id = add_cohort(small_cohort(120), "North")
    spec = ModelSpec(("hb",), method="two-stage", phases=1)
    return cohort_id, fit_by_job(accounts.analyst, cohort_id, spec)


def test_every_sheet_names_its_horizon_and_cohort_and_holds_numbers(accounts, checked, run_jobs):
    cohort_id, fit_id = checked
    validation.start(accounts.analyst, fit_id, cohort_id, by=["sex"])
    run_jobs()
    (result,) = validation.results(accounts.analyst, fit_id).values()
    workbook = io.BytesIO(reports.export(accounts.analyst, fit_id, "tables.xlsx").content)
    sheets = pd.read_excel(workbook, None, engine="openpyxl")
    sheets = {name: sheet for name, sheet in sheets.items() if name.startswith("validation")}

    assert len(sheets) == 7
    for sheet in sheets.values():
        assert set(sheet["Horizon (years)"]) == {result["horizon"]}
        assert set(sheet["Cohort"]) == {"North (simulated data)"}
    lower = result["average"]["scores"]["model"]["brier"]["lower"]
    assert sheets["validation-comparison"]["Brier score: 95% lower"][0] == pytest.approx(
        lower, 1e-12
    )


def test_forecasts_are_only_for_their_cohorts_analysts_and_go_with_an_erasure(
    accounts, checked, run_jobs, client_of
):
    (cohort_id, fit_id), analyst = checked, accounts.analyst
    with transaction() as db:
        private = create_cohort(db, analyst, "South").id
        mapping = cohorts.current_extract(db, cohort_id).mapping
        data = small_cohort(100, 1, "South")
        cohorts.add_extract(db, private, data, by="analyst", mapping=mapping, report={})
    validation.start(analyst, fit_id, private)
    run_jobs()
    _, elsewhere = validation.results(analyst, fit_id)

    assert b"MRN-00" in client_of("analyst").get(f"/downloads/fits/{fit_id}/predictions.csv").data
    assert b"South-00" in validation.predictions(analyst, fit_id, elsewhere)
    assert validation.kept_forecasts(accounts.everything, fit_id) == [KIND]
    with pytest.raises(Denied):
        validation.predictions(accounts.everything, fit_id, elsewhere)
    erasure.erase_patient(analyst, private, "South-0003")
    with pytest.raises(InputError, match="no longer kept"):
        validation.predictions(analyst, fit_id, elsewhere)
