"""Bringing a process up: the steps that the dashboard and a separate worker share."""

import importlib
import pkgutil
import sys

import coxian_core
from coxian_app import logs, service
from coxian_app.service import demo
from coxian_app.settings import Settings
from coxian_app.store import database, facts


def connect(settings: Settings) -> None:
    """Open the database, and learn the kinds of job that the service defines."""
    database.connect(settings)
    for found in pkgutil.iter_modules(service.__path__):
        importlib.import_module(f"{service.__name__}.{found.name}")


def prepare(settings: Settings) -> None:
    """Connect, and do the slow first-time work before anybody has to wait for it."""
    logs.configure()
    connect(settings)
    announce("Loading the numerical code.")
    coxian_core.warm_up()
    if settings.demo:
        add_demo_once()


def add_demo_once() -> None:
    """Processes that start together wait here for the first, and a start that dies adds nothing."""
    with database.transaction() as db:
        if facts.settle(db, "demo", "added"):
            announce("Fitting the simulated demo.")
            demo.seed(db)


def announce(message: str) -> None:
    """Speak to whoever started the process."""
    print(message, file=sys.stderr, flush=True)
