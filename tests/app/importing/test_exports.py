"""What statistical packages, trials and surveys export."""

import uuid
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import parquet
from support.files import (
    DATED,
    MAPPING,
    assert_matches,
    clean_table,
    edited,
    finding,
    imported,
    saved,
    two_tables,
    with_dates,
)

from coxian_app.importing import Mapping, check, describe, load, suggest
from coxian_app.importing.proposal import marker_choices
from coxian_core.errors import InputError

CLEAN = clean_table()
CENTRES = {1: "Liège", 2: "Köln", 9: "Orléans"}
CODED = CLEAN.assign(centre=CLEAN["centre"].map({name: code for code, name in CENTRES.items()}))


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels(tmp_path, write):
    labels = {"centre": CENTRES, "status": {0: "Alive", 1: "Dead"}, "age": {98: "Not known"}}
    table = edited(CODED, (5, "age", 98)).infer_objects()
    write(table, tmp_path / "file", variable_value_labels=labels)
    mapping = replace(MAPPING, event_values=["Dead"])
    assert finding(check(tmp_path / "file", mapping), "placeholder").rows.tolist() == [6]
    result = check(tmp_path / "file", mapping.with_rules({"placeholder": "blank"}))
    assert_matches(result.cohort, CLEAN)
    assert [each.label for each in result.statuses] == ["Alive", "Dead"]


def test_a_sas_format_of_its_own_marks_a_category(tmp_path):
    pyreadstat.write_xport(
        CODED, tmp_path / "file", variable_format={"centre": "SITEF.", "age": "8.1"}
    )
    assert check(tmp_path / "file", MAPPING).mapping.kinds == {
        "age": "number",
        "centre": "category",
    }


@pytest.mark.parametrize(
    ("write", "form", "per_day"),
    [
        (pyreadstat.write_dta, "%tdDD/NN/CCYY", 1),
        (pyreadstat.write_dta, "%tcDDmonCCYY_HH:MM", 86_400_000),
        (pyreadstat.write_xport, "EURDFDD10.", 1),
        (pyreadstat.write_xport, "DDMMYYP10.", 1),
        (pyreadstat.write_xport, "EURDFDT20.", 86_400),
    ],
)
def test_dates_in_any_display_format(tmp_path, write, form, per_day):
    table, columns = with_dates(CLEAN, None), ["start", "sampled", "last_contact"]
    for name in columns:
        table[name] = (table[name] - pd.Timestamp("1960-01-01")).dt.days * float(per_day)
    write(table, tmp_path / "file", variable_format=dict.fromkeys(columns, form))
    cohort = load(tmp_path / "file", DATED)
    assert_matches(cohort, CLEAN)
    assert np.datetime64(int(cohort.start_day[0]), "D") == np.datetime64("2019-01-14")


def test_a_transport_file_from_windows(tmp_path):
    table = CLEAN.assign(centre="A", unit="~mol/L")
    pyreadstat.write_xport(table, tmp_path / "file", column_labels={"hb": "Hb (~mol/L)"})
    (tmp_path / "file").write_bytes((tmp_path / "file").read_bytes().replace(b"~mol", b"\xb5mol"))
    assert describe(tmp_path / "file").column("unit").examples == ["µmol/L"]


def test_parquet_with_keys_that_are_not_text(tmp_path):
    keys = [uuid.UUID(int=2**127 + int(each)) for each in CLEAN["id"]]
    raw = pa.array([key.bytes for key in keys], pa.binary(16))
    table = pa.table(CLEAN).append_column("key", raw.cast(pa.uuid())).append_column("raw", raw)
    parquet.write_table(table, tmp_path / "file")
    assert_matches(load(tmp_path / "file", MAPPING), CLEAN)
    assert load(tmp_path / "file", replace(MAPPING, id="key")).ids[0] == str(keys[0])


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx", engine="openpyxl") as book:
        CLEAN[:200].to_excel(book, sheet_name="Now", index=False)
        CLEAN.to_excel(book, sheet_name="Old", index=False)
        book.sheets["Old"].sheet_state = "hidden"
    assert describe(tmp_path / "book.xlsx").sheet == "Now"
    for sheet, patients in ((None, 50), ("Last month", 50), ("Old", 80)):
        assert len(load(tmp_path / "book.xlsx", replace(MAPPING, sheet=sheet))) == patients


def test_many_numeric_test_codes(tmp_path):
    table = CLEAN.rename(columns={"hb": "Result"}).assign(**{"Test code": 50811})
    rare = table[:40].assign(**{"Test code": 51000 + np.arange(40)})
    profile = describe(saved(tmp_path, pd.concat([table, rare])))
    assert len(marker_choices(profile, "Test code")) == 41
    assert suggest(profile)["markers"] == ["50811"]


def test_a_dash_beside_a_plus_is_a_value(tmp_path):
    table = CLEAN.replace({"centre": {"Liège": "-", "Köln": "1+", "Orléans": "2+"}})
    assert_matches(imported(tmp_path, table).cohort, table)


@pytest.mark.parametrize("header", ["hb_d{}", "hb day {}", "Day{}_hb", "hb{}d"])
def test_a_column_for_each_visit(tmp_path, header):
    table = CLEAN.assign(day=np.tile([0, 30, 75, 140], 80)).drop([5, 6])
    wide = table.pivot(
        index=["id", "futime", "status", "age", "centre"], columns="day", values="hb"
    )
    path = saved(tmp_path, wide.rename(columns=header.format).reset_index())
    assert_matches(load(path, MAPPING), table)
    assert_matches(load(path, Mapping(**suggest(describe(path)))), table)
    with pytest.raises(InputError, match=r"a column for each visit of 'hb'.*times in days"):
        load(path, replace(MAPPING, time_unit="years"))


def test_numbered_visits_need_their_times(tmp_path):
    table = CLEAN.assign(visit=np.tile([1, 2, 3, 4], 80))
    wide = table.pivot(index=["id", "futime", "status", "age", "centre"], columns="visit")
    wide.columns = [f"{name}{visit}" for name, visit in wide.columns]
    assert_matches(imported(tmp_path, wide.reset_index()).cohort, CLEAN)
    with pytest.raises(InputError, match="Give each visit a column of times"):
        imported(tmp_path, wide.filter(like="hb").reset_index())


def test_adtte_with_several_parameters(tmp_path):
    results, patients = two_tables(CLEAN)
    overall = patients.assign(
        PARAMCD="OS", CNSR=(1 - patients["status"]) * (1 + patients.index % 3)
    )
    adtte = pd.concat([overall.assign(PARAMCD="PFS", futime=150, CNSR=0), overall])
    named = {"status": "CNSR", "event_values": ["0"]}
    with pytest.raises(InputError, match=r"'PARAMCD' of patients.csv holds 'PFS', 'OS'"):
        _ = imported(tmp_path, results, adtte, **named).cohort
    chosen = imported(tmp_path, results, adtte, rules={"parameter": "OS"}, **named)
    assert_matches(chosen.cohort, CLEAN)
    assert imported(tmp_path, results, adtte[:80], chosen.mapping).stopped


def test_a_redcap_patient_with_two_baseline_rows(tmp_path):
    results, patients = two_tables(CLEAN)
    table = pd.concat([patients, results, patients[:1].assign(age=41.5)])
    [found] = imported(tmp_path, table).findings
    assert found.level == "stop"
    assert f"patient 001 has '{CLEAN['age'][0]}', '41.5'" in found.example
    assert_matches(imported(tmp_path, table, rules={"changing": "first"}).cohort, CLEAN)


@pytest.mark.parametrize(
    "headers",
    [
        ["hb_d0", "hb_d1.5", "hb_d3", "hb_d4.5"],
        ["hb", "hb_1.5d", "hb_3d", "hb_4.5d"],
        ["Hb (baseline)", "Hb (1,5 days)", "Hb (3 days)", "Hb (4,5 days)"],
    ],
)
def test_other_names_for_each_visits_column(tmp_path, headers):
    wide = two_tables(CLEAN)[1].assign(hb_screening=9.0)
    wide[headers] = CLEAN["hb"].to_numpy().reshape(-1, 4)
    result = imported(tmp_path, wide)
    assert_matches(result.cohort, CLEAN.assign(day=np.tile([0, 1.5, 3, 4.5], 80)))
    assert "'hb_screening'" in finding(result, "no_visit").summary
