"""The time of a fit as markers and patients multiply. All but pbcseq is simulated.

python benchmarks/shapes.py [--data DATA_FOLDER]
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np
from public_cohorts import cohort_of, tidy

from coxian_core import Cohort, ModelSpec, fit, warm_up
from coxian_core.simulate import simulate
from coxian_core.validation import cross_validate

LOGGED = ("bili", "protime", "ast", "alk.phos", "chol")
NINE = (*LOGGED, "albumin", "platelet", "edema", "stage")


def many_markers(count: int, size: int = 500) -> Cohort:
    """Ten visits each. No marker has a trend, and only the first bears on the risk."""
    generator, patient = np.random.default_rng(0), np.repeat(np.arange(size), 10)
    levels = generator.normal(size=(count, size))
    death = generator.exponential(5 * np.exp(0.5 * levels[0]))
    values = levels[:, patient] + generator.normal(0, 0.5, (count, len(patient)))
    return Cohort.from_arrays(
        ids=np.arange(size).astype(str),
        patient=patient,
        times=np.tile(np.linspace(0, 0.95, 10), size) * death.clip(max=8)[patient],
        markers={f"m{k}": row for k, row in enumerate(values)},
        follow_up=death.clip(max=8),
        event=death < 8,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Times of fits of many shapes.")
    parser.add_argument("--data", type=Path, help="the folder of public cohorts")
    folder = parser.parse_args().data
    warm_up(["rolling", "joint"])
    for count in (4, 40):
        cohort = many_markers(count)
        model = fit(cohort, ModelSpec(tuple(cohort.markers)))
        size = len(json.dumps(model.to_dict(), indent=2)) / 1e6
        print(f"{count} markers: {model.fit_seconds:.2f} CPU s, a model of {size:.2f} MB")
    if folder:
        spec = ModelSpec(NINE, LOGGED, method="joint", link="value", phases=2)
        model = fit(cohort_of(tidy(folder, "pbcseq"), markers=NINE), spec)
        print(f"Joint fit of nine pbcseq markers: {model.fit_seconds:.1f} CPU s")
    for patients in (10_000, 100_000):
        cohort, spec = simulate(patients, 2027).cohort, ModelSpec(("haemoglobin",))
        began = time.perf_counter()
        fit(cohort, spec)
        cross_validate(cohort, spec)
        own, worker = (
            resource.getrusage(who).ru_maxrss / 1024
            for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )
        print(
            f"{patients:,} patients, fit and validation: {time.perf_counter() - began:.1f} s; "
            f"peak {own:.0f} MB, and {worker:.0f} MB in a worker"
        )


if __name__ == "__main__":
    main()
