"""A simulated dialysis unit that admits patients for years, and its extract on any day."""

import io
from dataclasses import dataclass

import numpy as np
import pandas as pd

import coxian_core
from coxian_app.importing import Mapping
from coxian_app.service import feeds
from coxian_app.service import fits as fitting
from coxian_app.store import cohorts
from coxian_app.store.database import transaction
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import ModelSpec
from support.installations import grant_to_all
from support.stored import publish_unchecked

OPENS, CLOSES = "2016-01-01", "2025-01-01"
SEP, OCT, NOV, DEC = "2021-09-30", "2021-10-31", "2021-11-30", "2021-12-31"
SPEC = ModelSpec(("Hb",), risk_covariates=("age",), method="two-stage", phases=1)
MAPPING = Mapping(  # reads `Unit.table`
    id="id",
    time="sampled",
    markers=("Hb", "CRP"),
    start="started",
    follow_up="last contact",
    status="status",
    event_values=("died",),
    competing_values={"recovered": "recovery"},
    censored_values=("alive",),
    covariates=("age", "sex"),
    test="test",
    value="result",
    unit="unit",
)


def day_of(date):
    return np.datetime64(date, "D").astype(int)


@dataclass
class Unit:
    """Death has a constant hazard for each patient, times `change` from the day `changes`."""

    size: int = 300
    seed: int = 0
    change: float = 1.0
    changes: str = OCT
    gap: int = 28  # days between visits
    recovery: float = 0.05  # the yearly hazard of a competing event
    last_visits: bool = False  # a survivor's last contact is a visit, and not the extract's day

    def __post_init__(self):
        rng, n = np.random.default_rng(self.seed), self.size
        self.start = np.sort(rng.integers(day_of(OPENS), day_of(CLOSES), n))
        self.age, self.sex = rng.integers(40, 85, n) * 1.0, rng.choice(["F", "M"], n)
        level = rng.normal(size=n)
        self.hazard = 0.2 * np.exp(0.03 * (self.age - 62) - 0.4 * level)
        due = 365.25 * rng.exponential(1 / self.hazard)
        steady = np.maximum(day_of(self.changes) - self.start, 0)
        death = np.ceil(np.where(due < steady, due, steady + (due - steady) / self.change))
        recovers = np.ceil(365.25 * rng.exponential(1 / self.recovery, n))
        self.died, self.end = death <= recovers, self.start + np.minimum(death, recovers)
        visits = ((np.minimum(self.end, day_of(CLOSES)) - self.start - 1) // self.gap + 1).astype(
            int
        )
        self.owner = np.repeat(np.arange(n), visits)
        number = np.arange(len(self.owner)) - np.repeat(np.cumsum(visits) - visits, visits)
        early = rng.integers(0, 7, len(number)) * (number > 0)
        self.day = self.start[self.owner] + self.gap * number - early
        self.hb = (11 + level[self.owner] + rng.normal(0, 0.6, len(number))).round(1)
        self.crp = rng.lognormal(1.5, 0.5, len(number)).round(1)

    def cohort(self, date):
        today = day_of(date)
        n, seen = np.searchsorted(self.start, today), self.day <= today
        seen &= self.owner < n
        start, over, contact = self.start[:n], self.end[:n] <= today, np.full(n, today)
        if self.last_visits:
            contact[self.owner[seen]] = self.day[seen]
        return Cohort.from_arrays(
            ids=[f"H{k:06d}" for k in range(n)],
            patient=self.owner[seen],
            times=(self.day - self.start[self.owner])[seen] / 365.25,
            markers={"Hb": self.hb[seen], "CRP": self.crp[seen]},
            follow_up=(np.where(over, self.end[:n], contact) - start) / 365.25,
            event=over & self.died[:n],
            competing={"recovery": over & ~self.died[:n]},
            patient_covariates={"age": self.age[:n], "sex": pd.Categorical(self.sex[:n])},
            start_day=start,
        )

    def table(self, date, since=None):
        """A lab extract. With `since`, its later results, and a row for each later event."""
        data = self.cohort(date)
        at, tests = data.patient, []

        def dates(years):
            days = np.rint(data.start_day[at] + years * 365.25).astype(int)
            return days.astype("datetime64[D]").astype(str)

        status = np.select([data.event, data.competed], ["died", "recovered"], "alive")
        shared = {
            "id": data.ids[at],
            "age": self.age[at],
            "sex": self.sex[at],
            "started": dates(0),
            "sampled": dates(data.times),
            "last contact": dates(data.follow_up[at]),
            "status": status[at],
        }
        for test, unit in (("Hb", "g/dL"), ("CRP", "mg/L")):
            tests.append(
                pd.DataFrame(shared).assign(test=test, result=data.markers[test], unit=unit)
            )
        table = pd.concat(tests).sort_values(["id", "sampled"], kind="stable", ignore_index=True)
        if since is None:
            return table
        later = table[(table["sampled"] > since) | (table["started"] == since)]
        others = table[(table["last contact"] > since) & ~table["id"].isin(later["id"])]
        others = others.drop_duplicates("id").assign(sampled="", test="", result=np.nan, unit="")
        return pd.concat([later, others], ignore_index=True)


def sent(table, name="extract.csv"):
    content = table.to_csv(index=False).encode()
    return [feeds.Sent(io.BytesIO(content), name, len(content))]


def open_unit(table, name="Renal", mapping=MAPPING, spec=SPEC):
    """The id of a cohort made from this table, with a published model."""
    assert feeds.found(feeds.SCHEDULER, name, sent(table), mapping, True).state == "saved"
    cohort_id = feeds.cohort_named(feeds.SCHEDULER, name)[0]
    with transaction() as db:
        extract = cohorts.current_extract(db, cohort_id)
        model = coxian_core.fit(cohorts.read_data(db, extract.id), spec)
        fit = fitting.store_model(db, extract, model, by="analyst", name="Monthly")
    publish_unchecked(fit.id)
    grant_to_all(cohort_id)
    return cohort_id
