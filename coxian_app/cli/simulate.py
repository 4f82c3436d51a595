"""coxian simulate: write a simulated cohort."""

import argparse
import sys
from typing import Any

from coxian_app.cli.output import output_file
from coxian_app.formatting import plural

SIZES = {"haemodialysis": 577, "kidney": 400, "liver": 500}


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
        help="haemodialysis patients (the default), a kidney transplant clinic with dates and a "
        "competing event, or a liver waiting list with transplants",
    )
    sizes = ", ".join(f"{size} for {name}" for name, size in SIZES.items())
    parser.add_argument("--size", type=int, metavar="N", help=f"patients ({sizes})")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="random seed (0)")
    parser.add_argument("--out", required=True, metavar="FILE", help="the CSV file to write")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import pyarrow as pa
    from pyarrow import csv

    from coxian_core.examples.kidney import kidney_clinic
    from coxian_core.simulate import haemodialysis
    from coxian_core.transplant.simulate import liver_waiting_list

    make = {"haemodialysis": haemodialysis, "kidney": kidney_clinic, "liver": liver_waiting_list}
    size = SIZES[args.cohort] if args.size is None else args.size
    with output_file(args.out) as draft:
        table = make[args.cohort](size, args.seed)
        days = dict.fromkeys(table.select_dtypes("datetime"), "date32[pyarrow]")
        plain = csv.WriteOptions(quoting_style="none", quoting_header="none")
        csv.write_csv(pa.Table.from_pandas(table.astype(days), preserve_index=False), draft, plain)
    made = f"{plural(size, 'simulated patient')} with {plural(len(table), 'result')}"
    print(f"Wrote {made} to {args.out}", file=sys.stderr)
