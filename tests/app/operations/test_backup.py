import stat

import pytest
from sqlalchemy import select
from support.installations import PASSWORD
from support.stored import add_fitted_cohort, published_forecast

from coxian_app.cli import main
from coxian_app.service import people, sign_in
from coxian_app.store import backup, database
from coxian_app.store.database import transaction


@pytest.fixture
def coxian(monkeypatch, capsys):
    """Runs a command on a database, and gives what it wrote to standard error."""

    def run(*command, data_dir, database_url=""):
        monkeypatch.setenv("COXIAN_DATABASE_URL", database_url)
        status = main([*map(str, command), "--data-dir", str(data_dir)])
        message = capsys.readouterr().err
        assert bool(status) == bool(message)
        return message

    return run


@pytest.fixture
def here(installation):
    return {"data_dir": installation.data_dir, "database_url": installation.database_url}


def contents():
    with transaction() as db:
        tables = (table for table in backup.TABLES if table.name not in ("audit", "facts"))
        return {table.name: sorted(map(repr, db.execute(select(table)))) for table in tables}


@pytest.mark.parametrize("into", ["sqlite", "postgresql"])
def test_a_restored_backup_gives_identical_forecasts(
    into, accounts, here, coxian, postgresql, tmp_path
):
    cohort_id, _ = add_fitted_cohort(accounts.analyst)
    before = contents(), published_forecast(accounts.clinician, cohort_id), sign_in.cookie_key()
    file = tmp_path / "backup"
    assert not coxian("backup", "--out", file, **here)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert before[2].encode() not in file.read_bytes()

    url = postgresql.new_database() if into == "postgresql" else ""
    assert not coxian("restore", file, data_dir=tmp_path / "new", database_url=url)

    assert database.engine().name == into
    assert (contents(), published_forecast(accounts.clinician, cohort_id)) == before[:2]
    assert sign_in.with_password("clinician", PASSWORD, "")


def test_restoring_never_destroys_data(accounts, here, coxian, tmp_path):
    coxian("backup", "--out", tmp_path / "backup", **here)
    people.add(accounts.administrator, "added since", ["clinician"], [])
    before = contents()
    assert "in use" in coxian("restore", tmp_path / "backup", **here)
    assert contents() == before


def test_a_file_that_is_not_a_whole_backup_is_refused(accounts, here, coxian, tmp_path):
    file = tmp_path / "backup"
    coxian("backup", "--out", file, **here)
    for content in (file.read_bytes()[:50_000], b"id,time\n" * 100, b""):
        file.write_bytes(content)
        assert "damaged" in coxian("restore", file, **here)


def test_a_mistyped_data_directory_is_not_backed_up(coxian, tmp_path):
    message = coxian("backup", "--out", tmp_path / "backup", data_dir=tmp_path / "mistyped")
    assert ("no installation" in message, list(tmp_path.iterdir())) == (True, [])
