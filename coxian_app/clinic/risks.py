"""Every patient's forecast at one time and horizon: the table of `coxian predict`."""

from collections import Counter

import numpy as np
import pandas as pd

from coxian_app.clinic.flags import out_of_range
from coxian_app.clinic.standing import obstacles, supported, unknown_categories
from coxian_app.formatting import duration, plural
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import usable_results
from coxian_core.errors import InputError
from coxian_core.forecasting import forecast
from coxian_core.model import FittedModel

ODD_SPACING = 6  # below the ratio of a week to a day, or of a year to a month
FEWEST_GAPS = 5


def risk_table(
    model: FittedModel, cohort: Cohort, at: float, horizon: float
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each patient with a result by `at` and no event by then, and notes on the rest.

    The figures of a patient who cannot be scored are left empty.
    """
    then, known = at * (1 + 1e-12), cohort.up_to(at)
    ended = cohort.event & (cohort.follow_up <= then)
    later = ~ended & (known.counts == 0)
    listed = known.take(~ended & ~later)
    transplanted = listed.transplant_time <= then
    unknown = unknown_categories(model, usable_results(listed, model.spec))
    if (refused := (unknown != "") & ~transplanted).any():
        first = refused.argmax()
        raise InputError(
            f"{unknown[first]} (patient {listed.ids[first]}). "
            "Correct the value, or fit a new model."
        )
    reasons = np.where(transplanted, "A transplant had ended the risk", obstacles(model, listed))
    able, figures = reasons == "", np.full((4, len(listed)), np.nan)
    if able.any():
        found = forecast(model, listed.take(able), at, [horizon])
        figures[:, able] = found.survival.T[0], found.lower.T[0], found.upper.T[0], found.multiplier
    table = pd.DataFrame({"id": listed.ids, "at": at, "horizon": horizon})
    table[["survival", "lower", "upper", "multiplier"]] = figures.T

    when = duration(at, model.time_unit)
    notes = [
        f"No row for {plural(int(chosen.sum()), 'patient')} {why} by {when}."
        for chosen, why in ((ended, "who had the event"), (later, "with no result"))
        if chosen.any()
    ]
    notes += [
        f"Empty figures for {plural(count, 'patient')} "
        f"(first: {listed.ids[(reasons == reason).argmax()]}). {reason}."
        for reason, count in Counter(reasons[~able]).items()
    ]
    notes += _range_notes(model, usable_results(listed.take(able), model.spec))
    notes += _spacing_notes(model, cohort)
    if not supported(model, at + horizon):
        reach, support = (duration(t, model.time_unit) for t in (at + horizon, model.scope.support))
        notes.append(
            f"These forecasts are extrapolation: they reach {reach}, and few of the model's "
            f"patients were followed beyond {support}."
        )
    return table, notes


def _range_notes(model: FittedModel, scored: Cohort) -> list[str]:
    notes = []
    for name, values in out_of_range(model, scored).items():
        if len(odd := np.unique(scored.patient[~np.isnan(values)])):
            low, high = model.scope.limits[name]
            notes.append(
                f"'{name}' is outside the model's range of {low:g} to {high:g} for "
                f"{plural(len(odd), 'patient')} (first: {scored.ids[odd[0]]}). "
                "Check those values and their unit."
            )
    return notes


def _spacing_notes(model: FittedModel, cohort: Cohort) -> list[str]:
    """Nothing else shows that a file counts in another unit of time than the model."""
    gaps, usual = cohort.gaps(), model.scope.typical_gap
    if not usual or len(gaps) < FEWEST_GAPS:
        return []
    if 1 / ODD_SPACING < (found := float(np.median(gaps))) / usual < ODD_SPACING:
        return []
    here, there = (duration(gap, model.time_unit) for gap in (found, usual))
    return [
        f"Results are usually {here} apart in this file, and {there} in the model's cohort. "
        f"Check that its times are in {model.time_unit}."
    ]
