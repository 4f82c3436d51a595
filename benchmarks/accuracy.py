"""Cross-validated Brier scores on public cohorts, beside the best recorded for other software.

    python benchmarks/accuracy.py DATA_FOLDER

docs/validation.md defines the score, and docs/benchmarks.md says how the peers were run.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from public_cohorts import cohort_of, tidy

from coxian_core import Cohort, ModelSpec, fit, forecast, warm_up
from coxian_core.validation import cross_validate
from coxian_core.validation.landmarks import RiskSet
from coxian_core.validation.study import FOLDS, folds_of

LOW_EGFR = 20


class Task(NamedTuple):
    data: str
    markers: str
    landmarks: tuple[float, ...]
    horizon: float
    peer: str  # the best, on the same folds
    brier: float
    risk_covariates: tuple[str, ...] = ()

    def load(self, folder: Path) -> tuple[Cohort, ModelSpec]:
        listed = self.markers.split(", ")
        names = tuple(name.removeprefix("log ") for name in listed)
        logs = tuple(name for name, given in zip(names, listed, strict=True) if name != given)
        unit = "months" if self.data == "aids" else "years"
        cohort = cohort_of(tidy(folder, self.data), unit, names, self.risk_covariates)
        return cohort, ModelSpec(names, logs, risk_covariates=self.risk_covariates)


TASKS = {  # "marker" is CD4 in aids, and haematocrit in the kidney cohort
    "pbc1": Task("pbcseq", "log bili", (2, 4, 6), 3, "JMbayes2 line", 0.11793),
    "pbc3": Task(
        "pbcseq",
        "log bili, albumin, log protime",
        (2, 4, 6),
        3,
        "survival forest",
        0.11278,
        ("age",),
    ),
    "pbc9": Task(
        "pbcseq",
        "log bili, albumin, log protime, log ast, log alk.phos, platelet, ascites, hepato, edema",
        (2, 4, 6),
        3,
        "survival forest",
        0.11527,
        ("age",),
    ),
    "aids": Task("aids", "marker", (2, 6, 12), 6, "survival forest", 0.14195),
    "haem": Task("renal_markers", "marker", (3, 6, 9), 5, "landmark Cox", 0.10045),
    "gfr": Task("renal_markers", "gfr", (3, 6, 9), 5, "survival forest", 0.09972),
    "gfr_h1": Task("renal_markers", "gfr", (2, 4, 6, 8, 10, 12), 1, "landmark Cox", 0.02408),
    "renal3": Task(
        "renal_markers", "gfr, marker, proteinuria", (3, 6, 9), 5, "landmark Cox", 0.08266, ("age",)
    ),
}


def sickest(task: Task, cohort: Cohort, spec: ModelSpec) -> str:
    """Held-out and observed risk where the latest eGFR is low."""
    folds, risks, died = folds_of(cohort), [], []
    models = [fit(cohort.take(folds != fold), spec) for fold in range(FOLDS)]
    for landmark in task.landmarks:
        at_risk = RiskSet.of(cohort, landmark, task.horizon)
        known = at_risk.known(cohort)
        known = known.results_of("gfr")
        low = known.markers["gfr"][known.offsets[1:] - 1] <= LOW_EGFR
        for fold, model in enumerate(models):
            some = low & (folds[at_risk.patients] == fold)
            risks += forecast(model, known.take(some), landmark, task.horizon).risk[:, 0].tolist()
            died += at_risk.outcomes.died[some].tolist()
    return f"{len(risks)} forecasts, mean risk {np.mean(risks):.1%}, observed {np.mean(died):.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Cross-validated Brier scores.")
    parser.add_argument("folder", type=Path, help="where the cohorts' CSV files are")
    folder, ratios = parser.parse_args().folder, []
    warm_up(["rolling"])
    print("| Task | Ours | Best peer | Ratio | Kaplan–Meier | Fit and validation, s |")
    print("|---" * 6 + "|")
    for name, task in TASKS.items():
        (cohort, spec), began = task.load(folder), time.perf_counter()
        fit(cohort, spec)
        scores = cross_validate(cohort, spec, task.landmarks, task.horizon)["average"]["scores"]
        ours, plain = (scores[key]["brier"]["estimate"] for key in ("model", "kaplan_meier"))
        ratios.append(ours / task.brier)
        print(
            f"| {name} | {ours:.4f} | {task.peer} {task.brier:.4f} | {ratios[-1]:.3f} "
            f"| {plain:.4f} | {time.perf_counter() - began:.1f} |"
        )
    print(f"Geometric mean of the ratios: {np.exp(np.log(ratios).mean()):.3f}")
    task = TASKS["gfr_h1"]
    print(f"Latest eGFR of {LOW_EGFR} or less: {sickest(task, *task.load(folder))}")


if __name__ == "__main__":
    main()
