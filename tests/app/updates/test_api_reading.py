"""Forecasts over HTTP are the page's, and the core's."""

from dataclasses import replace

import pandas as pd
import pytest
from fhir.resources.R4B.riskassessment import RiskAssessment
from sqlalchemy import select
from support.installations import current_data
from support.monthly import MAPPING, NOV, OCT, SPEC, Unit, open_unit, sent

import coxian_core
from coxian_app.clinic.fhir import risk_assessment
from coxian_app.clinic.forms import Form
from coxian_app.service import api_tokens, entries, feeds, patients, published, publishing, unit
from coxian_app.store.database import transaction
from coxian_app.store.tables import AuditRow
from coxian_app.updating.timeline import at_risk
from coxian_core.data.spec import ModelSpec

UNIT = Unit(change=15)
DATA = UNIT.cohort(OCT)
RECENT, OLDEST, DEAD = *DATA.ids[at_risk(DATA)][[-5, 0]], DATA.ids[DATA.event][0]


@pytest.fixture
def renal(request, accounts):
    return open_unit(UNIT.table(OCT), spec=getattr(request, "param", SPEC))


@pytest.fixture
def get(dashboard, accounts, renal):
    secret = api_tokens.issue(accounts.administrator, "analyst", "analyst", renal, "Records")
    client, header = dashboard.server.test_client(), {"Authorization": f"Bearer {secret}"}
    path = f"/api/v1/cohorts/{renal}"
    return lambda route, **query: client.get(f"{path}/{route}", headers=header, query_string=query)


@pytest.mark.parametrize("renal", [SPEC, ModelSpec(("Hb",), phases=1)], indirect=True)
def test_a_forecast_is_the_pages_and_the_cores(accounts, renal, get):
    answer, page = (
        get("forecast", patient=RECENT).json,
        patients.view(accounts.clinician, renal, RECENT),
    )
    data = current_data(renal)
    patient = data.take(data.ids == RECENT)
    ahead = [horizon["days"] / 365.25 for horizon in answer["horizons"]]
    direct = coxian_core.forecast(page.setting.model, patient, patient.follow_up, ahead)
    for name in (
        "risk",
        "competing_risk",
        "survival",
        "risk_lower",
        "risk_upper",
        "lower",
        "upper",
    ):
        given = [horizon[name] for horizon in answer["horizons"]]
        assert given == [getattr(chance, name) for chance in page.outlook.chances]
        assert given == pytest.approx(getattr(direct, name)[0], rel=1e-3)
    assert min(direct.competing_risk[0]) > 0
    assert (answer["multiplier"], answer["from_date"]) == (page.outlook.multiplier, OCT)


def test_a_result_entered_by_hand_moves_it(accounts, renal, get):
    before = get("forecast", patient=RECENT).json
    entries.save_result(
        accounts.clinician, renal, RECENT, Form("2021-11-02", {"Hb": "8"}, confirmed=True)
    )
    after = get("forecast", patient=RECENT).json
    assert after["horizons"][0]["risk"] > before["horizons"][0]["risk"]
    assert after["from_date"] == "2021-11-02"


def test_what_the_page_withholds_is_withheld(accounts, renal, get):
    dead, beyond = (get("forecast", patient=each).json for each in (DEAD, OLDEST))
    assert (dead["horizons"], dead["multiplier"], dead["standing"]) == ([], None, "event")
    assert beyond["horizons"][-1]["risk"] is None
    assert "Beyond" in beyond["horizons"][-1]["reason"]
    assert get("forecast", patient="nobody").status_code == 404
    assert get("forecast", patient=RECENT, at=1).status_code == 422
    publishing.roll_back(accounts.analyst, renal, 1)
    assert {get("forecast", patient=RECENT).status_code, get("patients").status_code} == {409}


def test_the_list_is_the_pages_and_is_audited(accounts, renal, get):
    rows, page = [], 1
    while page:
        answer = get("patients", page=page, page_size=30, horizon=1).json
        rows, page = rows + answer["patients"], answer["next_page"]
    shown = unit.page(accounts.clinician, renal, unit.Listing(horizon=1)).rows
    assert len(rows) == answer["total"] == at_risk(DATA).sum() > 60
    assert [row["patient"] for row in rows] == shown["id"].tolist()
    assert [row["risk"] for row in rows if not row["reason"]] == shown["risk"].dropna().tolist()
    assert {row["risk"] for row in rows if row["reason"]} == {None}
    own = get("forecast", patient=rows[0]["patient"]).json["horizons"][1]
    assert own["risk"] == pytest.approx(rows[0]["risk"], rel=1e-6)
    assert get("patients", page_size=1001).status_code == 422
    assert get("patients", page=99).json["patients"] == []
    with transaction() as db:
        assert db.scalar(select(AuditRow.account).filter_by(patient=OLDEST)) == "analyst"


@pytest.mark.parametrize("patient", [RECENT, OLDEST, DEAD])
def test_the_risk_assessment_is_valid_and_in_percent(get, patient):
    answer = get("risk-assessment", patient=patient)
    resource = RiskAssessment.model_validate(answer.json)  # R4B left this resource as in R4
    assert (answer.mimetype, resource.subject.identifier.value) == (
        "application/fhir+json",
        patient,
    )
    horizons = [h for h in get("forecast", patient=patient).json["horizons"] if not h["reason"]]
    expected = [100 * h[name] for h in horizons for name in ("risk", "competing_risk")]
    given = [float(each.probabilityDecimal) for each in resource.prediction or ()]
    assert given == pytest.approx(expected, abs=0.005)
    assert resource.meta.security[0].code == "HTEST"


def test_without_dates_a_risk_is_not_stated_as_lifelong(accounts):
    table = UNIT.table(OCT)
    for name in ("sampled", "last contact"):
        elapsed = pd.to_datetime(table[name]) - pd.to_datetime(table["started"])
        table[name] = elapsed.dt.days / 365.25
    undated = open_unit(table, mapping=replace(MAPPING, start=None))
    found = published.forecast(accounts.clinician, undated, RECENT)
    resource = RiskAssessment.model_validate(risk_assessment(found.outlook, "", []))
    assert {each.whenPeriod.extension[0].valueCode for each in resource.prediction} == {"unknown"}


def test_a_clear_gap_reaches_the_page_and_the_api(accounts, renal, get):
    assert patients.setting(accounts.clinician, renal)[0].watch == ""
    assert feeds.send(accounts.analyst, renal, sent(UNIT.table(NOV))).state == "saved"
    warning = patients.setting(accounts.clinician, renal)[0].watch
    assert "its risks are too low" in warning
    assert warning in get("patients").json["warnings"]
    assert {"text": warning} in get("risk-assessment", patient=RECENT).json["note"]
