"""The patients whom each one is compared with: the extract that the model was fitted to."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from coxian_core.curves import Curves, cohort_average
from coxian_core.data.cohort import Cohort
from coxian_core.errors import InputError
from coxian_core.model import FittedModel
from coxian_core.population import Population


class Spacing(NamedTuple):
    """Of the times between a patient's results."""

    typical: float
    long: float  # longer than 19 in 20


@dataclass(frozen=True, eq=False)
class Comparison:
    """Either part is None if the model cannot read the cohort, as one entered by hand may not."""

    model: FittedModel
    cohort: Cohort

    @cached_property
    def population(self) -> Population | None:
        try:
            return Population.of(self.model, self.cohort)
        except InputError:
            return None

    @cached_property
    def spacing(self) -> dict[str, Spacing]:
        """By marker. One that is measured at few visits is not overdue between them."""
        scope, markers = self.model.scope, self.model.spec.markers
        found = dict.fromkeys(markers, Spacing(scope.typical_gap or 0, scope.long_gap or np.inf))
        for name in found.keys() & self.cohort.markers.keys() if len(markers) > 1 else ():
            if len(gaps := self.cohort.results_of(name).gaps()):
                found[name] = Spacing(*np.maximum(found[name], np.quantile(gaps, [0.5, 0.95])))
        return found

    @cached_property
    def average(self) -> Curves | None:
        """The model's average over the cohort, from the start."""
        start, end = self.model.origin, np.nanmax(self.cohort.follow_up)
        try:
            times = start + (end - start) * np.linspace(0, 1, 101) ** 1.5
            return cohort_average(self.model, self.cohort, times)
        except InputError:
            return None
