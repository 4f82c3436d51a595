"""Files in and out of an import."""

import json
from urllib.parse import unquote

from flask import Blueprint, Response, request

from coxian_app.service import cohorts, imports
from coxian_app.web.identity import current_account

blueprint = Blueprint("cohorts", __name__)


@blueprint.post("/uploads")
def upload() -> dict[str, str]:
    """The body is the file itself. Its name comes in a header, to stay out of access logs."""
    name = unquote(request.headers.get("X-File-Name", ""))
    size = request.max_content_length = request.content_length or 0  # the service has the limit
    return {"id": imports.receive(current_account(), request.stream, name, size)}


@blueprint.get("/downloads/imports/<upload_id>/problem-rows.csv")
def import_problems(upload_id: str) -> Response:
    return _attachment(imports.problems_csv(current_account(), upload_id), "problem-rows.csv")


@blueprint.get("/downloads/cohorts/<cohort_id>/problem-rows.csv")
def cohort_problems(cohort_id: str) -> Response:
    return _attachment(cohorts.problems_csv(current_account(), cohort_id), "problem-rows.csv")


@blueprint.get("/downloads/cohorts/<cohort_id>/mapping.json")
def mapping(cohort_id: str) -> Response:
    saved = json.dumps(cohorts.saved_mapping(current_account(), cohort_id), indent=2)
    return _attachment(saved.encode(), "mapping.json", "application/json")


@blueprint.get("/downloads/simulated-demo.csv")
def demo() -> Response:
    return _attachment(cohorts.demo_csv(current_account()), "simulated-demo.csv")


def _attachment(content: bytes, name: str, kind: str = "text/csv") -> Response:
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return Response(content, mimetype=kind, headers=headers)
