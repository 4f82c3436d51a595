"""What the choices of a model are called, wherever a person reads them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from coxian_app.formatting import plural

if TYPE_CHECKING:
    from coxian_core.data.spec import ModelSpec
    from coxian_core.model import FittedModel

METHODS = {
    "two-stage": (
        "Two-stage",
        "The marker first, then survival, as in the paper. The quickest. It can understate the "
        "marker's effect when the sickest patients leave early.",
    ),
    "joint": (
        "Joint",
        "The marker and survival in one likelihood. Slower, and free of that bias.",
    ),
    "transplant": (
        "Transplant",
        "For a waiting list: the marker decays, and a transplant ends the wait.",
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


def time_axis(unit: str) -> str:
    return f"Time since the start ({unit})"


def as_modelled(spec: ModelSpec, marker: str, label: str = "") -> str:
    """A marker's name, or its `label`, on the scale on which it is modelled."""
    return "log " * (marker in spec.log_markers) + (label or marker)


def fit_name(model: FittedModel) -> str:
    """What a fit is called unless the analyst names it."""
    spec = model.spec
    kind = "Entered" if model.log_likelihood is None else METHODS[spec.method][0]
    parts = [
        " + ".join(as_modelled(spec, marker) for marker in spec.markers),
        plural(model.phases, "phase"),
    ]
    if spec.method == "transplant":
        parts.append(f"{spec.transplant_variant} model")
    elif spec.link != "deviations":
        parts.append(f"{spec.link} link")
    return f"{kind}: {', '.join(parts)}"
