"""OpenID Connect: the authorisation code flow with PKCE, carried out by Authlib."""

import secrets
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import OAuth
from flask import Blueprint, abort, current_app, url_for
from flask.typing import ResponseReturnValue
from joserfc.errors import JoseError
from requests import RequestException

from coxian_app.logs import log
from coxian_app.service import sign_in
from coxian_app.web.identity import client_address, current_settings
from coxian_app.web.routes.sign_in import enter, note_page_left, sign_in_page
from coxian_app.web.security import public
from coxian_core.errors import InputError

blueprint = Blueprint("single_sign_on", __name__)

# Authlib meets a reply of the wrong shape with one of the last five.
PROVIDER_FAILURES = (
    *(AuthlibBaseError, JoseError, RequestException),
    *(ValueError, LookupError, TypeError, AttributeError, RuntimeError),
)
LONGEST_CAUSE = 400


@blueprint.get("/sign-in/provider")
@public
def leave() -> ResponseReturnValue:
    provider = _provider()
    note_page_left()
    try:
        return provider.authorize_redirect(url_for(".come_back", _external=True))
    except PROVIDER_FAILURES as error:
        return _failed("reading the provider's configuration", error)


@blueprint.get("/sign-in/callback")
@public
def come_back() -> ResponseReturnValue:
    provider = _provider()
    try:
        name, subject = _identity(provider)
    except PROVIDER_FAILURES as error:
        return _failed("checking the provider's answer", error)
    try:
        return enter(sign_in.with_provider(name, subject, client_address()))
    except InputError as error:
        return sign_in_page(str(error)), 401


def _identity(provider: Any) -> tuple[str, str]:
    """The user name, and the provider's permanent id for its holder."""
    settings = current_settings()
    wanted = settings.oidc_name_claim
    expected = {
        "iss": {"essential": True, "values": [settings.oidc_issuer]},
        "aud": {"essential": True, "values": [settings.oidc_client_id]},
    }
    token = provider.authorize_access_token(claims_options=expected)
    if "id_token" not in token:
        raise ValueError("The token reply has no ID token. Allow the 'openid' scope.")
    claims = signed = token["userinfo"]
    # The standard puts a profile there, and not in the token. Authlib checks that it is theirs.
    if wanted not in claims and "userinfo_endpoint" in provider.load_server_metadata():
        claims = provider.userinfo(token=token)
    name = claims.get(wanted)
    if not isinstance(name, str):
        sent = ", ".join(sorted(claims))
        raise ValueError(f"No claim '{wanted}' among {sent}. Check COXIAN_OIDC_NAME_CLAIM.")
    if wanted == "email" and claims.get("email_verified") in (False, "false"):
        raise ValueError("The provider has not verified this person's email address.")
    return name, f"{signed['iss']} {signed['sub']}"


def _provider() -> Any:
    settings = current_settings()
    if not settings.oidc_issuer:
        abort(404)
    return OAuth(current_app).register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret,
        server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid profile email",
            "code_challenge_method": "S256",
            "default_timeout": 10,
        },
    )


def _failed(step: str, error: Exception) -> ResponseReturnValue:
    """This message is logged, unlike others: the provider knows nothing of patients."""
    reference = secrets.token_hex(4)
    cause = f"{type(error).__qualname__}: {error}"[:LONGEST_CAUSE]
    log.warning("Single sign-on %s failed while %s: %r", reference, step, cause)
    advice = f"Try again, or give your IT team the reference {reference}."
    return sign_in_page(f"Single sign-on did not succeed. {advice}"), 401
