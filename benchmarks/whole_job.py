"""Seconds that an analyst waits in Chromium, from an upload to every page, at two sizes."""

import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import browser, importing, installations, processes

from coxian_app import installation
from coxian_app.settings import Settings
from coxian_app.spreadsheet import to_csv
from coxian_core.simulate import haemodialysis


def summed(process: int, read: Callable[[Path], float]) -> float:
    """Over a process and its descendants, from each one's folder in /proc. Linux only."""
    with suppress(OSError, IndexError):  # it ended meanwhile
        folder = Path(f"/proc/{process}")
        children = [c for task in folder.glob("task/*/children") for c in task.read_text().split()]
        return read(folder) + sum(summed(int(child), read) for child in children)
    return 0.0


def megabytes(process: int) -> float:
    """With its descendants, counting shared pages once."""

    def own(folder: Path) -> float:
        return int((folder / "smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024

    return summed(process, own)


@contextmanager
def analyst_page(data_dir: Path) -> Iterator[tuple[Page, int]]:
    """A signed-in tab on a new server, and that server's process."""
    with processes.serving(data_dir, demo=0) as server, sync_playwright() as playwright:
        context = browser.launch(playwright).new_context(
            base_url=server.url, viewport=browser.DESKTOP
        )
        context.set_default_timeout(600_000)
        context.add_init_script(browser.COUNT_REQUESTS)
        browser.sign_in(context, server.url, "analyst")
        yield context.new_page(), server.child.pid


def steps(page: Page, data: Path, small: bool) -> dict[str, float]:
    found: dict[str, float] = {}

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        browser.settle(page)
        found[step] = time.perf_counter() - began

    with timed("Upload, check and save"):
        cohort_id = importing.import_cohort(page, data)
    with timed("Open the cohort"):
        browser.visit(page, f"/cohorts/{cohort_id}")
    browser.visit(page, f"/cohorts/{cohort_id}/fit")
    with timed("Fit, to its report"):
        page.get_by_role("button", name="Fit the model").click()
        page.wait_for_url("**/fits/*")
    with timed("Then its validation"):
        page.get_by_text("Against simpler forecasts").wait_for()
    fit = f"cohort={cohort_id}&fit={page.url.split('/')[-1].split('?')[0]}"
    for tab in ("Marker", "Phases", "Diagnostics"):
        with timed(f"{tab} tab"):
            page.get_by_role("tab", name=tab).click()
    if small:
        page.get_by_role("tab", name="Bootstrap").click()
        with timed("1,000 bootstrap replicates"):
            page.get_by_role("button", name="Run the bootstrap").click()
            page.get_by_text("No bootstrap has been run").wait_for(state="detached")
    with timed("Unit list, scoring everyone"):
        page.goto(f"/unit?{fit}")
        page.locator("#unit-grid .link").first.wait_for()
    with timed("A patient's page"):
        page.goto(f"/patient?{fit}")
        page.locator("#patient-survivor .gtitle").wait_for()
    return found


def measure(size: int, folder: Path) -> dict[str, float]:
    (folder / "cohort.csv").write_bytes(to_csv(haemodialysis(size, 2027)))
    installation.connect(Settings(data_dir=folder / "data"))
    installations.add_accounts()
    with analyst_page(folder / "data") as (page, server):
        used, done = [0.0], threading.Event()

        def watch() -> None:
            while not done.wait(0.2):
                used.append(megabytes(server))

        threading.Thread(target=watch, daemon=True).start()
        found = steps(page, folder / "cohort.csv", small=size < 1000)
        done.set()
    return found | {"The server's peak memory, MB": max(used)}


def main(sizes: tuple[int, ...] = (577, 10_000, 100_000)) -> None:
    columns = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(size, Path(folder)))
    print("| Step, seconds |", *(f"{size:,} patients |" for size in sizes))
    print("|---" * (len(sizes) + 1) + "|")
    for step in columns[0]:
        print(f"| {step} |", *(f"{c[step]:,.1f} |" if step in c else "|" for c in columns))
