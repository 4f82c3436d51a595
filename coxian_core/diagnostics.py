"""Checks of a model against a cohort, which is given as `eligibility.eligible` leaves it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from coxian_core.data.cohort import Cohort, even_sample
from coxian_core.data.empirical import Empirical, kaplan_meier
from coxian_core.forecasting import forecast
from coxian_core.model import FittedModel

MOST_FORECAST = 500  # patients of a risk group; a larger one's mean is taken over an even sample
FEWEST_IN_GROUP = 10


@dataclass(frozen=True, eq=False)
class RiskGroup:
    patients: int
    events: int
    observed: Empirical  # in time since the forecast
    times: np.ndarray
    fitted: np.ndarray  # the mean of the patients' forecasts


def normal_plot(values: np.ndarray, most: int = 400) -> tuple[np.ndarray, np.ndarray]:
    """Normal quantiles and the ordered values. Thinning keeps the tails, which matter most."""
    size = len(values)
    scores = ndtri((np.arange(size) + 0.5) / size)
    kept = np.arange(size)
    if size > most:
        kept = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], most)))
    return scores[kept], np.sort(values)[kept]


def cox_snell(model: FittedModel, cohort: Cohort) -> Empirical:
    """The curves of the residuals H_i(t_i) - H_i(entry). A right model makes them Exp(1)."""
    return kaplan_meier(model.accrued_hazard(cohort).clip(1e-300), cohort.event)


def risk_groups(model: FittedModel, cohort: Cohort, landmark: float | None) -> list[RiskGroup]:
    """Thirds of those at risk at the landmark, lowest rates first, or none if they are too few.

    Without a landmark, each patient's is their first result. Only results up to it are used:
    a steep trend takes long survival to show, so later results would give away the outcome.
    """
    at = cohort.joins if landmark is None else np.full(len(cohort), landmark)
    at_risk = cohort.at_risk(at)
    if at_risk.sum() < 3 * FEWEST_IN_GROUP:
        return []
    known, at = cohort.up_to(at).take(at_risk), at[at_risk]
    left = known.follow_up - at
    level, drift = model.central_clocks(model.prepare(known, at))
    order = np.argsort(-level - drift * (at - model.origin + np.median(left) / 2), kind="stable")
    groups = []
    for members in np.array_split(order, 3):
        some = members[even_sample(len(members), MOST_FORECAST)]
        times = np.linspace(0, np.quantile(left[members], 0.95), 21)
        ahead = forecast(model, known.take(some), at[some], times, band=False)
        # Kaplan-Meier treats a competing event as censoring, so the mean curve must too.
        lost = np.diff(ahead.risk.mean(axis=0), prepend=0.0)
        fitted = np.cumprod(
            1 - lost / np.append(1.0, ahead.survival.mean(axis=0)[:-1]).clip(1e-300)
        )
        observed = kaplan_meier(left[members], known.event[members])
        events = int(known.event[members].sum())
        groups.append(RiskGroup(len(members), events, observed, times, fitted))
    return groups
