"""Competing events, from a status value or from a column of times."""

import numpy as np
import pytest
from support.files import MAPPING, clean_table, edited, imported

from coxian_app.importing import Mapping
from coxian_app.store import parquet
from coxian_core.errors import InputError

CLEAN = clean_table()
THREE = edited(CLEAN, (slice(4, 7), "status", 3))  # patient 002


def test_a_third_status_is_asked_about(tmp_path):
    with pytest.raises(InputError, match=r"'0', '3' have no meaning.*--censored, --competing"):
        imported(tmp_path, THREE)
    assert not imported(tmp_path, THREE, censored_values=["0", "3"]).cohort.competed.any()


def test_the_censored_value_is_settled_so_a_new_one_stops_the_next_file(tmp_path):
    first = imported(tmp_path, CLEAN).mapping
    with pytest.raises(InputError, match="'3' has no meaning"):
        imported(tmp_path, CLEAN.replace({"status": {0: 3}}), None, first)


def test_a_mapping_saved_by_the_first_release_censors_every_other_value(tmp_path):
    new = ("competing_values", "competing_times", "others_censored")
    old = {name: value for name, value in MAPPING.to_dict().items() if name not in new}
    assert imported(tmp_path, THREE, None, Mapping.from_dict(old)).cohort.event.sum() == 40


def test_a_competing_status_survives_storage(tmp_path):
    table = edited(THREE, (0, "day", ""))
    cohort = imported(tmp_path, table, competing_values={"3": "transplant"}).cohort
    stored = parquet.unpack(*parquet.pack(cohort), cohort.time_unit)
    assert stored.ids[stored.competing["transplant"]].tolist() == ["002"]
    assert stored.event.sum() == 40
    assert stored.left_out == ("Left out at import, no time: 1 row.",)


def test_follow_up_ends_at_the_first_event(tmp_path):
    ends = CLEAN["futime"][::4].tolist()
    # Before the event; after the last contact; after the event; on the day of the event.
    died = {"001": 100, "002": ends[1] + 5, "003": ends[2] + 5, "005": ends[4]}
    table = CLEAN.assign(died_on=CLEAN["id"].map(died))
    rules = {"seen_after_death": "death"}
    named = {"event_name": "graft failure", "competing_times": {"died_on": ""}}
    cohort = imported(tmp_path, table, rules=rules, **named).cohort
    assert cohort.follow_up[:5].tolist() == [100, ends[1] + 5, *ends[2:5]]
    assert np.flatnonzero(cohort.competing["death"]).tolist() == [0, 1]
    assert cohort.event[:5].tolist() == [False, False, True, False, True]
    assert cohort.times[cohort.patient == 0].max() <= 100


def test_a_competing_status_that_comes_before_a_date_of_death_stands(tmp_path):
    end = CLEAN["futime"][4]
    deaths = CLEAN["futime"].where(CLEAN["status"] == 1)
    named = {"event_time": "died_on", "competing_values": {"3": "transplant"}}
    for died, competed in ((end + 50, True), (end - 50, False)):
        table = edited(THREE.assign(died_on=deaths), (slice(4, 7), "died_on", died))
        cohort = imported(tmp_path, table, rules={"seen_after_death": "death"}, **named).cohort
        assert (cohort.competed[1], cohort.follow_up[1]) == (competed, min(end, died))
