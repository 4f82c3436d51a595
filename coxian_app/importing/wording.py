"""What the words in a status value or a column's name say about an outcome."""

import re
from collections.abc import Sequence

from coxian_app.importing import names

DEATH = r"death|died|dead|deceased|dth|dod|expired|mortality|\brip\b"
_DENIED = r"^(n|false|none)\b|\b(no|not|never|without|free)\b|^non (event|fail)|\bcensor"
_ALIVE = (
    rf"\b(no|non|without) ({DEATH})|\b(not|never)( (yet|known|recorded|to|have|be|as))* ({DEATH})"
    rf"|({DEATH}) (censored|free|not (observed|recorded|reported|known))|\bnon fatal"
)
_UNSEEN = r"^\w+ not (yet )?(observed|seen|reached|occurred)|^(has|did|still) not\b"
_NOT_DEATH = (
    r"\b(fail\w*|graft los[st]|relapse\w*|recur\w+|progress\w+|\w*dialysis|es[rk][dfk]|[rk]rt"
    r"|(re)?transplant\w*|dementia|stroke|infarction|fracture|(re)?admi\w+|discharged|rejection)\b"
)
_MEANINGS = {
    "censored": r"\b(alive|living|^lost|lost to|ltfu|withdr\w+|ongoing|active|functioning)\b",
    "event": r"\b(fail\w*|event|graft los[st]|yes|^y$|true|^d$)\b",
    "transplant": r"\b((re)?transplant\w*|tx)\b",
}


def says_death(text: str) -> bool:
    """'Died, no transplant' does. 'Not dead' and 'death-censored graft loss' do not."""
    words = names.words(text)
    said = re.search(rf"\b({DEATH}|fatal)(dt)?\b|^(os|overall survival)$", words)
    return bool(said) and not re.search(_ALIVE, words)


def plain_meaning(text: str) -> str | None:
    """Event, transplant or censored, if the words leave no doubt."""
    words = names.words(text)
    if says_death(text):
        return "event"
    if re.search(_ALIVE, words) and not re.search(r"\bfatal|death censored", words):
        return "censored"
    denied = re.search(_DENIED, words)
    stated = words[: denied.start()].strip() if denied else words
    if denied and (
        not stated or re.fullmatch(r"free|censor", denied[0]) or re.search(_UNSEEN, words)
    ):
        return "censored"
    # In 'relapse, no transplant' only what comes before the denial tells.
    found = [meaning for meaning, pattern in _MEANINGS.items() if re.search(pattern, stated)]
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


def main_event_name(column: str, values: Sequence[str]) -> str:
    """'death', unless the status values that mean the event, or their column, name another."""
    others = [text for text in values if not says_death(text)]
    if says_death(column) or (values and not others):
        return "death"
    if any(re.search(_NOT_DEATH, names.words(text)) for text in others):
        return " or ".join(dict.fromkeys(map(event_name, values)))
    if "graft" in names.words(column):
        return "graft failure"
    name = re.sub(r" (status|event|flag)$", "", event_name(column))
    return name if re.fullmatch(_NOT_DEATH, name) or name.endswith(" failure") else "death"
