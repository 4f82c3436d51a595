"""The simulated cohorts that a new installation starts with, fitted and published."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
from sqlalchemy.orm import Session

import coxian_core
from coxian_app import importing
from coxian_app.importing.mapping import Mapping
from coxian_app.service import validation
from coxian_app.service.cohorts import add_imported
from coxian_app.service.fits import store_model
from coxian_app.store import cohorts, fits, scratch
from coxian_core import worked_example
from coxian_core.simulate import haemodialysis
from coxian_core.spec import ModelSpec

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
    reference_levels={"epo": "Epoetin Beta", "iron": "No Iron"},
)


class Demo(NamedTuple):
    name: str
    table: Callable[[], pd.DataFrame]
    mapping: Mapping
    spec: ModelSpec
    with_worked_example: bool = False


DEMOS = (Demo("Haemodialysis demo (simulated)", haemodialysis, MAPPING, SPEC, True),)


def seed(db: Session) -> None:
    for demo in DEMOS:
        _add(db, demo)


def _add(db: Session, demo: Demo) -> None:
    """It takes the same road as an uploaded file, and is then fitted, validated and published."""
    with scratch.folder() as folder:
        demo.table().to_csv(folder / "demo.csv", index=False)
        imported = importing.check(folder / "demo.csv", demo.mapping)
    model = coxian_core.fit(imported.cohort, demo.spec)
    cohort = cohorts.add(db, demo.name, by=AUTHOR, simulated=True)
    extract = add_imported(db, cohort.id, imported, by=AUTHOR)
    if demo.with_worked_example:
        name = "Worked example: the paper's estimates"
        store_model(db, extract, worked_example.model(), by=AUTHOR, name=name)
    fit = store_model(db, extract, model, by=AUTHOR)
    validation.validate_demo(db, fit.id, imported.cohort, model)
    fits.publish(db, fit, by=AUTHOR)
