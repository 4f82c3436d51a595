"""Adding a file's rows to a stored cohort. Rows that it already has change nothing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from coxian_app.updating.ids import places
from coxian_app.updating.matching import Matcher
from coxian_app.updating.timeline import after_follow_up, closed, ended, patient_days, slack
from coxian_core.data.cohort import Cohort, Column
from coxian_core.data.spec import DAYS_IN


@dataclass(frozen=True, eq=False)
class Merged:
    cohort: Cohort
    strangers: np.ndarray  # ids of new patients with no outcome or no result, who are left out
    late: np.ndarray  # the id beside each added result after an event, which is left out


def merge(stored: Cohort, added: Cohort) -> Merged:
    """Both in one unit of time, and both dated or neither. The stored patients come first."""
    new = places(added.ids, stored.ids) < 0
    strange = new & (np.isnan(added.follow_up) | (added.counts == 0))
    strangers, added = added.ids[strange], added.take(~strange)
    ids = np.append(stored.ids, added.ids[new[~strange]])
    place = places(added.ids, ids)
    patients = _with_patients(stored, added, ids, place)
    added = _moved(added, patients.take(place))
    late = _after_event(added)
    merged = _with_results(patients, added.keep_results(~late), place)
    merged = merged.keep_results(~_after_event(merged))
    return Merged(merged, strangers, added.ids[added.patient[late]])


def with_results_ahead(stored: Cohort, new: Cohort) -> Cohort:
    """A whole extract, with the results that were added since the last one and that it is too
    old to hold: a lab's feed runs ahead of the monthly file."""
    ahead = stored.keep_results(after_follow_up(stored))
    place = places(ahead.ids, new.ids)
    known = np.flatnonzero((ahead.counts > 0) & (place >= 0))
    ahead = ahead.take(known[~closed(new)[place[known]]])
    if not len(ahead):
        return new
    place = places(ahead.ids, new.ids)
    ahead = _moved(ahead, new.take(place))
    return _with_results(new, ahead.keep_results(after_follow_up(ahead)), place, correct=False)


def identical(one: object, other: object) -> bool:
    """Whether two cohorts hold the same, in the same order."""
    if isinstance(one, Cohort) and isinstance(other, Cohort):
        names = (field.name for field in fields(Cohort) if field.name != "left_out")
        return all(identical(getattr(one, name), getattr(other, name)) for name in names)
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(identical(one[k], other[k]) for k in one)
    if isinstance(one, np.ndarray | pd.Categorical):
        return pd.Series(one).equals(pd.Series(other))
    return type(one) is type(other) and one == other


def _with_patients(stored: Cohort, added: Cohort, ids: np.ndarray, place: np.ndarray) -> Cohort:
    """The stored results, with every patient's details as the later of the two has them."""

    def grown(values: np.ndarray, empty: object = np.nan) -> np.ndarray:
        return np.append(values, np.full(len(ids) - len(stored), empty, values.dtype))

    gap = patient_days(added, added.follow_up)
    gap -= grown(patient_days(stored, stored.follow_up), -np.inf)[place]
    # A contact on the day of a stored event does not undo it.
    undoes = grown(ended(stored), False)[place] & (gap <= slack(stored))
    later = ~np.isnan(gap) & (closed(added) | ((gap > 1e-9) & ~undoes))
    current = later | ~(gap < -slack(stored))  # an old file, sent again, corrects nothing

    start_day, shift = None, np.zeros(len(ids))
    if stored.start_day is not None and added.start_day is not None:
        start_day = _overlaid(grown(stored.start_day), place[current], added.start_day[current])
        shift = np.nan_to_num(grown(stored.start_day) - start_day) / DAYS_IN[stored.time_unit]

    def taken(old: np.ndarray, given: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return _overlaid(old, place[chosen], given[chosen])

    nobody = np.zeros(len(stored), bool), np.zeros(len(added), bool)
    follow_up = taken(grown(stored.follow_up) + shift, added.follow_up, later)
    entry = grown(stored.entry, 0.0)
    # A file with no entry gives zero, or on a scale that starts below zero its earliest time.
    given = (added.entry > 0) | (place >= len(stored))
    entry = taken(np.where(entry > 0, (entry + shift).clip(0), entry), added.entry, current & given)
    return replace(
        stored,
        ids=ids,
        offsets=grown(stored.offsets, stored.offsets[-1]),
        times=stored.times + shift[stored.patient],
        start_day=start_day,
        follow_up=follow_up,
        entry=np.minimum(entry, follow_up),
        event=taken(grown(stored.event, False), added.event, later),
        transplant_time=taken(
            grown(stored.transplant_time) + shift, added.transplant_time, current
        ),
        competing={
            name: taken(
                grown(stored.competing.get(name, nobody[0]), False),
                added.competing.get(name, nobody[1]),
                later,
            )
            for name in {**stored.competing, **added.competing}
        },
        patient_covariates={
            name: _overlaid(
                _extended(values, len(ids)),
                place[current],
                added.patient_covariates[name][current],
            )
            if name in added.patient_covariates
            else _extended(values, len(ids))
            for name, values in stored.patient_covariates.items()
        },
    )


def _with_results(cohort: Cohort, added: Cohort, place: np.ndarray, correct: bool = True) -> Cohort:
    """`added` has the patients at `place`. With `correct`, its value replaces one of that time."""
    own = cohort.take(place)
    rows = np.repeat(cohort.offsets[place] - own.offsets[:-1], own.counts) + np.arange(
        len(own.times)
    )
    matcher, size = Matcher(own, added), len(cohort.times)
    # Each of the file's rows has a spare row after the stored ones, which is dropped if unused.
    markers = {name: _extended(v, size + len(added.times)) for name, v in cohort.markers.items()}
    target = size + np.arange(len(added.times))
    used = np.append(np.ones(size, bool), np.zeros(len(added.times), bool))
    for name in added.markers.keys() & markers.keys():
        matched, values = matcher.match(name), added.markers[name]
        waiting = np.zeros(len(values), bool)
        waiting[matched.gained] = True
        joined = matcher.pair_off([np.isnan(own.markers[name]), waiting])  # a visit's other tests
        for old, new in (joined, matched.changed) if correct else (joined,):
            markers[name][rows[old]] = values[new]
        for old, new in (matched.same, matched.changed, joined):
            target[new] = rows[old]
        markers[name][size:][waiting] = values[waiting]
        used[size:] |= waiting
    target = np.where(used[size:], size + np.arange(len(target)), target)
    covariates = {name: _extended(v, len(used)) for name, v in cohort.result_covariates.items()}
    for name in covariates.keys() & added.result_covariates.keys():
        covariates[name] = _overlaid(covariates[name], target, added.result_covariates[name])
    owner = np.append(cohort.patient, place[added.patient])
    times = np.append(cohort.times, added.times)
    order = np.flatnonzero(used)
    order = order[np.lexsort((times[order], owner[order]))]
    return replace(
        cohort,
        offsets=np.searchsorted(owner[order], np.arange(len(cohort) + 1)),
        times=times[order],
        markers={name: values[order] for name, values in markers.items()},
        result_covariates={name: values[order] for name, values in covariates.items()},
    )


def _after_event(cohort: Cohort) -> np.ndarray:
    return after_follow_up(cohort) & closed(cohort)[cohort.patient]


def _moved(cohort: Cohort, onto: Cohort) -> Cohort:
    """One cohort's results, with the starts and outcomes that another has for its patients."""
    zero = np.zeros(len(cohort))
    shift = (patient_days(cohort, zero) - patient_days(onto, zero)) / DAYS_IN[cohort.time_unit]
    return replace(
        onto,
        offsets=cohort.offsets,
        times=cohort.times + shift[cohort.patient],
        markers=cohort.markers,
        result_covariates=cohort.result_covariates,
    )


def _extended(values: Column, size: int) -> Column:
    """A copy, with missing values at the end."""
    at = np.arange(size)
    return pd.api.extensions.take(values, np.where(at < len(values), at, -1), allow_fill=True)


def _overlaid(values: Column, at: np.ndarray, given: Column) -> Column:
    """With the given values, where they are not missing, at these positions."""
    known = pd.notna(given)
    if isinstance(values, pd.Categorical):
        given = np.asarray(given[known], dtype=object)
        if unseen := set(given) - set(values.categories):
            values = values.set_categories(sorted({*values.categories, *unseen}))
        values[at[known]] = given
    else:
        values[at[known]] = given[known]
    return values
