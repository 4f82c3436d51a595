import io
import math
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, func, select, text, update
from support.installations import add_cohort, small_cohort

from coxian_app.installation import add_demo_once
from coxian_app.service import demo
from coxian_app.settings import Settings
from coxian_app.store import cache, cohorts, database, fits, scratch, uploads
from coxian_app.store.columns import now
from coxian_app.store.database import DiskFull, transaction
from coxian_app.store.tables import ChunkRow, CohortRow, Row, UploadRow
from coxian_core.errors import InputError


def rows_in(table):
    with transaction() as db:
        return db.scalar(select(func.count()).select_from(table))


def test_migrations_build_the_schema_that_the_code_expects(installation):
    with database.engine().connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Row.metadata) == []


def test_a_database_from_a_newer_version_is_refused(installation):
    with transaction() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer version"):
        database.connect(installation)


def test_nothing_needs_a_newer_sqlite_than_rhel_9_has():
    newer = re.compile(r"\.returning\(|op\.drop_column\(")
    source = Path(database.__file__).parents[1].rglob("*.py")
    assert [file.name for file in source if newer.search(file.read_text())] == []


def test_too_old_an_sqlite_is_named_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 7, 17))
    with pytest.raises(InputError, match=r"needs 3\.24"):
        database.connect(Settings(tmp_path))
    assert not (tmp_path / database.FILE_NAME).exists()


def test_a_wrong_database_url_is_explained_without_its_password(postgresql, tmp_path):
    url = postgresql.url.replace("coxian@", "coxian:hunter2@") + "/absent"
    with pytest.raises(InputError, match="COXIAN_DATABASE_URL") as refusal:
        database.connect(Settings(tmp_path, database_url=url))
    assert "hunter2" not in str(refusal.value)


def test_a_cohort_comes_back_exactly(installation):
    data = small_cohort(4)
    awkward = replace(
        data,
        ids=np.array(["007", "7", "NA", "<b>é</b>"], dtype=object),
        transplant_time=np.array([np.nan, 0.1, np.nan, 1 / 3]),
        markers={"follow_up": np.where(data.times == 0, np.nan, data.markers["hb"])},
        patient_covariates={
            "entry": pd.Categorical(["1", None, "01", "1"], categories=["unused", "1", "01"]),
            "results": np.array([1.5, np.nan, 0, -1]),
        },
        result_covariates={"dose": pd.Categorical(["low", "high"] * 10)},
        time_unit="days",
        start_day=np.array([19000.0, 0, -1, 20000.5]),
    )
    cohort_id = add_cohort(awkward)
    with transaction() as db:
        stored = cohorts.read_data(db, cohorts.current_extract(db, cohort_id).id)
    for field in fields(awkward):
        given, read = getattr(awkward, field.name), getattr(stored, field.name)
        if isinstance(given, dict):
            pd.testing.assert_frame_equal(pd.DataFrame(read), pd.DataFrame(given), check_exact=True)
        else:
            np.testing.assert_array_equal(read, given, strict=True)


def test_documents_keep_every_digit_and_undefined_numbers(installation):
    cohort_id = add_cohort(small_cohort(4))
    model = {"rates": np.array([1 / 3, 5e-324]), "error": math.nan, "name": "a\0b"}
    with transaction() as db:
        fit = fits.add(db, cohort_id, extract_id=None, name="", spec={}, model=model, by="")
    with transaction() as db:
        read = db.get(type(fit), fit.id).model
    assert (read["rates"], read["name"]) == ([1 / 3, 5e-324], "a\0b")
    assert math.isnan(read["error"])


def test_extracts_added_at_once_get_their_own_numbers(installation):
    data = small_cohort(4)
    cohort_id = add_cohort(data)

    def add(_):
        with transaction() as db:
            return cohorts.add_extract(db, cohort_id, data, by="", mapping={}, report={}).number

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(add, range(6))) == [2, 3, 4, 5, 6, 7]


def test_the_demo_is_added_once_and_only_whole(installation, monkeypatch):
    monkeypatch.setattr(demo, "seed", lambda db: cohorts.add(db, "half", by="") and 1 / 0)
    with pytest.raises(ZeroDivisionError):
        add_demo_once()
    monkeypatch.setattr(demo, "seed", lambda db: cohorts.add(db, "whole", by=""))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: add_demo_once(), range(4)))
    with transaction() as db:
        assert [cohort.name for cohort in cohorts.every(db)] == ["whole"]


def test_the_cache_notices_a_change_made_elsewhere(installation):
    cohort_id = add_cohort(small_cohort(4))

    def size():
        with transaction() as db:
            extract = cohorts.current_extract(db, cohort_id)
            return len(cache.extract_data(db, db.get(CohortRow, cohort_id), extract.id))

    assert size() == 4
    with transaction() as db:
        cohorts.write_data(cohorts.current_extract(db, cohort_id), small_cohort(3))
    assert size() == 4
    with transaction() as db:
        cohorts.revise(db, cohort_id)
    assert size() == 3


def test_an_upload_comes_back_whole_and_expires_if_unused(accounts, monkeypatch):
    monkeypatch.setattr(uploads, "CHUNK_BYTES", 1000)
    content = np.random.default_rng(0).bytes(3500)
    unused, used = (
        uploads.receive(io.BytesIO(content), "../a.csv", account_id=accounts.analyst.id)
        for _ in range(2)
    )
    with uploads.as_file(unused) as path:
        assert (path.read_bytes(), path.suffix) == (content, ".csv")
    assert not path.exists()

    add_cohort(small_cohort(4), upload_ids=[used.id])
    with transaction() as db:
        db.execute(update(UploadRow).values(created_at=now() - timedelta(hours=25)))
    uploads.remove_unused()
    with transaction() as db:
        assert db.scalars(select(UploadRow.id)).all() == [used.id]
    assert rows_in(ChunkRow) == 4


def test_an_upload_that_is_cut_off_leaves_nothing(accounts):
    class CutOff(io.BytesIO):
        def read(self, size):
            if self.tell():
                raise ConnectionResetError
            return super().read(size)

    with pytest.raises(ConnectionResetError):
        uploads.receive(CutOff(b"id,time"), "a.csv", account_id=accounts.analyst.id)
    assert rows_in(UploadRow) == rows_in(ChunkRow) == 0


def test_a_full_disk_is_named_and_harms_nothing(installation, accounts):
    add_cohort(small_cohort(4))
    engine = database.engine()
    if engine.name == "sqlite":  # a cap on pages gives the same error as the disk does
        event.listen(engine, "checkout", lambda link, *_: link.execute("PRAGMA max_page_count=200"))
    else:
        with transaction() as db:
            db.execute(
                text("""
                CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
                    AS 'BEGIN RAISE disk_full; END';
                CREATE TRIGGER no_room BEFORE INSERT ON upload_chunks EXECUTE FUNCTION no_room()
                """)
            )
    with pytest.raises(DiskFull, match="disk is full"):
        uploads.receive(io.BytesIO(bytes(2**21)), "a.csv", account_id=accounts.analyst.id)
    assert (rows_in(UploadRow), rows_in(CohortRow)) == (0, 1)


@pytest.mark.parametrize("installation", ["sqlite"], indirect=True)
def test_an_upload_stops_short_of_filling_the_disk(accounts, monkeypatch):
    monkeypatch.setattr(database, "RESERVE_BYTES", 2**62)
    with pytest.raises(DiskFull):
        uploads.receive(io.BytesIO(b"id,time"), "a.csv", account_id=accounts.analyst.id)
    assert rows_in(UploadRow) == 0


def test_only_abandoned_scratch_folders_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    abandoned = tmp_path / f"{scratch.PREFIX}left"
    abandoned.mkdir()
    with scratch.folder() as in_use:
        for folder in (abandoned, in_use):
            os.utime(folder, (0, 0))
        scratch.remove_abandoned()
        assert list(tmp_path.iterdir()) == [in_use]
