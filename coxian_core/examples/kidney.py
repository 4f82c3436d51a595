"""A simulated kidney transplant clinic, in which some grafts collapse after years of calm.

No fitted method has this form, so the cohort favours none of them. The sizes of the effects are
our own choice, and are not estimates from any patients.
"""

from __future__ import annotations

from datetime import date

import numpy as np
import pandas as pd
from scipy.special import expit

from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import DAYS_IN, MOST_SIMULATED
from coxian_core.errors import InputError

EXTRACTED = date(2025, 12, 31)
MARKERS = ("egfr", "haemoglobin", "proteinuria")  # mL/min/1.73 m², g/dL, and 0 or 1
COVARIATES = ("age", "sex", "donor")
FUNCTIONING, FAILED, DIED = STATUSES = ("functioning", "graft failure", "died")

_YEAR = DAYS_IN["years"]
_STEP = 30  # days; hazards are constant within a step, which holds at most one visit
_LONGEST = 15 * 365  # days from the clinic's first transplant to the extract
_WANDER = 0.05  # SD of the slow changes in log eGFR, which last about a year


def kidney_clinic(size: int = 400, seed: int = 0, extracted: date = EXTRACTED) -> pd.DataFrame:
    """One row a visit, with dates up to `extracted`. Another date only shifts them all."""
    if not 1 <= size <= MOST_SIMULATED or seed < 0:
        raise InputError(f"Give a size from 1 to {MOST_SIMULATED:,} and a seed of zero or more.")
    generator = np.random.default_rng(seed)
    people = _patients(size, generator)
    visits, last_day, status = _follow(people, generator)
    own = visits["patient"].to_numpy()
    grafted = np.datetime64(extracted, "D") - people["days_ago"].to_numpy()
    ids = [f"KTX{number:0{len(str(size))}d}" for number in range(1, size + 1)]
    return pd.DataFrame(
        {
            "patient_id": pd.Categorical.from_codes(own, pd.Index(ids)),
            "result_date": grafted[own] + visits["day"].to_numpy(),
            **{name: visits[name].to_numpy() for name in MARKERS},
            "graft_date": grafted[own],
            "follow_up_date": (grafted + last_day)[own],
            "status": pd.Categorical.from_codes(status[own], pd.Index(STATUSES)),
            "age": people["age"].to_numpy()[own],
            "sex": np.where(people["male"], "male", "female")[own],
            "donor": np.where(people["living"], "living", "deceased")[own],
            "source": "simulated",
        }
    )


def kidney_cohort(size: int = 400, seed: int = 0) -> Cohort:
    """The clinic in years since the graft. Its failure is the event, and death competes."""
    table = kidney_clinic(size, seed)
    year = pd.Timedelta(days=_YEAR)
    return Cohort.from_frame(
        table.assign(
            years=(table["result_date"] - table["graft_date"]) / year,
            follow_up=(table["follow_up_date"] - table["graft_date"]) / year,
            failed=table["status"] == FAILED,
            death=table["status"] == DIED,
        ),
        id="patient_id",
        time="years",
        markers=MARKERS,
        follow_up="follow_up",
        event="failed",
        competing=["death"],
        covariates=COVARIATES,
    )


def _patients(size: int, generator: np.random.Generator) -> pd.DataFrame:
    age = (18 + 60 * generator.beta(3.0, 2.5, size)).round().astype(int)
    living = generator.random(size) < 0.35
    level = np.log(52) + 0.12 * living - 0.004 * (age - 50) + generator.normal(0, 0.2, size)
    stops = generator.random(size) < 0.25  # treatment halts some collapses
    return pd.DataFrame(
        {
            "days_ago": generator.integers(2 * _STEP, _LONGEST, size),
            "age": age,
            "male": generator.random(size) < 0.6,
            "living": living,
            "level": level,  # of log eGFR
            "slope": generator.normal(-0.012, 0.02, size),  # a year
            "onset": 1 + generator.exponential(np.where(living, 22.0, 14.0)),  # years
            "fall": generator.lognormal(np.log(0.6), 0.4, size),  # of log eGFR, a year
            "lasts": np.where(stops, generator.uniform(0.4, 1.0, size), np.inf),
            "leak": generator.normal(-2.6, 0.9, size),  # log odds of proteinuria
            "blood": generator.normal(0, 0.9, size),  # haemoglobin above the usual
        }
    )


def _follow(
    people: pd.DataFrame, generator: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Every visit, and each patient's last day and position in STATUSES."""
    size, own = len(people), {name: people[name].to_numpy() for name in people}
    last_day, status = own["days_ago"].copy(), np.zeros(size, int)
    wander, due = generator.normal(0, _WANDER, size), np.zeros(size, int)
    memory, visits = np.exp(-_STEP / _YEAR), []
    for step, first_day in enumerate(range(0, _LONGEST, _STEP)):
        years = first_day / _YEAR
        wander = memory * wander + generator.normal(0, _WANDER * np.sqrt(1 - memory**2), size)
        since = years - own["onset"]
        lost = own["fall"] * since.clip(0, own["lasts"])
        egfr = np.exp(own["level"] + own["slope"] * years + wander - lost).clip(4)

        failure = 0.004 + 1.5 * (12 / egfr) ** 4
        death = 0.016 * np.exp(0.06 * (own["age"] + years - 50)) * np.sqrt(52 / egfr)
        ends = first_day + np.ceil(generator.exponential(_YEAR / (failure + death))).astype(int)
        ended = (status == 0) & (ends <= np.minimum(first_day + _STEP, last_day))
        cause = np.where(generator.random(size) < failure / (failure + death), 1, 2)
        last_day, status = np.where(ended, ends, last_day), np.where(ended, cause, status)

        day = first_day + generator.integers(0, _STEP // 2, size) * (step > 0)
        seen = (due == step) & (day < last_day)
        measured = (egfr * generator.lognormal(0, 0.07, size)).round()
        blood = 12.4 + 0.8 * own["male"] + own["blood"] + 1.7 * np.log(egfr / 52)
        leaking = (since > -0.3) & (since < own["lasts"])  # protein shows before eGFR falls
        results = {
            "patient": np.arange(size),
            "day": day,
            "egfr": measured.astype(int),
            "haemoglobin": generator.normal(blood, 0.6).round(1),
            "proteinuria": (generator.random(size) < expit(own["leak"] + 3 * leaking)).astype(int),
        }
        visits.append(pd.DataFrame({name: values[seen] for name, values in results.items()}))
        # Monthly at first and when the graft is poor, and otherwise about every three months.
        gap = np.where((step < 3) | (measured < 30), 1, generator.integers(2, 5, size))
        due = np.where(due == step, step + gap, due)
    return pd.concat(visits).sort_values(["patient", "day"]), last_day, status
