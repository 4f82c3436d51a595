"""Each kind of wrong extract stops, and a unit's ordinary months do not."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from support.monthly import NOV, OCT, SEP, Unit, day_of

from coxian_app.updating.changes import Count, compare, skipped_file
from coxian_app.updating.timeline import at_risk, result_days

UNIT = Unit()
OLD, NEW = UNIT.cohort(OCT), UNIT.cohort(NOV)
FRESH = result_days(NEW) > day_of(OCT) + 0.5
DEAD, LIVING = OLD.event.argmax(), at_risk(NEW).argmax()


def stops(old, new):
    return {concern.kind for concern in compare(old, new).concerns if concern.stop}


def with_hb(values):
    return replace(NEW, markers=NEW.markers | {"Hb": values})


def edited(field, patient, change):
    values = getattr(NEW, field).copy()
    values[patient] = change(values[patient])
    return replace(NEW, **{field: values})


def test_the_counts_are_those_of_the_simulation():
    changes = compare(OLD, NEW)
    arrived = ((UNIT.start >= day_of(OCT)) & (UNIT.start < day_of(NOV))).sum()
    died = (UNIT.died & (UNIT.end > day_of(OCT)) & (UNIT.end <= day_of(NOV))).sum()
    assert changes.patients == Count(len(OLD), arrived, 0)
    assert changes.events == Count(OLD.event.sum(), died, 0)
    assert changes.results["Hb"] == Count(len(OLD.times), len(NEW.times) - len(OLD.times), 0)
    assert min(arrived, died) > 0


WRONG = {
    "patients_vanish": NEW.take(np.arange(1, len(NEW))),
    "results_vanish": NEW.keep_results(np.arange(len(NEW.times)) != 1),
    "event_undone": edited("event", DEAD, np.logical_not),
    "event_moved": edited("follow_up", DEAD, lambda years: years + 0.1),
    "follow_up_backwards": edited("follow_up", LIVING, lambda years: years - 0.1),
    "test_dried_up": with_hb(np.where(FRESH, np.nan, NEW.markers["Hb"])),
    "level_jumped": with_hb(np.where(FRESH, 0.62, 1) * NEW.markers["Hb"]),
    "values_changed": with_hb(0.62 * NEW.markers["Hb"]),
    "event_surge": replace(NEW, event=~NEW.competed),
    "column_lost": replace(NEW, patient_covariates={"age": NEW.patient_covariates["age"]}),
    "dates_lost": replace(NEW, start_day=None),
    "detail_changed": replace(
        NEW, patient_covariates=NEW.patient_covariates | {"sex": pd.Categorical(["F"] * len(NEW))}
    ),
    "twins": edited("ids", -1, lambda _: "h1"),
}


@pytest.mark.parametrize("kind", WRONG)
def test_a_wrong_extract_stops_for_its_own_reason(kind):
    assert stops(OLD, WRONG[kind]) == {kind}
    assert "H0" not in str(compare(OLD, WRONG[kind]).anonymous())


def test_a_competing_event_cannot_be_undone():
    assert stops(OLD, replace(NEW, competing={})) == {"event_undone"}


def test_a_correction_and_a_death_reported_late_are_only_pointed_out():
    values = NEW.markers["Hb"].copy()
    values[0] += 1
    late = replace(
        edited("follow_up", LIVING, lambda years: years - 0.1), markers=with_hb(values).markers
    )
    late = replace(late, event=edited("event", LIVING, np.logical_not).event)
    found = {concern.kind: concern.stop for concern in compare(OLD, late).concerns}
    assert found == {"event_backdated": False, "values_changed": False}


def test_a_dry_test_stops_a_daily_feed_once():
    def without_new_hb(day):
        data = UNIT.cohort(np.datetime64(OCT) + day)
        values = np.where(result_days(data) > day_of(OCT) + 0.5, np.nan, data.markers["Hb"])
        return replace(data, markers=data.markers | {"Hb": values})

    days = [without_new_hb(day) for day in range(25)]
    stopped = [day for day in range(1, 25) if stops(days[day - 1], days[day])]
    assert len(stopped) == 1
    assert stopped[0] <= 14


@pytest.mark.parametrize(
    "options", [{}, {"gap": 91}, {"gap": 91, "last_visits": True}, {"size": 40}]
)
@pytest.mark.parametrize("days", [1, 30, 365])
def test_ordinary_updates_never_stop(options, days):
    unit = Unit(seed=days, **options)
    extracts = [unit.cohort(np.datetime64("2018-01-01") + days * k) for k in range(7)]
    assert [compare(*pair).concerns for pair in pairwise(extracts)] == [()] * 6
    assert [skipped_file(*pair) for pair in pairwise(extracts)] == [[]] * 6


@pytest.mark.parametrize("dated", [True, False])
def test_a_month_that_was_never_sent(dated):
    days = result_days(NEW)
    old, new = UNIT.cohort(SEP), NEW.keep_results((days < day_of(SEP) + 0.5) | FRESH)
    if not dated:
        old, new = (replace(each, start_day=None) for each in (old, new))
    assert [concern.stop for concern in skipped_file(old, new)] == [True]
