"""Intervals from resampling patients and fitting the whole model again."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from coxian_core.curves import cohort_average, patient_curves
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import eligible
from coxian_core.data.spec import Z95, Progress, no_progress
from coxian_core.data.stored import or_null
from coxian_core.errors import InputError
from coxian_core.fitting import refit
from coxian_core.model import FittedModel
from coxian_core.numerics.parallel import on_all_cores

MOST_REPLICATES = 20_000
CURVE_POINTS = 41
MOST_FAILED = 0.2  # of the replicates; beyond it the rest are no fair sample
RUNAWAY = 10  # robust standard deviations from the median replicate
CURVES = ("average_patient_survival", "average_patient_hazard", "cohort_average_survival")


@dataclass(frozen=True)
class Interval:
    """The fit's own estimate, and the replicates' standard deviation and 95% percentile limits.

    The last three are NaN where they are withheld.
    """

    estimate: float
    standard_error: float
    lower: float
    upper: float

    @property
    def normal(self) -> tuple[float, float]:
        """The estimate less and plus 1.96 standard errors: the paper's equation 23."""
        return self.estimate - Z95 * self.standard_error, self.estimate + Z95 * self.standard_error


@dataclass(frozen=True)
class Bootstrap:
    """Nothing in it is about any one patient."""

    replicates: int
    failed: int  # could not be fitted, did not converge or ran away; the intervals leave them out
    seed: int
    parameters: dict[str, Interval]  # the rates are the average patient's
    multipliers: dict[str, Interval]  # exp(-effect), by term
    times: list[float]
    curves: dict[str, list[Interval]]  # each of CURVES, at `times`
    competing: dict[str, Bootstrap] = field(default_factory=dict)  # each with others as censoring

    def to_dict(self) -> dict[str, Any]:
        def plain(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            return {key: or_null(v) if isinstance(v, float) else v for key, v in pairs}

        return asdict(self, dict_factory=plain)

    @property
    def withheld(self) -> bool:
        """Whether so many replicates failed that no interval is given."""
        return all(np.isnan(interval.lower) for interval in self.parameters.values())

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Bootstrap:
        def interval(ends: dict[str, Any]) -> Interval:
            return Interval(**{key: np.nan if v is None else float(v) for key, v in ends.items()})

        try:
            tables = {
                key: {name: interval(ends) for name, ends in stored[key].items()}
                for key in ("parameters", "multipliers")
            }
            curves = {key: [interval(ends) for ends in stored["curves"][key]] for key in CURVES}
            others = {n: cls.from_dict(each) for n, each in stored.get("competing", {}).items()}
            fields: dict[str, Any] = {**stored, **tables, "curves": curves, "competing": others}
            return cls(**fields)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError("The model's bootstrap is damaged. Run it again.") from error


def check_request(replicates: int, seed: int = 0) -> None:
    """Refuse at once what `bootstrap` would refuse."""
    if not 2 <= replicates <= MOST_REPLICATES:
        raise InputError(f"A bootstrap takes from 2 to {MOST_REPLICATES:,} replicates.")
    if seed < 0:
        raise InputError("The seed must be zero or more.")


def bootstrap(
    model: FittedModel,
    cohort: Cohort,
    replicates: int = 1000,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Bootstrap:
    """Refit every stage on each resample of the model's own cohort, keeping its number of phases.

    The result depends on the seed, and not on the number of cores or the order of the patients.
    """
    check_request(replicates, seed)
    if model.entered:
        raise InputError("This model was entered, not fitted, so it has no cohort to resample.")
    cohort = eligible(cohort, model.spec)[0].by_id()
    # A cause with one hazard for everyone has only its rate, whose standard error is exact.
    others = [n for n, cause in model.competing.items() if any(e.value for e in cause.effects)]
    causes = [(replace(model, competing={}), cohort)]
    causes += [(model.competing[name], cohort.for_cause(name)) for name in others]

    def part(done: int) -> Progress:
        return lambda share, step: progress((done + share) / len(causes), step)

    own, *rest = (_of_cause(*each, replicates, seed, part(k)) for k, each in enumerate(causes))
    return replace(own, competing=dict(zip(others, rest, strict=True)))


def _of_cause(
    model: FittedModel, cohort: Cohort, replicates: int, seed: int, progress: Progress
) -> Bootstrap:
    times = np.linspace(model.origin, model.scope.until(1.0), CURVE_POINTS)
    names, references = list(survival_parameters(model)), model.design.reference_levels
    effects = {names.index(e.estimand.key): e.estimand for e in model.effects}

    def summary(fitted: FittedModel, patients: Cohort) -> np.ndarray:
        average = patient_curves(fitted, fitted.average_clock, times)
        values = survival_parameters(fitted)
        for each in fitted.estimates:  # a category that the sample lacks, or cannot measure
            level = fitted.design.reference_levels.get(column := each.estimand.column)
            if column in references and (
                level != references[column] or np.isnan(each.standard_error)
            ):
                values.pop(each.estimand.key, None)
        curves = average.survival, average.hazard, cohort_average(fitted, patients, times).survival
        return np.concatenate([[values.get(name, np.nan) for name in names], *curves])

    def replicate(number: int) -> np.ndarray | None:
        generator = np.random.default_rng([seed, number])
        sample = cohort.take(generator.choice(len(cohort), len(cohort)))
        try:
            refitted = refit(model, sample, int(generator.integers(2**31)))
            found = summary(refitted, sample)
        except (InputError, np.linalg.LinAlgError):
            return None
        return found if refitted.converged and np.isfinite(found[len(names) :]).all() else None

    own = summary(model, cohort)
    found = on_all_cores(replicate, range(replicates), progress, "Replicate", len(cohort.times))
    draws = np.array([row for row in found if row is not None]).reshape(-1, len(own))
    amounts = [place for place, effect in effects.items() if effect.column not in references]
    draws = draws[~_runaway(draws[:, amounts]).any(axis=1)]
    intervals = _intervals(own, draws, replicates)
    with np.errstate(over="ignore"):
        factor, drawn = (np.exp(-values[..., list(effects)]) for values in (own, draws))
    factors = _intervals(factor, drawn, replicates)
    starts = range(len(names), len(own), CURVE_POINTS)
    return Bootstrap(
        replicates=replicates,
        failed=replicates - len(draws),
        seed=seed,
        parameters=dict(zip(names, intervals, strict=False)),
        multipliers={e.label: factor for e, factor in zip(effects.values(), factors, strict=True)},
        times=times.tolist(),
        curves={
            key: intervals[start : start + CURVE_POINTS]
            for key, start in zip(CURVES, starts, strict=True)
        },
    )


def survival_parameters(model: FittedModel) -> dict[str, float]:
    """By name, with the average patient's rates."""
    values = np.append(model.average_baseline.rates, model.own_estimates)
    # The mixed model's intercept moves with each sample's centring, so its part is left out.
    pairs = zip(model.estimands, values.tolist(), strict=True)
    return {estimand.key: value for estimand, value in pairs if estimand.role != "marker"}


def _runaway(draws: np.ndarray) -> np.ndarray:
    """Which draws (B, k) lie far beyond the bulk of their column."""
    if len(draws) < 10:
        return np.zeros(draws.shape, bool)
    low, middle, high = np.quantile(np.nan_to_num(draws), [0.1, 0.5, 0.9], axis=0)
    return (np.abs(draws - middle) > RUNAWAY * (high - low) / 2.56) & (high > low)


def _intervals(own: np.ndarray, draws: np.ndarray, replicates: int) -> list[Interval]:
    def interval(estimate: float, values: np.ndarray) -> Interval:
        values = values[np.isfinite(values)]
        if len(values) < max(2, (1 - MOST_FAILED) * replicates):
            return Interval(estimate, np.nan, np.nan, np.nan)
        # The (B + 1)p-th ordered values. NumPy's default holds only 93% with 100 replicates.
        lower, upper = np.quantile(values, [0.025, 0.975], method="weibull").tolist()
        with np.errstate(over="ignore"):
            error, bulk = float(values.std(ddof=1)), np.ptp(np.quantile(values, [0.1, 0.9]))
        # Where a few draws make the standard deviation, it describes only them.
        return Interval(estimate, error if error <= 3 * bulk else np.nan, lower, upper)

    return [interval(*pair) for pair in zip(own.tolist(), draws.T, strict=True)]
