"""Every test here runs twice: on SQLite, and on a real PostgreSQL server."""

import shutil

import pytest
from support import servers

from coxian_app import installation as this_process
from coxian_app.settings import Settings
from coxian_app.store import database


@pytest.fixture(scope="session")
def postgresql():
    with servers.postgresql() as server:
        yield server


@pytest.fixture(scope="session")
def empty_postgresql(postgresql, tmp_path_factory):
    """The name of a migrated database, which is far quicker to copy than to make."""
    url = postgresql.new_database()
    database.connect(Settings(data_dir=tmp_path_factory.mktemp("empty"), database_url=url))
    database.disconnect()
    return url.rpartition("/")[2]


@pytest.fixture(params=["sqlite", "postgresql"])
def installation(request, tmp_path, empty_folder):
    urls = {}
    if request.param == "postgresql":
        server, template = map(request.getfixturevalue, ("postgresql", "empty_postgresql"))
        urls["database_url"] = server.new_database(template)
    else:
        shutil.copytree(empty_folder, tmp_path / "data")
    settings = Settings(data_dir=tmp_path / "data", demo=False, **urls)
    this_process.connect(settings)
    yield settings
    database.disconnect()


@pytest.fixture
def shared(installation):
    """The settings with which another process joins this installation."""
    names = ("data_dir", "database_url")
    return {"demo": 0} | {name: getattr(installation, name) for name in names}
