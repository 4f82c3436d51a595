import csv
import io
from datetime import UTC, datetime

import pytest

from coxian_app.service import audit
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


def test_the_export_is_whole_inert_and_itself_recorded(accounts, client_of, trail, monkeypatch):
    monkeypatch.setattr(audit, "EXPORT_BATCH", 2)
    response = client_of("administrator").get("/admin/audit.csv?last_day=2020-12-31")
    rows = list(csv.DictReader(io.StringIO(response.data.decode("utf-8-sig"))))
    assert [row["patient"] for row in rows] == ["007", "7", "'=1+1"]
    assert rows[0]["at"] == "2020-03-01 00:59:00+00:00"
    [newest, *_], _ = audit.find(accounts.administrator, audit.Search())
    assert (newest.account, newest.action) == ("administrator", "exported audit trail")
