"""The Python examples in the docs run as they stand."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_python_reference_runs(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    exec("\n".join(blocks), {})
    printed = capsys.readouterr().out
    assert "SIM" in printed
    assert "KTX022" in printed  # whose latest eGFR is 11
    assert "Calibration" in (tmp_path / "report.html").read_text("utf-8")
