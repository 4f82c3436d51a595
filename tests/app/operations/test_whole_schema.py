"""Erasure and backups on an installation with something in every table."""

import io

import pandas as pd
import pytest
from sqlalchemy import select
from support.installations import small_frame
from support.stored import SPEC, add_fitted_cohort

from coxian_app.cli import main
from coxian_app.service import (
    api_tokens,
    audit,
    backups,
    cohorts,
    erasure,
    fits,
    imports,
    patients,
    reports,
    validation,
)
from coxian_app.service.access import LISTED
from coxian_app.service.people import OPERATOR
from coxian_app.settings import Settings
from coxian_app.store import backup, database, entries, erased
from coxian_app.store.database import transaction
from coxian_app.store.tables import HeldOutRow, Row
from coxian_core.validation.held_out import HAD_EVENT

FIRST, SECOND = "MRN-0041", "MRN-0042"


@pytest.fixture
def in_use(installation, accounts, run_jobs, tmp_path, monkeypatch):
    """A cohort with an erasure behind it, a validated fit, a token and a file that waits."""
    cohort_id, _ = add_fitted_cohort(accounts.analyst)
    erasure.erase_patient(accounts.analyst, cohort_id, FIRST)
    fits.start(accounts.analyst, cohort_id, SPEC)
    run_jobs()
    api_tokens.issue(accounts.administrator, "analyst", "analyst", cohort_id, "Lab")
    patients.view(accounts.clinician, cohort_id, SECOND)
    with transaction() as db:
        entries.add_result(
            db, cohort_id, SECOND, time=1, marker="hb", value=9, covariates={}, by=""
        )
    monkeypatch.setenv("COXIAN_DATABASE_URL", installation.database_url)
    small_frame().query("id > 'MRN-0020'").to_csv(tmp_path / "short.csv", index=False)
    command = ["import", tmp_path / "short.csv", "--cohort", cohort_id]
    assert main([*map(str, command), f"--data-dir={installation.data_dir}"]) == 1
    return cohort_id


def rows_of(tables):
    def readable(value):
        if isinstance(value, bytes) and value.startswith(b"PAR1"):
            return pd.read_parquet(io.BytesIO(value)).to_csv()
        return value

    with transaction() as db:
        return {
            table.name: sorted(repr([*map(readable, row)]) for row in db.execute(select(table)))
            for table in tables
        }


def test_no_table_names_an_erased_patient(in_use, accounts):
    def naming():
        tables = rows_of(Row.metadata.sorted_tables)
        return {name for name, rows in tables.items() if SECOND in str(rows)}

    assert naming() >= {
        "audit",
        "entered_results",
        "extracts",
        "held_out_forecasts",
        "upload_chunks",
    }
    erasure.erase_patient(accounts.analyst, in_use, SECOND)
    assert naming() == set()


def test_every_table_comes_back_from_a_backup(in_use, installation, postgresql, tmp_path):
    kept = [table for table in backup.TABLES if table.name not in ("audit", "facts")]
    before = rows_of(kept)
    assert [name for name, rows in before.items() if not rows] == [], "Fill these in `in_use`."
    backups.back_up(OPERATOR, tmp_path / "backup")

    other_kind = "" if installation.database_url else postgresql.new_database()
    database.connect(Settings(tmp_path / "restored", database_url=other_kind))
    backups.restore(OPERATOR, tmp_path / "backup")

    assert rows_of(kept) == before
    with transaction() as db:
        assert list(erased.recogniser(db, in_use)([FIRST, SECOND])) == [True, False]


def test_a_waiting_file_outlives_the_job_that_was_reading_it(
    in_use, accounts, tmp_path, monkeypatch
):
    monkeypatch.setattr(imports, "SMALL_BYTES", 0)
    [waiting] = cohorts.about(accounts.analyst, in_use).waiting
    imports.choose_sheets(accounts.analyst, waiting.upload_id, None, None)
    assert imports.draft(accounts.analyst, waiting.upload_id).job
    backups.back_up(OPERATOR, tmp_path / "backup")
    database.connect(Settings(tmp_path / "restored"))
    backups.restore(OPERATOR, tmp_path / "backup")

    draft = imports.draft(accounts.analyst, waiting.upload_id)
    assert (draft.job, draft.stage) == (None, "columns")


@pytest.mark.parametrize("installation", ["sqlite"], indirect=True)
def test_an_analysts_files_are_audited_under_each_patient(in_use, accounts):
    def listings():
        search = audit.Search(patient=patient, action=LISTED)
        return audit.find(accounts.administrator, search)[1]

    with transaction() as db:
        fit_id = db.scalar(select(HeldOutRow.fit_id))
    forecasts = pd.read_csv(io.BytesIO(validation.predictions(accounts.analyst, fit_id)))
    patient = forecasts.loc[forecasts["outcome"] == HAD_EVENT, "id"].iloc[-1]
    assert listings() == 1
    assert patient.encode() in reports.export(accounts.analyst, fit_id, "events.csv").content
    assert listings() == 2
