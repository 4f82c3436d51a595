import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import select
from support.clients import PAGE, sign_in, take_csrf_token
from support.installations import PASSWORD, add_cohort, small_cohort

from coxian_app.accounts import throttle
from coxian_app.service import audit, people
from coxian_app.service import sign_in as service
from coxian_app.store.database import transaction
from coxian_app.store.tables import AttemptRow, InvitationRow, SessionRow
from coxian_core.errors import InputError

NEW = {"password": "quite another phrase", "again": "quite another phrase"}


@pytest.fixture
def visitor(dashboard):
    return dashboard.server.test_client()


def signed_in(client):
    return client.get("/session").status_code == 200


def let_pass(table, column, **time):
    with transaction() as db:
        for row in db.scalars(select(table)):
            setattr(row, column, getattr(row, column) - timedelta(**time))


def test_the_set_up_link_makes_one_administrator_who_has_the_demo(visitor):
    demo = add_cohort(small_cohort(4))
    link, spare = (f"/welcome/{service.set_up_token()}" for _ in range(2))
    assert "one-time link" in visitor.get("/sign-in").text
    take_csrf_token(visitor, link)
    for wrong, message in [({"again": "x"}, "differ"), (dict.fromkeys(NEW, "short"), "12 to")]:
        assert message in visitor.post(link, data={"name": "first"} | NEW | wrong).text
    assert "user name" in visitor.post(link, data={"name": " "} | NEW).text

    assert visitor.post(link, data={"name": " First "} | NEW).status_code == 303
    assert signed_in(visitor)
    [first] = people.everyone(people.OPERATOR)
    assert (first.name, len(first.roles), list(first.cohorts)) == ("first", 3, [demo])
    for spent in (link, spare):
        assert "has been used" in visitor.get(spent, headers=PAGE).text
    assert service.set_up_token() is None


def test_a_wrong_password_and_an_unknown_name_look_alike(visitor, accounts):
    answers = [sign_in(visitor, name, "a wrong guess") for name in ("analyst", "my-secret", "\0")]
    assert {answer.status_code for answer in answers} == {401}
    assert len({re.search('role="alert">(.*)<', answer.text)[1] for answer in answers}) == 1
    assert not signed_in(visitor)
    failures, _ = audit.find(accounts.administrator, audit.Search(action="failed to sign in"))
    assert {entry.account for entry in failures} == {"analyst", "(unknown)"}


def test_guessing_is_throttled_even_in_parallel(visitor, accounts, monkeypatch):
    checked = []
    with monkeypatch.context() as patch, ThreadPoolExecutor(8) as pool:
        patch.setattr(service.passwords, "matches", lambda _, guess: checked.append(guess))
        for address in "abcdefghij":
            pool.submit(service.with_password, "Analyst", "a guess", address)
    assert len(checked) <= throttle.MOST_FOR_A_NAME
    for _ in range(throttle.MOST_FOR_A_NAME - len(checked)):
        assert sign_in(visitor, "analyst", "a wrong guess").status_code == 401

    assert sign_in(visitor, "analyst").status_code == 429
    assert service.with_password("clinician", PASSWORD, "127.0.0.1")
    let_pass(AttemptRow, "created_at", minutes=throttle.WINDOW_MINUTES)
    assert sign_in(visitor, "analyst").status_code == 303


def test_one_address_cannot_try_name_after_name(accounts, monkeypatch):
    monkeypatch.setattr(throttle, "MOST_FROM_AN_ADDRESS", 3)
    for name in "abc":
        throttle.admit(name, "one ward")
    with pytest.raises(throttle.Throttled):
        throttle.admit("d", "one ward")
    throttle.admit("d", "another ward")


def test_a_link_to_a_patient_is_followed_after_the_sign_in(visitor, accounts):
    asked = "/patient?cohort=1&patient=a%26b"
    assert visitor.get(asked, headers=PAGE).location == "/sign-in"
    assert sign_in(visitor, "clinician").location == asked


@pytest.mark.parametrize(
    ("name", "left_at", "lands_at"),
    [
        ("clinician", "patient?cohort=1&patient=a%26b", "/patient?cohort=1&patient=a%26b"),
        ("clinician", "//elsewhere.example", "/elsewhere.example"),
        ("clinician", "\\elsewhere.example", "/%5Celsewhere.example"),
        ("analyst", "patient?cohort=1&patient=a", "/"),
    ],
)
def test_only_the_same_person_goes_back_to_their_page(visitor, accounts, name, left_at, lands_at):
    take_csrf_token(visitor, "/sign-in")
    resume = {"resume_for": accounts.clinician.id, "resume_at": left_at}
    answer = visitor.post("/sign-in", data={"name": name, "password": PASSWORD} | resume)
    assert answer.location == lands_at


def test_a_welcome_form_that_is_sent_twice_signs_in(dashboard, accounts):
    link = f"/welcome/{people.issue_link(accounts.administrator, accounts.analyst.id)}"
    first, second, stranger = clients = [dashboard.server.test_client() for _ in range(3)]
    for client in clients:
        take_csrf_token(client, link)
    for client in (first, second):
        assert client.post(link, data={"name": "analyst"} | NEW).status_code == 303
    other = dict.fromkeys(NEW, "a different phrase")
    assert "has been used" in stranger.post(link, data={"name": "analyst"} | other).text
    assert (signed_in(second), signed_in(stranger)) == (True, False)


def test_only_the_users_own_activity_prolongs_a_session(client_of):
    client = client_of("clinician")
    let_pass(SessionRow, "active_at", minutes=15)
    client.post("/session")
    let_pass(SessionRow, "active_at", minutes=15)
    assert client.get("/_dash-layout").status_code == 200
    assert client.get("/session").json["seconds_left"] <= 5 * 60
    let_pass(SessionRow, "active_at", minutes=6)
    assert client.post("/session").status_code == 401
    assert not signed_in(client)


def test_even_a_busy_session_ends_after_a_shift(client_of):
    client = client_of("clinician")
    let_pass(SessionRow, "created_at", hours=12)
    assert not signed_in(client)


def test_a_copied_cookie_is_useless_after_signing_out(client_of, visitor):
    client = client_of("clinician")
    visitor.set_cookie("coxian_session", client.get_cookie("coxian_session").value)
    assert signed_in(visitor)
    client.post("/sign-out")
    assert not signed_in(visitor)


def test_disabling_an_account_ends_its_sessions_for_good(client_of, visitor, accounts):
    client, change = client_of("clinician"), [accounts.clinician.id, ["clinician"], []]
    people.change(accounts.administrator, *change, disabled=True)
    assert sign_in(visitor, "clinician").status_code == 401
    people.change(accounts.administrator, *change, disabled=False)
    assert not signed_in(client)


def test_changing_a_password_ends_the_other_sessions(client_of, visitor):
    here, elsewhere = client_of("analyst"), client_of("analyst")
    assert "is wrong" in here.post("/password", data={"current": "a guess"} | NEW).text
    assert "is changed" in here.post("/password", data={"current": PASSWORD} | NEW).text
    assert (signed_in(here), signed_in(elsewhere)) == (True, False)
    assert sign_in(visitor, "analyst").status_code == 401
    assert sign_in(visitor, "analyst", NEW["password"]).status_code == 303


def test_a_reset_voids_the_old_password_and_its_link_expires(client_of, visitor, accounts):
    client = client_of("analyst")
    token = people.issue_link(accounts.administrator, accounts.analyst.id)
    assert not signed_in(client)
    assert sign_in(visitor, "analyst").status_code == 401
    assert service.invited_name(token) == "analyst"
    let_pass(InvitationRow, "created_at", days=3)
    with pytest.raises(InputError, match="expired"):
        service.choose_password(token, "", NEW["password"], "")
