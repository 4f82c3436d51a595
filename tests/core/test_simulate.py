"""The simulator draws from the model that it claims."""

from datetime import date

import numpy as np
import pytest
from scipy import stats

from coxian_core import Coxian
from coxian_core.examples.kidney import kidney_clinic
from coxian_core.simulate import Truth, haemodialysis, simulate


def test_a_seed_gives_one_cohort_and_it_is_labelled():
    table = haemodialysis(50, 3)
    assert table.equals(haemodialysis(50, 3))
    assert not table.equals(haemodialysis(50, 4))
    assert set(table["source"]) == {"simulated"}
    assert table["patient_id"].nunique() == 50
    assert (table["month"] <= table["follow_up_months"]).all()


def test_deaths_follow_the_personal_clock():
    truth = Truth(baseline=Coxian([0.1]), alpha=(0.6, 0.4), censoring=(20.0, 20.0), visit_gap=50)
    made = simulate(20_000, 0, truth)
    clock = np.exp(-made.level) * -np.expm1(-made.drift * 20) / made.drift
    chance, died = 1 - np.exp(-0.1 * clock), made.cohort.event
    for group in (made.level > 0, made.drift > 0, made.level < 0):
        error = np.sqrt((chance * (1 - chance))[group].sum())
        assert abs((died - chance)[group].sum()) < 3 * error
    assert np.cov(made.deviations.T) == pytest.approx(truth.covariance, rel=0.05)


def test_late_entrants_were_alive_when_they_joined():
    truth = Truth(baseline=Coxian([0.1]), alpha=(0, 0), censoring=(999.0, 999.0), latest_entry=30)
    cohort = simulate(2000, 0, truth).cohort
    assert stats.kstest(cohort.follow_up - cohort.entry, "expon", (0, 10)).pvalue > 0.01
    assert cohort.entry.mean() == pytest.approx(10 - 30 / np.expm1(3), rel=0.07)


def test_the_kidney_clinic_ends_on_its_extract_date_which_changes_nothing_else():
    table, later = kidney_clinic(60, 3), kidney_clinic(60, 3, date(2030, 6, 1))
    dates = ["result_date", "graft_date", "follow_up_date"]
    assert table.drop(columns=dates).equals(later.drop(columns=dates))
    assert (later[dates] - table[dates]).stack().nunique() == 1
    assert later["follow_up_date"].max().date() == date(2030, 6, 1)
    assert table["result_date"].between(table["graft_date"], table["follow_up_date"]).all()
    assert table["patient_id"].nunique() == 60


def test_the_kidney_clinic_has_late_collapses_and_some_are_under_way():
    table = kidney_clinic()
    left = (table["follow_up_date"] - table["result_date"]).dt.days
    earlier = table[left > 3 * 365].groupby("patient_id")["egfr"].min()
    last = table.groupby("patient_id").last().loc[earlier.index]
    collapsed = last[(earlier > 40) & (last["egfr"] < 25)]["status"].value_counts()
    assert collapsed["graft failure"] >= 10
    assert collapsed["functioning"] >= 2
