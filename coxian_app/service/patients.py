"""Finding a patient and looking at their forecast."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from coxian_app.clinic.outlook import Outlook, Question
from coxian_app.clinic.population import Population
from coxian_app.clinic.standing import supported, todays
from coxian_app.service import validation
from coxian_app.service.access import Account, record, require_role
from coxian_app.service.caseload import VIEWERS, Caseload, Setting, in_unit, open_caseload
from coxian_app.service.fits import extract_of
from coxian_app.store import cache, cohorts, fits
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import AuditRow, CohortRow
from coxian_app.verdict import Verdict
from coxian_core.errors import InputError

MOST_MATCHES = 30
NEARBY = 10  # ids to each side, so that the keyboard need not wait for replies
ONE_VIEW = timedelta(minutes=10)

_populations: cache.CohortCache[Population | None] = cache.CohortCache(size=32)


class Match(NamedTuple):
    id: str
    living: bool


@dataclass(frozen=True)
class PatientView:
    setting: Setting
    outlook: Outlook
    population: Population | None
    nearby: list[str]  # in the cohort's order, with this patient among them


def cohort_choices(account: Account) -> dict[str, str]:
    """Names by id. The cohort that the account last worked on is first, then published ones."""
    with transaction() as db:
        require_role(account, *VIEWERS)
        latest = _latest_entry(db, account, timedelta(days=1))
        ranked = sorted(
            cohorts.granted_to(db, account.id),
            key=lambda c: (not latest or latest.cohort_id != c.id, not fits.published(db, c.id)),
        )
        return {cohort.id: cohort.name for cohort in ranked}


def setting(account: Account, cohort_id: str, fit_id: str | None = None) -> tuple[Setting, Verdict]:
    """The cohort and model, and how well that model is known to forecast."""
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        return caseload.setting, validation.verdict_of(db, caseload.fit.id)


def search(account: Account, cohort_id: str, text: str, fit_id: str | None = None) -> list[Match]:
    """Ids that hold the text in any letter case: the shortest first, so an exact one leads."""
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        register, newcomers = caseload.register, caseload.newcomers()
    text = str(text or "").strip()
    found = register.names[register.names.str.contains(text, case=False, regex=False)]
    places = found.str.len().nsmallest(MOST_MATCHES).index
    matches = [Match(name, True) for name in newcomers if text.casefold() in name.casefold()]
    matches += [Match(found[place], bool(register.living[place])) for place in places]
    return sorted(matches, key=lambda match: (match.id != text, len(match.id)))[:MOST_MATCHES]


def view(
    account: Account,
    cohort_id: str,
    patient_id: str | None,
    fit_id: str | None = None,
    question: Question | None = None,
) -> PatientView:
    """Moving a control does not count as a new view."""
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        register, shown, newcomers = caseload.register, caseload.setting, caseload.newcomers()
        if patient_id is None:
            patient_id = _first(caseload)
        patient = caseload.record(patient_id)
        population = _population(caseload)
        outlook = Outlook.of(shown.model, shown.labels, patient, shown.span, question or Question())
        note_view(db, account, "viewed patient", caseload.cohort, patient_id)
    size = len(register.data)
    place = (
        size + newcomers.index(patient_id)
        if patient.by_hand
        else register.index.get_loc(patient_id)
    )
    around = np.arange(max(place - NEARBY, 0), min(place + NEARBY + 1, size + len(newcomers)))
    nearby = [register.data.ids[i] if i < size else newcomers[i - size] for i in around]
    return PatientView(shown, outlook, population, nearby)


def note_printing(
    account: Account, cohort_id: str, patient_id: str, fit_id: str | None = None
) -> None:
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        printed = caseload.record(patient_id)
        record(db, account, "printed patient", caseload.cohort, patient=printed.id)


def note_view(
    db: Session, account: Account, action: str, cohort: CohortRow, patient_id: str = ""
) -> None:
    """For other services. Audits a view, unless that view is the last thing the account did."""
    last = _latest_entry(db, account, ONE_VIEW)
    if not last or (last.action, last.cohort_id, last.patient) != (action, cohort.id, patient_id):
        record(db, account, action, cohort, patient=patient_id)


def _first(caseload: Caseload) -> str:
    """Someone with a forecast, if possible: the earliest ids have often outlived the support."""
    register, shown = caseload.register, caseload.setting
    ids, living = register.data.ids, register.living
    known = supported(shown.model, todays(register.data) + shown.horizons[-1].length)
    return next(chain(ids[living & known], ids[living], caseload.newcomers(), ids), "")


def _latest_entry(db: Session, account: Account, within: timedelta) -> AuditRow | None:
    recent = select(AuditRow).where(AuditRow.account == account.name, AuditRow.at > now() - within)
    return db.scalar(recent.order_by(AuditRow.at.desc()).limit(1))


def _population(caseload: Caseload) -> Population | None:
    """Of the extract that the model was fitted to. An entered model's may not suit it."""
    db, cohort, model = caseload.db, caseload.cohort, caseload.setting.model
    extract_id = extract_of(db, cohort, caseload.fit).id

    def compute() -> Population | None:
        try:
            data = in_unit(cache.extract_data(db, cohort, extract_id), model.time_unit)
            return Population.of(model, data)
        except InputError:
            return None

    return _populations.get(cohort, (caseload.fit.id, extract_id), compute)
