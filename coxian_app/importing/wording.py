"""What the words in a status value or a column's name say about an outcome."""

import re

from coxian_app.importing import names

DEATH = r"death|died|dead|deceased|dth|dod|expired|mortality"
_NO_EVENT = r"\b(alive|living|censor\w*|lost|no|not|n|false|none|free|withdr\w+|ongoing|active)\b"
_EVENT = r"\b(fail\w*|event|yes|y|true|d)\b"
_TRANSPLANT = r"\b((re)?transplant\w*|tx)\b"


def says_death(text: str) -> bool:
    """'Died, no transplant' does. 'Not dead' and 'death-censored graft loss' do not."""
    words = names.words(text)
    denied = rf"\b(no|not|non|without) ({DEATH})|({DEATH}) (censored|free)"
    return bool(re.search(rf"\b({DEATH})(dt)?\b", words)) and not re.search(denied, words)


def plain_meaning(text: str) -> str | None:
    """Event, transplant or censored, if the words leave no doubt."""
    words = names.words(text)
    if says_death(text):
        return "event"
    for meaning, pattern in (
        ("censored", _NO_EVENT),
        ("event", _EVENT),
        ("transplant", _TRANSPLANT),
    ):
        if re.search(pattern, words):
            return meaning
    return None


def event_name(text: str) -> str:
    """A name for the event that a status value or a column stands for."""
    if says_death(text):
        return "death"
    if plain_meaning(text) == "transplant":
        return "transplant"
    if not re.search(r"[^\W\d_]", text):
        return f"status {text}"
    return (
        re.sub(r"\b(date|time|days|months|years)( of| to)?\b", "", names.words(text)).strip()
        or text
    )
