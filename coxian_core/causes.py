"""A hazard for each competing event, fitted with the other causes as censoring."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from coxian_core.candidates import FEWEST_EVENTS_PER_PARAMETER, Candidate, Unsound
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import ModelSpec
from coxian_core.model import FittedModel

FEWEST_EVENTS = 10  # for a competing event's hazard to differ between patients
MOST_PHASES = 3

Model = TypeVar("Model", bound=FittedModel)


def competing_models(
    like: Model, cohort: Cohort, coefficients: int, fit_cause: Callable[[Cohort, ModelSpec], Model]
) -> tuple[dict[str, Model], tuple[str, ...]]:
    """The model of each cause that anyone had, and cautions on them.

    `fit_cause` takes the cohort and a spec that limits the phases. A cause that it cannot fit
    gets a constant hazard, in a model that is otherwise `like` this one.
    """
    most = min(like.spec.phases or like.spec.max_phases, MOST_PHASES)
    sizes, models, notes = replace(like.spec, phases=None, max_phases=most), {}, []
    for name in (name for name, had in cohort.competing.items() if had.any()):
        own, model = cohort.for_cause(name), None
        events = int(own.event.sum())
        if events >= max(FEWEST_EVENTS, FEWEST_EVENTS_PER_PARAMETER * (coefficients + 1)):
            with suppress(Unsound):
                model = fit_cause(own, sizes)
        if not (model and model.converged):
            model = _constant(like, own)
            notes.append(
                f"With {events:,} event{'s' * (events > 1)} of {name}, the model cannot say who is "
                "most at risk of it, so its hazard is one constant for everyone."
            )
        models[name] = replace(model, notes=())
    return models, tuple(notes)


def _constant(like: Model, cohort: Cohort) -> Model:
    """Events over time at risk."""
    events = int(cohort.event.sum())
    rate = events / float((cohort.follow_up - like.at_risk_from(cohort)).clip(0).sum())
    kept = [each.role == "marker" for each in like.own_estimands]
    estimates = np.append(rate, np.where(kept, like.own_estimates, 0.0))
    covariance = np.diag(np.append(rate**2 / events, np.zeros(len(kept))))
    log_likelihood = events * (float(np.log(rate)) - 1)
    candidate = Candidate(1, estimates, 1, log_likelihood, len(cohort), covariance)
    return replace(
        like, candidates=(candidate,), phases=1, scope=replace(like.scope, events=events)
    )
