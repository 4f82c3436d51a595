"""What the words in a status value or a column's name say about an outcome."""

import re

from coxian_app.importing import names

DEATH = r"death|died|dead|deceased|dth|dod|expired|mortality"
_DENIED = r"^(no|not|non|n|false|none)\b|\b(no|without) \w+|\bfree\b|\bcensor"
_MEANINGS = {
    "censored": r"\b(alive|living|^lost|lost to|ltfu|withdr\w+|ongoing|active|functioning)\b",
    "event": r"\b(fail\w*|event|graft los[st]|yes|^y$|true|^d$)\b",
    "transplant": r"\b((re)?transplant\w*|tx)\b",
}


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
    if re.search(_DENIED, words):
        return "censored"
    found = [meaning for meaning, pattern in _MEANINGS.items() if re.search(pattern, words)]
    return found[0] if len(found) == 1 else None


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
