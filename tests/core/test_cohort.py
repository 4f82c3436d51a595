"""Building a cohort from a frame, and taking parts of it."""

import numpy as np
import pandas as pd
import pytest

from coxian_core import Cohort, InputError

FRAME = pd.DataFrame(
    {
        "id": ["b", "a", "b", "a", "c"],
        "time": [2.0, 1.0, 0.0, 0.0, 3.0],
        "y": [1.0, 2.0, 3.0, 4.0, 5.0],
        "end": [5.0, 4.0, 5.0, 4.0, 3.0],
        "died": [1, 0, 1, 0, 1],
        "sex": ["f", "m", "f", "m", None],
        "dose": [9.0, 8.0, 7.0, 6.0, 5.0],
    }
)


def build(frame=FRAME):
    columns = {"id": "id", "time": "time", "follow_up": "end", "event": "died"}
    return Cohort.from_frame(frame, markers=["y"], covariates=["sex", "dose"], **columns)


def test_results_are_grouped_in_order_of_first_appearance_and_then_of_time():
    cohort = build()
    assert list(cohort.ids) == ["b", "a", "c"]
    assert list(cohort.markers["y"]) == [3, 1, 4, 2, 5]
    assert list(cohort.event) == [True, False, True]
    assert list(cohort.at_baseline("dose")) == [7, 6, 5]
    assert list(pd.isna(cohort.at_results("sex"))) == [False] * 4 + [True]


def test_patients_can_be_taken_twice_and_results_cut_at_a_time():
    twice = build().take([1, 1, 0])
    assert list(twice.markers["y"]) == [4, 2, 4, 2, 3, 1]
    early = build().up_to(1.0)
    assert list(early.counts) == [1, 2, 0]
    assert np.isnan(early.at_baseline("dose")[2])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.drop(columns="end"), "no column 'end'"),
        (FRAME.assign(y="high"), "'y' is not numeric"),
        (FRAME.assign(died=2), "'died' must be true or false"),
        (FRAME.assign(time=np.nan), "Patient b has a result with a missing time"),
        (FRAME.assign(end=-FRAME["end"]), "Patient b has a negative or infinite follow-up"),
        (FRAME.assign(died=[1, 0, 1, 1, 1]), "Patient a has more than one value in column 'died'"),
    ],
)
def test_a_bad_frame_is_refused_by_place(frame, message):
    with pytest.raises(InputError, match=message):
        build(frame)
