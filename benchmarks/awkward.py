"""Small, awkward, simulated cohorts through every method.

    python benchmarks/awkward.py [--cohorts 1000] [--first 0] [--method NAME]...

Each fit must end as a sound fit, a plain refusal or "not converged". It exits 1 on anything else.
"""

import argparse
import json
import sys
import traceback
import warnings
from collections import Counter

import numpy as np
import pandas as pd

import coxian_core as cc
from coxian_core.data.eligibility import eligible
from coxian_core.data.empirical import aalen_johansen
from coxian_core.data.spec import METHODS, no_progress
from coxian_core.numerics.parallel import on_all_cores

GOOD = ("sound", "refused", "not converged")
ABSURD_GAP = 0.35  # between forecast and observed survival, or three standard errors if more
SLOWEST, FASTEST = 1e-6, 1e8  # of a rate above zero, in moves in the longest follow-up


def awkward(seed: int) -> tuple[cc.Cohort, dict]:
    """A cohort of 8 to 120 patients with a few troubles, and the model's choices."""
    generator = np.random.default_rng(seed)

    def sometimes(chance: float) -> bool:
        return bool(generator.random() < chance)

    size = int(np.exp(generator.uniform(np.log(8), np.log(120))))
    level, slope = generator.normal(size=(2, size)) * generator.choice([0, 0.2, 1, 1], (2, 1))
    strength, shape = generator.choice([0, 0.7, 3]), generator.choice([0.4, 1, 1, 4])
    death = 3 * generator.weibull(shape, size) * np.exp(strength * level / shape)
    death[generator.random(size) < 0.6 * sometimes(0.2)] = np.inf
    end = np.minimum(death, generator.uniform(0.3, 1, size) * generator.choice([1, 4, 12])) + 0.01
    event = death < end
    if sometimes(0.2):  # heavy ties
        end = np.ceil(end * 2) / 2
    entry = end * generator.uniform(0, 0.8, size) * sometimes(0.2)
    patient = np.repeat(
        np.arange(size), generator.integers(1, generator.choice([3, 6, 25]) + 1, size)
    )
    later = np.diff(patient, prepend=-1) == 0
    times = entry[patient] + later * generator.random(len(patient)) * (end - entry)[patient]
    if sometimes(0.2):
        times = np.maximum(np.floor(times * 2) / 2, entry[patient])

    def marker() -> np.ndarray:
        noise = generator.standard_t(generator.choice([2, 30]), len(patient))
        values = (
            level[patient]
            + 0.3 * slope[patient] * times
            + generator.choice([0.001, 0.3, 2]) * noise
        )
        values = values.round() if sometimes(0.15) else values
        values = np.exp(values.clip(-6, 6)) if sometimes(0.15) else values
        values = values * generator.choice([1, 1, 0.01, 1e4]) + generator.choice([0, 0, 7.4, 1e4])
        return np.where(generator.random(len(patient)) < 0.4 * sometimes(0.2), np.nan, values)

    unit, start = generator.choice([1, 1, 365.25, 0.01]), 70 * sometimes(0.15)
    markers = {f"m{k}": marker() for k in range(generator.choice([1, 1, 1, 2, 3]))}
    sites = generator.choice(list("abcd"), size, p=[0.6, 0.3, 0.07, 0.03])
    cohort = cc.Cohort.from_arrays(
        ids=np.arange(size).astype(str),
        patient=patient,
        times=(times + start) * unit,
        markers=markers,
        follow_up=(end + start) * unit,
        event=event,
        entry=(entry + start) * unit,
        patient_covariates={"age": generator.normal(60, 10, size), "site": pd.Categorical(sites)},
        competing={"other": ~event & (generator.random(size) < 0.4 * sometimes(0.3))},
    )
    return cohort, {
        "markers": tuple(markers),
        "covariates": [name for name in ("age", "site") if sometimes(0.12)],
        "risk_covariates": [name for name in ("age", "site") if sometimes(0.2)],
        "link": str(generator.choice(["deviations", "trend", "value"])),
    }


def outcome(seed: int, method: str) -> str:
    cohort, choices = awkward(seed)
    if method in ("rolling", "transplant"):
        choices["link"] = ""
    if method == "transplant":
        choices["markers"] = choices["markers"][:1]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model = cc.fit(cohort, cc.ModelSpec(method=method, **choices))
            model = cc.model_from_dict(json.loads(json.dumps(model.to_dict(), allow_nan=False)))
            return judged(model, eligible(cohort, model.spec)[0])
    except cc.InputError as error:
        return "damaged file" if "damaged" in str(error) else "refused"
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"crashed: {error!r:.70} in {place.name}"


def judged(model, cohort: cc.Cohort) -> str:
    """Forecasts from an early time are held against what became of those at risk then."""
    span = cohort.follow_up.max() - model.origin
    for fit in model.candidates:
        if abs(fit.log_likelihood) > 1e7:
            return "absurd log-likelihood"
    if not model.converged:
        return "not converged"
    rates = model.average_baseline.rates * span
    if rates.max() > FASTEST or rates[rates > 0].min(initial=1) < SLOWEST:
        return "absurd rate"
    at = np.quantile(cohort.joins, 0.6)
    followed = cohort.take((cohort.joins <= at) & (cohort.follow_up > at))
    if len(followed) < 2:
        return "sound"
    ahead = np.quantile(followed.follow_up, [0.25, 0.5, 0.75]) - at
    found = cc.forecast(model, followed, at, ahead)
    if not np.isfinite([found.survival, found.lower, found.upper, found.hazard]).all():
        return "no forecast"
    seen = aalen_johansen(followed).since(at)
    hazards = seen.hazards[: len(model.causes)] if model.competing else seen.hazards[:1]
    observed = np.cumprod(1 - hazards.sum(axis=0))[seen.steps(at + ahead)]
    allowed = max(ABSURD_GAP, 1.5 / np.sqrt(len(followed)))
    return (
        "absurd survival"
        if np.abs(found.survival.mean(axis=0) - observed).max() > allowed
        else "sound"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Awkward cohorts through every method.")
    parser.add_argument("--cohorts", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--method", action="append", choices=METHODS)
    args = parser.parse_args()
    seeds, faults = range(args.first, args.first + args.cohorts), 0
    for method in args.method or METHODS:
        cc.warm_up([method])
        found = on_all_cores(lambda seed, m=method: outcome(seed, m), seeds, no_progress, "")
        print(method)
        for kind, count in Counter(found).most_common():
            some = (
                [] if kind in GOOD else [s for s, k in zip(seeds, found, strict=True) if k == kind]
            )
            print(f"  {count:5} {kind}", *([f"(seeds {some[:8]})"] if some else []), flush=True)
            faults += len(some)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
