import csv
import io
from datetime import UTC, datetime

import pytest
from support.dash_tab import page_text
from support.stored import add_fitted_cohort

from coxian_app.clinic.listing import Listing
from coxian_app.service import audit, erasure, unit
from coxian_app.store.database import transaction
from coxian_app.store.tables import AuditRow
from coxian_core.errors import InputError


@pytest.fixture
def trail(installation):
    entries = [
        (1, 0, "clinician", "viewed patient", "Renal 100%", "007"),
        (2, 23, "clinician", "entered result", "Renal", "7"),
        (3, 0, "analyst", "viewed patient", "Liver", "=1+1"),
    ]
    with transaction() as db:
        for day, hour, account, action, cohort, patient in entries:
            at = datetime(2020, 3, day, hour, 59, tzinfo=UTC)
            db.add(AuditRow(at=at, account=account, action=action, cohort=cohort, patient=patient))


def test_the_trail_is_searched_newest_first(accounts, trail):
    def patients(**search):
        entries, total = audit.find(accounts.administrator, audit.Search(**search))
        assert total == len(entries)
        return [entry.patient for entry in entries]

    assert patients() == ["=1+1", "7", "007"]
    assert patients(words="RENAL clin") == ["7", "007"]
    assert patients(words="%") == ["007"]
    assert patients(patient="7") == ["7"]
    assert patients(action="viewed patient") == ["=1+1", "007"]
    assert patients(first_day="2020-03-02", last_day="2020-03-02") == ["7"]
    with pytest.raises(InputError, match="not a day"):
        patients(first_day="yesterday")


def test_the_search_ignores_letter_case_in_any_alphabet(accounts):
    with transaction() as db:
        db.add(AuditRow(account="", action="viewed patient", cohort="Überwachung", patient="ZQé7Ø"))
    for search in ({"patient": "zqÉ7ø"}, {"words": "überWACH"}):
        assert audit.find(accounts.administrator, audit.Search(**search))[1] == 1


def test_an_exported_list_is_found_under_each_of_its_patients(accounts):
    cohort_id, _ = add_fitted_cohort(accounts.analyst)
    first, second = unit.page(accounts.clinician, cohort_id).rows["id"][:2]
    unit.export(accounts.clinician, cohort_id, Listing(search=first))
    unit.export(accounts.analyst, cohort_id)

    def takers(patient):
        entries, _ = audit.find(accounts.administrator, audit.Search(patient=patient))
        return [entry.account for entry in entries]

    assert (takers(first), takers(second)) == (["analyst", "clinician"], ["analyst"])
    assert not any(entry.patient for entry in audit.find(accounts.administrator, audit.Search())[0])


def test_a_refusal_names_the_cohort_and_a_patient_whom_it_holds(accounts, client_of):
    cohort_id, _ = add_fitted_cohort(accounts.analyst)
    erasure.erase_patient(accounts.analyst, cohort_id, "MRN-0002")
    outsider = client_of("outsider")
    for patient in ("MRN-0001", "MRN-0002"):
        shown = page_text(outsider, f"/patient?cohort={cohort_id}&patient={patient}")
        assert "Not available to you" in shown
    refusals, _ = audit.find(accounts.administrator, audit.Search(action="was refused access"))
    named = [(entry.cohort, entry.patient) for entry in refusals]
    assert named == [("Test cohort", ""), ("Test cohort", "MRN-0001")]


def test_the_export_is_whole_inert_and_itself_recorded(accounts, client_of, trail, monkeypatch):
    monkeypatch.setattr(audit, "EXPORT_BATCH", 2)
    response = client_of("administrator").get("/admin/audit.csv?last_day=2020-12-31")
    rows = list(csv.DictReader(io.StringIO(response.data.decode("utf-8-sig"))))
    assert [row["patient"] for row in rows] == ["007", "7", "'=1+1"]
    assert rows[0]["at"] == "2020-03-01 00:59:00+00:00"
    [newest, *_], _ = audit.find(accounts.administrator, audit.Search())
    assert (newest.account, newest.action) == ("administrator", "exported audit trail")
