"""The API is an application of its own, so that no cookie opens it and no token opens a page."""

from http import HTTPStatus

from flask import Flask, Response, g, jsonify, request
from flask_smorest import Api
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from coxian_app import __version__
from coxian_app.logs import report_fault
from coxian_app.service import api_tokens, audit
from coxian_app.service.access import Denied, Erased
from coxian_app.service.caseload import NoPatient
from coxian_app.store.database import DiskFull
from coxian_app.web import security
from coxian_app.web.api import reading, sending
from coxian_core.errors import InputError

ROOT = "/api/v1"
DESCRIPTION = "/openapi.json"
LARGEST_BODY = 4 * 2**20  # the route for files raises it


def mount(server: Flask) -> None:
    """Call this before `security.install`, whose handling of a proxy then covers the API too."""
    server.extensions["api"] = api = _build(server.config["SETTINGS"].prefix)
    server.wsgi_app = DispatcherMiddleware(server.wsgi_app, {ROOT: api})  # type: ignore[method-assign]


def _build(prefix: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(
        MAX_CONTENT_LENGTH=LARGEST_BODY,
        API_TITLE="Coxian",
        API_VERSION=__version__,
        OPENAPI_VERSION="3.0.3",
        OPENAPI_URL_PREFIX="/",
        OPENAPI_JSON_PATH=DESCRIPTION,
    )
    limit = f"A token may make {api_tokens.MOST_A_MINUTE} requests a minute."
    described = {
        "info": {"description": f"Send a cohort its data, and read its forecasts. {limit}"},
        "servers": [{"url": prefix + ROOT}],
        "security": [{"token": []}],
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
    api = Api(app, spec_kwargs=described)
    api.register_blueprint(reading.blueprint)
    api.register_blueprint(sending.blueprint)
    app.before_request(_admit)
    app.after_request(_add_headers)
    for kind in (HTTPException, Exception):
        app.register_error_handler(kind, _failed)
    return app


def _admit() -> Response | None:
    if request.path == DESCRIPTION:
        return None
    given = request.authorization
    secret = given.token if given and given.type == "bearer" else None
    g.account = api_tokens.admit(secret, request.remote_addr or "") if secret else None
    if g.account:
        return None
    return _unknown("Send a valid token, in the header 'Authorization: Bearer TOKEN'.")


def _unknown(message: str) -> Response:
    refusal = _error(401, message)
    refusal.headers["WWW-Authenticate"] = "Bearer"
    return refusal


def _add_headers(response: Response) -> Response:
    response.headers.update(security.HEADERS | {"Cache-Control": "no-store"})
    return response


def _failed(error: Exception) -> Response:
    if isinstance(error, api_tokens.Expired):
        return _unknown(str(error))
    if isinstance(error, Erased):
        return _error(410, str(error))
    if isinstance(error, Denied):
        audit.note_refusal(g.account, error, request.args.get("patient"))
        return _error(403, str(error))
    if isinstance(error, api_tokens.TooManyRequests):
        refusal = _error(429, str(error))
        refusal.headers["Retry-After"] = str(error.seconds)
        return refusal
    if isinstance(error, NoPatient):
        return _error(404, "This cohort has no patient with that id.")
    if isinstance(error, DiskFull):
        return _error(507, str(error))
    if isinstance(error, InputError):  # a well-formed read can fail only for want of a model
        return _error(422 if request.method == "POST" else 409, str(error))
    if not isinstance(error, HTTPException):
        return _error(500, report_fault(error))
    given = getattr(error, "data", {})
    if fields := given.get("messages"):
        return _error(error.code or 422, "The request does not fit the schema.", errors=fields)
    if error.code == 413:
        return _error(413, f"The body is over this route's {request.max_content_length:,} bytes.")
    return _error(error.code or 500, given.get("message") or error.description or "")


def _error(code: int, message: str, **more: object) -> Response:
    response = jsonify(code=code, status=HTTPStatus(code).phrase, message=message, **more)
    response.status_code = code
    return response
