"""`coxian worker`: runs jobs for dashboards that share its database."""

import argparse
import signal

from coxian_app.cli.data_dir import add_data_dir, settings_of


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("worker", help="run background jobs, apart from the dashboard")
    add_data_dir(parser)
    parser.set_defaults(run=run, lasting=True)


def run(arguments: argparse.Namespace) -> None:
    from coxian_app import installation
    from coxian_app.jobs.worker import Worker

    settings = settings_of(arguments)
    installation.prepare(settings)
    Worker(max(settings.job_threads, 1)).start()
    installation.announce("The worker is ready.")
    signal.pause()
