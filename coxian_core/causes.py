"""A hazard for each competing event, fitted with the other causes as censoring."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from coxian_core.candidates import FEWEST_EVENTS_PER_PARAMETER, Unsound
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import ModelSpec
from coxian_core.model import FittedModel

FEWEST_EVENTS = 10  # for a competing event's hazard to differ between patients
MOST_PHASES = 3

Model = TypeVar("Model", bound=FittedModel)


def with_competing(
    model: Model,
    cohort: Cohort,
    coefficients: int,
    fit_cause: Callable[[Cohort, ModelSpec, bool], Model],
) -> Model:
    """`fit_cause` takes the cohort, a spec that limits the phases, and whether to keep the hazard
    constant. A cause that nobody had is left out."""
    spec, competing, notes = model.spec, {}, []
    for name, had in cohort.competing.items():
        if not (events := int(had.sum())):
            continue
        constant = events < max(FEWEST_EVENTS, FEWEST_EVENTS_PER_PARAMETER * (coefficients + 1))
        most = 1 if constant else min(spec.phases or spec.max_phases, MOST_PHASES)
        sizes = replace(spec, phases=None, max_phases=most)
        cause = None
        with suppress(Unsound):
            cause = fit_cause(cohort.for_cause(name), sizes, constant)
        if not (cause and cause.converged):
            cause = fit_cause(
                cohort.for_cause(name), replace(sizes, max_phases=1), constant := True
            )
        if constant:
            notes.append(
                f"The {events:,} events of {name} are too few to say who is most at risk of it, "
                "so its hazard is one constant for everyone."
            )
        competing[name] = cause
    return replace(model, competing=competing, notes=(*model.notes, *notes))
