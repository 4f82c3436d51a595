"""What the choices of a model are called, wherever a person reads them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from coxian_app.formatting import capitalised, duration, joined, plural

if TYPE_CHECKING:
    from coxian_core.data.spec import ModelSpec
    from coxian_core.model import FittedModel


class Method(NamedTuple):
    title: str
    meaning: str
    chooses_by: str  # what picks its number of phases
    likelihood_of: str  # what its log-likelihood covers
    errors: str = ""  # what its standard errors leave out
    choices: tuple[str, ...] = ()  # the fields of a `ModelSpec` that not every method reads
    advice: str = ""  # what to try, if it does not clearly beat the last result alone


class Variant(NamedTuple):
    kind: str  # "link" or "model"
    key: str
    title: str


_TRY_ROLLING = (
    "The rolling method, which follows recent results, often forecasts better. Validate a fit "
    "by it at the same times, and choose by Brier score rather than AIC."
)
METHODS = {
    "rolling": Method(
        "Rolling",
        "Follows each patient's recent results, so it sees a late collapse. The one to forecast "
        "with.",
        "held-out patients",
        "stage 2",
        "Standard errors are a sandwich over patients, and take the markers' fit as known; the "
        "bootstrap does not.",
    ),
    "two-stage": Method(
        "Two-stage",
        "The paper's method, with its tables and figures: one straight line through each "
        "patient's results, then survival.",
        "AIC",
        "stage 2",
        "Standard errors take each patient's predicted level and trend as known; the bootstrap "
        "does not.",
        choices=("link", "random_slope"),
        advice=_TRY_ROLLING,
    ),
    "joint": Method(
        "Joint",
        "The same lines and survival in one likelihood. Slower, and not biased when the sickest "
        "patients leave early.",
        "AIC",
        "the whole model",
        choices=("link", "random_slope"),
        advice=_TRY_ROLLING,
    ),
    "transplant": Method(
        "Transplant",
        "For a waiting list: the marker decays, and a transplant ends the wait.",
        "AIC",
        "the whole model",
        choices=("transplant_variant",),
    ),
}
LINKS = {
    "deviations": (
        "Level and trend",
        "How far the patient's level and trend lie from the average patient's, as in the paper.",
    ),
    "trend": (
        "Level, trend and a shared drift",
        "The same, and everyone's rates may also rise or fall together over time.",
    ),
    "value": (
        "Current value",
        "The marker's underlying value at each moment. Its covariates must not change over time.",
    ),
    "published": (
        "As published",
        "The paper's equation 22, which is not a true density. Only for repeating published fits.",
    ),
}
TRANSPLANT_MODELS = {
    "freed": ("Freed", "The chapter's model, made independent of the units of time and marker."),
    "chapter": ("As in the chapter", "One parameter sets every spread. For repeating its fits."),
    "separate": ("Separate", "The marker and survival unlinked, as a yardstick for the others."),
}
PHASES_ARE_NOT_STAGES = "Phases are a statistical description, not clinical stages."


def variant(spec: ModelSpec) -> Variant | None:
    """Which of its method's links or models a fit has, if there is a choice."""
    choices = METHODS[spec.method].choices
    for field, kind, named in (
        ("link", "link", LINKS),
        ("transplant_variant", "model", TRANSPLANT_MODELS),
    ):
        if field in choices:
            key = getattr(spec, field)
            return Variant(kind, key, named[key][0])
    return None


def at_origin(model: FittedModel) -> str:
    """When the baseline starts, after "at"."""
    return (
        f"the earliest entry ({duration(model.origin, model.time_unit)})"
        if model.origin
        else "time zero"
    )


def as_censoring(causes: Sequence[str]) -> str:
    """A sentence for figures in which these competing events count as censoring, if any do."""
    if not causes:
        return ""
    return (
        f"{capitalised(joined(causes))} {'is' if len(causes) == 1 else 'are'} treated as censoring."
    )


def as_modelled(spec: ModelSpec, marker: str, label: str = "") -> str:
    """A marker's name, or its `label`, on the scale on which it is modelled."""
    return "log " * (marker in spec.log_markers) + (label or marker)


def log_units(spec: ModelSpec) -> str:
    """A sentence for a table of coefficients, if any marker is on the log scale."""
    logged = spec.log_markers
    return f"A unit of {joined(logged)} is of its natural logarithm." if logged else ""


def fit_name(model: FittedModel) -> str:
    """What a fit is called unless the analyst names it."""
    spec = model.spec
    kind = "Entered" if model.entered else METHODS[spec.method].title
    named = [as_modelled(spec, marker) for marker in spec.markers]
    if len(named) > 4:
        named[3:] = [f"{len(named) - 3} more"]
    parts = [" + ".join(named), plural(model.phases, "phase")]
    if (own := variant(spec)) and own.key != "deviations":
        parts.append(f"{own.key} {own.kind}")
    return f"{kind}: {', '.join(parts)}"
