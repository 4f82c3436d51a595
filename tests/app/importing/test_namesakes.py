"""Loose matching of names must not let one measurement, or one unit, stand in for another."""

import json

import numpy as np
import pandas as pd
import pytest
from support.files import (
    DATED,
    MAPPING,
    assert_matches,
    clean_table,
    edited,
    finding,
    imported,
    two_tables,
    with_dates,
)

from coxian_app.importing import Mapping
from coxian_core.errors import InputError

CLEAN = clean_table()
EXTRACT = {"test": "test", "value": "value"}


def settled(folder, table, **changes):
    """The mapping as a model's file gives it back."""
    mapping = imported(folder, table, **changes).mapping.only(["hb", "age", "centre", "crp"])
    return Mapping.from_dict(json.loads(json.dumps(mapping.to_dict())))


def extract(test, table=CLEAN):
    return table.rename(columns={"hb": "value"}).assign(test=test)


@pytest.mark.parametrize(
    ("column", "first", "later"),
    [
        ("hb", "Hb (total)", "Hb (free)"),
        ("hb", "Hb (%)", "Hb (mmol/mol)"),
        ("hb", "Hb %", "Hb #"),
        ("age", "Age (years)", "Age (months)"),
    ],
)
def test_a_column_with_another_qualifier_is_refused(tmp_path, column, first, later):
    mapping = settled(tmp_path, CLEAN.rename(columns={column: first}))
    with pytest.raises(InputError, match=f"'{column}' is expected"):
        imported(tmp_path, CLEAN.rename(columns={column: later}), None, mapping, True)


@pytest.mark.parametrize("later", ["AGE [yrs]", "age"])
def test_a_qualifier_may_be_respelled_or_left_off(tmp_path, later):
    mapping = settled(tmp_path, CLEAN.rename(columns={"age": "Age (years)"}))
    table = CLEAN.rename(columns={"age": later})
    assert_matches(imported(tmp_path, table, None, mapping, True).cohort, CLEAN)


@pytest.mark.parametrize(
    ("first", "other"),
    [("Hb", "Hb%"), ("Hb", "Hb (free)"), ("Hb (total)", "Hb"), ("Hb (g/dL)", "Hb (mmol/L)")],
)
def test_a_patient_who_lacks_a_test_is_not_given_its_namesake(tmp_path, first, other):
    mapping = settled(tmp_path, extract(first), **EXTRACT)
    both = pd.concat([extract(first), extract(other, CLEAN.assign(hb=7.5))])
    assert_matches(imported(tmp_path, both, None, mapping, True).cohort, CLEAN)
    with pytest.raises(InputError, match="no test 'hb'"):
        imported(tmp_path, extract(other), None, mapping, True)


def test_a_test_may_gain_its_unit(tmp_path):
    mapping = settled(tmp_path, extract("Hb"), **EXTRACT)
    assert_matches(imported(tmp_path, extract("HB (g/dL)"), None, mapping, True).cohort, CLEAN)


def test_one_of_several_tests_that_is_absent_is_pointed_out(tmp_path):
    result = imported(tmp_path, extract("Hb"), scoring=True, markers=["hb", "crp"], **EXTRACT)
    assert "no test 'crp'" in finding(result, "no_test").summary


def test_a_unit_column_is_checked_for_covariates_and_takes_either_micro(tmp_path):
    units = np.resize(["µmol/L", "umol/l"], len(CLEAN))
    table = pd.concat([extract("Hb").assign(unit="g/dL"), extract("CRP").assign(unit=units)])
    changes = EXTRACT | {"unit": "unit", "covariates": ["crp"]}
    assert not imported(tmp_path, table, **changes).stopped
    table = edited(table.reset_index(drop=True), (400, "unit", "mg/dL"))
    assert finding(imported(tmp_path, table, **changes), "other_unit").rows.tolist() == [402]


def test_a_time_whose_header_changes_its_unit_stops(tmp_path):
    mapping = settled(tmp_path, CLEAN.rename(columns={"day": "time (days)"}), time="time")
    table = CLEAN.rename(columns={"day": "time (weeks)"})
    assert finding(imported(tmp_path, table, None, mapping, True), "time_unit").level == "stop"


def test_hours_beside_dates_are_not_serial_dates(tmp_path):
    long = CLEAN.assign(futime=CLEAN["futime"] + 500)
    table = with_dates(long).assign(last_contact=long["futime"] * 24)
    result = imported(tmp_path, table, mapping=DATED, column_units={"last_contact": "hours"})
    assert_matches(result.cohort, long)


def test_points_read_as_thousands_by_an_earlier_files_rule_are_pointed_out(tmp_path):
    results, patients = two_tables(CLEAN[:4].assign(hb=[9.125, 9.375, 9.625, 9.875]))
    result = imported(tmp_path, results, patients, scoring=True, rules={"decimal": "comma"})
    assert finding(result, "thousands").rows.tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize(
    "edit", [{"bounds": {"hb": [1]}}, {"usual": {"hb": "high"}}, {"levels": {"centre": None}}]
)
def test_a_mapping_spoiled_by_hand_is_refused(edit):
    with pytest.raises(InputError, match="not a saved mapping"):
        Mapping.from_dict(MAPPING.to_dict() | edit)


def test_a_tests_value_is_not_taken_for_an_absent_follow_up(tmp_path):
    results, patients = two_tables(extract("Hb"))
    patients = patients.rename(columns={"futime": "value"})
    first = imported(tmp_path, results, patients, follow_up="value", covariates=[], **EXTRACT)
    cohort = imported(tmp_path, results, None, first.mapping, True).cohort
    assert len(cohort) == 80
    assert np.isnan(cohort.follow_up).all()
