"""The simulated kidney clinic, from its file to a collapse that the forecast follows."""

import re

from playwright.sync_api import expect
from support import importing
from support.browser import accessibility_faults, paper_text, settle, visit
from support.installations import add_account

from coxian_app.accounts import directory
from coxian_app.store.database import transaction
from coxian_core.examples.kidney import kidney_clinic


def risk(page):
    settle(page)
    return float(page.locator("[data-risk]").first.get_attribute("data-risk"))


def test_a_collapse_is_replayed_after_upload_fit_and_publish(page_of, tmp_path):
    page, table = page_of("everything"), kidney_clinic(300, seed=1)
    table.drop(columns=["haemoglobin", "proteinuria"]).to_csv(tmp_path / "clinic.csv", index=False)
    cohort_id = importing.import_cohort(page, tmp_path / "clinic.csv")
    visit(page, f"/cohorts/{cohort_id}/fit")
    page.click("#fit-start")
    page.wait_for_url(re.compile("/fits/"), timeout=120_000)
    settle(page)
    page.get_by_role("button", name="Publish this model").click(timeout=120_000)
    page.get_by_role("button", name="Publish", exact=True).click()
    expect(page.get_by_text("Published as version 1")).to_be_visible()

    # The failed graft whose eGFR fell furthest in its last ten visits.
    egfr = table.query("status == 'graft failure'").groupby("patient_id", observed=True)["egfr"]
    fall = egfr.agg(lambda values: values.iloc[-10] - values.iloc[-1] if len(values) > 25 else 0)
    visit(page, f"/patient?cohort={cohort_id}&patient={fall.idxmax()}")
    expect(page.locator("#patient-chances")).to_contain_text("Retrospective view")
    slider = page.get_by_label("Time of the forecast")
    slider.press("ArrowLeft")
    expect(page.locator("#patient-mode")).to_contain_text("as it stood")
    late = risk(page)
    for _ in range(9):
        slider.press("ArrowLeft")
    assert risk(page) < 0.1 < 0.3 < late


def test_a_newcomer_lands_on_a_rising_risk_that_prints_legibly(page_of, site, site_store):
    newcomer = add_account("first day", ["analyst"])
    with transaction() as db:
        for cohort_id in site.seeded:
            directory.grant(db, newcomer.id, cohort_id)
    page = page_of(newcomer.name)
    visit(page, "/")
    expect(page.locator("h1")).to_contain_text("Patient KTX")
    now = risk(page)
    expect(page.locator("#patient-chances")).to_contain_text("Death first")
    expect(page.locator("#patient-chances")).to_contain_text("are alive and free of graft failure")
    expect(page.locator("#patient-doubt")).to_be_empty()
    assert accessibility_faults(page) == []
    for paper in ("A4", "Letter"):
        printed = page.pdf(format=paper)
        text, smallest = paper_text(printed)
        assert re.search(r"Patient KTX\d+\. Coxian", text)  # on the last sheet too
        assert text.count("Years since the start") == 5  # two of curves, and three markers
        assert smallest >= 8
        assert len(re.findall(rb"/Type /Page\b", printed)) == 1
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    end, last = page.locator(".patient-markers .paper").first.evaluate(
        "({ layout, data }) => [layout.xaxis.range[1], data.at(-1).x.at(-1)]"
    )
    assert last < end < 1.1 * last  # the results fill their narrow figure
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.get_by_role("button", name="Previous visit").click()
    page.get_by_role("button", name="Previous visit").click()
    expect(page.locator("#patient-mode")).to_contain_text("Replay")
    assert risk(page) < now - 0.03
    visit(page, "/unit")
    page.set_viewport_size({"width": 768, "height": 1024})
    expect(page.locator("#unit-grid polyline").first).to_be_visible()
    expect(page.get_by_role("columnheader", name="proteinuria")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 768
