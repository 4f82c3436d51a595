"""Server time for one forecast over the API, and for updates of a small and a large cohort.

The requests go to the application in this process, with a SQLite store and the default method.

    python benchmarks/feeds.py [PATIENTS ...]
"""

import io
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import installations
from support.monthly import MAPPING, Unit
from support.stored import publish_unchecked

import coxian_core
from coxian_app import installation
from coxian_app.service import api_tokens, feeds, fits
from coxian_app.settings import Settings
from coxian_app.store import cohorts, database
from coxian_app.updating.timeline import at_risk
from coxian_app.web.application import build
from coxian_core.data.spec import ModelSpec

FITTED, LATER = "2024-10-31", "2024-11-30"
SPEC = ModelSpec(("Hb",), risk_covariates=("age",))


def timed(label: str, request: Callable[[int], Any], repeats: int) -> None:
    times = []
    for turn in range(repeats):
        started = time.perf_counter(), time.process_time()
        answer = request(turn)
        times.append(np.subtract((time.perf_counter(), time.process_time()), started))
        assert answer.status_code == 200 and answer.json.get("state") != "unchanged", answer.text
    clock, cpu = 1000 * np.median(times, axis=0)
    print(f"  {label}: {cpu:,.1f} ms of CPU, {clock:,.1f} ms by the clock (median of {repeats})")


def measure(client: Any, administrator: Any, size: int) -> None:
    unit, name = Unit(size, gap=91), f"Unit of {size}"
    data, table = unit.cohort(FITTED), unit.table(FITTED).to_parquet()
    print(f"{len(data):,} patients, {2 * len(data.times):,} results of two markers")
    file = feeds.Sent(io.BytesIO(table), "extract.parquet", len(table))
    feeds.found(feeds.SCHEDULER, name, [file], MAPPING, simulated=True)
    cohort_id = feeds.cohort_named(feeds.SCHEDULER, name)[0]
    model = coxian_core.fit(data.take(np.arange(0, len(data), len(data) // 2000 + 1)), SPEC)
    with database.transaction() as db:
        fit = fits.store_model(db, cohorts.current_extract(db, cohort_id), model, by="analyst")
    publish_unchecked(fit.id)
    installations.grant_to_all(cohort_id)
    secret = api_tokens.issue(administrator, "analyst", "analyst", cohort_id, "Benchmark")
    living, rng = data.ids[at_risk(data)], np.random.default_rng(0)

    def ask(route: str, method: str = "GET", **body: Any) -> Any:
        header = {"Authorization": f"Bearer {secret}"}
        path = f"/api/v1/cohorts/{cohort_id}/{route}"
        return client.open(path, method=method, headers=header, **body)

    def add(turn: int) -> Any:
        rows = rng.choice(np.flatnonzero(at_risk(data)), 1000)
        results = [
            {"patient": data.ids[row], "marker": "Hb", "value": value}
            | {"date": f"2024-12-{turn + 1:02}T{k // 60:02}:{k % 60:02}"}
            for k, row in enumerate(rows, 1)
            for value in [
                round(data.markers["Hb"][data.offsets[row + 1] - 1] + rng.normal(0, 0.6), 1)
            ]
        ]
        return ask("results", "POST", json={"results": results})

    data = unit.cohort(LATER)
    whole = io.BytesIO(unit.table(LATER).to_parquet())
    timed(
        "Next month's whole extract",
        lambda _: ask("extracts", "POST", data={"results": (whole, "x")}),
        1,
    )
    timed("Adding 1,000 results", add, 3)
    for route in ("forecast", "risk-assessment"):
        timed(
            f"One {route}", lambda k, to=route: ask(f"{to}?patient={living[k % len(living)]}"), 200
        )
    timed("The first page of the unit list", lambda _: ask("patients"), 1)
    timed("Another page", lambda _: ask("patients?page=2"), 20)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data_dir=Path(folder), demo=False)
        installation.prepare(settings)
        client, accounts = build(settings).server.test_client(), installations.add_accounts()
        for size in map(int, sys.argv[1:] or (600, 102_000)):
            measure(client, accounts.administrator, size)


if __name__ == "__main__":
    main()
