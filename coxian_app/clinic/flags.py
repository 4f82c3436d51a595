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


def rests_on_old_results(outlook: Outlook) -> bool:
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
    if len(used.times) == 1:
        found.append("This rests on one result, so it leans on what is usual in the cohort.")
    found += _lacking(outlook)
    found += [
        f"Recent results of {labels.name(marker)} lie well {'above' if side > 0 else 'below'} the "
        "fitted line. The forecast follows the line, so it may have missed a change."
        for marker, side in off_the_line(model, used).items()
    ]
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


def _lacking(outlook: Outlook) -> list[str]:
    """Markers that are missing or overdue. Those of one panel share a sentence."""
    labels, absent, late = outlook.labels, [], dict[tuple[str, str, bool], list[str]]()
    # Overdue is only what the extract can show: any patient may have been tested since.
    unseen = outlook.setting.unseen if outlook.record.start and not outlook.replaying else 0
    for marker in outlook.model.spec.markers:
        age = age_of(outlook, last_result(outlook.assessment.known.results_of(marker))[0])
        name, spacing = labels.name(marker), outlook.comparison.spacing[marker]
        if np.isnan(age):
            absent.append(name)
        elif age > spacing.long and outlook.standing == LIVING:
            key = labels.gap(age), labels.gap(spacing.typical), age - unseen > spacing.long
            late.setdefault(key, []).append(name)
    found = [
        f"{'Overdue: the' if overdue else 'The'} latest {joined(names)} "
        f"{'are' if names[1:] else 'is'} {old} old. "
        f"Results in this cohort are usually {usual} apart."
        + f" The data ends {labels.gap(unseen)} ago, so look for a newer result."
        * (not overdue)
        for (old, usual, overdue), names in late.items()
    ]
    if absent:
        none = joined(absent, "or")
        found.append(f"There is no result of {none}, so this forecast rests on the others.")
    return found
