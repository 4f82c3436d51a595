"""CSRF, headers, cookies, and logs."""

import base64
import hashlib
import logging
import re

import pytest
from support.clients import PAGE
from support.installations import PASSWORD

from coxian_app import logs
from coxian_app.service import audit
from coxian_app.settings import Settings
from coxian_core.errors import InputError

PATIENT = "MRN-7"


def test_a_post_needs_its_own_sessions_token(client_of, dashboard):
    client, other = client_of("analyst"), client_of("clinician")
    for token in ("", other.get_cookie("coxian_csrf").value):
        for path in ("/sign-out", "/session", "/password", "/_dash-update-component"):
            refusal = client.post(path, json={}, headers={"X-CSRFToken": token})
            assert (refusal.status_code, "Reload the page" in refusal.text) == (400, True)
    form = {"name": "analyst", "password": PASSWORD}
    assert dashboard.server.test_client().post("/sign-in", data=form).status_code == 400
    assert client.post("/session").status_code == 200


def test_the_policy_allows_the_pages_own_scripts_and_no_others(client_of):
    page = client_of("clinician").get("/", headers=PAGE)
    policy = dict(
        part.split(" ", 1) for part in page.headers["Content-Security-Policy"].split("; ")
    )
    inline = re.findall(r'<script(?: id="_dash-renderer"[^>]*)?>(.*?)</script>', page.text, re.S)
    digests = (hashlib.sha256(script.encode()).digest() for script in inline)
    hashes = {f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests}
    assert set(policy["script-src"].split()) == {"'self'", *hashes}
    assert (policy["default-src"], policy["frame-ancestors"]) == ("'self'", "'none'")


def test_only_the_products_own_files_may_be_cached(client_of):
    client = client_of("administrator")
    for path in ("/", "/_dash-layout", "/session", "/admin/audit.csv"):
        assert client.get(path).headers["Cache-Control"] == "no-store"
    with client.get("/assets/base.css") as stylesheet:
        assert stylesheet.headers["Cache-Control"] != "no-store"
    cookie = client.get_cookie("coxian_session")
    assert (cookie.http_only, cookie.same_site, cookie.expires) == (True, "Lax", None)


def test_one_visitors_name_is_not_served_to_the_next(client_of):
    assert "outsider" in client_of("outsider").get("/_dash-layout").text
    client = client_of("clinician")
    assert "outsider" not in client.get("/_dash-layout").text + client.get("/").text


def test_a_fault_logs_neither_its_message_nor_the_address(client_of, monkeypatch, caplog):
    monkeypatch.setattr(audit, "export", lambda account, search: {}[search.patient])
    answer = client_of("administrator").get(f"/admin/audit.csv?patient={PATIENT}")
    reference = re.search(r"reference (\w+)", answer.json["error"])[1]
    assert answer.status_code == 500
    assert reference in caplog.text
    assert "KeyError" in caplog.text
    assert PATIENT not in caplog.text + answer.text


def test_gunicorns_own_errors_name_no_patient(caplog):
    logs.configure()
    logging.getLogger("gunicorn.error").error(
        "Error handling request %s", f"/patient?patient={PATIENT}", exc_info=KeyError(PATIENT)
    )
    assert "KeyError" in caplog.text
    assert PATIENT not in caplog.text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("COXIAN_IDLE_SECONDS", "soon"),
        ("COXIAN_IDLE_SECONDS", "0"),
        ("COXIAN_PUBLIC_URL", "intranet/coxian"),
        ("COXIAN_OIDC_CLIENT_ID", "without the other two"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=name):
        Settings.from_environment()
