"""Time of whole commands, as a user waits for them: start-up, scaling and use of the cores."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from against_peers import PEERS, in_r, write_for_r
from public_cohorts import load

COXIAN = str(Path(sys.executable).with_name("coxian"))
DEMO = (
    "--id patient_id --time month --marker haemoglobin --follow-up follow_up_months "
    "--status status --event died --time-unit months --covariate iron --risk-covariate age"
)
PBCSEQ = (
    "--id id --time day --marker bili --log bili --follow-up futime --status status --event 2 "
    "--transplant 1 --time-unit days"
)
NUMERICAL = {"numpy", "pandas", "scipy", "numba", "pyarrow", "statsmodels"}


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # the peak of its largest process


def run(*command: object, cores: set[int] | None = None, **environment: str) -> Cost:
    began = time.perf_counter()
    child = subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
        preexec_fn=(lambda: os.sched_setaffinity(0, cores)) if cores else None,
    )
    status, used = os.wait4(child.pid, 0)[1:]
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return Cost(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def start_up(folder: Path | None, scratch: Path) -> None:
    traced = subprocess.run(
        [sys.executable, "-X", "importtime", COXIAN, "--help"], capture_output=True, text=True
    )
    loaded = NUMERICAL & {line.split("|")[-1].strip() for line in traced.stderr.splitlines()}
    seconds = median(run(COXIAN, "--help").wall for _ in range(5))
    print(f"coxian --help: {seconds:.2f} s; numerical imports: {', '.join(loaded) or 'none'}")
    if folder is None:
        return
    fit = [COXIAN, "fit", folder / "pbcseq.csv", *PBCSEQ.split(), "--out", scratch / "model.json"]
    cold = run(*fit, NUMBA_CACHE_DIR=str(scratch / "kernels"))
    print(f"The first coxian fit of pbcseq, compiling its kernels: {cold.wall:.1f} s")
    run(*fit)
    print(f"A warm one: {median(run(*fit).cpu for _ in range(5)):.2f} CPU s")
    write_for_r(*load(folder, "pbcseq"), scratch / "r.csv")
    if absent := in_r("JM", scratch / "r.csv", 1).get("absent"):
        print(f"JM: {absent}")
    else:
        script = run(shutil.which("Rscript"), PEERS, "JM", scratch / "r.csv", 1)
        print(f"The R script that fits JM: {script.cpu:.2f} CPU s")


def scaling(scratch: Path, sizes: tuple[int, int] = (10_000, 100_000)) -> None:
    costs: dict[str, list[Cost]] = {}
    for size in sizes:
        data, model = scratch / f"{size}.csv", scratch / "model.json"
        commands = {
            "simulate": ["--size", size, "--seed", 2027, "--out", data],
            "fit": [data, *DEMO.split(), "--out", model],
            "predict": [model, data, "--at", 6, "--horizon", 12, "--out", scratch / "risks.csv"],
            "report": [model, data, "--out", scratch / "report.html"],
        }
        for name, options in commands.items():
            costs.setdefault(name, []).append(run(COXIAN, name, *options))
        fitted = json.loads(model.read_text())
        print(
            f"{size:,} patients, {fitted['scope']['results']:,} results: the fit alone took "
            f"{fitted['fit_seconds']:.1f} CPU s for 1 to {len(fitted['candidates'])} phases"
        )
    print(f"\n| Command | {sizes[0]:,}, CPU s | {sizes[1]:,}, CPU s | Ratio | Peak MB |")
    print("|---" * 5 + "|")
    for name, (small, large) in costs.items():
        ratio = large.cpu / small.cpu
        print(
            f"| {name} | {small.cpu:.1f} | {large.cpu:.1f} | {ratio:.1f} | {large.megabytes:.0f} |"
        )


def two_cores(scratch: Path) -> None:
    available = sorted(os.sched_getaffinity(0))
    if len(available) < 2:
        print("This machine has one core.")
        return
    print(
        "\n| Work, whole command | One core, s | Two cores, s | Times faster |\n" + "|---" * 4 + "|"
    )
    for what, size, name, options in [
        ("1,000 bootstrap replicates", 577, "fit", ["--bootstrap", 1000]),
        ("Validation", 577, "validate", []),
        ("Validation", 10_000, "validate", []),
    ]:
        data = scratch / "cohort.csv"
        run(COXIAN, "simulate", "--size", size, "--seed", 2027, "--out", data)
        command = [COXIAN, name, data, *DEMO.split(), *options, "--out", scratch / "out.json"]
        one, two = (run(*command, cores=set(available[:count])).wall for count in (1, 2))
        print(f"| {what}, {size:,} patients | {one:.1f} | {two:.1f} | {one / two:.2f} |")


def main(folder: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        start_up(folder, Path(scratch))
        scaling(Path(scratch))
        two_cores(Path(scratch))
