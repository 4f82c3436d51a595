"""What each version has stored still opens, and still gives the forecasts that it gave then."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support.installations import PASSWORD
from support.stored import published_forecast

import coxian_core
from coxian_app import importing
from coxian_app.accounts import directory
from coxian_app.importing.mapping import Mapping
from coxian_app.service import backups, reports, sign_in, validation
from coxian_app.service.people import OPERATOR
from coxian_app.settings import Settings
from coxian_app.store import cohorts, database, entries, fits

SAVED = Path(__file__).parent / "saved"


def folders_with(name):
    found = sorted(path.parent for path in SAVED.rglob(name))
    return pytest.mark.parametrize("saved", found, ids=lambda path: str(path.relative_to(SAVED)))


@pytest.fixture(autouse=True)
def _disconnected():
    yield
    database.disconnect()


def forecast_then(folder):
    return np.array(json.loads((folder / "forecast.json").read_text()))


def assert_whole(saved):
    assert sign_in.with_password("clinician", PASSWORD, "")
    with database.transaction() as db:
        clinician, analyst = (
            directory.as_account(directory.named(db, name)) for name in ("clinician", "analyst")
        )
        granted = cohorts.granted_to(db, clinician.id)
    assert len(granted) == len(list(saved.rglob("model.json")))
    for cohort in granted:
        with database.transaction() as db:
            assert [result.value for result in entries.results(db, cohort.id)] == [9.5]
            fit_id = fits.published(db, cohort.id).fit_id
            validated = fits.attachment(db, fit_id, "validation") is not None
            assert validation.verdict_of(db, fit_id).checked == validated
        then = forecast_then(saved / cohort.name if len(granted) > 1 else saved)
        np.testing.assert_allclose(published_forecast(clinician, cohort.id), then, 1e-6)
        for part in reports.tabs(analyst, fit_id).values():
            assert all(reports.section(analyst, fit_id, key) for key in part)


@folders_with("coxian.sqlite")
def test_a_data_directory_opens(saved, tmp_path):
    database.connect_to_existing(Settings(shutil.copytree(saved, tmp_path / "saved")))
    assert_whole(saved)


@pytest.mark.parametrize(
    "damage", ["substr({}, 1, 99)", "CAST(zeroblob(99) || substr({}, 100) AS BLOB)"]
)
def test_an_extract_that_a_migration_cannot_read_is_reported_and_kept(tmp_path, damage):
    folder = shutil.copytree(SAVED / "0.1", tmp_path / "saved")
    with closing(sqlite3.connect(folder / "coxian.sqlite")) as db:
        with db:
            db.execute(
                f"UPDATE extracts SET patients_parquet = {damage.format('patients_parquet')}"
            )
        with pytest.raises(database.Damaged, match="restore a backup"):
            database.connect_to_existing(Settings(folder))
        assert db.execute("SELECT * FROM alembic_version").fetchall() == [("0001",)]


@folders_with("backup.sqlite")
def test_a_backup_restores(saved, tmp_path):
    database.connect(Settings(tmp_path / "data"))
    backups.restore(OPERATOR, saved / "backup.sqlite")
    assert_whole(saved)


@folders_with("model.json")
def test_a_model_file_opens(saved):
    content = json.loads((saved / "model.json").read_text())
    data = importing.check(saved / "results.csv", Mapping.from_dict(content["mapping"])).cohort
    now = coxian_core.forecast(coxian_core.model_from_dict(content), data, 1.0, [0.5, 1.0, 3.0])
    np.testing.assert_allclose([now.survival, now.lower, now.upper], forecast_then(saved), 1e-6)
