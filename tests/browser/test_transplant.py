"""A waiting list goes from an uploaded file to a patient's forecast."""

import re

import pytest
from playwright.sync_api import expect
from support.browser import TABLET, accessibility_faults, paper_text, settle, visit
from support.importing import import_cohort

from coxian_app.service import fits
from coxian_core import Cohort, forecast
from coxian_core.transplant.outlook import waiting
from coxian_core.transplant.simulate import liver_waiting_list


def test_a_waiting_list_from_upload_to_forecast(page_of, site_store, tmp_path):
    page, table = page_of("everything"), liver_waiting_list(200, seed=3)
    table.to_csv(tmp_path / "list.csv", index=False)
    people = table.groupby("patient_id", observed=True).last()
    transplanted = people["transplant_month"].notna()
    cohort_id = import_cohort(page, tmp_path / "list.csv")

    visit(page, f"/cohorts/{cohort_id}/fit")
    page.get_by_text("More choices").click()
    page.locator("input[type=radio][value=transplant]").check()
    page.click("#fit-start")
    page.wait_for_url(re.compile("/fits/"), timeout=120_000)
    fit_id = re.search(r"/fits/(\w+)", page.url)[1]
    verdict = page.locator("#report-verdict")
    expect(verdict).to_contain_text(f"A waiting list with {transplanted.sum()} transplants")
    page.get_by_role("tab", name="Marker and frailty").click()
    expect(page.get_by_role("cell", name="Jump at transplant (β3)")).to_be_visible()
    expect(page.get_by_role("cell", name="Separate fits, 1 phase")).to_be_visible()
    page.get_by_role("tab", name="Waiting list").click()
    expect(page.get_by_role("row", name="Patients")).to_contain_text(f"{transplanted.sum()} (")
    expect(page.get_by_text("Figure 3.1c. Transplanted")).to_be_visible()

    alive = people[~transplanted & (people["status"] == "alive")]
    name, today = alive["follow_up_months"].idxmin(), alive["follow_up_months"].min()
    model = fits.get(site_store.everything, fit_id).model
    rows = table[table["patient_id"] == name]
    patient = Cohort.from_frame(
        rows, id="patient_id", time="month", markers=["bilirubin"], time_unit="months"
    )
    visit(page, f"/patient?cohort={cohort_id}&fit={fit_id}&patient={name}")
    expect(page.locator("h1")).to_contain_text(name)
    shown = [float(t.get_attribute("data-survival")) for t in page.locator("[data-survival]").all()]
    expected = forecast(model, patient, today, [12]).survival[0, 0]
    assert pytest.approx(expected, rel=1e-6) in shown

    year = page.locator("#waiting-fates").get_by_role("row", name="1 year")
    page.get_by_label("Transplant offers a year").fill("2")
    expect(page.locator("#waiting-fates")).to_contain_text("a rate of 2 a year")
    fates = waiting(model, patient, today, [12], 2 / 12)
    expect(year).to_contain_text(f"{fates.transplanted[0]:.0%}")
    expect(page.locator("#waiting-paths")).to_contain_text("After a transplant")
    page.get_by_label("Transplant in (months from now)").fill("110")
    expect(page.locator("#patient-waiting")).to_contain_text("no path for a transplant that late")
    page.get_by_label("Transplant in (months from now)").fill("3")
    page.locator("#patient-trial").get_by_label("bilirubin").fill("7")
    expect(page.locator("#patient-mode")).to_contain_text("Unsaved result")
    settle(page)
    text, smallest = paper_text(page.pdf())
    assert all(part in text for part in ("a rate of 2 a year", "After a transplant", "bilirubin 7"))
    assert smallest >= 8
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Next patient").click()
    expect(page.get_by_label("Transplant offers a year")).not_to_have_value("2")
    page.set_viewport_size(TABLET)
    settle(page)
    assert not accessibility_faults(page)

    visit(page, f"/patient?cohort={cohort_id}&fit={fit_id}&patient={transplanted.idxmax()}")
    expect(page.locator("#patient-waiting")).to_contain_text("Frailty")
    expect(page.locator("[data-survival], #waiting-fates")).to_have_count(0)
