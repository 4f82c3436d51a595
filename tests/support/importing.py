"""Importing files through the dashboard."""

import re

from support.browser import settle, visit


def upload(page, results, patients=None, cohort_id=None):
    """Send the files, and stop at the form on which the columns are confirmed."""
    visit(page, f"/import?cohort={cohort_id}" if cohort_id else "/import")
    for zone, path in (("results", results), ("patients", patients)):
        if path:
            with page.expect_file_chooser() as chooser:
                page.click(f"#upload-{zone}-zone")
            chooser.value.set_files(path)
            page.locator(f"#upload-{zone}-status.notice-success").wait_for()
    page.click("#upload-continue")
    page.locator("#import-discard").wait_for()
    page.locator("#import-progress").wait_for(state="detached")
    settle(page)


def confirm_columns(page):
    page.click("#import-check")
    page.locator("#import-save").wait_for()
    settle(page)


def save(page):
    """Returns the cohort's id, on its page."""
    page.click("#import-save")
    page.locator("#cohort-totals").wait_for()
    settle(page)
    return re.search(r"/cohorts/(\w+)", page.url)[1]


def import_cohort(page, results, patients=None):
    """Upload, accept every suggestion and save. Returns the cohort's id, on its page."""
    upload(page, results, patients)
    confirm_columns(page)
    return save(page)
