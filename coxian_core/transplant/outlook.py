"""What the transplant model says of one patient, beyond survival without a transplant."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainc, gammaincinv, ndtri

from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import usable_results
from coxian_core.errors import InputError
from coxian_core.forecasting import forecast, known_by
from coxian_core.model import MarkerPath
from coxian_core.transplant import frailty_nodes as k
from coxian_core.transplant.incidence import competing
from coxian_core.transplant.integration import DENSE, PORTRAIT, Records
from coxian_core.transplant.model import TransplantModel

DRAWS = 2000
LEVELS = (0.5, 0.025, 0.975)
STEPS = 48  # in time, over which the chance of dying before a transplant is summed
# Evenly spread points in the unit cube (Kronecker's sequence), so that no seed enters a path.
_EVEN = (np.arange(DRAWS) + 0.5) * np.c_[[1 / DRAWS, 0.7548776662466927, 0.5698402909980532]] % 1


class Frailty(NamedTuple):
    """b has mean 1 at listing. Its median and 95% interval, given results and survival so far."""

    median: float
    lower: float
    upper: float
    riskier_than: float  # the share of newly listed patients whose frailty means a lower risk


class Waiting(NamedTuple):
    """The chance of each fate within each horizon. The first three add to 1. All (T,)."""

    died: np.ndarray  # before a transplant
    transplanted: np.ndarray
    waiting: np.ndarray
    died_lower: np.ndarray  # 95%, from the band of survival without a transplant
    died_upper: np.ndarray


def frailty(model: TransplantModel, patient: Cohort, at: float) -> Frailty:
    """For a cohort of one, alive at `at`."""
    patient, today = known_by(model, patient, at)
    nodes = model.nodes(model.prepare(patient), today, PORTRAIT)[:, 0]
    median, lower, upper = np.exp(np.quantile(nodes[k.LOG_FRAILTY, _drawn(nodes)], LEVELS)).tolist()
    shape = 1 / model.symbols["theta"]
    below = float(gammainc(shape, shape * median))
    return Frailty(median, lower, upper, below if model.symbols["kappa"] >= 0 else 1 - below)


def frailty_quantile(model: TransplantModel, shares: np.ndarray) -> np.ndarray:
    """Of b among newly listed patients."""
    theta = model.symbols["theta"]
    return gammaincinv(1 / theta, shares) * theta


def marker_path(
    model: TransplantModel, patient: Cohort, times: np.ndarray, transplant: float | None = None
) -> MarkerPath:
    """The median and 95% interval of a patient's underlying course, from all of their results.

    With `transplant` the course jumps then, and is NaN once the cohort's results no longer reach.
    The population's course is the average patient's without one. Covariates that change are held
    at their latest value by each time.
    """
    reach, parameters = model.transplants.followed_for, model.parameters
    patient, values = usable_results(patient, model.spec), parameters.values
    records = Records.of(patient, model.spec, model.design, model.layout.after)
    rule, placing = DENSE.after if records.after[0] else PORTRAIT, records.unplaced(parameters)
    nodes = records.nodes(parameters, model.baseline.table, np.zeros(1), rule, placing)[:, 0]
    nodes = nodes[:, _drawn(nodes)]
    effects = nodes[: k.R4 + 1]
    if records.after[0]:
        effects[k.R3] += np.sqrt(nodes[k.R3_VARIANCE].clip(0)) * ndtri(_EVEN[1])
    else:
        shapes = values[k.SHAPE + 2 : k.SHAPE + 4, None]
        effects[k.R3 :] = np.log(gammaincinv(shapes, _EVEN[1:]) / shapes)
    start, decay, jump, growth = (values[:4, None] + values[4:8, None] * effects)[:, :, None]

    def approach(level: np.ndarray, start: np.ndarray, decay: np.ndarray) -> np.ndarray:
        return level + (start - level) * np.exp((-decay * times).clip(max=k.STEEPEST))

    latest = (np.searchsorted(patient.times, times, side="right") - 1).clip(0)
    courses = approach(parameters.alpha @ records.x[:, latest], start, decay)
    if transplant is not None:
        if reach is None:
            raise InputError("The model has no results after a transplant, so it gives no path.")
        since = times - transplant
        courses += (since >= 0) * jump * np.exp((growth * since).clip(max=k.STEEPEST))
        courses[:, since > reach] = np.nan
    level = parameters.alpha @ np.append(1.0, model.design.average)
    path = np.vstack([np.quantile(courses, LEVELS, axis=0), approach(level, *values[:2])])
    return MarkerPath(*(np.exp(path.clip(max=700)) if model.spec.log_markers else path))


def waiting(
    model: TransplantModel, patient: Cohort, at: float, horizons: ArrayLike, offer_rate: float
) -> Waiting:
    """For a cohort of one, waiting at `at`, if transplants come at this constant rate.

    P(death first, by h) = integral to h of exp(-rate u) dF(u), F being the risk without one.
    """
    if not 0 <= offer_rate < np.inf:
        raise InputError("The rate of offers must be a number of zero or more.")
    ends = np.array(horizons, dtype=float, ndmin=1)
    grid = np.union1d(ends, ends.max() * np.linspace(0, 1, STEPS + 1) ** 2)
    ahead, place = forecast(model, patient, at, grid), np.searchsorted(grid, ends)
    survival = np.concatenate([ahead.survival, ahead.upper, ahead.lower])
    risks = -np.log(survival.clip(1e-300))
    died, transplanted = (part[:, place] for part in competing(risks, offer_rate * grid))
    return Waiting(died[0], transplanted[0], 1 - died[0] - transplanted[0], died[1], died[2])


def _drawn(nodes: np.ndarray) -> np.ndarray:
    """Positions of DRAWS nodes, each taken in proportion to its weight."""
    return np.searchsorted(nodes[k.WEIGHT].cumsum(), _EVEN[0]).clip(max=nodes.shape[1] - 1)
