"""CPU seconds of a warm `coxian predict` of 50 simulated patients, whole process.

    python benchmarks/predict_start_up.py [OTHER_CHECKOUT ...]

Each checkout scores with its own default fit. They take turns, so a busy machine slows all alike.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from whole_processes import COXIAN, DEMO, run

RUNS = 11


def main(checkouts: list[Path], scratch: Path) -> None:
    # As after `pip install`, every module has its bytecode.
    compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    cohort, small = scratch / "cohort.csv", scratch / "small.csv"
    run(COXIAN, "simulate", "--size", 577, "--seed", 2027, "--out", cohort)
    run(COXIAN, "simulate", "--size", 50, "--seed", 1, "--out", small)
    asked = [small, "--at", 6, "--horizon", 12, "--out", scratch / "risks.csv"]
    seconds: list[list[float]] = [[] for _ in checkouts]
    for turn in range(RUNS + 1):
        for k, checkout in enumerate(checkouts):
            model, settings = scratch / f"{k}.json", compiled | {"PYTHONPATH": str(checkout)}
            if not turn:
                run(COXIAN, "fit", cohort, *DEMO.split(), "--out", model, **settings)
            seconds[k].append(run(COXIAN, "predict", model, *asked, **settings).cpu)
    own, *others = (median(each[1:]) for each in seconds)
    print(f"This checkout: {own:.2f} CPU s")
    for checkout, other in zip(checkouts[1:], others, strict=True):
        print(f"{checkout}: {other:.2f} CPU s, of which this takes {own / other:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main([Path(__file__).resolve().parents[1], *map(Path, sys.argv[1:])], Path(folder))
