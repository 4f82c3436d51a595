"""The one way in which a typed number is read: as `formatting` prints it.

A point is the decimal mark, and a comma only groups thousands. Anything that could be meant in
another way is asked about, never guessed.
"""

import re

from coxian_core.errors import InputError

LARGEST = 1e12

_GROUPED = r"[1-9]\d{0,2}(?:,\d{3})+"
_NUMBER = re.compile(rf"[+-]?(?:(?:{_GROUPED}|\d+)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?")
_SEPARATOR = re.compile(r"\s*;\s*|\s*,?\s+and\s+|\s*,\s+|\s+,")
_SPACED_THOUSANDS = re.compile(r"[+-]?\d{1,3}(?:\s\d{3})+")


def blank(typed: object) -> bool:
    return typed is None or (isinstance(typed, str) and not typed.strip())


def read_number(typed: object, what: str) -> float:
    """`what` opens the message of an `InputError`: "The horizon"."""
    text = _plain(typed)
    if _NUMBER.fullmatch(text) and abs(value := float(text.replace(",", ""))) < LARGEST:
        return value
    if _DECIMAL_COMMA.fullmatch(text):
        meant = text.replace(",", ".")
        raise InputError(f"{what} is unclear. Do you mean {meant}? Write decimals with a point.")
    raise InputError(f"{what} must be a number, such as 10.5.")


def read_whole(typed: object, what: str) -> int:
    """As `read_number`, for a count or a seed."""
    text = _plain(typed)
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise InputError(f"{what} is unclear. Do you mean {text.replace('.', '')}? Write it so.")
    if not _NUMBER.fullmatch(text) or not (value := read_number(text, what)).is_integer():
        raise InputError(f"{what} must be a whole number.")
    return int(value)


def read_numbers(typed: object, what: str) -> list[float]:
    """A list, such as "730, 1,460 and 2,190". `what` names one of them: "Each landmark"."""
    items = _SEPARATOR.split(_plain(typed).strip(",; "))
    for item in items:
        if _SPACED_THOUSANDS.fullmatch(item) and (len(items) > 1 or re.search(r"\s0", item)):
            raise _unclear(item, "".join(item.split()), item.split())
    words = [word for item in items for word in item.split()]
    if len(words) == 1 and "," in words[0]:
        words = _run_together(words[0])
    return [read_number(word, what) for word in words]


def written(value: float | None) -> str:
    """For a field's first value, in a form that reads back the same."""
    return "" if value is None else f"{value:.12g}"


def _run_together(text: str) -> list[str]:
    """With no space to show what a comma is for: 1,460 and 1,2,3 are plain, but not 90,180."""
    parts = text.split(",")
    if _NUMBER.fullmatch(text):
        if re.fullmatch(r"[+-]?\d,\d{3}|.*,0.*", text):
            return [text]
        raise _unclear(text, "".join(parts), parts)
    if _DECIMAL_COMMA.fullmatch(text):
        raise _unclear(text, ".".join(parts), parts)
    if re.search(r"(?:^|,)\d,\d{3}(?:,|$)|,0\d", text):  # as in 730,1,460
        raise InputError(f"'{text}' is unclear. Put a comma and a space between numbers.")
    return parts


def _unclear(text: str, one: str, several: list[str]) -> InputError:
    return InputError(f"'{text}' is unclear. Write {one} for one number, or {', '.join(several)}.")


def _plain(typed: object) -> str:
    return "" if typed is None else str(typed).strip().replace("−", "-")
