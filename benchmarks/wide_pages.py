"""Every page of a default fit in Chromium, with 2 and with 40 markers of 500 simulated patients.

Each cell is the seconds until the page is first drawn and quiet, and in brackets the CPU seconds of
the server and the browser together.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import Page
from shapes import many_markers
from whole_job import analyst_page, browser, installations, summed

from coxian_app import installation
from coxian_app.jobs.running import run_next
from coxian_app.service import validation
from coxian_app.service.fits import store_model
from coxian_app.settings import Settings
from coxian_app.store import cohorts, fits
from coxian_app.store.database import transaction
from coxian_core import ModelSpec, fit

Step = tuple[str, Callable[[], object]]


def add_fit(analyst: validation.Account, markers: int) -> tuple[str, str]:
    """A cohort with two fits, of which the second is validated and published."""
    data = many_markers(markers)
    # The first are made living, so that their pages have curves to draw.
    data = replace(data, event=data.event & (np.arange(len(data)) > 10))
    cohort_id = installations.add_cohort(data, f"{markers} markers")
    model = fit(data, ModelSpec(tuple(data.markers)))
    with transaction() as db:
        extract = cohorts.current_extract(db, cohort_id)
        _, stored = (store_model(db, extract, model, by="analyst") for _ in range(2))
        fits.publish(db, stored, by="analyst")
    validation.start(analyst, stored.id, cohort_id)
    run_next()
    return cohort_id, stored.id


def steps(page: Page, cohort_id: str, fit_id: str) -> Iterator[Step]:
    def opening(path: str, then: str = "h1") -> Callable[[], object]:
        return lambda: (page.goto(path), page.locator(then).first.wait_for())

    def next_patient() -> None:
        page.click("[data-action=next]")
        page.locator("[data-switching]").wait_for(state="detached")

    yield "The cohort's page", opening(f"/cohorts/{cohort_id}")
    yield "The fit's page", opening(f"/fits/{fit_id}")
    opened, *others = page.get_by_role("tab").all_inner_texts()
    for title in (*others, opened):
        yield f"{title} tab", page.get_by_role("tab", name=title, exact=True).click
    yield "Compare", opening(f"/cohorts/{cohort_id}/compare", "table")
    yield "Unit list", opening(f"/unit?cohort={cohort_id}", "#unit-grid .link")
    yield "A patient's page", opening(f"/patient?cohort={cohort_id}&patient=0", ".gtitle")
    yield "The next patient", next_patient
    report = f"/downloads/fits/{fit_id}/report.html"
    with tempfile.NamedTemporaryFile(suffix=".html") as file:
        saved = Path(file.name)
        yield "Saving the HTML report", lambda: saved.write_bytes(page.request.get(report).body())
        yield "Opening it", opening(saved.as_uri())


def cpu_seconds(folder: Path) -> float:
    """Of a process, and of its children that have ended."""
    fields = (folder / "stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def measure(page: Page, cohort_id: str, fit_id: str) -> dict[str, str]:
    found = {}
    for name, act in steps(page, cohort_id, fit_id):
        used, began = summed(os.getpid(), cpu_seconds), time.perf_counter()
        act()
        browser.settle(page)
        waited, used = time.perf_counter() - began, summed(os.getpid(), cpu_seconds) - used
        found[name] = f"{waited:.1f} ({used:.1f})"
    return found


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        installation.connect(Settings(data_dir=Path(folder)))
        analyst = installations.add_accounts().analyst
        made = [add_fit(analyst, markers) for markers in (2, 40)]
        with analyst_page(Path(folder)) as (page, _):
            browser.visit(page, "/worked-example")  # so that neither pays for fetching the scripts
            narrow, wide = (measure(page, *each) for each in made)
    print("| Step, seconds (CPU seconds) | 2 markers | 40 markers |\n|---|--:|--:|")
    for step in narrow:
        print(f"| {step} | {narrow[step]} | {wide[step]} |")


if __name__ == "__main__":
    main()
