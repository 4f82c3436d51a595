"""What one patient is compared with: the cohort's patients who were still at risk at that time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import eligible
from coxian_core.data.empirical import Incidence, aalen_johansen, smooth_hazard
from coxian_core.frozen import Frozen
from coxian_core.model import FittedModel
from coxian_core.standing import obstacles

TIMES = 25  # at which the typical patient is found
PATIENTS, FEWEST = 400, 5  # from how many, at most and at least


@dataclass(frozen=True, eq=False)
class Fates(Frozen):
    """What became of those at risk at one time. All (T,), and NaN once nobody is followed."""

    survival: np.ndarray  # free of every modelled event
    risk: np.ndarray  # of the event: Aalen-Johansen
    risks: Mapping[str, np.ndarray]  # of each competing event that the model has
    hazard: np.ndarray  # of the event, smoothed
    cumulative_hazard: np.ndarray  # of the event: Nelson-Aalen

    @property
    def competing_risk(self) -> np.ndarray:
        return sum(self.risks.values(), 0 * self.risk)


@dataclass(frozen=True, eq=False)
class Population:
    """Its chances are observed, so a model that fits badly cannot make them reassure."""

    observed: Incidence
    causes: tuple[str, ...]  # of the rows of `observed` after the first
    entries: np.ndarray  # sorted, as are `exits`
    exits: np.ndarray
    hazard_times: np.ndarray
    hazard: np.ndarray
    typical_times: np.ndarray
    typical: Mapping[str, np.ndarray]  # the mean log of each driver among those at risk then

    @classmethod
    def of(cls, model: FittedModel, cohort: Cohort) -> Population:
        """A competing event that the model does not have is a censoring here too."""
        cohort = eligible(cohort, model.spec)[0]
        # Only those who lived to a first result are here, so the time before it was never at risk.
        cohort = cohort.entering(cohort.joins).with_causes(model.competing)
        followed = np.sort(cohort.entry), np.sort(cohort.follow_up)
        typical = _typical(model, cohort)
        return cls(
            aalen_johansen(cohort),
            tuple(model.competing),
            *followed,
            *smooth_hazard(cohort),
            *typical,
        )

    def at_risk(self, at: ArrayLike) -> np.ndarray:
        """How many had entered by each time and were followed beyond it."""
        return np.searchsorted(self.entries, at, "right") - np.searchsorted(self.exits, at, "right")

    def fates(self, at: float, ahead: ArrayLike) -> Fates:
        """`observed.since(at)` has the steps themselves."""
        times, since = at + np.array(ahead, dtype=float, ndmin=1), self.observed.since(at)
        steps = since.steps(times)
        known = (at < self.exits[-1]) & ((times <= self.exits[-1]) | (since.survival[steps] == 0))
        curves = [since.survival[steps], *since.risks[:, steps], since.hazards[0].cumsum()[steps]]
        survival, risk, *others, cumulative = np.where(known, curves, np.nan)
        hazard = np.where(known, np.interp(times, self.hazard_times, self.hazard), np.nan)
        return Fates(
            survival, risk, dict(zip(self.causes, others, strict=True)), hazard, cumulative
        )

    def relative(self, drivers: Mapping[str, np.ndarray], at: np.ndarray) -> dict[str, np.ndarray]:
        """A model's `drivers`, over those of the typical patient at risk at `at`."""
        if not self.typical:
            return dict(drivers)
        return {
            term: factor * np.exp(-np.interp(at, self.typical_times, self.typical[term]))
            for term, factor in drivers.items()
        }

    def typical_multiplier(self, at: np.ndarray) -> np.ndarray:
        """On the scale of the model's own multipliers: their geometric mean among those at risk."""
        logs = (np.interp(at, self.typical_times, each) for each in self.typical.values())
        return np.exp(sum(logs, 0 * at))


def _typical(model: FittedModel, cohort: Cohort) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Nothing, if the model's multiplier is relative to those at risk already."""
    if model.compares_with_those_at_risk:
        return np.empty(0), {}
    cohort = cohort.take(obstacles(model, cohort) == "")
    times, means = [], []
    for at in np.linspace(cohort.joins.min(), cohort.follow_up.max(), TIMES) if len(cohort) else ():
        at_risk = np.flatnonzero((cohort.joins <= at) & (cohort.follow_up >= at))
        known = cohort.take(at_risk[:: 1 + len(at_risk) // PATIENTS]).up_to(at)
        if len(known := known.take(obstacles(model, known) == "")) >= FEWEST:
            logs = model.drivers(model.prepare(known, np.full(len(known), at)))
            times.append(at)
            means.append({term: part.mean() for term, part in logs.items()})
    return np.array(times), {
        term: np.array([m[term] for m in means]) for each in means[:1] for term in each
    }
