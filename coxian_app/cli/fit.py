"""coxian fit: fit a cohort and write model.json."""

import argparse
import json
from typing import Any

from coxian_app.cli import numbers
from coxian_app.cli.data_options import add_data_options
from coxian_app.cli.inputs import load_cohort
from coxian_app.cli.mapping_options import mapping_from
from coxian_app.cli.model_options import add_model_options, spec_from
from coxian_app.cli.output import output_file, progress_printer


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "fit",
        help="fit a cohort and write the model",
        description="Fit the markers and survival of a cohort, and write the model as JSON. "
        "The model holds nothing about any one patient.",
    )
    add_data_options(parser)
    add_model_options(parser)
    parser.add_argument(
        "--bootstrap",
        type=numbers.whole,
        default=0,
        metavar="N",
        help="add intervals from N resamples of the patients (none)",
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="the model.json to write")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    spec = spec_from(args, mapping_from(args))

    import coxian_core
    from coxian_app.report.subject import Subject
    from coxian_app.report.summary import summary
    from coxian_core.bootstrap import bootstrap, check_request

    if args.bootstrap:
        check_request(args.bootstrap)
    with output_file(args.out, inputs=[args.results, args.patients]) as draft:
        cohort, mapping = load_cohort(args)
        model = coxian_core.fit(cohort, spec, progress_printer())
        document = model.to_dict() | {"mapping": mapping.to_dict()}
        if args.bootstrap:
            report = progress_printer()
            resampled = bootstrap(
                model,
                cohort,
                args.bootstrap,
                args.seed,
                lambda share, step: report(share, "Bootstrap"),
            )
            document["bootstrap"] = resampled.to_dict()
        draft.write_text(json.dumps(document, indent=2) + "\n")
    print(summary(Subject(model, cohort, mapping, "", "", attachments=document)))
