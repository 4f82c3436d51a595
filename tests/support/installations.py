"""Accounts and a small cohort, put straight into a connected store."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
from argon2 import PasswordHasher

from coxian_app.accounts import directory
from coxian_app.accounts.account import ROLES
from coxian_app.importing import check
from coxian_app.importing.mapping import Mapping
from coxian_app.jobs.running import run_next
from coxian_app.service import fits, jobs
from coxian_app.service.access import create_cohort
from coxian_app.service.cohorts import add_imported
from coxian_app.store import cohorts
from coxian_app.store.database import transaction
from coxian_core.data.cohort import Cohort

PASSWORD = "correct horse battery"
PEOPLE = {
    "clinician": ["clinician"],
    "analyst": ["analyst"],
    "administrator": ["administrator"],
    "everything": ROLES,
    "outsider": ROLES,  # never granted a cohort
}
SMALL_MAPPING = Mapping(  # reads `small_frame`
    id="id",
    time="years",
    markers=("hb",),
    follow_up="follow_up",
    status="died",
    event_values=("1",),
    covariates=("sex",),
)


@cache
def _password_hash():
    """A hash names its own cost, so a cheap one makes the tests' many sign-ins quick."""
    return PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash(PASSWORD)


def add_account(name, roles):
    with transaction() as db:
        row = directory.add(db, name, roles)
        row.password_hash = _password_hash()
    return directory.as_account(row)


def add_accounts():
    """One account for each name in PEOPLE, as attributes. Each signs in with PASSWORD."""
    return SimpleNamespace(**{name: add_account(name, roles) for name, roles in PEOPLE.items()})


def grant_to_all(cohort_id):
    """Grant a cohort to everyone but the outsider."""
    with transaction() as db:
        for row in directory.every(db):
            if row.name != "outsider":
                directory.grant(db, row.id, cohort_id)


def add_cohort(data, name="Test cohort", **extract):
    """Store a `Cohort`, grant it to everyone but the outsider, and return its id."""
    mapping = Mapping(
        id="id",
        time="time",
        markers=tuple(data.markers),
        covariates=(*data.patient_covariates, *data.result_covariates),
        time_unit=data.time_unit,
    )
    extract = {"mapping": mapping.to_dict(), "report": {}} | extract
    with transaction() as db:
        cohort = cohorts.add(db, name, by="analyst", simulated=True)
        cohorts.add_extract(db, cohort.id, data, by="analyst", **extract)
    grant_to_all(cohort.id)
    return cohort.id


def import_file(account, name, path, mapping, simulated=False):
    """Store a file as a cohort that is granted to this account alone, and return its id."""
    with transaction() as db:
        cohort = create_cohort(db, account, name, simulated=simulated)
        add_imported(db, cohort.id, check(path, mapping), by=account.name)
    return cohort.id


def current_data(cohort_id):
    with transaction() as db:
        return cohorts.read_data(db, cohorts.current_extract(db, cohort_id).id)


def fit_by_job(account, cohort_id, spec):
    """Runs the fit and the validation that follows it. Gives the fit's id."""
    job_id = fits.start(account, cohort_id, spec)
    while run_next():
        pass
    return jobs.status(account, job_id).result["fit_id"]


def small_frame(size=60, seed=0, prefix="MRN"):
    """Simulated results whose ids are easy to search for: MRN-0000, MRN-0001 and so on."""
    rng = np.random.default_rng(seed)
    level = rng.normal(size=size)
    death = rng.exponential(4 * np.exp(0.6 * level)) + 0.05
    follow_up = np.minimum(death, 6)
    patient = np.repeat(np.arange(size), 5)
    years = follow_up[patient] * np.tile(np.linspace(0, 0.9, 5), size)
    slope = rng.normal(-0.1, 0.2, size)[patient]
    return pd.DataFrame(
        {
            "id": [f"{prefix}-{i:04d}" for i in patient],
            "years": years,
            "hb": 11 + level[patient] + slope * years + rng.normal(0, 0.4, len(years)),
            "follow_up": follow_up[patient],
            "died": (death < 6)[patient].astype(int),
            "sex": rng.choice(["F", "M"], size)[patient],
        }
    )


def small_cohort(size=60, seed=0, prefix="MRN"):
    return cohort_of(small_frame(size, seed, prefix))


def cohort_of(table, **options):
    """From a table with the columns of `small_frame`."""
    columns = {"id": "id", "time": "years", "follow_up": "follow_up", "event": "died"}
    return Cohort.from_frame(table, markers=["hb"], covariates=["sex"], **columns, **options)
