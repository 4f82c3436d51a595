"""The unit list, as a clinician uses it."""

import pandas as pd
import pytest
from playwright.sync_api import expect
from support import clinic
from support.browser import TABLET, accessibility_faults, paper_text, settle, visit

from coxian_app.service import audit, unit


@pytest.fixture
def cohort_id(site_store):
    return clinic.add_unit()


def exported(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    return list(pd.read_csv(download.value.path())["id"])


def test_long_ids_are_whole_and_notes_in_sight_on_a_tablet(clinician_page, cohort_id):
    long = "3f2a9c1e-77b0-4d5e-9a41-0c6d8e2b5f17"
    clinic.add_extract(cohort_id, clinic.cohort_of(clinic.frame().replace({"single": long})))
    page = clinician_page
    page.set_viewport_size(TABLET)
    visit(page, f"/unit?cohort={cohort_id}")
    expect(page.locator(".unit-noted", has_text=long)).to_contain_text("One result")
    expect(page.locator(".unit-noted", has_text="steady")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= TABLET["width"]
    assert accessibility_faults(page) == []


def test_filters_select_what_is_listed_exported_and_printed(clinician_page, cohort_id, site_store):
    page = clinician_page
    visit(page, f"/unit?cohort={cohort_id}")
    names, risk = page.locator("#unit-grid .link"), page.locator(".unit-risk").first
    expect(names.first).to_have_text("falling")
    expect(risk).to_have_text(f"{1 - clinic.expected('falling', 0.5)[0]:.0%}")
    text, smallest = paper_text(page.pdf(format="A4"))
    everyone = unit.page(site_store.clinician, cohort_id).rows["id"]
    assert len(everyone) > 40
    assert [name for name in everyone if name not in text] == []
    assert "8.6" in text
    assert smallest >= 8

    page.get_by_label("Risk within").select_option(label="2 years")
    expect(risk).to_have_text(f"{1 - clinic.expected('falling', 2)[0]:.0%}")
    page.get_by_label("Patient id").fill("ST")
    expect(names).to_have_text(["steady", "stale"])
    assert exported(page) == ["steady", "stale"]
    page.get_by_label("Show").select_option(label="Overdue for a result")
    expect(names).to_have_text(["stale"])
    page.locator("#unit-grid td").last.click()
    expect(page.locator("h1")).to_have_text("Patient stale")
    page.get_by_role("link", name="Unit").click()
    expect(page.locator("#unit-matching")).to_contain_text("within 2 years")
    expect(names).to_have_text(["stale"])
    assert "printed unit list" in audit.actions(site_store.administrator)


def test_the_list_is_followed_and_found_again_by_keyboard(clinician_page, cohort_id):
    page = clinician_page
    visit(page, f"/unit?cohort={cohort_id}")
    names = page.locator("#unit-grid .link")
    page.get_by_role("button", name="Age of latest result").press("Enter")
    expect(names.first).to_have_text("stale")
    order = names.all_text_contents()
    names.nth(38).focus()
    page.keyboard.press("ArrowDown")
    scrolled = page.evaluate("scrollY")
    assert scrolled > 500
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(f"Patient {order[39]}")
    settle(page)
    page.keyboard.press("ArrowRight")
    expect(page.locator("h1")).to_have_text(f"Patient {order[40]}")
    expect(page.get_by_role("button", name=f"41 of {len(order)} in the list")).to_be_visible()
    page.go_back()
    expect(names).to_have_text(order)
    expect(names.nth(39)).to_be_focused()
    assert page.evaluate("scrollY") == scrolled
    assert exported(page) == order
