"""CPU time of our fits and forecasts through Python, beside R's packages on the same cohorts."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from accuracy import TASKS
from public_cohorts import NAMES, load

from coxian_core import Cohort, ModelSpec, fit, forecast, stage2, warm_up
from coxian_core.data.design import modelled
from coxian_core.linear.fit import Analysis
from coxian_core.simulate import simulate
from coxian_core.stage1 import fit_markers

PEERS = Path(__file__).with_name("peers.R")
NOT_INSTALLED = 3


def write_for_r(cohort: Cohort, spec: ModelSpec, path: Path) -> None:
    columns = {
        "id": cohort.patient,
        "time": cohort.times,
        **{f"y{k or ''}": modelled(cohort, spec, name) for k, name in enumerate(spec.markers)},
        "follow_up": cohort.follow_up[cohort.patient],
        "event": cohort.event[cohort.patient].astype(int),
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def in_r(package: str, path: Path, repeats: int, *more: object) -> dict[str, Any]:
    """What peers.R printed, or why it could not."""
    if not shutil.which("Rscript"):
        return {"absent": "R is not installed"}
    command = ["Rscript", PEERS, package, path, repeats, *more]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        return {"absent": "not installed" if done.returncode == NOT_INSTALLED else "failed"}
    return {name: float(value) for name, value in map(str.split, done.stdout.splitlines())}


def cpu(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    seconds = []
    for _ in range(repeats):
        began, value = time.process_time(), work()
        seconds.append(time.process_time() - began)
    return median(seconds), value


def row(work: str, cohort: str, ours: float, peer: str, theirs: dict, target: int, note="") -> str:
    if "absent" in theirs:
        return f"| {work} | {cohort} | {ours:.3g} | {peer}: {theirs['absent']} | | {target} | |"
    ratio = theirs["seconds"] / ours
    return (
        f"| {work} | {cohort} | {ours:.3g} | {peer} {theirs['seconds']:.3g} "
        f"| {ratio:.0f} | {target} | {note} |"
    )


def stage_one(name: str, cohort: Cohort, spec: ModelSpec, path: Path) -> str:
    repeats = 7 if len(cohort) < 5000 else 1
    ours, found = cpu(lambda: fit_markers(cohort, spec), repeats)
    peer = in_r("lme4", path, repeats)
    gap = found.log_likelihood - peer.get("log_likelihood", np.nan)
    return row("Stage 1", name, ours, "lme4", peer, 5, f"log-likelihood {gap:+.0e}")


def survival(name: str, cohort: Cohort, spec: ModelSpec, path: Path) -> Iterator[str]:
    problem, generator = Analysis(cohort, spec).survival, np.random.default_rng(0)
    near = stage2.search(problem, None, generator).optima[0].point
    starts = iter(stage2.random_points(problem, near, 3, 21, generator))
    ours = cpu(lambda: problem.finish(next(starts)), 21)[0]
    yield row("One three-phase start", name, ours, "matrixdist", in_r("matrixdist", path, 5), 10)

    at, patient = float(np.median(cohort.follow_up)) / 2, int(np.argmax(cohort.follow_up))
    jm = in_r("JM", path, 1, patient + 1, at)
    default = replace(spec, method="rolling")
    yield row("Default fit", name, cpu(lambda: fit(cohort, default), 3)[0], "JM", jm, 5)
    ours, model = cpu(lambda: fit(cohort, spec), 3)
    searched = f"1 to {len(model.candidates)} phases"
    yield row("Two-stage analysis", name, ours, "JM", jm, 2, searched)

    ours, model = cpu(lambda: fit(cohort, replace(spec, method="joint", link="value", phases=2)), 3)
    gap = f"log-likelihood {model.log_likelihood - jm.get('log_likelihood', np.nan):+.1f}"
    yield row("Two-phase joint fit", name, ours, "JM", jm, 20, gap)
    yield row("Two-phase joint fit", name, ours, "JMbayes2", in_r("JMbayes2", path, 1), 100)

    one, ahead = cohort.take([patient]), np.linspace(0, at, 36)[1:]
    ours = cpu(lambda: forecast(model, one, at, ahead), 21)[0]
    simulated = {**jm, "seconds": jm.get("forecast_seconds")}
    yield row("Forecast with band, 35 times", name, ours, "JM", simulated, 50)


def main(folder: Path | None) -> None:
    warm_up()
    print("| Work | Cohort | Ours, s | Peer, s | Times faster | Target | Beside the peer's |")
    print("|---" * 7 + "|")
    spec = ModelSpec(("haemoglobin",), method="two-stage")
    cohorts = {name: load(folder, name) for name in NAMES} if folder else {}
    cohorts["simulated 577"] = simulate(577, 2027).cohort, spec
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "cohort.csv")
        for name, (cohort, own_spec) in cohorts.items():
            write_for_r(cohort, own_spec, path)
            print(stage_one(name, cohort, own_spec, path), flush=True)
            print(*survival(name, cohort, own_spec, path), sep="\n", flush=True)
        if folder:
            cohort, three = TASKS["pbc3"].load(folder)
            three = replace(three, risk_covariates=())
            write_for_r(cohort, three, path)
            ours, peer = cpu(lambda: fit(cohort, three), 3)[0], in_r("JMbayes2", path, 1)
            print(row("Default fit, three markers", "pbcseq", ours, "JMbayes2", peer, 50))
        for size in (300, 10_000, 100_000):
            cohort = simulate(size, 2027).cohort
            write_for_r(cohort, spec, path)
            print(stage_one(f"simulated {size:,}", cohort, spec, path), flush=True)
