import csv
import io
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from coxian_app import spreadsheet
from coxian_core.errors import InputError

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1+1", "\t=1+1"]


def csv_rows(table):
    return list(csv.reader(io.StringIO(spreadsheet.to_csv(table).decode(), newline="")))


def workbook(tables):
    return openpyxl.load_workbook(io.BytesIO(spreadsheet.to_xlsx(tables)))


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_csv_disarms_formulas_in_cells_and_headings(dtype):
    table = pd.DataFrame({"=id": pd.Series(FORMULAS, dtype=dtype)})
    assert csv_rows(table) == [[f"'{text}"] for text in ["=id", *FORMULAS]]
    assert table["=id"].tolist() == FORMULAS


def test_csv_keeps_everything_else_as_it_is():
    table = pd.DataFrame({"id": ["007", "-5", "é, b", None], "x": [-0.1 - 0.2, 1e-300, np.nan, 2]})
    assert csv_rows(table)[1:] == [
        ["007", "-0.30000000000000004"],
        ["-5", "1e-300"],
        ["é, b", ""],
        ["", "2.0"],
    ]


def test_csv_keeps_whole_numbers_whole_in_a_column_with_gaps():
    table = pd.DataFrame({"id": ["a", "b"], "n": pd.Series([2**53 + 1, None], dtype=object)})
    assert csv_rows(table)[1:] == [["a", "9007199254740993"], ["b", ""]]


def test_a_carriage_return_starts_no_row():
    assert csv_rows(pd.DataFrame({"id": ["a\r=1+1"]})) == [["id"], ["a\n=1+1"]]


def test_xlsx_text_stays_text():
    texts = ["007", "{=1+1}", "mailto:a", "<r><t>a</t></r>", "<r>", *FORMULAS]
    cells = workbook({"Risks": pd.DataFrame({"=id": texts})})["Risks"]["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(t, "s") for t in ["=id", *texts]]


def test_xlsx_keeps_other_types():
    row = {"n": 3, "x": -0.25, "gap": np.nan, "far": np.inf, "b": True, "on": datetime(2026, 3, 4)}
    cells = workbook({"Risks": pd.DataFrame([row])})["Risks"][2]
    assert [cell.value for cell in cells] == [3, -0.25, None, "inf", True, datetime(2026, 3, 4)]


def test_sheet_names_are_made_legal_and_distinct():
    tables = dict.fromkeys(["Hb [g/dL]", "x" * 40, "X" * 41], pd.DataFrame({"a": [1]}))
    assert workbook(tables).sheetnames == ["Hb  g dL", "x" * 31, "X" * 27 + " 2"]


@pytest.mark.parametrize("cells", [np.zeros(1_048_576), ["x" * 32_768]])
def test_what_excel_would_cut_short_is_refused(cells):
    with pytest.raises(InputError, match="as CSV"):
        spreadsheet.to_xlsx({"Risks": pd.DataFrame({"a": cells})})
