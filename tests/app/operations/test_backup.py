import shutil
import sqlite3
import stat
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import delete, select, text
from support.installations import PASSWORD, add_cohort, small_cohort
from support.processes import environment, running, wait_for
from support.stored import add_fitted_cohort, published_forecast

from coxian_app.cli import main
from coxian_app.service import people, sign_in
from coxian_app.settings import Settings
from coxian_app.store import backup, database, scratch
from coxian_app.store.database import transaction
from coxian_app.store.tables import Row

RELEASED = Path(__file__).parents[2] / "formats/saved/0.1-methods/backup.sqlite"
ONLY_SQLITE = pytest.mark.parametrize("installation", ["sqlite"], indirect=True)
STALLING_BACKUP = """
import signal, sys
from coxian_app.cli import main
from coxian_app.store import soundness

soundness.check_contents = lambda _: print("copied", flush=True) or signal.pause()
main(["backup", "--out", sys.argv[1]])
"""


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


@ONLY_SQLITE
def test_any_flipped_bit_or_lost_ending_is_noticed(accounts, here, coxian, tmp_path):
    add_fitted_cohort(accounts.analyst)
    file = tmp_path / "backup"
    coxian("backup", "--out", file, **here)
    whole, rng = file.read_bytes(), np.random.default_rng(0)
    alpha, seal = whole.index(b'"alpha": [') + 13, len(whole) - backup.SEAL_BYTES
    spoilt = [whole[:seal], whole[:-1], whole + b"\n"]
    for place in [alpha, 0, seal, seal + 5, len(whole) - 2, *rng.integers(len(whole), size=12)]:
        spoilt.append(bytearray(whole))
        spoilt[-1][place] ^= 1 << rng.integers(8)
    for content in spoilt:
        file.write_bytes(content)
        assert "damaged" in coxian("restore", file, data_dir=tmp_path / "new")
    assert not any(contents().values())


def test_a_released_backup_restores_and_says_that_it_has_no_checksum(
    installation, capsys, monkeypatch
):
    monkeypatch.setenv("COXIAN_DATABASE_URL", installation.database_url)
    assert main(["restore", str(RELEASED), "--data-dir", str(installation.data_dir)]) == 0
    assert "no checksum" in capsys.readouterr().out
    assert len(contents()["publications"]) == 3


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE fits SET model = replace(model, '\"alpha\":', '\"alpha\";')",
        "UPDATE fits SET model = replace(model, 'exit_rates', 'exit_rater')",
        "UPDATE extracts SET events = events + 1",
        "UPDATE extracts SET results_parquet = substr(results_parquet, 1, 999)",
        "UPDATE publications SET fit_id = 'another'",
        "UPDATE audit SET at = '2o27'",
        "UPDATE fits SET model = replace(model, '[0.527976', '[0.127976')",  # one bit of an α
        "UPDATE fits SET model = replace(model, '[0.456596', '[0.056596')",
    ],
)
def test_a_released_backup_is_refused_if_it_disagrees_with_itself(coxian, tmp_path, damage):
    file = shutil.copyfile(RELEASED, tmp_path / "backup")
    with closing(sqlite3.connect(file, isolation_level=None)) as opened:
        assert opened.execute(damage).rowcount
    assert "damaged" in coxian("restore", file, data_dir=tmp_path / "new")


@ONLY_SQLITE
@pytest.mark.parametrize("kept", [0, 50, 4096, 100_000, "a hole"])
def test_a_damaged_file_never_passes_for_a_new_one(accounts, here, coxian, tmp_path, kept):
    add_cohort(small_cohort())
    file, live = tmp_path / "backup", here["data_dir"] / database.FILE_NAME
    coxian("backup", "--out", file, **here)
    database.disconnect()
    good, whole = file.read_bytes(), live.read_bytes()
    spoilt = whole[:-8192] + bytes(8192) if kept == "a hole" else whole[:kept]
    live.write_bytes(spoilt)

    assert "damaged" in coxian("backup", "--out", file, **here)
    assert file.read_bytes() == good
    if kept != "a hole":
        with pytest.raises(database.Damaged):  # as a start would
            database.connect(Settings(here["data_dir"]))
        assert live.read_bytes() == spoilt


def test_a_database_that_was_emptied_replaces_no_backup(accounts, here, coxian, tmp_path):
    file = tmp_path / "backup"
    assert not coxian("backup", "--out", file, **here)
    assert not coxian("backup", "--out", file, **here)
    good = file.read_bytes()
    with transaction() as db:
        for table in reversed(Row.metadata.sorted_tables):
            db.execute(delete(table))
    assert "no account and no cohort" in coxian("backup", "--out", file, **here)
    add_cohort(small_cohort(4))  # as a start adds the demo
    assert "was kept" in coxian("backup", "--out", file, **here)
    with transaction() as db:
        db.execute(text("DROP TABLE entered_results"))
    assert "damaged" in coxian("backup", "--out", file, **here)
    assert file.read_bytes() == good


def test_an_empty_postgresql_database_is_no_installation(coxian, postgresql, tmp_path):
    empty = {"data_dir": tmp_path, "database_url": postgresql.new_database()}
    assert "no installation" in coxian("backup", "--out", tmp_path / "backup", **empty)


@ONLY_SQLITE
def test_a_killed_backup_leaves_nothing(accounts, shared, here, coxian, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    command = [sys.executable, "-c", STALLING_BACKUP, folder / "backup"]
    with running(command, "copied", env=environment(**shared)):
        assert any(folder.iterdir())
    wait_for(lambda: not any(folder.iterdir()))

    (after_a_power_cut := folder / f"{scratch.PREFIX}left").mkdir()
    (after_a_power_cut / "backup").touch()
    coxian("backup", "--out", folder / "backup", **here)
    assert list(folder.iterdir()) == [folder / "backup"]


def test_a_mistyped_data_directory_is_not_backed_up(coxian, tmp_path):
    message = coxian("backup", "--out", tmp_path / "backup", data_dir=tmp_path / "mistyped")
    assert ("no installation" in message, list(tmp_path.iterdir())) == (True, [])


def test_a_backup_never_replaces_a_live_database(accounts, here, coxian, tmp_path):
    coxian("backup", "--out", tmp_path / "backup", **here)
    coxian("restore", tmp_path / "backup", data_dir=tmp_path / "new")
    live = tmp_path / "new" / database.FILE_NAME
    assert "is an installation's database" in coxian("backup", "--out", live, **here)
