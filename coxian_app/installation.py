"""Bringing a process up: the steps that the dashboard and a separate worker share."""

import importlib
import pkgutil
import sys
import time

import coxian_core
from coxian_app import logs, service
from coxian_app.jobs import bell
from coxian_app.service import demo
from coxian_app.settings import Settings
from coxian_app.store import database, facts


def connect(settings: Settings) -> None:
    """Open the database and Redis, and learn the kinds of job that the service defines."""
    database.connect(settings)
    bell.connect(settings.redis_url)
    for found in pkgutil.iter_modules(service.__path__):
        importlib.import_module(f"{service.__name__}.{found.name}")


def prepare(settings: Settings) -> None:
    """Connect, and do the slow first-time work before anybody has to wait for it."""
    logs.configure()
    connect(settings)
    announce("Preparing the numerical code. The first start compiles it, which takes a minute.")
    started = time.monotonic()
    coxian_core.warm_up()
    logs.log.info("The numerical code was ready in %.0f s.", time.monotonic() - started)
    if settings.demo:
        with database.transaction() as db:
            if facts.settle(db, "demo", "added"):
                demo.seed(db)


def announce(message: str) -> None:
    """Speak to whoever started the process."""
    print(message, file=sys.stderr, flush=True)
