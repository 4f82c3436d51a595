"""A fitted model as the plain data of model.json. docs/python.md lists the keys."""

from dataclasses import asdict
from typing import Any

from coxian_core.data.stored import or_null

FORMAT_VERSION = 2
PLAIN = ("phases", "log_likelihood", "parameter_count", "converged", "starts", "starts_agreed")
LISTS = ("cautions", "undetermined", "marker_log_likelihoods")


def written(model: Any) -> dict[str, Any]:
    """Of a `FittedModel`."""
    return {
        "format_version": FORMAT_VERSION,
        "method": model.spec.method,
        "link": model.spec.link or None,
        "time_unit": model.time_unit,
        "origin": model.origin,
        "patients": model.scope.patients,
        "converged": model.converged,
        "cautions": list(model.cautions),
        "tallies": list(model.tallies),
        "fit_seconds": model.fit_seconds,
        **_cause(model),
        "competing": {name: _cause(cause) for name, cause in model.competing.items()},
        "censored_causes": list(model.censored_causes),
        "spec": model.spec.to_dict(),
        "design": asdict(model.design),
        "scope": asdict(model.scope),
        **model.own_fields(),
    }


def _cause(model: Any) -> dict[str, Any]:
    """Each estimate stands once: the chosen fit's at the top, the others' in `candidates`."""
    return {
        "events": model.scope.events,
        "log_likelihood": model.log_likelihood,
        **_estimates(model),
        "candidates": [
            {
                **{key: getattr(each, key) for key in (*PLAIN, "aic", "bic", "held_out")},
                **{key: list(getattr(each, key)) for key in LISTS},
                **({} if each is model.chosen else _estimates(model.with_phases(each.phases))),
            }
            for each in model.candidates
        ],
        "notes": list(model.notes),
        **model.cause_fields(),
    }


def _estimates(model: Any) -> dict[str, Any]:
    described, covariance = model.describe(), model.chosen.covariance
    return {
        **described,
        "survival": {
            "phases": model.phases,
            "exit_rates": model.baseline.exit_rates.tolist(),
            "progression_rates": model.baseline.progression_rates.tolist(),
            **described["survival"],
        },
        "standard_errors": {e.estimand.key: or_null(e.standard_error) for e in model.estimates},
        "parameter_covariance": None if covariance is None else covariance.tolist(),
    }
