"""The command line's reference runs as it stands, and names what the commands write."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd

from coxian_app.cli import main

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "command-line.md").read_text("utf-8")


def listed_under(command, header):
    """The names in the first column of that command's table with this header."""
    table = PAGE.split(f"## {command}\n")[1].split(f"| {header} |")[1].split("\n\n")[0]
    return re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE)))


def run_examples(page):
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("\\\n", "")
    for line in script.splitlines():
        program, *arguments = shlex.split(line)
        assert (program, main(arguments)) == ("coxian", 0), line


def test_the_analysts_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples((DOCS / "analyst.md").read_text("utf-8"))
    ratios = pd.read_excel("tables.xlsx", "ratios", engine="openpyxl").set_index("Difference")
    assert ratios.loc["egfr: 0.5 times as high", "Ahead (years)"].tolist() == [1, 3]
    assert "Exclusions" in Path("card.html").read_text("utf-8")


def test_the_examples_run_and_write_what_is_described(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(PAGE)
    assert Path("risks.csv").read_text().split()[0].split(",") == listed_under("predict", "Column")
    for command, name in (("fit", "model.json"), ("validate", "validation.json")):
        keys = listed_under(command, "Key")
        assert keys
        assert set(keys) <= set(json.loads(Path(name).read_text()))

    # One result each cannot carry Table 1's own fits, but the rest of the report stands.
    papers = ["--mapping", "model.json", "--method", "two-stage", "--out", "paper.json"]
    assert main(["fit", "cohort.csv", *papers]) == 0
    pd.read_csv("cohort.csv").drop_duplicates("patient_id").to_csv("one.csv", index=False)
    assert main(["report", "paper.json", "one.csv", "--out", "one.html"]) == 0
    assert "Table 1 is left out" in Path("one.html").read_text("utf-8")
