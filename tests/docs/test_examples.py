"""The Python examples in the docs run as they stand."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_python_reference_runs(capsys):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    exec("\n".join(blocks), {})
    assert "SIM" in capsys.readouterr().out
