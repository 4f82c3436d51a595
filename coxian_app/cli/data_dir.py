"""The option that says which installation a command works on."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coxian_app.settings import Settings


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
