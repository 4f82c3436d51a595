"""A model's forecasts against the outcomes that it was not fitted to. See docs/watch.md."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrc

from coxian_app.updating.drift import Drift, drifts
from coxian_app.updating.effect import shortest_horizon
from coxian_app.updating.timeline import at_risk, fitted_until, patient_days
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import can_forecast, eligible
from coxian_core.data.spec import DAYS_IN
from coxian_core.forecasting import forecast
from coxian_core.model import FittedModel
from coxian_core.standing import obstacles

AHEAD = np.linspace(0, 1, 13)  # of a horizon; between these, the hazard is taken as constant
WINDOWS = (1, 3, 6, 12, 24, 10**6)  # months back from the latest
SHORTEST_SHORTFALL = 6  # months: events are reported late, so recent ones always look few
TOLERATED = 1.1  # no model is exact, and a large unit would otherwise always show that
MATERIAL = 1.25
FEWEST_EVENTS = 5  # so that one wrong date is no alarm
PARTING, CLEAR = 0.002, 0.0001  # one-sided p-values


class Month(NamedTuple):
    month: str  # 2027-01
    observed: int
    expected: float


@dataclass(frozen=True)
class Gap:
    since: str  # the first month
    observed: int
    expected: float
    p_value: float

    @property
    def clear(self) -> bool:
        return self.p_value < CLEAR


@dataclass(frozen=True)
class Watch:
    """Totals only, and nothing about any one patient."""

    months: list[Month]
    fitted_events: int
    calendar: bool  # False: an outcome counts in the month in which its extract came
    markers: list[Drift]

    @property
    def observed(self) -> int:
        return sum(month.observed for month in self.months)

    @property
    def expected(self) -> float:
        return sum(month.expected for month in self.months)

    @property
    def gap(self) -> Gap | None:
        """The run of recent months in which observed and expected part most, if they do.

        The model's own level rests on `fitted_events`, so this is the exact test of two Poisson
        rates: given their sum, the observed events are binomial.
        """
        numbers = np.array([month.month for month in self.months], "datetime64[M]").astype(int)
        found = []
        for length in WINDOWS if self.months else ():
            run = self.months[np.searchsorted(numbers, numbers[-1] - length, "right") :]
            observed, expected = sum(m.observed for m in run), sum(m.expected for m in run)
            odds, total = expected / self.fitted_events, observed + self.fitted_events
            if observed > MATERIAL * expected > 0 and observed >= FEWEST_EVENTS:
                p = bdtrc(observed - 1, total, odds / (odds + 1 / TOLERATED))
            elif observed < expected / MATERIAL and length >= SHORTEST_SHORTFALL:
                p = bdtr(observed, total, odds / (odds + TOLERATED))
            else:
                continue
            found.append(Gap(run[0].month, observed, expected, float(p)))
        return min((g for g in found if g.p_value < PARTING), key=lambda g: g.p_value, default=None)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Watch:
        months = [Month(*month) for month in stored["months"]]
        markers = [Drift.from_dict(marker) for marker in stored["markers"]]
        return cls(months, stored["fitted_events"], stored["calendar"], markers)


def watch(
    model: FittedModel, fitted: Cohort, current: Cohort, today: date, earlier: Watch | None = None
) -> Watch:
    """`earlier` is the same model's watch on the previous extract."""
    current = current.in_unit(model.time_unit)
    markers = drifts(model.spec.markers, fitted, current)
    start, stop, expected, events = _spells(model, _closed(fitted), _closed(current))
    if calendar := current.start_day is not None:
        months = _by_month(start, stop, expected, events)
    else:
        months = _continued(earlier, Month(f"{today:%Y-%m}", len(events), float(expected.sum())))
    return Watch(months, model.scope.events or max(1, int(fitted.event.sum())), calendar, markers)


def _closed(cohort: Cohort) -> Cohort:
    """With those who still attend counted as at risk until the extract was taken.

    Events are known up to that day, but survivors often only up to their last visit, and the
    latest months would then always seem to have too many events.
    """
    if cohort.start_day is None or not len(gaps := cohort.gaps()):
        return cohort
    ends = patient_days(cohort, cohort.follow_up)
    closing = np.sort(ends)[-5:][0]  # a few dates may be mistyped
    behind = (closing - ends).clip(0) / DAYS_IN[cohort.time_unit]
    attends = at_risk(cohort) & (behind <= 2 * np.quantile(gaps, 0.95))
    return replace(cohort, follow_up=cohort.follow_up + behind * attends)


def _spells(model: FittedModel, fitted: Cohort, current: Cohort) -> tuple[np.ndarray, ...]:
    """Each spell's first and last day and its expected events; and the day of each event.

    Each patient is forecast over the shortest horizon that clinicians see, from their first
    result and again whenever that has passed. A spell's expectation is the rise in the event's
    cumulative hazard while they stayed at risk. A competing event only ends the time at risk.
    """
    spells = [(np.empty(0),) * 3]
    current = current.take(~(fitted_until(fitted, current) >= current.follow_up))
    current = current.take(obstacles(model, current) == "")
    if not can_forecast(current.up_to(current.follow_up), model.spec).any():
        return *spells[0], np.empty(0)
    data = eligible(current, model.spec)[0]
    first = data.joins.clip(model.origin)
    begin = np.fmax(first, fitted_until(fitted, data))
    events = patient_days(data, data.follow_up)[data.event & (begin < data.follow_up)]
    horizon = shortest_horizon(model, fitted).length
    at = first + (begin - first) // horizon * horizon
    while (going := np.fmax(at, begin) < data.follow_up).any():
        data, at, begin = data.take(going), at[going], begin[going]
        hazards = forecast(model, data, at, horizon * AHEAD, band=False).cumulative_hazard
        edges = (at + horizon * AHEAD[:, None]).clip(begin, data.follow_up)
        expected = np.diff(hazards).T * np.diff(edges, axis=0) / (horizon * AHEAD[1])
        days, counted = patient_days(data, edges), expected > 0
        spells.append((days[:-1][counted], days[1:][counted], expected[counted]))
        at = at + horizon
    return *map(np.concatenate, zip(*spells, strict=True)), events


def _by_month(
    start: np.ndarray, stop: np.ndarray, expected: np.ndarray, events: np.ndarray
) -> list[Month]:
    """A spell's expectation is spread evenly over its days."""
    if not len(start):
        return []
    first, last = (
        np.floor([start.min(), stop.max()]).astype("datetime64[D]").astype("datetime64[M]")
    )
    months = np.arange(first, last + 2)
    edges = months.astype("datetime64[D]").astype(float)
    length = (stop - start).clip(1e-9)
    so_far = [expected @ ((edge - start) / length).clip(0, 1) for edge in edges[:-1]]
    totals = np.diff([*so_far, expected.sum()]).clip(0)
    counts = np.histogram(events, edges)[0]
    return [
        Month(str(m), int(o), float(e)) for m, o, e in zip(months, counts, totals, strict=False)
    ]


def _continued(earlier: Watch | None, total: Month) -> list[Month]:
    """Without dates, what this extract adds to the totals belongs to this month."""
    if not total.expected:
        return []
    if earlier and not earlier.calendar:
        past = replace(earlier, months=[m for m in earlier.months if m.month < total.month])
        added = Month(total.month, total.observed - past.observed, total.expected - past.expected)
        if added.observed >= 0 and added.expected >= 0:
            return [*past.months, added]
    return [total]
