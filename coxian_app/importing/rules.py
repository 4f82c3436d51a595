"""The choices that an analyst makes about doubtful data. Nothing is converted on a guess."""

import datetime
import math
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Typed:
    """A choice that is a value, such as a date."""

    placeholder: str
    label: str
    does: str  # with {} for the value
    fits: Callable[[str], bool]


@dataclass(frozen=True)
class Rule:
    option: str  # on the command line
    subject: str
    choices: dict[str, str]  # each with what it does
    default: str | None = None  # None: the import stops until the analyst has chosen
    per_column: bool = True
    # These lose or trust doubtful data, so they hold for about as many rows as they were made for.
    bounded: tuple[str, ...] = ("blank", "drop", "keep")
    typed: Typed | None = None
    implied: dict[tuple[str, str], str] = field(default_factory=dict)  # by another rule's choice

    def action(self, choice: str) -> str | None:
        """What the choice does, or None if it is not one."""
        if choice not in self.choices and self.typed and self.typed.fits(choice):
            return self.typed.does.format(choice)
        return self.choices.get(choice)


def rule_key(rule: str, column: str = "") -> str:
    """In `Mapping.rules`, 'text:hb' is for one column and 'text' for every other."""
    return f"{rule}:{column}" if column else rule


def split_key(key: str) -> tuple[str, str]:
    rule, _, column = key.partition(":")
    return rule, column


def positive_number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if 0 < number < math.inf else None


def iso_date(text: str | None) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(text or "")
    except ValueError:
        return None


def _is_positive(text: str) -> bool:
    return positive_number(text) is not None


_BLANK_OR_KEEP = {"blank": "treat them as missing", "keep": "keep them as real values"}
_FACTOR = Typed("FACTOR", "Factor", "multiply them by {}", _is_positive)

RULES = {
    "parameter": Rule(
        "--parameter",
        "a table with several parameters, as in PARAMCD",
        {},
        bounded=(),
        typed=Typed("VALUE", "Value", "use only the rows of {}", bool),
    ),
    "other_sheets": Rule(
        "--on-other-sheets",
        "other sheets with the same columns",
        {"join": "read them all as one table", "ignore": "read only the chosen sheet"},
        default="ignore",
        per_column=False,
        bounded=(),
    ),
    "renamed": Rule(
        "--on-renamed",
        "a test that seems to go on under another name",
        {"separate": "treat them as different tests"},
        typed=Typed("TEST", "Test", "read {} as the same test", bool),
    ),
    "date_order": Rule(
        "--date-order",
        "dates such as 01/02/2024",
        {"day-first": "read the day first", "month-first": "read the month first"},
        per_column=False,
    ),
    "swapped_dates": Rule(
        "--on-swapped-dates",
        "dates whose day and month a spreadsheet has swapped",
        {"swap": "swap them back", "keep": "keep them as they are"},
        per_column=False,
        bounded=(),
    ),
    "time_of_day": Rule(
        "--time-of-day",
        "times of day",
        {"use": "use them", "ignore": "count whole days"},
        per_column=False,
    ),
    "below_zero": Rule(
        "--below-zero",
        "entries and outcomes at negative times",
        {"use": "use them, as the time scale starts below zero", "refuse": "treat them as faults"},
        per_column=False,
    ),
    "future_date": Rule("--on-future-date", "dates in the future", _BLANK_OR_KEEP),
    "decimal": Rule(
        "--decimal",
        "numbers such as 1,234",
        {"comma": "read a comma as the decimal mark", "point": "read a comma as thousands"},
    ),
    "text": Rule(
        "--on-text",
        "text such as <0.1 among numbers",
        {
            "blank": "treat it as missing",
            "limit": "use the limit (<0.1 is 0.1; other text is missing)",
            "half": "use half a lower limit (<0.1 is 0.05, >90 is 90; other text is missing)",
        },
    ),
    "placeholder": Rule("--on-placeholder", "placeholders such as 9999 or -1", _BLANK_OR_KEEP),
    "extreme": Rule(
        "--on-extreme",
        "values far from all the others",
        _BLANK_OR_KEEP,
        implied={("placeholder", "blank"): "blank", ("placeholder", "keep"): "keep"},
    ),
    "tenfold": Rule(
        "--on-tenfold",
        "values about ten times too large or small",
        {"convert": "scale them by a power of ten to match the rest", **_BLANK_OR_KEEP},
        typed=_FACTOR,
    ),
    "other_unit": Rule(
        "--on-other-unit",
        "lab results in a second unit",
        {"blank": "treat them as missing", "keep": "keep them"},
        typed=_FACTOR,
    ),
    "unstated_unit": Rule(
        "--on-unstated-unit",
        "values that seem to be in a second unit",
        _BLANK_OR_KEEP,
        typed=_FACTOR,
        implied={("other_unit", "blank"): "blank"},
    ),
    "not_positive": Rule(
        "--on-not-positive",
        "zero or negative values of a marker on the log scale",
        {
            "floor": "raise them to a floor of half the smallest positive value",
            "blank": "treat them as missing",
        },
        typed=Typed("FLOOR", "Floor", "raise them to a floor of {}", _is_positive),
    ),
    "derived": Rule(
        "--on-derived",
        "rows marked as derived, as by DTYPE",
        {"drop": "leave them out", "keep": "count them as measurements"},
        per_column=False,
        bounded=(),
    ),
    "carried": Rule(
        "--on-carried",
        "values that seem to be carried forward",
        {"drop": "leave out each repeat", "keep": "count them as measurements"},
        bounded=(),
    ),
    "changing": Rule(
        "--on-changing",
        "patients with two values of a fixed covariate",
        {"first": "use the first", "last": "use the last", "blank": "treat it as missing"},
        default="first",
    ),
    "bad_time": Rule(
        "--on-bad-time",
        "negative, impossible or unreadable times",
        {
            "drop": "leave out the row (or the patient, if the time is part of their outcome)",
            "blank": "treat the time as missing, as where 'alive' or -1 stands for no date",
        },
    ),
    "early_result": Rule(
        "--on-early-result",
        "results before time zero",
        {
            "keep": "keep them at their own times",
            "zero": "count them at time zero",
            "drop": "leave them out",
        },
        per_column=False,
        implied={("bad_time", "drop"): "drop"},
    ),
    "episodes": Rule(
        "--on-episodes",
        "patients with several episodes",
        {
            "first": "use each patient's first episode",
            "last": "use each patient's last episode",
            "join": "join the episodes, counting the gaps as time at risk",
            "drop": "leave out those patients",
        },
        per_column=False,
        implied={("conflict", "latest"): "join", ("conflict", "drop"): "drop"},
    ),
    "conflict": Rule(
        "--on-conflict",
        "patients with more than one outcome",
        {"latest": "use each patient's latest outcome", "drop": "leave out those patients"},
    ),
    "seen_after_death": Rule(
        "--on-seen-after-death",
        "patients seen after their death",
        {
            "death": "trust the death",
            "alive": "count them as alive when last seen",
            "drop": "leave out those patients",
        },
        bounded=("alive", "drop"),
        implied={("conflict", "drop"): "drop"},
    ),
    "no_end": Rule(
        "--on-no-end",
        "patients with no event and no end of follow-up",
        {"last-result": "follow them to their last result", "drop": "leave them out"},
        per_column=False,
        typed=Typed(
            "DATE",
            "Closing date, as YYYY-MM-DD, or an elapsed time",
            "follow them to the closing date {}",
            lambda text: bool(iso_date(text) or positive_number(text)),
        ),
    ),
    "undated_event": Rule(
        "--on-undated-event",
        "events with no time",
        {
            "last-seen": "date each at the last contact or result",
            "drop": "leave out those patients",
        },
        per_column=False,
        bounded=("last-seen", "drop"),
    ),
    "no_status": Rule(
        "--on-no-status",
        "patients with a follow-up time but no status",
        {"censor": "count them as censored", "drop": "leave them out"},
        per_column=False,
        bounded=("censor", "drop"),
    ),
    "incomplete": Rule(
        "--on-incomplete",
        "patients with no start date or no result",
        {"drop": "leave them out"},
        default="drop",
        per_column=False,
    ),
    "unlisted": Rule(
        "--on-unlisted",
        "patients with results but no row in the patients table",
        {
            "censor": "count them as having had no event, as when the table lists only the dead",
            "drop": "leave them out",
        },
        default="drop",
        per_column=False,
        bounded=("censor", "drop"),
        implied={("incomplete", "drop"): "drop"},
    ),
    "no_id": Rule(
        "--on-no-id",
        "rows with no patient id",
        {"above": "give each the id above it", "drop": "leave them out"},
        default="drop",
        per_column=False,
    ),
    "padded_id": Rule(
        "--on-padded-id",
        "ids that differ only by padding or letter case",
        {"match": "treat them as the same patient", "separate": "treat them as different"},
        per_column=False,
    ),
    "late_result": Rule(
        "--on-late-result",
        "results after the end of follow-up",
        {
            "contact": "count a result as a contact (one after the event is still left out)",
            "drop": "leave out those results",
        },
        default="drop",
        per_column=False,
    ),
    "duplicate": Rule(
        "--on-duplicate",
        "results with the same patient, time and value",
        {"drop": "count each once", "keep": "keep them all"},
        default="keep",
        bounded=("keep",),
    ),
    "same_time": Rule(
        "--on-same-time",
        "different results for one patient at one time",
        {"keep": "keep them all", "mean": "use their mean"},
        default="keep",
        bounded=(),
    ),
    "zero_follow_up": Rule(
        "--on-zero-follow-up",
        "events with no time at risk before them",
        {
            "drop": "leave out those patients",
            "half-day": "give each half a day at risk",
            "keep": "keep the patients, though no fit will use their events",
        },
        default="drop",
        per_column=False,
    ),
}
