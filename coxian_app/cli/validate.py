"""`coxian validate`: how well a model forecasts patients whom it has not seen."""

from __future__ import annotations

import argparse
import json
from dataclasses import replace
from typing import Any

from coxian_app.cli.inputs import add_data_options, load_cohort, mapping_from
from coxian_app.cli.model_options import add_model_options, spec_from
from coxian_app.cli.output import output_file, progress_printer
from coxian_app.cli.saved_model import read_model
from coxian_app.importing.names import units_differ
from coxian_core.errors import InputError


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "validate",
        help="measure how well a model forecasts",
        description="Cross-validate a model by patient, or with --model check a stored one on "
        "another cohort. Gives the Brier score, AUC and calibration beside simpler forecasts.",
    )
    add_data_options(parser)
    add_model_options(parser)
    group = parser.add_argument_group("the validation")
    group.add_argument(
        "--landmark",
        type=float,
        action="append",
        metavar="T",
        help="a time at which forecasts are made (repeatable; default: three that suit the cohort)",
    )
    group.add_argument(
        "--horizon", type=float, metavar="H", help="how far ahead (default: to suit the cohort)"
    )
    group.add_argument(
        "--model",
        metavar="FILE",
        help="a model.json to check as it stands; columns are as it was fitted unless given",
    )
    group.add_argument(
        "--bootstrap",
        type=int,
        metavar="N",
        help="as for fit, so that one list of options serves both; it changes no score",
    )
    group.add_argument("--out", required=True, metavar="FILE", help="the results, as JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from coxian_app.verdict import summarised

    with output_file(args.out, [args.results, args.patients, args.mapping, args.model]) as draft:
        result = summarised(_check_stored(args) if args.model else _cross_validate(args))
        draft.write_text(json.dumps(result, indent=2, allow_nan=False) + "\n")
    print(*_account(result), sep="\n")


def _cross_validate(args: argparse.Namespace) -> dict[str, Any]:
    spec = spec_from(args, mapping_from(args))
    from coxian_core.validation import cross_validate

    cohort, _ = load_cohort(args)
    return cross_validate(cohort, spec, args.landmark, args.horizon, progress_printer())


def _check_stored(args: argparse.Namespace) -> dict[str, Any]:
    from coxian_core.validation import validate_model

    model, fitted, _ = read_model(args.model)
    spec = model.spec
    _refuse_model_options(args)
    # --marker names this file's columns, in the order of the model's markers.
    columns = args.marker or list(spec.markers)
    if len(set(columns)) != len(spec.markers):
        raise InputError(f"Give one --marker for each of the model's: {', '.join(spec.markers)}.")
    names = dict(zip(spec.markers, dict.fromkeys(columns), strict=True))
    if set(columns) == set(spec.markers):
        names = {name: name for name in columns}
    args.marker, args.log = columns, [names[name] for name in spec.log_markers]
    args.covariate, args.risk_covariate = spec.covariates, spec.risk_covariates
    args.mapping = args.mapping or args.model
    cohort, mapping = load_cohort(args)
    for own, given in names.items():
        then, now = fitted.marker_units.get(own, ""), mapping.marker_units.get(given, "")
        if units_differ(then, now):
            raise InputError(
                f"'{given}' is in {now}, but the model has '{own}' in {then}. "
                "Convert the column, and name it so."
            )
    cohort = replace(cohort, markers={own: cohort.markers[given] for own, given in names.items()})
    return validate_model(model, cohort, args.landmark, args.horizon, progress_printer(), args.seed)


def _refuse_model_options(args: argparse.Namespace) -> None:
    """They would be ignored, and the scores taken for another model's."""
    parser = argparse.ArgumentParser()
    add_model_options(parser)
    defaults: dict[str, Any] = vars(parser.parse_args([])) | {
        "log": [],
        "covariate": [],
        "risk_covariate": [],
    }
    for name, default in defaults.items():
        if name != "seed" and getattr(args, name) != default:
            raise InputError(
                f"--model checks a model as it stands, so --{name.replace('_', '-')} cannot "
                "change it. Leave one of them out."
            )


def _account(result: dict[str, Any]) -> list[str]:
    from coxian_app.report.summary import aligned
    from coxian_app.report.validation import advice, comparison_table

    landmarks = ", ".join(f"{each['landmark']:g}" for each in result["landmarks"])
    return [
        f"Landmarks {landmarks}; horizon {result['horizon']:g} ({result['time_unit']})",
        aligned(comparison_table(result)),
        *(f"Caution: {caution}" for caution in result["cautions"]),
        result["summary"],
        *advice(result),
    ]
