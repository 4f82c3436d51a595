"""Whether risks are the right size: in groups, as an intercept and a slope, and as a curve."""

import numpy as np
from scipy.special import expit, logit

from coxian_core.validation.metrics import FEWEST_IN_GROUP, wilson
from coxian_core.validation.outcomes import Outcomes
from coxian_core.validation.result import Group

PREFERRED_GROUP = 50
MOST_GROUPS = 10
CURVE_POINTS = 25
CURVE_ENDS = (0.02, 0.98)  # quantiles of the forecasts; beyond them a curve rests on few patients
# Harrell's places for the knots of a restricted cubic spline, by the events that they need.
KNOTS = {100: (0.05, 0.35, 0.65, 0.95), 10: (0.1, 0.5, 0.9)}
SUREST = 1e-6  # a forecast of 0 or 1 has no log odds


def in_groups(outcomes: Outcomes, risk: np.ndarray) -> list[Group]:
    """Forecast and observed risk in equal groups, from the lowest forecasts to the highest.

    A group has no observed risk if its follow-up ends, in a censoring, before the horizon.
    """
    size = len(outcomes)
    count = min(max(size // PREFERRED_GROUP, 3), size // FEWEST_IN_GROUP, MOST_GROUPS)
    groups: list[Group] = []
    for members in np.array_split(np.argsort(risk, kind="stable"), max(count, 1)):
        own = outcomes.take(members)
        weights, observed = own.weights()[0], None
        if np.isclose(weights.sum(), len(own), rtol=1e-9):
            observed = wilson(min(own.risk, 1.0), weights.sum() ** 2 / (weights**2).sum())
        predicted = float(risk[members].mean())
        groups.append({"patients": len(own), "predicted": predicted, "observed": observed})
    return groups


class Calibration:
    """Weighted logistic regressions of the outcome on the log odds of the forecast."""

    def __init__(self, outcomes: Outcomes, risk: np.ndarray) -> None:
        odds, ones = logit(risk.clip(SUREST, 1 - SUREST)), np.ones((len(risk), 1))
        self._intercept = _Logistic(outcomes, ones, odds)
        self._slope = _Logistic(outcomes, np.column_stack([ones, odds]))

        rarer = min(outcomes.died.sum(), (outcomes.survived | outcomes.competed).sum())
        places = next((places for fewest, places in KNOTS.items() if rarer >= fewest), ())
        knots = np.unique(np.quantile(odds, places))
        low, high = np.quantile(odds, CURVE_ENDS)
        grid = np.linspace(low, high, CURVE_POINTS if places else 0)
        self.predicted, self._grid = expit(grid), _spline(grid, knots)
        self._curve = _Logistic(outcomes, _spline(odds, knots))

    def intercept(self, weights: np.ndarray) -> np.ndarray:
        """(B,) with the slope held at 1. Above 0, risks were too low."""
        return self._intercept.under(weights)[:, 0]

    def slope(self, weights: np.ndarray) -> np.ndarray:
        """(B,). Below 1, risks were too extreme."""
        return self._slope.under(weights)[:, 1]

    def curve(self, weights: np.ndarray) -> np.ndarray:
        """(B, points) the observed risk at each of `predicted`."""
        return expit(self._curve.under(weights) @ self._grid.T)


class _Logistic:
    """Fitted once. A resample takes one Newton step from there, so it costs a single product.

    The coefficients are NaN where they have no finite estimate.
    """

    def __init__(self, outcomes: Outcomes, x: np.ndarray, offset: np.ndarray | float = 0.0) -> None:
        weights, died = outcomes.weights()[0], outcomes.died
        self._estimates, self._influence = np.full(x.shape[1], np.nan), np.zeros(x.shape)

        def loss(estimates: np.ndarray) -> float:
            odds = x @ estimates + offset
            return weights @ np.logaddexp(0, np.where(died, -odds, odds))

        estimates = np.zeros(x.shape[1])
        for _ in range(30):
            fitted = expit(x @ estimates + offset)
            information = (x.T * (weights * fitted * (1 - fitted))) @ x
            if np.linalg.cond(information) > 1e12:
                return
            influence = (x * (died - fitted)[:, None]) @ np.linalg.inv(information)
            step, before = weights @ influence, loss(estimates)
            if np.abs(step).max() < 1e-7:
                self._estimates, self._influence = estimates, influence
                return
            while loss(estimates + step) > before * (1 + 1e-12):
                step /= 2
            estimates = estimates + step

    def under(self, weights: np.ndarray) -> np.ndarray:
        """(B, p)"""
        return self._estimates + weights @ self._influence


def _spline(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A constant, x, and a term for each knot but the last two. It is straight beyond the knots."""
    cubes = (x[:, None] - knots).clip(0) ** 3
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1:] - knots[:-1])
    return np.column_stack([np.ones(len(x)), x, bends[:, :-1] - bends[:, -1:]])
