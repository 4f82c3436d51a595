"""model.json: a fitted model as plain data. docs/python.md lists the keys."""

from dataclasses import asdict
from typing import Any

import numpy as np

from coxian_core.candidates import Candidate
from coxian_core.data.design import Design
from coxian_core.data.scope import Scope
from coxian_core.data.spec import DAYS_IN, ModelSpec
from coxian_core.errors import InputError
from coxian_core.fitting import method_of
from coxian_core.model import FittedModel
from coxian_core.phase_type.coxian import Coxian

FORMAT_VERSION = 1
_PLAIN = ("phases", "log_likelihood", "parameter_count", "converged", "starts", "starts_agreed")
_LISTS = ("cautions", "undetermined", "marker_log_likelihoods")


def model_to_dict(model: FittedModel) -> dict[str, Any]:
    """Each estimate stands once: the chosen fit's at the top, the others' in `candidates`."""
    return {
        "format_version": FORMAT_VERSION,
        "method": model.spec.method,
        "link": model.spec.link,
        "time_unit": model.time_unit,
        "patients": model.scope.patients,
        "events": model.scope.events,
        "converged": model.converged,
        "cautions": list(model.cautions),
        "fit_seconds": model.fit_seconds,
        "log_likelihood": model.log_likelihood,
        **_estimates(model),
        "candidates": [
            {
                **{key: getattr(candidate, key) for key in (*_PLAIN, "aic", "bic")},
                **{key: list(getattr(candidate, key)) for key in _LISTS},
                **(
                    {}
                    if candidate is model.chosen
                    else _estimates(model.with_phases(candidate.phases))
                ),
            }
            for candidate in model.candidates
        ],
        "notes": list(model.notes),
        "spec": model.spec.to_dict(),
        "design": asdict(model.design),
        "scope": asdict(model.scope),
    }


def model_from_dict(stored: Any) -> FittedModel:
    """The model that `to_dict` wrote. Keys that it does not know are left alone."""
    if not isinstance(stored, dict) or "format_version" not in stored:
        raise InputError("This is not a model file. Use one written by `coxian fit` or an export.")
    if stored["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"The model has format {stored['format_version']} and this version of Coxian reads "
            f"format {FORMAT_VERSION}. Upgrade Coxian."
        )
    try:
        return _read(stored)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration) as error:
        raise InputError(
            f"The model file is damaged or was edited ({error!r}). Export or fit it again."
        ) from error


def _estimates(model: FittedModel) -> dict[str, Any]:
    described, covariance = model.describe(), model.chosen.covariance
    errors = [None if np.isnan(error) else error for error in model.chosen.standard_errors.tolist()]
    return {
        **described,
        "survival": {
            "phases": model.phases,
            "exit_rates": model.baseline.exit_rates.tolist(),
            "progression_rates": model.baseline.progression_rates.tolist(),
            **described["survival"],
        },
        "standard_errors": dict(zip(model.parameter_names, errors, strict=True)),
        "parameter_covariance": None if covariance is None else covariance.tolist(),
    }


def _read(stored: dict[str, Any]) -> FittedModel:
    spec, design = ModelSpec(**stored["spec"]), Design.from_dict(stored["design"])
    kind, scope = method_of(spec).model, Scope.from_dict(stored["scope"])

    def candidate(summary: dict[str, Any]) -> Candidate:
        described = summary if "survival" in summary else stored
        survival, covariance = described["survival"], described["parameter_covariance"]
        baseline = Coxian(survival["exit_rates"], survival["progression_rates"])
        estimates = np.concatenate([baseline.rates, kind.read(described, spec, design)])
        if baseline.phases != summary["phases"] or not np.isfinite(estimates).all():
            raise ValueError("estimates")
        if covariance is not None:
            covariance = np.array(covariance, float).reshape(len(estimates), len(estimates))
        fields: dict[str, Any] = {key: summary[key] for key in _PLAIN}
        fields |= {key: tuple(summary[key]) for key in _LISTS}
        return Candidate(
            estimates=estimates, covariance=covariance, patients=scope.patients, **fields
        )

    model = kind(
        spec=spec,
        time_unit=stored["time_unit"],
        design=design,
        scope=scope,
        candidates=tuple(map(candidate, stored["candidates"])),
        phases=stored["survival"]["phases"],
        notes=tuple(stored["notes"]),
        fit_seconds=stored["fit_seconds"],
        **kind.read_fields(stored),
    )
    if len(model.parameter_names) != len(model.chosen.estimates) or model.time_unit not in DAYS_IN:
        raise ValueError("parameters")
    return model
