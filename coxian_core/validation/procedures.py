"""Cross-validation of a way of fitting, and validation of a stored model on another cohort."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design
from coxian_core.data.scope import Scope
from coxian_core.data.spec import ModelSpec, Progress, no_progress
from coxian_core.errors import InputError
from coxian_core.fitting import fit, narrowed, refit, warm_up
from coxian_core.model import FittedModel
from coxian_core.numerics.parallel import on_all_cores
from coxian_core.validation import result as plain
from coxian_core.validation.held_out import FORECASTING_SHARE, HeldOut
from coxian_core.validation.result import ANOTHER_COHORT, CROSS_VALIDATION, Result
from coxian_core.validation.study import FOLDS, Study, folds_of

FEWEST_FOLDS = 3


class Fold(NamedTuple):
    described: plain.Fold
    chances: np.ndarray  # as `Study.model_chances` gives them


def cross_validate(
    cohort: Cohort,
    spec: ModelSpec,
    landmarks: Sequence[float] | None = None,
    horizon: float | None = None,
    progress: Progress = no_progress,
    by: Sequence[str] = (),
) -> Result:
    """Score forecasts of each fifth of the patients by a model fitted, from scratch, to the rest.

    Times are in the cohort's unit. `by` names covariates, or "period", whose subgroups are scored
    too. The result is plain data, with nothing about any one patient.
    """
    return cross_forecast(cohort, spec, landmarks, horizon, progress, by).result(progress)


def validate_model(
    model: FittedModel,
    cohort: Cohort,
    landmarks: Sequence[float] | None = None,
    horizon: float | None = None,
    progress: Progress = no_progress,
    seed: int = 0,
    by: Sequence[str] = (),
) -> Result:
    """Score a model, as it stands, on patients who were not in its fit.

    The comparators are cross-validated in this cohort: they show what a simple local model does.
    Times are in the cohort's unit, which need not be the model's.
    """
    return forecast_others(model, cohort, landmarks, horizon, progress, seed, by).result(progress)


def cross_forecast(
    cohort: Cohort,
    spec: ModelSpec,
    landmarks: Sequence[float] | None = None,
    horizon: float | None = None,
    progress: Progress = no_progress,
    by: Sequence[str] = (),
    *,
    start: FittedModel | None = None,
) -> HeldOut:
    """The forecasts that `cross_validate` scores.

    With `start`, a fit of the whole cohort with no competing causes, each fold keeps its phases
    and climbs from its estimates, with no search.
    """
    by = [by] if isinstance(by, str) else by
    cohort = _trimmed(cohort, (*spec.columns, *by))
    study = Study.of(cohort, spec, landmarks, horizon, by)
    Design.learn(study.cohort, spec)  # refuses what a fit of the whole cohort would
    fits = [partial(_fold, cohort, study, k, start) for k in range(FOLDS)]
    what = "Fitting each fold and the comparators:"
    *folds, comparators = _together(study, [*fits, study.comparator_chances], progress, what)
    fitted = [fold for fold in folds if isinstance(fold, Fold)]
    if len(fitted) < FEWEST_FOLDS:
        reason = next(fold for fold in folds if isinstance(fold, InputError))
        raise InputError(
            f"The model cannot be fitted in {FOLDS - len(fitted)} of the {FOLDS} folds, each of "
            f"which uses four fifths of the patients. {reason}"
        )
    cautions = []
    if len(fitted) < FOLDS:  # without the reason, which may name a patient
        cautions.append(
            f"The model could not be fitted in {FOLDS - len(fitted)} of the {FOLDS} folds, so the "
            "scores rest on the others. Fewer phases or covariates may help."
        )
    if unsettled := sum(not fold.described["converged"] for fold in fitted):
        cautions.append(
            f"The fit did not converge in {unsettled} of the {FOLDS} folds. "
            "Their forecasts are scored as they stand."
        )
    chances = np.fmax.reduce([fold.chances for fold in fitted])
    return HeldOut.of(
        study,
        chances,
        study.folds,
        comparators,
        cautions + _other_causes(study.cohort, chances),
        spec.seed,
        kind=CROSS_VALIDATION,
        folds=[fold.described if isinstance(fold, Fold) else None for fold in folds],
        warm_started=start is not None,
    )


def forecast_others(
    model: FittedModel,
    cohort: Cohort,
    landmarks: Sequence[float] | None = None,
    horizon: float | None = None,
    progress: Progress = no_progress,
    seed: int = 0,
    by: Sequence[str] = (),
) -> HeldOut:
    """The forecasts that `validate_model` scores."""
    spec, by = model.spec, [by] if isinstance(by, str) else by
    study = Study.of(_trimmed(cohort, (*spec.columns, *by)), spec, landmarks, horizon, by)
    parts = [partial(study.model_chances, model, study.folds == k) for k in range(FOLDS)]
    comparators, *made = _together(
        study, [study.comparator_chances, *parts], progress, "Forecasting:"
    )
    own, scope, chances = study.cohort, model.scope, np.fmax.reduce(made)
    cautions = _unlike(own, scope) + _other_causes(own, chances)
    if same := scope.could_be(own):
        cautions.append(
            "This cohort has the same numbers of patients, events and results as the one that the "
            "model was fitted to. If it is that cohort, these scores flatter the model: "
            "cross-validate instead."
        )
    one_fit = np.zeros_like(study.folds)
    origin = {"kind": ANOTHER_COHORT, "looks_like_own_cohort": same}
    return HeldOut.of(study, chances, one_fit, comparators, cautions, seed, **origin)


def _fold(whole: Cohort, study: Study, number: int, start: FittedModel | None) -> Fold | InputError:
    held_out = study.folds == number
    training, spec = study.cohort.take(~held_out), study.spec
    try:
        if start:
            model = refit(start, training, spec.seed)
        else:
            model = fit(whole.take(folds_of(whole) != number), narrowed(spec, training))
    except InputError as error:
        return error
    described: plain.Fold = {
        "patients": len(training),
        "events": int(training.event.sum()),
        "phases": model.phases,
        "converged": model.converged,
    }
    return Fold(described, study.model_chances(model, held_out))


def _other_causes(cohort: Cohort, chances: np.ndarray) -> list[str]:
    """A sentence on each way in which the model and the cohort differ in what competes."""
    cautions = [
        f"The model does not allow for {name}, which competes with the event here. Its risks are "
        "scored against what happened, so they will tend to run high."
        for (name, had), own in zip(
            cohort.competing.items(), chances.swapaxes(0, 1)[2:], strict=True
        )
        if had.any() and np.isnan(own).all()
    ]
    if (np.nansum(chances, axis=1) < 1 - 1e-6)[np.isfinite(chances[:, 0])].any():
        cautions.append(
            "The model allows for a competing event that this cohort does not record under the "
            "same name. If it is counted as censoring here, the model's risks will seem low."
        )
    return cautions


def _unlike(cohort: Cohort, scope: Scope) -> list[str]:
    """A sentence on each marker whose usual value here is one that the model never saw."""
    return [
        f"Most values of '{name}' here lie outside the range that the model was fitted to "
        f"({low:g} to {high:g}). Check that both cohorts measure it in the same unit."
        for name, values in cohort.markers.items()
        for low, high in [scope.limits.get(name, (-np.inf, np.inf))]
        if 2 * ((values < low) | (values > high)).sum() > np.isfinite(values).sum()
    ]


def _trimmed(cohort: Cohort, used: Sequence[str]) -> Cohort:
    """Only the columns that are read, since every fold makes its own copy."""
    return replace(
        cohort,
        markers={name: v for name, v in cohort.markers.items() if name in used},
        patient_covariates={n: v for n, v in cohort.patient_covariates.items() if n in used},
        result_covariates={n: v for n, v in cohort.result_covariates.items() if n in used},
    )


def _together(
    study: Study, tasks: Sequence[Callable[[], Any]], progress: Progress, what: str
) -> list[Any]:
    def report(share: float, step: str) -> None:
        progress(FORECASTING_SHARE * share, step)

    report(0.0, "Preparing")
    warm_up([study.spec.method])  # here, or after an install each process would compile the kernels
    size = len(study.cohort.times)
    return on_all_cores(lambda k: tasks[k](), range(len(tasks)), report, what, size)
