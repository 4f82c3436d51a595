"""Assembles the dashboard. Dash keeps its pages in globals, so a process builds it once."""

import importlib
import os
import pkgutil
from urllib.parse import urlsplit

import dash
from dash.development.base_component import Component
from flask import Flask
from flask_login import current_user
from flask_wtf.csrf import generate_csrf

from coxian_app import installation
from coxian_app.jobs.worker import Worker
from coxian_app.logs import log
from coxian_app.resources import ASSETS, PAGES
from coxian_app.service import sign_in
from coxian_app.settings import Settings
from coxian_app.ui import feedback
from coxian_app.ui.shell import INDEX_STRING, frame
from coxian_app.web import errors, identity, routes, security
from coxian_app.web.api import application as api
from coxian_app.web.gunicorn_config import LISTENING_AT

# The command line loads these only when it needs them. Here the first visitor would wait.
IMPORTED_ON_USE = ("scipy.stats", "statsmodels.duration.survfunc", "pyarrow.dataset")


def start(settings: Settings) -> dash.Dash:
    """Everything that a web process does before its first request."""
    installation.prepare(settings)
    for library in IMPORTED_ON_USE:
        importlib.import_module(library)
    app = build(settings)
    Worker(settings.job_threads).start()
    address = (settings.public_url or os.environ.get(LISTENING_AT, "")).rstrip("/")
    if not settings.https and urlsplit(address).hostname not in (None, "127.0.0.1", "::1"):
        log.warning("Other machines may reach this without TLS. See docs/administrator.md.")
    address = address.replace("//0.0.0.0", "//127.0.0.1")
    if token := sign_in.set_up_token():
        installation.announce(
            "\nCoxian is ready. Open this one-time link to set up the first administrator:\n\n"
            f"    {address}/welcome/{token}\n"
        )
    else:
        installation.announce(f"\nCoxian is ready at {address}/\n")
    return app


def build(settings: Settings) -> dash.Dash:
    """The application, on a database that is already connected."""
    server = Flask(__name__, static_folder=None)
    server.config["SETTINGS"] = settings
    identity.install(server)
    api.mount(server)
    security.install(server, settings)
    errors.install(server)
    app = dash.Dash(
        "coxian",
        server=server,  # type: ignore[arg-type]  # Dash's annotation leaves Flask out
        title="Coxian",
        update_title=None,
        index_string=INDEX_STRING,
        use_pages=True,
        pages_folder=str(PAGES),
        assets_folder=str(ASSETS),
        include_pages_meta=False,
        routing_callback_inputs={"redrawn": dash.Input(feedback.REDRAW, "data")},
        routes_pathname_prefix="/",
        requests_pathname_prefix=f"{settings.prefix}/",
        suppress_callback_exceptions=True,  # or the first visitor's pages are served to everyone
        on_error=errors.callback_failed,
        csrf_token_name=security.CSRF_COOKIE,
        compress=True,
        add_log_handler=False,
        enable_mcp=False,
        shared_storage=None,
    )
    app.layout = _layout
    # Dash takes the first page that matches, and "/cohorts/<id>" would match "/cohorts/1/fit".
    for page in sorted(dash.page_registry.values(), key=lambda page: -page["path"].count("/")):
        dash.page_registry.move_to_end(page["module"])
    for found in pkgutil.iter_modules(routes.__path__):
        module = importlib.import_module(f"{routes.__name__}.{found.name}")
        server.register_blueprint(module.blueprint)
    # Dash writes its last inline script on the first request, and the policy must name them all.
    with server.test_request_context("/health/live"):
        server.preprocess_request()
    server.config["POLICY"] = security.content_security_policy(app.csp_hashes())
    return app


def _layout() -> Component:
    if not current_user.is_authenticated:  # Dash checks the layout once, before anyone signs in
        return frame("", (), "")
    account = identity.current_account()
    layout = frame(account.name, account.roles, generate_csrf())
    layout.children += feedback.holders()
    return layout
