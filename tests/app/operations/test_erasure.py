import io
import subprocess
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import func, select, text
from support.installations import add_cohort, small_cohort, small_frame

from coxian_app.jobs import queue
from coxian_app.service import audit, erasure
from coxian_app.service.access import (
    record,
)
from coxian_app.service.erasure import Holdings
from coxian_app.store import cache, cohorts, entries, fits, purge, uploads
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow, Row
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
        job = queue.add(db, "test", accounts.analyst.id, cohort_id, {})
        job.error = f"Patient {ERASED} has a negative time."
        for patient in (ERASED, KEPT):
            result = {"time": 1, "marker": "hb", "value": 9, "covariates": {}, "by": ""}
            entries.add_patient(db, cohort_id, patient, {}, by="")
            entries.add_result(db, cohort_id, patient, **result)
            cohort = db.get(CohortRow, cohort_id)
            record(db, accounts.clinician, "viewed patient", cohort, patient=patient)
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


def test_the_last_patient_can_be_erased(accounts):
    cohort_id = add_cohort(small_cohort(1))
    erasure.erase_patient(accounts.analyst, cohort_id, "MRN-0000")
    assert len(every_extract(cohort_id)[0]) == 0
