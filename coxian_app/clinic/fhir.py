"""A patient's forecast as a FHIR R4 RiskAssessment (https://hl7.org/fhir/R4/riskassessment.html)."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from coxian_app.clinic.outlook import Chance, Outlook
from coxian_app.formatting import capitalised, interval, percent

MEDIA_TYPE = "application/fhir+json"
TEST_DATA = {
    "system": "http://terminology.hl7.org/CodeSystem/v3-ActReason",
    "code": "HTEST",
    "display": "test health data",
}
# With no `when`, R4 reads a risk as lifelong, and `whenRange` would be an age.
UNKNOWN_DATES = {
    "extension": [
        {
            "url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason",
            "valueCode": "unknown",
        }
    ]
}

Element = dict[str, Any]


def risk_assessment(outlook: Outlook, reason: str, warnings: Sequence[str]) -> Element:
    """With a `reason`, it has no prediction and says why."""
    setting, chances = outlook.setting, [] if reason else outlook.chances
    notes = [f"No forecast. {reason}." if reason else f"From {outlook.when(outlook.at)}."]
    notes += [
        f"No risk is given within {chance.horizon.label}, which is beyond the cohort's follow-up."
        for chance in chances
        if not chance.supported
    ]
    notes += [*warnings, f"The data was {setting.data_age}."]
    resource = {
        "resourceType": "RiskAssessment",
        "meta": {"security": [TEST_DATA]} if setting.simulated else None,
        "status": "final",
        "method": {"text": f"Coxian, {setting.cohort_name}. {setting.model_name}"},
        "subject": {"type": "Patient", "identifier": {"value": outlook.record.id}},
        "occurrenceDateTime": datetime.now(UTC).isoformat(timespec="seconds"),
        "prediction": [p for c in chances if c.supported for p in _predictions(outlook, c)],
        "note": [{"text": note} for note in notes],
    }
    return {name: value for name, value in resource.items() if value}  # FHIR allows no empty one


def _predictions(outlook: Outlook, chance: Chance) -> list[Element]:
    labels, record = outlook.labels, outlook.record
    start, end = (record.date_of(outlook.at + ahead) for ahead in (0, chance.horizon.length))
    period = {"start": str(start), "end": str(end)} if start else UNKNOWN_DATES
    risks = {labels.event: chance.risk} | {f"{name} first": r for name, r in chance.risks.items()}
    found: list[Element] = [
        {
            "outcome": {
                "text": f"{capitalised(name)} within {chance.horizon.label}{labels.proviso}"
            },
            "probabilityDecimal": round(100 * risk, 2),
            "whenPeriod": period,
        }
        for name, risk in risks.items()
    ]
    band = interval(chance.risk_lower, chance.risk_upper, lambda p: percent(p, certain=False))
    found[0]["rationale"] = f"95% band: {band}"
    return found
