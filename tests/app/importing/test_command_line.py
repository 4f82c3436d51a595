"""The options that commands share for reading a cohort."""

import argparse
import json
import os

import pandas as pd
import pytest
from support.files import assert_matches, clean_table, edited, saved

from coxian_app.cli import inputs
from coxian_app.cli.data_options import add_data_options
from coxian_core.errors import InputError

CLEAN = clean_table()
COLUMNS = "--id id --time day --marker hb --follow-up futime --status status --event 1"
COVARIATES = "--covariate age --risk-covariate centre"
STATUSES = ("alive", "dialysis", "died")


def load(path, options, *more):
    parser = argparse.ArgumentParser()
    add_data_options(parser)
    return inputs.load_cohort(parser.parse_args([str(path), *options.split(), *map(str, more)]))


def test_exclusions_and_statuses_go_to_standard_error(tmp_path, capsys):
    table = edited(CLEAN, (5, "day", 3000), (slice(4, 7), "status", 7))
    cohort, mapping = load(
        saved(tmp_path, table), f"{COLUMNS} {COVARIATES} --censored 0 --censored 7"
    )
    assert_matches(cohort, CLEAN.drop(5))
    assert mapping.time_unit == "days"
    out, said = capsys.readouterr()
    assert out == ""
    assert "left out, after the end of follow-up: 1 row" in said
    assert "'1' = event (40 patients), '7' = censored (1 patient)" in said


def test_a_saved_mapping_carries_its_rules(tmp_path):
    path = saved(tmp_path, edited(CLEAN, (5, "hb", "<8")))
    _, mapping = load(path, f"{COLUMNS} --on-text blank --unit-of hb=g/dL")
    (tmp_path / "model.json").write_text(json.dumps({"mapping": mapping.to_dict()}))
    cohort, again = load(path, COVARIATES, "--mapping", tmp_path / "model.json")
    assert_matches(cohort, CLEAN.drop(5))
    assert again.label("hb") == "hb (g/dL)"


def test_problem_rows_are_written_even_when_the_import_stops(tmp_path):
    path = saved(tmp_path, edited(CLEAN, (5, "hb", "=1+1")))
    with pytest.raises(InputError, match="--on-text blank"):
        load(path, COLUMNS, "--problem-rows", tmp_path / "problems.csv")
    [row] = pd.read_csv(tmp_path / "problems.csv", dtype=str).to_dict("records")
    assert (row["row"], row["patient"], row["value"]) == ("7", "002", "'=1+1")


@pytest.mark.parametrize(
    ("time", "follow_up", "unit"),
    [("t", "fu", "years"), ("t", "fu_months", "months"), ("week", "weeks", "years")],
)
def test_a_guessed_unit_is_only_a_label(tmp_path, capsys, time, follow_up, unit):
    path = saved(tmp_path, CLEAN.rename(columns={"day": time, "futime": follow_up}))
    cohort, _ = load(path, f"{COLUMNS} {COVARIATES} --time {time} --follow-up {follow_up}")
    assert_matches(cohort, CLEAN)
    assert f"times are labelled as {unit}" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options", ["--follow-up fu_years", "--unit-of futime=weeks", "--start first-result"]
)
def test_nothing_is_converted_to_a_guessed_unit(tmp_path, options):
    with pytest.raises(InputError, match="--time-unit"):
        load(saved(tmp_path, CLEAN), f"{COLUMNS} {options}")


def test_a_marker_is_not_counted_twice(tmp_path):
    with pytest.raises(InputError, match="name one twice"):
        load(saved(tmp_path, CLEAN), f"{COLUMNS} --marker hb --marker HB")


def test_absent_options_are_named(tmp_path):
    with pytest.raises(InputError, match="Give --marker, --status, --event, or a saved mapping"):
        load(saved(tmp_path, CLEAN), "--id id --time day --follow-up futime")


@pytest.mark.parametrize("text", ["not json", "[]", '{"id": "id"}', '{"mapping": {"colour": 1}}'])
def test_a_file_that_is_no_mapping(tmp_path, text):
    (tmp_path / "mapping.json").write_text(text)
    with pytest.raises(InputError, match="not a saved mapping"):
        load(saved(tmp_path, CLEAN), "--mapping", tmp_path / "mapping.json")


def test_an_empty_option_clears_what_a_mapping_saved(tmp_path):
    _, mapping = load(saved(tmp_path, CLEAN.assign(entry=0)), f"{COLUMNS} --entry entry")
    (tmp_path / "mapping.json").write_text(json.dumps(mapping.to_dict() | {"sheet": "Labs"}))
    CLEAN.to_excel(tmp_path / "next.xlsx", index=False)
    cleared = ["--mapping", tmp_path / "mapping.json", "--entry", "", "--sheet", ""]
    assert_matches(load(tmp_path / "next.xlsx", COVARIATES, *cleared)[0], CLEAN)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe_is_refused_as_one(tmp_path):
    os.mkfifo(tmp_path / "results.csv")
    with pytest.raises(InputError, match="is a pipe"):
        load(tmp_path / "results.csv", COLUMNS)


def test_a_rule_for_one_column(tmp_path):
    path = saved(tmp_path, edited(CLEAN, (5, "hb", "<8"), (slice(0, 3), "age", ">89")))
    cohort, _ = load(path, f"{COLUMNS} {COVARIATES} --on-text hb=blank --on-text age=limit")
    assert_matches(cohort, edited(CLEAN, (slice(0, 3), "age", 89)).drop(5))
    with pytest.raises(InputError, match="names 'hgb', which is not a column"):
        load(path, f"{COLUMNS} --on-text hgb=blank")


def test_death_as_a_competing_event_is_not_also_the_events_name(tmp_path):
    table = CLEAN.assign(status=(CLEAN["id"].astype(int) % 3).map(dict(enumerate(STATUSES))))
    options = COLUMNS.replace("--event 1", "--event dialysis --competing died")
    cohort, mapping = load(saved(tmp_path, table), options)
    assert (mapping.event_name, cohort.event.sum()) == ("dialysis", 27)
    assert {name: had.sum() for name, had in cohort.competing.items()} == {"death": 27}


def test_a_new_status_does_not_hide_other_findings(tmp_path):
    path = saved(tmp_path, edited(CLEAN, (slice(4, 7), "status", 3), (9, "hb", -1)))
    with pytest.raises(InputError, match=r"no meaning yet.*Also: 'hb' has what looks like a place"):
        load(path, COLUMNS)
