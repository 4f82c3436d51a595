"""A fit for each number of phases, and the choice among them. Every method shares this."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coxian_core.data.spec import ModelSpec, Progress
from coxian_core.data.stored import numbers
from coxian_core.errors import InputError
from coxian_core.frozen import Frozen
from coxian_core.numerics.optimiser import Objective, carry_covariance, curvature
from coxian_core.phase_type.coxian import Coxian

FEWEST_EVENTS_PER_PARAMETER = 3
ADVISED_EVENTS_PER_PARAMETER = 10
SMALL_ROOT = 1e-2  # of a rate: one move in ten thousand typical follow-ups
SLOWEST, FASTEST = 1e-6, 1e7  # moves in a typical follow-up
RUNAWAY = (
    "The estimates run off without limit: these patients are too few, or too cleanly separated, "
    "for this model. Use fewer phases or covariates, or the rolling method."
)
NOT_CONVERGED = "The fit did not converge, so do not rely on it. Try fewer phases or covariates."


@dataclass(frozen=True, eq=False)
class Candidate(Frozen):
    """The best fit found for one number of phases."""

    phases: int
    estimates: np.ndarray  # exit rates, progression rates, then the method's own parameters
    parameter_count: int  # those estimated
    log_likelihood: float | None = None  # None for a model entered by its parameters
    patients: int = 0
    covariance: np.ndarray | None = None  # of the estimates, from the observed information
    undetermined: tuple[int, ...] = ()  # positions of estimates on a boundary or a flat ridge
    converged: bool = True
    starts: int = 0
    starts_agreed: int = 0
    cautions: tuple[str, ...] = ()
    marker_log_likelihoods: tuple[float, ...] = ()  # of each marker alone, at these estimates
    # The log-likelihood of patients left out in turn. It stands in for AIC where spells overlap.
    held_out: float | None = None

    def check(self, phases: int) -> Candidate:
        """Itself, if its fields are of the right kinds: for one that was read from a file."""
        scores = [score for score in (self.log_likelihood, self.held_out) if score is not None]
        numbers([self.parameter_count, self.starts, self.starts_agreed, *scores])
        if self.phases != phases or not set(self.undetermined) <= set(range(len(self.estimates))):
            raise ValueError("estimates")
        if not all(isinstance(caution, str) for caution in self.cautions):
            raise ValueError("cautions")
        return self

    @property
    def baseline(self) -> Coxian:
        return Coxian.from_rates(self.estimates[: 2 * self.phases - 1])

    @property
    def aic(self) -> float | None:
        return self._penalised(2.0)

    @property
    def bic(self) -> float | None:
        """With the number of patients as the sample size."""
        return self._penalised(float(np.log(max(self.patients, 1))))

    @property
    def standard_errors(self) -> np.ndarray:
        """NaN where there is none: not estimated, on a boundary, or on a flat ridge."""
        if self.covariance is None:
            return np.full(len(self.estimates), np.nan)
        errors = np.sqrt(np.diag(self.covariance).clip(0))
        errors[list(self.undetermined)] = np.nan
        return np.where(errors > 0, errors, np.nan)

    def _penalised(self, price: float) -> float | None:
        if self.log_likelihood is None or self.held_out is not None:
            return None
        return price * self.parameter_count - 2 * self.log_likelihood


class Unsound(ArithmeticError):
    """An optimum that no reader should see: its numbers have overflowed or run away."""


def _on_boundary(point: np.ndarray, phases: int, objective: Objective) -> np.ndarray:
    """Put exactly at zero the rates that the optimiser left beside it, if the fit is no worse."""
    best = objective(point)[0]
    for k in np.flatnonzero(np.abs(point[: 2 * phases - 1]) < SMALL_ROOT):
        without = np.where(np.arange(len(point)) == k, 0.0, point)
        if abs(objective(without)[0] - best) < 1e-5:
            point = without
    return point


def candidate_at(
    point: np.ndarray,
    objective: Objective,
    natural: Callable[[np.ndarray], np.ndarray],
    phases: int,
    cohort_size: tuple[int, int],
    time_scale: float,
    survival_parameters: int,
    starts: tuple[int, int],
) -> Candidate:
    """Describe an optimum: its standard errors, whether it converged, and what to beware of.

    `point` begins with the roots of the rates, `objective` measures time in `time_scale`, and
    `natural` turns a point into estimates. `cohort_size` is patients and events; `starts` is how
    many were tried and how many agreed.
    """
    point, (patients, events) = _on_boundary(point, phases, objective), cohort_size
    value, estimates, size = objective(point)[0], natural(point), 2 * phases - 1
    paces = estimates[:size] * time_scale
    plausible = (paces == 0) | ((paces > SLOWEST) & (paces < FASTEST))
    if not (abs(value) < 1e6 * patients and plausible.all() and np.isfinite(estimates).all()):
        raise Unsound
    shape = curvature(objective, point)
    covariance = carry_covariance(natural, point, shape.covariance)
    if not np.isfinite(covariance).all():
        raise Unsound
    baseline = Coxian.from_rates(estimates[:size])
    # Find the estimates that the flat directions move, since one can move many.
    loose = np.diag(carry_covariance(natural, point, np.diag(shape.flat * 1.0))) > 0
    loose[:size] |= baseline.rates == 0

    cautions = []
    if not shape.converged:
        cautions.append(NOT_CONVERGED)
    if shape.flat.any():
        cautions.append(
            "The likelihood is flat in some direction: other values fit as well, so some "
            "estimates have no standard error. Fewer phases may do."
        )
    if (baseline.rates == 0).any():
        cautions.append(
            "A rate is estimated at zero, its boundary. That is common in Coxian fits. It has no "
            "standard error, and bands take it as exact."
        )
    if baseline.plateau > 0:
        cautions.append(
            f"The curve has a plateau: in the model {baseline.plateau:.0%} of patients never have "
            "the event. Follow-up cannot show that anyone is cured, so ignore the far tail."
        )
    cautions += few_events(events, survival_parameters)
    if starts[0] > 5 and starts[1] == 1:
        cautions.append("Only one start reached this fit, so a better one may exist.")
    return Candidate(
        phases=phases,
        estimates=estimates,
        parameter_count=len(point),
        log_likelihood=float(-value - events * np.log(time_scale)),
        patients=patients,
        covariance=covariance,
        undetermined=tuple(np.flatnonzero(loose).tolist()),
        converged=shape.converged,
        starts=starts[0],
        starts_agreed=starts[1],
        cautions=tuple(cautions),
    )


def few_events(events: int, parameters: int, kind: str = "survival") -> list[str]:
    """A caution, if one is due."""
    if events >= ADVISED_EVENTS_PER_PARAMETER * parameters:
        return []
    return [
        f"There are few events: {events} for {parameters} {kind} parameters. "
        f"With under {ADVISED_EVENTS_PER_PARAMETER} for each, estimates are unstable."
    ]


def most_phases(events: int, coefficients: int) -> int:
    """How many phases the events can support beside this many coefficients."""
    if events == 0:
        raise InputError(
            "No patient had the event, so there is no survival to fit. "
            "Check which value of the status column means the event."
        )
    if coefficients and events <= coefficients + 1:
        raise InputError(
            f"There are too few events: {events} for {coefficients + 1} survival parameters. "
            "Use a larger cohort, or fewer markers and risk covariates."
        )
    return max(1, (events // FEWEST_EVENTS_PER_PARAMETER - coefficients + 1) // 2)


def supported_phases(spec: ModelSpec, events: int, coefficients: int) -> int:
    """The most phases to fit."""
    supported = most_phases(events, coefficients)
    if spec.phases and spec.phases > supported:
        raise InputError(
            f"{events} events cannot support {spec.phases} phases. Choose {supported} or fewer."
        )
    return spec.phases or min(spec.max_phases, supported)


def grow_phases(
    fit_next: Callable[[int], Candidate],
    spec: ModelSpec,
    events: int,
    coefficients: int,
    progress: Progress,
) -> tuple[tuple[Candidate, ...], int]:
    """The fits of 1, 2, ... phases, until AIC has not improved for two steps, and the choice."""
    last = supported_phases(spec, events, coefficients)
    candidates: list[Candidate] = []
    for phases in range(1, last + 1):
        # Larger fits take longer, roughly with the square of their size.
        share = 0.1 + 0.9 * ((phases - 1) / last) ** 2
        progress(share, f"Fitting {phases} phase{'s' * (phases > 1)}")
        try:
            candidates.append(fit_next(phases))
        except (Unsound, np.linalg.LinAlgError):
            continue
        if spec.phases is None and phases >= _best(candidates).phases + 2:
            break
    if not candidates or spec.phases not in (None, candidates[-1].phases):
        raise Unsound
    return tuple(candidates), spec.phases or _best(candidates).phases


def _best(candidates: list[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: (not candidate.converged, candidate.aic))
