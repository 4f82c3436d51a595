"""An analyst validates a fit, and the sentence reaches the patient's page."""

import re

from playwright.sync_api import expect
from support import installations
from support.browser import TABLET, accessibility_faults, settle, visit
from support.installations import SMALL_MAPPING

from coxian_app.service import fits, validation
from coxian_app.service.fits import store_model
from coxian_app.store.cohorts import current_extract
from coxian_app.store.database import transaction
from coxian_core import ModelSpec, fit
from coxian_core.validation import cross_validate

SPEC = ModelSpec(("hb",), method="two-stage", phases=1)


def add_cohort(account, folder, name, seed):
    installations.small_frame(150, seed).to_csv(folder / "results.csv", index=False)
    return installations.import_file(
        account, name, folder / "results.csv", SMALL_MAPPING, simulated=True
    )


def test_a_fit_is_validated_on_its_own_cohort_and_another(analyst_page, site_store, tmp_path):
    page, data = analyst_page, installations.small_cohort(150)
    own = add_cohort(site_store.analyst, tmp_path, "North unit", seed=0)
    add_cohort(site_store.analyst, tmp_path, "<b>South</b> unit", seed=1)
    model = fit(data, SPEC)
    with transaction() as db:
        fit_id = store_model(db, current_extract(db, own), model, by="analyst").id
    verdict, results = page.locator("#report-verdict"), page.locator("#validation-results")
    landmarks, start = page.get_by_label("Landmarks"), page.get_by_role("button", name="Validate")

    visit(page, f"/fits/{fit_id}?tab=validation")
    expect(verdict).to_contain_text("have not been checked")
    expect(landmarks).to_have_value("1, 2, 3")
    publish = page.get_by_role("button", name="Publish this model")
    expect(publish).to_be_disabled()
    landmarks.fill("0,5")
    start.click()
    expect(page.get_by_role("alert")).to_contain_text("Write 0.5 for one number")
    landmarks.fill("730, 1,460")
    start.click()
    expect(page.get_by_role("alert")).to_contain_text("Landmark 1460 (years) cannot be scored")

    landmarks.fill("5e-1, 2")
    page.get_by_label("Horizon").fill("3")
    page.locator("#validation-by").click(force=True)
    page.get_by_role("option", name="sex").click()
    page.keyboard.press("Escape")
    start.click()
    page.get_by_role("tab", name="Diagnostics").click()
    expect(verdict).to_contain_text("held back from the fit, forecasts 3 years ahead")
    expect(publish).to_be_enabled()
    page.get_by_role("tab", name="Validation").click()
    scores = cross_validate(data, SPEC, [0.5, 2], 3)["average"]["scores"]
    for name, label in (("model", "This model"), ("kaplan_meier", "Kaplan–Meier")):
        row = results.get_by_role("row").filter(has_text=label).first
        expect(row).to_contain_text(f"{scores[name]['brier']['estimate']:.4f}")
    expect(results.get_by_role("figure", name="Calibration")).to_have_count(3)
    with page.expect_download() as download:
        page.get_by_role("link", name="Held-out forecasts").click()
    assert "group: sex" in download.value.path().read_text()
    with page.expect_download() as download:
        page.get_by_label("Save as CSV: Against simpler forecasts").click()
    assert "Kaplan–Meier" in download.value.path().read_text()

    page.locator("#validation-cohort").click()
    page.get_by_role("option", name="<b>South</b> unit").click()
    expect(landmarks).to_have_value("1, 2, 3")
    start.click()
    expect(results).to_contain_text("The model as it stands on <b>South</b> unit")
    page.set_viewport_size(TABLET)
    settle(page)
    assert accessibility_faults(page) == []
    assert (
        "Calibration at 0.5 years"
        in page.request.get(f"/downloads/fits/{fit_id}/report.html").text()
    )

    visit(page, f"/patient?cohort={own}&fit={fit_id}&patient=MRN-0001")
    expect(page.get_by_text("held back from the fit")).to_be_visible()


def test_every_demo_arrives_validated(site, site_store):
    made = [fit for each in site.seeded for fit in fits.of_cohort(site_store.analyst, each)]
    assert len(made) > len(site.seeded)
    for each in made:
        assert (
            "Checked on simulated patients" in validation.verdict(site_store.analyst, each.id).text
        )


def test_compare_marks_and_links_the_fits_and_remembers_the_choice(analyst_page, demo):
    page, address = analyst_page, f"/cohorts/{demo.cohort_id}/compare"
    body = page.locator("#compare-body")
    visit(page, address)
    expect(body.locator(".badge")).to_have_text("Published")
    expect(body.get_by_role("link")).to_have_count(2)
    expect(body).to_contain_text("The reference")
    assert accessibility_faults(page) == []

    page.locator("#compare-chosen").press("Backspace")
    expect(body.get_by_role("link")).to_have_count(1)
    for again in (page.url, address):
        visit(page, again)
        expect(body.get_by_role("link")).to_have_count(1)
    body.get_by_role("link").click()
    expect(page).to_have_url(re.compile(f"/fits/{demo.fit_id}"))
