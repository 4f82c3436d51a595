"""Finding a patient and looking at their forecast."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from coxian_app.clinic.history import History
from coxian_app.clinic.outlook import Outlook, Question
from coxian_app.clinic.records import Record
from coxian_app.clinic.setting import Edition, Setting
from coxian_app.service import scores, validation
from coxian_app.service.access import Account, record, require_cohort, require_role
from coxian_app.service.caseload import VIEWERS, Caseload, NoPatient, edition_of, open_caseload
from coxian_app.store import cache, cohorts, fits
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import AuditRow, CohortRow
from coxian_app.verdict import Verdict
from coxian_core.errors import InputError

MOST_MATCHES = 30
NEARBY = 10  # ids to each side, so that the keyboard need not wait for replies
ONE_VIEW = timedelta(minutes=10)

_histories: cache.CohortCache[History] = cache.CohortCache(size=256)


class Match(NamedTuple):
    id: str
    living: bool


@dataclass(frozen=True)
class PatientView:
    setting: Setting
    outlook: Outlook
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


def has_only_demos(account: Account) -> bool:
    """Whether all that the account has been given is simulated, with a forecast to look at."""
    with transaction() as db:
        require_role(account, *VIEWERS)
        granted = cohorts.granted_to(db, account.id)
        return bool(granted) and all(c.simulated and fits.published(db, c.id) for c in granted)


def setting(account: Account, cohort_id: str, fit_id: str | None = None) -> tuple[Setting, Verdict]:
    """The cohort and model, and how well that model is known to forecast."""
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        return caseload.setting, validation.verdict_of(db, caseload.fit.id)


def edition(account: Account, cohort_id: str) -> Edition:
    """Cheap, so that an open page can keep asking."""
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, *VIEWERS)
        return edition_of(fits.published(db, cohort.id), cohorts.current_extract(db, cohort.id))


def find(account: Account, cohort_id: str, text: str, fit_id: str | None = None) -> str:
    """The id that was typed, in any letter case, or else the only one that holds the text."""
    matches, text = [match.id for match in search(account, cohort_id, text, fit_id)], str(text)
    alike = [each for each in matches if each.casefold() == text.casefold()]
    for meant in ([text] if text in matches else [], alike, matches):
        if len(meant) == 1:
            return meant[0]
    if matches:
        raise InputError(f"More than one patient's id holds '{text}'. Type more of it.")
    raise NoPatient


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
        outlook = Outlook.of(
            _history(caseload, patient), caseload.comparison, question or Question()
        )
        note_view(db, account, "viewed patient", caseload.cohort, patient.id)
    size = len(register.data)
    place = size + newcomers.index(patient.id) if patient.by_hand else register.places[patient.id]
    around = np.arange(max(place - NEARBY, 0), min(place + NEARBY + 1, size + len(newcomers)))
    nearby = [register.data.ids[i] if i < size else newcomers[i - size] for i in around]
    return PatientView(shown, outlook, nearby)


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
    """Whoever's latest result raised their risk most, among those with every figure if possible."""
    rows = scores.table(caseload).assign(partial=lambda rows: rows["risk2"].isna())
    ranked = rows.sort_values(["partial", "change", "risk"], ascending=[True, False, False])
    return next(chain(ranked["id"], caseload.register.data.ids), "")


def _latest_entry(db: Session, account: Account, within: timedelta) -> AuditRow | None:
    recent = select(AuditRow).where(AuditRow.account == account.name, AuditRow.at > now() - within)
    return db.scalar(recent.order_by(AuditRow.at.desc()).limit(1))


def _history(caseload: Caseload, patient: Record) -> History:
    entered = (patient.start, *patient.details.items(), *(entry.id for entry in patient.entries))
    names = caseload.cohort.name, caseload.fit.name  # its setting holds them
    key = (caseload.fit.id, caseload.setting.edition, names, patient.id, entered)
    return _histories.get(caseload.cohort, key, lambda: History(caseload.setting, patient))
