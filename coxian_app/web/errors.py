"""What people see when a callback or a route refuses or fails."""

import dash
from dash.development.base_component import Component
from flask import Flask, jsonify, render_template
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException

from coxian_app.logs import report_fault
from coxian_app.service import audit
from coxian_app.service.access import Denied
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


def _explain(error: Exception) -> tuple[int, str, str]:
    """The HTTP status, a title and a message."""
    if isinstance(error, Denied):
        audit.note_refusal(current_account(), str(error).partition(".")[0])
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
