"""Simulated waiting lists whose truth is known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import MOST_SIMULATED
from coxian_core.errors import InputError
from coxian_core.phase_type.coxian import Coxian
from coxian_core.transplant.parameters import shapes

CHAPTER_BASELINE = Coxian([np.exp(-2.0)])  # zeta = -2, with w = 1


@dataclass(frozen=True, eq=False)
class Truth:
    """The model that generates a list. The defaults are the chapter's, in years."""

    alpha: tuple[float, float] = (0.1, 2.0)  # the long-run level, and what one group adds to it
    beta: tuple[float, float, float, float] = (6.0, 0.5, -2.0, 0.2)
    scales: tuple[float, float, float, float] = (1.0, 1.0, 1.0, 1.0)
    gamma1: float = 0.2
    theta: float = 0.03
    kappa: float = 1.0
    residual_variance: float = 1.0
    baseline: Coxian = CHAPTER_BASELINE
    age_effect: float = 0.0  # on the log risk, for each year of age
    # The chapter gives none of the following, so they are our own choice.
    offer_rate: float = 0.0  # transplants at independent, exponential times
    share_just_in_time: float = (
        0.0  # the chapter's design: transplanted at 0.99 of their death time
    )
    study_end: tuple[float, float] = (5.0, 5.0)  # follow-up ends uniformly between these
    visit_gap: float = 0.5
    latest_entry: float = 0.0  # above zero, patients join uniformly up to then if still waiting


LIVER = Truth(  # log bilirubin in mg/dL, and months; plausible, but taken from no real list
    alpha=(-0.9, 0.35),
    beta=(0.95, -0.005, -1.25, 0.008),
    scales=(2.3, -0.03, 1.1, 0.025),
    gamma1=0.55,
    kappa=6.0,
    residual_variance=0.06,
    baseline=Coxian([0.002, 0.013], [0.25]),
    age_effect=0.03,
    offer_rate=0.016,
    study_end=(12.0, 60.0),
    visit_gap=3.0,
)
_MEAN_AGE = 53.0


def simulate(size: int, seed: int, truth: Truth) -> pd.DataFrame:
    """One row a result. Nobody dies after a transplant, as in the chapter."""
    if not 1 <= size <= MOST_SIMULATED or seed < 0:
        raise InputError(f"Give a size from 1 to {MOST_SIMULATED:,} and a seed of zero or more.")
    generator = np.random.default_rng(seed)
    people = _patients(size, truth, generator)
    while len(people) < size:  # those who left the list before they could join are never seen
        people = pd.concat([people, _patients(size, truth, generator)], ignore_index=True)
    people = people.iloc[:size].reset_index(drop=True)

    visits = (people["follow_up"] - people["entry"]) // truth.visit_gap + 1
    rows = people.loc[people.index.repeat(visits.astype(int))].reset_index(names="id")
    visit = rows.groupby("id").cumcount()
    jitter = generator.uniform(-0.3, 0.3, len(rows)) * (visit > 0)
    rows["time"] = rows["entry"] + (visit + jitter) * truth.visit_gap
    rows = rows[rows["time"] <= rows["follow_up"]]

    start, decay, jump, growth = (truth.beta[j] + truth.scales[j] * rows[f"r{j}"] for j in range(4))
    long_run, since = (
        truth.alpha[0] + truth.alpha[1] * rows["group"],
        rows["time"] - rows["transplant"],
    )
    marker = long_run + (start - long_run) * np.exp(-decay * rows["time"])
    marker += (jump * np.exp(growth * since)).where(since >= 0, 0.0)
    marker += generator.normal(0, truth.residual_variance**0.5, len(rows))
    kept = ["id", "time", "follow_up", "died", "entry", "transplant", "group", "age"]
    return rows[kept].assign(marker=marker).reset_index(drop=True)


def simulated_cohort(size: int, seed: int, truth: Truth) -> Cohort:
    """With the marker `marker` and the covariates `group` ("0" or "1") and `age`."""
    return Cohort.from_frame(
        simulate(size, seed, truth).astype({"group": "str"}),
        id="id",
        time="time",
        markers=["marker"],
        follow_up="follow_up",
        event="died",
        entry="entry",
        transplant_time="transplant",
        covariates=["group", "age"],
    )


def liver_waiting_list(size: int = 500, seed: int = 0) -> pd.DataFrame:
    """The second demo: simulated patients waiting for a liver, with bilirubin in mg/dL."""
    rows = simulate(size, seed, LIVER)
    patient, generator = rows["id"].to_numpy(), np.random.default_rng([seed, 1])
    ids = pd.Index([f"LIV{number:0{len(str(size))}d}" for number in range(1, size + 1)])

    def category(codes: np.ndarray | pd.Series, *levels: str) -> pd.Categorical:
        return pd.Categorical.from_codes(np.asarray(codes, int), pd.Index(levels))

    return pd.DataFrame(
        {
            "patient_id": pd.Categorical.from_codes(patient, ids),
            "month": rows["time"].round(2),
            "bilirubin": np.exp(rows["marker"]).round(2).clip(0.01),
            "follow_up_months": rows["follow_up"].round(2).clip(0.01),
            "status": category(rows["died"], "alive", "died"),
            "transplant_month": rows["transplant"].round(2).clip(0.01),
            "age": rows["age"].astype(int),
            "sex": category((generator.random(size) < 0.72)[patient], "female", "male"),
            "diagnosis": category(rows["group"], "viral", "cholestatic"),
            "source": "simulated",
        }
    )


def _patients(size: int, truth: Truth, generator: np.random.Generator) -> pd.DataFrame:
    shape = np.c_[shapes({"gamma1": truth.gamma1, "theta": truth.theta})]
    effects = generator.gamma(shape, 1 / shape, (4, size))
    frailty = truth.gamma1 * effects[0] + (1 - truth.gamma1) * effects[1]
    age = (18 + 56 * generator.beta(5, 3, size)).round()
    speed = frailty**truth.kappa * np.exp(truth.age_effect * (age - _MEAN_AGE))
    death = truth.baseline.sample(size, generator) / speed
    with np.errstate(divide="ignore"):
        offer = generator.standard_exponential(size) / truth.offer_rate
    offer = np.where(generator.random(size) < truth.share_just_in_time, 0.99 * death, offer)
    entry = generator.uniform(0, truth.latest_entry, size)
    end = entry + generator.uniform(*truth.study_end, size)
    transplanted, died = offer < np.minimum(death, end), death < np.minimum(offer, end)
    people = pd.DataFrame(
        {
            **{f"r{j}": np.log(effects[j]) for j in range(4)},
            "group": (generator.random(size) < 0.4).astype(int),
            "age": age,
            "entry": entry,
            "follow_up": np.where(died, death, end),
            "died": died,
            "transplant": np.where(transplanted, offer, np.nan),
        }
    )
    return people[np.minimum(death, offer) > entry]
