"""The one way in to every method of fitting."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coxian_core.agreement import agreement, forecast_gap
from coxian_core.candidates import RUNAWAY, Unsound
from coxian_core.data.cohort import Cohort, require_cohort
from coxian_core.data.eligibility import eligible, never_measured, weak_points
from coxian_core.data.scope import Scope
from coxian_core.data.spec import METHODS, ModelSpec, Progress, no_progress
from coxian_core.errors import InputError
from coxian_core.forecasting import forecast
from coxian_core.model import FittedModel
from coxian_core.numerics.threads import cpu_seconds, one_blas_thread

FEW_EVENTS = 50  # with fewer, a fit whose forecasts are absurd has chased noise

# Each is imported when first used, since loading one method's kernels slows every command.
_HOMES = {
    "rolling": ("rolling", "RollingModel"),
    "two-stage": ("linear", "LinearModel"),
    "joint": ("linear", "LinearModel"),
    "transplant": ("transplant", "TransplantModel"),
}


class Method(NamedTuple):
    """Its cohorts are as `eligible` leaves them, with time counted from the origin."""

    fit: Callable[[Cohort, ModelSpec, Progress], FittedModel]
    refit: Callable[[Any, Cohort, ModelSpec, int], FittedModel]
    model: type[FittedModel]


def method_of(spec: ModelSpec) -> Method:
    package, name = _HOMES[spec.method]
    module = import_module(f"coxian_core.{package}.fit")
    return Method(module.fit, module.refit, getattr(module, name))


def fit(cohort: Cohort, spec: ModelSpec, progress: Progress = no_progress) -> FittedModel:
    """Fit the model that `spec` describes. The same cohort and spec give the same model."""
    require_cohort(cohort)
    _load_kernels(spec.method)
    began, method = cpu_seconds(), method_of(spec)
    offered = len(cohort)
    cohort, left_out = eligible(cohort, spec)
    if not method.model.takes_binary_markers:
        _refuse_binary_markers(cohort, spec)
    cohort = cohort.by_id()
    origin = method.model.origin_for(cohort, spec)
    with _refusing_runaways():
        model = method.fit(cohort.since(origin), spec, progress)
    model = _checked(_placed(model, origin, Scope.of(cohort, spec)), cohort)
    censored = tuple(n for n, had in cohort.competing.items() if had.any() and not model.competing)
    tallies, doubts = left_out + never_measured(cohort, spec), weak_points(cohort, offered)
    if censored:
        doubts += (
            f"This method treats {' and '.join(censored)} as censoring, so its risks are those of "
            "a world without it, and higher than patients face.",
        )
    progress(1.0, "Finished")
    notes, seconds = model.notes + tallies + doubts, cpu_seconds() - began
    return replace(
        model, notes=notes, tallies=tallies, censored_causes=censored, fit_seconds=seconds
    )


def refit(model: FittedModel, cohort: Cohort, seed: int = 0) -> FittedModel:
    """The event's model alone, with as many phases, on a like cohort: quickly, for a bootstrap.

    A category or a covariate that this cohort lacks is left out of it.
    """
    cohort = eligible(cohort, model.spec)[0].since(model.origin)
    spec = narrowed(replace(model.spec, reference_levels=model.design.reference_levels), cohort)
    start = replace(model, competing={}, notes=())
    with _refusing_runaways():
        return replace(method_of(spec).refit(start, cohort, spec, seed), spec=spec)


def narrowed(spec: ModelSpec, cohort: Cohort) -> ModelSpec:
    """Without what a sample has taken away: a reference level, or all variation in a covariate."""
    x = {name: pd.unique(cohort.at_results(name)) for name in spec.covariates}
    w = {name: pd.unique(cohort.at_baseline(name)) for name in spec.risk_covariates}
    x, w = ({name: seen for name, seen in each.items() if len(seen) > 1} for each in (x, w))
    seen = x | w
    return replace(
        spec,
        covariates=tuple(x),
        trend_covariates=tuple(name for name in spec.trend_covariates if name in x),
        risk_covariates=tuple(w),
        reference_levels={n: v for n, v in spec.reference_levels.items() if v in seen.get(n, ())},
    )


def warm_up(methods: Iterable[str] = METHODS) -> None:
    """Load the kernels, or compile them on the first run, so that no request has to wait."""
    for method in methods:
        _load_kernels(method)


@contextmanager
def _refusing_runaways() -> Iterator[None]:
    """Trial steps may overflow in silence, since every optimum is checked."""
    try:
        with np.errstate(all="ignore"), one_blas_thread():
            yield
    except (Unsound, np.linalg.LinAlgError) as error:
        raise InputError(RUNAWAY) from error


def _placed(model: FittedModel, origin: float, scope: Scope) -> FittedModel:
    """Back on the cohort's own time scale."""
    competing = {name: _placed(cause, origin, scope) for name, cause in model.competing.items()}
    scope = replace(scope, events=model.scope.events)
    return replace(model, origin=origin, scope=scope, competing=competing)


def _checked(model: FittedModel, cohort: Cohort) -> FittedModel:
    """With a caution on each candidate that strays from the data. One far astray has failed."""
    candidates = []
    for candidate in model.candidates:
        with np.errstate(all="ignore"):
            found = agreement(model.with_phases(candidate.phases), cohort)
            gap = forecast_gap(model, cohort) if candidate is model.chosen else 0.0
        doubts = [found.caution]
        if gap:
            doubts.append(
                f"Its early forecasts are up to {100 * gap:.0f} percentage points from what "
                "happened to its own patients."
            )
        failed = found.absurd or (gap and model.scope.events < FEW_EVENTS)
        cautions = (*filter(None, doubts), *candidate.cautions)
        candidates.append(
            replace(candidate, cautions=cautions, converged=candidate.converged and not failed)
        )
    return replace(model, candidates=tuple(candidates))


def _refuse_binary_markers(cohort: Cohort, spec: ModelSpec) -> None:
    for name in spec.markers:
        values = cohort.markers[name][~np.isnan(cohort.markers[name])]
        if len(values) and np.ptp(values) and np.isin(values, [values.min(), values.max()]).all():
            raise InputError(
                f"'{name}' takes only two values, and the {spec.method} method needs a marker that "
                "is an amount. Use the default, rolling method, or make it a covariate."
            )


@cache
def _load_kernels(method: str) -> None:
    """By fitting a tiny cohort, which also keeps this time out of `fit_seconds`."""
    generator, size = np.random.default_rng(0), 12
    patient, times = np.repeat(np.arange(size), 4), np.tile(np.arange(4.0), size)
    lines = generator.normal(size=(2, size))[:, patient]
    cohort = Cohort.from_arrays(
        ids=np.arange(size).astype(str),
        patient=patient,
        times=times,
        markers={"y": lines[0] + lines[1] * times + generator.normal(size=len(times))},
        follow_up=generator.uniform(3, 9, size),
        event=True,
    )
    if method == "transplant":  # its quickest variant leaves out stage 2's search
        _load_kernels("two-stage")
    phases = 2 if method == "rolling" else 1  # one phase has kernels of its own there
    spec = ModelSpec(("y",), method=method, transplant_variant="separate", phases=phases)
    model = method_of(spec).fit(cohort, spec, no_progress)
    forecast(model, cohort.take([0]), 1.0, [1.0], band=False)
    model.baseline.survival(1.0)
