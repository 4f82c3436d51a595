"""OpenID Connect against a small provider on loopback."""

import time
from dataclasses import replace
from threading import Thread
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from flask import Flask, request
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from support.clients import PAGE, sign_in
from werkzeug.serving import make_server

from coxian_app.service import people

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

    def go(key=KEY, state=None, **claims):
        client = dashboard.server.test_client()
        assert "/sign-in/provider" in client.get("/sign-in").text
        away = client.get("/sign-in/provider", headers=PAGE).location
        provider.asked = dict(parse_qsl(urlsplit(away).query))
        provider.key, provider.claims = key, claims
        answer = {"code": "code", "state": state or provider.asked["state"]}
        back = client.get(provider.asked["redirect_uri"], query_string=answer, headers=PAGE)
        return back.status_code, client.get("/session").status_code

    return go


def test_a_known_person_signs_in_and_their_name_cannot_pass_to_another(attempt, dashboard):
    assert attempt() == (303, 200)
    assert attempt(sub="5678") == (401, 401)
    assert sign_in(dashboard.server.test_client(), "nurse", "").status_code == 401


@pytest.mark.parametrize(
    "wrong",
    [
        {"key": OTHER_KEY},
        {"state": "another browser's"},
        {"nonce": "replayed"},
        {"aud": "another application", "azp": "coxian"},
        {"iss": "another provider"},
        {"exp": 1},
        {"preferred_username": None},
        {"preferred_username": "stranger"},
        {"preferred_username": "administrator"},  # an account with a password
    ],
    ids=lambda wrong: next(iter(wrong)),
)
def test_anything_amiss_gives_no_session(attempt, wrong):
    assert attempt(**wrong) == (401, 401)


def test_without_a_provider_there_is_no_such_route(dashboard):
    assert dashboard.server.test_client().get("/sign-in/provider").status_code == 404
