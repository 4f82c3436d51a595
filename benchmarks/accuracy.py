"""Cross-validated Brier scores on public cohorts, beside the scores recorded for other software.

    python benchmarks/accuracy.py DATA_FOLDER

docs/validation.md defines the score.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from public_cohorts import cohort_of, load, tidy

from coxian_core import Cohort, ModelSpec
from coxian_core.validation import cross_validate

CONFIGURATIONS = [
    (method, link) for method in ("two-stage", "joint") for link in ("deviations", "trend", "value")
]
PEERS = ("JMbayes2", "JM", "landmark Cox")
COMPARATORS = {"landmark_cox": "our landmark Cox", "kaplan_meier": "our Kaplan–Meier"}


@dataclass(frozen=True)
class Case:
    name: str
    cohort: Cohort
    spec: ModelSpec
    landmarks: tuple[float, ...]
    horizon: float
    peers: dict[str, float] = field(default_factory=dict)  # recorded earlier, on the same folds


def cases(folder: Path) -> Iterator[Case]:
    recorded = {"JMbayes2": 0.1179, "JM": 0.1195, "landmark Cox": 0.1248}
    yield Case("pbcseq", *load(folder, "pbcseq"), (2, 4, 6), 3, recorded)
    recorded = {"JMbayes2": 0.1442, "JM": 0.1456, "landmark Cox": 0.1447}
    yield Case("aids", *load(folder, "aids"), (2, 6, 12), 6, recorded)
    spec = ModelSpec(("bili", "albumin", "protime"), ("bili", "protime"), risk_covariates=("age",))
    cohort = cohort_of(tidy(folder, "pbcseq"), markers=spec.markers, covariates=("age",))
    yield Case("pbcseq, 3 markers and age", cohort, spec, (2, 4, 6), 3, {"JMbayes2": 0.1173})
    yield Case("renal", *load(folder, "renal"), (3, 6, 9), 5)


def column(case: Case) -> dict[str, str]:
    """The case's cells, by row. A score above the best peer's is marked."""
    times = ", ".join(map(str, case.landmarks))
    cells = {"landmarks; horizon": f"{times}; {case.horizon} {case.cohort.time_unit}"}
    cells |= {peer: f"{case.peers[peer]:.4f}" if peer in case.peers else "" for peer in PEERS}
    for method, link in CONFIGURATIONS:
        spec = replace(case.spec, method=method, link=link)
        result = cross_validate(case.cohort, spec, case.landmarks, case.horizon)
        scores = {
            name: own["brier"]["estimate"] for name, own in result["average"]["scores"].items()
        }
        cells |= {label: f"{scores[name]:.4f}" for name, label in COMPARATORS.items()}
        behind = round(scores["model"], 4) > min(case.peers.values(), default=1.0)
        cells[f"{method}, {link}"] = f"{scores['model']:.4f}" + " (behind)" * behind
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description="Cross-validated Brier scores.")
    parser.add_argument("folder", type=Path, help="where the cohorts' CSV files are")
    columns = {case.name: column(case) for case in cases(parser.parse_args().folder)}
    print("| |", " | ".join(columns), "|")
    print("|---" * (1 + len(columns)) + "|")
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(cells[row] for cells in columns.values()), "|")


if __name__ == "__main__":
    main()
