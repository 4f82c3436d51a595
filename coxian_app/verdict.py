"""What the evidence says of a fit: one sentence and every doubt, the same wherever it is shown."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Final, Literal

from coxian_app.formatting import duration, joined, number, percent
from coxian_app.time_scale import aside
from coxian_core.validation.result import (
    AVERAGE,
    BASELINE,
    CROSS_VALIDATION,
    LAST_RESULT,
    MODEL,
    Estimate,
    Measures,
    Result,
)

if TYPE_CHECKING:
    from coxian_core.model import FittedModel

# The kinds of a fit's attachments. One made on another cohort adds that cohort's id to KIND.
KIND = "validation"  # the first on its own cohort, which other times do not replace
OTHER_TIMES = f"{KIND} at other times"
_OWN = KIND, OTHER_TIMES
OTHERS = "other_validations"  # in model.json, every kind but KIND
STRAYS: Final = "strays"  # that caution or None, in a check on its own cohort or beside them

Attachments = Mapping[str, Any]

_PLAIN_NAMES = {
    AVERAGE: "the cohort's average risk",
    BASELINE: "baseline details alone",
    LAST_RESULT: "a simple model of the last result",
}
# Smaller faults of calibration than these are not worth a clinician's attention.
NOTABLE_BIAS = 0.02
NOTABLE_SLOPE = 1.5  # or its inverse


@dataclass(frozen=True)
class Verdict:
    text: str
    tone: Literal["success", "info", "caution"]
    checked: bool = True
    warnings: tuple[str, ...] = ()  # doubts that must stand above the figures, beside `text`
    doubts: tuple[str, ...] = ()  # all of them: the fit's cautions, and each shortfall in a check
    obstacle: str | None = None  # why it cannot be published
    behind: str | None = None  # how it trails the last-result model, even if by chance


UNCHECKED = Verdict(
    "This model's forecasts have not been checked against what happened to patients, "
    "so their accuracy is unknown.",
    "caution",
    checked=False,
    obstacle="This model has not been validated, so it cannot be published yet.",
)


def validations(attachments: Attachments) -> dict[str, Result]:
    """By kind: those on the fit's own cohort, then the others, each newest first."""
    attachments = {**attachments.get(OTHERS, {}), **attachments}
    kinds = [kind for kind in attachments if kind.startswith(KIND) and attachments[kind]]
    kinds.sort(
        key=lambda kind: (kind in _OWN, attachments[kind].get("made_at", "")),
        reverse=True,
    )
    return {kind: attachments[kind] for kind in kinds}


def on_own_cohort(attachments: Attachments) -> dict[str, Result]:
    return {kind: each for kind, each in validations(attachments).items() if kind in _OWN}


def deciding(attachments: Attachments) -> dict[str, Result]:
    """Those on which publication rests: its own cohort's, or failing that the latest other."""
    return on_own_cohort(attachments) or dict(list(validations(attachments).items())[:1])


def verdict_on(model: FittedModel, attachments: Attachments) -> Verdict:
    """Of a fit with these attachments. Every page and file takes its doubts from here."""
    results = list(validations(attachments).values())
    decisive = [verdict(each) for each in deciding(attachments).values()] or [UNCHECKED]
    strays = [str(text) for each in (attachments, *results) if (text := each.get(STRAYS))][:1]
    earlier = [doubt for each in decisive[1:] for doubt in each.doubts]
    found = [doubt for each in results for doubt in verdict(each).doubts]
    cautions = [each for each in model.cautions if each not in model.tallies]
    obstacles = [each.obstacle for each in decisive if each.obstacle]
    if not model.converged:
        obstacles = [
            "This fit did not converge, so it cannot be published. "
            "Fit again with fewer phases or covariates."
        ]
    return replace(
        decisive[0],
        warnings=(*strays, *earlier),
        doubts=tuple(dict.fromkeys([*cautions, *strays, *found])),
        obstacle=next(iter(obstacles), None),
        behind=next((each.behind for each in decisive if each.behind), None),
    )


def evidence(model: FittedModel, attachments: Attachments) -> dict[str, Any]:
    """What model.json carries of a fit's doubts and validations. `validations` reads it back."""
    others = validations(attachments)
    parts = {KIND: others.pop(KIND, None), OTHERS: others}
    doubts = list(verdict_on(model, attachments).doubts)
    return {"doubts": doubts} | {key: part for key, part in parts.items() if part}


def summarised(result: Result) -> Result:
    """As it is saved, with its sentence."""
    return {"summary": verdict(result).text, **result}


def verdict(result: Result | None) -> Verdict:
    """Of one validation: how the model ranks, whether it beats the comparators, and any bias.

    "More accurate" needs the 95% interval of the difference in Brier score to exclude zero.
    """
    if result is None:
        return UNCHECKED
    average, scores = result["average"], result["average"]["scores"]
    sides = {
        name: side(scores[name]["brier_difference"]) for name in _PLAIN_NAMES if name in scores
    }
    compared = [
        f"{words} {joined([_PLAIN_NAMES[name] for name in sides if sides[name] == sign], last)}"
        for sign, words, last in (
            (-1, "more accurate than", "and"),
            (0, "not clearly better or worse than", "or"),
            (1, "less accurate than", "and"),
        )
        if sign in sides.values()
    ]
    ahead = result["horizon"], result["time_unit"]
    forecasts = f"forecasts {duration(*ahead)}{aside(*ahead)} ahead"
    clauses = [f"{forecasts} were {', and '.join(compared)}"]
    if auc := scores[MODEL]["auc"]:
        clauses.append(
            "of two patients, the one who had the event was given the higher risk "
            f"{percent(auc['estimate'])} of the time"
        )
    faults = miscalibration(average)
    text = f"Checked on {_patients(result)}, {'; '.join([*clauses, *faults])}."

    shortfalls = [f"were {compared[-1]}"] * (1 in sides.values())
    shortfalls += [f"were not clearly better than {_PLAIN_NAMES[AVERAGE]}"] * (sides[AVERAGE] == 0)
    where = "In validation" + f" on {result.get('cohort', 'another cohort')}" * _elsewhere(result)
    doubts = [f"{where}, {forecasts} {shortfall}." for shortfall in shortfalls]
    doubts += [f"{where} of {forecasts}, {fault}." for fault in faults]
    for cause, scored in result.get("competing", {}).items():
        doubts += [f"{where} of {cause}, {fault}." for fault in miscalibration(scored["average"])]
    if unsound := sum(not (fold and fold["converged"]) for fold in result.get("folds", ())):
        doubts.append(f"{where}, {unsound} of the refits failed or did not converge.")
    if result.get("looks_like_own_cohort"):
        doubts.append(f"It was checked on {_patients(result)}.")
    tone: Any = "info" if 0 in sides.values() else "success"
    return Verdict(
        text,
        "caution" if shortfalls or faults or result.get("looks_like_own_cohort") else tone,
        doubts=tuple(doubts),
        obstacle=_obstacle(result, forecasts),
        behind=_behind(average, forecasts),
    )


def side(difference: Estimate, of: float = 0.0) -> int:
    """-1 or 1 if the whole interval lies below or above `of`, and otherwise 0."""
    return (difference["lower"] > of) - (difference["upper"] < of)


def miscalibration(average: Measures) -> list[str]:
    """A clause on each fault that is both clear and large."""
    bias, slope, faults = average["risk_difference"], average.get("calibration_slope"), []
    if side(bias) and abs(bias["estimate"]) >= NOTABLE_BIAS:
        faults.append(
            f"risks ran too {'high' if side(bias) > 0 else 'low'} "
            f"({percent(average['predicted_risk']['estimate'])} forecast, "
            f"{percent(average['observed_risk']['estimate'])} observed)"
        )
    if slope and side(slope, 1) and not 1 / NOTABLE_SLOPE < slope["estimate"] < NOTABLE_SLOPE:
        how = "more" if side(slope, 1) < 0 else "less"
        faults.append(f"high and low risks were {how} extreme than what happened")
    return faults


def _obstacle(result: Result, forecasts: str) -> str | None:
    if result.get("looks_like_own_cohort"):
        return UNCHECKED.obstacle
    if side(result["average"]["scores"][AVERAGE]["brier_difference"]) <= 0:
        return None
    return (
        f"This model cannot be published: its {forecasts} were clearly worse than Kaplan–Meier, "
        "which gives every patient the cohort's average risk. Try another method or other markers."
    )


def _behind(average: Measures, forecasts: str) -> str | None:
    own, simple = (average["scores"][name] for name in (MODEL, LAST_RESULT))
    if simple["brier_difference"]["estimate"] <= 0:
        return None
    scores = [number(each["brier"]["estimate"], decimals=4) for each in (own, simple)]
    sure = "The gap is clear" if side(simple["brier_difference"]) else "The gap could be chance"
    return (
        f"Its {forecasts} were behind {_PLAIN_NAMES[LAST_RESULT]}: a Brier score of {scores[0]} "
        f"against {scores[1]}. {sure}."
    )


def _elsewhere(result: Result) -> bool:
    return result["kind"] != CROSS_VALIDATION


def _patients(result: Result) -> str:
    if result.get("looks_like_own_cohort"):
        return "what seem to be the patients it was fitted to, which flatters the model"
    patients = "simulated patients" if result.get("simulated") else "patients"
    if _elsewhere(result):
        return f"{patients} from outside the model's own cohort"
    return f"{patients} held back from the fit"
