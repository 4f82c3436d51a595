"""A small fitted cohort with awkward patients, and a forecast by brute force to hold it to."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.linalg import eig

import coxian_core
from coxian_app.service.fits import store_model
from coxian_app.store import cohorts, fits
from coxian_app.store.database import transaction
from support import installations

SPEC = coxian_core.ModelSpec(("hb",), risk_covariates=("sex",), phases=2, method="two-stage")
MAPPING = replace(
    installations.SMALL_MAPPING, transplant_time="transplant", marker_units={"hb": "g/dL"}
)
MARKUP = "<b>=1+1 &amp; %{x}"
# id: (years of the results, their values, follow-up, died, sex, transplant)
AWKWARD = {
    "steady": ([0, 0.5, 1, 1.5], [11.2, 11.6, 10.9, 11.4], 1.6, 0, "F", np.nan),
    "falling": ([0, 0.5, 1, 1.5], [10.5, 9.9, 9.4, 8.6], 1.5, 0, "M", np.nan),
    "single": ([0], [11.0], 0.1, 0, "F", np.nan),
    "dead": ([0, 1, 2], [10.0, 9.5, 9.0], 2.5, 1, "M", np.nan),
    "grafted": ([0, 1], [10.0, 9.5], 3.0, 0, "M", 1.2),
    "stale": ([0, 0.5], [11.0, 45.0], 4.6, 0, "F", np.nan),
    "other": ([0, 1], [11.0, 11.0], 1.1, 0, "X", np.nan),
    MARKUP: ([0, 1], [12.0, 12.5], 1.1, 0, "F", np.nan),
}


def frame():
    """Next month's extract: patients whom the model has not seen, then those whom it has."""
    columns = ("years", "hb", "follow_up", "died", "sex", "transplant")
    rows = [
        pd.DataFrame({"id": k, **dict(zip(columns, v, strict=True))}) for k, v in AWKWARD.items()
    ]
    return pd.concat([*rows, installations.small_frame(150)], ignore_index=True)


def cohort_of(table, time_unit="years"):
    return installations.cohort_of(table, transplant_time="transplant", time_unit=time_unit)


@cache
def model():
    return coxian_core.fit(installations.small_cohort(150), SPEC)


def publish(cohort_id, fitted):
    with transaction() as db:
        fit = store_model(db, cohorts.current_extract(db, cohort_id), fitted, by="analyst")
        return fits.publish(db, fit, by="analyst").fit_id


def add_extract(cohort_id, data, **mapping):
    with transaction() as db:
        described = MAPPING.to_dict() | {"time_unit": data.time_unit} | mapping
        cohorts.add_extract(db, cohort_id, data, by="analyst", mapping=described, report={})


def add_unit(name="Test unit"):
    """A cohort with a published model and a later extract, `frame()`. Gives its id."""
    fitted_to = installations.small_cohort(150)
    cohort_id = installations.add_cohort(fitted_to, name, mapping=MAPPING.to_dict())
    publish(cohort_id, model())
    add_extract(cohort_id, cohort_of(frame()))
    return cohort_id


def brute_force(times, values, sex, at, horizon):
    """Survival and the multiplier, from model.json's numbers and a fine grid over (b0, b1)."""
    stored = model().to_dict()
    marker, survival = stored["markers"][0], stored["survival"]
    known = np.asarray(times) <= at
    t, y = np.asarray(times, float)[known], np.asarray(values)[known]
    prior = np.array(marker["covariance"])
    axes = np.sqrt(np.diag(prior))[:, None] * np.linspace(-8, 8, 400)
    b = np.reshape(np.meshgrid(*axes), (2, -1))
    fixed = marker["fixed_effects"]
    residuals = y - fixed["intercept"] - fixed["time"] * t - b[0, :, None] - b[1, :, None] * t
    misfit = (residuals**2).sum(1) / marker["residual_variance"]
    misfit += (b * np.linalg.solve(prior, b)).sum(0)
    weight = np.exp((misfit.min() - misfit) / 2)
    [coding], [gamma] = stored["design"]["risk_covariates"], survival["gamma"].values()
    a = survival["alpha"][0] * b[0] + gamma * ((sex == coding["levels"][1]) - coding["centres"][0])
    c = survival["alpha"][1] * b[1]
    onward = np.append(survival["progression_rates"], 0)
    roots, vectors = eig(np.diag(-onward - survival["exit_rates"]) + np.diag(onward[:-1], 1))
    shares = (vectors[0] * np.linalg.inv(vectors).sum(1)).real

    def alive(time):
        clock = np.exp(-a) * -np.expm1(-c * time) / c
        return weight @ np.exp(np.outer(clock, roots.real)) @ shares

    return alive(at + horizon) / alive(at), np.exp(-np.average(a + c * at, weights=weight))


def expected(patient_id, horizon, at=None, extra=()):
    """`brute_force` for one of AWKWARD, today or `at`, with any `extra` (time, value) results."""
    times, values, today, _, sex, _ = AWKWARD[patient_id]
    times, values = [*times, *(t for t, _ in extra)], [*values, *(v for _, v in extra)]
    return brute_force(times, values, sex, max(today, *times) if at is None else at, horizon)
