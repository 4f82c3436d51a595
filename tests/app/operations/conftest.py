"""Every test here runs twice: on SQLite, and on a real PostgreSQL server."""

import pytest
from support import servers

from coxian_app import installation as this_process
from coxian_app.settings import Settings
from coxian_app.store import database


@pytest.fixture(scope="session")
def postgresql():
    with servers.postgresql() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def installation(request, tmp_path):
    urls = {}
    if request.param == "postgresql":
        urls["database_url"] = request.getfixturevalue("postgresql").new_database()
    settings = Settings(data_dir=tmp_path / "data", demo=False, **urls)
    this_process.connect(settings)
    yield settings
    database.disconnect()


@pytest.fixture
def shared(installation):
    """The settings with which another process joins this installation."""
    names = ("data_dir", "database_url")
    return {"demo": 0} | {name: getattr(installation, name) for name in names}
