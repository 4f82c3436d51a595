"""Cross-validation of a way of fitting, and validation of a stored model on another cohort."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design
from coxian_core.data.scope import Scope
from coxian_core.data.spec import ModelSpec, Progress, no_progress
from coxian_core.errors import InputError
from coxian_core.fitting import fit, warm_up
from coxian_core.model import FittedModel
from coxian_core.numerics.parallel import on_all_cores
from coxian_core.validation.study import FOLDS, Study, folds_of

CROSS_VALIDATION, ANOTHER_COHORT = "cross-validation", "another cohort"
FEWEST_FOLDS = 3
FORECASTING_SHARE = 0.9  # of the work; the rest is scoring


class Fold(NamedTuple):
    scope: Scope
    phases: int
    converged: bool
    risks: np.ndarray  # (landmarks, n), NaN outside the fold


def cross_validate(
    cohort: Cohort,
    spec: ModelSpec,
    landmarks: Sequence[float] | None = None,
    horizon: float | None = None,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Score forecasts of each fifth of the patients by a model fitted, from scratch, to the rest.

    Times are in the cohort's unit. The result is plain data, with nothing about any one patient.
    """
    cohort = _trimmed(cohort, spec)
    study = Study.of(cohort, spec, landmarks, horizon)
    Design.learn(study.cohort, spec)  # refuses what a fit of the whole cohort would
    fits = [partial(_fold, cohort, study, k) for k in range(FOLDS)]
    comparators, *folds = _together(
        spec, [study.comparator_risks, *fits], progress, "Fitting each fold and the comparators:"
    )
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
    if unsettled := sum(not fold.converged for fold in fitted):
        cautions.append(
            f"The fit did not converge in {unsettled} of the {FOLDS} folds. "
            "Their forecasts are scored as they stand."
        )
    risks = np.fmax.reduce([fold.risks for fold in fitted])
    scores = study.result(risks, study.folds, comparators, cautions, spec.seed, _scoring(progress))
    return {"kind": CROSS_VALIDATION, **scores, "folds": [_described(fold) for fold in folds]}


def validate_model(
    model: FittedModel,
    cohort: Cohort,
    landmarks: Sequence[float] | None = None,
    horizon: float | None = None,
    progress: Progress = no_progress,
    seed: int = 0,
) -> dict[str, Any]:
    """Score a model, as it stands, on patients who were not in its fit.

    The comparators are cross-validated in this cohort: they show what a simple local model does.
    Times are in the cohort's unit, which need not be the model's.
    """
    study = Study.of(_trimmed(cohort, model.spec), model.spec, landmarks, horizon)
    parts = [partial(study.model_risks, model, study.folds == k) for k in range(FOLDS)]
    comparators, *risks = _together(
        model.spec, [study.comparator_risks, *parts], progress, "Forecasting:"
    )
    own, scope = study.cohort, model.scope
    cautions, size = _unlike(own, scope), (len(own), own.event.sum(), len(own.times))
    same = size == (scope.patients, scope.events, scope.results)
    if same:
        cautions.append(
            "This cohort has the same numbers of patients, events and results as the one that the "
            "model was fitted to. If it is that cohort, these scores flatter the model: "
            "cross-validate instead."
        )
    one_fit = np.zeros_like(study.folds)
    scores = study.result(
        np.fmax.reduce(risks), one_fit, comparators, cautions, seed, _scoring(progress)
    )
    return {"kind": ANOTHER_COHORT, **scores, "looks_like_own_cohort": bool(same)}


def _fold(whole: Cohort, study: Study, number: int) -> Fold | InputError:
    held_out = study.folds == number
    try:
        model = fit(whole.take(folds_of(whole) != number), _fold_spec(study, ~held_out))
    except InputError as error:
        return error
    return Fold(model.scope, model.phases, model.converged, study.model_risks(model, held_out))


def _fold_spec(study: Study, training: np.ndarray) -> ModelSpec:
    """Without what the fold has taken away: a reference level, or all variation in a covariate."""
    cohort, spec = study.cohort, study.spec

    def varies(values: Any) -> bool:
        return len(pd.unique(values)) > 1

    rows = training[cohort.patient]
    return replace(
        spec,
        covariates=tuple(n for n in spec.covariates if varies(cohort.at_results(n)[rows])),
        risk_covariates=tuple(
            n for n in spec.risk_covariates if varies(cohort.at_baseline(n)[training])
        ),
        reference_levels={},  # they change no forecast
    )


def _described(fold: Fold | InputError) -> dict[str, Any] | None:
    if isinstance(fold, InputError):
        return None
    size = {"patients": fold.scope.patients, "events": fold.scope.events}
    return size | {"phases": fold.phases, "converged": fold.converged}


def _unlike(cohort: Cohort, scope: Scope) -> list[str]:
    """A sentence on each marker whose usual value here is one that the model never saw."""
    return [
        f"Most values of '{name}' here lie outside the range that the model was fitted to "
        f"({low:g} to {high:g}). Check that both cohorts measure it in the same unit."
        for name, values in cohort.markers.items()
        for low, high in [scope.limits.get(name, (-np.inf, np.inf))]
        if 2 * ((values < low) | (values > high)).sum() > np.isfinite(values).sum()
    ]


def _trimmed(cohort: Cohort, spec: ModelSpec) -> Cohort:
    """Only the columns that the model reads, since every fold makes its own copy."""
    used = spec.columns
    return replace(
        cohort,
        markers={name: v for name, v in cohort.markers.items() if name in used},
        patient_covariates={n: v for n, v in cohort.patient_covariates.items() if n in used},
        result_covariates={n: v for n, v in cohort.result_covariates.items() if n in used},
    )


def _together(
    spec: ModelSpec, tasks: Sequence[Callable[[], Any]], progress: Progress, what: str
) -> list[Any]:
    progress(0.0, "Preparing")
    warm_up([spec.method])  # here, or each process would compile the kernels after a fresh install
    return on_all_cores(
        lambda k: tasks[k](),
        range(len(tasks)),
        lambda done, step: progress(FORECASTING_SHARE * done, step),
        what,
    )


def _scoring(progress: Progress) -> Progress:
    def report(share: float, step: str) -> None:
        progress(FORECASTING_SHARE + (1 - FORECASTING_SHARE) * share, step)

    return report
