"""A first guess at the mapping, from names and contents. The analyst confirms every part of it."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from coxian_app.importing import analytes, dates, names, wording
from coxian_app.importing.mapping import FIRST_RESULT
from coxian_app.importing.profile import ColumnProfile, Profile, Value
from coxian_core.data.spec import DAYS_IN, MOST_JOINED_MARKERS

# Matched against a header's words, the surest pattern first.
_DEATH = wording.DEATH
_ADMISSION = r"^in ?time$|\badmi[st]"
_TIME = r"(?<!pro)(?<!prothrombin )time|date|day|week|month|year"
_PATTERNS = {
    "test": [
        r"^(lb ?test|param)$",
        r"\b(test|analyte|assay|parameter|component|paramcd|item ?id|loinc)\b",
        r"^(measurement|observation) concept",
    ],
    "value": [r"^(lb ?stresn|aval|valuenum|value as number)$", r"\b(value?|val|result|lborres)\b"],
    "unit": [r"\b(units?|uom|valueuom|lbstresu)\b"],
    "status": [
        r"^(status|cnsr|vital status|event|outcome)$",
        rf"\b(status|outcome|{_DEATH}|failure|event|censor\w*|cens|alive|delta)\b",
    ],
    "transplant_time": [
        r"\b(transplant\w*|tx)\b.*\b(time|date|day|month|year)|(date|time).*transp"
    ],
    "interval": [r"^t? ?(start|begin)$"],
    "entry": [r"\b(entry|tstart|truncation)\b"],
    "event_time": [rf"\b({_DEATH}|dthdt|deathtime|event|failure)\b"],
    "follow_up": [
        r"^(out|disch\w*) ?(time|date)$|"
        r"follow ?up|\bfu|last (contact|seen|known|alive|visit)|censor|\bsurv|lstalvdt|\bos\b",
        r"\b(end|exit|stop|last|tte|aval|adt|years|stime)\b|^time$",
        r"(?=.*(time|days|months)).*(death|dth)",
        r"time|days|months|outcome|status",
    ],
    "start": [
        r"start|baseline|index|enrol|random|diagnos|incept|trtsdt|entry|first|listing",
        rf"{_ADMISSION}|graft|surgery|operation",
    ],
    "time": [
        rf"(?=.*(sampl|visit|obs|collect|specimen|result|lab|test|draw))(?=.*({_TIME}))|lbdtc",
        r"^(time|date|day|week|month|year)s?$",
        rf"{_TIME}|\b(t|ady|adt)\b",
        r"sampled|collected|taken|visit|wave",
    ],
}
_DATED_ROLES = ("time", "start", "follow_up", "event_time", "entry", "transplant_time")
_STOP = r"t?(stop|end)(time|date|day)?|time2"
_NOT_COVARIATES = r"\b((sur|fore)?name|address|postcode|phone|dob|birth|notes?|comments?|id)\b"
MOST_SUGGESTED_COVARIATES = 30


def suggest(results: Profile, patients: Profile | None = None) -> dict[str, Any]:
    """Fields of a `Mapping`; those with no likely column are None."""
    free = [c for c in results.columns if c.header != results.id and c.kind != "empty"]
    own = list(free)
    if patients:
        listed = patients.column(results.id) or patients.column(patients.id)
        free = [c for c in patients.columns if c is not listed and c.kind != "empty"] + free

    def take(role: str, fits: Callable[[ColumnProfile], object]) -> ColumnProfile | None:
        for pattern in _PATTERNS[role]:
            for column in free:
                if fits(column) and re.search(pattern, names.words(column.header)):
                    free[:] = [other for other in free if other is not column]
                    return column
        return None

    def of_result(column: ColumnProfile) -> bool:
        return any(column is each for each in own)

    def steady(column: ColumnProfile) -> bool:
        return column.changes < 0.3 or not of_result(column)

    def timed(column: ColumnProfile) -> bool:
        if re.search(r"\b(age|birth|dob)\b", names.words(column.header)):
            return False
        return column.kind == "date" or (column.kind == "number" and column.distinct > 2)

    found: dict[str, ColumnProfile | None] = {}
    test = take("test", lambda c: of_result(c) and c.values and (c.kind == "text" or _is_code(c)))
    if test and (value := take("value", lambda c: of_result(c) and c.kind == "number")):
        found |= {"test": test, "value": value, "unit": take("unit", of_result)}
    found["time"] = take("time", lambda c: of_result(c) and timed(c) and not steady(c)) or take(
        "interval", lambda c: of_result(c) and timed(c) and not steady(c)
    )
    found["status"] = take("status", lambda c: _is_status(c) and steady(c))
    found["transplant_time"] = take("transplant_time", lambda c: timed(c) and steady(c))
    found["follow_up"] = take("follow_up", lambda c: timed(c) and steady(c))
    found["event_time"] = take("event_time", lambda c: steady(c) and (timed(c) or _is_date(c)))
    if not found["follow_up"] and found["time"]:  # of start-stop intervals
        stop = (c for c in free if timed(c) and re.fullmatch(_STOP, names.key(c.header)))
        found["follow_up"] = next(stop, None)
        free[:] = [column for column in free if column is not found["follow_up"]]
    if not found["follow_up"] and found["status"]:
        found["follow_up"], found["event_time"] = found["event_time"], None
    found["time"] = found["time"] or take("time", lambda c: of_result(c) and timed(c))
    found["status"] = found["status"] or take("status", _is_status)
    dated = any(column and _is_date(column) for column in found.values())
    if dated:
        found["start"] = take("start", lambda c: _is_date(c) and steady(c))
    found["entry"] = take("entry", lambda c: timed(c) and steady(c))

    fields: dict[str, Any] = {role: column and column.header for role, column in found.items()}
    if dated and not fields["start"]:
        fields["start"] = FIRST_RESULT
    if found.get("test") and test:
        candidates = [value.text for value in test.values]
        common = [v.text for v in test.values if v.rows >= 2 * v.patients >= results.patients]
    else:
        measured = [c for c in free if of_result(c) and c.kind == "number"]
        measured.sort(key=lambda c: (c.distinct <= 10, steady(c), c.missing > results.rows / 2))
        candidates = [c.header for c in [c for c in measured if c.changes] or measured]
        common = [c.header for c in measured if c.changes > 0.1 and c.missing < 0.9 * results.rows]
    markers = _likeliest_markers(candidates, common)
    covariates = [
        column.header
        for column in free
        if column.header not in markers
        and _is_covariate(column)
        and not (found.get("test") and not steady(column))
    ]
    status, admitted = (
        found["status"],
        re.search(_ADMISSION, names.words(fields.get("start") or "")),
    )
    meanings = suggest_meanings(status.header, status.values) if status else {}
    texts = {value.text: value.label or value.text for value in status.values} if status else {}
    events = [texts[value] for value in meanings if meanings[value] == "event"]
    competing = {v: wording.event_name(texts[v]) for v in meanings if meanings[v] == "competing"}
    event_name = wording.main_event_name(fields["status"] or fields["event_time"] or "", events)
    if competing and event_name == "death":
        event_name = wording.event_name(events[0])
    return fields | {
        "id": results.id,
        "patients_id": listed.header if patients and listed else None,
        "sheet": results.sheet if len(results.sheets) > 1 else None,
        "sheet_guessed": True,
        "patients_sheet": patients.sheet if patients and len(patients.sheets) > 1 else None,
        "markers": markers,
        "log_markers": [name for name in markers if analytes.is_skewed(name)],
        "covariates": list(dict.fromkeys(covariates))[:MOST_SUGGESTED_COVARIATES],
        "event_name": event_name,
        "competing_values": competing,
        **_units([found[role] for role in ("time", "follow_up", "event_time", "entry")]),
        **({"time_unit": "days"} if admitted else {}),
        **{
            f"{meaning}_values": [value for value in meanings if meanings[value] == meaning]
            for meaning in ("event", "transplant", "censored")
        },
    }


def suggest_meanings(header: str, values: Sequence[Value]) -> dict[str, str | None]:
    """Each status value -> one of `MEANINGS`, or None where only the analyst can say."""
    codes = {names.code(value.text) for value in values}
    words = names.words(header)
    # CDISC's CNSR and columns called 'censored' or 'alive' say yes when there was no event.
    inverted = bool(re.search(r"\b(cnsr|censored|alive)\b", words)) and not re.search(_DEATH, words)
    if codes == {"0", "1", "2"} and not inverted:
        by_code = {"1": "transplant", "2": "event"}  # as in the Mayo Clinic's data
    elif len(codes) > 2 and not inverted:
        by_code = {}
    else:
        by_code = {"0" if inverted else "2" if codes == {"1", "2"} else "1": "event"}

    def meaning(value: Value) -> str | None:
        text = names.words(value.label or value.text)
        if inverted and text in ("yes", "y", "true", "no", "n", "false"):
            return "event" if text[0] in "nf" else "censored"
        code = names.code(value.text)
        usual = "censored" if code == "0" or (inverted and code.isdecimal()) else None
        return wording.plain_meaning(text) or by_code.get(code, usual)

    found = {value.text: meaning(value) for value in values}
    unclear = [text for text in found if found[text] is None]
    if len(unclear) == 1 and "censored" not in found.values():
        found[unclear[0]] = "censored"
    events = [value for value in values if found[value.text] == "event"]
    deaths = [value.text for value in events if wording.says_death(value.label or value.text)]
    if len(deaths) < len(events):  # a graft can fail, or its owner can die first
        found |= dict.fromkeys(deaths, "competing")
    return found


def _is_date(column: ColumnProfile) -> bool:
    if column.kind != "number" or not 20_000 < (column.largest or 0) < 80_000:
        return column.kind == "date"
    words = names.words(column.header)
    timed = any(re.search(each, words) for role in _DATED_ROLES for each in _PATTERNS[role])
    return "date" in words or (timed and dates.are_serials(column.examples, column.largest or 0))


def _is_status(column: ColumnProfile) -> bool:
    other = r"\b(result|order|test|lab|smok\w+|marital|performance|ecog|hiv|cmv|employ\w+) stat"
    return (
        column.kind != "date"
        and column.distinct <= 8
        and not re.search(other, names.words(column.header))
    )


def _is_code(column: ColumnProfile) -> bool:
    return column.kind == "number" and bool(re.search(r"code|id$|loinc", names.key(column.header)))


def _likeliest_markers(candidates: list[str], common: list[str]) -> list[str]:
    """Each known test that is `common`, once. Failing that, the one likeliest candidate.

    An unknown column that changes may be a dose, or a count of the days until death.
    """
    for choices, test_in, most in (
        (common, analytes.itself, MOST_JOINED_MARKERS),
        (candidates, analytes.itself, 1),
        (candidates, analytes.find, 1),
    ):
        known = {test_in(name): name for name in sorted(choices, key=analytes.is_transformed)[::-1]}
        if found := [known[each] for each in analytes.ANALYTES if each in known]:
            return found[:most]
    return candidates[:1]


def _is_covariate(column: ColumnProfile) -> bool:
    if column.distinct < 2 or re.search(_NOT_COVARIATES, names.words(column.header)):
        return False
    if re.fullmatch(rf"t?start|{_STOP}|event", names.key(column.header)):  # they tell the outcome
        return False
    if re.search(
        rf"^column \d+$|rownames|redcap|status|^dtype$|^param|{_DEATH}", names.words(column.header)
    ):
        return False
    return not _is_date(column) and (column.kind == "number" or column.distinct <= 12)


def _units(columns: list[ColumnProfile | None]) -> dict[str, Any]:
    """The unit that the names give, or else one in which the longest time is a plausible span."""
    elapsed = [column for column in columns if column and not _is_date(column)]
    named = {c.header: unit for c in elapsed if (unit := names.time_unit_in(c.header))}
    longest = max((column.largest or 0 for column in elapsed), default=0)
    by_size = "days" if longest > 400 else "months" if longest > 20 else "years"
    common = next(iter(named.values()), by_size)
    unit = common if common in DAYS_IN else "days"
    own = {column.header: named.get(column.header, common) for column in elapsed}
    return {"time_unit": unit, "column_units": {k: v for k, v in own.items() if v != unit}}
