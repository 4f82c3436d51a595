"""A fit with more markers than its pages show at once."""

import math
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from support import clinic, installations
from support.browser import settle, visit

from coxian_core import ModelSpec, fit

NAMES = [f"m{k}" for k in range(10)]


@pytest.fixture
def wide(site_store):
    """The cohort, its id and its fit's. Marker k lies about 100 k, which tells them apart."""
    data = installations.small_cohort(80)
    noise = np.random.default_rng(1).normal(size=(len(NAMES), len(data.times)))
    markers = {name: data.markers["hb"] + 100 * k + noise[k] for k, name in enumerate(NAMES)}
    data = replace(data, markers=markers, event=data.event & (np.arange(len(data)) > 0))
    cohort_id = installations.add_cohort(data, "Ten markers")
    return data, cohort_id, clinic.publish(cohort_id, fit(data, ModelSpec(NAMES, phases=1)))


def test_any_marker_can_be_brought_into_view(wide, analyst_page, tmp_path, watch):
    (data, cohort_id, fit_id), page = wide, analyst_page
    visit(page, f"/fits/{fit_id}?tab=markers")
    expect(page.locator("h1")).to_have_text("Rolling: m0 + m1 + m2 + 7 more, 1 phase")
    page.locator("#report-marker").click()
    page.get_by_role("option", name="m8").click()
    expect(page.get_by_role("heading", name="The course of")).to_have_text(["The course of m8"])
    expect(page.get_by_role("columnheader", name="m9")).to_be_visible()
    report = tmp_path / "report.html"
    report.write_bytes(page.request.get(f"/downloads/fits/{fit_id}/report.html").body())

    visit(page, f"/patient?cohort={cohort_id}&patient={data.ids[0]}")
    page.get_by_label("m3 level now").press("End")
    page.get_by_label("Another marker").select_option("m9")
    last = page.locator("#patient-marker-3 .js-plotly-plot")
    expect(last.locator(".ytitle")).to_have_text("m9")
    drawn = last.evaluate("plot => plot.data.find(({ name }) => name === 'Results').y")
    assert drawn == pytest.approx(data.take([0]).markers["m9"], rel=1e-4)
    settle(page)
    sliders = page.locator(".patient-what-if .patient-slider-name:visible").all_inner_texts()
    assert [name[:2] for name in sliders if "level" in name] == ["m0", "m1", "m2", "m3", "m9"]
    factors = [float(t.strip("×")) for t in page.locator("#patient-drivers b").all_inner_texts()]
    whole = float(page.locator("#patient-multiplier .patient-figure").inner_text().strip("×"))
    assert (len(factors), math.prod(factors)) == (14, pytest.approx(whole, rel=0.03))

    watch.allow("report.html")
    page.goto(report.as_uri())
    final = page.get_by_role("figure", name="The course of m9")
    assert final.locator(".main-svg").count() == 0
    final.scroll_into_view_if_needed()
    expect(final.locator(".ytitle")).to_have_text("m9")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".figure:not(:has(.main-svg))").count() == 0
