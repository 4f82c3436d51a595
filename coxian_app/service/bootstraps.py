"""A fit's bootstrap, as background work."""

from sqlalchemy.orm import Session

from coxian_app.jobs.kinds import Job, Save, job_kind
from coxian_app.service import jobs
from coxian_app.service.access import ANALYST, Account, record, require_fit
from coxian_app.service.fits import extract_of, model_of
from coxian_app.store import cache, fits
from coxian_app.store.database import transaction
from coxian_app.store.tables import Document
from coxian_core.bootstrap import bootstrap, check_request
from coxian_core.data.spec import Progress

KIND = "bootstrap"


def start(account: Account, fit_id: str, replicates: int = 1000) -> str:
    """Queue it with the fit's own seed, and give the job's id. It replaces any earlier one."""
    with transaction() as db:
        cohort, fit = require_fit(db, account, fit_id, ANALYST)
        check_request(replicates)
        record(db, account, "started bootstrap", cohort, detail=fit.name)
        params = {"fit_id": fit.id, "replicates": replicates}
        return jobs.start_once(db, KIND, account, cohort.id, params)


@job_kind(KIND)
def _run(job: Job, progress: Progress) -> Save:
    progress(0.0, "Starting the replicates")
    with transaction() as db:
        cohort, fit = require_fit(db, job.account, job.params["fit_id"], ANALYST)
        model = model_of(cohort, fit)
        data = cache.extract_data(db, cohort, extract_of(db, cohort, fit).id)
    found = bootstrap(model, data, job.params["replicates"], model.spec.seed, progress)

    def save(db: Session) -> Document:
        fits.attach(db, fit.id, KIND, found.to_dict())
        return {"fit_id": fit.id}

    return save
