"""The routes that read the published model's forecasts."""

import math
from typing import Any

from flask import Response, g, jsonify
from flask_smorest import Blueprint
from marshmallow import Schema, fields, validate

from coxian_app.clinic import unit
from coxian_app.clinic.calendar import as_date
from coxian_app.clinic.fhir import MEDIA_TYPE, risk_assessment
from coxian_app.clinic.horizons import Horizon as Length
from coxian_app.clinic.listing import GROUPS, Listing
from coxian_app.clinic.outlook import Chance
from coxian_app.clinic.setting import Setting
from coxian_app.service import published
from coxian_app.web.api.documenting import about
from coxian_core.data.spec import DAYS_IN

MOST_ROWS = 1000
NO_MODEL = "No published model can read this cohort."
NO_PATIENT = "The cohort has no such patient."

blueprint = Blueprint("forecasts", __name__, description="For a token with either role.")


class Figure(fields.Float):
    """Null where the page shows none, since JSON has no NaN."""

    def __init__(self, description: str) -> None:
        super().__init__(allow_none=True, dump_default=None, **about(description))

    def _serialize(self, value: Any, *_: Any, **__: Any) -> float | None:
        return float(value) if value is not None and math.isfinite(value) else None


class Who(Schema):
    patient = fields.String(required=True, validate=validate.Length(1), **about("Their id."))


class Which(Schema):
    page = fields.Integer(load_default=1, validate=validate.Range(1, 10**9))
    page_size = fields.Integer(load_default=100, validate=validate.Range(1, MOST_ROWS))
    horizon = fields.Integer(
        load_default=0, validate=validate.Range(0, 2), **about("Of the three, shortest first.")
    )
    group = fields.String(load_default="all", validate=validate.OneOf(list(GROUPS)))


class Cohort(Schema):
    id = fields.String()
    name = fields.String()


class Source(Schema):
    cohort = fields.String()
    simulated = fields.Boolean()
    model_version = fields.Integer()
    model_published_at = fields.DateTime()
    extract = fields.Integer(**about("Its number, which rises with each update."))
    extract_imported_at = fields.DateTime()
    event = fields.String(**about("What `risk` is the risk of."))
    condition = fields.String(**about("Of every chance, such as 'if not transplanted'; or empty."))
    time_unit = fields.String()
    warnings = fields.List(fields.String(), **about("Show these wherever a risk is shown."))


class Horizon(Schema):
    label = fields.String()
    days = fields.Float()


class Chances(Horizon):
    risk = Figure("Of the event within this time, from 0 to 1.")
    risk_lower = Figure("Of its 95% band.")
    risk_upper = Figure("Of its 95% band.")
    competing_risk = Figure("Of any competing event first.")
    risks = fields.Dict(fields.String(), fields.Float(), **about("Of each competing event."))
    survival = Figure("Of no event. With the two risks, it adds to 1.")
    lower = Figure("Of survival's 95% band.")
    upper = Figure("Of survival's 95% band.")
    reason = fields.String(allow_none=True, **about("Why this horizon has no figures."))


class Patient(Schema):
    patient = fields.String()
    from_time = Figure("From which the forecast runs, counted from the patient's start.")
    from_date = fields.Date(allow_none=True, **about("The same, if the cohort has dates."))
    multiplier = Figure("The patient's rates over those of the typical patient at risk.")
    reason = fields.String(allow_none=True, **about("Why there is no forecast."))


class Forecast(Patient, Source):
    standing = fields.String(**about("living, event, competing or transplanted."))
    horizons = fields.List(fields.Nested(Chances))


class Row(Patient):
    risk = Figure("Of the event within the horizon, from 0 to 1.")
    competing_risk = Figure("Of any competing event first.")
    change = Figure("The risk, less what it would be without the latest result.")
    overdue = fields.Boolean(**about("For a result, as of the extract's latest record."))
    notes = fields.String()


class UnitList(Source):
    horizon = fields.Nested(Horizon)
    total = fields.Integer(**about("Patients on all pages."))
    page = fields.Integer()
    next_page = fields.Integer(allow_none=True)
    patients = fields.List(fields.Nested(Row))


@blueprint.route("/cohorts")
@blueprint.response(200, Cohort(many=True))
def cohorts() -> list[dict[str, str]]:
    """The token's cohort"""
    return [{"id": id, "name": name} for id, name in published.cohorts(g.account).items()]


@blueprint.route("/cohorts/<cohort_id>/forecast")
@blueprint.arguments(Who, location="query", unknown="raise")
@blueprint.response(200, Forecast)
@blueprint.alt_response(404, description=NO_PATIENT)
@blueprint.alt_response(409, description=NO_MODEL)
def forecast(who: dict[str, str], cohort_id: str) -> dict[str, Any]:
    """One patient's forecast

    It runs from their last contact or latest result, as on their page.
    """
    found = published.forecast(g.account, cohort_id, who["patient"])
    outlook, chances = found.outlook, [] if found.reason else found.outlook.chances
    return _source(outlook.setting, found.warnings) | {
        "patient": outlook.record.id,
        "standing": outlook.standing,
        "from_time": outlook.at,
        "from_date": outlook.record.date_of(outlook.at),
        "multiplier": None if found.reason else outlook.multiplier,
        "reason": found.reason or None,
        "horizons": [_chances(chance, outlook.setting) for chance in chances],
    }


@blueprint.route("/cohorts/<cohort_id>/risk-assessment")
@blueprint.arguments(Who, location="query", unknown="raise")
@blueprint.response(200, {"type": "object"}, content_type=MEDIA_TYPE)
@blueprint.alt_response(404, description=NO_PATIENT)
@blueprint.alt_response(409, description=NO_MODEL)
def as_fhir(who: dict[str, str], cohort_id: str) -> Response:
    """One patient's forecast, as a FHIR R4 RiskAssessment

    Its probabilities are percentages, from 0 to 100.
    """
    found = published.forecast(g.account, cohort_id, who["patient"])
    response = jsonify(risk_assessment(found.outlook, found.reason, found.warnings))
    response.mimetype = MEDIA_TYPE
    return response


@blueprint.route("/cohorts/<cohort_id>/patients")
@blueprint.arguments(Which, location="query", unknown="raise")
@blueprint.response(200, UnitList)
@blueprint.alt_response(409, description=NO_MODEL)
def unit_list(which: dict[str, Any], cohort_id: str) -> dict[str, Any]:
    """The unit list

    Patients in follow-up, highest risk first. If `extract` or `model_version` changes between
    pages, start again.
    """
    listing, stop = Listing(which["horizon"], which["group"]), which["page"] * which["page_size"]
    page, warnings = published.unit_page(
        g.account, cohort_id, listing, stop - which["page_size"], stop
    )
    names = {"id": "patient", "today": "from_time", "stale": "overdue"}
    rows = page.rows.rename(columns=names).assign(notes=unit.notes(page.rows)).to_dict("records")
    return _source(page.setting, warnings) | {
        "horizon": _horizon(page.setting.horizons[listing.horizon], page.setting),
        "total": page.matching,
        "page": which["page"],
        "next_page": which["page"] + 1 if stop < page.matching else None,
        "patients": [
            row | {"from_date": as_date(row["from_day"]), "reason": row["reason"] or None}
            for row in rows
        ],
    }


def _source(setting: Setting, warnings: list[str]) -> dict[str, Any]:
    return {
        "cohort": setting.cohort_name,
        "simulated": setting.simulated,
        "model_version": setting.version,
        "model_published_at": setting.dated,
        "extract": setting.edition.extract,
        "extract_imported_at": setting.extracted_at,
        "event": setting.labels.event,
        "condition": setting.labels.proviso.removeprefix(", "),
        "time_unit": setting.model.time_unit,
        "warnings": warnings,
    }


def _horizon(horizon: Length, setting: Setting) -> dict[str, Any]:
    days = horizon.length * DAYS_IN[setting.model.time_unit]
    return {"label": horizon.label, "days": round(days, 6)}


def _chances(chance: Chance, setting: Setting) -> dict[str, Any]:
    figures = chance._asdict() | {"competing_risk": chance.competing_risk, "reason": None}
    withheld = {"risks": {}, "reason": unit.BEYOND}
    return _horizon(chance.horizon, setting) | (figures if chance.supported else withheld)
