"""Versioned changes to the schema, applied by whichever process starts first."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, Engine

from coxian_core.errors import InputError

POSTGRESQL_LOCK = 0xC0C51A  # any number that other users of the database are unlikely to take


def configuration(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(engine: Engine) -> None:
    """Bring the schema up to date in one transaction, while other processes wait."""
    with engine.begin() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({POSTGRESQL_LOCK})")
        try:
            command.upgrade(configuration(connection), "head")
        except CommandError as error:
            raise InputError(
                "This database was written by a newer version of Coxian. Install that version."
            ) from error
