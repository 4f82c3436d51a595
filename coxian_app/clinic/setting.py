"""Which cohort and model a clinician is looking at. It holds nothing about any one patient."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import NamedTuple

from coxian_app.clinic.horizons import Horizon, horizons_of
from coxian_app.clinic.labels import Labels
from coxian_app.formatting import day
from coxian_core.data.design import Covariate
from coxian_core.data.spec import DAYS_IN
from coxian_core.model import FittedModel

MOST_MARKERS, MOST_LISTED = 4, 9  # that a page draws at once, and that it names: the model's first


class Edition(NamedTuple):
    """A page that was drawn for one edition is out of date under any other."""

    version: int  # of the published model; 0 if there is none
    extract: int

    def __str__(self) -> str:
        return f"{self.version}.{self.extract}"


class Range(NamedTuple):
    """The values that a marker or a numeric covariate has been seen to take."""

    low: float
    high: float
    binary: bool = False


@dataclass(frozen=True)
class Setting:
    cohort_id: str
    cohort_name: str
    simulated: bool
    edition: Edition
    extracted_at: datetime
    latest_record: date | None  # the extract's last result or contact; None if it has no dates
    fit_id: str
    fit_name: str
    version: int | None  # None: not the published model
    dated: datetime  # of publication, or else of the fit
    model: FittedModel
    labels: Labels
    longest: float  # the time that the extract's longest follow-up has reached
    ranges: Mapping[str, Range]
    changing: tuple[str, ...]  # the covariates that are recorded with each result
    watch: str  # a warning, if events have clearly parted from the model's forecasts

    @property
    def calendar(self) -> bool:
        return self.latest_record is not None

    @property
    def model_name(self) -> str:
        if self.version:
            return f"Version {self.version}, published {day(self.dated)}"
        return f"{self.fit_name}, {day(self.dated)}"

    @property
    def data_age(self) -> str:
        """How old the extract is."""
        text = f"imported {self.labels.ago(self.extracted_at.date())}"
        if self.latest_record:
            text += f", with records up to {self.labels.ago(self.latest_record)}"
        return text

    @property
    def unseen(self) -> float:
        """The time since the extract's latest record. It cannot tell who was tested in it."""
        days = (date.today() - self.latest_record).days if self.latest_record else 0
        return max(days, 0) / DAYS_IN[self.model.time_unit]

    @property
    def span(self) -> float:
        """The time up to which forecasts rest on data."""
        return self.model.scope.until(self.longest)

    @cached_property
    def horizons(self) -> list[Horizon]:
        return horizons_of(self.model, self.longest)

    @property
    def wide(self) -> bool:
        return len(self.model.spec.markers) > MOST_MARKERS

    def in_view(self, chosen: str = "") -> tuple[str, ...]:
        """The markers that a page shows. The last place may go to any that follows."""
        markers, last = self.model.spec.markers, MOST_MARKERS - 1
        return (*markers[:last], chosen) if chosen in markers[last:] else markers[:MOST_MARKERS]

    def binary(self, name: str) -> bool:
        return name in self.ranges and self.ranges[name].binary

    def covariates(self, changing: bool | None = None) -> list[Covariate]:
        """Each that the model uses, once; or only those that do, or do not, change with time."""
        design = self.model.design
        used = {c.name: c for c in design.covariates + design.risk_covariates}
        return [c for name, c in used.items() if changing in (None, name in self.changing)]
