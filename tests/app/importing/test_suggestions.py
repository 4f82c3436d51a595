"""The suggested mapping is right for the layouts that analysts meet most."""

from dataclasses import replace

import pandas as pd
import pyreadstat
import pytest
from support.files import assert_matches, clean_table, imported, saved, two_tables, with_dates
from support.public_data import pbcseq_frame

from coxian_app.importing import Mapping, describe, load, suggest
from coxian_app.importing.profile import Value
from coxian_app.importing.suggestions import suggest_meanings
from coxian_app.importing.wording import plain_meaning
from coxian_core.errors import InputError
from coxian_core.simulate import haemodialysis

CLEAN = clean_table()


def suggested(folder, *tables):
    paths = [saved(folder, table, f"{i}.csv") for i, table in enumerate(tables)]
    return Mapping(**suggest(*map(describe, paths)))


def roles(mapping):
    return mapping.id, mapping.time, mapping.markers, mapping.follow_up, mapping.status


def test_pbcseq(tmp_path):
    mapping = suggested(tmp_path, pbcseq_frame())
    tests = ("bili", "protime", "albumin", "platelet", "ast", "alk.phos", "chol")
    assert roles(mapping) == ("id", "day", tests, "futime", "status")
    assert (mapping.event_values, mapping.transplant_values) == (("2",), ("1",))
    assert (mapping.time_unit, mapping.log_markers) == ("days", ("bili",))


def test_the_demo(tmp_path):
    mapping = suggested(tmp_path, haemodialysis(60))
    tests = ("haemoglobin", "creatinine", "urea", "ferritin")
    assert roles(mapping) == ("patient_id", "month", tests, "follow_up_months", "status")
    assert (mapping.event_values, mapping.time_unit) == (("died",), "months")
    assert "source" not in mapping.covariates


def test_two_tables_in_different_units(tmp_path):
    results, patients = two_tables(CLEAN)
    patients = patients.assign(futime=patients["futime"] / 365.25)
    patients.columns = ["id", "fuyears", "failure", "Age (years)", "centre"]
    mapping = suggested(tmp_path, results, patients)
    assert roles(mapping) == ("id", "day", ("hb",), "fuyears", "failure")
    assert (mapping.time_unit, mapping.column_units) == ("days", {"fuyears": "years"})


def test_lab_extract_with_dates(tmp_path):
    table = with_dates(CLEAN, "%d/%m/%Y").assign(CRP=CLEAN["hb"] - 5)
    table["Date of death"] = table["last_contact"].where(table.pop("status") == 1)
    table = table.melt([c for c in table if c not in ("hb", "CRP")], var_name="Test name")
    mapping = suggested(tmp_path, table)
    assert roles(mapping) == ("id", "sampled", ("hb", "CRP"), "last_contact", None)
    assert (mapping.start, mapping.event_time) == ("start", "Date of death")
    assert load(tmp_path / "0.csv", mapping).event.sum() == 40


@pytest.mark.parametrize(
    ("header", "alive", "dead"),
    [
        *(("status", "0", "1"), ("status", "1", "2"), ("CNSR", "1", "0"), ("Died", "No", "Yes")),
        *(("outcome", "Not dead", "Deceased"), ("censored", "TRUE", "FALSE")),
    ],
)
def test_status_codings(tmp_path, header, alive, dead):
    table = CLEAN.drop(columns="status").assign(
        **{header: CLEAN["status"].map({0: alive, 1: dead})}
    )
    mapping = suggested(tmp_path, table)
    assert (mapping.event_values, mapping.censored_values) == ((dead,), (alive,))


def test_value_labels_outrank_the_usual_codes(tmp_path):
    labels = {"status": {0: "Dead", 1: "Alive"}}
    pyreadstat.write_sav(CLEAN, tmp_path / "file.sav", variable_value_labels=labels)
    assert suggest(describe(tmp_path / "file.sav"))["event_values"] == ["0"]


@pytest.mark.parametrize(
    ("values", "meanings"),
    [
        (["Alive, event-free", "Dead"], ["censored", "event"]),
        (["Lost to follow-up", "Graft lost", "Died"], ["censored", "event", "competing"]),
        (["Alive", "Alive, transplanted", "Died, no transplant"], ["censored", None, "event"]),
        (["0", "1", "2", "3"], ["censored", None, None, None]),
    ],
)
def test_only_a_plain_meaning_is_suggested(values, meanings):
    found = suggest_meanings("status", [Value(text, 1, 1) for text in values])
    assert list(found.values()) == meanings


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        *((text, "censored") for text in ("Not known to have died", "Event not observed")),
        *((text, "censored") for text in ("Never failed", "Not yet dead", "Death not recorded")),
        *(("Non-fatal MI", None), ("Relapse, no transplant", None), ("Non-cardiac death", "event")),
    ],
)
def test_a_denial_counts_only_for_what_it_denies(text, meaning):
    assert plain_meaning(text) == meaning


def test_a_fixed_value_is_no_marker_and_an_interval_is_no_covariate(tmp_path):
    table = CLEAN.rename(columns={"hb": "gradient", "age": "creatinine"})
    mapping = suggested(tmp_path, table.assign(start=table["day"], stop=table["day"] + 5))
    assert (mapping.markers, mapping.covariates) == (("gradient",), ("creatinine", "centre"))


def test_each_known_test_is_suggested_once_and_nothing_else_that_changes(tmp_path):
    others = ["log_hb", "eGFR", "days_since_crp", "albumin dose", "countdown", "n_creatinine"]
    others += ["crp_sample_id", "psa_failure", "platelet_transfusions", "bilirubin_next"]
    assert suggested(tmp_path, CLEAN.assign(**dict.fromkeys(others, CLEAN["hb"]))).markers == (
        "eGFR",
        "hb",
    )


def test_tests_are_known_with_their_units_and_specimens(tmp_path):
    tests = ["Bilirubin, Total", "eGFR CKD-EPI (mL/min/1.73m2)", "hb", "creat_umol_l", "logCRP"]
    tests += ["FEV1 % predicted", "FVC", "Platelet Count", "Sodium [Moles/volume] in Serum"]
    table = CLEAN.assign(**dict.fromkeys(tests, CLEAN["hb"]))
    assert suggested(tmp_path, table).markers == tuple(tests)


def test_among_several_times(tmp_path):
    table = CLEAN.rename(columns={"day": "TIME", "futime": "TIMEDTH"})
    table.insert(1, "TIMEMI", table["TIMEDTH"] / 2)
    table.insert(1, "CIGPDAY", table["hb"].round())
    mapping = suggested(tmp_path, table)
    assert (mapping.time, mapping.follow_up) == ("TIME", "TIMEDTH")


def test_a_results_status_is_not_the_patients(tmp_path):
    table = CLEAN.rename(columns={"status": "died"})
    assert suggested(tmp_path, table.assign(RESULT_STATUS="Final")).status == "died"


def test_dates_that_a_spreadsheet_left_as_numbers(tmp_path):
    table = with_dates(CLEAN, None)
    for name in ("start", "sampled", "last_contact"):
        table[name] = (table[name] - pd.Timestamp("1899-12-30")).dt.days
    mapping = replace(suggested(tmp_path, table), time_unit="days")
    assert_matches(load(tmp_path / "0.csv", mapping), CLEAN)
    with pytest.raises(InputError, match="dates as numbers"):
        load(tmp_path / "0.csv", replace(mapping, start=None))


@pytest.mark.parametrize(
    ("header", "alive", "event", "name"),
    [
        ("status", "functioning", "Graft failure", "graft failure"),
        ("relapse", "0", "1", "relapse"),
        ("status", "alive", "Died of heart failure", "death"),
        ("cause of death", "none", "Stroke", "death"),
        ("discharge_status", "0", "1", "death"),
    ],
)
def test_an_event_is_called_death_only_if_nothing_names_another(
    tmp_path, header, alive, event, name
):
    table = CLEAN.drop(columns="status").assign(
        **{header: CLEAN["status"].map({0: alive, 1: event})}
    )
    assert imported(tmp_path, table, status=header, event_values=[event]).mapping.event_name == name
    if header == "status":
        assert suggested(tmp_path, table).event_name == name


def test_a_lab_extracts_plain_and_repeated_tests_are_suggested(tmp_path):
    tests = {"Mean cell haemoglobin": CLEAN, "Haemoglobin": CLEAN, "Ferritin": CLEAN[::4]}
    table = pd.concat(rows.assign(test=name) for name, rows in tests.items())
    assert suggested(tmp_path, table.rename(columns={"hb": "value"})).markers == ("Haemoglobin",)
