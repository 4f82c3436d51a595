"""assets/session.js: what keeps a session alive, and what happens when the server is lost."""

import secrets

import pytest
from playwright.sync_api import expect
from support.browser import settle, visit
from support.installations import PASSWORD, add_account
from support.stored import add_fitted_cohort

from coxian_app.accounts import sessions
from coxian_app.service import erasure, people
from coxian_app.store.database import transaction

CALLBACKS = "**/_dash-update-component*"


@pytest.fixture
def ward(site_store, page_of):
    """A new clinician's tab, open on a patient of a new cohort, with a clock to wind on."""
    name = f"ward-{secrets.token_hex(3)}"
    clinician = add_account(name, ["clinician"])
    cohort_id, _ = add_fitted_cohort(site_store.analyst, name)
    page = page_of(name)
    page.clock.install()
    visit(page, f"/patient?cohort={cohort_id}&patient=MRN-0003")
    expect(page.locator("h1")).to_contain_text("MRN-0003")
    return page, clinician, cohort_id


def assert_emptied(page):
    expect(page.locator("h1")).to_have_text("The page was closed")
    assert "MRN-" not in page.content() + page.url + page.title()


def test_a_withdrawn_cohort_cannot_be_printed(ward, site_store, watch):
    page, clinician, _ = ward
    watch.allow("status of 403")
    page.route(
        "**/session", lambda r: r.abort() if r.request.resource_type == "fetch" else r.continue_()
    )
    watch.allow("ERR_FAILED")  # only the print may ask
    people.change(site_store.administrator, clinician.id, ["clinician"], [], disabled=False)
    assert page.evaluate("dispatchEvent(new Event('beforeprint')) && document.body.innerText") == ""
    assert_emptied(page)


def test_a_withdrawn_cohort_leaves_the_screen(ward, site_store):
    page, clinician, _ = ward
    people.change(site_store.administrator, clinician.id, ["clinician"], [], disabled=False)
    page.clock.run_for(5000)
    assert_emptied(page)


def test_an_erased_patient_leaves_the_screen_and_another_stays(ward, site_store):
    page, _, cohort_id = ward
    page.evaluate("window.undisturbed = true")
    with page.expect_response(lambda reply: "x-shown" in reply.request.headers):
        erasure.erase_patient(site_store.analyst, cohort_id, "MRN-0004")
        page.clock.run_for(5000)
    assert page.evaluate("window.undisturbed && document.body.innerText.includes('MRN-0003')")
    erasure.erase_patient(site_store.analyst, cohort_id, "MRN-0003")
    page.clock.run_for(5000)
    assert_emptied(page)


def test_an_erased_id_leaves_an_open_audit_trail(ward, site_store, page_of):
    page, cohort_id = page_of("administrator"), ward[2]
    page.clock.install()
    visit(page, "/admin/audit")
    own = page.get_by_role("row").filter(has_text=ward[1].name)
    expect(own.filter(has_text="MRN-0003")).not_to_have_count(0)
    erasure.erase_patient(site_store.analyst, cohort_id, "MRN-0003")
    with page.expect_navigation():
        page.clock.run_for(5000)
    expect(own.filter(has_text="erased patient")).to_have_count(1)
    expect(own.filter(has_text="MRN-0003")).to_have_count(0)


def test_signing_in_after_a_time_out_returns_to_the_patient(ward, watch):
    page, clinician, _ = ward
    watch.allow("status of 401")
    with transaction() as db:
        sessions.end_all(db, clinician.id)
    page.clock.run_for(5000)
    for password in ("a slip of the hand", PASSWORD):
        page.get_by_label("User name").fill(clinician.name)
        page.get_by_label("Password").fill(password)
        assert "MRN-" not in page.content() + page.url
        with page.expect_navigation():
            page.get_by_role("button", name="Sign in").click()
    settle(page)
    expect(page.locator("h1")).to_contain_text("MRN-0003")


def test_only_an_action_is_reported_as_activity(administrator_page):
    page = administrator_page
    page.clock.install()
    with page.expect_response("**/session"):
        visit(page, "/admin/people")
    with page.expect_response("**/session") as idle:
        page.clock.fast_forward(11_000)
    with page.expect_response(
        lambda reply: reply.url.endswith("/session") and reply.request.method == "POST"
    ):
        page.locator("h1").click()
    assert idle.value.request.method == "GET"


def test_a_lost_update_hides_the_page_until_the_server_is_back(administrator_page, watch):
    page = administrator_page
    watch.allow("ERR_FAILED|Callback failed|Failed to fetch")
    visit(page, "/admin/people")
    for address in (CALLBACKS, "**/session"):
        page.route(address, lambda route: route.abort())
    page.get_by_role("link", name="Audit trail").click()
    expect(page.get_by_text("The server did not answer")).to_be_visible()
    expect(page.get_by_text("Add a person")).to_be_hidden()
    page.unroute_all()
    expect(page.locator("h1")).to_have_text("Audit trail")


def test_signing_out_works_after_a_sign_in_in_another_tab(administrator_page):
    page = administrator_page
    visit(page, "/admin/people")
    [token] = [each["value"] for each in page.context.cookies() if each["name"] == "coxian_csrf"]
    form = {"name": "administrator", "password": PASSWORD, "csrf_token": token}
    page.context.request.post("/sign-in", form=form)  # and on to a page, which brings a new token
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("You have signed out")).to_be_visible()
