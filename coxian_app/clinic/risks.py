"""Every patient's forecast at one time and horizon: the table of `coxian predict`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from coxian_app.formatting import duration, joined, plural, trimmed
from coxian_core.assessment import assess
from coxian_core.data.cohort import Cohort
from coxian_core.errors import InputError
from coxian_core.model import FittedModel
from coxian_core.standing import COMPETING, EVENT, LIVING, standings, supported, unknown_categories

ODD_SPACING = 6  # below the ratio of a week to a day, or of a year to a month
FEWEST_GAPS = 5
COLUMNS = ["id", "at", "horizon", "survival", "lower", "upper", "multiplier"]
COLUMNS += ["risk", "competing_risk", "results"]


def risk_table(
    model: FittedModel, cohort: Cohort, at: float | None, horizon: float
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each patient with a result by `at` and no event by then, and notes on the rest.

    With no `at`, each is taken at their own last contact. The figures of a patient who cannot be
    scored are left empty.
    """
    then = np.inf if at is None else at
    # Someone who had a transplant keeps an empty row, unless they have since had an event.
    standing = standings(replace(cohort, transplant_time=np.full(len(cohort), np.nan)), then)
    known = cohort.up_to(then)
    left_out = {
        "who had the event": standing == EVENT,
        "who had a competing event": standing == COMPETING,
        "with no result": (standing == LIVING) & (known.counts == 0),
    }
    found = assess(model, known.take(~np.any([*left_out.values()], axis=0)), at, [horizon])
    ids, able, unknown = found.known.ids, found.able, unknown_categories(model, found.known)
    if (refused := (unknown != "") & (found.standing == LIVING)).any():
        first = refused.argmax()
        raise InputError(
            f"{unknown[first]} (patient {ids[first]}). Correct the value, or fit a new model."
        )
    table = found.forecast.to_frame()[COLUMNS]
    table = table.assign(results=table["results"] * able)

    when = "" if at is None else f" by {duration(at, model.time_unit)}"
    notes = [
        f"No row for {plural(int(chosen.sum()), 'patient')} {why}{when}."
        for why, chosen in left_out.items()
        if chosen.any()
    ]
    notes += [
        f"Empty figures for {_some(ids, found.obstacle == reason)}. {reason}."
        for reason in dict.fromkeys(found.obstacle[~able])
    ]
    notes += [
        f"No result of '{name}' for {_some(ids, lacking & able)}, who rest on the others."
        for name, lacking in found.unmeasured.items()
        if (lacking & able).any()
    ]
    if censored := model.censored_in(cohort):
        notes.append(
            f"This model treats {joined(censored)} as censoring, so its risks are too high."
        )
    if able.any() and not model.compares_with_those_at_risk:
        notes.append(
            "'multiplier' is against the model's average patient. The dashboard's is against the "
            "patients still at risk, so the two differ."
        )
    notes += _range_notes(model, found.known.take(able)) + _spacing_notes(model, cohort)
    if horizon > model.reach and able.any():
        notes.append(
            f"The forecasts are extrapolation: the model learned to look up to "
            f"{duration(model.reach, model.time_unit)} ahead."
        )
    followed = supported(model, found.at) & supported(model, found.at + horizon)
    if (beyond := able & ~followed).any():
        reach, support = found.at[beyond].max() + horizon, model.scope.support
        notes.append(
            f"The forecasts of {_some(ids, beyond)} are extrapolation: they reach "
            f"{duration(reach, model.time_unit)}, and the model's patients were followed from "
            f"{trimmed(model.origin, 3)} to {duration(support, model.time_unit)}."
        )
    return table, notes


def _some(ids: np.ndarray, chosen: np.ndarray) -> str:
    return f"{plural(int(chosen.sum()), 'patient')} (first: {ids[chosen.argmax()]})"


def _range_notes(model: FittedModel, scored: Cohort) -> list[str]:
    notes = []
    for name, values in model.scope.outside(scored).items():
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
