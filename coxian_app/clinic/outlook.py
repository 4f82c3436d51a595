"""Everything that the patient page shows, for one patient and one position of its controls."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from coxian_app.clinic import forms
from coxian_app.clinic.comparison import Comparison
from coxian_app.clinic.history import History
from coxian_app.clinic.horizons import Horizon
from coxian_app.clinic.labels import Labels
from coxian_app.clinic.plausibility import doubts_about_results
from coxian_app.clinic.records import Record, Result, with_results
from coxian_app.clinic.setting import Setting
from coxian_app.formatting import day
from coxian_app.numerals import read_number
from coxian_app.time_scale import aside
from coxian_core import forecasting
from coxian_core.assessment import Assessment, assess
from coxian_core.curves import Curves, own_curves, patient_curves
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import usable_results
from coxian_core.errors import InputError
from coxian_core.model import FittedModel, MarkerPath
from coxian_core.population import Fates
from coxian_core.standing import LIVING, obstacles, todays

FROM_TODAY, FROM_ZERO, HELD = "today", "zero", "held"
POINTS = 61


@dataclass(frozen=True)
class Question:
    """The page's controls, as they came from the browser."""

    at: Any = None  # None: the last contact
    view: str = FROM_TODAY
    deviations: Mapping[str, Any] = field(default_factory=dict)  # by lever; only those moved
    trial: forms.Form = field(default_factory=forms.Form)
    marker: str = ""  # to bring into view, where there are many

    @classmethod
    def of(cls, sent: Mapping[str, Any]) -> Question:
        names = ("at", "view", "deviations", "marker")
        controls = {name: sent[name] for name in names if name in sent}
        return cls(**controls, trial=forms.Form.of(sent.get("trial", {})))


class Shares(NamedTuple):
    """Of people at one horizon. They add to 1."""

    survival: float
    risk: float
    risks: Mapping[str, float]  # of each competing event

    @classmethod
    def of(cls, fates: Fates | forecasting.Forecast, place: Any) -> Shares:
        risks = {name: float(risk[place]) for name, risk in fates.risks.items()}
        return cls(float(fates.survival[place]), float(fates.risk[place]), risks)


class Chance(NamedTuple):
    horizon: Horizon
    supported: bool
    survival: float
    risk: float
    risks: Mapping[str, float]
    lower: float  # of survival
    upper: float
    risk_lower: float
    risk_upper: float
    others: Shares | None  # what became of the cohort's patients who were at risk at that time

    @property
    def competing_risk(self) -> float:
        return sum(self.risks.values())


def people_free(shares: Chance | Shares) -> int:
    """Of 100, those left once each event's have been counted, so that the figures add up."""
    return max(100 - sum(round(100 * each) for each in (shares.risk, *shares.risks.values())), 0)


@dataclass(frozen=True, eq=False)
class Outlook:
    """Each part is worked out when it is first read."""

    history: History
    comparison: Comparison
    at: float
    view: str = FROM_TODAY
    moved: Mapping[int, float] = field(default_factory=dict)  # levers set by hand
    unsaved: Sequence[Result] = ()
    replaced: Result | None = None  # the saved result that is being corrected
    refusal: str = ""  # of a result being tried
    doubts: Sequence[str] = ()  # about a result being tried
    curved: bool = True  # whether `curves` answer the view that was asked for
    marker: str = ""  # as in `Question`
    banded: bool = True

    @classmethod
    def of(cls, history: History, comparison: Comparison, question: Question) -> Outlook:
        setting, record, trial = history.setting, history.record, question.trial
        model, unsaved, doubts, refusal = setting.model, [], [], ""
        replaced, rest = record.entry(trial.replaces), record.without(trial.replaces)
        if trial.replaces and not replaced:
            refusal = forms.GONE
        elif trial.filled:
            try:
                unsaved = forms.read_results(setting, rest, trial)
                doubts = doubts_about_results(setting, rest, unsaved)
            except InputError as error:
                refusal = str(error)
        at = max(rest.today, unsaved[0].time) if unsaved else record.today
        if math.isclose(at, record.today, rel_tol=1e-12):  # a typed date, but for rounding
            at = record.today
        if question.at is not None:
            at = forms.read_time(setting.labels.scale, question.at)
        views = views_of(model)
        view = question.view if question.view in views else FROM_TODAY
        curved = True
        if record.standing != LIVING and at >= record.today:
            # A last multiplier, held from the start, says nothing of the years before a collapse.
            curved = view != FROM_TODAY or FROM_ZERO in views
            at, view = record.today, [*views][1] if view == FROM_TODAY else view
        moved = {
            k: read_number(question.deviations[str(k)], "A deviation")
            for k in range(len(model.levers))
            if str(k) in question.deviations
        }
        tried = unsaved, replaced, refusal, doubts
        return cls(history, comparison, at, view, moved, *tried, curved, question.marker)

    @property
    def setting(self) -> Setting:
        return self.history.setting

    @property
    def record(self) -> Record:
        """As it is saved."""
        return self.history.record

    @property
    def model(self) -> FittedModel:
        return self.setting.model

    @property
    def labels(self) -> Labels:
        return self.setting.labels

    @property
    def standing(self) -> str:
        return self.record.standing

    @property
    def visits(self) -> list[float]:
        return self.history.visits.tolist()

    @cached_property
    def patient(self) -> Cohort:
        """As they would be if the unsaved result were saved."""
        gone = self.replaced if self.unsaved else None
        record = self.record.without(gone.id) if gone else self.record
        return with_results(record.patient, self.unsaved)

    @cached_property
    def replaying(self) -> bool:
        """A correction may move the last contact back, and that is no replay."""
        return self.at < min(self.record.today, float(todays(self.patient)[0]))

    def when(self, time: float) -> str:
        """A time, with its date if that is known."""
        elapsed, dated = self.labels.time(time), self.record.date_of(time)
        return elapsed + (f" ({day(dated)})" if dated else aside(time, self.model.time_unit))

    @cached_property
    def known(self) -> Cohort:
        """The patient's results up to `at`, with any unsaved one, and nothing of their outcome."""
        past, never = self.patient.up_to(self.at), np.array([np.nan])
        return replace(past, event=np.array([False]), competing={}, transplant_time=never)

    @cached_property
    def assessment(self) -> Assessment:
        population = self.comparison.population
        return assess(
            self.model,
            self.known,
            self.at,
            self.ahead,
            band=self.banded,
            shift=self.shift,
            population=population,
        )

    @cached_property
    def obstacle(self) -> str:
        """Why there is nothing to show. If there is one, read none of the parts below."""
        return str(obstacles(self.model, self.known)[0] or self.assessment.obstacle[0])

    @cached_property
    def horizons(self) -> list[Horizon]:
        """None once the patient's time at risk has ended."""
        return self.setting.horizons if self.standing == LIVING or self.replaying else []

    @property
    def end(self) -> float:
        """Of the time axis. It holds still during a replay."""
        latest = max([self.at, self.record.today, *self.record.patient.times[-1:]])
        return max(self.setting.span, latest + self.setting.horizons[-1].length)

    @property
    def supported_until(self) -> float:
        """Later curves are extrapolation: past the cohort's follow-up, or the forecast's reach."""
        ahead = self.model.reach if self.view == FROM_TODAY else np.inf
        return min(self.model.scope.until(np.inf), self.at + ahead)

    @cached_property
    def unchanged(self) -> Outlook | None:
        """As it is saved, to compare with."""
        if not (self.unsaved or self.moved):
            return None
        at = self.at if self.replaying else max(self.at, self.record.today)
        plain = replace(self, at=at, moved={}, unsaved=(), replaced=None, banded=False)
        return None if plain.obstacle else plain

    @cached_property
    def predicted(self) -> np.ndarray:
        """Where the results put each of the model's levers."""
        return forecasting.lever_positions(self.model, self.known, self.at)[0]

    @cached_property
    def shift(self) -> np.ndarray | None:
        if not self.moved:
            return None
        return np.array([self.moved.get(k, own) - own for k, own in enumerate(self.predicted)])

    @cached_property
    def ahead(self) -> np.ndarray:
        """Crowded toward today, where the curves bend most, and holding each horizon."""
        if not self.horizons:
            return np.zeros(1)
        return np.union1d((self.end - self.at) * np.linspace(0, 1, POINTS) ** 1.5, self._lengths)

    @property
    def forecast(self) -> forecasting.Forecast:
        return self.assessment.forecast

    @cached_property
    def others(self) -> Fates | None:
        """What became of the cohort's patients who were at risk at `at`, over `ahead`."""
        population = self.comparison.population
        return population.fates(self.at, self.ahead) if population else None

    @cached_property
    def multiplier(self) -> float:
        """Over that of the typical patient at risk at `at`."""
        return float(self.assessment.multiplier[0])

    @cached_property
    def chances(self) -> list[Chance]:
        found, supported, others = self.forecast, self.assessment.supported[0], self.others
        return [
            Chance(
                horizon,
                bool(supported[k]),
                *Shares.of(found, (0, k)),
                lower=float(found.lower[0, k]),
                upper=float(found.upper[0, k]),
                risk_lower=float(found.risk_lower[0, k]),
                risk_upper=float(found.risk_upper[0, k]),
                others=Shares.of(others, k) if others and others.survival[k] >= 0 else None,
            )
            for horizon, k in zip(
                self.horizons, self.ahead.searchsorted(self._lengths), strict=True
            )
        ]

    @property
    def start(self) -> float:
        """The time at which the curves begin."""
        return self.at if self.view == FROM_TODAY else self.model.origin

    @cached_property
    def curves(self) -> Curves:
        """Of the event's own hazard."""
        if self.view == FROM_TODAY:
            found = self.forecast
            return Curves(self.at + self.ahead, found.cumulative_hazard[0], found.hazard[0])
        times = self.start + (self.end - self.start) * np.linspace(0, 1, 121) ** 1.5
        return own_curves(self.model, self.known, self.at, times, self.view == HELD, self.shift)

    @cached_property
    def average_curves(self) -> Curves:
        """The model's average patient, from the start."""
        held_at = self.at if self.view == HELD else None
        model = self.model
        return patient_curves(model, model.average_clock, self.curves.times, held_at=held_at)

    @cached_property
    def drivers(self) -> dict[str, float]:
        return {term: float(factor[0]) for term, factor in self.assessment.drivers.items()}

    @cached_property
    def phases(self) -> forecasting.PhaseOutlook:
        """At `at`, and then at each supported horizon."""
        ahead = [0.0, *(chance.horizon.length for chance in self.chances if chance.supported)]
        return forecasting.phase_outlook(self.model, self.known, self.at, ahead, self.shift)

    @cached_property
    def marker_paths(self) -> tuple[np.ndarray, dict[str, MarkerPath]]:
        """Times, and each marker's course at them: to the middle horizon, if the model projects it.

        Any other path turns back to the patient's long-run line, and would reassure in a collapse.
        """
        patient, first = self.known, max(self.model.origin, min(self.visits, default=self.at))
        if not self.horizons:  # results may go on after a transplant
            patient = self.record.patient
        last = max([self.at, *usable_results(patient, self.model.spec).times[-1:]])
        projected = self.horizons and self.model.projects_markers
        ahead = self.horizons[1].length * np.linspace(0, 1, 13)[1:] if projected else np.empty(0)
        # Crowded toward the latest result, where the path matters most.
        past = last - (last - min(first, last)) * np.linspace(1, 0, POINTS) ** 1.5
        times = np.append(past, last + ahead)
        return times, self.model.marker_paths(patient, times)

    @property
    def _lengths(self) -> np.ndarray:
        return np.array([horizon.length for horizon in self.horizons])


def views_of(model: FittedModel) -> dict[str, str]:
    """What the curves can show, the forecast first."""
    own = {} if model.holds_multiplier else {FROM_ZERO: "From the start, with the averages"}
    return {FROM_TODAY: "Forecast"} | own | {HELD: "Paper's view"}
