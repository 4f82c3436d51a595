"""What a report is about."""

from __future__ import annotations

from collections.abc import Mapping as Lookup
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from coxian_app.formatting import per
from coxian_app.importing.mapping import Mapping
from coxian_app.report.wording import as_modelled, time_axis
from coxian_core.bootstrap import Bootstrap
from coxian_core.contrasts import Ratios, ratios
from coxian_core.curves import Curves, cohort_average
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import eligible
from coxian_core.data.empirical import Empirical, kaplan_meier
from coxian_core.errors import InputError
from coxian_core.linear.model import LinearModel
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
    files: tuple[str, str | None] = ("results.csv", None)  # names of the results and patients files

    @cached_property
    def cohort(self) -> Cohort:
        if self.data.time_unit != self.unit:
            raise InputError(
                f"The model counts time in {self.unit} and the cohort now does in "
                f"{self.data.time_unit}. Enter the model again in {self.data.time_unit}."
            )
        return eligible(self.data, self.model.spec)[0]

    @cached_property
    def times(self) -> np.ndarray:
        """For drawing curves: from zero for as long as a fair number of patients are followed."""
        ends = np.sort(self.cohort.follow_up[self.cohort.follow_up > 0])
        if not len(ends):
            raise InputError("Every patient's follow-up is zero. Check the follow-up column.")
        return np.linspace(0, ends[-min(5, 1 + len(ends) // 20)], 121)

    @cached_property
    def typical_time(self) -> float:
        """The median follow-up, rounded: when a trend's effect is shown."""
        return float(f"{np.median(self.cohort.follow_up):.2g}")

    @cached_property
    def observed(self) -> Empirical:
        return kaplan_meier(self.cohort.follow_up, self.cohort.event, self.cohort.entry)

    @cached_property
    def cohort_average(self) -> Curves:
        """At `times`."""
        return cohort_average(self.model, self.cohort, self.times)

    @cached_property
    def deviations(self) -> np.ndarray:
        return self.linear.deviations(self.cohort)

    @cached_property
    def bootstrap(self) -> Bootstrap | None:
        stored = self.attachments.get("bootstrap")
        return Bootstrap.from_dict(stored) if stored else None

    @cached_property
    def ratios(self) -> Ratios:
        """As stated, or else from a usual time of forecast over one and two usual horizons."""
        stated = Stated(**self.attachments.get(STATED, {}))
        landmarks, horizon = default_times(self.data, self.model.spec)
        at = landmarks[0] if stated.at is None else stated.at
        twice = [2 * horizon] if at + 2 * horizon <= self.times[-1] else []
        ahead = stated.ahead or [horizon, *twice]
        return ratios(self.model, self.cohort, at, ahead, stated.differences)

    @property
    def linear(self) -> LinearModel:
        """The model, in a section that applies only if `is_linear`."""
        assert isinstance(self.model, LinearModel)
        return self.model

    @property
    def is_linear(self) -> bool:
        return isinstance(self.model, LinearModel)

    @property
    def entered(self) -> bool:
        return self.model.log_likelihood is None

    @property
    def unit(self) -> str:
        return self.model.time_unit

    @property
    def per_time(self) -> str:
        return per(self.unit)

    @property
    def time_axis(self) -> str:
        return time_axis(self.unit)

    def marker_label(self, marker: str) -> str:
        """With its unit, on the scale on which it is modelled."""
        return as_modelled(self.model.spec, marker, self.mapping.label(marker))
