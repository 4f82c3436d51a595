"""`coxian serve`: the dashboard, with a worker for its jobs."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coxian_app.settings import Settings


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


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir",
        type=Path,
        metavar="DIR",
        help="where the database is kept (default: COXIAN_DATA_DIR, or your user data folder)",
    )


def settings_of(arguments: argparse.Namespace) -> "Settings":
    from coxian_app.settings import Settings

    return Settings.from_environment(arguments.data_dir)


def run(arguments: argparse.Namespace) -> None:
    from coxian_app.web.server import serve

    serve(settings_of(arguments), arguments.host, arguments.port, arguments.processes)
