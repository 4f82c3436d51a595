"""A temporary installation, its accounts and its web application."""

import shutil

import pytest
from support import clients, installations

from coxian_app import installation as this_process
from coxian_app.jobs.running import run_next
from coxian_app.settings import Settings
from coxian_app.store import database


@pytest.fixture(scope="session")
def empty_folder(tmp_path_factory):
    """A data directory with a migrated database, which is far quicker to copy than to make."""
    folder = tmp_path_factory.mktemp("empty") / "data"
    database.connect(Settings(data_dir=folder))
    database.disconnect()
    return folder


@pytest.fixture
def installation(tmp_path, empty_folder):
    """The settings of an empty installation that this process is connected to."""
    settings = Settings(data_dir=shutil.copytree(empty_folder, tmp_path / "data"), demo=False)
    this_process.connect(settings)
    yield settings
    database.disconnect()


@pytest.fixture
def accounts(installation):
    """`.clinician`, `.analyst`, `.administrator`, and `.everything` and `.outsider` (all roles)."""
    return installations.add_accounts()


@pytest.fixture
def run_jobs(installation):
    """A function that runs every waiting job to its end, in this thread."""

    def run():
        while run_next():
            pass

    return run


@pytest.fixture(scope="session")
def _built():
    return []


@pytest.fixture
def dashboard(installation, _built):
    """The Dash application on this installation. A process can build it only once."""
    from coxian_app.web.application import build

    if not _built:
        _built.append(build(installation))
    _built[0].server.config["SETTINGS"] = installation
    return _built[0]


@pytest.fixture
def client_of(dashboard, accounts):
    """`client_of("analyst")` is a signed-in Flask test client that sends its CSRF token."""

    def signed_in(name):
        client = dashboard.server.test_client()
        assert clients.sign_in(client, name).status_code == 303
        return client

    return signed_in
