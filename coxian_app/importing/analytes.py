"""Common tests, known by their names: which to suggest, on what scale, and their two units."""

import re
from typing import NamedTuple

from coxian_app.importing import names


class Units(NamedTuple):
    """No result in the unit with larger numbers is under `least`, nor in the other over `most`."""

    least: float
    most: float


class Analyte(NamedTuple):
    pattern: str  # matched against a name's words
    skewed: bool = False
    units: Units | None = None
    close_units: bool = False  # it has two that differ by less than illness can


# Those that most often lead a forecast come first.
ANALYTES = (
    Analyte(r"(t )?bili\w*|tbili?", True, Units(1, 85)),  # µmol/L and mg/dL
    Analyte(r"(e )?\w*gfr"),
    Analyte(r"ha?emoglobin(?! a ?1 ?c)|hb(?! a ?1 ?c)|hgb", close_units=True),
    Analyte(r"cd4\w*( cells?)?( count)?"),
    Analyte(r"psa", True),
    Analyte(r"meld\w*( na)?"),
    Analyte(r"ha?ematocrit|hct"),
    Analyte(r"prothro\w*( time)?|protime|(pt )?inr( pt)?", close_units=True),
    Analyte(r"[ck]reat(inine?)?|s ?cr", False, Units(5, 45)),  # µmol/L and mg/dL
    Analyte(r"alb(umin)?"),
    Analyte(r"proteinuria|albuminuria|u ?[ap]cr"),
    Analyte(r"(hs ?)?crp|c reactive protein", True),
    Analyte(r"(nt ?)?(pro ?)?bnp", True),
    Analyte(r"(hs )?troponin\w*( [it])?", True),
    Analyte(r"(hiv )?viral load", True),
    Analyte(r"afp", True),
    Analyte(r"cea", True),
    Analyte(r"ca ?125", True),
    Analyte(r"ca ?19 ?9", True),
    Analyte(r"fev ?1"),
    Analyte(r"fvc"),
    Analyte(r"lvef|ejection fraction"),
    Analyte(r"mmse"),
    Analyte(r"moca"),
    Analyte(r"(hb ?|ha?emoglobin )?a ?1 ?c", close_units=True),
    Analyte(r"lactate"),
    Analyte(r"(platelets?|plt)( count)?"),
    Analyte(r"(wbc|leu[ck]ocytes?|white (blood )?cells?)( count)?"),
    Analyte(r"urea( nitrogen)?|bun", close_units=True),
    Analyte(r"sodium"),
    Analyte(r"ast|sgot"),
    Analyte(r"alk\w* ?phos\w*|alp"),
    Analyte(r"ldh"),
    Analyte(r"ferritin", True),
    Analyte(r"phosphate", close_units=True),
    Analyte(r"potassium"),
    Analyte(r"glucose", False, Units(8, 120)),  # mg/dL and mmol/L
    Analyte(r"(tot ?)?chol(esterol)?"),
    Analyte(r"s(ys ?)?bp|systolic( bp| blood pressure)?"),
)
# Words that leave a test what it is. Any other may make it urine's, a count of tests or an outcome.
_NEUTRAL = (
    r"total|serum|ser|plasma|blood|[bsp]|in|or|lab|level|result|value|score|log|ln|sqrt"
    r"|estimated|ckd|epi|mdrd|percent|pct|predicted|pred|20[012]\d|1 73 ?m?2?|10 9"
    r"|[mnpuμµ]?(g|mol|eq)([dm]?l)?|i?u|[dm] ?l|l|min|m ?2|mm ?hg"
)


def find(name: str) -> Analyte | None:
    """The test that a column or a lab's name speaks of, as 'logBili' does of bilirubin."""
    words = _words(names.split_unit(name)[0])
    if names.time_unit_in(words) or re.search(r"\b(dose|flag|code|date|given)\b", words):
        return None
    return next((each for each in ANALYTES if re.search(rf"\b({each.pattern})\b", words)), None)


def itself(name: str) -> Analyte | None:
    """The test, if the name is nothing more: not 'Urine albumin', 'n_crp' or 'egfr_next'."""
    if (analyte := find(name)) is None:
        return None
    words = _words(re.sub(r"[(\[][^()\[\]]*/[^()\[\]]*[)\]]", " ", name))  # less any unit
    others = re.sub(rf"\b({analyte.pattern}|{_NEUTRAL})\b", "", words)
    return None if others.strip() else analyte


def is_transformed(name: str) -> bool:
    return bool(re.search(r"\b(log|ln|sqrt)|(log|ln|sqrt)\b", names.words(name)))


def units_of(name: str) -> Units | None:
    analyte = itself(name)
    return analyte.units if analyte and not is_transformed(name) else None


def is_skewed(name: str) -> bool:
    analyte = find(name)
    return bool(analyte and analyte.skewed and not is_transformed(name))


def _words(name: str) -> str:
    return re.sub(r"^(log|ln|sqrt|ser)(?=[a-z]{3})(?!um)", "", names.words(name))
