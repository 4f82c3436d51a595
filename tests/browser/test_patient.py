"""The patient page, as a clinician uses it."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from support import clinic
from support.browser import TABLET, accessibility_faults, paper_text, settle, visit
from support.installations import add_cohort, small_cohort, small_frame
from support.processes import wait_for

from coxian_app.service import audit, publishing
from coxian_app.service.entries import withdraw_result
from coxian_app.store import entries, fits
from coxian_app.store.database import transaction
from coxian_app.verdict import KIND
from coxian_core import Cohort, ModelSpec, fit
from coxian_core.validation import cross_validate

UPDATE, SAVE = re.compile("/_dash-update-component"), re.compile("/record/save")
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
    """The last chance, once every request has been answered."""
    settle(page)
    chance = page.locator("[data-survival]").last.get_attribute("data-survival")
    return pytest.approx(float(chance), rel=1e-5)


def curve(page, graph, name):
    traces = page.locator(f"#patient-{graph} .js-plotly-plot").evaluate("(plot) => plot.data")
    return next(trace for trace in traces if trace["name"] == name)


def test_forecast_replay_views_and_sliders(opened):
    page = opened("falling")
    survival, multiplier = clinic.expected("falling", 2)
    assert survival == figures(page)
    expect(page.locator("[data-survival]").last).to_have_text(str(round(100 * survival)))
    expect(page.locator("#patient-banner")).to_contain_text(
        "4 visits, the latest at 1.5 years: hb 8.6 g/dL"
    )
    expect(page.locator("#patient-trust")).to_contain_text("have not been checked")
    expect(page.locator("#patient-phases tbody tr")).to_have_count(3)
    assert curve(page, "survivor", "This patient")["x"][0] == 1.5

    press(page, "Previous visit")
    page.get_by_label("Time of the forecast").press("ArrowLeft")
    expect(page.locator("#patient-mode")).to_contain_text("As it stood at 0.5 years")
    assert clinic.expected("falling", 2, at=0.5)[0] == figures(page)
    page.get_by_label("Time of the forecast").fill("1.25")
    expect(page.locator("#patient-mode")).to_contain_text("1.25 years")
    assert clinic.expected("falling", 2, at=1.25)[0] == figures(page)
    press(page, "Back to latest")

    lines = page.locator("#patient-survivor .legendtext")
    expect(lines).to_have_text(["This patient", "95% band", "Others at this point"])
    page.get_by_label("Curves").select_option(label="Paper's view")
    expect(page.locator("#patient-caption")).to_contain_text("held at its value at 1.5 years")
    settle(page)
    held = curve(page, "survivor", "This patient")
    wanted = clinic.model().baseline.survival([multiplier * time for time in held["x"]])
    assert held["y"] == pytest.approx(wanted, rel=1e-4)
    assert curve(page, "cumulative-hazard", "Nelson–Aalen")["x"][0] == 0

    page.get_by_label("hb level").fill("0")
    page.get_by_label("hb trend").fill("0")
    expect(page.locator("#patient-drivers b").nth(0)).to_have_text(re.compile(r"(0\.9|1\.[01])"))
    expect(page.locator("#patient-mode")).to_contain_text("What if")
    assert accessibility_faults(page) == []
    page.get_by_role("button", name="Reset", exact=True).click()
    expect(page.locator("#patient-mode")).to_contain_text("Last contact")
    assert survival == figures(page)


def test_a_model_that_failed_its_check_says_so_above_its_figures(opened, cohort_id):
    result = cross_validate(small_cohort(150), clinic.SPEC, [1.0], 2.0)
    result["average"]["scores"]["kaplan_meier"]["brier_difference"] |= {"lower": 0.1, "upper": 0.2}
    with transaction() as db:
        fits.published(db, cohort_id).validations = {KIND: result}
    page = opened("steady")
    doubt = page.get_by_role("status").filter(has_text="less accurate than the cohort").first
    assert doubt.bounding_box()["y"] < page.locator("#patient-chances").bounding_box()["y"]
    visit(page, f"/unit?cohort={cohort_id}")
    assert doubt.bounding_box()["y"] < page.locator("#unit-grid").bounding_box()["y"]


def test_try_save_correct_withdraw_and_add(opened):
    page = opened("steady")
    form = page.locator("#patient-trial")
    value, listed = form.get_by_label("hb (g/dL)"), page.locator("#patient-entries li")
    value.fill("<8")
    expect(page.locator("#patient-trial-note")).to_contain_text("must be a number")
    value.fill("8")
    form.get_by_label("Years since the start").fill("2")
    expect(page.locator("#patient-trial-note")).to_contain_text("Unsaved: hb 8 g/dL at 2 years")
    expect(page.locator("#patient-trial-note")).to_contain_text("not the effect of a treatment")
    assert clinic.expected("steady", 2, extra=[(2, 8)])[0] == figures(page)
    press(page, "Save to the record")
    expect(listed).to_contain_text(["hb 8 g/dL at 2 years"])
    expect(page.locator("#patient-outcome")).to_contain_text("Saved")
    expect(value).to_have_value("")

    press(page, "Correct hb 8")
    expect(value).to_have_value("8")
    value.fill("9")
    expect(page.locator("#patient-trial-note")).to_contain_text(
        re.compile("correction: hb 9.*of hb 8")
    )
    press(page, "Save to the record")
    expect(listed).to_contain_text(["hb 9 g/dL at 2 years"])
    assert clinic.expected("steady", 2, extra=[(2, 9)])[0] == figures(page)
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Withdraw hb 9")
    expect(listed).to_have_count(0)
    assert clinic.expected("steady", 2)[0] == figures(page)

    value.fill("5")  # an unsaved result must not follow the clinician to another patient
    press(page, "Add a patient")
    form = page.get_by_role("dialog")
    for label, typed in (("Patient id", "new"), ("hb (g/dL)", "9"), ("Years since", "0.5")):
        form.get_by_label(label).fill(typed)
    press(page, "Save patient")
    expect(form).to_contain_text("The model needs 'sex'")
    assert accessibility_faults(page) == []
    form.get_by_label("sex").select_option("M")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Save patient")
    shows(page, "new")
    assert clinic.brute_force([0.5], [9], "M", 0.5, 2)[0] == figures(page)
    expect(page.locator("#patient-notices")).to_contain_text("one result")
    expect(value).to_have_value("")

    press(page, "Add a patient")
    expect(form.get_by_label("sex")).to_have_value("")
    press(page, "Cancel")
    press(page, "Correct details")
    expect(form.get_by_label("sex")).to_have_value("M")
    form.get_by_label("Patient id").fill("newer")
    form.get_by_label("sex").select_option("F")
    press(page, "Save changes")
    shows(page, "newer")
    assert clinic.brute_force([0.5], [9], "F", 0.5, 2)[0] == figures(page)
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Remove patient")
    expect(page.locator("#patient-outcome")).to_contain_text("newer was removed")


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
    expect(page.locator("#patient-notices")).to_contain_text(re.compile("Overdue.*Outside.*hb 45"))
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
    text = paper_text(printed)[0]
    assert text.count("Patient stale") == 4  # the banner, two figures and the foot
    assert re.search(r"Printed \d+ \w+ \d{4}", text)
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
    assert clinic.expected("single", 2)[0] == figures(page)
    shows(page, "single")
    assert page.evaluate("mixed") == []

    watch.allow("ERR_FAILED|Callback failed|Failed to fetch")
    page.route(UPDATE, lambda route: route.abort())
    page.route(re.compile("/session$"), lambda route: route.abort())
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#session-banner")).to_be_visible()
    expect(page.locator("h1:visible, .gtitle:visible, [data-survival]:visible")).to_have_count(0)


def type_in(page, value, time):
    form = page.locator("#patient-trial")
    form.get_by_label("hb (g/dL)").fill(value)
    form.get_by_label("Years since the start").fill(time)
    return form.get_by_label("hb (g/dL)")


def saved(cohort_id, name):
    with transaction() as db:
        return [(r.value, r.covariates) for r in entries.results(db, cohort_id, name)]


def test_what_is_shown_is_what_is_saved(clinician_page, site_store):
    table = small_frame().assign(epo=["Beta", "Aranesp", "Beta", "Beta", "Beta"] * 60)
    columns = {"id": "id", "time": "years", "follow_up": "follow_up", "event": "died"}
    data = Cohort.from_frame(table, markers=["hb"], covariates=["epo"], **columns)
    cohort_id, page = add_cohort(data), clinician_page
    clinic.publish(cohort_id, fit(data, ModelSpec(["hb"], covariates=["epo"], phases=1)))
    first, second = data.ids[~data.event][:2]
    visit(page, f"/patient?cohort={cohort_id}&patient={first}")
    form, listed = page.locator("#patient-trial"), page.locator("#patient-entries li")
    value, time = form.get_by_label("hb"), form.get_by_label("Years since")
    form.get_by_text("Other details").click()
    form.get_by_label("epo").select_option("Aranesp")
    value.fill("10")
    value.press("Enter")
    expect(listed).to_have_count(1)
    find(page, second[-4:])
    shows(page, second)
    expect(form.get_by_label("epo")).to_have_value("")
    value.fill("11")
    value.press("Enter")
    expect(listed).to_have_count(1)

    press(page, "Correct hb 11")
    expect(page.locator("#patient-trial-note")).to_contain_text("in place of hb 11")
    for field, text in ((value, ""), (time, ""), (value, "12"), (time, "6.5")):
        field.fill(text)
    time.press("Enter")
    expect(listed).to_have_count(2)
    assert saved(cohort_id, first) == [(10, {"epo": "Aranesp"})]
    assert saved(cohort_id, second) == [(11, {}), (12, {})]

    page.set_viewport_size(TABLET)
    assert listed.first.locator("div").bounding_box()["width"] > 180  # so no word is broken


def test_typing_and_refusals_are_never_lost(opened, cohort_id, watch):
    page, asked, held = opened("steady"), [], []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    value = type_in(page, "21", "2")
    value.press("Enter")
    expect(page.locator("#patient-outcome")).to_contain_text("outside the cohort's range")
    value.blur()
    page.keyboard.press("ArrowRight")
    page.get_by_role("link", name="Unit").click()
    assert ["Save it anyway?" in asked[0], *("not saved" in each for each in asked[1:])] == [
        True
    ] * 3
    shows(page, "steady")
    expect(value).to_have_value("21")

    page.route(SAVE, lambda route: held.append(route))
    type_in(page, "9", "1.5").press("Enter")
    page.get_by_role("link", name="Unit").click()
    expect(page.locator("h1")).to_have_text("Unit")
    held[0].continue_()
    alert = page.locator("#clinic-alerts")
    expect(alert).to_contain_text(re.compile("Not saved for patient steady.*already a result"))

    watch.allow("ERR_FAILED")
    opened("steady").route(SAVE, lambda route: route.abort())
    type_in(page, "9", "2").press("Enter")
    expect(alert).to_contain_text("patient steady may not have been saved")
    expect(value).to_have_value("9")
    press(page, "Discard")
    page.reload()
    expect(alert).to_contain_text("patient steady may not have been saved")
    assert saved(cohort_id, "steady") == []


def test_a_reload_another_cohort_and_back_do_not_lose_typing_unannounced(clinician_page, cohort_id):
    page, asked = clinician_page, []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    visit(page, f"/unit?cohort={cohort_id}")
    page.get_by_role("link", name="steady").click()
    value, picker = type_in(page, "9", "2"), page.get_by_role("textbox", name="Cohort")
    page.evaluate("location.reload()")
    picker.click()
    page.get_by_role("option", name="Liver waiting list").click()
    wait_for(lambda: page.wait_for_timeout(10) or len(asked) == 2, seconds=30)
    assert asked == ["beforeunload", "confirm"]
    expect(picker).to_have_value("Test unit")
    expect(value).to_have_value("9")
    page.go_back()
    expect(page.locator("#clinic-alerts")).to_contain_text("Not saved for patient steady")


def test_a_second_press_and_a_colleagues_change(opened, cohort_id, site_store):
    page = opened("steady")
    outcome, listed = page.locator("#patient-outcome"), page.locator("#patient-entries li")
    value = type_in(page, "9", "2")
    value.press("Enter")
    expect(listed).to_have_count(1)
    value.press("Enter")
    settle(page)
    expect(outcome).to_contain_text("Saved")
    entry = page.locator("[data-action=withdraw]").get_attribute("data-entry")
    withdraw_result(site_store.everything, cohort_id, "steady", entry)
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Withdraw hb 9")
    expect(outcome).to_contain_text("already been corrected or withdrawn")
    expect(listed).to_have_count(0)


def test_an_open_page_follows_a_publish_and_a_roll_back(opened, cohort_id, site_store):
    page = opened("steady")
    value = type_in(page, "9", "2")
    settle(page)
    clinic.publish(cohort_id, clinic.model())
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # else in ten seconds
    expect(page.locator("#patient-doubt")).to_contain_text("published in place of version 1")
    expect(page.locator("#patient-banner")).to_contain_text("Version 2")
    expect(value).to_have_value("9")
    settle(page)
    publishing.roll_back(site_store.analyst, cohort_id, 2)
    value.press("Enter")
    expect(page.locator("#patient-doubt")).to_contain_text("Version 2 of the model was withdrawn")
    expect(page.locator("#patient-banner")).to_contain_text("Version 1")
    assert saved(cohort_id, "steady") == []

    press(page, "Add a patient")
    new_id = page.get_by_role("dialog").get_by_label("Patient id")
    new_id.fill("half typed")
    clinic.add_extract(cohort_id, clinic.cohort_of(clinic.frame()))
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator("#patient-doubt")).to_contain_text("New data were imported")
    expect(new_id).to_have_value("half typed")


def test_focus_never_lands_under_the_banner(opened):
    page = opened("steady")
    page.set_viewport_size({"width": 1280, "height": 640})
    page.get_by_role("button", name="Back to latest").press("Tab")
    expect(page.locator("#patient-trial").get_by_label("hb (g/dL)")).to_be_focused()
    page.get_by_label("Curves").focus()
    page.evaluate("scrollBy(0, 2000)")
    for _ in range(6):
        page.keyboard.press("Shift+Tab")
        banner = page.locator(".patient-top").bounding_box()
        assert page.locator(":focus").bounding_box()["y"] >= banner["y"] + banner["height"]
    for band in page.locator(".patient-band").all():
        assert band.bounding_box()["height"] < 24
