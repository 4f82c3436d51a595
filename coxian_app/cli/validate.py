"""`coxian validate`: how well a model forecasts patients whom it has not seen."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coxian_app.cli import numbers
from coxian_app.cli.data_options import add_data_options
from coxian_app.cli.inputs import load_cohort
from coxian_app.cli.mapping_options import mapping_from
from coxian_app.cli.model_options import add_model_options, spec_from
from coxian_app.cli.output import output_file, progress_printer
from coxian_app.cli.saved_model import read_model
from coxian_app.importing.names import key, units_differ
from coxian_core.errors import InputError

if TYPE_CHECKING:
    from coxian_app.importing.mapping import Mapping
    from coxian_core.data.cohort import Cohort
    from coxian_core.validation.held_out import HeldOut
    from coxian_core.validation.result import Result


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
        type=numbers.several,
        action="extend",
        metavar="T",
        help="a time at which forecasts are made (repeatable; default: three that suit the cohort)",
    )
    group.add_argument(
        "--horizon",
        type=numbers.number,
        metavar="H",
        help="how far ahead (default: to suit the cohort)",
    )
    group.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="COL",
        help="also score each subgroup of this column, or of 'period' of entry (repeatable)",
    )
    group.add_argument("--predictions", metavar="FILE", help="each held-out forecast, as CSV")
    group.add_argument(
        "--model",
        metavar="FILE",
        help="a model.json to check as it stands; columns are as it was fitted unless given",
    )
    group.add_argument(
        "--bootstrap",
        type=numbers.whole,
        metavar="N",
        help="as for fit, so that one list of options serves both; it changes no score",
    )
    group.add_argument("--out", required=True, metavar="FILE", help="the results, as JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from coxian_app.spreadsheet import to_csv
    from coxian_app.verdict import summarised

    inputs = [args.results, args.patients, args.mapping, args.model]
    with ExitStack() as files:
        draft = files.enter_context(output_file(args.out, inputs))
        if args.predictions:
            others = [*inputs, args.out, args.problem_rows]
            table = files.enter_context(output_file(args.predictions, others))
        made, mapping = _check_stored(args) if args.model else _cross_validate(args)
        scored, name = made.result(progress_printer()), Path(args.results).name
        result = summarised({**scored, "event_name": mapping.event_name, "cohort": name})
        draft.write_text(json.dumps(result, indent=2, allow_nan=False) + "\n")
        if args.predictions:
            table.write_bytes(to_csv(made.to_frame()))
    print(*_account(result), sep="\n")


def _cross_validate(args: argparse.Namespace) -> tuple[HeldOut, Mapping]:
    spec = spec_from(args, mapping_from(_with(args, category=[])))
    from coxian_core.validation import cross_forecast

    cohort, mapping, by = _load(args)
    times = args.landmark, args.horizon
    return cross_forecast(cohort, spec, *times, progress_printer(), by), mapping


def _check_stored(args: argparse.Namespace) -> tuple[HeldOut, Mapping]:
    from coxian_core.validation import forecast_others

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
    cohort, mapping, by = _load(args)
    for own, given in names.items():
        then, now = fitted.marker_units.get(own, ""), mapping.marker_units.get(given, "")
        if units_differ(then, now):
            raise InputError(
                f"'{given}' is in {now}, but the model has '{own}' in {then}. "
                "Convert the column, and name it so."
            )
    cohort = replace(cohort, markers={own: cohort.markers[given] for own, given in names.items()})
    times = args.landmark, args.horizon
    return forecast_others(model, cohort, *times, progress_printer(), args.seed, by), mapping


def _load(args: argparse.Namespace) -> tuple[Cohort, Mapping, Sequence[str]]:
    """With the columns of --by, which the model need not use."""
    from coxian_core.validation.subgroups import PERIOD

    known = {key(name): name for name in (*args.covariate, *args.risk_covariate)}
    given = mapping_from(_with(args, category=[]))
    if given.start:  # with dates there are periods, which the column of entry names too
        known = dict.fromkeys([PERIOD, key(given.entry or given.start)], PERIOD) | known
    extra = [name for name in args.by if key(name) not in known]
    cohort, mapping = load_cohort(_with(args, covariate=[*args.covariate, *extra]))
    return cohort, mapping, [known.get(key(name), name) for name in args.by]


def _with(args: argparse.Namespace, **changes: Any) -> argparse.Namespace:
    return argparse.Namespace(**vars(args) | changes)


def _refuse_model_options(args: argparse.Namespace) -> None:
    """They would be ignored, and the scores taken for another model's."""
    parser = argparse.ArgumentParser()
    add_model_options(parser)
    columns: dict[str, Any] = {"log": [], "covariate": [], "risk_covariate": []}
    defaults = vars(parser.parse_args([])) | columns
    for name, default in defaults.items():
        if name != "seed" and getattr(args, name) != default:
            raise InputError(
                f"--model checks a model as it stands, so --{name.replace('_', '-')} cannot "
                "change it. Leave one of them out."
            )


def _account(result: Result) -> list[str]:
    from coxian_app.report import scores
    from coxian_app.report.summary import aligned
    from coxian_app.report.validation import advice

    landmarks = ", ".join(f"{each['landmark']:g}" for each in result["landmarks"])
    tables = [scores.summary_table(result)]
    if result["subgroups"]:
        tables.append(scores.subgroup_table(result))
    return [
        f"Landmarks {landmarks}; horizon {result['horizon']:g} ({result['time_unit']})",
        aligned(scores.for_terminal(scores.comparison_table(result))),
        *(f"\n{aligned(scores.for_terminal(table, turned=True))}" for table in tables),
        "",
        *(f"Caution: {caution}" for caution in result["cautions"]),
        result["summary"],
        *advice(result),
    ]
