"""The command line's reference runs as it stands, and names what the commands write."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd

from coxian_app.cli import main

PAGE = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text("utf-8")


def listed_under(command, header):
    """The names in the first column of that command's table with this header."""
    table = PAGE.split(f"## {command}\n")[1].split(f"| {header} |")[1].split("\n\n")[0]
    return re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE)))


def test_the_examples_run_and_write_what_is_described(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).replace("\\\n", "")
    for line in script.splitlines():
        program, *arguments = shlex.split(line)
        assert (program, main(arguments)) == ("coxian", 0), line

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
