"""Whatever the bytes, reading ends in a table or in a clear message."""

import contextlib
import io
import random
import zipfile

import pyreadstat
import pytest
import xlsxwriter
from support.files import DATED, MAPPING, clean_table, imported, saved, with_dates

from coxian_app.importing import Mapping, check, describe, limits, suggest
from coxian_app.importing.rules import RULES
from coxian_core.errors import InputError

CLEAN = clean_table(12)
PIECES = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b"\xc3", b"-", b"e999", b" ", b"<", b"."]
CELLS = [
    "",
    "NA",
    "-1",
    "0",
    "1e308",
    "1e-320",
    "inf",
    "9999",
    "<1",
    "1,5",
    "1,234",
    "x",
    "001",
    "1",
]
CELLS += ["31/12/2020", "01/02/2020", "9999-12-31", "2020-02-30", "43831", "=1+1", "{rows}", "٣"]


def read_both_ways(path, mapping=MAPPING):
    """True if the file gave a cohort. Any exception but `InputError` fails the test."""
    with contextlib.suppress(InputError):
        check(path, Mapping(**suggest(describe(path))))
    try:
        return len(check(path, mapping).cohort) > 0
    except InputError as error:
        assert str(error).endswith(".") and "\n" not in str(error)
        return False


def damaged(content, generator):
    content = bytearray(content)
    for _ in range(generator.randint(1, 4)):
        at = generator.randrange(len(content) + 1)
        content[at : at + generator.choice([0, 0, 1, 1, 9, 10**6])] = generator.choice(PIECES)
    return bytes(content)


@pytest.mark.parametrize(
    ("write", "cases"),
    [
        (lambda path: CLEAN.to_csv(path, index=False), 80),
        (lambda path: CLEAN.to_csv(path, index=False, sep=";", encoding="utf-16"), 20),
        (lambda path: CLEAN.to_excel(path, index=False, engine="xlsxwriter"), 30),
        (lambda path: CLEAN.to_parquet(path), 30),
        (lambda path: pyreadstat.write_sav(CLEAN, path), 20),
        (lambda path: pyreadstat.write_xport(CLEAN, path), 20),
        (lambda path: pyreadstat.write_dta(CLEAN, path), 20),
    ],
    ids=["csv", "utf-16", "xlsx", "parquet", "sav", "xpt", "dta"],
)
def test_damaged_files(tmp_path, write, cases):
    path, generator = tmp_path / "file.xlsx", random.Random(1)
    write(path)
    content, outcomes = path.read_bytes(), {read_both_ways(path)}
    for _ in range(cases):
        path.write_bytes(damaged(content, generator))
        outcomes.add(read_both_ways(path))
    assert outcomes == {True, False}


def test_any_cells_under_any_rules_leave_a_flow_that_adds_up(tmp_path):
    generator, cohorts = random.Random(2), 0
    for case in range(100):
        table = (with_dates(CLEAN) if case % 2 else CLEAN).astype(object)
        for _ in range(generator.randint(1, 6)):
            start = generator.randrange(len(table))
            rows = slice(start * (generator.random() < 0.9), start + generator.choice([0, 3, 99]))
            table.loc[rows, generator.choice(list(table))] = generator.choice(CELLS)
        rules = {name: generator.choice([*rule.choices] or "x") for name, rule in RULES.items()}
        with contextlib.suppress(InputError):
            mapping = DATED if case % 2 else MAPPING
            result = imported(tmp_path, table, None, mapping, case % 3 == 0, rules=rules)
            read, *left_out, analysed = result.flow
            for count in ("rows", "patients", "events"):
                lost = sum(getattr(step, count) for step in left_out)
                assert getattr(read, count) - lost == getattr(analysed, count)
            assert (len(result.cohort), len(result.cohort.times)) == (
                analysed.patients,
                analysed.rows,
            )
            cohorts += 1
    assert cohorts > 50


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"id,day,hb\n", "header but no rows"),
        (b"1,0,11.5\n1,30,12.5\n", "name above each column"),
        (b"%PDF-1.7", "not a table"),
        (b"id,day,hb\n1,0,11\n1,5,12\n1,30,12,5\n", "row 4: there are more cells"),
        (b'id,day,hb\n1,0,11\n1,5,"12\n1,9,13\n2,0,9\n', "row 3: a quotation mark"),
        (b'id,day,hb\n1,"0,11\n1,5,12\n1,"9,13\n2,0,9\n', "row 2: a quotation mark"),
        (b"id,day,hb,hb\n1,0,11,12\n", "2 columns called 'hb'"),
    ],
)
def test_unreadable_files_say_why(tmp_path, content, message):
    (tmp_path / "file.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        check(tmp_path / "file.csv", MAPPING, scoring=True)


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MOST_BYTES", "larger than"), ("MOST_ROWS", "5 rows"), ("MOST_COLUMNS", "5 columns")],
)
def test_limits(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 5)
    CLEAN.to_parquet(tmp_path / "file.parquet")
    CLEAN.to_excel(tmp_path / "file.xlsx")
    pyreadstat.write_xport(CLEAN, tmp_path / "file.xpt")
    saved(tmp_path, CLEAN)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=message):
            describe(path)


def test_a_very_wide_file_is_refused_for_its_width(tmp_path):
    (tmp_path / "wide.csv").write_text(",".join(f"c{i}" for i in range(30_000)) + "\n1\n")
    with pytest.raises(InputError, match="more than 2,000 columns"):
        describe(tmp_path / "wide.csv")


def test_a_workbook_that_unpacks_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", 10**6)
    content = io.BytesIO()
    CLEAN.to_excel(content)
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/padding.xml", " " * 10**6)
    (tmp_path / "book.xlsx").write_bytes(content.getvalue())
    with pytest.raises(InputError, match="unpacks to more than"):
        describe(tmp_path / "book.xlsx")


def test_a_stray_cell_far_from_the_table(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "day"])
        sheet.write(100_000, 600, "x")
    with pytest.raises(InputError, match="cells in one sheet"):
        describe(tmp_path / "book.xlsx")
