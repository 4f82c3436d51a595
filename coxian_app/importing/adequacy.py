"""Whether a cohort can carry a model: enough events and visits, and covariates that differ."""

import numpy as np
import pandas as pd

from coxian_app.formatting import plural
from coxian_app.importing.findings import Findings
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.names import listed
from coxian_core.data.cohort import Cohort
from coxian_core.data.design import MOST_LEVELS
from coxian_core.data.eligibility import few_event_times

FEW_EVENTS = 30  # ten for each parameter of the smallest model with both deviations
_SAMPLE = 20_000


def check_adequacy(cohort: Cohort, mapping: Mapping, findings: Findings) -> None:
    events = int(cohort.event.sum())
    if not events:
        findings.say(
            "no_events",
            f"There are no events: column '{mapping.status or mapping.event_time}' shows no "
            f"{mapping.event_name} among the {plural(len(cohort), 'patient')} analysed.",
            "stop",
            "A model needs some. Use an extract with its outcomes, or with longer follow-up.",
        )
    elif events < FEW_EVENTS:
        findings.say(
            "few_events",
            f"Only {plural(events, 'event')}: estimates will be imprecise.",
            advice="Use one or two phases and few covariates, or a larger cohort.",
        )
    if events == len(cohort):
        summary = "Every patient has the event, so nobody is censored."
        findings.say("all_events", summary, advice="Check that survivors are in the file.")
    if summary := few_event_times(cohort):
        findings.say("few_times", summary)
    for name, values in cohort.markers.items():
        _check_marker(cohort, name, values, findings)
    _check_covariates(cohort, mapping.time, findings)


def _check_marker(cohort: Cohort, name: str, values: np.ndarray, findings: Findings) -> None:
    measured = ~np.isnan(values)
    if not measured.any() or np.nanmin(values) == np.nanmax(values):
        summary = f"Marker '{name}' has no values, or the same value in every result."
        findings.say("constant_marker", summary, "stop", "Choose another marker.")
        return
    patient, times = cohort.patient[measured], cohort.times[measured]
    later = (np.diff(patient) == 0) & (np.diff(times) > 0)
    visits = 1 + np.bincount(patient[1:][later], minlength=len(cohort))
    if (enough := int((visits >= 3).sum())) < max(5, len(cohort) // 10):
        findings.say(
            "few_visits",
            f"Only {enough:,} of {plural(len(cohort), 'patient')} had '{name}' measured at three "
            "or more times: too few to estimate a slope for each patient.",
            advice="Fit a random intercept alone (--no-slope).",
        )


def _check_covariates(cohort: Cohort, time: str, findings: Findings) -> None:
    rows = np.arange(0, len(cohort.times), len(cohort.times) // _SAMPLE + 1)
    terms = [(time, cohort.times[rows])]
    for name, values in (*cohort.patient_covariates.items(), *cohort.result_covariates.items()):
        at = cohort.patient[rows] if name in cohort.patient_covariates else rows
        if isinstance(values, pd.Categorical):
            count = len(values.categories)
            constant, codes = count < 2, values.codes[at]
            if count > MOST_LEVELS:
                summary = f"Covariate '{name}' has {count:,} different values, and is not numeric."
                findings.say("many_levels", summary, advice="Group its values, or leave it out.")
                continue
            columns = [np.where(codes < 0, np.nan, codes == i) for i in range(1, count)]
        else:
            constant = not np.fmin.reduce(values) < np.fmax.reduce(values)
            columns = [values[at]]
        if constant:
            summary = f"Covariate '{name}' is constant or empty, so it can explain nothing."
            findings.say("constant_covariate", summary, advice="Leave it out of the fit.")
        else:
            terms += [(name, column) for column in columns if np.isnan(column).mean() < 0.5]
    for name, others in _collinear(terms).items():
        findings.say(
            "collinear",
            f"Covariate '{name}' can be worked out from {listed(others)}.",
            advice="Leave one of them out of the fit.",
        )


def _collinear(terms: list[tuple[str, np.ndarray]]) -> dict[str, list[str]]:
    """Each term that is a linear combination of earlier ones, with those."""
    design = np.column_stack([column for _, column in terms])
    design = design[~np.isnan(design).any(axis=1)]
    if len(terms) < 2 or len(design) < 3 * len(terms):
        return {}
    design = design / np.maximum(np.abs(design).max(axis=0), 1e-300)
    design -= design.mean(axis=0)
    products = design.T @ design
    size = np.sqrt(np.diag(products))
    found, basis = {}, list[int]()
    for i in np.flatnonzero(size > 1e-9).tolist():
        weights = np.linalg.solve(products[np.ix_(basis, basis)], products[basis, i])
        if products[i, i] - products[basis, i] @ weights > 1e-6 * products[i, i]:
            basis.append(i)
            continue
        used = np.abs(weights) * size[basis] > 1e-2 * size[i]
        others = {terms[j][0] for j in np.array(basis)[used]} - {terms[i][0]}
        if others:
            found[terms[i][0]] = sorted(others)
    return found
