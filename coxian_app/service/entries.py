"""Results and patients that are entered by hand."""

from collections.abc import Sequence

from coxian_app.clinic import forms
from coxian_app.clinic.records import Record, Result, newcomer
from coxian_app.service.access import Account, record
from coxian_app.service.caseload import Caseload, open_caseload
from coxian_app.store import cohorts, entries
from coxian_app.store.database import transaction
from coxian_core.data.spec import DAYS_IN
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
        results = forms.read_results(caseload.setting.model, patient, form)
        forms.refuse_to_save(patient, form, results)
        _add(caseload, account, patient_id, results)
        action = "corrected result" if form.replaces else "entered result"
        record(db, account, action, caseload.cohort, patient=patient_id)


def withdraw_result(
    account: Account, cohort_id: str, patient_id: str, result_id: str, fit_id: str | None = None
) -> None:
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        _withdraw(caseload, account, caseload.record(patient_id), result_id)
        record(db, account, "withdrew result", caseload.cohort, patient=patient_id)


def add_patient(
    account: Account, cohort_id: str, patient_id: str, form: forms.Form, fit_id: str | None = None
) -> str:
    """With their first result and every covariate of the model. Gives the id as it is stored."""
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        model, register = caseload.setting.model, caseload.register
        patient_id = forms.read_id(patient_id)
        details = forms.read_details(form, forms.covariates_of(model), required=True)
        forms.read_time(model, form.time)
        patient = Record(newcomer(register.data, patient_id, details), by_hand=True)
        results = forms.read_results(model, patient, form)
        twins = [*register.names[register.names.str.lower() == patient_id.lower()]]
        twins += [name for name in caseload.newcomers() if name.lower() == patient_id.lower()]
        if twins or not entries.add_patient(
            db, caseload.cohort.id, patient_id, dict(details), by=account.name
        ):
            raise InputError(
                f"This cohort already has patient {next(iter(twins), patient_id)}. "
                "Search for them, and add the result on their page."
            )
        _add(caseload, account, patient_id, results)
        record(db, account, "entered patient", caseload.cohort, patient=patient_id)
    return patient_id


def _add(caseload: Caseload, account: Account, patient_id: str, results: Sequence[Result]) -> None:
    for result in results:
        entries.add_result(
            caseload.db,
            caseload.cohort.id,
            patient_id,
            time=result.time * DAYS_IN[caseload.setting.model.time_unit],
            marker=result.marker,
            value=result.value,
            covariates=dict(result.details),
            by=account.name,
        )


def _withdraw(caseload: Caseload, account: Account, patient: Record, result_id: str) -> None:
    theirs = any(entry.id == result_id for entry in patient.entries)
    if not theirs or not entries.withdraw_result(
        caseload.db, caseload.cohort.id, result_id, by=account.name
    ):
        raise InputError("That result has already been corrected or withdrawn. Reload the page.")
