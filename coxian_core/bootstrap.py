"""Intervals from resampling patients and fitting the whole model again."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from coxian_core.curves import cohort_average, patient_curves
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import eligible
from coxian_core.data.spec import Z95, Progress, no_progress
from coxian_core.errors import InputError
from coxian_core.linear.model import LinearModel
from coxian_core.model import FittedModel
from coxian_core.numerics.parallel import on_all_cores

MOST_REPLICATES = 20_000
CURVE_POINTS = 41
EFFECT = "effect of "  # starts the name of a parameter that multiplies the rates by exp(-it)
CURVES = ("average_patient_survival", "average_patient_hazard", "cohort_average_survival")


@dataclass(frozen=True)
class Interval:
    """The fit's own estimate, and the replicates' standard deviation and 95% percentile limits."""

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
    failed: int  # could not be fitted or did not converge; the intervals leave them out
    seed: int
    parameters: dict[str, Interval]  # the rates are the average patient's
    multipliers: dict[str, Interval]  # exp(-effect), by term
    times: list[float]
    curves: dict[str, list[Interval]]  # each of CURVES, at `times`

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Bootstrap:
        try:
            tables = {
                key: {name: Interval(**ends) for name, ends in stored[key].items()}
                for key in ("parameters", "multipliers")
            }
            curves = {key: [Interval(**ends) for ends in stored["curves"][key]] for key in CURVES}
            fields: dict[str, Any] = {**stored, **tables, "curves": curves}
            return cls(**fields)
        except (LookupError, TypeError, AttributeError) as error:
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
    if model.log_likelihood is None:
        raise InputError("This model was entered, not fitted, so it has no cohort to resample.")
    cohort = eligible(cohort, model.spec)[0]
    by_id = np.argsort(cohort.ids.astype(str), kind="stable")
    times = np.linspace(0, model.scope.support or 1.0, CURVE_POINTS)
    names = list(survival_parameters(model))

    def summary(fitted: FittedModel, patients: Cohort) -> np.ndarray:
        average = patient_curves(fitted, fitted.average_clock, times)
        values = survival_parameters(fitted)
        curves = average.survival, average.hazard, cohort_average(fitted, patients, times).survival
        return np.concatenate([[values.get(name, np.nan) for name in names], *curves])

    def replicate(number: int) -> np.ndarray | None:
        generator = np.random.default_rng([seed, number])
        sample = cohort.take(generator.choice(by_id, len(cohort)))
        try:
            refitted = model.refit(sample, int(generator.integers(2**31)))
        except (InputError, np.linalg.LinAlgError):
            return None
        found = summary(refitted, sample)
        return found if refitted.converged and np.isfinite(found).all() else None

    own = summary(model, cohort.take(by_id))
    found = on_all_cores(replicate, range(replicates), progress, "Replicate")
    draws = np.array([row for row in found if row is not None])
    if len(draws) < 2:
        raise InputError(
            f"{replicates - len(draws):,} of {replicates:,} replicates could not be fitted, which "
            "leaves no interval. Fit fewer phases, or leave out covariates with rare categories."
        )
    intervals = _intervals(own, draws)
    effects = [place for place, name in enumerate(names) if name.startswith(EFFECT)]
    # The limit keeps the variance of a runaway estimate finite.
    factors = (np.exp(-values[..., effects].clip(-300)) for values in (own, draws))
    starts = range(len(names), len(own), CURVE_POINTS)
    return Bootstrap(
        replicates=replicates,
        failed=replicates - len(draws),
        seed=seed,
        parameters=dict(zip(names, intervals, strict=False)),
        multipliers={
            names[place].removeprefix(EFFECT): interval
            for place, interval in zip(effects, _intervals(*factors), strict=True)
        },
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
    kept = len(values) - (len(model.markers.vector) if isinstance(model, LinearModel) else 0)
    return dict(zip(model.parameter_names[:kept], values.tolist(), strict=False))


def _intervals(own: np.ndarray, draws: np.ndarray) -> list[Interval]:
    # The (B + 1)p-th ordered values. NumPy's default holds only 93% with 100 replicates.
    limits = np.quantile(draws, [0.025, 0.975], axis=0, method="weibull")
    columns = [own, draws.std(axis=0, ddof=1), *limits]
    return [Interval(*row) for row in np.transpose(columns).tolist()]
