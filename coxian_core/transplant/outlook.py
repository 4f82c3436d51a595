"""What the transplant model says of one patient, beyond survival without a transplant."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainc, gammaincinv

from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import usable_results
from coxian_core.errors import InputError
from coxian_core.forecasting import forecast, known_by
from coxian_core.incidence import shared_out
from coxian_core.model import MarkerPath
from coxian_core.transplant import frailty_nodes as k
from coxian_core.transplant.integration import PORTRAIT
from coxian_core.transplant.model import TransplantModel
from coxian_core.transplant.paths import LEVELS, drawn

STEPS = 48  # in time, over which the chance of dying before a transplant is summed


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
    nodes = model.nodes(model.prepare(*known_by(model, patient, at)), PORTRAIT)[:, 0]
    median, lower, upper = np.exp(np.quantile(nodes[k.LOG_FRAILTY, drawn(nodes)], LEVELS)).tolist()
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
    known, origin = usable_results(patient, model.spec).since(model.origin), model.origin
    when = None if transplant is None else transplant - origin
    return model.path_from_origin(known, times - origin, when)


def waiting(
    model: TransplantModel, patient: Cohort, at: float, horizons: ArrayLike, offer_rate: float
) -> Waiting:
    """For a cohort of one, waiting at `at`, if transplants come at this constant rate.

    P(death first, by h) = integral to h of exp(-rate u) dF(u), F being the risk without one.
    """
    if not 0 <= offer_rate < np.inf:
        raise InputError("The rate of offers must be a number of zero or more.")
    ends = np.array(horizons, dtype=float, ndmin=1)
    grid = np.union1d(ends, ends.max(initial=0.0) * np.linspace(0, 1, STEPS + 1) ** 2)
    ahead, place = forecast(model, patient, at, grid), np.searchsorted(grid, ends)
    survival = np.concatenate([ahead.survival, ahead.upper, ahead.lower])
    hazards = np.array(np.broadcast_arrays(-np.log(survival.clip(1e-300)), offer_rate * grid))
    gone, previous = -np.expm1(-hazards.sum(axis=0)), np.arange(-1, len(grid) - 1).clip(0)
    died, transplanted = shared_out(hazards, gone, previous)[..., place]
    return Waiting(died[0], transplanted[0], 1 - died[0] - transplanted[0], died[1], died[2])
