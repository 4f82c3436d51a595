"""Reasons to trust one patient's forecast less."""

from datetime import date

import numpy as np

from coxian_app.clinic.labels import figure
from coxian_app.clinic.outlook import Outlook
from coxian_app.clinic.standing import LIVING, last_result
from coxian_app.formatting import day, plural
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import usable_results
from coxian_core.data.spec import DAYS_IN
from coxian_core.linear.model import LinearModel
from coxian_core.model import FittedModel

RECENT = 5  # results that are held against the patient's fitted line
ASTRAY = 1.5  # residual SDs; under a right model, their median is this far out for under 1 in 100


def stale(model: FittedModel, age: np.ndarray | float) -> np.ndarray:
    """Whether a result is older than 19 in 20 of the gaps between results in the cohort."""
    return np.asarray(age) > (model.scope.long_gap or np.inf)


def out_of_range(model: FittedModel, cohort: Cohort) -> dict[str, np.ndarray]:
    """(r,) for each marker and number: its values that the model's cohort never had, else NaN."""
    found = {}
    for name, (low, high) in model.scope.limits.items():
        values = cohort.markers[name] if name in cohort.markers else cohort.at_results(name)
        if isinstance(values, np.ndarray):
            found[name] = np.where((values < low) | (values > high), values, np.nan)
    return found


def off_the_line(model: FittedModel, patient: Cohort, marker: str) -> int:
    """1 or -1 if the recent results lie well above or below the fitted line, and otherwise 0.

    A long history pins the line down, so the forecast barely follows a late turn in the marker.
    """
    recent = np.flatnonzero(~np.isnan(patient.markers[marker]))[-RECENT:]
    if len(recent) < RECENT or not isinstance(model, LinearModel):
        return 0
    seen = patient.markers[marker][recent]
    fitted = model.marker_paths(patient, patient.times[recent])[marker].patient
    gap = np.median(np.log(seen / fitted) if marker in model.spec.log_markers else seen - fitted)
    spread = np.sqrt(model.markers.residual_variances[model.spec.markers.index(marker)])
    return int(np.sign(gap)) if abs(gap) > ASTRAY * spread else 0


def flags(outlook: Outlook) -> list[str]:
    model, labels = outlook.model, outlook.labels
    used, found = usable_results(outlook.known, model.spec), []
    if len(used.times) == 1:
        found.append("This rests on one result, so it leans on what is usual in the cohort.")
    for marker in model.spec.markers:
        own = used.keep_results(~np.isnan(used.markers[marker]))
        age, name = outlook.at - last_result(own)[0], labels.name(marker)
        if np.isnan(age):
            found.append(f"There is no result of {name}, so the model infers it from the rest.")
        elif stale(model, age) and outlook.standing == LIVING:
            usual = labels.gap(model.scope.typical_gap or 0)
            found.append(
                f"Stale result: the latest {name} is {labels.gap(age)} old. "
                f"Results in this cohort are usually {usual} apart."
            )
        if side := off_the_line(model, used, marker):
            found.append(
                f"Recent results of {name} lie well {'above' if side > 0 else 'below'} the fitted "
                "line. The forecast follows the line, so it may have missed a change."
            )
    seen = outlook.record.date_of(outlook.at)
    if seen and outlook.standing == LIVING and not outlook.replaying:
        since = (date.today() - seen).days / DAYS_IN[model.time_unit]
        if stale(model, since):
            found.append(
                f"This forecast counts from {day(seen)}, which is {labels.gap(since)} ago. "
                "Nothing later is on record."
            )
    for name, values in out_of_range(model, used).items():
        if len(odd := values[~np.isnan(values)]):
            low, high = map(figure, model.scope.limits[name])
            found.append(
                f"Outside the cohort's range: {labels.result(name, odd[-1])}, where the model's "
                f"patients were all between {low} and {high}. Check the value and its unit."
            )
    measured = np.any([~np.isnan(outlook.known.markers[m]) for m in model.spec.markers], axis=0)
    if unused := int(measured.sum()) - len(used.times):
        found.append(f"Left out because a covariate is missing: {plural(unused, 'result')}.")
    return found
