"""`coxian serve`: the dashboard, with a worker for its jobs."""

import argparse

from coxian_app.cli.data_dir import add_data_dir, settings_of


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("serve", help="start the dashboard")
    parser.add_argument(
        "--host", default="127.0.0.1", help="address to listen on (default: this machine only)"
    )
    parser.add_argument("--port", type=int, default=8050, help="default: %(default)s")
    parser.add_argument(
        "--processes",
        type=int,
        default=1,
        choices=range(1, 65),
        metavar="N",
        help="web processes (default: %(default)s)",
    )
    add_data_dir(parser)
    parser.set_defaults(run=run, lasting=True)


def run(arguments: argparse.Namespace) -> None:
    from coxian_app.web.server import serve

    serve(settings_of(arguments), arguments.host, arguments.port, arguments.processes)
