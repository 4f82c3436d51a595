"""A validation summed up in one sentence, the same on every page and in the report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from coxian_app.formatting import duration, joined, percent

Result = Mapping[str, Any]  # from coxian_core.validation

KIND = "validation"  # of a fit's attachment; one made on another cohort adds that cohort's id

_PLAIN_NAMES = {
    "kaplan_meier": "the cohort's average risk",
    "baseline_covariates": "baseline details alone",
    "landmark_cox": "a simple model of the last result",
}
# A bias in the average risk smaller than this is not worth a clinician's attention.
NOTABLE_BIAS = 0.02


@dataclass(frozen=True)
class Verdict:
    text: str
    tone: Literal["success", "info", "caution"]
    checked: bool = True


UNCHECKED = Verdict(
    "This model's forecasts have not been checked against what happened to patients, "
    "so their accuracy is unknown.",
    "caution",
    checked=False,
)


def validations(attachments: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A fit's validations: its own cohort's, then the newest. The first gives its verdict."""
    kinds = [kind for kind in attachments if kind.startswith(KIND) and attachments[kind]]
    kinds.sort(key=lambda kind: (kind == KIND, attachments[kind].get("made_at", "")), reverse=True)
    return [attachments[kind] for kind in kinds]


def summarised(result: Result) -> dict[str, Any]:
    """As it is saved, with its sentence."""
    return {"summary": verdict(result).text, **result}


def verdict(result: Result | None) -> Verdict:
    """How well the model ranks, whether it beats the comparators, and any bias in its risks.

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
    ahead = duration(result["horizon"], result["time_unit"])
    clauses = [f"forecasts {ahead} ahead were {', and '.join(compared)}"]
    if auc := scores["model"]["auc"]:
        clauses.append(
            "of two patients, the one who had the event was given the higher risk "
            f"{percent(auc['estimate'])} of the time"
        )
    bias = average["risk_difference"]
    biased = side(bias) != 0 and abs(bias["estimate"]) >= NOTABLE_BIAS
    if biased:
        clauses.append(
            f"risks ran too {'high' if side(bias) > 0 else 'low'} "
            f"({percent(average['predicted_risk']['estimate'])} forecast, "
            f"{percent(average['observed_risk']['estimate'])} observed)"
        )
    text = f"Checked on {_patients(result)}, {'; '.join(clauses)}."
    useless = sides["kaplan_meier"] >= 0
    if useless or biased or 1 in sides.values() or result.get("looks_like_own_cohort"):
        return Verdict(text, "caution")
    return Verdict(text, "info" if 0 in sides.values() else "success")


def side(difference: Mapping[str, float]) -> int:
    """-1 or 1 if the whole interval lies below or above zero, and otherwise 0."""
    return (difference["lower"] > 0) - (difference["upper"] < 0)


def _patients(result: Result) -> str:
    if result.get("looks_like_own_cohort"):
        return "what seem to be the patients it was fitted to, which flatters the model"
    patients = "simulated patients" if result.get("simulated") else "patients"
    if result["kind"] == "cross-validation":
        return f"{patients} held back from the fit"
    return f"{patients} from outside the model's own cohort"
