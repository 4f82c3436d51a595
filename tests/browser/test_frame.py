"""The frame around the pages, and the checks that every browser test relies on."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from support.browser import Watch, accessibility_faults, visit
from support.installations import add_cohort, small_cohort


@pytest.mark.parametrize(
    ("name", "sections", "start"),
    [
        ("clinician", ["Unit", "Patient"], "/unit"),
        ("analyst", ["Cohorts", "Unit", "Patient"], "/cohorts"),
        ("administrator", ["People", "Audit trail"], "/admin/people"),
    ],
)
def test_navigation_follows_the_role(page_of, site_store, name, sections, start):
    add_cohort(small_cohort())  # with only demos, they would start on a patient
    page = page_of(name)
    visit(page, "/")
    assert urlsplit(page.url).path == start
    expect(page.get_by_role("navigation", name="Main").get_by_role("link")).to_have_text(sections)
    expect(page.locator(".account-name")).to_have_text(name)


def test_an_unknown_address_leads_to_the_start_and_back(administrator_page):
    page = administrator_page
    visit(page, "/no/such/page")
    page.get_by_role("link", name="Go to the start page").click()
    expect(page.locator("h1")).to_have_text("People")
    page.go_back()
    expect(page.locator("h1")).to_have_text("Page not found")


def test_current_section_is_marked_and_signing_out_works(administrator_page):
    page = administrator_page
    visit(page, "/admin/people")
    expect(page.locator("[aria-current=page]")).to_have_text("People")
    page.get_by_role("link", name="Audit trail").click()
    expect(page.locator("[aria-current=page]")).to_have_text("Audit trail")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert accessibility_faults(page) == []


def test_the_checks_notice_what_they_are_for(browser):
    watching = Watch()
    with browser.new_context() as context:
        page = context.new_page()
        watching.add(page)
        page.route("**/*", lambda request: request.fulfill(body=""))  # answered inside the browser
        page.set_content(
            "<script>console.error('logged'); throw new Error('thrown')</script>"
            "<img src='http://elsewhere.invalid/picture.png'>"
        )
        assert any("alternative text" in fault for fault in accessibility_faults(page))
    kinds = sorted(problem.split(":")[0] for problem in watching.problems())
    assert kinds == ["Console", "Request to another host", "Uncaught"]
