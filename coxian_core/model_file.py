"""Reading model.json. Format 1 is format 2 with no origin, centres or competing events."""

from dataclasses import replace
from typing import Any

import numpy as np

from coxian_core.candidates import Candidate
from coxian_core.data.design import Design
from coxian_core.data.scope import Scope
from coxian_core.data.spec import DAYS_IN, ModelSpec
from coxian_core.data.stored import numbers
from coxian_core.errors import InputError
from coxian_core.fitting import method_of
from coxian_core.model import FittedModel
from coxian_core.model_record import FORMAT_VERSION, LISTS, PLAIN
from coxian_core.phase_type.coxian import Coxian


def model_from_dict(stored: Any) -> FittedModel:
    """The model that `to_dict` wrote. Keys that it does not know are left alone."""
    if not isinstance(stored, dict) or "format_version" not in stored:
        raise InputError("This is not a model file. Use one written by `coxian fit` or an export.")
    if stored["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"The model has format {stored['format_version']} and this version of Coxian reads "
            f"up to format {FORMAT_VERSION}. Upgrade Coxian."
        )
    if stored["format_version"] == 1:
        stored = {"origin": 0.0, "competing": {}, "censored_causes": [], "centres": [], **stored}
    try:
        return _read(stored)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        cause = str(error) if isinstance(error, InputError) else repr(error)
        raise InputError(
            f"The model file is damaged or was edited ({cause}). Export or fit it again."
        ) from error


def _read(stored: dict[str, Any]) -> FittedModel:
    spec, design = ModelSpec(**stored["spec"]), Design.from_dict(stored["design"])
    kind, scope = method_of(spec).model, Scope.from_dict(stored["scope"])
    coded = ([c.name for c in each] for each in (design.covariates, design.risk_covariates))
    if [*map(tuple, coded)] != [spec.covariates, spec.risk_covariates]:
        raise ValueError("covariates")
    if stored["time_unit"] not in DAYS_IN:
        raise ValueError("time unit")
    shared: dict[str, Any] = kind.read_fields(stored, spec, design) | {
        "origin": float(numbers(stored["origin"], ())),
        "fit_seconds": float(stored["fit_seconds"]),
    }

    def candidate(summary: dict[str, Any], described: dict[str, Any]) -> Candidate:
        survival, covariance = described["survival"], described["parameter_covariance"]
        baseline = Coxian(survival["exit_rates"], survival["progression_rates"])
        estimates = numbers(np.concatenate([baseline.rates, kind.read(described, spec, design)]))
        if covariance is not None:
            covariance = numbers(covariance, (len(estimates), len(estimates)))
        fields: dict[str, Any] = {key: summary[key] for key in PLAIN}
        fields |= {key: tuple(summary[key]) for key in LISTS}
        return Candidate(
            estimates=estimates,
            covariance=covariance,
            patients=scope.patients,
            held_out=summary.get("held_out"),
            **fields,
        ).check(baseline.phases)

    def cause(own: dict[str, Any]) -> FittedModel:
        candidates = tuple(candidate(s, s if "survival" in s else own) for s in own["candidates"])
        phases, notes = own["survival"]["phases"], tuple(map(str, own["notes"]))
        sized = replace(scope, events=int(own["events"]))
        fields = shared | kind.read_cause_fields(own)
        model = kind(spec, stored["time_unit"], design, sized, candidates, phases, notes, **fields)
        for each in (phases, *(candidate.phases for candidate in candidates)):
            model.with_phases(each).estimates  # noqa: B018  raises unless each has a name
        return model

    return replace(
        cause(stored),
        competing={str(name): cause(own) for name, own in stored["competing"].items()},
        tallies=tuple(map(str, stored.get("tallies", ()))),
        censored_causes=tuple(map(str, stored["censored_causes"])),
    )
