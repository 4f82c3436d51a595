"""What the risk reads of a patient at a time s. Nothing here uses a result after s.

The number and spacing of visits are not terms: they describe a clinic's habits and do not travel.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design
from coxian_core.data.spec import ModelSpec
from coxian_core.data.stored import numbers
from coxian_core.frozen import Frozen
from coxian_core.rolling import kalman
from coxian_core.rolling.course import Course, Series

# Rows of a marker's readings. The last is the unsteadiness if no result had been a surprise.
VALUE, TREND, SLOW, FAST, UNSTEADINESS, CALM = range(6)
USUAL_SURPRISE = np.sqrt(2 / np.pi)  # the mean size of a standard normal
PRIOR_RESULTS = 3  # unsteadiness is shrunk toward the usual by this many results' worth
FURTHER = 2.0  # SDs beyond its limit, over which a value's overall effect still grows
CATEGORY_SIZE = 0.7
MIDDLE = 0.36  # of the span: when the effect of the current value is its own coefficient


class Term(NamedTuple):
    label: str
    driver: str  # the group in which a clinician sees it
    drifts: bool  # whether its effect may fade or grow with the time ahead
    penalty: float  # over that of the other extra terms; 0 for the main term


MARKER_TERMS = (
    Term("current value", "level", True, 0.0),
    Term("distance from the usual value", "level", True, 1.0),
    Term("current value by time", "level", False, 4.0),
    Term("long-run trend", "trend", True, 1.0),
    Term("slow departure", "trend", True, 0.45),
    Term("fast departure", "trend", False, 2.0),
    Term("unsteadiness", "unsteadiness", True, 1.0),
)
SLOW_TERM, FAST_TERM = 4, 5  # their places among them
TIME_TERMS = ("time", "time squared")
MOST_RICH_MARKERS = 12  # with more, only their current values drift


def readings(
    courses: Sequence[Course],
    cohort: Cohort,
    spec: ModelSpec,
    design: Design,
    patients: np.ndarray,
    at: np.ndarray,
    reach: np.ndarray,
    steeper: np.ndarray | None = None,
) -> np.ndarray:
    """(K, 6, m) for patients, in order, at times `at`, from their results up to `reach`.

    `steeper` (K, m), for every patient once, adds a trend to their results that is zero at `at`.
    """
    plain, found = design.plain(cohort), np.empty((len(courses), 6, len(at)))
    x, now = design.at_times(plain, cohort.times), np.empty((0, len(at)))
    if len(plain):  # complex numbers sort by patient and then by time
        keys = cohort.patient + 1j * cohort.times
        now = design.at_times(
            plain[:, np.searchsorted(keys, patients + 1j * reach, "right") - 1], at
        )
    for k, (name, course) in enumerate(zip(spec.markers, courses, strict=True)):
        series = Series.of(cohort, spec, name, x)
        if steeper is not None:
            added = steeper[k, series.patient] * (series.times - at[series.patient])
            series = series._replace(values=series.values + added)
        level, slope, slow, fast, surprises, count = course.states(series, patients, at, reach)
        value = course.mean(at, now) + level + slope * (at - course.middle) + slow
        calm = PRIOR_RESULTS * USUAL_SURPRISE / (count + PRIOR_RESULTS)
        found[k] = value, slope, slow, fast, calm + surprises / (count + PRIOR_RESULTS), calm
    return found


@dataclass(frozen=True, eq=False)
class Frame(Frozen):
    """How readings become terms, as learned from the spells of a fit."""

    span: float  # of the landmarks; after it, time has no further effect
    centres: np.ndarray  # (K,) of each current value
    spreads: np.ndarray  # (K,)
    # (K, 7) each extra term's slope on the current value. That part is moved to the value's own
    # term, whose coefficient is then the marker's overall effect.
    tilts: np.ndarray
    lowest: np.ndarray  # (K, 5) a reading beyond these counts as if it were at them
    highest: np.ndarray

    @classmethod
    def learn(cls, found: np.ndarray, at: np.ndarray, span: float) -> Frame:
        low, high = np.quantile(found[:, :CALM], [0.002, 0.998], axis=2)
        margin, values = found[:, :CALM].std(axis=2), found[:, VALUE]
        spreads = np.where(np.ptp(values, axis=1) > 0, margin[:, VALUE], 1.0)
        tilts = np.zeros((len(found), len(MARKER_TERMS)))
        plain = cls(span, values.mean(axis=1), spreads, tilts, low - margin, high + margin)
        own = plain._own_terms(found, at)
        own -= own.mean(axis=2, keepdims=True)
        slopes = (own * own[:, :1]).mean(axis=2) / spreads[:, None] ** 2
        return replace(plain, tilts=slopes * (np.arange(len(MARKER_TERMS)) > 0))

    def terms(self, found: np.ndarray, w: np.ndarray, at: np.ndarray) -> np.ndarray:
        """(terms, m): each marker's `MARKER_TERMS`, the risk covariates, then `TIME_TERMS`."""
        own, time = self._own_terms(found, at), (at / self.span).clip(0, 1) - MIDDLE
        return np.vstack([*own, w, time, time**2])

    def _own_terms(self, found: np.ndarray, at: np.ndarray) -> np.ndarray:
        usual = np.zeros(self.lowest.shape)
        usual[:, VALUE], usual[:, UNSTEADINESS] = self.centres, USUAL_SURPRISE
        apart = found[:, :CALM] - usual[..., None]
        low, high = ((limit - usual)[..., None] for limit in (self.lowest, self.highest))
        # Past the value's limit, all readings shrink back together. Held one by one, the rest
        # would go on growing, and could turn the effect round.
        whole, value = apart[:, VALUE], apart[:, VALUE].clip(low[:, VALUE], high[:, VALUE])
        share = np.divide(value, whole, out=np.ones(value.shape), where=value != whole)
        apart = apart * share[:, None]
        apart[:, UNSTEADINESS] += (1 - share) * (found[:, CALM] - USUAL_SURPRISE)
        rest = apart.clip(low, high).transpose(1, 0, 2)[1:]
        # A hyperbola bends the effect of the value, and still runs straight at both ends.
        distance = np.hypot(1, value / self.spreads[:, None]) - 1
        by_time = value * (np.sqrt((at / self.span).clip(0, 1)) - np.sqrt(MIDDLE))
        own = np.stack([value, distance, by_time, *rest], axis=1)
        own -= self.tilts[..., None] * value[:, None]
        further = FURTHER * self.spreads[:, None]
        own[:, 0] += (whole - value).clip(-further, further)
        return own

    def to_dict(self) -> dict[str, Any]:
        return {f.name: np.asarray(getattr(self, f.name)).tolist() for f in fields(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], markers: int) -> Frame:
        span = float(numbers(stored["span"], ()))
        centres, spreads = (numbers(stored[key], (markers,)) for key in ("centres", "spreads"))
        tilts = numbers(stored["tilts"], (markers, len(MARKER_TERMS)))
        lowest, highest = (numbers(stored[key], (markers, 5)) for key in ("lowest", "highest"))
        if min(span, spreads.min()) <= 0 or (lowest > highest).any():
            raise ValueError("frame")
        return cls(span, centres, spreads, tilts, lowest, highest)


def sizes(
    values: np.ndarray, frame: Frame, courses: Sequence[Course], design: Design
) -> np.ndarray:
    """(terms,) the scale on which the ridge acts: mostly the SD, and infinite for a constant."""
    found, firsts = values.std(axis=1), len(MARKER_TERMS) * np.arange(len(courses))
    moved = (frame.tilts * frame.spreads[:, None]).ravel()
    found[: len(moved)] = np.hypot(found[: len(moved)], moved)
    # Few landmarks follow a result closely enough to show the fast process at its full size.
    found[firsts + FAST_TERM] = [np.sqrt(course.theta[kalman.FAST]) for course in courses]
    # A rare category's own spread is tiny, and would leave its effect all but free.
    categories = np.flatnonzero([bool(c.levels) for c in design.risk_covariates for _ in c.terms])
    found[len(MARKER_TERMS) * len(courses) + categories] = CATEGORY_SIZE
    return np.where(np.ptp(values, axis=1) > 1e-9 * np.abs(values).max(axis=1), found, np.inf)


def labels(spec: ModelSpec, design: Design) -> list[str]:
    own = [f"{name}: {term.label}" for name in spec.markers for term in MARKER_TERMS]
    return [*own, *design.risk_terms, *(f"landmark {term}" for term in TIME_TERMS)]


def groups(spec: ModelSpec, design: Design) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions of the current values, of the risk covariates, and of the other terms."""
    values = len(MARKER_TERMS) * np.arange(len(spec.markers))
    risks = len(MARKER_TERMS) * len(spec.markers) + np.arange(len(design.risk_terms))
    return values, risks, np.delete(np.arange(len(labels(spec, design))), [*values, *risks])


def drifting(spec: ModelSpec, design: Design) -> np.ndarray:
    """The positions of the terms that enter the drift c and the settling d, as well as a."""
    rich = len(spec.markers) <= MOST_RICH_MARKERS
    own = [term.drifts and (rich or not term.penalty) for term in MARKER_TERMS] * len(spec.markers)
    return np.flatnonzero(own + [True] * len(design.risk_terms))
