"""Results and patients that are entered by hand.

What cannot be right is refused. What is merely unlikely raises `forms.Implausible`, until the same
form comes again as confirmed.
"""

import math
from collections.abc import Sequence

from coxian_app.clinic import forms
from coxian_app.clinic.plausibility import doubts_about_details, doubts_about_results
from coxian_app.clinic.records import Record, Result, newcomers
from coxian_app.service.access import Account, record
from coxian_app.service.caseload import Caseload, open_caseload
from coxian_app.store import cohorts, entries
from coxian_app.store.database import transaction
from coxian_core.data.spec import DAYS_IN, day_number
from coxian_core.errors import InputError


def save_result(
    account: Account, cohort_id: str, patient_id: str, form: forms.Form, fit_id: str | None = None
) -> None:
    """A correction withdraws the old result and adds the new one together, or does neither."""
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        cohorts.lock(db, caseload.cohort.id)
        patient = caseload.record(patient_id)
        if form.replaces:
            _withdraw(caseload, account, patient, form.replaces)
            patient = patient.without(form.replaces)
        results = forms.results_to_save(caseload.setting, patient, form)
        form.ask_about(doubts_about_results(caseload.setting, patient, results))
        _add(caseload, account, patient, results)
        action = "corrected result" if form.replaces else "entered result"
        record(db, account, action, caseload.cohort, patient=patient.id)


def withdraw_result(
    account: Account, cohort_id: str, patient_id: str, result_id: str, fit_id: str | None = None
) -> None:
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        patient = caseload.record(patient_id)
        _withdraw(caseload, account, patient, result_id)
        record(db, account, "withdrew result", caseload.cohort, patient=patient.id)


def add_patient(
    account: Account, cohort_id: str, patient_id: str, form: forms.Form, fit_id: str | None = None
) -> str:
    """With their first result and every covariate of the model. Gives the id as it is stored."""
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        cohorts.lock(db, caseload.cohort.id)
        setting, patient_id = caseload.setting, _unused_id(caseload, patient_id)
        details = forms.read_details(setting, form, setting.covariates(), required=True)
        start_day = _start_day(caseload, form)
        alone = newcomers(caseload.register.data, [patient_id], [details], [start_day])
        patient = Record(alone, by_hand=True)
        results = forms.results_to_save(setting, patient, form)
        doubts = doubts_about_details(setting, details)
        form.ask_about([*dict.fromkeys(doubts + doubts_about_results(setting, patient, results))])
        entries.add_patient(
            db, caseload.cohort.id, patient_id, dict(details), by=account.name, start_day=start_day
        )
        _add(caseload, account, patient, results)
        record(db, account, "entered patient", caseload.cohort, patient=patient_id)
    return patient_id


def correct_patient(
    account: Account,
    cohort_id: str,
    patient_id: str,
    new_id: str,
    form: forms.Form,
    fit_id: str | None = None,
) -> str:
    """The id, start and fixed covariates of a patient entered by hand. Results follow them."""
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        setting, patient = caseload.setting, _entered_by_hand(caseload, patient_id)
        new_id = _unused_id(caseload, new_id, own=patient.id)
        details = forms.read_details(setting, form, setting.covariates(False), required=True)
        start_day = _start_day(caseload, form)
        first = min((patient.day_of(entry.time) for entry in patient.entries), default=math.nan)
        if start_day is not None and first + 1e-6 < start_day:
            raise InputError("The start date is after this patient's first result. Correct it.")
        form.ask_about(doubts_about_details(setting, details))
        for each in dict.fromkeys([patient.id, new_id]):
            record(db, account, "corrected patient", caseload.cohort, patient=each)
        entries.correct_patient(
            db, caseload.cohort.id, patient.id, new_id, dict(details), start_day, by=account.name
        )
    return new_id


def remove_patient(
    account: Account, cohort_id: str, patient_id: str, fit_id: str | None = None
) -> None:
    """One who was entered by hand. Their results are withdrawn."""
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        patient = _entered_by_hand(caseload, patient_id)
        record(db, account, "removed patient", caseload.cohort, patient=patient.id)
        for entry in patient.entries:
            _withdraw(caseload, account, patient, entry.id)
        entries.remove_patient(db, caseload.cohort.id, patient.id)


def _entered_by_hand(caseload: Caseload, patient_id: str) -> Record:
    cohorts.lock(caseload.db, caseload.cohort.id)
    if not (patient := caseload.record(patient_id)).by_hand:
        raise InputError("This patient is in the extract, so only a new extract can change them.")
    return patient


def _unused_id(caseload: Caseload, typed: str, own: str | None = None) -> str:
    patient_id, register = forms.read_id(typed), caseload.register
    twins = [*register.data.ids[register.spelt_like(patient_id)]]
    twins += [n for n in caseload.newcomers() if n != own and n.casefold() == patient_id.casefold()]
    if twins:
        raise InputError(
            f"This cohort already has patient {twins[0]}. "
            "Search for them, and add the result on their page."
        )
    return patient_id


def _start_day(caseload: Caseload, form: forms.Form) -> float | None:
    start = forms.read_start(caseload.setting, form)
    return day_number(start) if start else None


def _add(caseload: Caseload, account: Account, patient: Record, results: Sequence[Result]) -> None:
    for result in results:
        entries.add_result(
            caseload.db,
            caseload.cohort.id,
            patient.id,
            time=result.time * DAYS_IN[caseload.setting.model.time_unit],
            day=patient.day_of(result.time) if patient.start else None,
            marker=result.marker,
            value=result.value,
            covariates=dict(result.details),
            by=account.name,
        )


def _withdraw(caseload: Caseload, account: Account, patient: Record, result_id: str) -> None:
    if not patient.entry(result_id) or not entries.withdraw_result(
        caseload.db, caseload.cohort.id, result_id, by=account.name
    ):
        raise InputError(forms.GONE)
