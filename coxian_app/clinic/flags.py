"""Reasons to trust one patient's forecast less."""

import numpy as np

from coxian_app.clinic.calendar import days_ago
from coxian_app.clinic.labels import figure
from coxian_app.clinic.outlook import Outlook
from coxian_app.formatting import joined, plural
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import measured
from coxian_core.data.spec import DAYS_IN
from coxian_core.model import FittedModel
from coxian_core.standing import LIVING, last_result

RECENT = 5  # results that are held against the patient's fitted line
ASTRAY = 1.5  # residual SDs; under a right model, their median is this far out for under 1 in 100


def stale(model: FittedModel, age: np.ndarray | float) -> np.ndarray:
    """Whether a result is older than 19 in 20 of the gaps between results in the cohort."""
    return np.asarray(age) > (model.scope.long_gap or np.inf)


def age_of(outlook: Outlook, time: float) -> float:
    """To the real date; but to the forecast's own time in a replay, or if there are no dates."""
    since = days_ago(outlook.record.day_of(time)) / DAYS_IN[outlook.model.time_unit]
    return float(np.fmax(outlook.at - time, np.nan if outlook.replaying else since))


def overdue(outlook: Outlook) -> bool:
    return bool(stale(outlook.model, age_of(outlook, max(outlook.visits, default=np.nan))))


def off_the_line(model: FittedModel, patient: Cohort) -> dict[str, int]:
    """1 or -1 for each marker whose recent results lie well above or below the fitted line.

    Under one straight line, a long history keeps the forecast from following a late turn.
    """
    if model.compares_with_those_at_risk or len(patient.times) < RECENT:
        return {}
    errors = {name: each.standardised for name, each in model.marker_residuals(patient).items()}
    gaps = {name: np.median(each[-RECENT:]) for name, each in errors.items() if len(each) >= RECENT}
    return {name: int(np.sign(gap)) for name, gap in gaps.items() if abs(gap) > ASTRAY}


def flags(outlook: Outlook) -> list[str]:
    model, labels = outlook.model, outlook.labels
    used, found = outlook.assessment.known, []
    astray = off_the_line(model, used)
    if len(used.times) == 1:
        found.append("This rests on one result, so it leans on what is usual in the cohort.")
    for marker in model.spec.markers:
        own = used.results_of(marker)
        age, name = age_of(outlook, last_result(own)[0]), labels.name(marker)
        spacing = outlook.comparison.spacing[marker]
        if np.isnan(age):
            found.append(f"There is no result of {name}, so this forecast rests on the others.")
        elif age > spacing.long and outlook.standing == LIVING:
            found.append(
                f"Overdue: the latest {name} is {labels.gap(age)} old. "
                f"Results in this cohort are usually {labels.gap(spacing.typical)} apart."
            )
        if side := astray.get(marker):
            found.append(
                f"Recent results of {name} lie well {'above' if side > 0 else 'below'} the fitted "
                "line. The forecast follows the line, so it may have missed a change."
            )
    for name, values in model.scope.outside(used).items():
        if len(odd := values[~np.isnan(values)]):
            low, high = map(figure, model.scope.limits[name])
            found.append(
                f"Outside the cohort's range: {labels.result(name, odd[-1])}, where the model's "
                f"patients were all between {low} and {high}. Check the value and its unit."
            )
    if labels.censored:
        found.append(
            f"This model treats {joined(labels.censored)} as censoring. Its risks are for a world "
            "in which that never came first, so they are too high."
        )
    if unused := int(measured(outlook.known, model.spec).sum()) - len(used.times):
        found.append(f"Left out because a covariate is missing: {plural(unused, 'result')}.")
    return found
