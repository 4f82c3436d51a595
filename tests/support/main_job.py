"""From the set-up link of a new server to a patient's forecast, in a browser."""

from playwright.sync_api import expect

from support import browser as chromium
from support import importing
from support.installations import PASSWORD, small_frame


def set_up(page, link):
    page.goto(link)
    page.get_by_label("User name").fill("administrator")
    page.get_by_label("New password").fill(PASSWORD)
    page.get_by_label("The same again").fill(PASSWORD)
    page.get_by_role("button", name="Save and sign in").click()
    chromium.settle(page)


def upload_fit_and_publish(page, folder):
    small_frame().to_csv(folder / "results.csv", index=False)
    root = page.url.rpartition("/")[0]
    chromium.visit(page, f"{root}/import")
    with page.expect_file_chooser() as chooser:
        page.click("#upload-results-zone")
    chooser.value.set_files(folder / "results.csv")
    page.click("#upload-continue")
    page.locator("#import-check").wait_for()
    chromium.settle(page)
    importing.confirm_columns(page)
    cohort_id = importing.save(page)
    chromium.visit(page, f"{root}/cohorts/{cohort_id}/fit")
    page.get_by_role("button", name="Fit").last.click()
    page.wait_for_url("**/fits/*")
    chromium.settle(page)  # the first tab pushes the button, and its question, out of sight
    page.get_by_role("button", name="Publish this model").click()
    page.get_by_role("button", name="Publish", exact=True).click()
    expect(page.get_by_text("Published as version 1")).to_be_visible()


def see_a_forecast(page):
    page.get_by_role("link", name="Patient", exact=True).click()
    expect(page.locator("h1")).to_contain_text("Patient MRN-")
    chromium.settle(page)
    assert page.locator(".js-plotly-plot .scatterlayer path").count() > 0
