"""What reports, lab systems and spreadsheets do to a table gives the clean one's cohort."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.files import (
    DATED,
    MAPPING,
    assert_matches,
    clean_table,
    finding,
    imported,
    saved,
    two_tables,
    with_dates,
)

from coxian_app.importing import Mapping, check, describe, suggest
from coxian_core.errors import InputError

CLEAN = clean_table()
LAB = {"test": "test", "value": "hb", "markers": ["Haemoglobin"]}


@pytest.mark.parametrize(
    "tables", [lambda table: [table], lambda t: (two_tables(t)[0], two_tables(CLEAN)[1])]
)
@pytest.mark.parametrize("respell", [lambda ids: ids.str.lstrip("0"), lambda ids: ids + ".0"])
def test_an_id_written_two_ways(tmp_path, tables, respell):
    given = tables(CLEAN.assign(id=CLEAN["id"].mask(CLEAN["day"] > 100, respell(CLEAN["id"]))))
    assert finding(imported(tmp_path, *given), "padded_id").level == "stop"
    assert_matches(imported(tmp_path, *given, rules={"padded_id": "match"}).cohort, CLEAN)


def test_like_ids_with_other_outcomes_are_two_patients(tmp_path):
    table = CLEAN.assign(id=CLEAN["id"].replace("002", "1"))
    assert len(imported(tmp_path, table).cohort) == 80


def test_an_id_on_only_the_first_of_each_patients_rows(tmp_path):
    table = CLEAN.assign(id=CLEAN["id"].mask(CLEAN["id"].duplicated()))
    assert finding(imported(tmp_path, table), "no_id").level == "stop"
    assert_matches(imported(tmp_path, table, rules={"no_id": "above"}).cohort, CLEAN)


def test_ids_that_a_spreadsheet_has_rounded(tmp_path):
    with pytest.raises(InputError, match="have been rounded"):
        imported(tmp_path, CLEAN.assign(id=[f"{4e11 + 6e5 * int(i):.5E}" for i in CLEAN["id"]]))


@pytest.mark.parametrize("marks", [[" H", "", " L", "*"], [" g/dL"] * 4, ["", "", "", " (H)"]])
def test_a_flag_or_a_unit_after_the_number(tmp_path, marks):
    table = CLEAN.assign(
        hb=CLEAN["hb"].astype(str) + marks * 80, age=CLEAN["age"].astype(str) + "Y"
    )
    assert_matches(imported(tmp_path, table).cohort, CLEAN)


def test_two_units_after_the_numbers_are_asked_about(tmp_path):
    table = CLEAN.assign(hb=CLEAN["hb"].astype(str) + [" g/dL", " g/dL", " g/dL", " mmol/L"] * 80)
    assert finding(imported(tmp_path, table), "text").level == "stop"


def test_a_later_file_with_another_unit_after_its_numbers(tmp_path):
    first = imported(tmp_path, CLEAN.assign(hb=CLEAN["hb"].astype(str) + " g/dL")).mapping
    later = CLEAN.assign(hb=(CLEAN["hb"] * 0.62).round(1).astype(str) + " mmol/L")[:16]
    with pytest.raises(InputError, match="is in mmol/L, but 'hb' is expected in g/dL"):
        imported(tmp_path, later, mapping=first)


def test_cancelled_results_are_left_out(tmp_path):
    wrong = CLEAN[::10].assign(hb="void", result_status=["Cancelled", "entered-in-error"] * 16)
    cohort = imported(tmp_path, pd.concat([CLEAN.assign(result_status="Final"), wrong])).cohort
    assert_matches(cohort, CLEAN)
    assert "cancelled by the lab" in cohort.left_out[0].lower()


@pytest.mark.parametrize("other", ["HGB", "Haemoglobin (blood)"])
def test_two_labs_names_for_one_test(tmp_path, other):
    table = CLEAN.assign(test=["Haemoglobin", other, "Haemoglobin", "Haemoglobin"] * 80)
    assert finding(imported(tmp_path, table, **LAB), "renamed").offered == [other]
    cohort = imported(tmp_path, table, rules={"renamed": other}, **LAB).cohort
    assert cohort.markers["Haemoglobin"].tolist() == CLEAN["hb"].tolist()


def test_a_sex_given_by_its_initial_or_in_full(tmp_path):
    table = CLEAN.assign(centre=np.repeat(["F", "Female", "M", "M", "male"] * 16, 4))
    sex = imported(tmp_path, table).cohort.patient_covariates["centre"]
    assert sorted(sex.value_counts()) == [32, 48]


@pytest.mark.parametrize(
    "months",
    [
        "Jan Feb Mär Apr Mai Jun Jul Aug Sep Okt Nov Dez",
        "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
        "ene feb mar abr may jun jul ago sep oct nov dic",
    ],
)
def test_months_in_other_languages(tmp_path, months):
    spelt = {f"<{i:02}>": name for i, name in enumerate(months.split(), 1)}
    table = with_dates(CLEAN, "%d <%m> %Y").replace(spelt, regex=True)
    assert_matches(imported(tmp_path, table, mapping=DATED).cohort, CLEAN)


@pytest.mark.parametrize("spelling", ["%A, %B %d, %Y", "%Y年%m月%d日", "%Y. %m. %d."])
def test_other_spellings_of_a_date(tmp_path, spelling):
    assert_matches(imported(tmp_path, with_dates(CLEAN, spelling), mapping=DATED).cohort, CLEAN)


def test_remarks_under_the_table(tmp_path):
    path = tmp_path / "query.csv"
    path.write_text(CLEAN.to_csv(index=False) + "\n(320 rows affected)\n\nEnd of report,,,,,,\n")
    result = check(path, MAPPING)
    assert_matches(result.cohort, CLEAN)
    assert {each.level for each in result.findings} == {"note"}


def test_a_file_with_no_header_is_not_quoted(tmp_path):
    with pytest.raises(InputError, match="starts with data") as refusal:
        check(saved(tmp_path, CLEAN.assign(name="Simulated"), header=False), MAPPING)
    assert "Simulated" not in str(refusal.value)


def test_a_long_note_in_a_cell(tmp_path):
    table = CLEAN.assign(note=["word " * 40_000] + [""] * 319)
    assert_matches(imported(tmp_path, table).cohort, CLEAN)


def test_a_table_that_goes_on_in_another_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        for sheet, part in (("North", CLEAN[:200]), ("South", CLEAN[200:]), ("Blank", CLEAN[:0])):
            part.to_excel(book, sheet_name=sheet, index=False)
    assert_matches(check(path, replace(MAPPING, sheet="South")).cohort, CLEAN[200:])
    mapping = replace(Mapping(**suggest(describe(path))), time_unit="days")
    assert finding(check(path, mapping), "other_sheets").level == "stop"
    for choice, expected in (("join", CLEAN), ("ignore", CLEAN[:200])):
        assert_matches(check(path, mapping.with_rules({"other_sheets": choice})).cohort, expected)


def test_files_that_were_joined_with_their_byte_order_marks(tmp_path):
    path = tmp_path / "both.csv"
    parts = (part.to_csv(index=False).encode("utf-8-sig") for part in (CLEAN[:90], CLEAN[90:]))
    path.write_bytes(b"".join(parts))
    assert_matches(check(path, MAPPING).cohort, CLEAN)


def test_a_web_page_that_is_named_as_a_workbook(tmp_path):
    CLEAN.to_html(tmp_path / "report.xls")
    with pytest.raises(InputError, match="holds HTML"):
        check(tmp_path / "report.xls", MAPPING)


def test_a_rejected_graft_is_no_cancelled_result(tmp_path):
    table = CLEAN.assign(
        failed=CLEAN["status"], status=CLEAN["status"].map({0: "ok", 1: "Rejected"})
    )
    assert_matches(imported(tmp_path, table, status="failed").cohort, CLEAN)


@pytest.mark.parametrize(
    "name, other",
    [
        ("Hb", "HbA1c"),
        ("Creatinine", "Creatinine clearance"),
        ("Albumin", "Urine albumin"),
        ("Sodium", "Sodium (urine)"),
        ("CEA", "CA 125"),
    ],
)
def test_another_test_with_a_like_name_on_other_days(tmp_path, name, other):
    table = pd.concat(
        [CLEAN.assign(test=name), CLEAN.assign(test=other, day=CLEAN["day"] - 1)[1::4]]
    )
    cohort = imported(tmp_path, table, test="test", value="hb", markers=[name]).cohort
    assert cohort.markers[name].tolist() == CLEAN["hb"].tolist()
