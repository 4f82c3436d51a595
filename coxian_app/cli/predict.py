"""`coxian predict`: score a file with a fitted model."""

import argparse
import math
import sys

from coxian_app.cli import numbers
from coxian_app.cli.data_options import add_file_options
from coxian_app.cli.inputs import load_with_mapping
from coxian_app.cli.output import output_file
from coxian_core.errors import InputError


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "predict",
        help="forecast every patient in a file with a fitted model",
        description="Write a row for each patient with a result by --at who is not known to have "
        "had an event by then. Later results are not used, and outcome columns are not needed.",
    )
    parser.add_argument("model", metavar="model.json", help="from `coxian fit` or the dashboard")
    parser.add_argument(
        "--at",
        metavar="T|latest",
        type=time_or_latest,
        required=True,
        help="the time of the forecast since each patient's start, in the model's unit; "
        "or `latest`, for each patient's own last contact",
    )
    parser.add_argument(
        "--horizon",
        metavar="H",
        type=numbers.number,
        required=True,
        help="how far beyond --at to forecast",
    )
    parser.add_argument(
        "--out", metavar="risks.csv", required=True, help="the table to write, as CSV or .xlsx"
    )
    add_file_options(parser)
    parser.set_defaults(run=run)


def time_or_latest(typed: str) -> float | None:
    return None if typed.casefold() == "latest" else numbers.number(typed)


def run(args: argparse.Namespace) -> None:
    if args.horizon < 0:
        raise InputError("--horizon must be a number of zero or more.")
    with output_file(args.out, inputs=[args.model, args.results, args.patients]) as draft:
        from coxian_app.cli.saved_model import read_model
        from coxian_app.clinic.risks import risk_table
        from coxian_app.formatting import plural
        from coxian_app.spreadsheet import to_csv, to_xlsx
        from coxian_app.verdict import verdict_on

        model, mapping, document = read_model(args.model)
        if args.at is not None and args.at < 0 <= model.origin:
            raise InputError("--at must be a number of zero or more.")
        until = math.inf if args.at is None else args.at
        cohort = load_with_mapping(args, mapping, scoring=True, until=until)[0]
        table, notes = risk_table(model, cohort, args.at, args.horizon)
        workbook = draft.suffix.lower() == ".xlsx"
        draft.write_bytes(to_xlsx({"risks": table}) if workbook else to_csv(table))
    cautions = [f"Caution: {caution}" for caution in verdict_on(model, document).doubts]
    scored = plural(int(table["survival"].count()), "patient")
    summary = f"Scored {scored} in {args.out}. Times are in {model.time_unit}."
    print(*cautions, *notes, summary, sep="\n", file=sys.stderr)
