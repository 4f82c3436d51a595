"""Simulated cohorts whose truth is known."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from coxian_core import paper
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import MOST_SIMULATED
from coxian_core.errors import InputError
from coxian_core.numerics.matrices import square_root
from coxian_core.phase_type.coxian import Coxian

# The paper gives the effects of its covariates but not their spread, so these are our own choice:
# mean, SD between patients, SD between visits, decimals.
_LABORATORY = {
    "mcv": (93.0, 5.0, 2.5, 1),
    "mchc": (32.5, 0.7, 0.7, 1),
    "ferritin": (480.0, 110.0, 90.0, 0),
    "creatinine": (680.0, 130.0, 70.0, 0),
    "urea": (20.0, 3.0, 2.5, 1),
}
_TREATMENTS = {
    "epo": {"Epoetin Beta": 0.55, "Aranesp": 0.33, "Epoetin Alfa": 0.09, "Other": 0.03},
    "iron": {"No Iron": 0.45, "Venofer": 0.42, "Iron Hydroxide": 0.13},
}
_MEAN_AGE = 54.0


@dataclass(frozen=True, eq=False)
class Truth:
    """The model that generates a cohort, in g/dL and months. The defaults are the paper's."""

    baseline: Coxian = paper.BASELINE
    alpha: tuple[float, float] = paper.ALPHA
    intercept: float = paper.INTERCEPT
    slope: float = paper.SLOPE
    covariance: np.ndarray = field(default_factory=lambda: np.array(paper.COVARIANCE))
    residual_variance: float = paper.RESIDUAL_VARIANCE
    covariate_effects: bool = True  # whether the paper's covariates move the marker
    age_effect: float = 0.0  # gamma, for each year of age
    censoring: tuple[float, float] = (6.0, 72.0)  # follow-up ends uniformly between these
    visit_gap: float = 1.1  # the mean time between results
    latest_entry: float = 0.0  # above zero, patients join uniformly up to then if still alive


@dataclass(frozen=True, eq=False)
class Simulation:
    table: pd.DataFrame  # one row a result, as `coxian simulate` writes it
    deviations: np.ndarray  # (n, 2) each patient's true b0 and b1
    level: np.ndarray  # (n,) true a
    drift: np.ndarray  # (n,) true c

    @property
    def cohort(self) -> Cohort:
        return Cohort.from_frame(
            self.table.assign(died=self.table["status"] == "died"),
            id="patient_id",
            time="month",
            markers=["haemoglobin"],
            follow_up="follow_up_months",
            event="died",
            entry="entry_month" if "entry_month" in self.table else None,
            covariates=["age", *_LABORATORY, *_TREATMENTS],
            time_unit="months",
        )


def haemodialysis(size: int = 577, seed: int = 0) -> pd.DataFrame:
    """The demo: simulated haemodialysis patients after the paper's estimates and covariates."""
    return simulate(size, seed).table


def simulate(size: int, seed: int, truth: Truth | None = None) -> Simulation:
    """Patients who run the baseline on their personal clocks, under the `deviations` link."""
    if not 1 <= size <= MOST_SIMULATED or seed < 0:
        raise InputError(f"Give a size from 1 to {MOST_SIMULATED:,} and a seed of zero or more.")
    truth, generator = truth or Truth(), np.random.default_rng(seed)
    people = _patients(size, truth, generator)
    while len(people) < size:  # those who died before they could join are never seen
        people = pd.concat([people, _patients(size, truth, generator)], ignore_index=True)
    people = people.iloc[:size]

    visits = (people["end"] - people["entry"]).to_numpy() // truth.visit_gap + 1
    patient = np.repeat(np.arange(size), visits.astype(int))
    visit = np.arange(len(patient)) - np.searchsorted(patient, patient)
    jitter = generator.uniform(-0.3, 0.3, len(patient)) * (visit > 0)
    month = (people["entry"].to_numpy()[patient] + (visit + jitter) * truth.visit_gap).round(2)
    in_time = month <= people["end"].to_numpy()[patient]
    patient, month = patient[in_time], month[in_time]
    own = {name: people[name].to_numpy()[patient] for name in people}

    covariates, effect = _covariates(own["age"], patient, generator)
    haemoglobin = (
        truth.intercept
        + own["b0"]
        + (truth.slope + own["b1"]) * month
        + effect * truth.covariate_effects
        + generator.normal(0, np.sqrt(truth.residual_variance), len(patient))
    )
    ids = [f"SIM{number:0{len(str(size))}d}" for number in range(1, size + 1)]
    table = pd.DataFrame(
        {
            "patient_id": pd.Categorical.from_codes(patient, pd.Index(ids)),
            "month": month,
            "haemoglobin": haemoglobin.round(1),
            "follow_up_months": own["end"],
            "status": pd.Categorical.from_codes(
                own["died"].astype(int), pd.Index(["alive", "died"])
            ),
            **({"entry_month": own["entry"]} if truth.latest_entry else {}),
            **covariates,
            "source": "simulated",
        }
    )
    return Simulation(
        table, people[["b0", "b1"]].to_numpy(), people["a"].to_numpy(), people["c"].to_numpy()
    )


def _patients(size: int, truth: Truth, generator: np.random.Generator) -> pd.DataFrame:
    b0, b1 = square_root(truth.covariance) @ generator.standard_normal((2, size))
    age = (10 + 69 * generator.beta(4.4, 2.5, size)).round()
    level = truth.alpha[0] * b0 + truth.age_effect * (age - _MEAN_AGE)
    drift = truth.alpha[1] * b1
    # Invert the clock. With c > 0 it has a limit, and an event beyond that never comes.
    steady = truth.baseline.sample(size, generator) * np.exp(level)
    with np.errstate(divide="ignore", invalid="ignore"):
        death = np.where(drift == 0, steady, -np.log1p(-np.minimum(drift * steady, 1)) / drift)
    entry = generator.uniform(0, truth.latest_entry, size).round(2)
    censoring = entry + generator.uniform(*truth.censoring, size)
    end = np.maximum(np.minimum(death, censoring).round(2), entry + 0.01)
    people = {"b0": b0, "b1": b1, "age": age, "a": level, "c": drift, "entry": entry}
    return pd.DataFrame({**people, "end": end.round(2), "died": death <= censoring})[death > entry]


def _covariates(
    age: np.ndarray, patient: np.ndarray, generator: np.random.Generator
) -> tuple[dict[str, np.ndarray | pd.Categorical], np.ndarray]:
    """Each covariate at each visit, and their summed effect on the marker."""
    size, rows = patient[-1] + 1, len(patient)
    columns: dict[str, np.ndarray | pd.Categorical] = {"age": age.astype(int)}
    effect = paper.COVARIATE_EFFECTS["age"] * (age - _MEAN_AGE)
    for name, (mean, between, within, decimals) in _LABORATORY.items():
        values = generator.normal(mean, between, size)[patient] + generator.normal(0, within, rows)
        values = values.clip(0.05 * mean).round(decimals)
        effect += paper.COVARIATE_EFFECTS[name] * (values - mean)
        columns[name] = values if decimals else values.astype(int)
    for name, shares in _TREATMENTS.items():
        usual = generator.choice(len(shares), size, p=list(shares.values()))[patient]
        other = generator.choice(len(shares), rows, p=list(shares.values()))
        codes = np.where(generator.random(rows) < 0.15, other, usual)
        effects = [paper.COVARIATE_EFFECTS.get(f"{name}: {level}", 0.0) for level in shares]
        effect += np.array(effects)[codes]
        columns[name] = pd.Categorical.from_codes(codes, pd.Index(list(shares)))
    return columns, effect
