"""Every file in pages/ opens cleanly on the demo, is accessible and fits a tablet."""

import re

import dash
import pytest
from support.browser import TABLET, accessibility_faults, settle, visit

from coxian_app.resources import PAGES
from coxian_app.web.errors import NO_ACCESS

QUERIES = {"/unit": "?cohort=<cohort_id>", "/patient": "?cohort=<cohort_id>&patient=<patient_id>"}
UNKNOWN = "no-such-id"


def address_of(name, demo):
    """A page's path with the demo's ids. A page about anything else is asked for a missing one."""
    [entry] = [page for key, page in dash.page_registry.items() if key.split(".")[-1] == name]
    template = entry["path_template"] or entry["path"]
    template += QUERIES.get(template, "")
    return re.sub(r"<(\w+)>", lambda slot: getattr(demo, slot[1], UNKNOWN), template)


@pytest.mark.parametrize("name", sorted(file.stem for file in PAGES.glob("[!_]*.py")))
def test_page_opens(name, demo, dashboard, page_of):
    page, address = page_of("everything"), address_of(name, demo)
    visit(page, address)

    [heading] = page.locator("h1").all_inner_texts()
    if UNKNOWN not in address:
        assert heading not in (NO_ACCESS, "This cannot be done")
        assert (heading == "Page not found") == (name == "not_found_404")
        assert page.locator(".notice-error:visible").all_inner_texts() == []
    assert accessibility_faults(page) == []

    page.set_viewport_size(TABLET)
    settle(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= TABLET["width"]
