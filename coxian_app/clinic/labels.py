"""The cohort's own words for its event, markers and times."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from coxian_app.formatting import duration, trimmed
from coxian_app.importing.names import split_unit
from coxian_core.data.spec import DAYS_IN


@dataclass(frozen=True)
class Labels:
    time_unit: str
    event: str = "death"
    units: Mapping[str, str] = field(default_factory=dict)  # by marker
    transplants: bool = False  # some patients leave the risk by one

    @property
    def proviso(self) -> str:
        """To follow any statement of a chance."""
        return ", if not transplanted" * self.transplants

    @property
    def fatal(self) -> bool:
        return self.event.casefold() in ("death", "died", "dead")

    @property
    def alive(self) -> str:
        return "alive" if self.fatal else f"free of {self.event}"

    @property
    def happened(self) -> str:
        return "died" if self.fatal else f"had {self.event}"

    def name(self, marker: str) -> str:
        return split_unit(marker)[0] if self.units.get(marker) else marker

    def marker(self, marker: str) -> str:
        """With its unit, for an axis or an input."""
        unit = self.units.get(marker)
        return f"{self.name(marker)} ({unit})" if unit else marker

    def result(self, marker: str, value: float) -> str:
        return f"{self.name(marker)} {figure(value)} {self.units.get(marker, '')}".rstrip()

    def time(self, value: float) -> str:
        return duration(value, self.time_unit)

    def gap(self, value: float) -> str:
        """A length of time in the unit that people would say it in."""
        days = value * DAYS_IN[self.time_unit]
        unit = "days" if days < 60 else "months" if days < 730 else "years"
        return duration(round(days / DAYS_IN[unit], 1 if unit == "years" else 0), unit)


def figure(value: float) -> str:
    """A measurement, without trailing zeros."""
    return trimmed(value, 4)


def in_a_hundred(chance: float) -> str:
    """A forecast is never certain, so it is never 0 or 100."""
    people = round(100 * chance)
    return "<1" if people < 1 else ">99" if people > 99 else str(people)
