"""Adding rows gives the cohort that the whole history would have given."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.monthly import DEC, NOV, OCT, Unit, day_of

from coxian_app.updating.changes import compare
from coxian_app.updating.merging import identical, merge, with_results_ahead
from coxian_app.updating.timeline import patient_days, result_days
from coxian_core.data.cohort import Cohort


def since(cohort, date):
    cohort = cohort.keep_results(result_days(cohort) > day_of(date) + 0.5)
    return cohort.take(patient_days(cohort, cohort.follow_up) > day_of(date) + 0.5)


def one(times, values, follow_up=10, event=False, start=None, **more):
    """A cohort of one patient, in days."""
    markers = values if isinstance(values, dict) else {"y": values}
    patient = np.zeros(len(times), int)
    return Cohort.from_arrays(
        ids=["a"],
        patient=patient,
        times=times,
        markers=markers,
        follow_up=follow_up,
        event=event,
        start_day=start,
        time_unit="days",
        **more,
    )


def rows(cohort):
    return list(zip(cohort.times.tolist(), cohort.markers["y"].tolist(), strict=True))


@pytest.mark.parametrize("seed", range(5))
def test_months_added_in_any_overlap_equal_the_whole_history(seed):
    unit, rng = Unit(seed=seed, last_visits=seed % 2), np.random.default_rng(seed)
    held = unit.cohort(OCT)
    for date, earliest in ((NOV, OCT), (DEC, "2021-11-10")):
        added = since(unit.cohort(date), earliest)
        added = added.take(np.argsort(added.ids > held.ids[-1], kind="stable"))
        # A visit's tests may come in separate messages.
        for marker in rng.permutation(["Hb", "CRP"]):
            held = merge(held, replace(added, markers={marker: added.markers[marker]})).cohort
        assert identical(held, unit.cohort(date))
    for date in (DEC, NOV, OCT):
        assert identical(merge(held, unit.cohort(date)).cohort, held)


def test_another_value_corrects_a_result_and_a_second_sample_joins_it():
    stored = one([1, 2, 2], [5, 6, 7])
    assert rows(merge(stored, one([1], [8])).cohort) == [(1, 8), (2, 6), (2, 7)]
    assert rows(merge(stored, one([2], [7])).cohort) == rows(stored)
    assert rows(merge(stored, one([1, 1], [9, 5])).cohort) == [(1, 5), (1, 9), (2, 6), (2, 7)]


def test_a_date_matches_any_time_of_its_day_but_two_times_stay_two():
    dated, morning, evening = (one([t], [5], start=100) for t in (1, 1.25, 1.75))
    assert rows(merge(dated, morning).cohort) == [(1, 5)]
    assert rows(merge(morning, dated).cohort) == [(1.25, 5)]
    assert rows(merge(morning, evening).cohort) == [(1.25, 5), (1.75, 5)]
    assert compare(dated, morning).concerns == ()


def test_results_keep_their_dates_when_the_start_is_corrected():
    merged = merge(one([1, 2], [5, 6], start=100), one([22], [7], 32, start=90)).cohort
    assert (result_days(merged).tolist(), merged.start_day[0]) == ([101, 102, 112], 90)
    assert merged.follow_up[0] == 32


def test_results_alone_leave_the_outcome_and_cannot_follow_a_death():
    lab = one([12], [7], follow_up=np.nan)
    alive, dead = merge(one([1], [5]), lab), merge(one([1], [5], event=True), lab)
    assert (rows(alive.cohort), alive.cohort.follow_up[0]) == ([(1, 5), (12, 7)], 10)
    assert (rows(dead.cohort), dead.late.tolist()) == ([(1, 5)], ["a"])
    assert merge(alive.cohort, replace(lab, ids=np.array(["b"], object))).strangers == ["b"]


def test_a_whole_extract_keeps_only_the_results_that_it_is_too_old_to_hold():
    stored = one([1, 12, 20], [5, 6, 7])
    assert rows(with_results_ahead(stored, one([1, 12], [5, 6], 15))) == rows(stored)
    assert rows(with_results_ahead(stored, one([1], [5], 25))) == [(1, 5)]
    assert rows(with_results_ahead(stored, one([1], [5], 15, event=True))) == [(1, 5)]


def test_a_changing_covariate_gains_its_new_category():
    stored, added = (
        one([t], [5], result_covariates={"drug": pd.Categorical([drug])})
        for t, drug in ((1, "b"), (2, "a"))
    )
    assert list(merge(stored, added).cohort.result_covariates["drug"]) == ["b", "a"]
    assert list(stored.result_covariates["drug"].categories) == ["b"]
