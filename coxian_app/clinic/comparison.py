"""The patients whom each one is compared with: the extract that the model was fitted to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coxian_core.curves import Curves, cohort_average
from coxian_core.data.cohort import Cohort
from coxian_core.errors import InputError
from coxian_core.model import FittedModel
from coxian_core.population import Population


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
    def average(self) -> Curves | None:
        """The model's average over the cohort, from the start."""
        start, end = self.model.origin, np.nanmax(self.cohort.follow_up)
        try:
            times = start + (end - start) * np.linspace(0, 1, 101) ** 1.5
            return cohort_average(self.model, self.cohort, times)
        except InputError:
            return None
