"""The patient page and the unit list, as a clinician uses them."""

import re
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect
from support import clinic
from support.browser import TABLET, accessibility_faults, settle, visit
from support.installations import small_cohort
from support.processes import wait_for

from coxian_app.service import audit
from coxian_app.store import fits
from coxian_app.store.database import transaction
from coxian_app.verdict import KIND
from coxian_core.validation import cross_validate

UPDATE = re.compile("/_dash-update-component")
# Notes every frame in which a figure in sight names another patient than the banner.
WATCH_FRAMES = """() => {
  window.mixed = [];
  const look = () => {
    const banner = document.querySelector("h1").textContent;
    for (const title of document.querySelectorAll(".gtitle")) {
      const seen = title.checkVisibility({ visibilityProperty: true });
      if (seen && title.textContent !== banner) mixed.push([banner, title.textContent]);
    }
  };
  // A resize observer runs after the frame's other callbacks and just before its paint.
  const probe = document.body.appendChild(document.createElement("div"));
  new ResizeObserver(look).observe(probe);
  const tick = (time) => {
    probe.style.width = `${1 + (time % 97)}px`;
    requestAnimationFrame(tick);
  };
  tick(0);
}"""


@pytest.fixture
def cohort_id(site_store):
    return clinic.add_unit()


@pytest.fixture
def opened(clinician_page, cohort_id):
    def open_patient(name):
        visit(clinician_page, f"/patient?{urlencode({'cohort': cohort_id, 'patient': name})}")
        return clinician_page

    return open_patient


def press(page, name):
    page.get_by_role("button", name=name).click()


def find(page, name):
    page.locator("#patient-search").fill(name)
    page.locator("#patient-search").press("Enter")


def shows(page, name):
    expect(page.locator("h1")).to_have_text(f"Patient {name}")
    expect(page.locator(".gtitle:visible")).to_have_text([f"Patient {name}"] * 4)


def figures(page):
    """The last chance and the multiplier, once every request has been answered."""
    settle(page)
    chance = page.locator("[data-survival]").last.get_attribute("data-survival")
    multiplier = page.locator("[data-multiplier]").get_attribute("data-multiplier")
    return pytest.approx((float(chance), float(multiplier)), rel=1e-5)


def curve(page, graph, name):
    traces = page.locator(f"#patient-{graph} .js-plotly-plot").evaluate("(plot) => plot.data")
    return next(trace for trace in traces if trace["name"] == name)


def test_forecast_replay_views_and_sliders(opened):
    page = opened("falling")
    survival, multiplier = clinic.expected("falling", 2)
    assert (survival, multiplier) == figures(page)
    expect(page.locator("[data-survival]").last).to_have_text(str(round(100 * survival)))
    expect(page.locator("#patient-banner")).to_contain_text(
        "4, the latest at 1.5 years: hb 8.6 g/dL"
    )
    expect(page.locator("#patient-model")).to_contain_text("have not been checked")
    expect(page.locator("#patient-phases tbody tr")).to_have_count(3)
    assert curve(page, "survivor", "This patient")["x"][0] == 1.5

    press(page, "Previous visit")
    page.get_by_label("Time of the forecast").press("ArrowLeft")
    expect(page.locator("#patient-mode")).to_contain_text("As it stood at 0.5 years")
    assert clinic.expected("falling", 2, at=0.5) == figures(page)
    page.get_by_label("Time of the forecast").fill("1.25")
    expect(page.locator("#patient-mode")).to_contain_text("1.25 years")
    assert clinic.expected("falling", 2, at=1.25) == figures(page)
    press(page, "Back to today")

    page.get_by_text("Paper's view").click()
    expect(page.locator("#patient-caption")).to_contain_text("held at its value at 1.5 years")
    settle(page)
    held = curve(page, "survivor", "This patient")
    wanted = clinic.model().baseline.survival([multiplier * time for time in held["x"]])
    assert held["y"] == pytest.approx(wanted, rel=1e-4)
    assert curve(page, "cumulative-hazard", "Nelson–Aalen")["x"][0] == 0

    page.get_by_label("hb level").fill("0")
    page.get_by_label("hb trend").fill("0")
    expect(page.locator("#patient-drivers b").nth(0)).to_have_text("1.00×")
    expect(page.locator("#patient-drivers b").nth(1)).to_have_text("1.00×")
    expect(page.locator("#patient-mode")).to_contain_text("What if")
    assert accessibility_faults(page) == []
    page.get_by_role("button", name="Reset", exact=True).click()
    expect(page.locator("#patient-mode")).to_contain_text("Today")
    assert (survival, multiplier) == figures(page)


def test_a_model_that_failed_its_check_says_so_above_its_figures(opened, cohort_id):
    result = cross_validate(small_cohort(150), clinic.SPEC, [1.0], 2.0)
    result["average"]["scores"]["kaplan_meier"]["brier_difference"] |= {"lower": 0.1, "upper": 0.2}
    with transaction() as db:
        fits.attach(db, fits.published(db, cohort_id).fit_id, KIND, result)
    page = opened("steady")
    doubt = page.get_by_role("status").filter(has_text="less accurate than the cohort's average")
    assert doubt.bounding_box()["y"] < page.locator("#patient-chances").bounding_box()["y"]
    visit(page, f"/unit?cohort={cohort_id}")
    assert doubt.bounding_box()["y"] < page.locator("#unit-grid").bounding_box()["y"]


def test_try_save_correct_withdraw_and_add(opened):
    page = opened("steady")
    value, entries = page.get_by_label("hb (g/dL)"), page.locator("#patient-entries li")
    value.fill("<8")
    expect(page.locator("#patient-trial-note")).to_contain_text("must be a number")
    value.fill("8")
    page.get_by_label("Years since the start").fill("2")
    expect(page.locator("#patient-trial-note")).to_contain_text("Unsaved: hb 8 g/dL at 2 years")
    expect(page.locator("#patient-trial-note")).to_contain_text("not the effect of a treatment")
    assert clinic.expected("steady", 2, extra=[(2, 8)]) == figures(page)
    press(page, "Save to the record")
    expect(entries).to_contain_text(["hb 8 g/dL at 2 years"])
    expect(page.locator("#patient-outcome")).to_contain_text("Saved")
    expect(value).to_have_value("")

    press(page, "Correct hb 8")
    expect(value).to_have_value("8")
    value.fill("9")
    expect(page.locator("#patient-trial-note")).to_contain_text("Unsaved correction: hb 9")
    press(page, "Save to the record")
    expect(entries).to_contain_text(["hb 9 g/dL at 2 years"])
    assert clinic.expected("steady", 2, extra=[(2, 9)]) == figures(page)
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Withdraw hb 9")
    expect(entries).to_have_count(0)
    assert clinic.expected("steady", 2) == figures(page)

    value.fill("5")  # an unsaved result must not follow the clinician to another patient
    press(page, "Add a patient")
    form = page.get_by_role("dialog")
    for label, typed in (("Patient id", "new"), ("hb (g/dL)", "9"), ("Years since", "0.5")):
        form.get_by_label(label).fill(typed)
    press(page, "Save patient")
    expect(form).to_contain_text("The model needs 'sex'")
    assert accessibility_faults(page) == []
    form.get_by_label("sex").first.click()
    page.get_by_role("option", name="M", exact=True).click()
    press(page, "Save patient")
    shows(page, "new")
    assert clinic.brute_force([0.5], [9], "M", 0.5, 2) == figures(page)
    expect(page.locator("#patient-notices")).to_contain_text("one result")


def test_moving_between_awkward_patients(opened, site_store):
    page = opened("single")
    page.evaluate(WATCH_FRAMES)
    page.keyboard.press("ArrowRight")
    shows(page, "dead")
    assert "patient=dead" in page.url
    for name, words in (("dead", "died at 2.5 years"), ("grafted", "had a transplant at 1.2")):
        shows(page, name)
        expect(page.locator("#patient-chances")).to_contain_text("Retrospective view")
        expect(page.locator("#patient-mode")).to_contain_text(words)
        expect(page.locator("[data-survival], #patient-try:visible")).to_have_count(0)
        press(page, "Next patient")
    shows(page, "stale")
    expect(page.locator("#patient-notices")).to_contain_text(re.compile("Stale.*Outside.*hb 45"))
    expect(page.locator(".patient-chance").last).to_contain_text("Not known")
    expect(page.locator("#patient-survivor")).to_contain_text("Grey area: extrapolation")

    for name, words in (
        ("other", "never seen 'X' in 'sex'"),
        ("nobody", "no patient with that id"),
    ):
        find(page, name)
        expect(page.locator("#patient-notices")).to_contain_text(words)
        expect(page.locator(".gtitle:visible, [data-multiplier]")).to_have_count(0)
    page.locator("#patient-search").fill("=1+")
    page.get_by_role("option", name=clinic.MARKUP).click()
    shows(page, clinic.MARKUP)
    assert page.evaluate("mixed") == []

    find(page, "stale")
    shows(page, "stale")
    printed = page.pdf(format="Letter")
    assert len(re.findall(rb"/Type /Page\b", printed)) == 1
    page.emulate_media(media="print")
    expect(page.locator("h1:visible, .gtitle:visible")).to_have_text(["Patient stale"] * 3)
    footer = page.locator(".footer").evaluate("(e) => getComputedStyle(e, '::after').content")
    assert re.search(r"Printed \d+ \w+ \d{4}", footer)
    page.emulate_media(media="screen")
    settle(page)
    assert "printed patient" in audit.actions(site_store.administrator)


def test_replies_out_of_order_and_a_failed_one(opened, watch):
    page, held = opened("steady"), []
    page.evaluate(WATCH_FRAMES)
    page.route(UPDATE, lambda route: held.append(route))
    for _ in range(2):
        with page.expect_request(UPDATE):
            page.keyboard.press("ArrowRight")
    wait_for(lambda: page.wait_for_timeout(10) or len(held) == 2, seconds=10)
    held[1].continue_()
    shows(page, "single")
    with page.expect_response(UPDATE):
        held[0].continue_()
    assert clinic.expected("single", 2) == figures(page)
    shows(page, "single")
    assert page.evaluate("mixed") == []

    watch.allow("ERR_FAILED|Callback failed|Failed to fetch")
    page.route(UPDATE, lambda route: route.abort())
    page.route(re.compile("/session$"), lambda route: route.abort())
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#session-banner")).to_be_visible()
    expect(page.locator("h1:visible, .gtitle:visible, [data-survival]:visible")).to_have_count(0)


def test_the_unit_list_shows_long_ids_whole_and_marks_its_notes(clinician_page, cohort_id):
    long = "3f2a9c1e-77b0-4d5e-9a41-0c6d8e2b5f17"
    clinic.add_extract(cohort_id, clinic.cohort_of(clinic.frame().replace({"single": long})))
    page = clinician_page
    page.set_viewport_size(TABLET)
    visit(page, f"/unit?cohort={cohort_id}")
    link = page.locator(".unit-noted").get_by_role("link", name=long)
    expect(link).to_be_in_viewport(ratio=1)
    expect(page.locator(".unit-noted", has_text="steady")).to_have_count(0)


def test_unit_list_sorts_filters_exports_and_opens(clinician_page, cohort_id):
    page = clinician_page
    visit(page, f"/unit?cohort={cohort_id}")
    names = page.locator("#unit-grid .link")
    expect(names.first).to_have_text("falling")
    risk = 1 - clinic.expected("falling", 0.5)[0]
    expect(page.locator(".unit-risk").first).to_have_text(f"{risk:.0%}")
    page.get_by_label("Risk within").first.click()
    page.get_by_role("option", name="2 years").click()
    expect(page.locator(".unit-risk").first).to_have_text(
        f"{1 - clinic.expected('falling', 2)[0]:.0%}"
    )
    page.get_by_label("Patient id").fill("ST")
    expect(names).to_have_text(["steady", "stale"])
    page.get_by_role("columnheader", name="Age of latest result").click()
    expect(names).to_have_text(["stale", "steady"])
    with page.expect_download() as download:
        press(page, "Export")
    assert list(pd.read_csv(download.value.path())["id"]) == ["stale", "steady"]
    page.get_by_label("Show").first.click()
    page.get_by_role("option", name="Latest result is stale").click()
    expect(names).to_have_text(["stale"])
    page.locator("#unit-grid .ag-cell[col-id=age]").click()
    shows(page, "stale")
    page.go_back()
    expect(page.locator("#unit-matching")).to_contain_text("within 2 years")
    expect(names).to_have_text(["stale"])
