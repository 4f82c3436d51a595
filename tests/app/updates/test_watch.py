"""The watch, on simulated units whose true hazards are known."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from scipy.stats import binomtest
from support.monthly import NOV, OCT, SPEC, Unit, day_of
from support.reports import trace_of

import coxian_core
from coxian_app.figures.watch import outcomes_figure
from coxian_app.updating.watch import Month, Watch, watch

TODAY, LATER = date(2022, 10, 31), "2022-10-31"


def watched(unit, until=LATER, edit=lambda cohort: cohort):
    fitted = unit.cohort(OCT)
    return watch(coxian_core.fit(fitted, SPEC), fitted, edit(unit.cohort(until)), TODAY)


@pytest.mark.parametrize("options", [{}, {"recovery": 1.0}, {"gap": 91, "last_visits": True}])
def test_only_new_outcomes_count_and_the_true_hazards_are_expected(options):
    unit = Unit(6000, **options)
    found = watched(unit)
    assert (
        found.observed == (unit.died & (unit.end > day_of(OCT)) & (unit.end <= day_of(LATER))).sum()
    )
    for months, first in ((found.months, OCT), (found.months[-1:], "2022-10-01")):
        days = np.minimum(unit.end, day_of(LATER)) - np.maximum(unit.start, day_of(first))
        truth = unit.hazard @ days.clip(0) / 365.25
        assert sum(month.expected for month in months) == pytest.approx(truth, rel=0.12)
    assert found.gap is None
    assert not any(marker.shifted for marker in found.markers)


@pytest.mark.parametrize("change", [2, 0.5])
def test_a_risk_that_doubles_or_halves_is_clear_within_a_year(change):
    gap = watched(Unit(3000, change=change)).gap
    assert gap.clear
    assert gap.observed / gap.expected == pytest.approx(change, rel=0.25)


def test_the_p_value_is_the_exact_test_of_two_rates():
    gap = Watch([Month("2027-01", 30, 12.0)], 100, True, []).gap
    assert gap.p_value == pytest.approx(binomtest(30, 130, 13.2 / 113.2, "greater").pvalue)
    assert Watch([Month("2027-01", 1, 0.0001)], 100, True, []).gap is None
    assert Watch([Month("2027-01", 110_000, 1e5)], 10**6, True, []).gap is None


def test_the_figure_has_running_totals_at_each_months_end():
    months = [Month("2027-01", 3, 1.5), Month("2027-02", 4, 2.0)]
    figure = outcomes_figure(Watch(months, 100, True, []), "death")
    observed, expected = (trace_of(figure, name) for name in ("Observed", "Expected"))
    assert observed["x"] == ["2027-01-01", "2027-01-31", "2027-02-28"]
    assert (observed["y"], expected["y"]) == ([0, 3, 7], [0, 1.5, 3.5])


def test_a_corrected_start_date_brings_no_fitted_time_back():
    def moved(data):
        shift = 120 / 365.25
        times = {name: getattr(data, name) + shift for name in ("times", "follow_up")}
        return replace(data, start_day=data.start_day - 120, **times)

    plain, shifted = watched(Unit(), NOV), watched(Unit(), NOV, moved)
    assert shifted.observed == plain.observed
    assert shifted.expected == pytest.approx(plain.expected, rel=0.1)


def test_a_marker_that_shifts_is_named():
    def lower(data):
        return replace(data, markers={"Hb": data.markers["Hb"] - 1})

    [drift] = watched(Unit(1000), edit=lower).markers
    assert drift.shifted
    assert drift.then.median - drift.now.median == pytest.approx(1, abs=0.25)
    assert len(drift.months) >= 12


def test_without_dates_each_extract_adds_its_own_month():
    unit, found = Unit(1000), None
    fitted, *later = (replace(unit.cohort(day), start_day=None) for day in (OCT, NOV, LATER))
    model = coxian_core.fit(fitted, SPEC)
    for data, today in zip(later, (date(2021, 12, 1), TODAY), strict=True):
        found = Watch.from_dict(watch(model, fitted, data, today, found).to_dict())
    assert [month.month for month in found.months] == ["2021-12", "2022-10"]
    assert found.observed == later[-1].event.sum() - fitted.event.sum()
