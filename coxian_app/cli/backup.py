"""`coxian backup` and `coxian restore`."""

import argparse
from pathlib import Path

from coxian_app.cli.data_dir import add_data_dir, settings_of
from coxian_app.cli.output import output_file
from coxian_core.errors import InputError


def register(subparsers: argparse._SubParsersAction) -> None:
    backup = subparsers.add_parser("backup", help="copy the whole installation into one file")
    backup.add_argument("--out", required=True, type=Path, metavar="FILE", help="file to write")
    add_data_dir(backup)
    backup.set_defaults(run=run_backup)
    restore = subparsers.add_parser("restore", help="fill an empty installation from a backup")
    restore.add_argument("backup", type=Path, metavar="FILE", help="made by 'coxian backup'")
    add_data_dir(restore)
    restore.set_defaults(run=run_restore)


def run_backup(arguments: argparse.Namespace) -> None:
    from coxian_app.service import backups
    from coxian_app.service.people import OPERATOR
    from coxian_app.store import database

    settings = settings_of(arguments)
    if arguments.out.exists() and not (arguments.out.is_file() or arguments.out.is_dir()):
        raise InputError(f"'{arguments.out}' is a device or a pipe. Give the name of a file.")
    database.connect_to_existing(settings)
    with output_file(
        arguments.out, inputs=settings.data_dir.glob(f"{database.FILE_NAME}*")
    ) as draft:
        backups.back_up(OPERATOR, draft, replacing=arguments.out)
    print(f"Wrote {arguments.out}. It holds patient data and is not encrypted.")


def run_restore(arguments: argparse.Namespace) -> None:
    from coxian_app.service import backups
    from coxian_app.service.people import OPERATOR
    from coxian_app.store import database

    database.connect(settings_of(arguments))
    if not backups.restore(OPERATOR, arguments.backup):
        print(
            "This backup is from version 0.1 and has no checksum. It passed every other check, "
            "but a changed digit cannot be ruled out: compare a forecast with one that you know."
        )
    print("Restored. Repeat any erasure, or change to an account or token, made since this backup.")
