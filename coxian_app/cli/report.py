"""coxian report: a model's whole report as one HTML file."""

import argparse
from pathlib import Path
from typing import Any

from coxian_app.cli.inputs import add_file_options, load_with_mapping
from coxian_app.cli.output import output_file, progress_printer
from coxian_app.cli.saved_model import read_json, read_model
from coxian_core.errors import InputError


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
        "--validation", metavar="FILE", help="this model's validation.json, to include it"
    )
    parser.add_argument("--simulated", action="store_true", help="label the data as simulated")
    parser.add_argument(
        "--out",
        required=True,
        metavar="FILE",
        help="the HTML file to write; a name that ends in .xlsx gives the tables as a workbook",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from coxian_app.report import files, outline
    from coxian_app.report.subject import Subject
    from coxian_app.report.wording import fit_name

    with output_file(args.out, [args.model, args.results, args.patients, args.validation]) as draft:
        model, mapping, document = read_model(args.model)
        if args.validation:
            document["validation"] = _read_validation(args.validation, document["spec"])
        cohort, mapping = load_with_mapping(args, mapping, scoring=False)
        names = Path(args.results).name, args.patients and Path(args.patients).name
        subject = Subject(
            model, cohort, mapping, fit_name(model), names[0], args.simulated, document, names
        )
        sections, progress, chapters = outline.sections(subject), progress_printer(), []
        for done, section in enumerate(sections):
            progress(done / len(sections), section.title)
            chapters.append((section, section.blocks(subject)))
        if draft.suffix.lower() == ".xlsx":
            draft.write_bytes(files.to_workbook(subject, chapters))
        else:
            draft.write_text(files.to_html(subject, chapters), "utf-8")


def _read_validation(path: str, spec: dict[str, Any]) -> dict[str, Any]:
    found = read_json(path, "a file from `coxian validate`")
    checked = found.get("spec") if isinstance(found, dict) and "summary" in found else None
    if not isinstance(checked, dict) or checked | {"seed": 0} != spec | {"seed": 0}:
        raise InputError(
            f"'{path}' is not a validation of this model. "
            "Run `coxian validate` with the options that `coxian fit` had."
        )
    return found
