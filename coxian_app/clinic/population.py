"""The cohort's own curves, which every patient's are drawn against."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from coxian_core.curves import Curves, cohort_average
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import eligible
from coxian_core.data.empirical import kaplan_meier
from coxian_core.model import FittedModel


@dataclass(frozen=True, eq=False)
class Population:
    """The model's average over the cohort, and the observed steps that estimate it."""

    average: Curves
    step_times: np.ndarray
    survival: np.ndarray  # Kaplan-Meier
    cumulative_hazard: np.ndarray  # Nelson-Aalen

    @classmethod
    def of(cls, model: FittedModel, cohort: Cohort) -> Population:
        cohort = eligible(cohort, model.spec)[0]
        steps = kaplan_meier(cohort.follow_up, cohort.event, cohort.entry).thinned(300)
        times = cohort.follow_up.max() * np.linspace(0, 1, 101) ** 1.5
        average = cohort_average(model, cohort, times)
        return cls(average, steps.times, steps.survival, steps.cumulative_hazard)

    def since(self, start: float) -> Population | None:
        """Among those still at risk at `start`; None if nobody was."""
        step = np.searchsorted(self.step_times, start, side="right") - 1
        whole = self.average
        if start >= whole.times[-1] or self.survival[step] == 0:
            return None
        times = np.append(start, whole.times[whole.times > start])
        cumulative = np.interp(times, whole.times, whole.cumulative_hazard)
        return Population(
            Curves(times, cumulative - cumulative[0], np.interp(times, whole.times, whole.hazard)),
            self.step_times[step:].clip(start),
            self.survival[step:] / self.survival[step],
            self.cumulative_hazard[step:] - self.cumulative_hazard[step],
        )
