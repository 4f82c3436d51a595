"""A cohort's current patients under one model: what the patient, entry and unit services share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from coxian_app.clinic.horizons import Horizon, horizons_for
from coxian_app.clinic.labels import Labels
from coxian_app.clinic.records import Record, Result, newcomer
from coxian_app.clinic.standing import LIVING, standings, todays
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
from coxian_app.store.tables import CohortRow, EnteredResultRow, ExtractRow, FitRow
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import DAYS_IN
from coxian_core.errors import InputError
from coxian_core.model import FittedModel
from coxian_core.transplant.model import TransplantModel

VIEWERS = (CLINICIAN, ANALYST)


class NoModel(InputError):
    """Nothing is wrong, but there is nothing to forecast with yet."""


@dataclass(frozen=True)
class Setting:
    """Which cohort and model a page shows. It holds nothing about any one patient."""

    cohort_id: str
    cohort_name: str
    simulated: bool
    extracted_at: datetime
    fit_id: str
    fit_name: str
    version: int | None  # None: not the published model
    dated: datetime  # of publication, or else of the fit
    model: FittedModel
    labels: Labels
    span: float  # the model's support, or failing that the cohort's longest follow-up
    changing: tuple[str, ...]  # the covariates that are recorded with each result
    calendar: bool  # the extract has dates

    @property
    def horizons(self) -> list[Horizon]:
        return horizons_for(self.span, self.model.time_unit)


@dataclass(frozen=True, eq=False)
class Register:
    """An extract in a model's time unit, ready to be searched."""

    data: Cohort

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(self.data.ids, dtype=object)

    @cached_property
    def names(self) -> pd.Series:
        return pd.Series(self.data.ids, dtype="str")

    @cached_property
    def living(self) -> np.ndarray:
        return standings(self.data) == LIVING

    @cached_property
    def transplants(self) -> bool:
        return not np.isnan(self.data.transplant_time).all()

    @cached_property
    def longest(self) -> float:
        return float(todays(self.data).max(initial=0))


_registers: cache.CohortCache[Register] = cache.CohortCache(size=6)


@dataclass(frozen=True, eq=False)
class Caseload:
    """Valid inside the transaction that opened it."""

    db: Session
    cohort: CohortRow
    fit: FitRow
    extract_id: str
    register: Register
    setting: Setting

    def newcomers(self) -> list[str]:
        """Patients entered by hand whom the extract does not have yet."""
        entered = entries.patients(self.db, self.cohort.id)
        return [row.patient_id for row in entered if row.patient_id not in self.register.index]

    def record(self, patient_id: str) -> Record:
        if not isinstance(patient_id, str) or "\0" in patient_id:
            raise InputError("Choose a patient.")
        rows = entries.results(self.db, self.cohort.id, patient_id)
        results, data = [self._result(row) for row in rows], self.register.data
        if patient_id in self.register.index:
            extracted = data.take([self.register.index.get_loc(patient_id)])
            return Record(extracted, results, extracted_at=self.setting.extracted_at)
        entered = entries.patient(self.db, self.cohort.id, patient_id)
        if entered is None:
            raise InputError("This cohort has no patient with that id. Search for them above.")
        return Record(newcomer(data, patient_id, entered.covariates), results, by_hand=True)

    def touched(self) -> dict[str, tuple[str, ...]]:
        """Each patient with anything entered by hand, and the ids of their standing entries."""
        found: dict[str, tuple[str, ...]] = defaultdict(tuple, dict.fromkeys(self.newcomers(), ()))
        for patient_id, result_id in entries.standing(self.db, self.cohort.id):
            if patient_id in found or patient_id in self.register.index:
                found[patient_id] += (result_id,)
        return dict(found)

    def _result(self, row: EnteredResultRow) -> Result:
        time = row.time / DAYS_IN[self.setting.model.time_unit]
        given = (row.covariates, row.id, row.entered_by, row.entered_at, self._former_unit(row))
        return Result(float(f"{time:.15g}"), row.marker, row.value, *given)

    def _former_unit(self, row: EnteredResultRow) -> str:
        """A result was typed in the unit of the extract that was current then."""
        for extract in self._extracts:
            if extract.created_at <= row.entered_at:
                then = extract.mapping["marker_units"]
                return former_unit(row.marker, then, self.setting.labels.units)
        return ""

    @cached_property
    def _extracts(self) -> Sequence[ExtractRow]:
        return cohorts.extracts(self.db, self.cohort.id)


def open_caseload(db: Session, account: Account, cohort_id: str, fit_id: str | None) -> Caseload:
    """Checks access. The model is the published one unless an analyst asks for another."""
    cohort = require_cohort(db, account, cohort_id, *VIEWERS)
    published = fits.published(db, cohort.id)
    fit_id = fit_id or (published.fit_id if published else _latest_fit(db, account, cohort))
    fit = require_fit(db, account, fit_id, *VIEWERS)[1]
    if fit.cohort_id != cohort.id:
        raise Denied
    if published and published.fit_id != fit.id:
        published = None
    model, extract = model_of(cohort, fit), extract_of(db, cohort)
    if problem := mismatch(cohort, fit, extract):
        raise InputError(
            f"The model cannot read the latest data: it {problem}. An analyst must import the data "
            "again as the model had it, or publish a new model."
        )
    data = cache.extract_data(db, cohort, extract.id)
    register = _registers.get(
        cohort, (extract.id, model.time_unit), lambda: Register(in_unit(data, model.time_unit))
    )
    event, units = extract.mapping["event_name"], extract.mapping["marker_units"]
    transplants = register.transplants or (
        isinstance(model, TransplantModel) and model.transplants.count > 0
    )
    setting = Setting(
        cohort_id=cohort.id,
        cohort_name=cohort.name,
        simulated=cohort.simulated,
        extracted_at=extract.created_at,
        fit_id=fit.id,
        fit_name=fit.name,
        version=published.version if published else None,
        dated=published.published_at if published else fit.created_at,
        model=model,
        labels=Labels(model.time_unit, event, units, transplants),
        span=model.scope.support or register.longest,
        changing=tuple(data.result_covariates),
        calendar=data.start_day is not None,
    )
    return Caseload(db, cohort, fit, extract.id, register, setting)


def in_unit(data: Cohort, time_unit: str) -> Cohort:
    if data.time_unit == time_unit:
        return data
    factor = DAYS_IN[data.time_unit] / DAYS_IN[time_unit]
    times = ("times", "follow_up", "entry", "transplant_time")
    return replace(data, time_unit=time_unit, **{t: getattr(data, t) * factor for t in times})


def _latest_fit(db: Session, account: Account, cohort: CohortRow) -> str:
    if not account.holds(ANALYST):
        raise NoModel("No model is published for this cohort yet. An analyst can publish one.")
    if not (made := fits.of_cohort(db, cohort.id)):
        raise NoModel("This cohort has no model yet. Fit one from the cohort's page.")
    return made[0].id
