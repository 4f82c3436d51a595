"""A fit's files."""

from flask import Blueprint, Response, request

from coxian_app.service import reports, validation
from coxian_app.verdict import KIND
from coxian_app.web.downloads import attachment
from coxian_app.web.identity import current_account

blueprint = Blueprint("fits", __name__)


@blueprint.get("/downloads/fits/<fit_id>/predictions.csv")
def predictions(fit_id: str) -> Response:
    kind = request.args.get("kind", KIND)
    return attachment(validation.predictions(current_account(), fit_id, kind), "predictions.csv")


@blueprint.get("/downloads/fits/<fit_id>/<name>")
def download(fit_id: str, name: str) -> Response:
    # The service knows only fixed names, so one that it accepts is safe in a header.
    file = reports.export(current_account(), fit_id, name, request.args.get("section", ""))
    return attachment(file.content, name, file.media_type)
