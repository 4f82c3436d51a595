"""The rolling method against simulated cohorts whose true risks are known.

    python benchmarks/rolling_truth.py [--cohorts 200] [--first 0]

The true risk is the generating model's chance of the event, given a patient's results and their
survival so far. Bands are of 300 new patients at each landmark, and Brier scores of 3,000,
for a tenth of the cohorts.
"""

import argparse

import numpy as np

import coxian_core as cc
from coxian_core import paper
from coxian_core.data.empirical import aalen_johansen
from coxian_core.data.spec import no_progress
from coxian_core.examples.kidney import MARKERS, kidney_cohort
from coxian_core.linear.mixed import MarkerModel
from coxian_core.linear.model import LinearModel
from coxian_core.numerics.parallel import on_all_cores
from coxian_core.simulate import Truth, simulate
from coxian_core.validation.landmarks import RiskSet
from coxian_core.validation.metrics import brier

LANDMARKS, HORIZON = (6, 12, 18), 12
KIDNEY_HORIZONS = (1 / 12, 0.5, 1, 2, 5)
DESIGNS = {
    "The paper's estimates, 577 patients": (577, Truth(covariate_effects=False)),
    "The paper's estimates, 200 patients": (200, Truth(covariate_effects=False)),
    "A strong link, 577 patients": (577, Truth(alpha=(0.6, 0.4), covariate_effects=False)),
}
SPEC = cc.ModelSpec(("haemoglobin",))


def true_model(truth: Truth) -> LinearModel:
    markers = MarkerModel(
        np.array([[truth.intercept, truth.slope]]),
        truth.covariance,
        np.array([truth.residual_variance]),
    )
    return LinearModel.from_parameters(SPEC, "months", markers, paper.BASELINE, truth.alpha)


def measure(size: int, truth: Truth, seeds: range) -> str:
    new = simulate(3000, 10**6, truth).cohort
    sets = [RiskSet.of(new, at, HORIZON) for at in LANDMARKS]
    known = [each.known(new) for each in sets]

    def forecasts(model, count=None):
        pairs = zip(known, LANDMARKS, strict=True)
        return [
            cc.forecast(model, k.take(np.arange(len(k))[:count]), at, HORIZON, band=bool(count))
            for k, at in pairs
        ]

    def score(model) -> float:
        pairs = zip(sets, forecasts(model), strict=True)
        return np.mean([brier(s.outcomes, f.risk[:, 0], s.outcomes.weights())[0] for s, f in pairs])

    risks = np.array([each.risk for each in forecasts(true_model(truth), 300)])

    def one(seed: int) -> list[float]:
        cohort = simulate(size, seed, truth).cohort
        model = cc.fit(cohort, SPEC)
        lower, upper = np.array(
            [[f.risk_lower, f.risk_upper] for f in forecasts(model, 300)]
        ).swapaxes(0, 1)
        ratio = np.nan
        if seed % 10 == 0:
            ratio = score(model) / score(
                cc.fit(cohort, cc.ModelSpec(SPEC.markers, method="two-stage"))
            )
        return [((lower <= risks) & (risks <= upper)).mean(), (upper - lower).mean(), ratio]

    found = np.array(on_all_cores(one, seeds, no_progress, ""))
    (covered, width, ratio), error = (
        np.nanmean(found, axis=0),
        found[:, 0].std() / np.sqrt(len(seeds)),
    )
    return f"{covered:.1%} (SE {100 * error:.1f}) | {width:.3f} | {ratio:.3f}"


def by_horizon(seeds: range) -> str:
    """Graft failures forecast over those observed, in 5,000 new patients of the kidney clinic."""
    new, ahead = kidney_cohort(5000, 10**6), np.array(KIDNEY_HORIZONS)
    spec = cc.ModelSpec(MARKERS, ("egfr",), risk_covariates=("age",))
    models = [cc.fit(kidney_cohort(400, seed), spec) for seed in seeds]
    expected, observed = np.zeros((len(models), len(ahead))), np.zeros(len(ahead))
    for at in np.arange(0.5, 8.1, 1.5):
        at_risk = new.take(new.follow_up > at)
        seen = aalen_johansen(at_risk).since(at)
        observed += len(at_risk) * seen.risks[0, seen.steps(at + ahead)]
        expected += [cc.forecast(m, at_risk, at, ahead, band=False).risk.sum(0) for m in models]
    ratios = expected / observed
    return " | ".join(
        f"{m:.2f} ({s:.2f})" for m, s in zip(ratios.mean(0), ratios.std(0), strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Coverage and accuracy of the rolling method.")
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    args = parser.parse_args()
    cc.warm_up(["rolling", "two-stage"])
    print("| Design | Coverage | Width | Brier over two-stage's |\n|---|---|---|---|")
    for name, design in DESIGNS.items():
        print(
            f"| {name} | {measure(*design, range(args.first, args.first + args.cohorts))} |",
            flush=True,
        )
    print(
        "Kidney clinic, expected over observed (SD), by years ahead:", *np.round(KIDNEY_HORIZONS, 2)
    )
    print(by_horizon(range(args.first, args.first + args.cohorts // 10)))


if __name__ == "__main__":
    main()
