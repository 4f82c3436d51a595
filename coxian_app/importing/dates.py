"""Text -> whole days since 1970. Without the hour, a result on the day of death is not after it."""

import calendar
import datetime
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coxian_app.importing.table import Cells, factorize, matching, spread

_CLOCK = r"(?i)(T|,?\s+|:)\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?\s*(Z|UTC|GMT|[+-]\d\d:?\d*)?$"
_MONTHS = [name.lower() for name in calendar.month_name[1:]]
_YEAR_FIRST = re.compile(r"(\d{4})([-/. ]?)(\d\d?)\2(\d\d?)", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", re.ASCII)
_NAMED = [
    re.compile(pattern, re.ASCII | re.IGNORECASE)
    for pattern in (
        r"(?P<d>\d\d?)(st|nd|rd|th)?[-/. ]*(?P<m>[a-z]{3,9})[-/., ]*(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,9})[-/. ]*(?P<d>\d\d?)(st|nd|rd|th)?[-/, ]+(?P<y>\d{4}|\d\d)",
        r"(?P<y>\d{4})[-/ ]?(?P<m>[a-z]{3,9})[-/ ]?(?P<d>\d\d?)",
    )
]
_SERIAL = re.compile(r"([1-7]\d{4})([.,]\d+)?", re.ASCII)  # a spreadsheet's days, 1927 to 2119
_EPOCH = datetime.date(1970, 1, 1)
_SERIAL_ZERO = (datetime.date(1899, 12, 30) - _EPOCH).days
_REAL = ((datetime.date(1901, 1, 2) - _EPOCH).days, (datetime.date(2099, 1, 1) - _EPOCH).days)


@dataclass(frozen=True, eq=False)
class Dates:
    """Both readings of each row, NaN where one is impossible. Most spellings give the same."""

    day_first: np.ndarray
    month_first: np.ndarray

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
    days_of, days = factorize(pc.replace_substring_regex(pa.chunked_array([values]), _CLOCK, ""))
    readings = np.array([_read(text, serials) for text in days.to_pylist()]).reshape(-1, 2)
    return Dates(*(spread(readings[days_of, i], codes, np.nan) for i in range(2)))


def mostly_dates(cells: Cells, serials: bool) -> bool:
    sample = cells.drop_null()[:500]
    if not serials and not matching(sample, r"\d\D+\d+\D|[a-zA-Z]|^\d{8}$").any():
        return False
    dates = parse(sample, serials)
    return 2 * int((~np.isnan(np.fmax(dates.day_first, dates.month_first))).sum()) > len(sample)


def is_placeholder(days: np.ndarray) -> np.ndarray:
    """1900-01-01, 9999-12-31 and the like, which databases write for 'none'."""
    return (days < _REAL[0]) | (days >= _REAL[1])


def _read(text: str, serials: bool) -> tuple[float, float]:
    day = np.nan
    if match := _YEAR_LAST.fullmatch(text):
        first, second = int(match[1]), int(match[3])
        day = _day(match[4], second, first)
        if match[2] != ".":  # no country writes the month first with points
            return day, _day(match[4], first, second)
    elif (match := _YEAR_FIRST.fullmatch(text)) and (match[2] or len(text) == 8):
        day = _day(match[1], int(match[3]), int(match[4]))
    elif match := _SERIAL.fullmatch(text):
        day = _SERIAL_ZERO + int(match[1]) if serials else np.nan
    elif match := next(filter(None, (pattern.fullmatch(text) for pattern in _NAMED)), None):
        month = next((i for i, m in enumerate(_MONTHS, 1) if m.startswith(match["m"].lower())), 0)
        day = _day(match["y"], month, int(match["d"]))
    return day, day


def _day(year: str, month: int, day: int) -> float:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX does
    try:
        return (datetime.date(century + int(year), month, day) - _EPOCH).days
    except ValueError:
        return np.nan
