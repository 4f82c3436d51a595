"""What a cohort's times count, and how to say one."""

from typing import NamedTuple

from coxian_app.formatting import duration, trimmed
from coxian_core.data.spec import DAYS_IN


class TimeScale(NamedTuple):
    unit: str
    origin: float = 0.0  # the earliest entry; if it is not zero, then zero is no start of care
    age: bool = False

    @property
    def title(self) -> str:
        """Of an axis or a field."""
        if self.age or self.origin:
            return f"{'Age' if self.age else 'Time'} ({self.unit})"
        return f"{self.unit.capitalize()} since the start"

    @property
    def wanted(self) -> str:
        """What to type, after "Give"."""
        if self.age:
            return f"the patient's age in {self.unit}"
        counted = "as the cohort counts it" if self.origin else "since the patient's start"
        return f"the time in {self.unit} {counted}"

    @property
    def start(self) -> str:
        """The date that is time zero."""
        return "date of birth" if self.age else "start date"

    def point(self, time: float) -> str:
        """After "at" or "from"."""
        if self.age and self.unit == "years":
            return f"age {trimmed(time, 3)}"
        return "age " * self.age + duration(time, self.unit)


def gap(length: float, unit: str) -> str:
    """A length of time in the unit that people would say it in."""
    days = length * DAYS_IN[unit]
    said = "days" if days < 60 else "months" if days < 730 else "years"
    return duration(round(days / DAYS_IN[said], 1 if said == "years" else 0), said)


def aside(length: float, unit: str) -> str:
    """To follow more days than anyone can picture: 1,095 days (3 years)."""
    return f" ({gap(length, unit)})" if unit == "days" and length >= 100 else ""
