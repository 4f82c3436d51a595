"""A fit's files."""

from flask import Blueprint, Response, request

from coxian_app.service import reports
from coxian_app.web.identity import current_account

blueprint = Blueprint("fits", __name__)


@blueprint.get("/downloads/fits/<fit_id>/<name>")
def download(fit_id: str, name: str) -> Response:
    # The service knows only fixed names, so one that it accepts is safe in a header.
    file = reports.export(current_account(), fit_id, name, request.args.get("section", ""))
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return Response(file.content, mimetype=file.media_type, headers=headers)
