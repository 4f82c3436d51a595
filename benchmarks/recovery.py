"""Two-stage beside joint on simulated cohorts: bias and coverage of alpha, and of forecast bands.

python benchmarks/recovery.py [COHORTS]

Each cohort has 577 patients, and the phases are chosen by AIC as by default. Bands are checked on
200 new patients for each cohort, alive at 12 months, against their true survival to 24 and 36.
"""

import sys
from functools import partial

import numpy as np

from coxian_core import ModelSpec, fit, forecast
from coxian_core.curves import personal_clock
from coxian_core.parallel import on_all_cores
from coxian_core.simulate import Truth, simulate
from coxian_core.spec import Z95, no_progress

TRUTHS = {
    "the paper's estimates": Truth(covariate_effects=False),
    "a strong link": Truth(alpha=(0.6, 0.4), covariate_effects=False),
}
AT, AHEAD = 12.0, np.array([12.0, 24.0])


def trial(truth: Truth, method: str, seed: int) -> list[float]:
    model = fit(simulate(577, seed, truth).cohort, ModelSpec(("haemoglobin",), method=method))
    errors = model.chosen.standard_errors[2 * model.phases - 1 :][:2]
    covered = np.abs(model.coefficients - truth.alpha) < Z95 * errors

    new = simulate(200, 1_000_000 + seed, truth)
    alive = new.cohort.follow_up > AT
    clocks = personal_clock(
        new.level[alive, None], new.drift[alive, None], AT + np.append(0, AHEAD)
    )
    survival = truth.baseline.survival(clocks)
    true = survival[:, 1:] / survival[:, :1]
    band = forecast(model, new.cohort.take(alive), AT, AHEAD)
    inside = ((band.lower <= true) & (true <= band.upper)).mean(axis=0)
    slope = model.markers.fixed_effects[0, 1]
    return [*model.coefficients, *covered, *inside, slope, model.converged]


def main(cohorts: int) -> None:
    print("| Truth | Method | Bias in α1, α2 (Monte Carlo SE) | Their coverage |", end=" ")
    print("Band coverage, 12 and 24 months ahead | Marker's slope | Converged |")
    print("|---" * 7 + "|")
    for name, truth in TRUTHS.items():
        for method in ("two-stage", "joint"):
            work = partial(trial, truth, method)
            trials = np.array(on_all_cores(work, range(cohorts), no_progress, "Cohort"))
            mean, error = trials.mean(axis=0), trials.std(axis=0) / np.sqrt(cohorts)
            bias = ", ".join(
                f"{mean[k] / true - 1:+.1%} ({error[k] / true:.1%})"
                for k, true in enumerate(truth.alpha)
            )
            print(
                f"| {name} | {method} | {bias} | {mean[2]:.1%}, {mean[3]:.1%} "
                f"| {mean[4]:.1%}, {mean[5]:.1%} | {mean[6]:.4f} | {mean[7]:.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
