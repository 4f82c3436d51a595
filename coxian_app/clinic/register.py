"""An extract in a model's time unit, and what every request needs to know of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from coxian_app.clinic.calendar import as_date, days_at
from coxian_app.clinic.setting import Range
from coxian_core.data.cohort import Cohort
from coxian_core.standing import LIVING, standings, todays


@dataclass(frozen=True, eq=False)
class Register:
    data: Cohort

    @cached_property
    def places(self) -> dict[str, int]:
        return {patient_id: place for place, patient_id in enumerate(self.data.ids)}

    @cached_property
    def names(self) -> pd.Series:
        return pd.Series(self.data.ids, dtype="str")

    @cached_property
    def living(self) -> np.ndarray:
        return standings(self.data) == LIVING

    @cached_property
    def longest(self) -> float:
        return float(todays(self.data).max(initial=0))

    @cached_property
    def latest_record(self) -> date | None:
        return as_date(np.fmax.reduce(days_at(self.data, todays(self.data)), initial=np.nan))

    def spelt_like(self, typed: str) -> list[int]:
        """The places of the ids that differ from this one at most in letter case."""
        return self._by_spelling.get(typed.casefold(), [])

    def namesake(self, typed: str) -> int | None:
        """The place of the one patient whom an id typed by hand can mean."""
        alike = self.spelt_like(typed)
        return alike[0] if len(alike) == 1 else self.places.get(typed)

    def ranges(self, fitted: Mapping[str, Sequence[float]]) -> dict[str, Range]:
        """Those that a model was fitted to. A model entered by hand has only the extract's."""
        found = dict(self._ranges)
        for name in found.keys() & fitted.keys():
            found[name] = found[name]._replace(low=fitted[name][0], high=fitted[name][1])
        return found

    @cached_property
    def _by_spelling(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for patient_id, place in self.places.items():
            found.setdefault(patient_id.casefold(), []).append(place)
        return found

    @cached_property
    def _ranges(self) -> dict[str, Range]:
        data, found = self.data, {}
        for name, column in {**data.covariates, **data.markers}.items():
            if isinstance(column, np.ndarray) and len(seen := column[~np.isnan(column)]):
                found[name] = Range(seen.min(), seen.max(), bool(np.isin(seen, (0, 1)).all()))
        return found
