"""The one way in to every method of fitting."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import eligible
from coxian_core.data.spec import METHODS, ModelSpec, Progress, no_progress
from coxian_core.forecasting import forecast
from coxian_core.linear import fit as linear_fit
from coxian_core.linear.model import LinearModel
from coxian_core.model import FittedModel
from coxian_core.numerics.threads import cpu_seconds


class Method(NamedTuple):
    fit: Callable[[Cohort, ModelSpec, Progress], FittedModel]  # of an eligible cohort
    model: type[FittedModel]


def method_of(spec: ModelSpec) -> Method:
    if spec.method == "transplant":  # imported late, as it alone needs scipy.special
        from coxian_core.transplant import fit as transplant_fit
        from coxian_core.transplant.model import TransplantModel

        return Method(transplant_fit.fit, TransplantModel)
    return Method(linear_fit.fit, LinearModel)


def fit(cohort: Cohort, spec: ModelSpec, progress: Progress = no_progress) -> FittedModel:
    """Fit the model that `spec` describes. The same cohort and spec give the same model."""
    _load_kernels(spec.method)
    began = cpu_seconds()
    cohort, left_out = eligible(cohort, spec)
    # Sums and samples follow the order of patients, so take it from their ids and not the file.
    order = np.argsort(cohort.ids.astype(str), kind="stable")
    if (order != np.arange(len(cohort))).any():
        cohort = cohort.take(order)
    model = method_of(spec).fit(cohort, spec, progress)
    progress(1.0, "Finished")
    return replace(model, notes=model.notes + left_out, fit_seconds=cpu_seconds() - began)


def warm_up(methods: Iterable[str] = METHODS) -> None:
    """Load the kernels, or compile them on the first run, so that no request has to wait."""
    for method in methods:
        _load_kernels(method)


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
    spec = ModelSpec(("y",), method=method, transplant_variant="separate", phases=1)
    model = method_of(spec).fit(cohort, spec, no_progress)
    forecast(model, cohort.take([0]), 1.0, [1.0], band=False)
    model.baseline.survival(1.0)
