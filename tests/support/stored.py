"""A small installation with something in every table that a backup keeps."""

import io

import coxian_core
from coxian_app import importing
from coxian_app.service import fits as fitting
from coxian_app.service.access import CLINICIAN, require_fit
from coxian_app.service.cohorts import add_imported
from coxian_app.store import cohorts, entries, fits, uploads
from coxian_app.store.database import transaction
from coxian_app.store.tables import FitRow
from coxian_core.data.spec import ModelSpec
from support.installations import SMALL_MAPPING, current_data, grant_to_all, small_frame

SPEC = ModelSpec(
    ("hb",), covariates=("sex",), risk_covariates=("sex",), method="two-stage", max_phases=2
)


def upload_file(analyst, size=60, seed=0, prefix="MRN"):
    file = io.BytesIO(small_frame(size, seed, prefix).to_csv(index=False).encode())
    return uploads.receive(file, f"{prefix}.csv", account_id=analyst.id)


def add_fitted_cohort(analyst, name="Test cohort", size=60, seed=0, prefix="MRN"):
    """The ids of a cohort and its published fit. It has a file and a result entered by hand."""
    upload = upload_file(analyst, size, seed, prefix)
    with uploads.as_file(upload) as path:
        imported = importing.check(path, SMALL_MAPPING)
    model = coxian_core.fit(imported.cohort, SPEC)
    with transaction() as db:
        cohort_id = cohorts.add(db, name, by="analyst", simulated=True).id
        extract = add_imported(db, cohort_id, imported, by="analyst", upload_ids=[upload.id])
        fit = fitting.store_model(db, extract, model, by="analyst")
        entries.add_patient(db, cohort_id, f"{prefix}-new", {"sex": "F"}, by="clinician")
        result = {"time": 0, "marker": "hb", "value": 9.5, "covariates": {}, "by": "clinician"}
        entries.add_result(db, cohort_id, f"{prefix}-new", **result)
    grant_to_all(cohort_id)
    publish_unchecked(fit.id)
    return cohort_id, fit.id


def publish_unchecked(fit_id):
    """As version 0.1 could, with no validation: for tests that are about something else."""
    with transaction() as db:
        return fits.publish(db, db.get_one(FitRow, fit_id), by="analyst").version


def published_forecast(clinician, cohort_id):
    """Every patient's survival from one year on, and its band, as (3, patients, 3) lists."""
    with transaction() as db:
        cohort, fit = require_fit(db, clinician, fits.published(db, cohort_id).fit_id, CLINICIAN)
        model = coxian_core.model_from_dict(fit.model)
    forecast = coxian_core.forecast(model, current_data(cohort.id), 1.0, [0.5, 1.0, 3.0])
    return [each.tolist() for each in (forecast.survival, forecast.lower, forecast.upper)]
