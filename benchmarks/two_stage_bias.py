"""The two-stage fit on simulated cohorts of the paper's size: bias of alpha, and coverage.

python benchmarks/two_stage_bias.py [COHORTS] [REPLICATES]

Each cohort has 577 patients under the paper's estimates, with censoring and no covariates. Phases
are chosen by AIC. Coverage is of 95% intervals for exp(-alpha).
"""

import sys
from functools import partial

import numpy as np

from coxian_core import ModelSpec, fit
from coxian_core.bootstrap import bootstrap
from coxian_core.data.spec import Z95, no_progress
from coxian_core.numerics.parallel import on_all_cores
from coxian_core.simulate import Truth, simulate

TRUTH = Truth(covariate_effects=False)
ALPHA = np.array(TRUTH.alpha)
ROWS = (
    "`deviations`: mean estimate",
    "`published`: mean estimate",
    "`deviations`: coverage by standard errors",
    "`deviations`: coverage by bootstrap percentiles",
    "`deviations`: coverage by equation 23",
)


def trial(replicates: int, seed: int) -> tuple[np.ndarray, int, int]:
    """ROWS for each alpha, the fits that did not converge, and the replicates that failed."""
    cohort = simulate(577, seed, TRUTH).cohort
    model, published = (
        fit(cohort, ModelSpec(("haemoglobin",), link=link)) for link in ("deviations", "published")
    )
    errors = model.chosen.standard_errors[2 * model.phases - 1 :][:2]
    resampled = bootstrap(model, cohort, replicates, seed)
    pairs = list(zip(resampled.multipliers.values(), np.exp(-ALPHA), strict=True))
    rows = [
        model.own_estimates[:2],
        published.own_estimates[:2],
        np.abs(model.own_estimates[:2] - ALPHA) < Z95 * errors,
        [found.lower <= true <= found.upper for found, true in pairs],
        [found.normal[0] <= true <= found.normal[1] for found, true in pairs],
    ]
    return np.array(rows, float), 2 - model.converged - published.converged, resampled.failed


def main(cohorts: int = 200, replicates: int = 100) -> None:
    trials = on_all_cores(partial(trial, replicates), range(cohorts), no_progress, "Cohort")
    rows, unconverged, failed = map(np.array, zip(*trials, strict=True))
    means, errors = rows.mean(axis=0), rows.std(axis=0, ddof=1) / np.sqrt(cohorts)
    print(f"| (± Monte Carlo SE) | α1 = {ALPHA[0]} | α2 = {ALPHA[1]} |\n|---|---|---|")
    for name, mean, error in zip(ROWS, means, errors, strict=True):
        cells = [
            f"{m:.3f}, bias {m / true - 1:+.1%} ± {e / true:.1%}"
            if "estimate" in name
            else f"{m:.1%} ± {e:.1%}"
            for m, e, true in zip(mean, error, ALPHA, strict=True)
        ]
        print(f"| {name} | {' | '.join(cells)} |")
    print(f"\n{unconverged.sum()} of {2 * cohorts} fits did not converge.", end=" ")
    print(f"{failed.sum()} of {cohorts * replicates:,} replicates failed.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
