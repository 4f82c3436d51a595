"""Text -> days since 1970, and the time of day."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coxian_app.importing.table import Cells, factorize, matching, spread
from coxian_core.data.spec import day_number

_CLOCK = (
    r"(?i)(?:T|,?\s+|:)(?P<h>\d{1,2}):(?P<m>\d\d)(?::(?P<s>\d{1,3})(?:[.,]\d+)?)?\s*(?P<half>[ap]m)?"
    r"\s*(?:Z|UTC|GMT|Uhr|(?P<sign>[+-])(?P<zh>\d\d):?(?P<zm>\d*))?$"
)
_OTHER_CLOCKS = {
    r"^((?:19|2[01])\d{6})[T ]?([0-2]\d)([0-5]\d)([0-5]\d)?($|[Z+-])": r"\1 \2:\3:0\4\5",  # HL7
    r"^(.{7,}\d) (\d\d?)[.h]([0-5]\d)(?:\.(\d\d))?($|[ .APap])": r"\1 \2:\3:0\4\5",
    r"^(\S{8,}) ([0-2]\d)([0-5]\d)$": r"\1 \2:\3",
}
# In English, Dutch, French, German, Italian, Portuguese and Spanish, without accents.
_MONTHS = (
    "january januari janvier januar janner gennaio janeiro enero",
    "february februari fevrier februar febbraio fevereiro febrero",
    "march maart mrt mars marz mrz marzo marco",
    "april avril aprile abril",
    "may mei mai maggio maio mayo",
    "june juni juin giugno junho junio",
    "july juli juillet luglio julho julio",
    "august augustus aout agosto",
    "september septembre settembre setembro septiembre",
    "october oktober octobre ottobre outubro octubre",
    "november novembre novembro noviembre",
    "december decembre dezember dicembre dezembro diciembre",
)
_WEEKDAY = re.compile(r"^(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\b[,. ]*", re.I)
_YEAR_FIRST = re.compile(r"(\d{4})(\. |[-/. ]?)(\d\d?)\2(\d\d?)", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", re.ASCII)
_NAMED = [
    re.compile(pattern, re.ASCII | re.IGNORECASE)
    for pattern in (
        r"(?P<d>\d\d?)(st|nd|rd|th)?[-/. ]*(?P<m>[a-z]{3,10})[-/., ]*(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,9})[-/. ]*(?P<d>\d\d?)(st|nd|rd|th)?[-/, ]+(?P<y>\d{4}|\d\d)",
        r"(?P<y>\d{4})[-/ ]?(?P<m>[a-z]{3,9})[-/ ]?(?P<d>\d\d?)",
    )
]
_SERIAL = re.compile(r"([1-7]\d{4})([.,]\d+)?", re.ASCII)  # a spreadsheet's days, 1927 to 2119
_SERIAL_ZERO = day_number(datetime.date(1899, 12, 30))
_YEAR = 365.25


@dataclass(frozen=True, eq=False)
class Dates:
    """Both readings of each row, NaN where one is impossible. Most spellings give the same."""

    day_first: np.ndarray
    month_first: np.ndarray
    clock: np.ndarray  # as a share of the day; NaN if there is none, or only ever midnight
    stored: np.ndarray  # rows spelled as a program stores a date: year first, or a serial number

    def read(self, order: str) -> np.ndarray:
        return self.day_first if order == "day-first" else self.month_first

    def only(self, order: str) -> np.ndarray:
        """Rows that can be read in this order and not in the other."""
        return ~np.isnan(self.read(order)) & np.isnan(self.day_first + self.month_first)

    @property
    def ambiguous(self) -> np.ndarray:
        return np.abs(self.day_first - self.month_first) > 0


def parse(cells: Cells, serials: bool) -> Dates:
    codes, values = factorize(cells)
    for pattern, usual in _OTHER_CLOCKS.items():
        if matching(values[:1000], pattern).any():
            values = pc.replace_substring_regex(values, pattern, usual)
    days_of, days = factorize(pc.replace_substring_regex(pa.chunked_array([values]), _CLOCK, ""))
    readings = np.array([_read(text, serials) for text in days.to_pylist()]).reshape(-1, 2)
    stored = [bool(_YEAR_FIRST.fullmatch(t) or _SERIAL.fullmatch(t)) for t in days.to_pylist()]
    whole, hours = np.divmod(readings[days_of], 1)
    clock = np.fmax(_clock(values), np.where(hours[:, 0] > 0, hours[:, 0], np.nan))
    return Dates(
        spread(whole[:, 0], codes, np.nan),
        spread(whole[:, 1], codes, np.nan),
        spread(clock, codes, np.nan),
        spread(np.array(stored, bool)[days_of], codes, False),
    )


def _clock(values: pa.Array) -> np.ndarray:
    found = pc.extract_regex(values, _CLOCK)

    def part(name: str) -> pa.Array:
        return pc.struct_field(found, name)

    def number(name: str) -> np.ndarray:
        return pc.utf8_lpad(part(name), 1, "0").cast(pa.float64()).to_numpy(zero_copy_only=False)

    hours = number("h")
    hours = np.where(matching(part("half"), "."), hours % 12, hours)
    minutes = 60 * (hours + 12 * matching(part("half"), "(?i)p")) + number("m") + number("s") / 60
    if not (minutes > 0).any():
        return np.full(len(values), np.nan)
    zone = (60 * number("zh") + number("zm")) * np.where(matching(part("sign"), "-"), -1, 1)
    return (minutes - zone) / 1440


def with_hours(days: Cells, hours: Cells) -> Cells:
    """Each date with the time of day from a column beside it, unless it has its own."""
    bare = pc.replace_substring_regex(days, r"[T ]00:00(:00(\.0*)?)?$", "")
    hours = pc.replace_substring_regex(hours, r"^(18|19)\d\d-\d\d-\d\d[T ]", "")  # a day zero
    fits = matching(hours, r"(?i)^\d\d?:\d\d[\d:. apm]*$") & ~matching(bare, _CLOCK)
    return pc.if_else(fits, pc.binary_join_element_wise(bare, hours, " "), days)


def mostly_dates(cells: Cells, serials: bool) -> bool:
    """Of the distinct cells, since one word may stand for no date on most rows."""
    sample = pa.chunked_array([pc.unique(cells.drop_null()[:50_000])[:500]])
    if not serials and not matching(sample, r"\d\D+\d+\D|[a-zA-Z]|^\d{8}(\d{4}|\d{6})?$").any():
        return False
    dates = parse(sample, serials)
    return (
        2 * int((~np.isnan(np.fmax(dates.day_first, dates.month_first))).sum()) >= len(sample) > 0
    )


def are_serials(texts: Sequence[str], largest: float) -> bool:
    """Whether numbers can only be a spreadsheet's dates: as days, they would outlast any life."""
    return 40_000 < largest < 60_000 and all(map(_SERIAL.fullmatch, texts))


def today() -> int:
    """In the time zone that is furthest ahead."""
    return day_number(datetime.date.today()) + 1


def stand_ins(days: np.ndarray, shifted: bool) -> np.ndarray:
    """1900-01-01 and 9999-12-31, which databases write for 'none', and dates far from the rest.

    `shifted` dates were moved into the future for privacy.
    """
    first, last = datetime.date(1901, 1, 2), datetime.date(9000 if shifted else 2099, 1, 1)
    odd = (days < day_number(first)) | (days >= day_number(last))
    distinct = np.unique(days[~odd & ~np.isnan(days)])
    if len(distinct) < 3:
        return odd
    trim = max(len(distinct) // 10, 1) if len(distinct) > 3 else 0
    span = distinct[-1 - trim] - distinct[trim]
    for at in np.flatnonzero(np.diff(distinct) > 5 * _YEAR):
        early = at < len(distinct) / 2 - 1
        beyond = distinct[: at + 1] if early else distinct[at + 1 :]
        ends_year = all(str(day)[-5:] in ("01-01", "12-31") for day in beyond.astype("M8[D]"))
        far = distinct[at + 1] - distinct[at] > max(15 * _YEAR, 1.5 * span) and len(distinct) > 7
        if (far or (early and ends_year)) and len(beyond) <= max(1, len(distinct) / 5):
            odd |= np.isin(days, beyond)
    return odd


def day_of_month(days: np.ndarray) -> np.ndarray:
    dates = days.astype("M8[D]")
    return (dates - dates.astype("M8[M]")).astype(int) + 1


def swapped(days: np.ndarray) -> np.ndarray:
    """With day and month exchanged. Every day of the month must be 12 or less."""
    dates = days.astype("M8[D]")
    month = dates.astype("M8[M]").astype(int) % 12
    first = dates.astype("M8[Y]").astype("M8[M]") + day_of_month(days) - 1
    return (first.astype("M8[D]") + month).astype(float)


def _read(text: str, serials: bool) -> tuple[float, float]:
    if not text.isascii():
        text = unicodedata.normalize("NFKD", re.sub("[年月년월] ?", "-", text).rstrip("日일"))
        text = "".join(each for each in text if not unicodedata.combining(each))
    day, text = np.nan, _WEEKDAY.sub("", text).removesuffix(".")
    if match := _YEAR_LAST.fullmatch(text):
        first, second = int(match[1]), int(match[3])
        day = _day(match[4], second, first)
        if match[2] != ".":  # no country writes the month first with points
            return day, _day(match[4], first, second)
    elif (match := _YEAR_FIRST.fullmatch(text)) and (match[2] or len(text) == 8):
        day = _day(match[1], int(match[3]), int(match[4]))
    elif match := _SERIAL.fullmatch(text):
        day = _SERIAL_ZERO + float(text.replace(",", ".")) if serials else np.nan
    elif match := next(filter(None, (pattern.fullmatch(text) for pattern in _NAMED)), None):
        months = [i for i, m in enumerate(_MONTHS, 1) if f" {match['m'].lower()}" in f" {m}"]
        day = _day(match["y"], months[0] if len(months) == 1 else 0, int(match["d"]))
    return day, day


def _day(year: str, month: int, day: int) -> float:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX does
    try:
        return day_number(datetime.date(century + int(year), month, day))
    except ValueError:
        return np.nan
