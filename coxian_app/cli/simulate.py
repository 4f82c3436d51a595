"""coxian simulate: write a simulated haemodialysis cohort."""

import argparse
import sys
from typing import Any

from coxian_app.cli.output import output_file
from coxian_app.formatting import plural


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "simulate",
        help="write a simulated cohort",
        description="Write simulated haemodialysis patients as CSV, one row a result. "
        "The defaults give the dashboard's demo.",
    )
    parser.add_argument("--size", type=int, default=577, metavar="N", help="patients (577)")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="random seed (0)")
    parser.add_argument("--out", required=True, metavar="FILE", help="the CSV file to write")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import pyarrow as pa
    from pyarrow import csv

    from coxian_core.simulate import haemodialysis

    with output_file(args.out) as draft:
        table = haemodialysis(args.size, args.seed)
        plain = csv.WriteOptions(quoting_style="none", quoting_header="none")
        csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), draft, plain)
    made = f"{plural(args.size, 'simulated patient')} with {plural(len(table), 'result')}"
    print(f"Wrote {made} to {args.out}", file=sys.stderr)
