"""The fit form and a fit's report, in the browser."""

import json
import re
from xml.etree import ElementTree

import pandas as pd
import pytest
from playwright.sync_api import expect
from support import installations
from support.browser import TABLET, accessibility_faults, settle, visit
from support.public_data import pbcseq

from coxian_app.importing import Mapping
from coxian_app.service import fits, jobs
from coxian_core import ModelSpec
from coxian_core.simulate import simulate

TABS = {
    "Survival": "Figure 6",
    "Marker": "Table 2",
    "Phases": "Figure 1",
    "Effects": "Ratios of the risks and hazards",
    "Example patient": "Figure 5",
    "Cohort": "The cohort, by outcome",
    "Model card": "Purpose",
    "Bootstrap": "Bootstrap over patients",
    "Diagnostics": "Cox–Snell residuals",
    "Validation": "Check the forecasts",
    "Export": "The command that repeats this fit",
}


@pytest.fixture
def cohort_id(site_store):
    return installations.add_cohort(simulate(150, 2).cohort, "To be fitted")


def open_tab(page, title):
    page.get_by_role("tab", name=title).click()
    expect(page.get_by_role("heading", name=TABS[title]).first).to_be_visible()
    settle(page)


def saved(page, label):
    with page.expect_download() as download:
        page.get_by_role("link", name=label).or_(page.get_by_role("button", name=label)).click()
    return download.value.path()


def choose(page, field, option):
    page.click(field)
    page.get_by_role("option", name=option, exact=True).click()
    page.keyboard.press("Escape")


def test_every_tab_opens_and_the_files_hold_what_it_shows(analyst_page, demo, tmp_path, watch):
    page = analyst_page
    page.set_viewport_size(TABLET)
    visit(page, f"/fits/{demo.fit_id}")
    expect(page.locator("#report-verdict")).to_contain_text("The fit converged")
    for title in TABS:
        open_tab(page, title)
        assert page.locator(".notice-error").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= TABLET["width"]
    assert accessibility_faults(page) == []

    model = json.loads(saved(page, "Model (JSON)").read_text())
    book = pd.read_excel(saved(page, "All tables (Excel)"), None, engine="openpyxl")
    events = pd.read_csv(saved(page, "Each event's phase"))
    sheet = saved(page, "Model card (HTML)").rename(tmp_path / "card.html")
    report = saved(page, "Report (HTML)").rename(tmp_path / "report.html")
    assert book["effects"]["Estimate α"].tolist() == pytest.approx(model["survival"]["alpha"])
    assert len(events) == model["events"] == book["split-of-events"]["Events in the group"].sum()
    assert events.filter(like="probability").sum(axis=1).tolist() == pytest.approx(
        [1] * len(events)
    )

    open_tab(page, "Phases")
    table = pd.read_csv(saved(page, "Save as CSV: Table 3. Number"))
    assert table["AIC"].tolist() == pytest.approx([each["aic"] for each in model["candidates"]])
    expect(page.get_by_role("row", name="in use").first).to_contain_text(
        f"{table['AIC'].min():,.2f}"
    )
    drawing = ElementTree.parse(saved(page, "Save as SVG: Figure 1")).getroot()
    assert {"Phase 1", "Simulated data"} <= set(drawing.itertext())
    page.locator(".js-plotly-plot").first.hover()
    with page.expect_download() as by_camera:
        page.get_by_role("button", name="Download plot").first.click()
    assert "Simulated data" in by_camera.value.path().read_text()
    assert saved(page, "Save as PNG: Figure 1").read_bytes().startswith(b"\x89PNG")

    watch.allow(re.escape(sheet.as_uri()))
    page.goto(sheet.as_uri())
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1

    requests = []
    watch.allow(re.escape(report.as_uri()))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert page.locator(".figure:has(.main-svg)").count() == page.locator(".figure").count() > 9
    expect(page.locator(".badge")).to_have_text("Simulated data")
    assert page.locator(".figure").filter(has_not_text="Simulated data").count() == 0
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]


def test_a_click_on_figure_3_opens_that_patient_and_back_returns(analyst_page, demo):
    page = analyst_page
    visit(page, f"/fits/{demo.fit_id}")
    open_tab(page, "Marker")
    plot = page.locator(".js-plotly-plot").first
    trace = plot.evaluate("plot => plot.data[0]")
    lowest = trace["x"].index(min(trace["x"]))
    plot.scroll_into_view_if_needed()
    plot.locator(".scatterlayer .trace").first.locator(".point").nth(lowest).click(force=True)
    expect(page.locator("h1")).to_have_text(f"Patient {trace['customdata'][lowest]}")
    page.go_back()
    expect(page.get_by_role("heading", name="Table 1")).to_be_visible()


def test_the_forms_choices_reach_the_fit_and_its_later_work(analyst_page, site_store, cohort_id):
    page = analyst_page
    visit(page, f"/cohorts/{cohort_id}/fit")
    page.get_by_text("More choices").click()
    expect(page.get_by_label("Rolling")).to_be_checked()
    expect(page.get_by_label("Current value")).to_be_hidden()
    page.get_by_label("Two-stage").check()
    choose(page, "#fit-covariates", "iron")
    choose(page, "#fit-risk-covariates", "age")
    choose(page, "[placeholder='The commonest']:visible", "Venofer")
    choose(page, "#fit-max-phases", "2")
    page.get_by_label("Current value").check()
    page.click("#fit-start")
    expect(page.get_by_role("alert")).to_contain_text("changes between visits")
    page.reload()  # the choices and the message are still there
    expect(page.get_by_role("alert")).to_contain_text("changes between visits")
    page.get_by_label("Level, trend and a shared drift").check()
    page.click("#fit-start")
    page.wait_for_url("**/fits/*")
    [fit] = fits.of_cohort(site_store.analyst, cohort_id)
    spec = fit.model.spec
    assert (spec.covariates, spec.risk_covariates, spec.link) == (("iron",), ("age",), "trend")
    assert (spec.reference_levels, spec.max_phases) == ({"iron": "Venofer"}, 2)

    open_tab(page, "Bootstrap")
    page.get_by_label("Replicates").fill("20000")
    page.click("#bootstrap-start")
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Cancelled. Nothing has changed.")).to_be_visible()
    assert jobs.latest(site_store.analyst, cohort_id, "bootstrap").state == "cancelled"
    page.get_by_label("Replicates").fill("10")
    page.click("#bootstrap-start")
    open_tab(page, "Diagnostics")  # the verdict follows work on a tab that has been left
    expect(page.locator("#report-verdict")).to_contain_text("bootstrap", timeout=120_000)
    open_tab(page, "Bootstrap")
    expect(page.locator("#report-resampled")).to_contain_text("10 replicates")

    open_tab(page, "Effects")
    page.get_by_label("age: difference").fill("25")
    page.get_by_role("button", name="Use these").click()
    expect(page.locator("#report-verdict")).to_contain_text("age: 25 higher")
    assert "age: 25 higher" in saved(page, "Save as CSV: Ratios").read_text()

    open_tab(page, "Phases")
    page.get_by_role("button", name="Save as a new fit").click()
    expect(page.locator("h1")).to_contain_text(f"{3 - fit.model.phases} phase")
    page.get_by_role("link", name="Compare").click()
    expect(page.get_by_role("row", name=re.compile(r"^A\. .* B$"))).to_be_visible()


def test_a_fit_that_ends_during_a_reload_opens_and_can_be_renamed_and_deleted(
    analyst_page, site_store, cohort_id
):
    page, form = analyst_page, f"/cohorts/{cohort_id}/fit"
    job = fits.start(site_store.analyst, cohort_id, ModelSpec(["haemoglobin"], phases=1))
    while jobs.status(site_store.analyst, job).active:
        page.wait_for_timeout(100)
    page.goto(form)
    page.wait_for_url("**/fits/*")
    page.get_by_label("Name", exact=True).fill("A trial run")
    page.get_by_role("button", name="Rename").click()
    expect(page.locator("h1")).to_have_text("A trial run")
    expect(page.locator("#report-verdict")).to_contain_text("Checked on")  # which moves the page
    settle(page)
    page.get_by_role("button", name="Delete this fit").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator("h1")).to_have_text("To be fitted")
    assert fits.of_cohort(site_store.analyst, cohort_id) == []


def test_the_log_box_follows_how_each_marker_was_imported(analyst_page, site_store):
    mapping = Mapping(id="id", time="day", markers=("bili", "albumin"), log_markers=("bili",))
    cohort_id = installations.add_cohort(pbcseq(), "Liver", mapping=mapping.to_dict())
    visit(analyst_page, f"/cohorts/{cohort_id}/enter")
    expect(analyst_page.locator("#enter-log")).to_be_checked()
    choose(analyst_page, "#enter-marker", "albumin")
    expect(analyst_page.locator("#enter-log")).not_to_be_checked()


def test_the_papers_estimates_entered_by_hand_give_patient_143(analyst_page, cohort_id):
    page = analyst_page
    visit(page, f"/cohorts/{cohort_id}/enter")
    typed = {
        "intercept": "11.322",
        "slope": "−0.007",
        "level-variance": "1.379",
        "trend-variance": "0.002",
        "covariance": "-0.033",
        "residual-variance": "1,31",
        "exit-rates": "9.02e-11, 0.435, 0.060",
        "onward-rates": "0.060 0.467",
        "coefficients": "0.246, 0.156",
    }
    for field, text in typed.items():
        page.fill(f"#enter-{field}", text)
    page.click("#enter-save")
    expect(page.get_by_role("alert")).to_contain_text("Do you mean 1.31?")
    page.fill("#enter-residual-variance", "1.313")
    page.click("#enter-save")

    multiplier = page.locator("#report-example .stat").first
    expect(multiplier).to_contain_text("Patient 143: multiplier2.368")
    page.get_by_label("Time (months)").fill("0")
    expect(multiplier).to_contain_text("Example patient: multiplier2.578")  # exp(3.85 * 0.246)

    page.get_by_role("link", name="Edit a copy").click()
    expect(page.locator("#enter-exit-rates")).to_have_value("9.02e-11, 0.435, 0.06")
    page.fill("#enter-coefficients", "0.5, 0")
    page.click("#enter-save")
    expect(page.locator("#report-verdict")).to_contain_text("Entered by its parameters")
