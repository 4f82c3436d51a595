"""Everything that the patient page shows, for one patient and one position of its controls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from coxian_app.clinic import forms
from coxian_app.clinic.horizons import Horizon, horizons_for
from coxian_app.clinic.labels import Labels
from coxian_app.clinic.records import Record, Result, with_results
from coxian_app.clinic.standing import LIVING, obstacles, supported
from coxian_app.formatting import day
from coxian_core import forecasting
from coxian_core.curves import Curves, patient_curves
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import usable_results
from coxian_core.errors import InputError
from coxian_core.linear.model import LinearModel
from coxian_core.model import FittedModel, MarkerPath

FROM_TODAY, FROM_ZERO, HELD = VIEWS = ("today", "zero", "held")
POINTS = 61


@dataclass(frozen=True)
class Question:
    """The page's controls, as they came from the browser."""

    at: Any = None  # None: today
    view: str = FROM_TODAY
    deviations: Mapping[str, Any] = field(default_factory=dict)  # by position; only those moved
    trial: forms.Form = field(default_factory=forms.Form)


class Chance(NamedTuple):
    horizon: Horizon
    supported: bool
    survival: float
    lower: float
    upper: float
    average: float  # the average patient's, alive at the same time


@dataclass(frozen=True, eq=False)
class Outlook:
    """Each part is worked out when it is first read."""

    model: FittedModel
    labels: Labels
    record: Record
    span: float  # the cohort's support, or failing that its longest follow-up
    at: float
    view: str = FROM_TODAY
    moved: Mapping[int, float] = field(default_factory=dict)  # deviations set by hand
    unsaved: Sequence[Result] = ()
    refusal: str = ""  # of a result being tried
    correcting: bool = False  # the unsaved result stands in place of a saved one

    @classmethod
    def of(
        cls, model: FittedModel, labels: Labels, record: Record, span: float, question: Question
    ) -> Outlook:
        unsaved, refusal = [], ""
        if question.trial.filled:
            try:
                rest = record.without(question.trial.replaces)
                record, unsaved = rest, forms.read_results(model, rest, question.trial)
            except InputError as error:
                refusal = str(error)
        at = max([record.today, *(result.time for result in unsaved)])
        if question.at is not None:
            at = forms.read_time(model, question.at)
        view = question.view if question.view in VIEWS else FROM_TODAY
        if record.standing != LIVING and at >= record.today:
            at, view = record.today, FROM_ZERO if view == FROM_TODAY else view
        moved = {
            k: forms.read_number(question.deviations[str(k)], "A deviation")
            for k in range(len(deviation_spreads(model)))
            if str(k) in question.deviations
        }
        correcting = bool(question.trial.replaces)
        return cls(model, labels, record, span, at, view, moved, unsaved, refusal, correcting)

    @property
    def standing(self) -> str:
        return self.record.standing

    @property
    def replaying(self) -> bool:
        return self.at < self.record.today

    def when(self, time: float) -> str:
        """A time since the start, with its date if that is known."""
        elapsed, dated = self.labels.time(time), self.record.date_of(time)
        if dated:
            return f"{elapsed} ({day(dated)})"
        many_days = self.model.time_unit == "days" and time >= 100
        return f"{elapsed} ({self.labels.gap(time)})" if many_days else elapsed

    @cached_property
    def known(self) -> Cohort:
        """The patient as they were known at `at`, with any unsaved result."""
        patient = with_results(self.record.patient, self.unsaved).up_to(self.at)
        if patient.transplant_time[0] > self.at:
            return replace(patient, transplant_time=np.array([np.nan]))
        return patient

    @cached_property
    def obstacle(self) -> str:
        """Why there is nothing to show. If there is one, read none of the parts below."""
        reason = str(obstacles(self.model, self.known)[0])
        if not reason and not np.isfinite(self.forecast.survival).all():
            return "These values are too far outside the cohort's range. Check them and their units"
        return reason

    @cached_property
    def visits(self) -> list[float]:
        """The times at which the forecast learned something."""
        times = usable_results(self.record.patient, self.model.spec).times
        return np.unique(times[times <= self.record.today]).tolist()

    @cached_property
    def horizons(self) -> list[Horizon]:
        """None for a patient whose time at risk has ended."""
        return horizons_for(self.span, self.model.time_unit) if self.standing == LIVING else []

    @property
    def end(self) -> float:
        """Of the time axis. It holds still during a replay."""
        latest = max(self.at, self.record.today)
        if self.horizons:
            return max(self.span, latest + self.horizons[-1].length)
        return max(self.span, 1.05 * max([latest, *self.record.patient.times[-1:]]))

    @cached_property
    def unchanged(self) -> Outlook | None:
        """At the same time without the unsaved result and the moved sliders, to compare with."""
        if not (self.unsaved or self.moved):
            return None
        plain = replace(self, moved={}, unsaved=())
        return None if plain.obstacle else plain

    @cached_property
    def predicted(self) -> np.ndarray:
        """(q,) the deviations that the results point to; empty if the method has none."""
        model = self.model
        return model.deviations(self.known)[0] if isinstance(model, LinearModel) else np.empty(0)

    @cached_property
    def shift(self) -> np.ndarray | None:
        if not self.moved:
            return None
        return np.array([self.moved.get(k, own) - own for k, own in enumerate(self.predicted)])

    @cached_property
    def ahead(self) -> np.ndarray:
        """Crowded toward today, where the curves bend most, and holding each horizon."""
        return np.union1d((self.end - self.at) * np.linspace(0, 1, POINTS) ** 1.5, self._lengths)

    @cached_property
    def forecast(self) -> forecasting.Forecast:
        return forecasting.forecast(self.model, self.known, self.at, self.ahead, shift=self.shift)

    @property
    def multiplier(self) -> float:
        return float(self.forecast.multiplier[0])

    @cached_property
    def chances(self) -> list[Chance]:
        found, times = self.forecast, self.at + self._lengths
        places = np.searchsorted(self.ahead, self._lengths)
        average = patient_curves(self.model, self.model.average_clock, times, alive_at=self.at)
        columns = (found.survival[0, places], found.lower[0, places], found.upper[0, places])
        within = supported(self.model, times).tolist()
        rows = zip(self.horizons, within, *columns, average.survival, strict=True)
        return [Chance(*row) for row in rows]

    @property
    def start(self) -> float:
        """The time at which the curves begin."""
        return self.at if self.view == FROM_TODAY else 0.0

    @cached_property
    def curves(self) -> Curves:
        if self.view == FROM_TODAY:
            found = self.forecast
            return Curves(self.at + self.ahead, found.cumulative_hazard[0], found.hazard[0])
        used = usable_results(self.known, self.model.spec)
        level, drift = self.model.central_clocks(self.model.prepare(used, self.shift))
        return self._curves_at((level[0], drift[0]), self.end * np.linspace(0, 1, 121) ** 1.5)

    @cached_property
    def average_curves(self) -> Curves:
        return self._curves_at(self.model.average_clock, self.curves.times)

    @cached_property
    def drivers(self) -> dict[str, float]:
        factors = forecasting.drivers(self.model, self.known, self.at, self.shift)
        return {term: float(factor[0]) for term, factor in factors.items()}

    @cached_property
    def phases(self) -> forecasting.PhaseOutlook:
        """At `at`, and then at each supported horizon."""
        ahead = [0.0, *(chance.horizon.length for chance in self.chances if chance.supported)]
        return forecasting.phase_outlook(self.model, self.known, self.at, ahead, self.shift)

    @cached_property
    def marker_paths(self) -> tuple[np.ndarray, dict[str, MarkerPath]]:
        """Times, and each marker's course at them, as far as the middle horizon."""
        last = self.at + (self.horizons[1].length if self.horizons else 0.0)
        patient = self.known
        if self.standing != LIVING and not self.replaying:  # results may go on after a transplant
            patient = self.record.patient
            last = max([last, *usable_results(patient, self.model.spec).times[-1:]])
        times = np.linspace(0, last, POINTS)
        return times, self.model.marker_paths(patient, times)

    @property
    def _lengths(self) -> np.ndarray:
        return np.array([horizon.length for horizon in self.horizons])

    def _curves_at(self, clock: tuple[float, float], times: np.ndarray) -> Curves:
        held = self.view == HELD or self.model.spec.link == "published"
        return patient_curves(self.model, clock, times, self.start, self.at if held else None)


def deviation_spreads(model: FittedModel) -> np.ndarray:
    """(q,) standard deviations of each marker's level and trend; empty if the method has none."""
    if isinstance(model, LinearModel):
        return np.sqrt(np.diag(model.markers.covariance).clip(0))
    return np.empty(0)
