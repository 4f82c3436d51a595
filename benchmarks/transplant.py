"""The transplant chapter's Tables 3.1 to 3.3 beside ours, then bias and coverage.

python benchmarks/transplant.py [TABLES [RECOVERY [FREED]]]    the cohorts for each part; 0 skips it

Each cohort has 500 patients. The chapter gives no covariates or visit times, so we chose an
intercept and a group that holds 40% of patients, a result about every six months, and five years
of follow-up. Its survival comparator is a Cox model, which has no intercept; ours is exponential.
"""

import sys
from dataclasses import replace

import numpy as np

from coxian_core import Coxian, ModelSpec, fit
from coxian_core.candidates import Candidate
from coxian_core.data.spec import no_progress
from coxian_core.fitting import refit
from coxian_core.numerics.parallel import on_all_cores
from coxian_core.transplant import parameters
from coxian_core.transplant.simulate import LIVER, Truth, simulated_cohort

SPEC = ModelSpec(
    ("marker",), (), ("group",), (), {"group": "0"}, "transplant", "deviations", "chapter"
)
NAMES = ["ζ", "α1", "α2", "β1", "β2", "β3", "β4", "σ²", "γ1", "θ"]
FULL_NAMES = [*NAMES[:7], *(parameters.NAMES[s] for s in ("residual_variance", "gamma1", "theta"))]
TRUE = np.array([-2, 0.1, 2, 6, 0.5, -2, 0.2, 1, 0.2, 0.03])
REPORTED = {  # the chapter's mean estimates, in the order of NAMES
    "3.1 joint": [-2.15, 0.10, 2.03, 6.00, 0.49, -2.00, 0.21, 1.00, 0.19, 0.03],
    "3.1 separate": [-2.01, 0.10, 2.03, 6.00, 0.49, -2.00, 0.21, 1.00, 0.19, 0.03],
    "3.2 joint": [-2.54, 0.10, 2.04, 6.00, 0.49, -2.00, 0.21, 1.00, 0.19, 0.03],
    "3.2 separate": [-1.76, 0.10, 2.04, 6.00, 0.49, -2.00, 0.21, 1.00, 0.19, 0.03],
    "3.3 50%": [-2.54, 0.10, 2.04, 6.00, 0.49, -2.00, 0.21, 1.00, 0.19, 0.03],
    "3.3 90%": [-4.49, 0.10, 2.05, 6.00, 0.49, -2.00, 0.21, 1.00, 0.19, 0.03],
}


def trials(truth: Truth, cohorts: int) -> tuple[np.ndarray, np.ndarray]:
    """For the joint and the separate fits: (cohorts, 2, parameters) estimates and errors."""
    joint, separate, converged = [], [], 0
    for seed in range(cohorts):
        model = fit(simulated_cohort(500, seed, truth), SPEC)
        apart = model.comparator  # type: ignore[attr-defined]
        joint.append([model.chosen.estimates, model.chosen.standard_errors])
        separate.append([list(apart.estimates.values()), list(apart.standard_errors.values())])
        converged += model.converged
    print(f"{converged} of {cohorts} joint fits converged.", file=sys.stderr, flush=True)
    return with_zeta(joint), with_zeta(separate)


def with_zeta(listed: list) -> np.ndarray:
    """zeta is the log of the one exit rate."""
    fits = np.array(listed, float)
    fits[:, 1, 0] /= fits[:, 0, 0]
    fits[:, 0, 0] = np.log(fits[:, 0, 0])
    return fits


def cells(fits: np.ndarray, true: np.ndarray, names: list[str] = FULL_NAMES) -> list[str]:
    """The mean estimate, its Monte Carlo error, and how often the 95% interval held the truth."""
    mean, error = fits[:, 0].mean(axis=0), fits[:, 0].std(axis=0, ddof=1) / np.sqrt(len(fits))
    lower, upper = np.transpose([list(map(parameters.limits, names, *each)) for each in fits])
    covered = ((true > lower.T) & (true < upper.T)).mean(axis=0)
    return [f"{m:.4g} ({e:.1g}), {c:.1%}" for m, e, c in zip(mean, error, covered, strict=True)]


def show(title: str, names: list[str], true: np.ndarray, columns: dict[str, list]) -> None:
    print(f"\n{title}\n\n| Parameter | Truth | {' | '.join(columns)} |")
    print("|---" * (2 + len(columns)) + "|")
    for row in zip(names, (f"{value:.4g}" for value in true), *columns.values(), strict=True):
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def chapter_tables(cohorts: int) -> None:
    def beside(label: str, fits: np.ndarray, key: str) -> dict[str, list]:
        return {label: cells(fits, TRUE), f"{label}: chapter": REPORTED[key]}

    fifth, separate = trials(Truth(share_just_in_time=0.2), cohorts)
    first = beside("Joint", fifth, "3.1 joint") | beside("Separate", separate, "3.1 separate")
    show(f"Table 3.1: linked, 20% transplanted, {cohorts} cohorts", NAMES, TRUE, first)
    joint, separate = trials(Truth(share_just_in_time=0.5, kappa=0.0), cohorts)
    second = beside("Joint", joint, "3.2 joint") | beside("Separate", separate, "3.2 separate")
    show(f"Table 3.2: not linked, 50% transplanted, {cohorts} cohorts", NAMES, TRUE, second)
    third = beside("20%", fifth, "3.1 joint")
    for share in (0.5, 0.9):
        joint = trials(Truth(share_just_in_time=share), cohorts)[0]
        third |= beside(f"{share:.0%}", joint, f"3.3 {share:.0%}")
    show(f"Table 3.3: by share transplanted, {cohorts} cohorts", NAMES, TRUE, third)


def recovery(cohorts: int) -> None:
    """To save time, each fit climbs from the estimates for another cohort, with no other start."""
    truth = Truth(offer_rate=0.2)
    pilot = fit(simulated_cohort(500, 10**6, truth), SPEC)

    def chosen(seed: int) -> Candidate:
        return refit(pilot, simulated_cohort(500, seed, truth), seed=0).chosen

    found = on_all_cores(chosen, range(1, cohorts + 1), no_progress, "Cohort")
    fits = with_zeta([[each.estimates, each.standard_errors] for each in found])
    converged = sum(each.converged for each in found)
    title = f"Independent transplant times: {cohorts} cohorts, {converged} converged"
    show(title, NAMES, TRUE, {"Joint": cells(fits, TRUE)})


def freed_recovery(cohorts: int) -> None:
    """On the demo's list with one phase."""
    truth = replace(LIVER, baseline=Coxian([0.012]))
    spec = replace(SPEC, transplant_variant="freed", risk_covariates=("age",), phases=1)
    models = [fit(simulated_cohort(500, seed, truth), spec) for seed in range(cohorts)]
    print(f"{sum(m.converged for m in models)} of {cohorts} freed fits converged.", file=sys.stderr)
    fits = np.array([[model.chosen.estimates, model.chosen.standard_errors] for model in models])
    true = [0.012, *truth.alpha, *truth.beta, *truth.scales, truth.residual_variance]
    true += [truth.gamma1, truth.kappa, -truth.age_effect]
    title = f"The freed model, independent transplant times, {cohorts} cohorts"
    names = models[0].parameter_names
    show(title, names, np.array(true), {"Joint": cells(fits, np.array(true), names)})


if __name__ == "__main__":
    sizes = [*map(int, sys.argv[1:]), *(12, 1500, 60)[len(sys.argv) - 1 :]]
    for part, size in zip((chapter_tables, recovery, freed_recovery), sizes, strict=True):
        if size:
            part(size)
