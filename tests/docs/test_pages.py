"""The docs' links lead somewhere, and their limits are the code's."""

import re
from pathlib import Path

import pytest

from coxian_app.importing import limits
from coxian_core import bootstrap
from coxian_core.data import design, spec

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize(
    "row",
    [
        f"| {limits.MOST_BYTES // 10**6} MB |",
        f"| Rows | {limits.MOST_ROWS:,} |",
        f"| Columns | {limits.MOST_COLUMNS:,} |",
        f"| Cells | {limits.MOST_CELLS:,}, or {limits.MOST_SHEET_CELLS:,} in",
        f"| Markers | {spec.MOST_MARKERS} in the rolling method, {spec.MOST_JOINED_MARKERS} in",
        f"| Levels of a category | {design.MOST_LEVELS} |",
        f"| Phases | 1 to {spec.MOST_PHASES},",
        f"| Bootstrap replicates | 2 to {bootstrap.MOST_REPLICATES:,} |",
    ],
)
def test_a_stated_limit_is_the_one_enforced(row):
    assert row in (ROOT / "docs" / "limits.md").read_text("utf-8")
