"""What people see when a callback or a route refuses or fails."""

from urllib.parse import parse_qsl

import dash
from dash.development.base_component import Component
from flask import Flask, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException

from coxian_app.logs import report_fault
from coxian_app.service import audit
from coxian_app.service.access import Denied, Erased
from coxian_app.store.database import DiskFull
from coxian_app.ui.components import card, empty_state, page, page_header
from coxian_app.ui.feedback import toast
from coxian_app.ui.links import link_button
from coxian_app.web.identity import current_account
from coxian_app.web.security import wants_page
from coxian_core.errors import InputError

PAGE_CONTENT, PAGE_TITLE = "_pages_content", "_pages_store"  # Dash's ids in `page_container`
NO_ACCESS = "Not available to you"


def install(server: Flask) -> None:
    server.register_error_handler(Exception, _route_failed)


def callback_failed(error: Exception) -> None:
    """Dash would leave the old figures up, so all but a refused input replaces the page."""
    _, title, message = _explain(error)
    if _is_refused_input(error) and PAGE_CONTENT not in str(dash.ctx.outputs_list):
        toast(message, error=True)
    else:
        dash.set_props(PAGE_CONTENT, {"children": _error_page(title, message)})
        dash.set_props(PAGE_TITLE, {"data": {"title": f"{title} · Coxian"}})


def _is_refused_input(error: Exception) -> bool:
    return isinstance(error, InputError) and not isinstance(error, DiskFull)


def _error_page(title: str, message: str) -> Component:
    home = link_button("Go to the start page", "/", primary=False)
    picture = "lock" if title == NO_ACCESS else "caution"
    return page(page_header(title), card(empty_state(message, action=home, icon=picture)))


def _route_failed(error: Exception) -> ResponseReturnValue:
    status, title, message = _explain(error)
    if wants_page():
        return render_template("message.html", title=title, error=message), status
    return jsonify(error=message), status


def _patient_asked_for() -> object:
    """In the address, the body, a callback's input, or the address of a page that Dash draws."""
    body = request.get_json(silent=True)
    places = [request.view_args, request.args, body]
    inputs = body.get("inputs") if isinstance(body, dict) else None
    for each in inputs if isinstance(inputs, list) else ():
        value = each.get("value") if isinstance(each, dict) else None
        places.append(dict(parse_qsl(value.lstrip("?"))) if isinstance(value, str) else value)
    named = (place.get("patient") for place in places if isinstance(place, dict))
    return next(filter(None, named), None)


def _explain(error: Exception) -> tuple[int, str, str]:
    """The HTTP status, a title and a message."""
    if isinstance(error, Erased):
        return 410, "No longer here", str(error)
    if isinstance(error, Denied):
        audit.note_refusal(current_account(), error, _patient_asked_for())
        return 403, NO_ACCESS, str(error)
    if isinstance(error, DiskFull):
        return 507, "The disk is full", str(error)
    if isinstance(error, InputError):
        return 400, "This cannot be done", str(error)
    if isinstance(error, CSRFError):
        return 400, "This page is out of date", "Nothing was changed. Reload the page and retry."
    if isinstance(error, HTTPException):
        return error.code or 500, error.name, error.description or ""
    return 500, "Something went wrong", report_fault(error)
