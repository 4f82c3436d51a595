"""What was fitted, and the command that repeats it."""

import shlex

from coxian_app import __version__
from coxian_app.formatting import number
from coxian_app.report.content import Block, Section, Text
from coxian_app.report.subject import Subject
from coxian_app.report.wording import METHODS, at_origin, variant
from coxian_core.data.spec import ModelSpec


def blocks(subject: Subject) -> list[Block]:
    model, spec = subject.model, subject.model.spec
    facts = {
        "Cohort": subject.source,
        "Event": subject.mapping.event_name,
        "Markers": ", ".join(map(subject.marker_label, spec.markers)),
        "Covariates of the markers": ", ".join(spec.covariates) or "None",
        "Covariates of the risk": ", ".join(spec.risk_covariates) or "None",
        "Time unit": subject.unit,
    }
    if references := model.design.reference_levels:
        facts["Reference levels"] = "; ".join(map(": ".join, references.items()))
    if model.competing:
        facts["Competing events"] = ", ".join(model.competing)
    if subject.unmodelled:
        facts["Treated as censoring"] = ", ".join(subject.unmodelled)
    if spec.trend_covariates:
        facts["Covariates of the trends"] = ", ".join(spec.trend_covariates)
    if model.origin:
        facts["Baseline starts at"] = at_origin(model)
    if own := variant(spec):
        facts[own.kind.capitalize()] = f"{own.title} ({own.key})"
    if model.entered:
        return [Text("What was entered", facts=facts)]
    method = METHODS[spec.method]
    chosen = f"By {method.chooses_by}, up to {spec.max_phases}"
    facts |= {
        "Method": method.title,
        "Phases": "Set by the analyst" if spec.phases else chosen,
        "Seed": str(spec.seed),
        "CPU time of the fit": f"{number(model.fit_seconds, 2)} s",
        "Report made by": f"Coxian {__version__}",
    }
    if subject.files is None:
        return [Text("What was fitted", facts=facts, code=repr(spec))]
    advice = [
        "Run it in a folder with the data and this fit's model.json, from which it takes only "
        "the meaning of the columns and the rules for reading them."
    ]
    repeat = Text(
        "The command that repeats this fit", advice, code=command(subject, *subject.files)
    )
    return [Text("What was fitted", facts=facts), repeat]


def command(subject: Subject, results: str, patients: str | None) -> str:
    """For a POSIX shell, one group of options a line."""
    spec, resampled = subject.model.spec, subject.bootstrap
    replicates = [resampled.replicates] if resampled else []
    groups: list[dict[str, object]] = [
        {"patients": [patients] if patients else [], "mapping": "model.json"},
        {"marker": spec.markers, "log": spec.log_markers},
        {"covariate": spec.covariates},
        {"trend-covariate": spec.trend_covariates},
        {"risk-covariate": spec.risk_covariates},
        {"reference": [f"{name}={level}" for name, level in spec.reference_levels.items()]},
        _model_options(spec),
        {"bootstrap": replicates, "seed": spec.seed, "out": "repeat.json"},
    ]
    lines = [" ".join(_written(group)) for group in groups]
    first = f"coxian fit {shlex.quote('./' * results.startswith('-') + results)} {lines[0]}"
    return " \\\n  ".join(filter(None, [first, *lines[1:]]))


def _model_options(spec: ModelSpec) -> dict[str, object]:
    has_models = "transplant_variant" in METHODS[spec.method].choices
    return {
        "method": spec.method,
        "link": spec.link or [],
        "transplant-model": [spec.transplant_variant] * has_models,
        "phases": spec.phases or "auto",
        "max-phases": spec.max_phases,
        "no-slope": [] if spec.random_slope else None,
    }


def _written(options: dict[str, object]) -> list[str]:
    """An option once for each of a list's values; None stands for a switch."""
    words = []
    for name, given in options.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            joint = "=" if str(value).startswith("-") else " "  # or it would be read as an option
            words.append(f"--{name}" + ("" if value is None else joint + shlex.quote(str(value))))
    return words


SECTION = Section("record", "Export", blocks)
