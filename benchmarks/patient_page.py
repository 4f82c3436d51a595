"""The patient page and the unit list in Chromium, on simulated cohorts.

    python benchmarks/patient_page.py [SIZE ...]

The peer is the least that Dash can do: one callback that returns the same figures, ready-made.
"""

import argparse
import logging
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import dash
import numpy as np
from playwright.sync_api import Page, sync_playwright

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import browser, installations, processes

import coxian_core
from coxian_app import installation
from coxian_app.clinic.listing import Listing
from coxian_app.figures import patient as drawn
from coxian_app.figures.base import GRAPH_CONFIG
from coxian_app.service import patients, unit
from coxian_app.service.fits import store_model
from coxian_app.settings import Settings
from coxian_app.store import cohorts, entries, fits
from coxian_app.store.database import transaction
from coxian_core.data.spec import DAYS_IN
from coxian_core.simulate import simulate

SWITCHES, ENTRIES = 30, 5000
SPEC = coxian_core.ModelSpec(("haemoglobin",), risk_covariates=("age",), phases=3)

# Milliseconds from a click to the frame after the figures in sight show another patient, and to
# the frame after all of them do.
SWITCH = """async (button) => {
  const frame = () => new Promise(requestAnimationFrame);
  const plots = [...document.querySelectorAll(".js-plotly-plot:has(.gtitle)")];
  const title = (plot) => plot.querySelector(".gtitle").textContent;
  const inSight = plots.filter((plot) => plot.getBoundingClientRect().top < innerHeight);
  const before = title(plots[0]), began = performance.now(), times = [];
  document.querySelector(button).click();
  for (const awaited of [inSight, plots]) {
    while (awaited.some((plot) => title(plot) === before)) await frame();
    await new Promise((resume) => setTimeout(resume));
    times.push(performance.now() - began);
  }
  return times;
}"""
# Moves a slider at every frame for two seconds.
DRAG = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  const slider = document.querySelector("[data-slider='0'] input");
  const plot = document.querySelector("#patient-survivor .js-plotly-plot");
  slider.scrollIntoView({ block: "end" });
  let redraws = 0, drawn = 0;
  // Counts the frames in which the topmost curve has moved.
  const curve = () => [...plot.querySelectorAll(".scatterlayer .js-line")].at(-1).getAttribute("d");
  (async () => {
    for (let last = curve(); plot.isConnected; await frame()) {
      if (curve() !== last) [last, redraws, drawn] = [curve(), redraws + 1, performance.now()];
    }
  })();
  const began = performance.now();
  while (performance.now() - began < 2000) {
    slider.value = (slider.max * (performance.now() - began)) / 2500;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
    await frame();
  }
  const released = performance.now(), rate = (1000 * redraws) / (released - began);
  await new Promise((resume) => setTimeout(resume, 3000));
  return [rate, Math.max(0, drawn - released)];
}"""


def serve_ready_made(figures: list[list[dict]], port: int) -> None:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    app = dash.Dash(__name__, update_title=None, compress=True)
    graphs = [
        dash.dcc.Graph(id=f"g{k}", figure=figure, config=GRAPH_CONFIG, style={"height": 340})
        for k, figure in enumerate(figures[0])
    ]
    app.layout = [dash.html.H1("Ready-made"), dash.html.Button("Next", id="next"), *graphs]
    outputs = [dash.Output(graph, "figure") for graph in graphs]
    answer = app.callback(outputs, dash.Input("next", "n_clicks"), prevent_initial_call=True)
    answer(lambda clicks: figures[clicks])
    app.run(port=port)


def add_cohort(size: int) -> tuple[str, list[str]]:
    data = simulate(size, seed=1).cohort
    # Those stepped through must be living, or their pages would have no curves to draw.
    data = replace(data, event=data.event & (np.arange(size) > SWITCHES))
    cohort_id = installations.add_cohort(data)
    model = coxian_core.fit(data.take(range(min(size, 5000))), SPEC)
    with transaction() as db:
        fit = store_model(db, cohorts.current_extract(db, cohort_id), model, by="analyst")
        fits.publish(db, fit, by="analyst")
    return cohort_id, [*data.ids[~data.event][:1], *data.ids[: SWITCHES + 1]]


def figures_of(account: patients.Account, cohort_id: str, patient_id: str) -> list[dict]:
    view = patients.view(account, cohort_id, patient_id)
    curves = (drawn.survivor_figure, drawn.hazard_figure, drawn.cumulative_hazard_figure)
    marker = drawn.marker_figure(view.outlook, SPEC.markers[0])
    return [marker, *(draw(view.outlook) for draw in curves)]


def timed(page: Page, act: Callable[[], object], then: str) -> float:
    """Milliseconds from an action until a selector matches."""
    began = time.perf_counter()
    act()
    page.wait_for_function("(s) => document.querySelector(s)", arg=then, timeout=300_000)
    return 1000 * (time.perf_counter() - began)


def switching(ours: Page, peer: Page) -> dict[str, str]:
    """The two take turns, so that other load on the machine falls on both."""
    times = []
    for _ in range(SWITCHES):
        times.append(ours.evaluate(SWITCH, "[data-action=next]") + peer.evaluate(SWITCH, "#next"))
        browser.settle(ours)
    own, whole, ready, all_ready = map(median, zip(*times, strict=True))
    return {
        name: f"{ours:.0f} ms; ready-made {theirs:.0f} ms; ratio {ours / theirs:.2f}"
        for name, ours, theirs in (
            ("switching patient, all that is in sight", own, ready),
            ("and the figures further down", whole, all_ready),
        )
    }


def unit_list(page: Page, cohort_id: str, living: str) -> dict[str, str]:
    def opening() -> float:
        return timed(page, lambda: page.click(".nav-link >> text=Unit"), "#unit-grid .link")

    first = opening()
    browser.settle(page)
    with page.expect_response(lambda reply: "_dash-update" in reply.url) as sorting:
        began = time.perf_counter()
        page.click("[data-sort=multiplier]")
    sorting.value.finished()
    sort = 1000 * (time.perf_counter() - began)
    browser.visit(page, f"/patient?cohort={cohort_id}&patient={living}")
    form = page.locator("#patient-trial")
    form.get_by_label("haemoglobin").fill("9")
    form.get_by_label("Months since").fill("99")
    page.get_by_text("Unsaved: haemoglobin 9 at 99 months").wait_for()
    page.on("dialog", lambda dialog: dialog.accept())
    saving = timed(page, lambda: form.locator("[type=submit]").click(), "#patient-entries li")
    return {
        "unit list, first opening (scores everyone)": f"{first:.0f} ms",
        "sorting it, to the reply": f"{sort:.0f} ms",
        "saving a result": f"{saving:.0f} ms",
        "unit list again, after that": f"{opening():.0f} ms",
    }


def many_entries(account: patients.Account, cohort_id: str) -> dict[str, str]:
    """CPU time of the service, with ENTRIES results spread over the living."""
    data = installations.current_data(cohort_id)
    living = np.flatnonzero(~data.event)
    unit.page(account, cohort_id)
    with transaction() as db:
        for count, k in enumerate(np.resize(living, ENTRIES)):
            days = data.follow_up[k] * DAYS_IN[data.time_unit] + 1 + count // len(living)
            result = {"marker": SPEC.markers[0], "value": 10.0, "covariates": {}, "by": "clinician"}
            entries.add_result(db, cohort_id, data.ids[k], time=days, **result)
    found = {}
    for horizon, name in enumerate((f"with {ENTRIES:,} entered results", "then another horizon")):
        began = time.process_time()
        unit.page(account, cohort_id, Listing(horizon))
        found[name] = f"{1000 * (time.process_time() - began):.0f} ms of CPU"
    return found


def measure(size: int, folder: Path) -> dict[str, str]:
    installation.connect(Settings(data_dir=folder))
    account, port = installations.add_accounts().clinician, processes.free_port()
    cohort_id, (living, *order) = add_cohort(size)
    figures = [figures_of(account, cohort_id, patient_id) for patient_id in order]
    peer_server = multiprocessing.get_context("spawn").Process(
        target=serve_ready_made, args=(figures, port), daemon=True
    )
    peer_server.start()
    with processes.serving(folder, demo=0) as server, sync_playwright() as playwright:
        chromium = browser.launch(playwright)
        context = chromium.new_context(base_url=server.url, viewport=browser.DESKTOP)
        context.add_init_script(browser.COUNT_REQUESTS)
        browser.sign_in(context, server.url, "clinician")
        # The peer gets a window of its own, since a tab at the back is given few frames.
        ours, peer = context.new_page(), chromium.new_page(viewport=browser.DESKTOP)
        address = f"/patient?cohort={cohort_id}&patient="
        cold = timed(ours, lambda: ours.goto(address + order[0]), "#patient-survivor .gtitle")
        browser.visit(peer, f"http://127.0.0.1:{port}")
        found = {"first patient after a restart": f"{cold:.0f} ms", **switching(ours, peer)}
        peer.context.close()
        browser.visit(ours, address + living)
        rate, lag = ours.evaluate(DRAG)
        found["dragging a slider"] = f"{rate:.1f} redraws a second"
        found["from its release to the last redraw"] = f"{lag:.0f} ms"
        found |= unit_list(ours, cohort_id, living)
    peer_server.terminate()
    return found | many_entries(account, cohort_id)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", metavar="SIZE", type=int, nargs="*", default=[577, 100_000])
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder:
            found = measure(size, Path(folder))
        print(f"\n{size:,} patients, load average {os.getloadavg()[0]:.1f}")
        print(*(f"  {k}: {v}" for k, v in found.items()), sep="\n")


if __name__ == "__main__":
    main()
