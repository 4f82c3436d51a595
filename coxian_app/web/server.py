"""Runs the dashboard under gunicorn, from inside this process."""

import socket

from flask import Flask
from gunicorn.app.base import BaseApplication

from coxian_app.settings import Settings
from coxian_app.store import database
from coxian_app.web import gunicorn_config
from coxian_core.errors import InputError


class _Server(BaseApplication):
    def __init__(self, settings: Settings, options: dict[str, object]) -> None:
        self.settings, self.options = settings, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in (vars(gunicorn_config) | self.options).items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> Flask:
        # Imported after the fork: numerical libraries' threads do not survive one.
        from coxian_app.web.application import start

        return start(self.settings).server


def serve(settings: Settings, host: str, port: int, processes: int) -> None:
    """Run until stopped. Mistakes in the set-up get one message, before gunicorn starts."""
    ipv6 = ":" in host
    try:
        family = socket.AF_INET6 if ipv6 else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}. "
            "Choose another --port or --host."
        ) from error
    database.connect(settings)
    database.disconnect()
    bind = f"[{host}]:{port}" if ipv6 else f"{host}:{port}"
    _Server(settings, {"bind": bind, "workers": processes, "loglevel": "warning"}).run()
