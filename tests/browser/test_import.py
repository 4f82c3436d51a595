"""Importing in the browser."""

import json

import pandas as pd
from playwright.sync_api import expect
from support import importing
from support.browser import accessibility_faults, settle
from support.files import clean_table, edited, saved, two_tables

from coxian_app.service.imports import SMALL_BYTES

CLEAN = clean_table()


def totals(page):
    return page.locator("#cohort-totals .stat-value").all_inner_texts()[:3]


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_role("link", name=label).click()
    return download.value.path()


def test_two_large_tables_are_checked_again_by_the_worker(analyst_page, tmp_path):
    results, patients = two_tables(clean_table(32_000))  # large enough to need the worker
    results = edited(results, (5, "hb", "<8"))
    paths = saved(tmp_path, results), saved(tmp_path, patients, "patients.csv")
    assert sum(path.stat().st_size for path in paths) > SMALL_BYTES
    importing.upload(analyst_page, *paths)
    importing.confirm_columns(analyst_page)
    analyst_page.get_by_label("Use the limit").click()
    expect(analyst_page.locator("#import-save")).to_be_enabled()
    expect(analyst_page.get_by_label("Use the limit")).to_be_focused()
    importing.save(analyst_page)
    assert totals(analyst_page) == ["32,000", "16,000", "128,000"]


def test_choices_and_rules_are_kept_for_the_next_extract(analyst_page, tmp_path):
    page, markup = analyst_page, "<b>gone.</b>"
    table = CLEAN.assign(status=CLEAN["status"].map({0: "here", 1: markup}))
    importing.upload(page, saved(tmp_path, edited(table[:200], (5, "hb", "<8")), sep=";"))
    assert accessibility_faults(page) == []
    page.click("#import-check")
    expect(page.locator("#import-problem")).to_contain_text("Say what status")
    page.get_by_role("row", name="here").get_by_text("Censored").click()
    page.get_by_role("row", name=markup).get_by_text("Event", exact=True).click()
    page.get_by_label("Unit of hb").fill("g/dL")
    importing.confirm_columns(page)
    page.click("#import-back")
    expect(page.get_by_label("Unit of hb")).to_have_value("g/dL")
    importing.confirm_columns(page)

    expect(page.locator("#import-findings")).to_contain_text("row 7, column 'hb' has '<8'")
    expect(page.locator("#import-save")).to_be_disabled()
    assert pd.read_csv(downloaded(page, "Problem rows"))["row"].tolist()[0] == 7
    page.get_by_label("Treat it as missing").click()
    expect(page.locator("#import-save")).to_be_enabled()
    page.reload()
    settle(page)
    cohort_id = importing.save(page)
    assert totals(page) == ["50", "25", "199"]
    mapping = json.loads(downloaded(page, "Mapping").read_text())
    assert (mapping["rules"], mapping["marker_units"]) == ({"text:hb": "blank"}, {"hb": "g/dL"})

    importing.upload(page, saved(tmp_path, edited(table, (5, "hb", "<8"))), cohort_id=cohort_id)
    importing.confirm_columns(page)
    assert importing.save(page) == cohort_id
    assert totals(page) == ["80", "40", "319"]


def test_a_file_that_is_no_table_is_explained_and_can_be_discarded(analyst_page, tmp_path):
    (tmp_path / "letter.pdf").write_bytes(b"%PDF-1.7")
    importing.upload(analyst_page, tmp_path / "letter.pdf")
    expect(analyst_page.get_by_role("alert")).to_contain_text("letter.pdf is not a table")
    analyst_page.click("#import-discard")
    expect(analyst_page.locator("h1")).to_have_text("Cohorts")


def test_choices_keep_their_place_and_focus(analyst_page, tmp_path):
    page, survivors = analyst_page, CLEAN["futime"].where(CLEAN["status"] == 1)
    table = edited(CLEAN.assign(futime=survivors), (1, "hb", "<8"), (9, "hb", 9999))
    importing.upload(page, saved(tmp_path, table))
    importing.confirm_columns(page)
    assert accessibility_faults(page) == []
    rules = page.get_by_role("radiogroup")
    before = [rule.inner_text().splitlines()[0] for rule in rules.all()]
    page.get_by_label("Treat it as missing").click()
    page.get_by_label("Treat them as missing").click()  # before the first has been answered
    expect(page.get_by_text("Needs a decision")).to_have_count(1)
    expect(page.get_by_label("Treat them as missing")).to_be_focused()
    assert [rule.inner_text().splitlines()[0] for rule in rules.all()] == before
    page.get_by_label("Follow them to the closing date").click()
    page.get_by_label("Closing date, as").fill("1500")
    page.keyboard.press("Enter")
    expect(page.locator("#import-flow")).to_contain_text("318 rows · 80 patients · 40 events")
    importing.save(page)
    page.get_by_label("Name of the cohort").fill("Satellite unit")
    page.get_by_role("button", name="Rename the cohort").click()
    expect(page.locator("h1")).to_have_text("Satellite unit")


def test_a_wrong_patients_file_is_removed_and_the_name_stays(analyst_page, tmp_path):
    page = analyst_page
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        CLEAN.to_excel(book, sheet_name="All", index=False)
        CLEAN[:200].to_excel(book, sheet_name="Some", index=False)
    importing.upload(page, tmp_path / "book.xlsx", saved(tmp_path, two_tables(CLEAN[:8])[1]))
    page.get_by_label("Name of the cohort").fill("Ward 7")
    page.get_by_role("button", name="Remove the patients file").click()
    expect(page.locator("h1")).to_have_text("Import Ward 7")
    page.get_by_label("Name of the cohort").fill("Ward 8")
    page.click("#import-sheet")
    page.get_by_role("option", name="Some").click()
    expect(page.locator("h1")).to_have_text("Import Ward 8")
    importing.confirm_columns(page)
    page.get_by_label("Read only the chosen sheet").check()
    importing.save(page)
    assert totals(page) == ["50", "25", "200"]
