"""`coxian predict` against brute-force integration, the page's service and itself."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from support import clinic

from coxian_app.cli import main
from coxian_app.clinic.outlook import Question
from coxian_app.service import patients

FIGURES = ["survival", "lower", "upper", "multiplier"]


@pytest.fixture
def predict(tmp_path):
    model, out = tmp_path / "model.json", tmp_path / "risks.csv"
    model.write_text(json.dumps(clinic.model().to_dict() | {"mapping": clinic.MAPPING.to_dict()}))

    def run(table, *more, at=1.25, horizon=2):
        table.to_csv(tmp_path / "results.csv", index=False)
        times = ["--at", at, "--horizon", horizon]
        given = ["predict", model, tmp_path / "results.csv", *times, "--out", out, *more]
        return None if main([*map(str, given)]) else pd.read_csv(out, dtype={"id": str})

    return run


@pytest.fixture
def table():
    return clinic.frame().query("id not in ['other', 'stale']")


def test_matches_brute_force_and_the_page(predict, table, accounts, capsys):
    risks, cohort_id = predict(table), clinic.add_unit()
    assert "'multiplier' is against the model's average patient" in capsys.readouterr().err
    assert list(risks) == ["id", "at", "horizon", *FIGURES, "risk", "competing_risk", "results"]
    for name in ("steady", "falling", "single"):
        row = risks.set_index("id").loc[name]
        survival, multiplier = clinic.expected(name, 2, at=1.25)
        assert (row.survival, row.multiplier) == pytest.approx((survival, multiplier), rel=1e-5)
        shown = patients.view(accounts.clinician, cohort_id, name, None, Question(at=1.25)).outlook
        chance = next(each for each in shown.chances if each.horizon.length == 2)
        on_page = [chance.survival, chance.lower, chance.upper, shown.forecast.multiplier[0]]
        assert on_page == pytest.approx(list(row[FIGURES]), rel=1e-7)


def test_a_later_run_gives_the_same_table_without_the_compiler_or_scipy(predict, table, tmp_path):
    predict(table)
    command = "predict model.json results.csv --at 1.25 --horizon 2 --out again.csv"
    traced = [sys.executable, "-X", "importtime", "-m", "coxian_app", *command.split()]
    done = subprocess.run(traced, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "risks.csv").read_bytes()
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pandas" in loaded
    assert not loaded & {"scipy.linalg", "scipy.sparse", "scipy.special", "plotly", "sqlalchemy"}


def test_latest_scores_each_patient_from_their_own_last_contact(predict, table):
    risks = predict(table, at="latest").set_index("id")
    assert set(risks.index) == set(table.query("died == 0").id)
    for name, at, results in (("steady", 1.6, 4), ("falling", 1.5, 4), ("single", 0.1, 1)):
        survival, row = clinic.expected(name, 2)[0], risks.loc[name]
        wanted = [at, survival, 1 - survival, 0, results]
        assert list(row[["at", "survival", "risk", "competing_risk", "results"]]) == pytest.approx(
            wanted, 1e-4
        )
    assert risks.loc["grafted"].drop(["at", "horizon", "results"]).isna().all()
    no_outcomes = predict(table[["id", "years", "hb", "sex"]], at="latest").set_index("id")
    assert no_outcomes["at"]["steady"] == 1.5


def test_a_patient_scores_the_same_alone_and_without_later_results(predict, table):
    batch = predict(table).set_index("id")
    early = table.query("id == 'falling' and years <= 1.25")[["id", "years", "hb", "sex"]]
    alone = predict(early).set_index("id")
    pd.testing.assert_frame_equal(alone, batch.loc[["falling"]], rtol=1e-7)


def test_rows_are_those_with_a_result_and_no_known_event(predict, table, capsys):
    table = table.query("not (id == 'steady' and years <= 1.25)")
    risks = predict(table).set_index("id")
    dead = set(table.query("died == 1 and follow_up <= 1.25").id)

    assert set(risks.index) == set(table.id) - dead - {"steady"}
    assert risks.loc["dead", FIGURES].notna().all()  # they died later
    assert risks.loc["grafted", FIGURES].isna().all()
    said = capsys.readouterr().err
    assert f"No row for {len(dead)} patients who had the event" in said
    assert "No row for 1 patient with no result" in said
    assert "Empty figures for 1 patient (first: grafted). A transplant" in said
    assert "extrapolation" not in said


def test_covariates_may_come_from_a_patients_table(predict, table, tmp_path, capsys):
    people = table[["id", "sex"]].drop_duplicates().query("id != 'single'")
    people.to_csv(tmp_path / "people.csv", index=False)
    apart = predict(table[["id", "years", "hb"]], "--patients", tmp_path / "people.csv")
    apart = apart.set_index("id")
    assert apart.survival["steady"] == pytest.approx(clinic.expected("steady", 2, 1.25)[0], 1e-5)
    assert apart.loc["single", FIGURES].isna().all()
    assert "(first: single). 'sex' is missing" in capsys.readouterr().err


def test_extrapolation_is_pointed_out(predict, table, capsys):
    assert predict(table, horizon=30) is not None
    assert "extrapolation: they reach 31.2 years" in capsys.readouterr().err


def test_nobody_to_score_gives_the_headings_alone(predict, table):
    assert predict(table.query("id == 'dead'"), at=3).empty


@pytest.mark.parametrize(
    ("rows", "times", "message"),
    [
        ("id == 'other'", {}, "never seen 'X' in 'sex'"),
        ("id == 'steady'", {"at": -1}, "--at must be a number of zero or more"),
        ("id == 'steady'", {"horizon": "-1"}, "--horizon must be a number of zero or more"),
    ],
)
def test_refusals_leave_no_file(predict, tmp_path, capsys, rows, times, message):
    assert predict(clinic.frame().query(rows), **times) is None
    assert message in capsys.readouterr().err
    assert not (tmp_path / "risks.csv").exists()


@pytest.mark.parametrize("times", [{"horizon": 1e300}, {"horizon": "nan"}, {"at": "inf"}])
def test_a_time_that_is_no_number_is_refused(predict, table, capsys, times):
    with pytest.raises(SystemExit):
        predict(table, **times)
    assert "must be a number" in capsys.readouterr().err


def test_a_fault_in_a_later_result_does_not_stop_an_earlier_forecast(predict, table):
    faulty = table.assign(hb=table["hb"].astype(object).where(table["years"] <= 1.25, "clotted"))
    pd.testing.assert_frame_equal(predict(faulty), predict(table))
    assert predict(faulty, at=3) is None


def test_values_outside_the_models_range_are_pointed_out(predict, table, capsys):
    steady = table.query("id == 'steady'")
    predict(steady)
    assert "outside the model's range" not in capsys.readouterr().err
    predict(steady.assign(hb=steady["hb"] * 3))
    assert "'hb' is outside the model's range" in capsys.readouterr().err


def test_an_undated_death_after_a_later_result_leaves_the_forecast(predict, table):
    dead = table.query("id == 'dead'")
    assert dead["years"].min() <= 0.25 < dead["years"].max()
    undated = predict(table.drop(columns="follow_up"), at=0.25).set_index("id")
    expected = clinic.expected("dead", 2, at=0.25)[0]
    assert undated.survival["dead"] == pytest.approx(expected, rel=1e-5)
    assert "dead" not in set(predict(table.drop(columns="follow_up"), at=30).id)


def test_a_status_that_never_means_the_event_is_pointed_out(predict, table, capsys):
    predict(table.assign(died=table["died"] * 2))
    assert "have no meaning yet" in capsys.readouterr().err


def test_the_patients_table_may_name_its_id_anew(predict, table, tmp_path):
    people = table[["id", "sex"]].drop_duplicates().rename(columns={"id": "mrn"})
    people.to_csv(tmp_path / "people.csv", index=False)
    apart = ["--patients", tmp_path / "people.csv", "--patients-id", "mrn"]
    pd.testing.assert_frame_equal(predict(table.drop(columns="sex"), *apart), predict(table))


@pytest.mark.parametrize("factor", [12, 1 / 12])
def test_times_in_another_unit_are_pointed_out(predict, table, capsys, factor):
    results = table[["id", "years", "hb", "sex"]]
    predict(results)
    assert "Check that its times are in years" not in capsys.readouterr().err
    predict(results.assign(years=results["years"] * factor))
    assert "Check that its times are in years" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["model.json", "risks.csv"])
def test_problem_rows_replace_no_other_file(predict, table, tmp_path, name):
    assert predict(table, "--problem-rows", tmp_path / name) is None
    assert json.loads((tmp_path / "model.json").read_text())


def test_a_workbook_has_the_same_figures(predict, table, tmp_path):
    risks = predict(table)
    predict(table, "--out", tmp_path / "risks.xlsx")
    with CalamineWorkbook.from_path(tmp_path / "risks.xlsx") as book:
        header, first, *rest = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert (header, len(rest)) == (list(risks), len(risks) - 1)
    assert first == pytest.approx(list(risks.iloc[0]))
