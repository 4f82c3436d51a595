"""The routes that send a cohort its data."""

import os
from typing import Any

from flask import g, request
from flask_smorest import Blueprint
from flask_smorest.fields import Upload
from marshmallow import Schema, ValidationError, fields, post_load, validate
from werkzeug.datastructures import FileStorage

from coxian_app.importing import limits
from coxian_app.importing.names import without_options
from coxian_app.service import feeds
from coxian_app.service.feeds import Receipt, Sent
from coxian_app.updating.messages import NewResult
from coxian_app.web.api.documenting import about

MOST_RESULTS = 10_000
STOPPED = "A person must decide. Nothing was changed."

blueprint = Blueprint("data", __name__, description="For a token with the analyst role.")


class Way(Schema):
    append = fields.Boolean(
        load_default=False, **about("Add the rows to the cohort, and do not replace its extract.")
    )


class Files(Schema):
    results = Upload(required=True, **about("A table with a row for each result."))
    patients = Upload(**about("A table with a row for each patient, if the cohort has one."))


def _plain_value(value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValidationError("Give a number or text.")


class Result(Schema):
    patient = fields.String(required=True)
    marker = fields.String(required=True)
    value = fields.Float(required=True)
    unit = fields.String(**about("If it is given, it must be the cohort's."))
    date = fields.DateTime(**about("A date, or a date and time. Give this or `time`."))
    time = fields.Float(**about("Since the patient's start, in the cohort's unit of time."))
    covariates = fields.Dict(
        fields.String(),
        fields.Raw(validate=_plain_value),
        **about("Those that the cohort records with each result."),
    )

    @post_load
    def as_record(self, given: dict[str, Any], **_: object) -> NewResult:
        return NewResult(**given)


class Results(Schema):
    results = fields.List(
        fields.Nested(Result), required=True, validate=validate.Length(1, MOST_RESULTS)
    )


class Count(Schema):
    before = fields.Integer()
    gained = fields.Integer()
    lost = fields.Integer()
    after = fields.Integer()


class Changes(Schema):
    patients = fields.Nested(Count)
    events = fields.Nested(Count)
    results = fields.Dict(fields.String(), fields.Nested(Count), **about("By marker."))
    model = fields.String(**about("What it does to the published model's forecasts."))


class Update(Schema):
    state = fields.String(validate=validate.OneOf(["saved", "unchanged", "stopped"]))
    extract = fields.Integer(allow_none=True, **about("The number of the current extract."))
    changes = fields.Nested(Changes, allow_none=True)
    stops = fields.List(fields.String())
    warnings = fields.List(fields.String())
    waits = fields.Boolean(**about("The data waits for an analyst in the dashboard."))


@blueprint.before_request
def _check_before_reading() -> None:
    feeds.require_sender(g.account, (request.view_args or {})["cohort_id"])
    if request.endpoint == "data.send_extract":
        request.max_content_length = 2 * limits.MOST_BYTES


@blueprint.route("/cohorts/<cohort_id>/extracts", methods=["POST"])
@blueprint.arguments(Way, location="query", unknown="raise")
@blueprint.arguments(Files, location="files", unknown="raise")
@blueprint.response(200, Update)
@blueprint.alt_response(409, schema=Update, description=STOPPED)
def send_extract(way: dict[str, bool], files: dict[str, FileStorage], cohort_id: str) -> Any:
    """Send an extract

    The files are read with the cohort's saved mapping, and checked as the dashboard checks them.
    """
    sent = [_sent(files[part]) for part in ("results", "patients") if part in files]
    return _answer(feeds.send(g.account, cohort_id, sent, way["append"]))


@blueprint.route("/cohorts/<cohort_id>/results", methods=["POST"])
@blueprint.arguments(Results)
@blueprint.response(200, Update)
@blueprint.alt_response(409, schema=Update, description=STOPPED)
def send_results(given: dict[str, list[NewResult]], cohort_id: str) -> Any:
    """Add results

    All are saved or none. One that the cohort has already changes nothing, and another value for
    the same patient, marker and time corrects it.
    """
    return _answer(feeds.send_results(g.account, cohort_id, given["results"]))


def _sent(file: FileStorage) -> Sent:
    size = file.stream.seek(0, os.SEEK_END)
    file.stream.seek(0)
    return Sent(file.stream, file.filename or "", size)


def _answer(receipt: Receipt) -> tuple[dict[str, Any], int]:
    said = {name: map(without_options, getattr(receipt, name)) for name in ("stops", "warnings")}
    return vars(receipt) | said, 409 if receipt.state == "stopped" else 200
