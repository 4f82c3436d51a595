"""What the clinician's pages change, print and export.

These are routes and not callbacks, since Dash drops an answer once its page has gone, and a refused
save must be reported wherever the person is by then.
"""

from contextlib import suppress
from datetime import date
from typing import Any

from flask import Blueprint, Response, abort, request
from plotly.io.json import to_json_plotly
from werkzeug.exceptions import NotFound

from coxian_app.clinic.forms import Form, Implausible
from coxian_app.clinic.listing import Listing
from coxian_app.clinic.outlook import Question
from coxian_app.service import entries, patients, unit
from coxian_app.service.access import Account
from coxian_app.ui.patient import reply
from coxian_app.web.downloads import attachment
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError

blueprint = Blueprint("clinic", __name__)

SUPERSEDED = "The model or the data changed after this page was drawn. Check it, and save again."


@blueprint.get("/patient/record/edition")
def edition() -> dict[str, str]:
    return {"edition": str(patients.edition(*_viewer()))}


@blueprint.post("/patient/record/sketch")
def sketch() -> Response:
    """A slider in mid-drag asks here, which spares it Dash's own work on each reply."""
    sent, parts = _sent(), {}
    if not _superseded():
        with suppress(InputError):  # the whole answer that follows says what is wrong
            view = patients.view(*_viewer(), sent.get("patient", ""), _fit(), Question.of(sent))
            parts = reply.sketch(view.outlook, sent.get("wanted", ()))
    return Response(to_json_plotly(parts), mimetype="application/json")


@blueprint.post("/patient/record/print")
def print_patient() -> dict[str, str]:
    patients.note_printing(*_viewer(), _sent().get("patient", ""), _fit())
    return {}


@blueprint.post("/patient/record/print-list")
def print_list() -> dict[str, str]:
    rows = _sent().get("rows")
    listing = Listing.of(_sent().get("list"))
    unit.note_printing(*_viewer(), listing, rows if isinstance(rows, int) else None, _fit())
    return {}


@blueprint.post("/patient/record/<action>")
def change(action: str) -> dict[str, Any]:
    """A refusal is an ordinary answer here, which the page shows."""
    if _superseded():
        return {"error": SUPERSEDED, "superseded": True}
    try:
        return _carry_out(action, _sent())
    except Implausible as error:
        return {"doubts": error.doubts}
    except InputError as error:
        return {"error": str(error)}


@blueprint.get("/downloads/unit")
def export() -> Response:
    table = unit.export(*_viewer(), Listing.of(request.args.get("list")), _fit())
    return attachment(table, f"unit-list-{date.today()}.csv", "text/csv")


def _carry_out(action: str, sent: dict[str, Any]) -> dict[str, str]:
    whom, form = (*_viewer(), sent.get("patient", "")), Form.of(sent)
    match action:
        case "save":
            entries.save_result(*whom, form, _fit())
            return {"message": "Corrected." if form.replaces else "Saved to the record."}
        case "withdraw":
            entries.withdraw_result(*whom, sent.get("entry", ""), _fit())
            return {"message": "Withdrawn. It no longer counts."}
        case "add":
            return {"patient": entries.add_patient(*whom, form, _fit())}
        case "correct":
            return {"patient": entries.correct_patient(*whom, sent.get("id", ""), form, _fit())}
        case "remove":
            entries.remove_patient(*whom, _fit())
            return {"message": f"Patient {sent['patient']} was removed."}
    raise NotFound


def _superseded() -> bool:
    return str(patients.edition(*_viewer())) != request.args.get("edition")


def _viewer() -> tuple[Account, str]:
    return current_account(), request.args.get("cohort", "")


def _fit() -> str | None:
    return request.args.get("fit")


def _sent() -> dict[str, Any]:
    return request.json if isinstance(request.json, dict) else abort(400)
