"""From an uploaded file to each patient's curves, with the numbers checked on the way."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from support import algebra, importing
from support.browser import settle
from support.installations import current_data
from support.public_data import pbcseq_frame

from coxian_app.service import fits
from coxian_core.population import Population

# In years. lme4 1.1-31's predicted deviations of log bilirubin, and the two-phase alpha of a
# separate multi-start fit to them.
DEVIATIONS = {2: (-0.4884, 0.0068258), 5: (0.3449092, 0.2048704)}
ALPHA = (-0.707784, -0.954344)


def survival_by_algebra(model, rows, at, until):
    values = np.log(rows[["bili"]].to_numpy().T)
    _, mean, covariance = algebra.marker_posterior(model.markers, rows["day"].to_numpy(), values)
    nodes, weights = algebra.normal_grid(mean, covariance, 41)
    level, drift = model.coefficients[:, None] * nodes
    alive = [
        model.baseline.survival(np.exp(-level) * -np.expm1(-drift * t) / drift) for t in (at, until)
    ]
    return (alive[1] @ weights) / (alive[0] @ weights)


def show(page, patient):
    page.fill("#patient-search", str(patient))
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(f"Patient {patient}")
    settle(page)


def test_pbcseq_from_upload_to_patients(analyst_page, site_store, tmp_path):
    page, frame = analyst_page, pbcseq_frame()
    frame.to_csv(tmp_path / "pbcseq.csv", index=False)
    cohort_id = importing.import_cohort(page, tmp_path / "pbcseq.csv")
    page.get_by_role("link", name="Fit a model").first.click()
    for method, markers in (("joint", 1), ("rolling", 7), ("two-stage", 1)):
        page.locator(f"input[type=radio][value={method}]").check()
        chosen = page.locator(".mantine-MultiSelect-root").first.locator(".mantine-Pill-root")
        expect(chosen).to_have_count(markers)
    page.get_by_role("button", name="Fit the model").click()

    expect(page.locator("h1")).to_have_text("Two-stage: log bili, 2 phases")
    assert page.locator("#report-verdict .stat-value").all_inner_texts()[:3] == ["312", "140", "2"]
    page.get_by_role("tab", name="Marker").click()
    # -2 times lme4's log-likelihood of -1525.9284
    expect(page.get_by_role("row", name="Random intercept and slope")).to_contain_text("3,051.86")
    page.get_by_role("tab", name="Effects").click()
    expect(page.get_by_role("row", name="bili: level")).to_contain_text("−0.708")
    expect(page.get_by_role("row", name="bili: trend")).to_contain_text("−0.954")

    page.get_by_role("link", name="See patients").click()
    page.locator("[data-multiplier]").wait_for()
    model = fits.of_cohort(site_store.analyst, cohort_id)[0].model
    population = Population.of(model, current_data(cohort_id))
    for patient, (level, trend) in DEVIATIONS.items():
        show(page, patient)
        years = frame.loc[frame["id"] == patient, "futime"].iloc[0] / 365.25
        expected = np.exp(-ALPHA[0] * level - ALPHA[1] * trend * years)
        typical = population.typical_multiplier(np.array(years * 365.25))
        shown = page.locator("[data-multiplier]").inner_text()
        assert float(shown.removesuffix("×")) == pytest.approx(expected / typical, rel=5e-3)

    show(page, 7)  # alive at the last contact, well within the cohort's follow-up
    rows = frame[frame["id"] == 7]
    today, tile = rows["futime"].iloc[0], page.locator(".patient-chance").first
    amount, unit = re.search(r"in (\d+) (month|year)", tile.locator("h2").inner_text()).groups()
    ahead = int(amount) * 365.25 / (12 if unit == "month" else 1)
    expected = survival_by_algebra(model, rows, today, today + ahead)
    figure = tile.locator("[data-survival]")
    assert float(figure.get_attribute("data-survival")) == pytest.approx(expected, abs=1e-3)
    assert figure.inner_text() == f"{100 * expected:.0f}"
    for curve in ("survivor", "hazard", "cumulative-hazard"):
        expect(page.locator(f"#patient-{curve}")).to_contain_text("Patient 7")
