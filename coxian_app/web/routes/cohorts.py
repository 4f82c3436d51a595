"""Files in and out of an import."""

import json
from urllib.parse import unquote

from flask import Blueprint, Response, request

from coxian_app.service import cohorts, demo, imports
from coxian_app.web.downloads import attachment
from coxian_app.web.identity import current_account

blueprint = Blueprint("cohorts", __name__)


@blueprint.url_value_preprocessor
def _allow_large_body(endpoint: str | None, _values: object) -> None:
    """The CSRF check opens the body before the route runs. The service holds the size limit."""
    if endpoint == "cohorts.upload" and request.mimetype == "application/octet-stream":
        # One more, since reading to the very limit counts as passing it.
        request.max_content_length = (request.content_length or 0) + 1


@blueprint.post("/uploads")
def upload() -> dict[str, str]:
    """The body is the file itself. Its name comes in a header, to stay out of access logs."""
    name = unquote(request.headers.get("X-File-Name", ""))
    size = request.content_length or 0
    return {"id": imports.receive(current_account(), request.stream, name, size)}


@blueprint.get("/downloads/imports/<upload_id>/problem-rows.csv")
def import_problems(upload_id: str) -> Response:
    return attachment(imports.problems_csv(current_account(), upload_id), "problem-rows.csv")


@blueprint.get("/downloads/cohorts/<cohort_id>/problem-rows.csv")
def cohort_problems(cohort_id: str) -> Response:
    return attachment(cohorts.problems_csv(current_account(), cohort_id), "problem-rows.csv")


@blueprint.get("/downloads/cohorts/<cohort_id>/mapping.json")
def mapping(cohort_id: str) -> Response:
    saved = json.dumps(cohorts.saved_mapping(current_account(), cohort_id), indent=2)
    return attachment(saved.encode(), "mapping.json", "application/json")


@blueprint.get("/downloads/simulated-demo.csv")
def haemodialysis() -> Response:
    return attachment(demo.haemodialysis_csv(current_account()), "simulated-demo.csv")


@blueprint.get("/downloads/simulated-kidney-clinic.csv")
def kidney_clinic() -> Response:
    return attachment(demo.kidney_csv(current_account()), "simulated-kidney-clinic.csv")


@blueprint.get("/downloads/simulated-liver-list.csv")
def waiting_list() -> Response:
    return attachment(demo.waiting_list_csv(current_account()), "simulated-liver-list.csv")
