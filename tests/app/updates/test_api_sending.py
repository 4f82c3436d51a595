"""Tokens, and sending data over HTTP."""

import io

import pytest
from openapi_spec_validator import validate
from sqlalchemy import select
from support.installations import current_data
from support.monthly import NOV, OCT, Unit, open_unit

from coxian_app.cli import main
from coxian_app.service import api_tokens, cohorts, erasure
from coxian_app.store.database import transaction
from coxian_app.store.tables import ApiTokenRow, AuditRow
from coxian_app.updating.timeline import at_risk
from coxian_core.errors import InputError

UNIT = Unit(150)
OLD = UNIT.cohort(OCT)
LIVING, DEAD = OLD.ids[at_risk(OLD)][0], OLD.ids[OLD.event][0]
RESULT = {"patient": LIVING, "marker": "Hb", "value": 9.125, "date": "2021-11-03"}


@pytest.fixture
def renal(accounts):
    return open_unit(UNIT.table(OCT))


@pytest.fixture
def post(dashboard, accounts, renal):
    secret = api_tokens.issue(accounts.administrator, "analyst", "analyst", renal, "Lab")
    client, header = dashboard.server.test_client(), {"Authorization": f"Bearer {secret}"}
    return lambda path, **body: client.post(
        f"/api/v1/cohorts/{renal}/{path}", headers=header, **body
    )


def file_of(table):
    return {"results": (io.BytesIO(table.to_csv(index=False).encode()), "extract.csv")}


def test_the_description_is_valid_openapi(dashboard):
    described = dashboard.server.test_client().get("/api/v1/openapi.json").json
    validate(described)
    assert "/cohorts/{cohort_id}/extracts" in described["paths"]


def test_an_extract_is_saved_or_waits(accounts, renal, post):
    new_rows = UNIT.table(NOV, since=OCT)
    stopped = post("extracts", data=file_of(new_rows))
    assert (stopped.status_code, stopped.json["waits"]) == (409, True)
    assert cohorts.about(accounts.analyst, renal).waiting[0].sent_by == "analyst"
    assert post("extracts?apend=true", data=file_of(new_rows)).status_code == 422
    saved = post("extracts?append=true", data=file_of(new_rows)).json
    assert saved["changes"]["results"]["Hb"]["after"] == len(UNIT.cohort(NOV).times)
    assert post("extracts", data=file_of(UNIT.table(NOV))).status_code == 200
    with transaction() as db:
        added = db.scalar(select(AuditRow).filter_by(action="added to extract"))
        assert (added.account, added.address) == ("analyst", "127.0.0.1, token Lab")


def test_results_are_added_once_and_can_be_corrected(renal, post):
    both = [RESULT, RESULT | {"marker": "CRP", "value": 4, "unit": "mg/l"}]
    states = [post("results", json={"results": both}).json["state"] for _ in range(2)]
    assert states == ["saved", "unchanged"]
    [warning] = post("results", json={"results": [RESULT | {"value": 9.5}]}).json["warnings"]
    assert "would get another value" in warning
    data = current_data(renal)
    patient = data.take(data.ids == LIVING)
    assert (patient.markers["Hb"][-1], patient.markers["CRP"][-1]) == (9.5, 4)
    assert len(data.times) == len(OLD.times) + 1


FAULTS = [
    ({"patient": "nobody"}, 422, "results[1]: The cohort has no patient"),
    ({"marker": "hgb"}, 422, "must be one of 'Hb', 'CRP'"),
    ({"unit": "mmol/L"}, 422, "must be in g/dL"),
    ({"time": 1}, 422, "a date, or every result a time"),
    ({"date": "03/11/2021"}, 422, "Not a valid datetime"),
    ({"date": "0001-01-01T00:00:00+14:00"}, 422, "a placeholder"),
    ({"value": "NaN"}, 422, "Special numeric"),
    ({"covariates": {"sex": "F"}}, 422, "not a covariate that is recorded"),
    ({"value": 105, "date": "2021-11-04"}, 409, "'Hb'"),
    ({"date": "2062-11-04"}, 409, "sampled"),
    ({"patient": DEAD}, 409, "after the death"),
]


def test_one_bad_result_saves_none(renal, post):
    for fault, status, said in FAULTS:
        answer = post("results", json={"results": [RESULT, RESULT | fault]})
        assert (answer.status_code, len(current_data(renal).times)) == (status, len(OLD.times))
        assert said in answer.text


def test_a_dated_cohort_takes_times_since_the_start_too(renal, post):
    given = {"patient": LIVING, "marker": "Hb", "value": 9.125, "time": 0.01}
    assert post("results", json={"results": [given]}).json["state"] == "saved"
    data = current_data(renal)
    assert data.times[data.markers["Hb"] == 9.125] == pytest.approx([0.01])


def test_size_and_rate_have_limits(post, monkeypatch):
    assert post("results", json={"results": [RESULT] * 10_001}).status_code == 422
    assert post("results", json={"results": "x" * 2**22}).status_code == 413
    monkeypatch.setattr(api_tokens, "MOST_A_MINUTE", 3)
    for second, statuses in ((10, [422, 422, 422, 429]), (70, [422])):
        monkeypatch.setattr(api_tokens, "time", lambda second=second: 6e9 + second)
        answers = [post("results", json={}) for _ in statuses]
        assert [answer.status_code for answer in answers] == statuses
        assert answers[-1].headers.get("Retry-After", "50") == "50"


def test_a_token_is_shown_once_and_can_be_revoked(installation, accounts, renal, capsys):
    def token(*words):
        assert main(["token", *words, "--data-dir", str(installation.data_dir)]) == 0
        return capsys.readouterr().out.strip()

    secret = token("issue", "everything", "--cohort", "Renal", "--name", "Records")
    with transaction() as db:
        assert secret[7:] not in repr(db.execute(select(ApiTokenRow.__table__)).all())
    assert api_tokens.admit(secret, "").roles == {"clinician"}
    token("revoke", token("list").split()[0])
    assert api_tokens.admit(secret, "") is None
    for owner, role in (("clinician", "analyst"), ("outsider", "clinician")):
        with pytest.raises(InputError, match="no more than its account"):
            api_tokens.issue(accounts.administrator, owner, role, renal, "Too much")


def test_results_for_an_erased_patient_are_left_out(accounts, renal, post):
    erasure.erase_patient(accounts.analyst, renal, LIVING)
    answer = post("results", json={"results": [RESULT]}).json
    assert answer["state"] == "unchanged"
    assert "Left out: 1 patient erased earlier." in answer["warnings"]
