"""A cohort's current patients under one model: what the patient, entry and unit services share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlalchemy.orm import Session

from coxian_app.clinic.calendar import start_days
from coxian_app.clinic.comparison import Comparison
from coxian_app.clinic.labels import Labels
from coxian_app.clinic.records import Record, Records, Result, newcomers
from coxian_app.clinic.register import Register
from coxian_app.clinic.setting import Edition, Setting
from coxian_app.service import watch
from coxian_app.service.access import (
    ANALYST,
    CLINICIAN,
    Account,
    Denied,
    require_cohort,
    require_fit,
)
from coxian_app.service.fits import extract_of, model_of
from coxian_app.service.suitability import former_unit, mismatch
from coxian_app.store import cache, cohorts, entries, fits
from coxian_app.store.tables import (
    CohortRow,
    EnteredPatientRow,
    EnteredResultRow,
    ExtractRow,
    FitRow,
    PublicationRow,
)
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import DAYS_IN
from coxian_core.errors import InputError

VIEWERS = (CLINICIAN, ANALYST)

_registers: cache.CohortCache[Register] = cache.CohortCache(size=6)
_comparisons: cache.CohortCache[Comparison] = cache.CohortCache(size=6)


class NoPatient(InputError):
    def __init__(self) -> None:
        super().__init__("This cohort has no patient with that id. Search for them above.")


class NoModel(InputError):
    """Nothing is wrong, but there is nothing to forecast with yet."""


@dataclass(frozen=True, eq=False)
class Caseload:
    """Valid inside the transaction that opened it."""

    db: Session
    cohort: CohortRow
    fit: FitRow
    extract_id: str
    register: Register
    setting: Setting

    @property
    def comparison(self) -> Comparison:
        db, cohort, model = self.db, self.cohort, self.setting.model

        def compute() -> Comparison:
            fitted_to = extract_of(db, cohort, self.fit).id
            return Comparison(model, _register(db, cohort, fitted_to, model.time_unit).data)

        return _comparisons.get(cohort, self.fit.id, compute)

    def newcomers(self) -> list[str]:
        """Patients entered by hand whom the extract does not have yet."""
        return [typed for typed, place in self._entered.items() if place is None]

    def record(self, patient_id: str) -> Record:
        if not isinstance(patient_id, str) or "\0" in patient_id:
            raise InputError("Choose a patient.")
        place = self._place(patient_id)
        if place is not None:
            patient = self.register.data.take([place])
            spellings = {patient.ids[0], *(t for t, at in self._entered.items() if at == place)}
        elif entered := entries.patient(self.db, self.cohort.id, patient_id):
            patient, spellings = self._from_rows([entered]), {patient_id}
        else:
            raise NoPatient
        rows = entries.results(self.db, self.cohort.id, *spellings)
        results = self._results(patient, rows, [0] * len(rows))
        return Record(patient, results, place is None, self.setting.extracted_at)

    def touched(self) -> list[Records]:
        """Everyone with anything entered by hand: the extract's patients, then the newcomers."""
        db, rows = self.db, entries.results(self.db, self.cohort.id)
        theirs = [(row, at) for row in rows if (at := self._place(row.patient_id)) is not None]
        places, owners = np.unique([place for _, place in theirs], return_inverse=True)
        known = self.register.data.take(places)
        added = [
            p for p in entries.patients(db, self.cohort.id) if self._place(p.patient_id) is None
        ]
        new, position = self._from_rows(added), {p.patient_id: k for k, p in enumerate(added)}
        rows = [row for row in rows if row.patient_id in position]
        return [
            Records(
                known,
                self._results(known, [row for row, _ in theirs], owners.tolist()),
                extracted_at=self.setting.extracted_at,
            ),
            Records(new, self._results(new, rows, [position[r.patient_id] for r in rows]), True),
        ]

    def _place(self, patient_id: str) -> int | None:
        return self._entered.get(patient_id, self.register.places.get(patient_id))

    @cached_property
    def _entered(self) -> dict[str, int | None]:
        """Where the extract has each patient who was entered by hand, if it has them."""
        typed = entries.patient_ids(self.db, self.cohort.id)
        return {patient_id: self.register.namesake(patient_id) for patient_id in typed}

    def _from_rows(self, rows: Sequence[EnteredPatientRow]) -> Cohort:
        ids, details = [row.patient_id for row in rows], [row.covariates for row in rows]
        return newcomers(self.register.data, ids, details, [row.start_day for row in rows])

    def _results(
        self, patients: Cohort, rows: Sequence[EnteredResultRow], owners: Sequence[int]
    ) -> list[Result]:
        """A result with a date keeps it, whatever has happened to its patient's start."""
        starts, unit = start_days(patients).tolist(), DAYS_IN[patients.time_unit]
        results = []
        for row, owner in zip(rows, owners, strict=True):
            start = starts[owner]
            days = row.time if row.day is None or math.isnan(start) else round(row.day - start, 8)
            given = (row.covariates, row.id, row.entered_by, row.entered_at, self._former_unit(row))
            results.append(
                Result(float(f"{days / unit:.15g}"), row.marker, row.value, *given, owner)
            )
        return results

    def _former_unit(self, row: EnteredResultRow) -> str:
        """A result was typed in the unit of the extract that was current then."""
        for extract in self._extracts:
            if extract.created_at <= row.entered_at:
                then, now = extract.mapping["marker_units"], self.setting.labels.units
                return "" if then == now else former_unit(row.marker, then, now)
        return ""

    @cached_property
    def _extracts(self) -> Sequence[ExtractRow]:
        return cohorts.extracts(self.db, self.cohort.id)


def edition_of(published: PublicationRow | None, extract: ExtractRow | None) -> Edition:
    return Edition(published.version if published else 0, extract.number if extract else 0)


def open_caseload(db: Session, account: Account, cohort_id: str, fit_id: str | None) -> Caseload:
    """Checks access. The model is the published one unless an analyst asks for another."""
    cohort = require_cohort(db, account, cohort_id, *VIEWERS)
    published = fits.published(db, cohort.id)
    fit_id = fit_id or (published.fit_id if published else _latest_fit(db, account, cohort))
    fit = require_fit(db, account, fit_id, *VIEWERS)[1]
    if fit.cohort_id != cohort.id:
        raise Denied
    model, extract = model_of(cohort, fit), extract_of(db, cohort)
    edition = edition_of(published, extract)
    if published and published.fit_id != fit.id:
        published = None
    if problem := mismatch(cohort, fit, extract):
        raise InputError(
            f"The model cannot read the latest data: it {problem}. An analyst must import the data "
            "again as the model had it, or publish a new model."
        )
    register = _register(db, cohort, extract.id, model.time_unit)
    setting = Setting(
        cohort_id=cohort.id,
        cohort_name=cohort.name,
        simulated=cohort.simulated,
        edition=edition,
        extracted_at=extract.created_at,
        latest_record=register.latest_record,
        fit_id=fit.id,
        fit_name=fit.name,
        version=published.version if published else None,
        dated=published.published_at if published else fit.created_at,
        model=model,
        labels=Labels.of(model, register.data, extract.mapping),
        longest=register.longest,
        ranges=register.ranges(model.scope.limits),
        watch=watch.caution(db, cohort, fit),
        changing=tuple(register.data.result_covariates),
    )
    return Caseload(db, cohort, fit, extract.id, register, setting)


def _register(db: Session, cohort: CohortRow, extract_id: str, time_unit: str) -> Register:
    return _registers.get(
        cohort,
        (extract_id, time_unit),
        lambda: Register(cache.extract_data(db, cohort, extract_id).in_unit(time_unit)),
    )


def _latest_fit(db: Session, account: Account, cohort: CohortRow) -> str:
    if not account.holds(ANALYST):
        raise NoModel("No model is published for this cohort yet. An analyst can publish one.")
    if not (made := fits.of_cohort(db, cohort.id)):
        raise NoModel("This cohort has no model yet. Fit one from the cohort's page.")
    return made[0].id
