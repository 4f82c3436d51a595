"""The simulated cohorts that a new installation starts with, fitted and published."""

from collections.abc import Callable
from datetime import date
from typing import NamedTuple

import pandas as pd
from sqlalchemy.orm import Session

import coxian_core
from coxian_app import importing
from coxian_app.importing.mapping import Mapping
from coxian_app.service import publishing, validation
from coxian_app.service.access import ANALYST, Account, require_role
from coxian_app.service.cohorts import add_imported
from coxian_app.service.fits import store_model
from coxian_app.spreadsheet import to_csv
from coxian_app.store import cohorts, scratch
from coxian_core import worked_example
from coxian_core.data.spec import ModelSpec
from coxian_core.examples import kidney
from coxian_core.simulate import haemodialysis
from coxian_core.transplant.simulate import liver_waiting_list

AUTHOR = "coxian"
COVARIATES = ("age", "mcv", "mchc", "ferritin", "creatinine", "urea", "epo", "iron")
MAPPING = Mapping(
    id="patient_id",
    time="month",
    markers=("haemoglobin",),
    follow_up="follow_up_months",
    status="status",
    event_values=("died",),
    covariates=COVARIATES,
    time_unit="months",
    marker_units={"haemoglobin": "g/dL"},
)
SPEC = ModelSpec(
    markers=MAPPING.markers,
    covariates=COVARIATES,
    method="two-stage",  # as simulated, and with the paper's tables
    reference_levels={"epo": "Epoetin Beta", "iron": "No Iron"},
)
KIDNEY_MAPPING = Mapping(
    id="patient_id",
    time="result_date",
    markers=kidney.MARKERS,
    log_markers=("egfr",),
    start="graft_date",
    follow_up="follow_up_date",
    status="status",
    event_values=(kidney.FAILED,),
    event_name=kidney.FAILED,
    competing_values={kidney.DIED: "death"},
    censored_values=(kidney.FUNCTIONING,),
    covariates=kidney.COVARIATES,
    marker_units={"egfr": "mL/min/1.73 m²", "haemoglobin": "g/dL"},
)
KIDNEY_SPEC = ModelSpec(kidney.MARKERS, KIDNEY_MAPPING.log_markers, risk_covariates=("age",))
LIVER_MAPPING = Mapping(
    id="patient_id",
    time="month",
    markers=("bilirubin",),
    log_markers=("bilirubin",),
    follow_up="follow_up_months",
    status="status",
    event_values=("died",),
    transplant_time="transplant_month",
    covariates=("age", "sex", "diagnosis"),
    time_unit="months",
    marker_units={"bilirubin": "mg/dL"},
)
LIVER_SPEC = ModelSpec(
    markers=LIVER_MAPPING.markers,
    log_markers=LIVER_MAPPING.log_markers,
    covariates=("diagnosis",),
    risk_covariates=("age",),
    method="transplant",
    phases=2,  # as simulated; a search over phases would hold up the first start
)


class Demo(NamedTuple):
    name: str
    table: Callable[[], pd.DataFrame]
    mapping: Mapping
    spec: ModelSpec
    with_worked_example: bool = False


def _kidney_clinic() -> pd.DataFrame:
    """Extracted today, so that its patients are not overdue.

    Seed 0 is an unusual draw, on which the check puts the model behind one of the last result.
    """
    return kidney.kidney_clinic(seed=1, extracted=date.today())


DEMOS = (
    Demo("Kidney transplant clinic (simulated)", _kidney_clinic, KIDNEY_MAPPING, KIDNEY_SPEC),
    Demo("Haemodialysis demo (simulated)", haemodialysis, MAPPING, SPEC, with_worked_example=True),
    Demo("Liver waiting list (simulated)", liver_waiting_list, LIVER_MAPPING, LIVER_SPEC),
)


def haemodialysis_csv(account: Account) -> bytes:
    """The simplest demo as a file, which also serves as a template."""
    require_role(account, ANALYST)
    return to_csv(haemodialysis())


def kidney_csv(account: Account) -> bytes:
    require_role(account, ANALYST)
    return to_csv(_kidney_clinic())


def waiting_list_csv(account: Account) -> bytes:
    require_role(account, ANALYST)
    return to_csv(liver_waiting_list())


def seed(db: Session) -> None:
    for demo in reversed(DEMOS):  # lists put the newest first
        _add(db, demo)


def _add(db: Session, demo: Demo) -> None:
    """It takes the same road as an uploaded file, and is then fitted, checked and published."""
    with scratch.folder() as folder:
        demo.table().to_csv(folder / "demo.csv", index=False)
        imported = importing.check(folder / "demo.csv", demo.mapping)
    model = coxian_core.fit(imported.cohort, demo.spec)
    cohort = cohorts.add(db, demo.name, by=AUTHOR, simulated=True)
    extract = add_imported(db, cohort.id, imported, by=AUTHOR)
    if demo.with_worked_example:
        name = "Worked example: the paper's estimates"
        example = store_model(db, extract, worked_example.model(), by=AUTHOR, name=name)
        validation.validate_demo(db, example, extract, imported.cohort)
    fit = store_model(db, extract, model, by=AUTHOR)
    validation.validate_demo(db, fit, extract, imported.cohort)
    publishing.publish_checked(db, cohort, fit, by=AUTHOR)
