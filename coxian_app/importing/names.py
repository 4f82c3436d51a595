"""Comparing what people type: column names, units and codes."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from coxian_core.data.spec import DAYS_IN
from coxian_core.errors import InputError

DAYS_PER = {"hours": 1 / 24, "weeks": 7.0, **DAYS_IN}
"""Units that a column of elapsed times may be in."""

MISSING_WORDS = (
    *("", ".", "NA", "na", "N/A", "n/a", "n.a.", "#N/A", "<NA>", "NaN", "nan", "NaT"),
    *("NULL", "Null", "null", "(null)", "#NULL!", "\\N"),
)

_UNIT = re.compile(r"(.+?)\s*(?:[(\[]([^()\[\]]+)[)\]]|,\s*(\S+/\S+))")
_TIME_WORDS = {
    "hours": r"hours?|hrs?",
    "days": r"(fu|study|visit)?days?|ady|\w\wdy",
    "weeks": r"(fu)?(weeks?|wks?)",
    "months": r"(fu)?months?|mos?|mths?",
    "years": r"(fu)?(years?|yrs?)",
}


def plain(text: str) -> str:
    """One spelling for text that looks the same: accents composed, spaces single."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def key(name: str) -> str:
    """A name without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def words(name: str) -> str:
    """'followUp_days' -> 'follow up days'."""
    return " ".join(re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)).casefold().strip()


def split_unit(header: str) -> tuple[str, str]:
    """'Hb (g/dL)' -> ('Hb', 'g/dL'); the unit is empty if the header names none."""
    match = _UNIT.fullmatch(header)
    return (match[1], (match[2] or match[3]).strip()) if match else (header, "")


def with_unit(marker: str, unit: str | None) -> str:
    """For an axis or an input. The unit takes the place of any in the marker's own name."""
    return f"{split_unit(marker)[0]} ({unit})" if unit else marker


def units_differ(one: str, other: str) -> bool:
    """Only ratios such as g/dL or % are compared: other text in brackets may be anything."""
    return all("/" in unit or unit == "%" for unit in (one, other)) and not same_unit(one, other)


def same_unit(one: str, other: str) -> bool:
    """'µmol/L' is 'umol/l', and 'yrs' is 'years'."""
    return unit_key(one) == unit_key(other)


def qualifier(name: str) -> str:
    """What `matches` overlooks, yet may part two measurements: '(direct)', '(lb)', '%' or '#'."""
    return split_unit(name)[1] or "".join(re.findall("[%#]", name))


def same_test(one: str, other: str) -> bool:
    """By their qualifiers: 'Hb (g/dL)' is 'Hb', but 'CD4%' is not 'CD4'."""
    return same_unit(one, other) if one and other else not one + other or "/" in one + other


def time_unit_in(header: str) -> str | None:
    """The unit of time that a header such as 'follow_up_months' names."""
    for unit, pattern in _TIME_WORDS.items():
        if re.search(rf"\b({pattern})\b", words(header)):
            return unit
    return None


def is_age(header: str) -> bool:
    """Unless in another unit than years."""
    other = time_unit_in(header) not in (None, "years") or "gest" in key(header)
    return bool(re.search(r"\bage(\d*|yrs?|years?)\b", words(header))) and not other


def counts_age(time: str, entry: str | None, start: str | None) -> bool:
    """Whether columns of these names make time an age. A number, as in `age65`, is a shift."""
    if start:
        return bool(re.search(r"\b(dob|birth\w*|born|brthdt\w*)\b", words(start)))
    named = [name for name in (time, entry) if name and not re.search(r"\d", name)]
    return any(is_age(name) or "age" in words(name).split() for name in named)


def hour_columns(name: str) -> list[str]:
    """What the time of day may be called beside a date: 'Sample time' for 'Sample date'."""
    bare = _bare_key(name)
    stem = re.sub("date|dat$|dt$", "{}", bare, count=1)
    stem = stem if stem != bare else bare + "{}"
    return [stem.replace("{}", word) for word in ("time", "tm", "tim", "hour", "timeofday")]


def level(text: str) -> str:
    """A category's name: '2' and '2.0' are one."""
    return re.sub(r"^([+-]?\d+)[.,]0+$", r"\1", plain(text))


def code(text: str) -> str:
    """A status or category as it is compared: like `level`, in any letter case or width.

    TRUE is 1 and FALSE is 0, since programs write one column either way.
    """
    folded = level(unicodedata.normalize("NFKC", text)).casefold().removesuffix(".")
    return {"true": "1", "false": "0"}.get(folded, folded)


def loosely(patient_id: str) -> str:
    """Without letter case, spaces, leading zeros or a spreadsheet's '.0'.

    The digests of erased ids are made from this, so it must not change.
    """
    return re.sub(r"(?<!\d)0+(?=\d)|\.0+$|\s", "", patient_id.casefold())


def says_unknown(label: str) -> bool:
    pattern = r"\b(missing|unknown|refused|not|no answer|don.?t know|n ?a|invalid|lost|failed)\b"
    return bool(re.search(pattern, words(label)))


def abbreviates(one: str, other: str) -> bool:
    """'Hb' and 'HGB' do for 'Haemoglobin', and the other way round."""
    short, long = sorted((_bare_key(one), _bare_key(other)), key=len)
    return len(short) > 1 and bool(re.match(".*".join(map(re.escape, short[:8])), long[:40]))


def all_labelled(values: Sequence[str], labels: dict[str, str]) -> bool:
    """Allowing for a stray code or two that nobody labelled."""
    return 2 * sum(code(value) in labels for value in values) > len(values)


def matches(name: str, headers: Sequence[str]) -> list[int]:
    """Positions of the headers that fit the name most closely."""
    for form in (plain, lambda text: plain(text).casefold(), key, _bare_key):
        wanted = form(name)
        if found := [i for i, header in enumerate(headers) if form(header) == wanted]:
            return found
    return []


def not_found(name: str, what: str, place: str, known: Sequence[str], advice: str) -> InputError:
    close = get_close_matches(name, known, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return InputError(
        f"There is no {what} '{name}' in {place}.{hint} {advice} The {what}s are {listed(known)}."
    )


def listed(names: Iterable[str], most: int = 30) -> str:
    quoted = [f"'{shortened(name)}'" for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def shortened(text: str) -> str:
    """A cell made fit for a one-line message."""
    text = "".join(c if c.isprintable() else " " for c in text[:61])
    return text if len(text) <= 60 else text[:59] + "…"


def without_options(message: str) -> str:
    """For the dashboard: a message without its bracketed command-line options."""
    return re.sub(r" \(--[a-z][^()]*\)", "", message)


def unit_key(unit: str) -> str:
    return (unit.isalpha() and time_unit_in(unit)) or key(unit).replace("μ", "u")


def _bare_key(name: str) -> str:
    return key(split_unit(name)[0])
