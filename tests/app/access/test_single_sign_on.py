"""OpenID Connect against an independent provider, and a mock that misbehaves."""

import re
import time
from dataclasses import replace
from threading import Thread
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from flask import Flask, request
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from support import servers
from support.clients import PAGE, sign_in
from werkzeug.serving import make_server

from coxian_app.cli import main
from coxian_app.service import audit, people

KEY, OTHER_KEY = (RSAKey.generate_key(parameters={"kid": "1"}) for _ in range(2))


@pytest.fixture(scope="module")
def provider():
    state, app = SimpleNamespace(), Flask("provider")

    @app.get("/.well-known/openid-configuration")
    def configuration():
        endpoints = ("authorization_endpoint", "token_endpoint", "jwks_uri")
        return {"issuer": state.url} | {name: f"{state.url}/{name}" for name in endpoints}

    @app.get("/jwks_uri")
    def keys():
        return KeySet([KEY]).as_dict(private=False)

    @app.post("/token_endpoint")
    def token():
        if state.reply is not None:
            return state.reply
        proof = create_s256_code_challenge(request.form["code_verifier"])
        if request.authorization.password != "secret" or proof != state.asked["code_challenge"]:
            return {"error": "invalid_grant"}, 400
        claims = {
            "iss": state.url,
            "aud": "coxian",
            "sub": "1234",
            "iat": int(time.time()),
            "exp": int(time.time()) + 60,
            "nonce": state.asked["nonce"],
            "preferred_username": "Nurse",
        }
        id_token = jwt.encode({"alg": "RS256", "kid": "1"}, claims | state.claims, state.key)
        return {"access_token": "unused", "token_type": "Bearer", "id_token": id_token}

    server = make_server("127.0.0.1", 0, app)
    state.url = f"http://127.0.0.1:{server.port}"
    Thread(target=server.serve_forever).start()
    yield state
    server.shutdown()


@pytest.fixture
def attempt(provider, dashboard, installation, accounts):
    """Goes to the provider and back, and says whether that gave a session."""
    dashboard.server.config["SETTINGS"] = replace(
        installation, oidc_issuer=provider.url, oidc_client_id="coxian", oidc_client_secret="secret"
    )
    people.add(accounts.administrator, "nurse", ["clinician"], [], single_sign_on=True)

    def go(key=KEY, state=None, reply=None, **claims):
        client = dashboard.server.test_client()
        assert "/sign-in/provider" in client.get("/sign-in").text
        away = client.get("/sign-in/provider", headers=PAGE).location
        provider.asked = dict(parse_qsl(urlsplit(away).query))
        provider.key, provider.claims, provider.reply = key, claims, reply
        answer = {"code": "code", "state": state or provider.asked["state"]}
        back = client.get(provider.asked["redirect_uri"], query_string=answer, headers=PAGE)
        return back.status_code, client.get("/session").status_code

    return go


def test_a_known_person_signs_in_and_their_name_cannot_pass_to_another(attempt, dashboard):
    assert attempt() == (303, 200)
    assert attempt(sub="5678") == (401, 401)
    assert sign_in(dashboard.server.test_client(), "nurse", "").status_code == 401


@pytest.mark.parametrize(
    ("wrong", "logged"),
    [
        ({"key": OTHER_KEY}, "bad_signature"),
        ({"state": "another browser's"}, "mismatching_state"),
        ({"nonce": "replayed"}, "nonce"),
        ({"aud": "another application", "azp": "coxian"}, "aud"),
        ({"iss": "another provider"}, "iss"),
        ({"exp": 1}, "expired"),
        ({"preferred_username": None}, "COXIAN_OIDC_NAME_CLAIM"),
        ({"preferred_username": "stranger"}, "no account of that name"),
        ({"preferred_username": "administrator"}, "uses a password"),
        ({"reply": "<html>Sign in to the proxy</html>"}, "not a JSON object"),
        ({"reply": ("Bad gateway", 502)}, "502"),
        ({"reply": {"access_token": "alone", "token_type": "Bearer"}}, "no ID token"),
        ({"reply": {"access_token": "a", "id_token": 7}}, "checking the provider's answer"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_anything_amiss_gives_no_session_and_logs_its_cause(attempt, caplog, wrong, logged):
    assert attempt(**wrong) == (401, 401)
    [line] = [record.getMessage() for record in caplog.records if record.name == "coxian"]
    assert logged in line


@pytest.fixture(scope="module")
def issuer():
    with servers.identity_provider("http://localhost/sign-in/callback") as url:
        yield url


@pytest.fixture
def signs_in(issuer, dashboard, installation, accounts):
    """Fills in the independent provider's own forms, and says whether that gave a session."""

    def go(login, secret="secret"):
        dashboard.server.config["SETTINGS"] = replace(
            installation, oidc_issuer=issuer, oidc_client_id="coxian", oidc_client_secret=secret
        )
        client = dashboard.server.test_client()
        address = client.get("/sign-in/provider", headers=PAGE).location
        with requests.Session() as browser:
            while address.startswith(issuer):
                answer = browser.get(address, allow_redirects=False)
                if prompt := re.search(r'name="prompt" value="(\w+)"', answer.text):
                    form = {"prompt": prompt[1], "login": login, "password": "any"}
                    answer = browser.post(address, form, allow_redirects=False)
                address = answer.next.url
        client.get(address, headers=PAGE)
        return client.get("/session").status_code == 200

    return go


def test_an_account_moves_to_single_sign_on_and_back(signs_in, accounts, client_of, dashboard):
    open_tab, change = client_of("clinician"), [accounts.clinician.id, ["clinician"], [], False]
    assert not signs_in("clinician")
    people.change(accounts.administrator, *change, single_sign_on=True)
    assert signs_in("Clinician")
    assert open_tab.get("/session").status_code == 401
    assert sign_in(dashboard.server.test_client(), "clinician").status_code == 401
    people.change(accounts.administrator, *change, single_sign_on=False)
    assert not signs_in("Clinician")
    assert people.issue_link(accounts.administrator, accounts.clinician.id)


def test_people_get_back_in_after_the_provider_changes_their_ids(signs_in, accounts, installation):
    nurse = people.add(accounts.administrator, "nurse", ["clinician"], [], single_sign_on=True)
    command = ["account", "nurse", "--single-sign-on", "--data-dir", str(installation.data_dir)]
    remedies = [
        lambda: people.untie(accounts.administrator, nurse.id),
        lambda: people.untie_everyone(accounts.administrator),
        lambda: main(command),
    ]
    assert signs_in("nurse")
    for number, untie in enumerate(remedies):
        assert not signs_in(f"nurse#{number}")
        untie()
        assert signs_in(f"nurse#{number}")
    assert audit.find(accounts.administrator, audit.Search(words="tied another id"))[1] == 3


def test_a_wrong_secret_is_named_in_the_log_and_not_quoted(signs_in, caplog):
    assert not signs_in("nurse", secret="hunter2")
    assert ("invalid_client" in caplog.text, "hunter2" in caplog.text) == (True, False)


def test_without_a_provider_there_is_no_such_route(dashboard):
    assert dashboard.server.test_client().get("/sign-in/provider").status_code == 404
