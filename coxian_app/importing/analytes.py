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


# Those that most often lead a forecast come first.
ANALYTES = (
    Analyte(r"bili\w*|tbili?", True, Units(1, 85)),  # µmol/L and mg/dL
    Analyte(r"\w*gfr"),
    Analyte(r"ha?emoglobin(?! a ?1 ?c)|hb(?! a ?1 ?c)|hgb"),
    Analyte(r"cd4\w*"),
    Analyte(r"psa", True),
    Analyte(r"meld\w*"),
    Analyte(r"ha?ematocrit|hct"),
    Analyte(r"prothro\w*|protime|inr"),
    Analyte(r"[ck]reat(inine?)?|s ?cr", False, Units(5, 45)),  # µmol/L and mg/dL
    Analyte(r"alb(umin)?"),
    Analyte(r"proteinuria|albuminuria|u ?[ap]cr"),
    Analyte(r"(hs ?)?crp|c reactive protein", True),
    Analyte(r"(nt ?)?(pro ?)?bnp", True),
    Analyte(r"troponin\w*", True),
    Analyte(r"viral load", True),
    Analyte(r"afp", True),
    Analyte(r"cea|ca ?125|ca ?19 ?9", True),
    Analyte(r"fev ?1|fvc"),
    Analyte(r"lvef|ejection fraction"),
    Analyte(r"mmse|moca"),
    Analyte(r"hb ?a ?1 ?c|a1c"),
    Analyte(r"lactate"),
    Analyte(r"platelets?|plt"),
    Analyte(r"wbc|leu[ck]ocytes?|white (blood )?cells?"),
    Analyte(r"urea|bun"),
    Analyte(r"sodium"),
    Analyte(r"ast|sgot"),
    Analyte(r"alk\w* ?phos\w*|alp"),
    Analyte(r"ldh"),
    Analyte(r"ferritin", True),
    Analyte(r"phosphate"),
    Analyte(r"potassium"),
    Analyte(r"glucose", False, Units(8, 120)),  # mg/dL and mmol/L
    Analyte(r"chol(esterol)?"),
    Analyte(r"sbp|systolic"),
)


def find(name: str) -> Analyte | None:
    """The test that a column or a lab's name speaks of, as 'logBili' does of bilirubin."""
    words = re.sub(r"^(log|ln|sqrt|ser)(?=[a-z]{3})(?!um)", "", _words(name))
    if names.time_unit_in(words) or re.search(r"\b(dose|flag|code|date|given)\b", words):
        return None
    return next((each for each in ANALYTES if re.search(rf"\b({each.pattern})\b", words)), None)


def is_plain(name: str) -> bool:
    """Whether it is the test itself, in blood: not its logarithm, a fraction or a clearance."""
    analyte, bracketed = find(name), names.split_unit(name)[1]
    if analyte is None or (bracketed and "/" not in bracketed):
        return False
    plain = rf"((total|serum|ser|plasma|blood|[sp]) )*({analyte.pattern})( total| count)?"
    return bool(re.fullmatch(plain, _words(name)))


def units_of(name: str) -> Units | None:
    analyte = find(name)
    return analyte.units if analyte and is_plain(name) else None


def is_skewed(name: str) -> bool:
    analyte = find(name)
    return bool(analyte and analyte.skewed and not re.search(r"log|\bln|sqrt", names.words(name)))


def _words(name: str) -> str:
    return names.words(names.split_unit(name)[0])
