"""coxian simulate: write a simulated cohort."""

import argparse
import sys
from typing import Any

from coxian_app.cli.output import output_file
from coxian_app.formatting import plural

SIZES = {"haemodialysis": 577, "liver": 500}


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "simulate",
        help="write a simulated cohort",
        description="Write simulated patients as CSV, one row a result. "
        "The defaults give the dashboard's demos.",
    )
    parser.add_argument(
        "--cohort",
        choices=SIZES,
        default="haemodialysis",
        help="haemodialysis patients (the default), or a liver waiting list with transplants",
    )
    parser.add_argument("--size", type=int, metavar="N", help="patients (577, or 500 for liver)")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="random seed (0)")
    parser.add_argument("--out", required=True, metavar="FILE", help="the CSV file to write")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import pyarrow as pa
    from pyarrow import csv

    from coxian_core.simulate import haemodialysis
    from coxian_core.transplant.simulate import liver_waiting_list

    make = liver_waiting_list if args.cohort == "liver" else haemodialysis
    size = SIZES[args.cohort] if args.size is None else args.size
    with output_file(args.out) as draft:
        table = make(size, args.seed)
        plain = csv.WriteOptions(quoting_style="none", quoting_header="none")
        csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), draft, plain)
    made = f"{plural(size, 'simulated patient')} with {plural(len(table), 'result')}"
    print(f"Wrote {made} to {args.out}", file=sys.stderr)
