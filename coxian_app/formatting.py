"""Numbers, durations and dates as people read them, in pages and reports alike."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from functools import partial

MISSING = "—"


def number(value: float | None, digits: int = 3, *, decimals: int | None = None) -> str:
    """To `digits` significant figures or to fixed `decimals`. Whole digits are never rounded."""
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value):
        text = "∞" if value > 0 else "-∞"
    elif decimals is not None:
        text = f"{value:z,.{decimals}f}"
    elif value == 0:
        text = "0"
    else:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        power = int(exponent)
        plain = -5 < power < 9
        text = f"{value:,.{max(digits - 1 - power, 0)}f}" if plain else f"{mantissa}e{power}"
    return text.replace("-", "−")


def trimmed(value: float, digits: int) -> str:
    """As `number`, without trailing zeros."""
    text = number(value, digits)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def count(value: int) -> str:
    """With thousands separated: 12,345."""
    return f"{value:,}"


def plural(amount: int, one: str, many: str | None = None) -> str:
    """A count and its noun: 1 patient, 2,000 patients."""
    return f"{count(amount)} {one if amount == 1 else many or one + 's'}"


def percent(share: float | None, decimals: int = 0, *, certain: bool = True) -> str:
    """A share as a percentage that is never rounded to 0% or 100%.

    Pass `certain=False` for a forecast, where an exact 0 or 1 is only floating-point rounding.
    """
    if share is None or math.isnan(share):
        return MISSING
    smallest = 10.0**-decimals
    rounded = round(100 * share, decimals)
    if 0 <= share <= 1 and not (certain and share in (0, 1)):
        if rounded == 0:
            return f"<{smallest:.{decimals}f}%"
        if rounded == 100:
            return f">{100 - smallest:.{decimals}f}%"
    return f"{number(rounded, decimals=decimals)}%"


def p_value(p: float | None) -> str:
    """To three decimals, or <0.001."""
    return "<0.001" if p is not None and p < 0.001 else number(p, decimals=3)


def duration(value: float | None, unit: str) -> str:
    """A length of time in its plural `unit`: 1 year, 2.5 years, 400 days."""
    if value is None or math.isnan(value):
        return MISSING
    amount = trimmed(value, 3 if abs(value) >= 1 else 2)
    return f"{amount} {singular(unit) if amount == '1' else unit}"


def singular(unit: str) -> str:
    """Of a unit of time."""
    return unit.removesuffix("s")


def per(unit: str) -> str:
    """The unit of a rate: per year."""
    return f"per {singular(unit)}"


def interval(
    lower: float | None, upper: float | None, show: Callable[[float], str] = number
) -> str:
    """Two limits joined by "to", since a dash is easily read as a minus sign."""
    if lower is None or upper is None or math.isnan(lower) or math.isnan(upper):
        return MISSING
    return f"{show(lower)} to {show(upper)}"


def day(when: date | None) -> str:
    """With the month named, so that it reads the same in every country: 4 Mar 2026."""
    return MISSING if when is None else f"{when.day} {when:%b %Y}"


def moment(when: datetime | None) -> str:
    """In the server's time zone, which is named. A time without a zone is taken as UTC."""
    if when is None:
        return MISSING
    local = when.replace(tzinfo=when.tzinfo or UTC).astimezone()
    return f"{day(local)}, {local:%H:%M %Z}"


def joined(names: Sequence[str], last: str = "and") -> str:
    """a, b and c."""
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def capitalised(text: str) -> str:
    """To open a sentence. Unlike `str.capitalize`, it leaves the rest alone: ESRD, not Esrd."""
    return text[:1].upper() + text[1:]


two_places = partial(number, decimals=2)
four_figures = partial(number, digits=4)
tenths = partial(percent, decimals=1)
