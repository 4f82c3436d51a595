"""coxian report: a model's whole report as one HTML file."""

from __future__ import annotations

import argparse
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coxian_app.cli import numbers
from coxian_app.cli.data_options import add_file_options
from coxian_app.cli.inputs import load_with_mapping
from coxian_app.cli.output import output_file, progress_printer
from coxian_app.cli.saved_model import read_json, read_model
from coxian_core.data.spec import ModelSpec
from coxian_core.errors import InputError

if TYPE_CHECKING:
    from coxian_core.model import FittedModel


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "report",
        help="write a model's report",
        description="Write the model's tables, figures and diagnostics as one self-contained "
        "HTML file. RESULTS is normally the file that the model was fitted to.",
    )
    parser.add_argument("model", metavar="MODEL", help="a model.json")
    add_file_options(parser)
    parser.add_argument(
        "--validation",
        action="append",
        default=[],
        metavar="FILE",
        help="this model's validation.json, to include it; may be repeated",
    )
    parser.add_argument("--simulated", action="store_true", help="label the data as simulated")
    parser.add_argument("--card", action="store_true", help="write just the one-page model card")
    effects = parser.add_argument_group("the ratios of risks and hazards")
    effects.add_argument(
        "--at", type=numbers.number, metavar="T", help="when the forecasts are made"
    )
    effects.add_argument(
        "--ahead",
        type=numbers.several,
        action="extend",
        metavar="H",
        help="a time ahead; may be repeated",
    )
    effects.add_argument(
        "--difference",
        type=_difference,
        action="append",
        metavar="COL=SIZE",
        help="in a marker or risk covariate; a factor on the log scale; may be repeated",
    )
    parser.add_argument(
        "--out",
        required=True,
        metavar="FILE",
        help="the HTML file to write; a name that ends in .xlsx gives the tables as a workbook",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from coxian_app.report import card, files, outline
    from coxian_app.report.subject import STATED, Subject
    from coxian_app.report.wording import fit_name

    with output_file(
        args.out, [args.model, args.results, args.patients, *args.validation]
    ) as draft:
        model, mapping, document = read_model(args.model)
        differences = dict(args.difference or ())
        document[STATED] = {"at": args.at, "ahead": args.ahead, "differences": differences}
        simulated = args.simulated or document.get("simulated") is True
        for path in args.validation:
            _attach(
                document, path, model, {"cohort": Path(args.results).name, "simulated": simulated}
            )
        cohort, mapping = load_with_mapping(args, mapping, scoring=False)
        names = Path(args.results).name, args.patients and Path(args.patients).name
        subject = Subject(
            model, cohort, mapping, fit_name(model), names[0], simulated, document, names
        )
        if any(document[STATED].values()):
            _ = subject.ratios  # refuse what was asked for, where a report would only note it
        sections = [card.SECTION] if args.card else outline.chapters(subject)
        progress, chapters = progress_printer(), []
        for done, section in enumerate(sections):
            progress(done / len(sections), section.title)
            chapters.append((section, outline.blocks(section, subject)))
        files.write(draft, subject, chapters)


def _difference(given: str) -> tuple[str, float]:
    name, _, size = given.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"write it as age=10, not '{given}'")
    return name, numbers.number(size)


def _attach(document: dict[str, Any], path: str, model: FittedModel, own: dict[str, Any]) -> None:
    """Beside any checks that the model carries. `own` describes the cohort that was fitted."""
    from coxian_app.verdict import KIND, OTHER_TIMES
    from coxian_core.validation.result import CROSS_VALIDATION

    found, spec, scope = read_json(path, "a file from `coxian validate`"), model.spec, model.scope
    try:
        same = "summary" in found and ModelSpec(**found["spec"] | {"seed": spec.seed}) == spec
        if refitted := found["kind"] == CROSS_VALIDATION:
            same &= (found["patients"], found["events"]) == (scope.patients, scope.events)
    except (LookupError, TypeError):
        same = False
    if not same:
        raise InputError(
            f"'{path}' is not a validation of this model. "
            "Run `coxian validate` with the data and options that `coxian fit` had."
        )
    if refitted:
        kind, found = OTHER_TIMES if document.get(KIND) else KIND, own | found
    else:
        kind = f"{KIND} {path}"
    document[kind] = found | {"made_at": datetime.now(UTC).isoformat()}
