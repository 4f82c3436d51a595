"""Which patients and results a model can use, and what to say about the rest."""

from dataclasses import replace

import numpy as np
import pandas as pd

from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import ModelSpec
from coxian_core.errors import InputError

MOST_LEFT_OUT = 0.1  # of the patients; more is a reason to doubt the model


def usable_results(cohort: Cohort, spec: ModelSpec) -> Cohort:
    """The same patients with the results that have a marker and all of its covariates."""
    keep = measured(cohort, spec)
    for name in spec.covariates:
        keep &= pd.notna(cohort.at_results(name))
    if spec.method != "transplant":
        keep &= ~(cohort.times > cohort.transplant_time[cohort.patient])
    return cohort.keep_results(keep)


def can_forecast(cohort: Cohort, spec: ModelSpec) -> np.ndarray:
    """(n,) who has a usable result and every risk covariate."""
    cohort = usable_results(cohort, spec)
    able = cohort.counts > 0
    for name in spec.risk_covariates:
        able &= pd.notna(cohort.at_baseline(name))
    return able


def eligible(cohort: Cohort, spec: ModelSpec) -> tuple[Cohort, tuple[str, ...]]:
    """The cohort as it is analysed, and a sentence on each thing left out.

    A transplant ends the time at risk, so `follow_up` and `event` come back censored there.
    """
    if (unknown := np.isnan(cohort.follow_up)).any():
        raise InputError(
            f"Patient {cohort.ids[unknown.argmax()]} has no follow-up time. A fit needs every "
            "patient's outcome: add it, or remove the patient."
        )
    transplanted = cohort.transplant_time <= cohort.follow_up
    in_time = cohort.up_to(cohort.follow_up)
    usable = usable_results(in_time, spec)
    able = can_forecast(usable, spec)
    kept = replace(
        usable,
        follow_up=np.where(transplanted, cohort.transplant_time, cohort.follow_up),
        event=cohort.event & ~transplanted,
        competing={name: had & ~transplanted for name, had in cohort.competing.items()},
        transplant_time=np.where(transplanted, cohort.transplant_time, np.nan),
    )
    instant = (kept.event | kept.competed) & (kept.follow_up <= kept.entry)
    counted = {
        "Results after the end of follow-up, left out": len(cohort.times) - len(in_time.times),
        "Results with a missing covariate or after a transplant, left out": (
            measured(in_time, spec).sum() - len(usable.times)
        ),
        "Patients with no usable result or a missing risk covariate, left out": (~able).sum(),
        "Events among the patients left out": (kept.event & ~able).sum(),
        "Events after a transplant, which the model leaves out": (
            cohort.event & transplanted
        ).sum(),
        "Events with no time at risk before them, left out": (instant & able).sum(),
    }
    competing = {name: had & ~instant for name, had in kept.competing.items()}
    kept = replace(kept, event=kept.event & ~instant, competing=competing)
    if not able.any():
        raise InputError(
            "No patient has a result together with all the chosen covariates. Choose fewer."
        )
    notes = tuple(f"{what}: {count:,}." for what, count in counted.items() if count)
    return kept if able.all() else kept.take(able), cohort.left_out + notes


def few_event_times(cohort: Cohort) -> str:
    """A sentence if the times of the events are coarse, as when patients are seen once a year."""
    times = cohort.follow_up[cohort.event]
    if not 0 < (distinct := len(np.unique(times))) <= min(8, len(times) / 4):
        return ""
    return (
        f"The {len(times):,} events fall at very few distinct times: only {distinct}. The model "
        "takes them as exact, so survival between those times is a guess."
    )


def weak_points(cohort: Cohort, offered: int) -> tuple[str, ...]:
    """A sentence on each way in which the analysed cohort tells less than it seems to."""
    notes = [few_event_times(cohort)]
    if len(cohort) < (1 - MOST_LEFT_OUT) * offered:
        notes.append(
            f"It learned from only {len(cohort):,} of the cohort's {offered:,} patients. The rest "
            "lack a result or a covariate, and may have fared differently."
        )
    return tuple(filter(None, notes))


def never_measured(cohort: Cohort, spec: ModelSpec) -> tuple[str, ...]:
    """A sentence on each marker that some of the patients lack."""
    notes = []
    for name in spec.markers:
        never = cohort.results_of(name).counts == 0
        if never.any():
            notes.append(
                f"Patients who never had '{name}' measured, and are used with their other "
                f"markers: {never.sum():,}. Events among them: {cohort.event[never].sum():,}."
            )
    return tuple(notes)


def measured(cohort: Cohort, spec: ModelSpec) -> np.ndarray:
    """(r,) the results that have any of the markers."""
    for name in spec.markers:
        if name not in cohort.markers:
            raise InputError(f"The cohort has no marker '{name}'. Add that column.")
    return np.any([~np.isnan(cohort.markers[name]) for name in spec.markers], axis=0)
