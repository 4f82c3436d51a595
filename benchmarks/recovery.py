"""Two-stage beside joint on simulated cohorts: bias and coverage of alpha, and of forecast bands.

python benchmarks/recovery.py [COHORTS]

Each cohort has 577 patients. Bands are checked on 200 new patients for each cohort, alive at 12
months, against their true survival to 24 and 36.
"""

import sys
from functools import partial

import numpy as np

from coxian_core import ModelSpec, fit, forecast
from coxian_core.clocks import personal_clock
from coxian_core.data.spec import Z95, no_progress
from coxian_core.numerics.parallel import on_all_cores
from coxian_core.simulate import Simulation, Truth, simulate

TRUTHS = {
    "the paper's estimates": Truth(covariate_effects=False),
    "a strong link": Truth(alpha=(0.6, 0.4), covariate_effects=False),
}
FITS = {
    "two-stage": ModelSpec(("haemoglobin",), method="two-stage"),
    "joint": ModelSpec(("haemoglobin",), method="joint"),
    "joint, the true 3 phases": ModelSpec(("haemoglobin",), method="joint", phases=3),
}
AT, AHEAD = 12.0, np.array([12.0, 24.0])


def luck(truth: Truth, simulation: Simulation) -> list[float]:
    """The score for alpha at the truth, given the true deviations. Its mean is zero, and it
    follows the estimates' chance error, so it serves as a control variate."""
    cohort = simulation.cohort

    def log_likelihood(alpha: np.ndarray) -> float:
        level, drift = (alpha * simulation.deviations).T
        clock = personal_clock(level, drift, cohort.follow_up)
        death = np.log(truth.baseline.density(clock)) - level - drift * cohort.follow_up
        return np.where(cohort.event, death, np.log(truth.baseline.survival(clock))).sum()

    return [
        (log_likelihood(truth.alpha + step) - log_likelihood(truth.alpha - step)) / 2e-5
        for step in 1e-5 * np.eye(2)
    ]


def trial(truth: Truth, spec: ModelSpec, seed: int) -> list[float]:
    simulation = simulate(577, seed, truth)
    model = fit(simulation.cohort, spec)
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
    error = model.coefficients / truth.alpha - 1
    return [*error, *covered, *inside, slope, model.converged, *luck(truth, simulation)]


def bias(errors: np.ndarray, controls: np.ndarray) -> str:
    """Each column's mean and its Monte Carlo SE, less what the controls explain."""
    design = np.column_stack([np.ones(len(errors)), controls])
    fitted = np.linalg.lstsq(design, errors)[0]
    spreads = (errors - design @ fitted).std(axis=0) / np.sqrt(len(errors))
    return ", ".join(f"{m:+.1%} ({se:.1%})" for m, se in zip(fitted[0], spreads, strict=True))


def main(cohorts: int) -> None:
    print("| Truth | Fit | Bias in α1, α2 (SE) | With a control variate | Coverage of α |", end=" ")
    print("Coverage of bands | Marker's slope | Converged |\n" + "|---" * 8 + "|")
    for name, truth in TRUTHS.items():
        for method, spec in FITS.items():
            work = partial(trial, truth, spec)
            trials = np.array(on_all_cores(work, range(cohorts), no_progress, "Cohort"))
            mean, errors, controls = trials.mean(axis=0), trials[:, :2], trials[:, -2:]
            print(
                f"| {name} | {method} | {bias(errors, controls[:, :0])} | {bias(errors, controls)} "
                f"| {mean[2]:.1%}, {mean[3]:.1%} | {mean[4]:.1%}, {mean[5]:.1%} "
                f"| {mean[6]:.4f} | {mean[7]:.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
