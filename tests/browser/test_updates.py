"""Three months of a unit's updates, with one bad file among them."""

import pytest
from playwright.sync_api import expect
from support import importing
from support.browser import accessibility_faults, settle, visit
from support.files import saved
from support.monthly import DEC, NOV, OCT, SEP, Unit, open_unit, sent

from coxian_app.service import feeds

UNIT = Unit(400, change=6, changes=SEP)


@pytest.fixture
def renal(site_store):
    return open_unit(UNIT.table(SEP), "Monthly unit")


def assert_holds(page, day):
    data = UNIT.cohort(day)
    totals = [f"{count:,}" for count in (len(data), data.event.sum(), len(data.times))]
    for place, total in enumerate(totals):
        expect(page.locator("#cohort-totals .stat-value").nth(place)).to_have_text(total)


def test_three_months_with_a_bad_file(renal, analyst_page, tmp_path):
    page = analyst_page
    importing.upload(page, saved(tmp_path, UNIT.table(OCT)), cohort_id=renal)
    importing.confirm_columns(page)
    expect(page.locator("#update-changes")).to_contain_text("The published model 'Monthly' gives")
    importing.save(page)
    assert_holds(page, OCT)

    # In November the scheduler is given that month's rows alone.
    assert feeds.send(feeds.SCHEDULER, renal, sent(UNIT.table(NOV, since=OCT))).waits
    visit(page, f"/cohorts/{renal}")
    assert_holds(page, OCT)
    page.get_by_role("link", name="Review").click()
    importing.confirm_columns(page)
    expect(page.locator("#import-save")).to_be_disabled()
    assert accessibility_faults(page) == []
    page.get_by_label("New rows: add them").click()
    expect(page.locator("#import-save")).to_be_enabled()
    importing.save(page)
    assert_holds(page, NOV)

    # In December an old file is saved over the stops, and then taken back.
    importing.upload(page, saved(tmp_path, UNIT.table(SEP)), cohort_id=renal)
    importing.confirm_columns(page)
    expect(page.locator("#update-changes")).to_contain_text("A recorded event is undone")
    page.get_by_role("button", name="Save anyway").click()
    page.get_by_role("button", name="Save despite these").click()
    assert_holds(page, SEP)
    page.get_by_role("button", name="Restore extract 3").click()
    assert_holds(page, NOV)
    assert feeds.send(feeds.SCHEDULER, renal, sent(UNIT.table(DEC))).state == "saved"
    visit(page, f"/cohorts/{renal}")
    assert_holds(page, DEC)

    expect(page.get_by_text("so its risks are too low").first).to_be_visible()
    assert accessibility_faults(page) == []
    page.get_by_role("button", name="Refit with the same choices").click()
    page.wait_for_url("**/fits/*")
    settle(page)


def test_an_administrator_issues_and_revokes_a_token(site, demo, administrator_page):
    page = administrator_page
    visit(page, "/admin/tokens")
    page.get_by_label("What will use it").fill("Record system")
    for field, keys in (("owner", "clinician"), ("cohort", "")):
        page.locator(f"#token-{field}").click()
        page.get_by_role("option", name=keys).last.click()
    page.click("#token-issue")
    secret = page.locator("#token-secret").inner_text()
    page.click("#token-issue")
    expect(page.get_by_text("already has a token called 'Record system'")).to_be_visible()
    expect(page.locator("#token-secret")).to_have_text(secret)
    header = {"Authorization": f"Bearer {secret}"}
    assert accessibility_faults(page) == []
    assert page.request.get(f"{site.url}/api/v1/cohorts", headers=header).status == 200
    page.get_by_role("button", name="Revoke Record system").click()
    page.get_by_role("button", name="Revoke the token").click()
    expect(page.get_by_text("No tokens")).to_be_visible()
    assert page.request.get(f"{site.url}/api/v1/cohorts", headers=header).status == 401
