"""What a report is about."""

from __future__ import annotations

from collections.abc import Mapping as Lookup
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from coxian_app.figures.checks import round_steps
from coxian_app.formatting import per
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.names import counts_age
from coxian_app.report.wording import as_modelled
from coxian_app.time_scale import TimeScale
from coxian_app.verdict import STRAYS, Verdict, verdict_on
from coxian_core.agreement import Agreement, agreement
from coxian_core.bootstrap import Bootstrap
from coxian_core.cohort_risks import cohort_risks
from coxian_core.contrasts import Ratios, ratios
from coxian_core.curves import Curves, cohort_average
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import eligible
from coxian_core.data.empirical import Empirical, Incidence, aalen_johansen, kaplan_meier
from coxian_core.errors import InputError
from coxian_core.model import FittedModel
from coxian_core.validation.landmarks import default_times

STATED = "stated effects"  # the kind of attachment that holds a `Stated`


@dataclass(frozen=True)
class Stated:
    """The times and differences for which a report gives ratios of risks and hazards."""

    at: float | None = None
    ahead: Sequence[float] = ()
    differences: Lookup[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Subject:
    """A model, and the patients against whom it is shown."""

    model: FittedModel
    data: Cohort  # as imported; `cohort` is what the model uses of it
    mapping: Mapping
    name: str
    source: str  # the cohort's name, or its file's
    simulated: bool = False
    attachments: Lookup[str, Any] = field(default_factory=dict)  # later work, such as "bootstrap"
    # The names of the results and patients files; None if the cohort came from no file.
    files: tuple[str, str | None] | None = ("results.csv", None)

    @cached_property
    def cohort(self) -> Cohort:
        if self.data.time_unit != self.unit:
            raise InputError(
                f"The model counts time in {self.unit} and the cohort now does in "
                f"{self.data.time_unit}. Enter the model again in {self.data.time_unit}."
            )
        return eligible(self.data, self.model.spec)[0]

    @cached_property
    def watched(self) -> Cohort:
        """`cohort`, with each patient entering when the model starts to describe them."""
        cohort = self.cohort
        return cohort.entering(self.model.at_risk_from(cohort))

    @cached_property
    def times(self) -> np.ndarray:
        """For drawing curves: for as long as a fair number of patients are at risk."""
        cohort = self.watched.take(self.watched.follow_up > self.watched.entry)
        if not len(cohort):
            raise InputError("Every patient's follow-up is zero. Check the follow-up column.")
        few = min(5, 1 + len(cohort) // 20)
        start = max(np.sort(cohort.entry)[few - 1], self.model.origin)
        end = np.sort(cohort.follow_up)[-few]
        if end <= start:
            raise InputError("These patients were not followed over the model's times.")
        return np.linspace(start, end, 121)

    @property
    def set_times(self) -> np.ndarray:
        """Round times for a table, after the first of `times`."""
        start, end = self.times[[0, -1]]
        ticks = round_steps(end, 8, start)
        return ticks[ticks > start]

    @cached_property
    def typical_time(self) -> float:
        """The median end of follow-up, rounded: when a trend's effect is shown."""
        return float(f"{np.median(self.cohort.follow_up):.2g}")

    @cached_property
    def observed(self) -> Empirical:
        """From the first of `times`, with any competing event as censoring."""
        cohort = self.watched
        return kaplan_meier(cohort.follow_up, cohort.event, cohort.entry.clip(self.times[0]))

    @cached_property
    def cohort_average(self) -> Curves:
        """What `observed` estimates, at `times`."""
        curves = cohort_average(self.model, self.cohort, self.times)
        since = curves.cumulative_hazard - curves.cumulative_hazard[0]
        return replace(curves, cumulative_hazard=since)

    @cached_property
    def causes(self) -> dict[str, FittedModel]:
        """The event's model, then each competing event's, by name."""
        return {self.mapping.event_name: self.model, **self.model.competing}

    @property
    def censored(self) -> list[str]:
        """The events that every risk in the report treats as censoring."""
        transplants = [] if np.isnan(self.cohort.transplant_time).all() else ["transplant"]
        return list(dict.fromkeys([*self.unmodelled, *transplants]))

    @property
    def unmodelled(self) -> tuple[str, ...]:
        return self.model.censored_in(self.data)

    @cached_property
    def observed_risks(self) -> Incidence:
        """Of `causes`, from the first of `times`."""
        return aalen_johansen(self.watched.with_causes(self.model.competing)).since(self.times[0])

    @cached_property
    def fitted_risks(self) -> np.ndarray:
        """(causes, T) what `observed_risks` estimates, at `times`."""
        return cohort_risks(self.model, self.cohort, self.times)

    @cached_property
    def agreement(self) -> Agreement:
        return agreement(self.model, self.cohort)

    @cached_property
    def verdict(self) -> Verdict:
        """An older or entered model does not say that it strays, so that is found afresh."""
        return verdict_on(self.model, {**self.attachments, STRAYS: self.agreement.caution})

    @cached_property
    def bootstrap(self) -> Bootstrap | None:
        stored = self.attachments.get("bootstrap")
        return Bootstrap.from_dict(stored) if stored else None

    @cached_property
    def ratios(self) -> Ratios:
        return self.ratios_of(None)

    def ratios_of(self, cause: str | None) -> Ratios:
        """As stated, or else from a usual time of forecast over one and two usual horizons."""
        stated = Stated(**self.attachments.get(STATED, {}))
        landmarks, horizon = default_times(self.data, self.model.spec)
        at = landmarks[0] if stated.at is None else stated.at
        twice = [2 * horizon] if at + 2 * horizon <= self.times[-1] else []
        ahead = stated.ahead or [horizon, *twice]
        return ratios(self.model, self.cohort, at, ahead, stated.differences, cause)

    @property
    def unit(self) -> str:
        return self.model.time_unit

    @property
    def per_time(self) -> str:
        return per(self.unit)

    @property
    def scale(self) -> TimeScale:
        age = counts_age(self.mapping.time, self.mapping.entry, self.mapping.start)
        return TimeScale(self.unit, self.model.origin, age)

    @property
    def time_axis(self) -> str:
        return self.scale.title

    def marker_label(self, marker: str) -> str:
        """With its unit, on the scale on which it is modelled."""
        return as_modelled(self.model.spec, marker, self.mapping.label(marker))
