"""What stands in front of every request: the sign-in check, CSRF protection and headers."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

from flask import Flask, Response, current_app, jsonify, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user
from flask_wtf.csrf import CSRFProtect, generate_csrf
from werkzeug.middleware.proxy_fix import ProxyFix

from coxian_app.service.sign_in import cookie_key
from coxian_app.settings import Settings
from coxian_app.web.identity import current_settings

View = TypeVar("View", bound=Callable[..., Any])

CSRF_COOKIE = "coxian_csrf"  # read by Dash and by assets/session.js, and sent back in a header
RETURN_TO = "return_to"
SIGN_IN_ASSETS = (
    "/assets/sign-in.js",
    "/assets/base.css",
    "/assets/favicon.",
    "/assets/fonts/",
    "/assets/icons/",
)
CACHEABLE = ("/assets/", "/_dash-component-suites/")
LARGEST_BODY = 32 * 2**20  # the upload route raises it, before the CSRF check opens the body
HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def public(view: View) -> View:
    """Open a route to people who have not signed in."""
    view.is_public = True  # type: ignore[attr-defined]
    return view


def install(server: Flask, settings: Settings) -> None:
    """Call this before anything else hooks into requests, so that the check comes first."""
    server.config.update(
        SECRET_KEY=cookie_key(),
        SESSION_COOKIE_NAME="coxian_session",
        SESSION_COOKIE_PATH=settings.prefix or "/",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=settings.https,
        WTF_CSRF_TIME_LIMIT=None,  # a token lasts as long as its session
        MAX_CONTENT_LENGTH=LARGEST_BODY,
    )
    server.before_request(_require_sign_in)
    CSRFProtect(server)
    server.after_request(_add_headers)
    server.wsgi_app = _behind_proxy(server.wsgi_app, settings)  # type: ignore[method-assign]


def content_security_policy(script_hashes: Iterable[str]) -> str:
    return "; ".join(
        [
            "default-src 'self'",
            f"script-src 'self' {' '.join(script_hashes)}",
            "style-src 'self' 'unsafe-inline'",  # plotly and Mantine write style elements
            "img-src 'self' data: blob:",
            "font-src 'self' data:",
            "object-src 'none'",
            "base-uri 'none'",
            "form-action 'self'",
            "frame-ancestors 'none'",
        ]
    )


def wants_page() -> bool:
    """Whether a person is looking at the answer, rather than a script."""
    return "text/html" in request.accept_mimetypes.values()


def _require_sign_in() -> ResponseReturnValue | None:
    view = current_app.view_functions.get(request.endpoint or "")
    sign_in_asset = request.path.startswith(SIGN_IN_ASSETS) and ".." not in request.path
    if getattr(view, "is_public", False) or (request.blueprint and sign_in_asset):
        return None
    if current_user.is_authenticated:
        return None
    if not wants_page() and request.path != "/":
        return jsonify(error="Sign in first."), 401
    if request.method == "GET" and wants_page():
        query = quote(request.query_string, safe="=&%+")
        session[RETURN_TO] = quote(request.path) + (f"?{query}" if query else "")
    return redirect(url_for("sign_in.form"))


def _add_headers(response: Response) -> Response:
    settings = current_settings()
    response.headers.update(HEADERS)
    response.headers.setdefault("Content-Security-Policy", current_app.config["POLICY"])
    if settings.https:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    if not (request.path.startswith(CACHEABLE) and response.status_code in (200, 304)):
        response.headers["Cache-Control"] = "no-store"
        if response.mimetype == "text/html" and request.method == "GET":
            response.set_cookie(
                CSRF_COOKIE,
                generate_csrf(),
                path=settings.prefix or "/",
                secure=settings.https,
                samesite="Strict",
            )
    return response


def _behind_proxy(application: Any, settings: Settings) -> Any:
    """Take the scheme, host and sub-path from the public URL, never from a client's headers."""
    if not settings.public_url:
        return ProxyFix(application, x_for=settings.proxies, x_proto=0)
    public_url = urlsplit(settings.public_url)

    def at_public_url(environ: dict[str, Any], start_response: Any) -> Any:
        environ["wsgi.url_scheme"], environ["HTTP_HOST"] = public_url.scheme, public_url.netloc
        environ["SCRIPT_NAME"] = settings.prefix
        return application(environ, start_response)

    return ProxyFix(at_public_url, x_for=settings.proxies, x_proto=0)
