"""What every kind of fitted model offers, so that no page or command depends on the method."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from coxian_core import estimands, model_record
from coxian_core.candidates import Candidate
from coxian_core.clocks import Clocks, personal_clock
from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design
from coxian_core.data.eligibility import usable_results
from coxian_core.data.scope import Scope
from coxian_core.data.spec import Z95, ModelSpec
from coxian_core.errors import InputError
from coxian_core.estimands import Estimand, Estimate
from coxian_core.numerics.matrices import square_root
from coxian_core.phase_type.coxian import Coxian

NUDGE = 1e-5  # in standard errors


class MarkerPath(NamedTuple):
    """A marker's expected course, on the scale on which it is measured. All (T,)."""

    patient: np.ndarray
    lower: np.ndarray  # 95% for the patient's underlying course, without measurement error
    upper: np.ndarray
    population: np.ndarray  # the average patient

    @classmethod
    def of(cls, mean: np.ndarray, variance: np.ndarray, average: np.ndarray, log: bool) -> Self:
        """From a normal distribution on the scale on which the marker is modelled."""
        margin = Z95 * np.sqrt(variance.clip(0))
        path = np.array([mean, mean - margin, mean + margin, average])
        return cls(*(np.exp(path.clip(max=700)) if log else path))


class Residuals(NamedTuple):
    """Of each result of one marker, on the scale on which it is modelled."""

    times: np.ndarray
    fitted: np.ndarray  # what the model expects of this patient then
    standardised: np.ndarray


class Lever(NamedTuple):
    """One of a patient's deviations from the average, which a what-if can move."""

    marker: str
    part: Literal["level", "trend"]
    label: str
    spread: float  # its standard deviation, on the scale on which the marker is modelled


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel(ABC):
    """All that prediction needs, and nothing about any one patient.

    A patient runs `baseline` with every rate multiplied by exp(-a - c t). A method says how
    results become a and c; `coxian_core.forecasting` does the rest. Public methods take the
    cohort's own times, and those with a leading underscore take times since `origin`.
    """

    spec: ModelSpec
    time_unit: str
    design: Design
    scope: Scope
    candidates: tuple[Candidate, ...]  # by number of phases
    phases: int  # the one in use
    notes: tuple[str, ...] = ()  # cautions that hold for every candidate
    tallies: tuple[str, ...] = field(default=(), kw_only=True)  # notes that count data, not doubts
    fit_seconds: float = 0.0  # CPU time
    origin: float = 0.0  # when the baseline starts: the cohort's earliest entry
    competing: Mapping[str, Self] = field(default_factory=dict)  # each cause's, on the same markers
    censored_causes: tuple[str, ...] = ()  # competing events that this method treats as censoring

    compares_with_those_at_risk: ClassVar[bool] = False  # its multiplier; else with the average
    takes_binary_markers: ClassVar[bool] = False
    projects_markers: ClassVar[bool] = True  # its forecast follows their paths into the future
    node_count: ClassVar[int] = 320  # about how many `clocks` gives a patient

    def __repr__(self) -> str:
        size = f"{self.scope.patients:,} patients, {self.scope.events:,} events"
        state = "converged" if self.converged else "NOT converged"
        return (
            f"<{self.spec.method} model of {', '.join(self.spec.markers)}; phases: {self.phases}; "
            f"{'entered' if self.entered else f'{size}; {state}'}; cautions: {len(self.cautions)}>"
        )

    @classmethod
    def origin_for(cls, cohort: Cohort, spec: ModelSpec) -> float:
        """The `origin` of a fit to this cohort."""
        return float(cohort.entry.min())

    @property
    def chosen(self) -> Candidate:
        return next(c for c in self.candidates if c.phases == self.phases)

    @cached_property
    def baseline(self) -> Coxian:
        """The process at a = c = 0."""
        return self.chosen.baseline

    @property
    def causes(self) -> tuple[Self, ...]:
        """Itself, then the model of each competing event."""
        return self, *self.competing.values()

    @property
    def average_baseline(self) -> Coxian:
        """The average patient's rates at the origin."""
        return self.baseline.scaled(float(np.exp(-self.average_clock[0])))

    @property
    def log_likelihood(self) -> float | None:
        """Stage 2's for a rolling or two-stage fit, and the whole model's otherwise."""
        return self.chosen.log_likelihood

    @property
    def entered(self) -> bool:
        """Whether it was given by its parameters, and not fitted."""
        return self.log_likelihood is None

    @property
    def converged(self) -> bool:
        return all(cause.chosen.converged for cause in self.causes)

    @property
    def cautions(self) -> tuple[str, ...]:
        return self.chosen.cautions + self.notes

    @property
    def holds_multiplier(self) -> bool:
        """Whether a patient's curve from the origin can only keep their multiplier as it is now."""
        return False

    @property
    def reach(self) -> float:
        """How far ahead its forecasts were trained."""
        return np.inf

    @cached_property
    def estimands(self) -> tuple[Estimand, ...]:
        """Of `chosen.estimates` and `chosen.standard_errors`."""
        return *estimands.rates(self.phases), *self.own_estimands

    @property
    def parameter_names(self) -> list[str]:
        return [estimand.key for estimand in self.estimands]

    @property
    def estimates(self) -> list[Estimate]:
        values, errors = self.chosen.estimates.tolist(), self.chosen.standard_errors.tolist()
        return [Estimate(*row) for row in zip(self.estimands, values, errors, strict=True)]

    @property
    def effects(self) -> list[Estimate]:
        """Those that multiply every rate by exp(-value) for each unit more of their term."""
        return [each for each in self.estimates if each.estimand.role == "effect"]

    @property
    def own_estimates(self) -> np.ndarray:
        """The estimates after the rates."""
        return self.chosen.estimates[2 * self.phases - 1 :]

    @property
    def levers(self) -> tuple[Lever, ...]:
        """What the entries of a forecast's `shift` move."""
        return ()

    @property
    def marker_estimates(self) -> list[Estimate]:
        """Covariates' effects on the markers, where `estimates` does not hold them."""
        return []

    def censored_in(self, cohort: Cohort) -> tuple[str, ...]:
        """The competing events that its risks ignore: any had here or in its own cohort."""
        happened = (name for name, had in cohort.competing.items() if had.any())
        named = dict.fromkeys((*self.censored_causes, *happened))
        return tuple(name for name in named if name not in self.competing)

    def summary(self) -> pd.DataFrame:
        """A row for each estimate of each cause, with its 95% Wald interval."""
        rows = [
            (name, each.estimand.key, each.estimand.role, *each[1:], *each.limits)
            for name, cause in zip(("event", *self.competing), self.causes, strict=True)
            for each in (*cause.estimates, *cause.marker_estimates)
            if cause is self or each.estimand.role != "marker"
        ]
        columns = ["cause", "parameter", "role", "estimate", "standard_error", "lower", "upper"]
        return pd.DataFrame(rows, columns=columns).set_index("parameter")

    def with_phases(self, phases: int) -> Self:
        """Another of the candidates, with no refit."""
        if all(c.phases != phases for c in self.candidates):
            raise InputError(f"No fit with {phases} phases was made. Fit again and ask for it.")
        return replace(self, phases=phases)

    def with_estimates(self, estimates: np.ndarray) -> Self:
        """The same model at other values, taken as exact."""
        return replace(
            self, candidates=(replace(self.chosen, estimates=estimates, covariance=None),)
        )

    @cached_property
    def neighbours(self) -> list[Self]:
        """Models NUDGE standard errors away along each independent direction of uncertainty.

        Squared changes in a forecast, summed over them, give its variance by the delta method.
        """
        if self.chosen.covariance is None:
            return []
        moves = NUDGE * square_root(self.chosen.covariance).T
        moved = self.chosen.estimates + moves[moves.any(axis=1)]
        moved[:, : 2 * self.phases - 1] = np.abs(moved[:, : 2 * self.phases - 1])
        return [self.with_estimates(estimates) for estimates in moved] + [
            replace(self, competing={**self.competing, name: near})
            for name, cause in self.competing.items()
            for near in cause.neighbours
        ]

    def prepare(self, cohort: Cohort, at: np.ndarray, shift: np.ndarray | None = None) -> Any:
        """The `history` that the methods below read, for patients alive at `at` (n,).

        Each has a usable result and none after `at`. `shift` is added to their `levers`.
        """
        return self._prepare(cohort.since(self.origin), at - self.origin, shift)

    def variations(self, history: Any) -> Iterator[Clocks]:
        """Rough clocks, and then the same NUDGE away along each direction of uncertainty."""
        return (near.rough_clocks(history) for near in (self, *self.neighbours))

    def rough_clocks(self, history: Any) -> Clocks:
        """A few nodes that move smoothly with the estimates, for the delta method."""
        return self.clocks(history)

    def lever_positions(self, history: Any) -> np.ndarray:
        """(n, levers) where the results put them, before any shift."""
        raise InputError("This kind of model has no deviations to move.")

    def marker_paths(self, patient: Cohort, times: np.ndarray) -> dict[str, MarkerPath]:
        """For a cohort of one, from all of its results."""
        known = usable_results(patient, self.spec).since(self.origin)
        return self._marker_paths(known, times - self.origin)

    def marker_residuals(self, cohort: Cohort) -> dict[str, Residuals]:
        """Of a cohort as `eligible` leaves it; empty if the method has none."""
        return {}

    def at_risk_from(self, cohort: Cohort) -> np.ndarray:
        """(n,) when the model starts to describe each patient."""
        return cohort.entry

    def baseline_times(self, cohort: Cohort, times: np.ndarray) -> np.ndarray:
        """Where patients are on the baseline's clock at `times` (..., n), given all results."""
        level, drift = self.central_clocks(self.prepare(cohort, cohort.follow_up))
        times = (times - self.origin).clip(0)
        if self.holds_multiplier:  # as the published likelihood has it
            level, drift = level + drift * times, 0 * drift
        return personal_clock(level, drift, times)

    def accrued_hazard(self, cohort: Cohort) -> np.ndarray:
        """(n,) of the event, over each patient's time at risk."""
        clock = self.baseline_times(cohort, np.array([cohort.entry, cohort.follow_up]))
        entered, ended = self.baseline.cumulative_hazard(clock)
        return ended - entered

    def to_dict(self) -> dict[str, Any]:
        """The content of model.json. `coxian_core.model_from_dict` restores it."""
        return model_record.written(self)

    def own_fields(self) -> dict[str, Any]:
        """What a subclass adds to model.json that is the same for every candidate and cause."""
        return {}

    def cause_fields(self) -> dict[str, Any]:
        """What it adds for each cause."""
        return {}

    @classmethod
    def read_cause_fields(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return {}

    @classmethod
    def read_fields(cls, stored: dict[str, Any], spec: ModelSpec, design: Design) -> dict[str, Any]:
        """A subclass's own fields, from what `own_fields` gave."""
        return {}

    @property
    @abstractmethod
    def own_estimands(self) -> list[Estimand]:
        """Of `own_estimates`."""

    @property
    @abstractmethod
    def average_clock(self) -> tuple[float, float]:
        """a and c of the average patient: no deviations and average covariates."""

    @abstractmethod
    def _prepare(self, cohort: Cohort, at: np.ndarray, shift: np.ndarray | None) -> Any:
        """It must hold no estimate that `neighbours` moves."""

    @abstractmethod
    def central_clocks(self, history: Any) -> tuple[np.ndarray, np.ndarray]:
        """a and c from the origin, each (n,), at the predicted deviations."""

    @abstractmethod
    def clocks(self, history: Any) -> Clocks:
        """Enough nodes to integrate over each patient, and to read quantiles."""

    @abstractmethod
    def cohort_clocks(self, cohort: Cohort) -> Clocks:
        """As of `at_risk_from`: nodes whose average curve is what Kaplan-Meier estimates."""

    @abstractmethod
    def drivers(self, history: Any) -> dict[str, np.ndarray]:
        """The logs (n,) of the factors, by term, whose product is the multiplier."""

    @abstractmethod
    def _marker_paths(self, patient: Cohort, times: np.ndarray) -> dict[str, MarkerPath]:
        """Covariates that change are held at their latest value by each time."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The chosen estimates as model.json shows them, without the rates."""

    @classmethod
    @abstractmethod
    def read(cls, described: dict[str, Any], spec: ModelSpec, design: Design) -> np.ndarray:
        """`own_estimates`, from what `describe` gave."""
