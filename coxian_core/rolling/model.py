"""The fitted rolling model.

P(T > s + u | alive at s) = S0(s + L(u)) / S0(s), where the clock L runs at exp(-a - c u - d g(u)),
and a, c and d are linear in the patient's terms at s.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from coxian_core.clocks import Clocks, Tail
from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design
from coxian_core.data.spec import ModelSpec
from coxian_core.data.stored import numbers
from coxian_core.estimands import Estimand, Estimate, covariate_effects
from coxian_core.model import NUDGE, FittedModel, Lever, MarkerPath, Residuals
from coxian_core.numerics.matrices import lower_factors
from coxian_core.phase_type.coxian import Coxian
from coxian_core.rolling import kalman, terms
from coxian_core.rolling.course import Course, Series
from coxian_core.rolling.predictors import Predictors
from coxian_core.rolling.spells import LANDMARKS, MARGIN, REACH
from coxian_core.rolling.terms import MARKER_TERMS, TIME_TERMS, Frame

HAZARD_POINTS = 30
CHANGES = ("drift", "settling")  # c and d


class History(NamedTuple):
    terms: np.ndarray  # (terms, n) about their means
    at: np.ndarray  # (n,)
    positions: np.ndarray  # (n, levers)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RollingModel(FittedModel):
    """Its own estimates are the coefficients of a, c and d. The last two end in a constant."""

    courses: tuple[Course, ...]  # of each marker
    frame: Frame
    stay: float  # how long enough patients were followed: on an age scale, far less than the span
    means: np.ndarray  # (terms,) over the spells
    typical_times: np.ndarray  # (G,)
    typical: np.ndarray  # (terms, G) the mean of the patients at risk then, about `means`
    cohort_hazard: np.ndarray  # (2, G) times, and the smoothed hazard of this cause then

    compares_with_those_at_risk: ClassVar[bool] = True
    takes_binary_markers: ClassVar[bool] = True
    projects_markers: ClassVar[bool] = False
    node_count: ClassVar[int] = 4  # one, and the room that its terms take

    @property
    def coefficients(self) -> np.ndarray:
        """`parameter_names` names them, after the rates. Positive slows a patient."""
        return self.own_estimates

    @property
    def own_estimands(self) -> list[Estimand]:
        labels, size = terms.labels(self.spec, self.design), len(MARKER_TERMS)
        columns = [name for name in self.spec.markers for _ in MARKER_TERMS]
        columns += [each.column for each in covariate_effects(self.design)] + [""] * len(TIME_TERMS)
        level = [
            Estimand(f"shape: {t}", "shape", t, column=c)
            for t, c in zip(labels, columns, strict=True)
        ]
        for k, (name, spread) in enumerate(zip(self.spec.markers, self.frame.spreads, strict=True)):
            level[k * size] = Estimand.effect(labels[k * size], name, "value", float(spread))
        level[size * len(self.courses) : -len(TIME_TERMS)] = covariate_effects(self.design)
        changes = []
        for change in CHANGES:
            changes += [(f"{change} with {labels[k]}", columns[k]) for k in self._drifting]
            changes += [(f"shared {change}", "")]
        return level + [Estimand(label, "shape", label, column=column) for label, column in changes]

    @property
    def marker_estimates(self) -> list[Estimate]:
        return [
            Estimate(Estimand(f"{name}: {term}", "marker", term, column=name), value, error)
            for name, course in zip(self.spec.markers, self.courses, strict=True)
            for term, value, error in zip(
                self.design.terms, course.effects, course.errors, strict=True
            )
        ]

    @property
    def holds_multiplier(self) -> bool:
        return True

    @property
    def reach(self) -> float:
        return min(REACH * self.frame.span, self.stay or np.inf)

    @property
    def average_clock(self) -> tuple[float, float]:
        """The typical patient at the origin."""
        return float(self._level @ self.typical[:, 0]), 0.0

    @property
    def levers(self) -> tuple[Lever, ...]:
        return tuple(
            lever
            for name, course, spread in zip(
                self.spec.markers, self.courses, self.frame.spreads.tolist(), strict=True
            )
            for lever in (
                Lever(name, "level", "level now", spread),
                Lever(name, "trend", "long-run trend", float(np.sqrt(course.theta[kalman.SLOPE]))),
            )
        )

    def at_risk_from(self, cohort: Cohort) -> np.ndarray:
        return cohort.joins

    def _prepare(self, cohort: Cohort, at: np.ndarray, shift: np.ndarray | None) -> History:
        everyone, known = (
            np.arange(len(cohort)),
            np.full(len(cohort), cohort.times.max(initial=0.0)),
        )
        read = partial(
            terms.readings, self.courses, cohort, self.spec, self.design, everyone, at, known
        )
        found = read()
        usual = self.design.at_times(self.design.average[:, None], at)
        positions = found[:, [terms.VALUE, terms.TREND]]
        positions[:, 0] -= [course.mean(at, usual) for course in self.courses]
        if shift is not None:
            # A reading moved alone would make a history that nobody had, and could turn the effect
            # round. So a trend tilts the results, and the slow departure has a share of a level.
            level, trend = np.atleast_2d(shift).T.reshape(len(found), 2, -1).swapaxes(0, 1)
            if trend.any():
                found[:, terms.TREND :] = read(trend + 0 * at)[:, terms.TREND :]
            found[:, terms.VALUE] += level
            found[:, terms.SLOW] += self.frame.tilts[:, terms.SLOW_TERM, None] * level
        values = self.frame.terms(found, self.design.risks(cohort), at) - self.means[:, None]
        return History(values, at, positions.reshape(2 * len(found), len(at)).T)

    def lever_positions(self, history: History) -> np.ndarray:
        return history.positions

    def central_clocks(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        return self._level @ history.terms, np.zeros(len(history.at))

    def clocks(self, history: History) -> Clocks:
        """One node: the forecast is the chance among people with this history."""
        level = np.array([cause._level for cause in self.causes]) @ history.terms
        changes = np.array([cause._changes for cause in self.causes]) @ self._drift_terms(history)
        start, weight = history.at.clip(0) + 0 * level, np.zeros((len(history.at), 1))
        start, level, drift, settling = np.array([start, level, *changes.swapaxes(0, 1)])[..., None]
        hazards = np.array([cause.cohort_hazard[1] for cause in self.causes])
        tail = Tail(self.reach, self.cohort_hazard[0], hazards)
        return Clocks(
            [c.baseline for c in self.causes], start, level, drift, settling, weight, tail
        )

    def variations(self, history: History) -> Iterator[Clocks]:
        """The coefficients matter only through a, c and d: three directions for each patient."""
        yield (centre := self.clocks(history))
        changing = self._drift_terms(history)
        read = Predictors([history.terms, changing, changing])
        own = np.zeros((len(history.at), len(read.parts), read.size))
        for row, (place, part) in enumerate(zip(read.places, read.parts, strict=True)):
            own[:, row, place] = part.T
        for k, cause in enumerate(self.causes):
            if cause.chosen.covariance is None:
                continue
            baselines, shared, rest = cause._uncertainty
            spread = (own.reshape(-1, len(rest)) @ rest).reshape(own.shape) @ own.mT
            moves = np.concatenate([own @ shared.T, lower_factors(spread)], axis=2).T * NUDGE
            only = (np.arange(len(self.causes)) == k)[:, None, None]
            for baseline, move in zip([*baselines, *[cause.baseline] * 3], moves, strict=True):
                yield centre._replace(
                    baselines=[*centre.baselines[:k], baseline, *centre.baselines[k + 1 :]],
                    level=centre.level + only * move[0, :, None],
                    drift=centre.drift + only * move[1, :, None],
                    settling=centre.settling + only * move[2, :, None],
                )

    def cohort_clocks(self, cohort: Cohort) -> Clocks:
        """Each patient's first forecast."""
        return self.clocks(self.prepare(cohort.up_to(cohort.joins), cohort.joins))

    def accrued_hazard(self, cohort: Cohort) -> np.ndarray:
        """Summed over short forecasts, each from what was known at its start."""
        count = int(min((cohort.follow_up.max() - self.origin) / self.frame.span, 4) * LANDMARKS)
        total = np.zeros(len(cohort))
        for first, last in pairwise(np.linspace(self.origin, cohort.follow_up.max(), count + 2)):
            at, until = cohort.joins.clip(first), cohort.follow_up.clip(max=last)
            if (some := until > at).any():
                clocks = self.clocks(self.prepare(cohort.take(some).up_to(at[some]), at[some]))
                total[some] += clocks.hazards((until - at)[some, None])[0][0, :, 0, 0]
        return total

    def drivers(self, history: History) -> dict[str, np.ndarray]:
        typical = np.array([np.interp(history.at, self.typical_times, row) for row in self.typical])
        logs = self._level[:, None] * (typical - history.terms)
        found: dict[str, np.ndarray] = {}
        names = [f"{name}: {term.driver}" for name in self.spec.markers for term in MARKER_TERMS]
        for name, part in zip(names, logs, strict=False):
            found[name] = part + found[name] if name in found else part
        return found | self.design.by_risk_covariate(logs[len(names) :])

    def _marker_paths(self, patient: Cohort, times: np.ndarray) -> dict[str, MarkerPath]:
        """They leave out the fast process, which has passed before anyone can act on it."""
        x, (own, usual), paths = (
            self.design.at_results(patient),
            self.design.along(patient, times),
            {},
        )
        for name, course in zip(self.spec.markers, self.courses, strict=True):
            mean, variance = course.smoothed(Series.of(patient, self.spec, name, x), times)
            mean, average = mean + course.mean(times, own), course.mean(times, usual)
            paths[name] = MarkerPath.of(mean, variance, average, name in self.spec.log_markers)
            if self.scope.limits.get(name) == [0, 1]:  # the path of a binary marker is a chance
                paths[name] = MarkerPath(*np.clip(paths[name], 0, 1))
        return paths

    def marker_residuals(self, cohort: Cohort) -> dict[str, Residuals]:
        """From what the patient's earlier results foretold."""
        known, residuals = cohort.since(self.origin), {}
        x = self.design.at_results(known)
        for name, course in zip(self.spec.markers, self.courses, strict=True):
            series = Series.of(known, self.spec, name, x)
            times, before = series.times, series.times - MARGIN * self.frame.span
            level, slope, slow, fast = course.states(series, series.patient, times, before)[:4]
            fitted = (
                course.mean(times, series.x) + level + slope * (times - course.middle) + slow + fast
            )
            residuals[name] = Residuals(times + self.origin, fitted, course.whitened(series)[0])
        return residuals

    def describe(self) -> dict[str, Any]:
        labels, level = terms.labels(self.spec, self.design), self._level.tolist()
        values, risks, shapes = terms.groups(self.spec, self.design)
        changing, (drift, settling) = [labels[k] for k in self._drifting], self._changes.tolist()
        return {
            "survival": {
                "alpha": [level[k] for k in values],
                "gamma": {labels[k]: level[k] for k in risks},
                "shape": {labels[k]: level[k] for k in shapes},
                "drift": dict(zip(changing, drift[:-1], strict=True)),
                "delta": drift[-1],
                "settling": dict(zip(changing, settling[:-1], strict=True)),
                "shared_settling": settling[-1],
            }
        }

    @classmethod
    def read(cls, described: dict[str, Any], spec: ModelSpec, design: Design) -> np.ndarray:
        survival, labels = described["survival"], terms.labels(spec, design)
        (values, risks, shapes), level = terms.groups(spec, design), np.empty(len(labels))
        level[values] = numbers(survival["alpha"], values.shape)
        level[risks] = numbers([survival["gamma"][labels[k]] for k in risks], risks.shape)
        level[shapes] = numbers([survival["shape"][labels[k]] for k in shapes], shapes.shape)
        changing = [labels[k] for k in terms.drifting(spec, design)]
        drift, settling = ([survival[change][key] for key in changing] for change in CHANGES)
        changes = [*drift, survival["delta"], *settling, survival["shared_settling"]]
        return np.append(level, numbers(changes))

    def own_fields(self) -> dict[str, Any]:
        return {
            "markers": [
                {
                    "name": name,
                    "log_scale": name in self.spec.log_markers,
                    **course.to_dict(self.design.terms),
                }
                for name, course in zip(self.spec.markers, self.courses, strict=True)
            ],
            "terms": self.frame.to_dict()
            | {"stay": self.stay}
            | {key: getattr(self, key).tolist() for key in ("means", "typical_times", "typical")},
        }

    def cause_fields(self) -> dict[str, Any]:
        return {"cohort_hazard": self.cohort_hazard.tolist()}

    @classmethod
    def read_cause_fields(cls, stored: dict[str, Any]) -> dict[str, Any]:
        hazard = numbers(stored["cohort_hazard"], (2, HAZARD_POINTS))
        if hazard.min() <= 0:
            raise ValueError("hazard")
        return {"cohort_hazard": hazard}

    @classmethod
    def read_fields(cls, stored: dict[str, Any], spec: ModelSpec, design: Design) -> dict[str, Any]:
        if tuple(marker["name"] for marker in stored["markers"]) != spec.markers:
            raise ValueError("markers")
        own, size = stored["terms"], len(terms.labels(spec, design))
        times, stay = numbers(own["typical_times"]), float(numbers(own["stay"], ()))
        if stay < 0:
            raise ValueError("stay")
        return {
            "courses": tuple(Course.from_dict(each, design.terms) for each in stored["markers"]),
            "frame": Frame.from_dict(own, len(spec.markers)),
            "stay": stay,
            "means": numbers(own["means"], (size,)),
            "typical_times": times,
            "typical": numbers(own["typical"], (size, max(1, len(times)))),
        }

    @cached_property
    def _drifting(self) -> np.ndarray:
        return terms.drifting(self.spec, self.design)

    @property
    def _level(self) -> np.ndarray:
        return self.own_estimates[: len(self.means)]

    @property
    def _changes(self) -> np.ndarray:
        """(2, drifting terms + 1) the coefficients of c and of d."""
        return self.own_estimates[len(self.means) :].reshape(len(CHANGES), -1)

    def _drift_terms(self, history: History) -> np.ndarray:
        return np.vstack([history.terms[self._drifting], np.ones(len(history.at))])

    @cached_property
    def _uncertainty(self) -> tuple[list[Coxian], np.ndarray, np.ndarray]:
        """The baseline nudged along each direction that moves its rates, how the coefficients
        move with it, and the covariance that is then left to them."""
        covariance, size = np.asarray(self.chosen.covariance), len(self.baseline.rates)
        moves = lower_factors(covariance[None], size)[0].T
        rates = np.abs(self.baseline.rates + NUDGE * moves[:, :size])
        shared = moves[:, size:]
        return (
            [*map(Coxian.from_rates, rates)],
            shared,
            covariance[size:, size:] - shared.T @ shared,
        )
