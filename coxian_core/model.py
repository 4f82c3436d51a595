"""What every kind of fitted model offers, so that no page or command depends on the method."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from coxian_core.candidates import Candidate
from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design
from coxian_core.data.scope import Scope
from coxian_core.data.spec import ModelSpec
from coxian_core.errors import InputError
from coxian_core.numerics.matrices import square_root
from coxian_core.phase_type.coxian import Coxian

NUDGE = 1e-5  # in standard errors


class Clocks(NamedTuple):
    """Weighted values of each patient's level a and drift c, given their results. All (n, J).

    The weights need not add to 1, and do not yet count the patient's survival so far.
    """

    level: np.ndarray
    drift: np.ndarray
    log_weight: np.ndarray


class MarkerPath(NamedTuple):
    """A marker's expected course, on the scale on which it is measured. All (T,)."""

    patient: np.ndarray
    lower: np.ndarray  # 95% for the patient's underlying course, without measurement error
    upper: np.ndarray
    population: np.ndarray  # the average patient


@dataclass(frozen=True, eq=False)
class FittedModel(ABC):
    """All that prediction needs, and nothing about any one patient.

    A patient runs `baseline` with every rate multiplied by exp(-a - c t). A method says how
    results become a and c; `coxian_core.forecasting` does the rest.
    """

    spec: ModelSpec
    time_unit: str
    design: Design
    scope: Scope
    candidates: tuple[Candidate, ...]  # by number of phases
    phases: int  # the one in use
    notes: tuple[str, ...] = ()  # cautions that hold for every candidate
    fit_seconds: float = 0.0  # CPU time

    @property
    def chosen(self) -> Candidate:
        return next(c for c in self.candidates if c.phases == self.phases)

    @cached_property
    def baseline(self) -> Coxian:
        """The process at a = c = 0."""
        return self.chosen.baseline

    @property
    def average_baseline(self) -> Coxian:
        """The average patient's rates at time zero. Show these: under `value`, a = 0 is nobody."""
        return self.baseline.scaled(float(np.exp(-self.average_clock[0])))

    @property
    def log_likelihood(self) -> float | None:
        """Stage 2's for a two-stage fit, and the whole model's otherwise."""
        return self.chosen.log_likelihood

    @property
    def converged(self) -> bool:
        return self.chosen.converged

    @property
    def cautions(self) -> tuple[str, ...]:
        return self.chosen.cautions + self.notes

    @property
    def parameter_names(self) -> list[str]:
        """Of `chosen.estimates` and `chosen.standard_errors`."""
        return [
            *(f"exit rate {k}" for k in range(1, self.phases + 1)),
            *(f"progression rate {k}" for k in range(1, self.phases)),
            *self.own_parameter_names,
        ]

    @property
    def own_estimates(self) -> np.ndarray:
        """The estimates after the rates."""
        return self.chosen.estimates[2 * self.phases - 1 :]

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
        return [self.with_estimates(estimates) for estimates in moved]

    def to_dict(self) -> dict[str, Any]:
        """The content of model.json. `coxian_core.model_from_dict` restores it."""
        from coxian_core.model_file import model_to_dict

        return model_to_dict(self)

    @classmethod
    def read_fields(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """A subclass's own fields, from what its `describe` added to model.json."""
        return {}

    @property
    @abstractmethod
    def own_parameter_names(self) -> list[str]:
        """Of `own_estimates`."""

    @property
    @abstractmethod
    def average_clock(self) -> tuple[float, float]:
        """a and c of the average patient: no deviations and average covariates."""

    @abstractmethod
    def prepare(self, cohort: Cohort, shift: np.ndarray | None = None) -> Any:
        """What the methods below need of these patients' results; it holds no estimate.

        Every patient has a usable result. `shift` is added to their predicted deviations.
        """

    @abstractmethod
    def central_clocks(self, history: Any) -> tuple[np.ndarray, np.ndarray]:
        """a and c, each (n,), at the predicted deviations."""

    @abstractmethod
    def clocks(self, history: Any, at: np.ndarray) -> Clocks:
        """Enough nodes to integrate over a patient alive at `at` (n,), and to read quantiles."""

    @abstractmethod
    def rough_clocks(self, history: Any, at: np.ndarray) -> Clocks:
        """A few nodes that move smoothly with the estimates, for the delta method."""

    @abstractmethod
    def cohort_clocks(self, cohort: Cohort) -> Clocks:
        """Nodes whose average curve is what Kaplan-Meier estimates in this cohort."""

    @abstractmethod
    def drivers(self, history: Any, at: np.ndarray) -> dict[str, np.ndarray]:
        """Factors (n,) by term, whose product is the multiplier at `at` over the average's."""

    @abstractmethod
    def marker_paths(self, patient: Cohort, times: np.ndarray) -> dict[str, MarkerPath]:
        """For a cohort of one, from all of its results."""

    @abstractmethod
    def refit(self, cohort: Cohort, seed: int) -> Self:
        """The same number of phases on a like cohort, quickly: for the bootstrap."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The chosen estimates as model.json shows them, under `markers` and `survival`.

        The rates are added to `survival` by the caller.
        """

    @classmethod
    @abstractmethod
    def read(cls, described: dict[str, Any], spec: ModelSpec, design: Design) -> np.ndarray:
        """`own_estimates`, from what `describe` gave."""
