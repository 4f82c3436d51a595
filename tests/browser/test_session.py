"""assets/session.js: what keeps a session alive, and what happens when the server is lost."""

from playwright.sync_api import expect
from support.browser import visit
from support.installations import PASSWORD

CALLBACKS = "**/_dash-update-component*"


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
