"""OpenID Connect: the authorisation code flow with PKCE, carried out by Authlib."""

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
from coxian_app.web.routes.sign_in import enter, sign_in_page
from coxian_app.web.security import public
from coxian_core.errors import InputError

blueprint = Blueprint("single_sign_on", __name__)

PROVIDER_FAILURES = (AuthlibBaseError, JoseError, RequestException)


@blueprint.get("/sign-in/provider")
@public
def leave() -> ResponseReturnValue:
    try:
        return _provider().authorize_redirect(url_for(".come_back", _external=True))
    except PROVIDER_FAILURES as error:
        return _failed(error)


@blueprint.get("/sign-in/callback")
@public
def come_back() -> ResponseReturnValue:
    settings = current_settings()
    expected = {
        "iss": {"essential": True, "values": [settings.oidc_issuer]},
        "aud": {"essential": True, "values": [settings.oidc_client_id]},
    }
    try:
        claims = _provider().authorize_access_token(claims_options=expected).get("userinfo", {})
        name = claims.get(settings.oidc_name_claim)
        unverified = settings.oidc_name_claim == "email" and claims.get("email_verified") is False
        if not isinstance(name, str) or unverified:
            raise InputError(
                f"The identity provider sent no verified '{settings.oidc_name_claim}'. "
                "Ask your administrator to check COXIAN_OIDC_NAME_CLAIM."
            )
        subject = f"{claims['iss']} {claims['sub']}"
        return enter(sign_in.with_provider(name, subject, client_address()))
    except InputError as error:
        return sign_in_page(str(error)), 401
    except PROVIDER_FAILURES as error:
        return _failed(error)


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


def _failed(error: Exception) -> ResponseReturnValue:
    log.warning("Single sign-on failed: %s", type(error).__qualname__)
    return sign_in_page("Single sign-on did not succeed. Try again, or tell your IT team."), 401
