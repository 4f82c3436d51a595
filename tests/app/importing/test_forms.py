"""Each form in which hospitals save a cohort gives the values of the clean table."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlwt
from support.files import (
    DATED,
    MAPPING,
    OUTCOMES,
    assert_matches,
    clean_table,
    edited,
    imported,
    saved,
    two_tables,
    with_dates,
)

from coxian_app.importing import check, load
from coxian_app.importing.reading import delimited
from coxian_core.errors import InputError

CLEAN = clean_table()
TEXT = CLEAN.to_csv(index=False)
HEADER, *LINES = TEXT.splitlines()


def write_xls(table, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Results")
    for i, row in enumerate([list(table), *table.astype(object).to_numpy().tolist()]):
        for j, cell in enumerate(row):
            style = "yyyy-mm-dd" if isinstance(cell, pd.Timestamp) else "general"
            sheet.write(i, j, cell, xlwt.easyxf(num_format_str=style))
    book.save(path)


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "xlsx": lambda table, path: table.to_excel(path, index=False, startrow=2, startcol=1),
    "xls": write_xls,
    "parquet": lambda table, path: table.to_parquet(path),
    "xpt": pyreadstat.write_xport,
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "old.dta": lambda table, path: table.to_stata(path, write_index=False, version=114),
}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("dated", [False, True])
def test_file_format(tmp_path, suffix, dated):
    WRITERS[suffix](with_dates(CLEAN, None) if dated else CLEAN, tmp_path / f"cohort.{suffix}")
    result = check(tmp_path / f"cohort.{suffix}", DATED if dated else MAPPING)
    assert_matches(result.cohort, CLEAN)
    assert result.findings == []


def test_sas7bdat():
    # No Python library writes this format. R's haven wrote it from clean_table(8) saved as CSV:
    # write_sas(read.csv("clean.csv", colClasses = c(id = "character")), "simulated.sas7bdat")
    assert_matches(load(Path(__file__).with_name("simulated.sas7bdat"), MAPPING), clean_table(8))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encoding(tmp_path, encoding):
    assert_matches(load(saved(tmp_path, CLEAN, encoding=encoding), MAPPING), CLEAN)


LAYOUTS = {
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "bars": TEXT.replace(",", "|"),
    "all quoted, with spaces": CLEAN.to_csv(index=False, quoting=1).replace('","', '", "'),
    "title rows": "Renal unit extract\nExported,2024-01-31\n\n" + TEXT,
    "padded title": "Renal unit extract,,,,,,\n,,,,,,\n" + TEXT,
    "units row": "\n".join([HEADER, ",days,g/dL,days,,years,", *LINES]),
    "empty rows": TEXT.replace("\n", "\n\n", 9) + ",,,,,,\n   \n",
    "totals row": TEXT + "Total,1,2,3,4,5,\n",
    "joined extracts": "\n".join([HEADER, *LINES[:9], HEADER, *LINES[9:]]),
    "headers in another style": "\n".join(
        [" ID ,Day,Hb (g/dL),FU Time,STATUS,Age [years],Centre", *LINES]
    ),
    "Windows line ends": TEXT.replace("\n", "\r\n"),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "trailing separators": "\n".join([HEADER, *(line + "," for line in LINES)]),
    "row names from R": "\n".join([HEADER, *(f"{i},{x}" for i, x in enumerate(LINES, 1))]),
    "any order": CLEAN.sample(frac=1, random_state=1).iloc[:, ::-1].to_csv(index=False),
    "notes over lines": CLEAN.assign(note='Seen, well.\nSays "fine"').to_csv(index=False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("block", [delimited.BLOCK, 300])
def test_layout(tmp_path, monkeypatch, layout, block):
    monkeypatch.setattr(delimited, "BLOCK", block)
    (tmp_path / "cohort.txt").write_bytes(LAYOUTS[layout].encode())
    result = check(tmp_path / "cohort.txt", MAPPING)
    assert_matches(result.cohort, CLEAN)
    assert [each.kind for each in result.findings] == ["layout"] * (layout == "totals row")
    assert result.mapping.label("hb") == ("hb (g/dL)" if "g/dL" in LAYOUTS[layout] else "hb")


def test_accent_far_below_plain_text_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 300)
    table = CLEAN.assign(centre=np.where(CLEAN.index < 200, "Bath", CLEAN["centre"]))
    assert_matches(load(saved(tmp_path, table, encoding="cp1252"), MAPPING), table)


def test_another_script_in_its_windows_encoding(tmp_path):
    table = CLEAN.replace({"centre": {"Liège": "Москва", "Köln": "Казань", "Orléans": "Самара"}})
    assert_matches(load(saved(tmp_path, table, encoding="cp1251"), MAPPING), table)


def test_ids_merged_down_their_rows(tmp_path):
    CLEAN.set_index(["id", "day"]).to_excel(tmp_path / "book.xlsx", startcol=2, merge_cells=True)
    assert_matches(load(tmp_path / "book.xlsx", MAPPING), CLEAN)


def test_sheets(tmp_path):
    results, patients = two_tables(CLEAN)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name, table in (("Patients", patients), ("2023", results[:8]), ("2024", results)):
            table.to_excel(book, sheet_name=name, index=False)
    mapping = replace(MAPPING, sheet="2024", patients_sheet="patients")
    assert_matches(load(tmp_path / "book.xlsx", mapping), CLEAN)
    with pytest.raises(InputError, match=r"no sheet 'Labs'.*'Patients', '2023', '2024'"):
        load(tmp_path / "book.xlsx", replace(mapping, sheet="Labs"))
    with pytest.raises(InputError, match="no sheet 'People'"):
        load(tmp_path / "book.xlsx", replace(mapping, patients_sheet="People"))


def test_sheets_that_fit_equally_are_not_guessed(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        CLEAN.to_excel(book, sheet_name="2023", index=False)
        CLEAN.to_excel(book, sheet_name="2024", index=False)
    with pytest.raises(InputError, match=r"'2023', '2024'. Choose one"):
        load(tmp_path / "book.xlsx", MAPPING)


def test_results_and_patients_tables(tmp_path):
    results, patients = two_tables(CLEAN)
    patients = patients[::-1].rename(columns={"id": "mrn"})
    assert_matches(imported(tmp_path, results, patients, patients_id="mrn").cohort, CLEAN)


def test_outcomes_given_once_on_a_row_of_their_own(tmp_path):
    results, patients = two_tables(CLEAN)
    assert_matches(imported(tmp_path, pd.concat([patients, results])).cohort, CLEAN)


def test_lab_extract(tmp_path):
    table = CLEAN.assign(urea=CLEAN["hb"] * 2, crp=CLEAN["hb"] + 3, iron=1)
    table.loc[1, "urea"] = np.nan
    long = table.melt(["id", "day", *OUTCOMES], var_name="test").sample(frac=1, random_state=2)
    long = long.assign(test=long["test"].str.upper(), units="g/dL")
    extract = {"test": "test", "value": "value", "unit": "units", "markers": ["hb", "urea"]}
    result = imported(tmp_path, long, covariates=["age", "centre", "crp"], **extract)
    cohort = result.cohort
    assert_matches(cohort, CLEAN)
    assert np.isnan(cohort.markers["urea"]).sum() == 1
    assert np.nanmax(abs(cohort.markers["urea"] - 2 * cohort.markers["hb"])) < 1e-12
    assert cohort.result_covariates["crp"] == pytest.approx(cohort.markers["hb"] + 3)
    assert result.mapping.label("hb") == "hb (g/dL)"


def test_markers_measured_on_their_own_days(tmp_path):
    other = CLEAN.assign(day=CLEAN["day"] + 1).rename(columns={"hb": "urea"})
    cohort = imported(tmp_path, pd.concat([CLEAN, other]), markers=["hb", "urea"]).cohort
    assert len(cohort.times) == 2 * len(CLEAN)
    assert_matches(cohort.keep_results(np.isnan(cohort.markers["urea"])), CLEAN)


def test_each_time_column_in_its_own_unit(tmp_path):
    table = CLEAN.assign(day=CLEAN["day"] * 24, futime=CLEAN["futime"] / 365.25)
    result = imported(tmp_path, table, column_units={"day": "hours", "futime": "years"})
    assert_matches(result.cohort, CLEAN)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y"),
        *("%d %b %Y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%Y-%m-%dT23:59:00Z"),
        *("%d/%m/%Y 08:30", "%m/%d/%Y 1:05:00 PM", "%d%b%Y:00:00:00"),
    ],
)
def test_dates(tmp_path, spelling):
    cohort = imported(tmp_path, with_dates(CLEAN, spelling), mapping=DATED).cohort
    assert_matches(cohort, CLEAN)
    assert np.datetime64(int(cohort.start_day[0]), "D") == np.datetime64("2019-01-14")


def test_spreadsheet_serial_dates(tmp_path):
    table = with_dates(CLEAN, None)
    for name in ("start", "sampled"):
        table[name] = (table[name] - pd.Timestamp("1899-12-30")).dt.days
    assert_matches(imported(tmp_path, table, mapping=DATED).cohort, CLEAN)


def test_date_of_death_in_place_of_a_status(tmp_path):
    table = with_dates(CLEAN)
    died = table.pop("status") == 1
    table["died_on"] = table["last_contact"].where(died)
    table["last_contact"] = table["last_contact"].where(~died)
    result = imported(tmp_path, table, mapping=DATED, status=None, event_time="died_on")
    assert_matches(result.cohort, CLEAN)


def test_time_from_the_first_result(tmp_path):
    result = imported(tmp_path, with_dates(CLEAN), mapping=DATED, start="first-result")
    first = CLEAN.groupby("id")["day"].transform("min")
    assert_matches(
        result.cohort, CLEAN.assign(day=CLEAN["day"] - first, futime=CLEAN["futime"] - first)
    )
    with pytest.raises(InputError, match=r"'sampled' holds dates.*--start"):
        imported(tmp_path, with_dates(CLEAN), mapping=DATED, start=None)


def test_day_and_month_are_asked_for_only_when_ambiguous(tmp_path):
    table = CLEAN[:1].assign(start="01/02/2020", sampled="01/03/2020", last_contact="01/04/2021")
    with pytest.raises(InputError, match=r"either way round.*--date-order day-first"):
        _ = imported(tmp_path, table, None, DATED, True).cohort
    for order, days in (("day-first", 29), ("month-first", 1)):
        result = imported(tmp_path, table, None, DATED, True, rules={"date_order": order})
        assert result.cohort.times.tolist() == [days]
    table = table.assign(last_contact="25/04/2021")
    assert imported(tmp_path, table, None, DATED, True).cohort.times.tolist() == [29]
    assert imported(tmp_path, table, None, DATED, True, rules={"date_order": "month-first"}).stopped
    with pytest.raises(InputError, match=r"day first.*25/04/2021.*month first.*02/14/2020"):
        imported(tmp_path, table.assign(sampled="02/14/2020"), mapping=DATED)


@pytest.mark.parametrize(
    ("cells", "rules", "values"),
    [
        (["1,234.5", "2,000"], {}, [1234.5, 2000]),
        (["1.234,5", "2.000"], {}, [1234.5, 2000]),
        (["1\u00a0234,5", "−2"], {}, [1234.5, -2]),
        (["1,234", "2"], {"decimal": "comma"}, [1.234, 2]),
        (["1,234", "2"], {"decimal": "point"}, [1234, 2]),
        (["1,234", "2"], {}, None),
        (["1.234", "2,5"], {}, None),
    ],
)
def test_number_spellings(tmp_path, cells, rules, values):
    table = CLEAN[:2].assign(hb=cells)
    result = imported(tmp_path, table, scoring=True, covariates=[], rules=rules)
    assert result.stopped if values is None else result.cohort.markers["hb"].tolist() == values


def test_ids_are_text(tmp_path):
    table = CLEAN.replace({"id": {"008": "7"}})
    assert {"007", "7"} <= set(imported(tmp_path, table).cohort.ids)
    CLEAN.assign(id=CLEAN["id"].astype(float) + 9876543210000).to_parquet(tmp_path / "long.parquet")
    assert load(tmp_path / "long.parquet", MAPPING).ids[0] == "9876543210001"


@pytest.mark.parametrize(
    ("alive", "dead", "event"),
    [(1, 2, "2"), (1, 0, "0"), (0.0, 1.0, " 1 "), ("Alive", "DIED", "died"), (False, True, "TRUE")],
)
def test_status_codings(tmp_path, alive, dead, event):
    table = CLEAN.assign(status=np.where(CLEAN["status"], dead, alive))
    result = imported(tmp_path, table, event_values=[event])
    assert_matches(result.cohort, CLEAN)
    assert {(each.meaning, each.patients) for each in result.statuses} == {
        ("event", 40),
        ("censored", 40),
    }


def test_transplant_status_and_time_and_late_entry(tmp_path):
    table = edited(
        CLEAN.assign(tx=None, entry=0),
        (slice(4, 7), "status", "tx"),
        (8, "tx", 50),
        (slice(8, 11), "entry", 20),
    )
    cohort = imported(
        tmp_path, table, transplant_values=["TX"], transplant_time="tx", entry="entry"
    ).cohort
    assert_matches(cohort, CLEAN)
    assert cohort.transplant_time[1:3].tolist() == [CLEAN["futime"][4], 50]
    assert np.isnan(cohort.transplant_time).sum() == 78
    assert cohort.entry[:4].tolist() == [0, 0, 20, 0]
