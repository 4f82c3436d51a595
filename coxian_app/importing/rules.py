"""The choices that an analyst makes about doubtful data. Nothing is converted on a guess."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    option: str  # on the command line
    subject: str
    choices: dict[str, str]  # each with what it does
    default: str | None = None  # None: the import stops until the analyst has chosen
    most_share: float = 1.0  # above this share of the rows, the default is not assumed


RULES = {
    "date_order": Rule(
        "--date-order",
        "dates such as 01/02/2024",
        {"day-first": "read the day first", "month-first": "read the month first"},
    ),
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
    "placeholder": Rule(
        "--on-placeholder",
        "placeholders such as 9999",
        {"blank": "treat them as missing", "keep": "keep them as real values"},
    ),
    "tenfold": Rule(
        "--on-tenfold",
        "values about ten times too large or small",
        {
            "convert": "scale them by a power of ten to match the rest",
            "blank": "treat them as missing",
            "keep": "keep them as real values",
        },
    ),
    "other_unit": Rule(
        "--on-other-unit",
        "lab results in a second unit",
        {"blank": "treat them as missing", "keep": "keep them"},
    ),
    "not_positive": Rule(
        "--on-not-positive",
        "zero or negative values of a marker on the log scale",
        {"blank": "treat them as missing"},
    ),
    "bad_time": Rule(
        "--on-bad-time",
        "negative, impossible or unreadable times",
        {"drop": "leave out the row (or the patient, if the time is part of their outcome)"},
    ),
    "conflict": Rule(
        "--on-conflict",
        "patients with more than one outcome",
        {"latest": "use each patient's latest outcome", "drop": "leave out those patients"},
    ),
    "no_status": Rule(
        "--on-no-status",
        "patients with a follow-up time but no status",
        {"censor": "count them as censored", "drop": "leave them out"},
    ),
    "padded_id": Rule(
        "--on-padded-id",
        "ids that differ between the tables only by padding or letter case",
        {"match": "treat them as the same patient", "separate": "treat them as different"},
    ),
    "late_result": Rule(
        "--on-late-result",
        "results after the end of follow-up",
        {"drop": "leave out those results"},
        default="drop",
        most_share=0.25,  # more usually means two units of time
    ),
    "duplicate": Rule(
        "--on-duplicate",
        "results with the same patient, time and value",
        {"drop": "count each once", "keep": "keep them all"},
        default="keep",
        most_share=0.02,  # a few repeats occur by chance; many mean overlapping extracts
    ),
    "same_time": Rule(
        "--on-same-time",
        "different results for one patient at one time",
        {"keep": "keep them all", "mean": "use their mean"},
        default="keep",
    ),
    "zero_follow_up": Rule(
        "--on-zero-follow-up",
        "patients whose follow-up ends at time zero",
        {"keep": "keep them", "drop": "leave them out"},
        default="keep",
    ),
}
