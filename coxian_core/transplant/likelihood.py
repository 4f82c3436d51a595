"""The transplant model's likelihood in the optimiser's terms."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import ModelSpec
from coxian_core.numerics.optimiser import Objective, minimise, to_rates, to_roots
from coxian_core.orders import canonical
from coxian_core.phase_type.coxian import Coxian, Table
from coxian_core.phase_type.likelihood import FASTEST
from coxian_core.phase_type.table import FINENESS, LOWEST, OCTAVES, rate_gradient, tabulate
from coxian_core.transplant import frailty_nodes as k
from coxian_core.transplant.integration import (
    CHECK,
    FINE,
    IS_AWKWARD,
    MOVES,
    ROUGH,
    SCAN,
    Records,
    Rules,
)
from coxian_core.transplant.parameters import FREED_THETA, Layout, Parameters, rough_moments, shapes

# In the freed model, of the frailty for each of r1 and r2. Here an effect's gamma is exponential.
LEAST_SHARE = FREED_THETA
DISCORD = 0.03  # between two rules on one patient, beyond which neither is trusted
TINY_STEP = 1e-30
RIPPLE = 0.05  # a change in log-likelihood below this may be no more than quadrature error


@dataclass(frozen=True, eq=False)
class Units:
    """A cohort's own sizes. Dividing by them frees a point of the units of time and marker."""

    time: float  # the mean follow-up
    centre: float  # of the marker
    spread: float
    x: np.ndarray  # the spread of each term of x and of w
    w: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, records: Records) -> Units:
        marker, time = records.results[:, k.MARKER], cohort.follow_up.mean()
        x, w = records.x[1:].std(axis=1), records.w.std(axis=1)
        return cls(float(time), float(marker.mean()), float(marker.std()), x, w)


@dataclass(frozen=True, eq=False)
class Summit:
    """A local maximum."""

    point: np.ndarray
    log_likelihood: float  # with survival times in `Units.time`
    placing: np.ndarray


class TransplantProblem:
    """A point holds the roots of the rates, then a scaled number for each own estimate.

    In the freed model the numbers for beta_j and s_j are about the mean and the signed spread of
    beta_j + s_j r_j, so changing gamma1 or the sign of a scale leaves the marker's fit alone.
    Its long-run level is the tangent of an angle whose cosine multiplies the rate. Straight paths,
    where the level is infinite and the rate zero, are then an ordinary point and not a ridge.
    """

    def __init__(self, cohort: Cohort, spec: ModelSpec, layout: Layout, units: Units) -> None:
        self.cohort, self.layout, self.units = cohort, layout, units
        self.events, self.size = int(cohort.event.sum()), len(layout.names)
        records = Records.of(cohort, spec, layout.design, layout.after)
        at_risk = cohort.follow_up > cohort.entry
        late = np.flatnonzero(at_risk & (cohort.entry > 0))
        self.records = replace(
            records,
            ranges=np.vstack([records.ranges, np.zeros((len(late), 2), np.int64)]),
            w=np.hstack([records.w, records.w[:, late]]),
        )
        self.outcomes = np.column_stack(
            [
                np.append(cohort.follow_up * at_risk, cohort.entry[late]) / units.time,
                np.append(cohort.event, np.zeros(len(late))),
                np.repeat([1.0, -1.0], [len(cohort), len(late)]),
            ]
        )

    def split(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return point[: -self.size], point[-self.size :]

    def baseline(self, point: np.ndarray) -> Coxian:
        """In the optimiser's unit of time."""
        return Coxian.from_rates(to_rates(self.split(point)[0]))

    def with_rates(self, point: np.ndarray, rates: np.ndarray) -> np.ndarray:
        return np.append(to_roots(rates).clip(max=FASTEST - 1e-3), self.split(point)[1])

    def natural(self, point: np.ndarray) -> np.ndarray:
        """The estimates of a `TransplantModel`."""
        roots, own = self.split(point)
        return np.append(to_rates(roots) / self.units.time, self._own(own[:, None]))

    def point(self, estimates: np.ndarray) -> np.ndarray:
        """The inverse of `natural`, but a step inside gamma1's limits, where it has no slope."""
        layout, units, (rates, own) = self.layout, self.units, self.split(estimates)
        alpha, named, effects = layout.split(own)
        named = layout.completed(named)
        share = np.clip((named["gamma1"] - LEAST_SHARE) / (1 - 2 * LEAST_SHARE), 0.005, 0.995)
        free = {
            "gamma1": np.arcsin(2 * share - 1) if layout.freed else np.log(shapes(named)[0]),
            "theta": np.log(shapes(named)[1]),
            "kappa": named["kappa"] * FREED_THETA**0.5,
            "residual_variance": np.log(named["residual_variance"] / units.spread**2) / 2,
        }
        angle = np.arctan((alpha[0] - units.centre) / (2 * units.spread))
        tilt = np.cos(angle) if layout.freed else 1.0
        for j, (origin, unit, mean, spread) in enumerate(self._frames(named, tilt), 1):
            free[f"beta{j}"] = (named[f"beta{j}"] + named[f"scale{j}"] * mean - origin) / unit
            free[f"scale{j}"] = named[f"scale{j}"] * spread / unit
        level = [angle, *(alpha[1:] * tilt * units.x / units.spread)]
        return np.append(to_roots(rates * units.time), layout.join(level, free, effects * units.w))

    def unplaced(self, point: np.ndarray) -> np.ndarray:
        return self.records.unplaced(self.layout.parameters(self.split(self.natural(point))[1]))

    def evaluate(
        self, point: np.ndarray, rules: Rules, placing: np.ndarray, moves: int = MOVES
    ) -> tuple[float, np.ndarray, Callable[[], np.ndarray]]:
        """The negative log-likelihood, its gradient, and a guess at its inverse Hessian on demand.

        `placing` is moved in place.
        """
        (roots, own), records = self.split(point), self.records
        if not (np.abs(roots).max() < FASTEST and np.abs(own).max() < 1e3):
            return math.inf, point, lambda: np.eye(len(point))
        # A complex step gives the change of variables and its exact Jacobian together.
        moved = own[:, None] + 1j * TINY_STEP * np.eye(len(own))
        stepped = self.layout.parameters(self._own(moved))
        parameters = Parameters(*(part[:, 0].real.copy() for part in stepped))
        by_values, by_alpha, by_zeta = (part.imag / TINY_STEP for part in stepped)

        table, states, steps = _tabulated(roots)
        terms, found = records.likelihood(parameters, table, self.outcomes, rules, placing, moves)
        by_rate = rate_gradient(to_rates(roots), LOWEST, FINENESS, states, steps, found.by_table)
        scores = found.scores[:, :-1] @ by_values + (records.w * found.scores[:, -1]).T @ by_zeta
        by_own = scores.sum(axis=0) + records.x @ found.by_long_run @ by_alpha

        def inverse_hessian() -> np.ndarray:
            """From the outer products of the patients' scores."""
            sums = np.cumsum(np.pad(records.x * found.by_long_run, ((0, 0), (1, 0))), axis=1)
            each = scores + np.diff(sums[:, records.ranges], axis=2)[..., 0].T @ by_alpha
            inverse = np.eye(len(point)) * 0.5 / self.events
            inverse[len(roots) :, len(roots) :] = np.linalg.pinv(each.T @ each + np.eye(len(own)))
            return inverse

        total = float(terms @ self.outcomes[:, 2])
        return -total, -np.append(by_rate * np.sinh(2 * roots), by_own), inverse_hessian

    def near(self, summit: Summit) -> Objective:
        """With the nodes held still, for the curvature at a summit."""
        return lambda point: self.evaluate(point, FINE, summit.placing, moves=0)[:2]

    def climb(
        self,
        start: np.ndarray,
        rules: Rules = ROUGH,
        tolerance: float = 5e-2,
        calls: int = 60,
        placing: np.ndarray | None = None,
    ) -> Summit:
        """The local maximum near `start`, in canonical order.

        The nodes follow the best point so far, which puts ripples in the value that its gradient
        does not share. So a small change in value is measured by integrating the gradient.
        """
        start = self._in_order(start)
        placing = self.unplaced(start) if placing is None else placing
        with np.errstate(all="ignore"):
            value, slope, inverse_hessian = self.evaluate(start, rules, placing)
        if not np.isfinite(value + slope.sum()):
            return Summit(start, -math.inf, placing)
        best, height = Summit(start, -value, placing), value

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best, height, slope
            placing = best.placing.copy()
            value, gradient, _ = self.evaluate(point, rules, placing)
            change, smooth = (
                value + best.log_likelihood,
                (slope + gradient) @ (point - best.point) / 2,
            )
            level = height + (smooth if abs(smooth - change) < RIPPLE else change)
            if -math.inf < level < height and np.isfinite(gradient).all():
                best, height, slope = Summit(point, -value, placing), level, gradient
            return level, gradient

        minimise(objective, start, inverse_hessian(), tolerance, calls)
        return replace(best, point=self._in_order(best.point))

    def finish(self, start: np.ndarray) -> Summit:
        """Climb to full precision, and again if that uncovers more awkward patients."""
        placing = self._scanned(start, None)
        for _ in range(3):
            summit = self.climb(start, FINE, 2e-5, 100, placing)
            start, placing = summit.point, self._scanned(summit.point, summit.placing)
            if (placing[:, IS_AWKWARD] == summit.placing[:, IS_AWKWARD]).all():
                break
        return summit

    def _scanned(self, point: np.ndarray, used: np.ndarray | None) -> np.ndarray:
        """A fresh placing, which marks those whom the FINE rules get wrong at the `used` one."""
        parameters = self.layout.parameters(self.split(self.natural(point))[1])
        inputs = parameters, _tabulated(self.split(point)[0])[0], self.outcomes
        placing = self.records.unplaced(parameters)
        scanned = self.records.likelihood(*inputs, SCAN, placing)[0]
        used = (placing if used is None else used).copy()
        apart = np.abs(self.records.likelihood(*inputs, CHECK, used)[0] - scanned) > DISCORD
        placing[:, IS_AWKWARD] = np.maximum(used[:, IS_AWKWARD], apart)
        return placing

    def _in_order(self, point: np.ndarray) -> np.ndarray:
        return self.with_rates(point, canonical(self.baseline(point)).rates)

    def _own(self, part: np.ndarray) -> np.ndarray:
        """Own estimates from their part of a point. Each column of `part` is one point."""
        layout, units = self.layout, self.units
        level, free, risk = layout.split(part)
        named = {"residual_variance": units.spread**2 * np.exp(2 * free["residual_variance"])}
        if layout.freed:  # a sine reaches its limits, where real optima lie
            named["gamma1"] = 0.5 + (0.5 - LEAST_SHARE) * np.sin(free["gamma1"])
        else:  # the logs of the shapes of r1 and r2, which the marker tells apart
            named["theta"] = 1 / (np.exp(free["gamma1"]) + np.exp(free["theta"]))
            named["gamma1"] = np.exp(free["gamma1"]) * named["theta"]
        if "kappa" in free:
            named["kappa"] = free["kappa"] / FREED_THETA**0.5
        named = layout.completed(named)
        tilt = np.cos(level[0]) if layout.freed else 1.0
        frames = self._frames(named, tilt)
        for j, (origin, unit, mean, spread) in zip(layout.effects, frames, strict=False):
            if layout.freed:
                named[f"scale{j}"] = unit * free[f"scale{j}"] / spread
            named[f"beta{j}"] = origin + unit * free[f"beta{j}"] - named[f"scale{j}"] * mean
        intercept = units.centre + 2 * units.spread * np.tan(level[0])
        alpha = [intercept, *(level[1:] * units.spread / tilt / units.x[:, None])]
        return layout.join(alpha, named, risk / units.w[:, None])

    def _frames(self, named: dict[str, Any], tilt: Any) -> list[tuple[float, Any, Any, Any]]:
        """For each effect, the origin and unit of its beta, and the mean and spread of its r."""
        units = self.units
        level, rate = units.spread, 1 / units.time
        frames = (units.centre, level), (0.0, rate * tilt), (0.0, level), (0.0, rate)
        return [(*f, *rough_moments(shape)) for f, shape in zip(frames, shapes(named), strict=True)]


def _tabulated(roots: np.ndarray) -> tuple[Table, np.ndarray, np.ndarray]:
    values, states, steps = tabulate(to_rates(roots), LOWEST, OCTAVES, FINENESS)
    return Table(values, LOWEST, FINENESS, 1.0), states, steps
