import io
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import psycopg
import pytest
from sqlalchemy import LargeBinary, event, func, select, text
from support.dash_tab import page_text
from support.installations import add_cohort, small_cohort, small_frame
from support.stored import add_fitted_cohort

from coxian_app.clinic.forms import Form
from coxian_app.clinic.listing import Listing
from coxian_app.jobs import queue
from coxian_app.service import audit, erasure, imports, jobs, patients, published, unit
from coxian_app.service import entries as entering
from coxian_app.service.access import Denied, Erased, record
from coxian_app.service.erasure import Holdings
from coxian_app.store import cache, cohorts, database, entries, fits, presence, purge, uploads
from coxian_app.store.database import transaction
from coxian_app.store.tables import AuditRow, CohortRow, HeldOutRow, JobRow, Row, UploadRow
from coxian_core.errors import InputError

ERASED, KEPT = "ZQX-secret-patient", "MRN-0001"
POSTCODE = "their-own-postcode"


@pytest.fixture
def cohort_id(accounts):
    """A cohort that holds the patient in every place where one can be."""
    data = small_cohort(6)
    data.ids[2] = ERASED
    postcodes = pd.Categorical(["a", "a", POSTCODE, "a", "b", "b"])
    data = replace(data, patient_covariates={"postcode": postcodes})
    file = small_frame(6).replace("MRN-0002", ERASED).to_csv().encode()
    source, _abandoned = (
        uploads.receive(io.BytesIO(file), "results.csv", account_id=accounts.analyst.id)
        for _ in range(2)
    )
    cohort_id = add_cohort(data, problems={"rows": [ERASED]}, upload_ids=[source.id])
    with transaction() as db:
        mapping = {"levels": {"postcode": list(postcodes.categories)}}
        extract = cohorts.add_extract(db, cohort_id, data, by="", mapping=mapping, report={})
        fit = fits.add(db, cohort_id, extract_id=extract.id, name="", spec={}, model={}, by="")
        fits.publish(db, fit, by="")
        fits.attach(db, fit.id, "bootstrap", {})
        db.add(HeldOutRow(fit_id=fit.id, kind="", extract_id=extract.id, parquet=ERASED.encode()))
        job = queue.add(db, "test", accounts.analyst.id, cohort_id, {})
        job.error = f"Patient {ERASED} has a negative time."
        for patient in (ERASED, KEPT):
            result = {"time": 1, "marker": "hb", "value": 9, "covariates": {}, "by": ""}
            entries.add_patient(db, cohort_id, patient, {}, by="")
            entries.add_result(db, cohort_id, patient, **result)
            cohort = db.get(CohortRow, cohort_id)
            record(db, accounts.clinician, "viewed patient", cohort, patient=patient)
    if database.engine().name == "postgresql":
        with transaction() as db:  # statistics sample only what a table holds twice
            db.add_all(
                AuditRow(account="", action="", cohort_id=cohort_id, patient=ERASED) for _ in "ab"
            )
            db.add(
                JobRow(
                    kind="",
                    account_id=job.account_id,
                    cohort_id=cohort_id,
                    params={},
                    state="",
                    error=job.error,
                )
            )
            db.flush()
            db.execute(text("ANALYZE"))
            sampled = "SELECT tablename FROM pg_stats WHERE most_common_vals::text LIKE :id"
            assert set(db.scalars(text(sampled), {"id": f"%{ERASED}%"})) == {"audit", "jobs"}
    return cohort_id


@pytest.fixture
def on_disk(installation, request):
    """Whether any of the database's files holds this text."""

    def holds(needle):
        folder = installation.data_dir
        if installation.database_url:
            with transaction() as db:
                db.execute(text("CHECKPOINT"))
                oid = db.scalar(text("SELECT oid FROM pg_database WHERE datname = current_catalog"))
            folder = request.getfixturevalue("postgresql").files / "base" / str(oid)
        # Another process reads them, since closing a file here would drop SQLite's locks on it.
        return subprocess.run(["grep", "-rqF", needle, folder]).returncode == 0

    return holds


def every_extract(cohort_id):
    with transaction() as db:
        cohort = db.get(CohortRow, cohort_id)
        return [cache.extract_data(db, cohort, e.id) for e in cohorts.extracts(db, cohort_id)]


def test_an_erased_patient_is_nowhere_and_the_others_are_untouched(accounts, cohort_id, on_disk):
    before = every_extract(cohort_id)[0]
    assert on_disk(ERASED)
    assert erasure.find(accounts.analyst, cohort_id, ERASED) == [Holdings(ERASED, 2, 1, True)]

    erasure.erase_patient(accounts.analyst, cohort_id, ERASED)

    assert not on_disk(ERASED)
    assert not on_disk(POSTCODE)
    assert not erasure.find(accounts.analyst, cohort_id, ERASED)
    assert erasure.find(accounts.analyst, cohort_id, KEPT) == [Holdings(KEPT, 2, 1, True)]
    for after in every_extract(cohort_id):
        assert list(after.ids) == [f"MRN-000{i}" for i in (0, 1, 3, 4, 5)]
        assert list(after.patient_covariates["postcode"].categories) == ["a", "b"]
        np.testing.assert_array_equal(
            after.markers["hb"], before.markers["hb"][before.patient != 2]
        )
    with transaction() as db:
        assert fits.published(db, cohort_id).version == 1
        assert db.get(CohortRow, cohort_id).mapping == {"levels": {"postcode": ["a", "b"]}}
    trail, _ = audit.find(accounts.administrator, audit.Search())
    [label] = [entry.patient for entry in trail if entry.action == "erased patient"]
    assert {entry.patient for entry in trail if entry.action == "viewed patient"} == {label, KEPT}


def test_an_erased_cohort_leaves_only_the_audit_trail(accounts, cohort_id, on_disk):
    with pytest.raises(InputError, match="Type the cohort's name"):
        erasure.erase_cohort(accounts.analyst, cohort_id, "Another cohort")
    assert on_disk(KEPT)

    erasure.erase_cohort(accounts.analyst, cohort_id, "Test cohort")

    assert not on_disk(KEPT)
    assert not on_disk(ERASED)
    with transaction() as db:
        tables = Row.metadata.tables.items()
        filled = {name for name, t in tables if db.scalar(select(func.count()).select_from(t))}
    assert filled == {"accounts", "audit", "tombstones"}


def test_a_purge_that_was_cut_short_is_made_later(accounts, cohort_id, on_disk, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(purge, "run", lambda: None)
        erasure.erase_patient(accounts.analyst, cohort_id, ERASED)
    assert on_disk(ERASED)
    monkeypatch.setattr(purge, "OVERDUE_AFTER", timedelta(0))
    purge.run_if_overdue()
    assert not on_disk(ERASED)


def test_erasure_knows_every_table_that_could_hold_a_patient():
    """A new one needs the columns cohort_id and patient_id, or a step in `erase_patient`."""
    others = set(Row.metadata.tables.values()) - set(presence.patient_tables())
    assert {
        table.name
        for table in others
        for column in table.columns
        if isinstance(column.type, LargeBinary) or column.name in ("patient", "patient_id")
    } == {"audit", "extracts", "held_out_forecasts", "upload_chunks"}


@pytest.mark.parametrize("typed", [ERASED.lower(), "MRN-1", "nobody"])
def test_an_id_that_is_not_exact_erases_nothing(accounts, cohort_id, typed):
    meant = {ERASED.lower(): [ERASED], "MRN-1": [KEPT], "nobody": []}[typed]
    assert [each.patient_id for each in erasure.find(accounts.analyst, cohort_id, typed)] == meant
    with pytest.raises(InputError, match=f"nobody was erased.*{''.join(meant)}"):
        erasure.erase_patient(accounts.analyst, cohort_id, typed)
    assert audit.find(accounts.administrator, audit.Search(action="erased patient"))[1] == 0
    with transaction() as db:
        assert db.scalar(select(func.count()).select_from(UploadRow)) == 2


def test_someone_who_is_only_in_a_file_is_erased_on_request(accounts, cohort_id, on_disk):
    uploads.receive(io.BytesIO(b"id\nleft-out-77"), "a.csv", account_id=accounts.analyst.id)
    erasure.erase_patient(accounts.analyst, cohort_id, "left-out-77", unlisted=True)
    assert not on_disk("left-out-77")
    [newest, *_], _ = audit.find(accounts.administrator, audit.Search())
    assert newest.action == "erased files for an unlisted patient"


RESULT = Form(0.01, {"hb": 10.25}, confirmed=True)
ACTS = {
    "view": lambda who, cohort, patient: patients.view(who, cohort, patient),
    "save": lambda who, cohort, patient: entering.save_result(who, cohort, patient, RESULT),
    "export": lambda who, cohort, _: unit.export(who, cohort),
}


@contextmanager
def before_the_first_write(interruption):
    """Runs it in another thread, once a transaction has done its reading."""
    waiting = [interruption]

    def interrupt(connection, cursor, statement, *_):
        if waiting and statement.startswith(("INSERT", "UPDATE")):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(waiting.pop()).result()

    event.listen(database.engine(), "before_cursor_execute", interrupt)
    yield
    assert not waiting


@pytest.mark.parametrize("act", ACTS)
def test_a_request_that_an_erasure_overtakes_writes_nothing_back(
    accounts, on_disk, monkeypatch, act
):
    monkeypatch.setattr(purge, "PATIENCE_SECONDS", 0)  # on PostgreSQL the request is in its way
    cohort_id, _ = add_fitted_cohort(accounts.analyst, prefix="ZQX")
    with transaction() as db:
        data = cohorts.read_data(db, cohorts.current_extract(db, cohort_id).id)
    first, second, bystander = data.ids[~data.event][:3]

    def erasing(patient):
        return before_the_first_write(
            lambda: erasure.erase_patient(accounts.analyst, cohort_id, patient)
        )

    with erasing(first), pytest.raises(InputError, match=r"erased|no patient"):
        ACTS[act](accounts.clinician, cohort_id, first)
    monkeypatch.undo()
    purge.run()
    assert not on_disk(first)
    if act != "export":
        monkeypatch.setattr(purge, "PATIENCE_SECONDS", 0)
        with erasing(second):
            ACTS[act](accounts.clinician, cohort_id, bystander)
        assert audit.find(accounts.administrator, audit.Search(patient=bystander))[1] == 1


def test_a_purge_beside_a_long_reader_stays_owed_and_holds_nobody_up(
    accounts, cohort_id, on_disk, monkeypatch, client_of
):
    monkeypatch.setattr(purge, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(purge, "OVERDUE_AFTER", timedelta(0))
    with database.engine().connect() as reader:  # as a backup does
        if reader.dialect.name == "sqlite":
            reader.exec_driver_sql("BEGIN")
        else:
            reader.execution_options(isolation_level="REPEATABLE READ")
        reader.execute(select(AuditRow.id)).all()
        erasure.erase_patient(accounts.analyst, cohort_id, ERASED)
        purge.run_if_overdue()
        assert erasure.find(accounts.analyst, cohort_id, KEPT)
        assert on_disk(ERASED)
        assert purge.IN_USE in page_text(client_of("administrator"), "/admin/audit")
    monkeypatch.setattr(purge, "PATIENCE_SECONDS", 30)
    purge.run_if_overdue()
    assert (on_disk(ERASED), erasure.purge_owed(accounts.analyst)) == (False, None)


@pytest.mark.parametrize("installation", ["postgresql"], indirect=True)
@pytest.mark.parametrize("holding", ["a snapshot", "a write in another database"])
def test_a_transaction_that_locks_none_of_our_tables_still_keeps_the_purge_owed(
    accounts, cohort_id, on_disk, monkeypatch, installation, postgresql, holding
):
    monkeypatch.setattr(purge, "PATIENCE_SECONDS", 0.3)
    here = holding == "a snapshot"
    with psycopg.connect(
        installation.database_url if here else f"{postgresql.url}/postgres"
    ) as other:
        other.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        other.execute("SELECT 1" if here else "SELECT txid_current()")
        erasure.erase_patient(accounts.analyst, cohort_id, ERASED)
        assert erasure.purge_owed(accounts.analyst).obstacle == purge.IN_USE
    purge.run()
    assert (on_disk(ERASED), erasure.purge_owed(accounts.analyst)) == (False, None)


@pytest.mark.parametrize("installation", ["postgresql"], indirect=True)
def test_a_purge_needs_the_databases_owner_and_no_superuser(
    accounts, cohort_id, on_disk, installation
):
    name = installation.database_url.rpartition("/")[2]
    with psycopg.connect(installation.database_url, autocommit=True) as superuser:
        superuser.execute(f"CREATE ROLE {name} LOGIN; GRANT ALL ON SCHEMA public TO {name}")
        for table in (*Row.metadata.tables, "alembic_version"):
            superuser.execute(f"ALTER TABLE {table} OWNER TO {name}")
        as_role = installation.database_url.replace("coxian@", f"{name}@")
        database.connect(replace(installation, database_url=as_role))
        erasure.erase_patient(accounts.analyst, cohort_id, ERASED)
        assert erasure.purge_owed(accounts.analyst).obstacle == purge.NOT_OWNER
        superuser.execute(f"ALTER DATABASE {name} OWNER TO {name}")
    purge.run()
    database.connect(installation)
    assert (on_disk(ERASED), erasure.purge_owed(accounts.analyst)) == (False, None)


@pytest.mark.parametrize("installation", ["sqlite"], indirect=True)
def test_the_rewrite_keeps_its_copy_in_the_data_directory(accounts, cohort_id, installation):
    uploads.receive(io.BytesIO(bytes(2**23)), "large.csv", account_id=accounts.outsider.id)
    copies = set()

    def look():
        opened = (os.path.realpath(each) for each in Path("/proc/self/fd").iterdir())
        copies.update(Path(each).parent for each in opened if "etilqs" in each)

    event.listen(
        database.engine(), "checkout", lambda link, *_: link.set_progress_handler(look, 20)
    )
    erasure.erase_patient(accounts.analyst, cohort_id, ERASED)
    assert copies == {installation.data_dir}


def test_colleagues_are_told_that_an_erasure_ended_their_work(accounts, cohort_id):
    colleague = accounts.everything
    upload = uploads.receive(io.BytesIO(b"id"), "a.csv", account_id=colleague.id)
    with transaction() as db:
        job = queue.add(db, "fit", colleague.id, cohort_id, {})
    erasure.erase_patient(accounts.analyst, cohort_id, ERASED)

    assert "An erasure ended this" in jobs.status(colleague, job.id).error
    with pytest.raises(Erased, match="An erasure ended this"):
        imports.draft(colleague, upload.id)
    with pytest.raises(Denied, match="does not exist, or"):
        imports.draft(accounts.outsider, upload.id)


def test_an_upload_that_an_erasure_cuts_off_says_so(accounts, cohort_id):
    class Overtaken(io.BytesIO):
        def read(self, size):
            erasure.erase_patient(accounts.analyst, cohort_id, ERASED)
            return super().read(size)

    with pytest.raises(InputError, match="An erasure ended this upload"):
        imports.receive(accounts.everything, Overtaken(b"id"), "a.csv", 2)


@pytest.mark.parametrize("installation", ["sqlite"], indirect=True)
def test_a_purge_with_no_room_stays_owed(accounts, cohort_id, monkeypatch, client_of):
    monkeypatch.setattr(database, "RESERVE_BYTES", 2**62)
    erasure.erase_cohort(accounts.analyst, cohort_id, "Test cohort")
    assert purge.NO_ROOM in page_text(client_of("analyst"), "/cohorts")


def test_a_cohort_that_is_erased_twice_at_once_is_erased_once(accounts, cohort_id, monkeypatch):
    monkeypatch.setattr(purge, "PATIENCE_SECONDS", 0)

    def erase():
        erasure.erase_cohort(accounts.analyst, cohort_id, "Test cohort")

    with before_the_first_write(erase), pytest.raises(Erased, match="has been erased"):
        erase()
    assert audit.find(accounts.administrator, audit.Search(action="erased cohort"))[1] == 1


def test_the_last_patient_can_be_erased(accounts):
    cohort_id = add_cohort(small_cohort(1))
    erasure.erase_patient(accounts.analyst, cohort_id, "MRN-0000")
    assert len(every_extract(cohort_id)[0]) == 0


def test_an_erasure_between_a_read_and_its_audit_entry_is_noticed(accounts, on_disk, monkeypatch):
    cohort_id, _ = add_fitted_cohort(accounts.analyst)

    def overtaken(*given, read=unit.page):
        page = read(*given)
        erasure.erase_patient(accounts.analyst, cohort_id, page.rows["id"].iloc[0])
        return page

    monkeypatch.setattr(unit, "page", overtaken)
    with pytest.raises(InputError, match="just been erased"):
        published.unit_page(accounts.clinician, cohort_id, Listing(), 0, 5)


def cohort_with_ids(*extracts):
    """Oldest first. Each also holds MRN-0002."""
    made = [replace(small_cohort(3), ids=np.array([*ids, "MRN-0002"], object)) for ids in extracts]
    cohort_id = add_cohort(made[0])
    with transaction() as db:
        for data in made[1:]:
            cohorts.add_extract(db, cohort_id, data, by="", mapping={}, report={})
    return cohort_id


@pytest.mark.parametrize("typed", ["007", "7"])
def test_a_patient_whose_id_was_respelt_goes_from_every_extract(accounts, typed):
    cohort_id = cohort_with_ids(["7", "8"], ["007", "008"])
    with transaction() as db:
        record(db, accounts.clinician, "viewed patient", db.get(CohortRow, cohort_id), patient="7")
    other = {"007": "7", "7": "007"}[typed]
    found = erasure.find(accounts.analyst, cohort_id, typed)
    erasure.erase_patient(accounts.analyst, cohort_id, typed)
    assert [each.ids[0] for each in every_extract(cohort_id)] == ["008", "8"]
    assert not erasure.find(accounts.analyst, cohort_id, typed)
    assert found == [Holdings(typed, 2, 0, False, (other,))]


def test_like_ids_that_stand_side_by_side_are_different_patients(accounts):
    cohort_id = cohort_with_ids(["7", "007"], ["007", "8"])
    found = erasure.find(accounts.analyst, cohort_id, "7")
    assert found == [Holdings("7", 1, 0, False), Holdings("007", 2, 0, False)]
    erasure.erase_patient(accounts.analyst, cohort_id, "7")
    assert [each.ids[0] for each in every_extract(cohort_id)] == ["007", "007"]


def test_a_failed_check_of_another_cohorts_model_goes_too(accounts, cohort_id, on_disk):
    other = add_cohort(small_cohort(4), "Another")
    with transaction() as db:
        for checked, patient in ((cohort_id, ERASED), (other, "MRN-0003")):
            job = queue.add(db, "validation", accounts.analyst.id, other, {"cohort_id": checked})
            job.state, job.error = queue.FAILED, f"Patient {patient} has a 'hb' of zero."
    erasure.erase_patient(accounts.analyst, cohort_id, ERASED)
    assert not on_disk(ERASED)
    assert "MRN-0003" in jobs.status(accounts.analyst, job.id).error
