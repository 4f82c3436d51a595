"""Every route of the API, tried with each token that should not get through."""

from datetime import timedelta
from itertools import count

import pytest
from sqlalchemy import delete, select, update
from support.stored import add_fitted_cohort

from coxian_app.service import api_tokens
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import AccountRow, ApiTokenRow, AuditRow, GrantRow

SECRET = "Confidential"


@pytest.fixture
def walk(dashboard, accounts):
    """`walk(headers)` gives each method's statuses, over every route of one cohort."""
    cohort_id, _ = add_fitted_cohort(accounts.analyst, SECRET, prefix=SECRET)

    def run(headers=None, client=None):
        client, statuses = client or dashboard.server.test_client(), {"GET": set(), "POST": set()}
        for rule in dashboard.server.extensions["api"].url_map.iter_rules():
            if rule.rule not in ("/openapi.json", "/cohorts"):
                assert rule.arguments == {"cohort_id"}, f"Teach the walk about {rule}."
                [method] = rule.methods - {"HEAD", "OPTIONS"}
                query = {"patient": f"{SECRET}-new"} if method == "GET" else {}
                path = "/api/v1" + rule.rule.replace("<cohort_id>", cohort_id)
                query = {} if path.endswith("/patients") else query
                answer = client.open(path, method=method, headers=headers, query_string=query)
                statuses[method].add(answer.status_code)
                assert answer.status_code == 200 or SECRET not in answer.text
        listed = client.get("/api/v1/cohorts", headers=headers)
        assert (SECRET in listed.text) == (statuses["GET"] == {200})
        return statuses

    names = map(str, count())

    def token(role, cohort=cohort_id, days=None):
        secret = api_tokens.issue(
            accounts.administrator, "everything", role, cohort, next(names), days
        )
        return {"Authorization": f"Bearer {secret}"}

    run.token = token
    return run


def only(status):
    return {"GET": {status}, "POST": {status}}


def test_a_token_reaches_its_own_role_and_cohort_and_no_page(walk, accounts, dashboard):
    analyst = walk.token("analyst")
    assert walk(analyst) == {"GET": {200}, "POST": {422}}  # past the checks, to an empty body
    assert walk(walk.token("clinician")) == {"GET": {200}, "POST": {403}}
    assert walk(walk.token("analyst", add_fitted_cohort(accounts.analyst)[0])) == only(403)
    assert dashboard.server.test_client().get("/_dash-layout", headers=analyst).status_code == 401
    with transaction() as db:
        refusals = db.scalars(select(AuditRow).filter_by(action="was refused access")).all()
    assert {(each.account, each.cohort) for each in refusals} == {("everything", SECRET)}


def test_nothing_but_a_token_opens_it(walk, client_of):
    assert walk() == walk({"Authorization": "Bearer coxian_guess"}) == only(401)
    assert (
        walk({"Authorization": "Basic YTpi"}) == walk(client=client_of("everything")) == only(401)
    )


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (delete(ApiTokenRow), 401),
        (update(AccountRow).values(disabled=True), 401),
        (update(AccountRow).values(roles=["clinician"]), 403),
        (delete(GrantRow), 403),
    ],
)
def test_a_token_loses_at_once_what_its_account_loses(walk, change, status):
    token = walk.token("analyst")
    with transaction() as db:
        db.execute(change)
    assert walk(token) == only(status)


def test_a_token_expires_when_idle_or_at_its_set_time(walk, dashboard, accounts, monkeypatch):
    monthly, forgotten, timed = (walk.token("clinician", days=days) for days in (None, None, 365))
    began, client = now(), dashboard.server.test_client()

    def ask(header, day):
        then = began + timedelta(day)
        monkeypatch.setattr(api_tokens, "now", lambda: then)
        monkeypatch.setattr(api_tokens, "time", then.timestamp)
        return client.get("/api/v1/cohorts", headers=header)

    for day in range(0, 361, 30):
        assert ask(monthly, day).status_code == ask(timed, day).status_code == 200
    listed = [(each.ending, each.expired) for each in api_tokens.every(accounts.administrator)]
    assert listed == [(False, False), (True, True), (True, False)]
    assert ask(monthly, 390).status_code == 200
    for refused in (ask(forgotten, 390), ask(timed, 390), ask(forgotten, 391)):
        assert refused.status_code == 401 and "This token expired on" in refused.json["message"]
