"""The cohort's own words for its event, markers and times."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Self

import numpy as np

from coxian_app.formatting import MISSING, day, joined, number, trimmed
from coxian_app.importing.names import counts_age, split_unit, with_unit
from coxian_app.time_scale import TimeScale, gap
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import DAYS_IN
from coxian_core.model import FittedModel

TRANSPLANT = "transplant"


@dataclass(frozen=True)
class Labels:
    scale: TimeScale
    event: str = "death"
    units: Mapping[str, str] = field(default_factory=dict)  # by marker
    transplants: bool = False  # some patients leave the risk by one
    competing: tuple[str, ...] = ()  # events that the model forecasts beside `event`
    censored: tuple[str, ...] = ()  # competing events that it does not

    @classmethod
    def of(cls, model: FittedModel, data: Cohort, mapping: Mapping[str, Any]) -> Self:
        """`mapping` is the import's, as it is stored."""
        age = counts_age(mapping["time"], mapping.get("entry"), mapping.get("start"))
        scale = TimeScale(model.time_unit, model.origin, age)
        event, units = mapping["event_name"], mapping["marker_units"]
        transplants, censored = not np.isnan(data.transplant_time).all(), model.censored_in(data)
        return cls(scale, event, units, transplants, tuple(model.competing), censored)

    @property
    def time_unit(self) -> str:
        return self.scale.unit

    @property
    def proviso(self) -> str:
        """To follow any statement of a chance."""
        censored = f", with {joined(self.censored)} censored" if self.censored else ""
        return ", if not transplanted" * self.transplants + censored

    @property
    def rival(self) -> str:
        """Any competing event."""
        return " or ".join(self.competing)

    @property
    def alive(self) -> str:
        """Of someone who has had none of the events that are forecast."""
        events = (self.event, *self.competing)
        lesser = " or ".join(name for name in events if not _fatal(name))
        parts = ["alive"] * any(map(_fatal, events)) + [f"free of {lesser}"] * bool(lesser)
        return " and ".join(parts)

    @property
    def spared(self) -> str:
        """As `alive`, but short enough for a heading over the events themselves."""
        return [self.alive, "neither event", "no event"][min(len(self.competing), 2)]

    def had(self, event: str) -> str:
        if _fatal(event):
            return "died"
        return "had a transplant" if event == TRANSPLANT else f"had {event}"

    def name(self, marker: str) -> str:
        return split_unit(marker)[0] if self.units.get(marker) else marker

    def marker(self, marker: str) -> str:
        return with_unit(marker, self.units.get(marker))

    def result(self, marker: str, value: float) -> str:
        return f"{self.name(marker)} {figure(value)} {self.units.get(marker, '')}".rstrip()

    def time(self, value: float) -> str:
        return self.scale.point(value)

    def gap(self, value: float) -> str:
        return gap(value, self.time_unit)

    def since(self, when: date) -> str:
        """From a date to the real today: 8 months ago."""
        days = (date.today() - when).days
        return f"{self.gap(days / DAYS_IN[self.time_unit])} ago" if days > 0 else "today"

    def ago(self, when: date) -> str:
        return f"{day(when)} ({self.since(when)})"


def _fatal(event: str) -> bool:
    return event.casefold() in ("death", "died", "dead")


def factor(value: float) -> str:
    """A multiplier. Past a thousand, its digits mean nothing."""
    if np.isnan(value):
        return MISSING
    return ">1,000×" if value > 1000 else "<0.001×" if value < 0.001 else f"{number(value)}×"


def figure(value: float) -> str:
    """A measurement, without trailing zeros."""
    return trimmed(value, 4)


def in_a_hundred(chance: float) -> str:
    """A forecast is never certain, so it is never 0 or 100."""
    people = round(100 * chance)
    return "<1" if people < 1 else ">99" if people > 99 else str(people)
