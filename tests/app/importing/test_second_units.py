"""A second unit whose values overlap the first shows by where, when or how large they are."""

import numpy as np
import pytest
from support.files import DATED, clean_table, finding, imported, two_tables, with_dates
from support.public_data import pbcseq_frame

RANDOM = np.random.default_rng(4)
CRP = np.exp(RANDOM.normal(2.5, 0.9, 240).repeat(4) + RANDOM.normal(0, 0.8, 960))
TABLE = clean_table(240)
PATIENT = np.arange(960) // 4


def tenfold(rows):
    return TABLE.assign(hb=(CRP * np.where(rows, 10, 1)).round(1))


def wrong_rows(result, rows):
    found = finding(result, "unstated_unit")
    assert found.level == "stop"
    return (np.isin(np.arange(len(rows)), found.indexes) != rows).sum()


@pytest.mark.parametrize("tables", [lambda table: [table], two_tables])
def test_at_one_site(tmp_path, tables):
    rows = TABLE["centre"] == "Köln"
    table = tenfold(rows)
    assert wrong_rows(imported(tmp_path, *tables(table), covariates=[]), rows) == 0
    converted = imported(tmp_path, *tables(table), rules={"unstated_unit": "0.1"}).cohort
    assert converted.markers["hb"] == pytest.approx(CRP, abs=0.051)


def test_in_one_of_the_files_that_were_joined(tmp_path):
    rows = (PATIENT >= 100) & (PATIENT < 150)
    assert wrong_rows(imported(tmp_path, tenfold(rows)), rows) <= 8


def test_from_a_day_that_no_patient_spans(tmp_path):
    rows = PATIENT >= 180
    table = with_dates(tenfold(rows).assign(day=np.tile([0, 1, 2, 3], 240)))
    order = RANDOM.permutation(960)
    assert wrong_rows(imported(tmp_path, table.iloc[order], mapping=DATED), rows[order]) <= 8


def test_from_late_in_follow_up_but_not_a_response_to_treatment(tmp_path):
    table = TABLE.assign(day=np.tile([0, 30, 75, 140], 240))
    late, early = table["day"] > 100, table["day"] > 0
    assert wrong_rows(imported(tmp_path, table.assign(hb=tenfold(late)["hb"])), late) == 0
    assert not imported(tmp_path, table.assign(hb=tenfold(~early)["hb"])).stopped


def test_bilirubin_that_no_one_unit_allows(tmp_path):
    table = pbcseq_frame().drop(columns="chol")
    options = {"markers": ["bili"], "covariates": [], "event_values": ["2"]}
    options["censored_values"] = ["0", "1"]
    for rows, stopped in ((table["id"] % 10 == 0, True), (table["id"] > 0, False)):
        bili = table["bili"].mask(rows, (table["bili"] * 17.1).round(1))
        assert imported(tmp_path, table.assign(bili=bili), **options).stopped == stopped


def test_a_sicker_site_and_a_sorted_file_are_not_doubted(tmp_path):
    table = TABLE.assign(hb=(CRP * np.where(TABLE["centre"] == "Köln", 2, 1)).round(1))
    assert not imported(tmp_path, table).stopped
    by_level = table.groupby("id")["hb"].transform("median").sort_values(kind="stable").index
    assert not imported(tmp_path, table.loc[by_level]).stopped


@pytest.mark.parametrize(
    "name, unit, stopped", [("eGFR", None, False), ("score", "unit", False), ("score", None, True)]
)
def test_a_far_sicker_site_where_no_unit_would_explain_it(tmp_path, name, unit, stopped):
    values = (20 * CRP**0.35 * np.where(TABLE["centre"] == "Köln", 0.4, 1)).round(1)
    table = TABLE.assign(**{name: values}, unit="mL/min")
    assert imported(tmp_path, table, markers=[name], unit=unit).stopped == stopped


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1e300, 1e-300])
def test_numbers_near_the_limits_of_arithmetic(tmp_path, size):
    cohort = imported(tmp_path, TABLE.assign(hb=CRP * size)).cohort
    assert cohort.markers["hb"] / size == pytest.approx(CRP)
