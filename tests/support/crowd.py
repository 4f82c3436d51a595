"""Many clinicians switching patients over HTTP, while an analyst's fits run."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import requests

from coxian_app.accounts import directory
from coxian_app.service import fits, jobs
from coxian_app.store.database import transaction
from coxian_core.data.spec import ModelSpec
from support import installations
from support.dash_tab import CALLBACKS, ROUTER, Tab, patient_request
from support.processes import wait_for
from support.stored import SPEC, add_fitted_cohort

PATIENTS = [f"MRN-{number:04d}" for number in range(10)]


class Clinician:
    """Signed in, with the patient page open on the one cohort that they are granted."""

    def __init__(self, url, name, cohort_id):
        account = installations.add_account(name, ["clinician"])
        with transaction() as db:
            directory.grant(db, account.id, cohort_id)
        self.url, self.cohort_id, self.http = url, cohort_id, requests.Session()
        self.http.trust_env = False
        self.http.headers["Connection"] = "close"
        self._take_token(self.http.get(f"{url}/sign-in"))
        form = {"name": name, "password": installations.PASSWORD}
        self._take_token(self.http.post(f"{url}/sign-in", form))
        callbacks = self.http.get(f"{url}/_dash-dependencies").json()
        self.router, self.show = (
            next(each for each in callbacks if output in each["output"])
            for output in (ROUTER, "patient-banner")
        )
        self.tab = Tab(f"/patient?cohort={cohort_id}")
        self.tab.absorb(self._call(self.router).json())

    def open_patient(self, patient_id):
        asked = patient_request(self.cohort_id, patient_id)
        return self._call(self.show, ("patient-request", "data", asked))

    def _call(self, callback, change=None):
        return self.http.post(self.url + CALLBACKS, json=self.tab.request(callback, change))

    def _take_token(self, page):
        page.raise_for_status()
        self.http.headers["X-CSRFToken"] = self.http.cookies["coxian_csrf"]


@dataclass
class Tally:
    seconds: list = field(default_factory=list)  # of each switch
    errors: int = 0
    wrong: int = 0  # replies unlike the one that the patient gives when nobody else is asking


class Crowd:
    """The cohorts use the same patient ids for different people, so any mix-up shows."""

    def __init__(self, url, people, cohorts, size, size_to_fit):
        self.analyst = installations.add_account("analyst", ["analyst"])
        ids = [add_fitted_cohort(self.analyst, size=size, seed=n)[0] for n in range(cohorts)]
        self.to_fit, _ = add_fitted_cohort(self.analyst, size=size_to_fit)
        self.people = [Clinician(url, f"clinician-{n}", ids[n % cohorts]) for n in range(people)]
        self.expected = {
            (person.cohort_id, patient): person.open_patient(patient).json()
            for person in self.people[:cohorts]
            for patient in PATIENTS
        }
        assert all(f"Patient {key[1]}" in str(reply) for key, reply in self.expected.items())
        assert len(set(map(str, self.expected.values()))) == len(self.expected)

    def run(self, switches, pause=0.0, people=None, fitting=True):
        """Each person switches this often, pausing on average this many seconds beforehand."""
        tally, chosen = Tally(), self.people[:people]
        with ThreadPoolExecutor(len(chosen)) as pool:
            work = [pool.submit(self._browse, *each, switches, pause) for each in enumerate(chosen)]
            while fitting and not all(each.done() for each in work):
                self._fit()
        for seconds, failed, right in (switch for each in work for switch in each.result()):
            tally.seconds.append(seconds)
            tally.errors += failed
            tally.wrong += not right
        return tally

    def _browse(self, seed, person, switches, pause):
        chance, done = random.Random(seed), []
        for patient in chance.choices(PATIENTS, k=switches):
            time.sleep(chance.uniform(0, 2 * pause))
            started = time.perf_counter()
            reply = person.open_patient(patient)
            seconds = time.perf_counter() - started
            right = reply.ok and reply.json() == self.expected[person.cohort_id, patient]
            done.append((seconds, not reply.ok, right))
        return done

    def _fit(self):
        job_id = fits.start(self.analyst, self.to_fit, ModelSpec(SPEC.markers))
        wait_for(lambda: not jobs.status(self.analyst, job_id).active, seconds=600)
        assert jobs.status(self.analyst, job_id).state == "done"
