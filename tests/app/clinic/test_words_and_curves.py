"""What the page and the list draw and say is the forecast, the right way round."""

import re

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.survfunc import SurvfuncRight
from support import clinic, installations
from support.reports import trace_of

import coxian_core
from coxian_app.clinic.forms import Form
from coxian_app.clinic.listing import Listing
from coxian_app.figures import patient as figures
from coxian_app.service import entries, unit
from coxian_app.ui.patient import chances, panels, summary, unit_list
from coxian_core.data.spec import DAYS_IN


def survival(ahead):
    return clinic.expected("falling", ahead)[0]


def test_the_three_curves_are_the_forecast_by_brute_force(look):
    outlook, step = look("falling"), 1e-3
    for draw, wanted in (
        (figures.survivor_figure, survival),
        (figures.cumulative_hazard_figure, lambda u: -np.log(survival(u))),
        (figures.hazard_figure, lambda u: np.log(survival(u - step) / survival(u + step)) / 2e-3),
    ):
        curve = trace_of(draw(outlook), "This patient")
        assert curve["y"][30] == pytest.approx(wanted(curve["x"][30] - 1.5), 1e-4)
    figure = figures.survivor_figure(outlook)
    upper, lower = np.split(np.array(trace_of(figure, "95% band")["y"]), 2)
    own = trace_of(figure, "This patient")["y"]
    assert ((lower[::-1] < own) & (own < upper))[1:].all()


def test_the_others_are_kaplan_meier_of_the_models_cohort(look):
    outlook, cohort = look("falling"), installations.small_cohort(150)
    later = cohort.take(cohort.follow_up > 1.5)
    theirs = SurvfuncRight(later.follow_up, later.event)
    drawn = trace_of(figures.survivor_figure(outlook), figures.OTHERS)
    assert drawn["y"][1:-1] == pytest.approx(theirs.surv_prob)
    rate = later.event.sum() / (later.follow_up - 1.5).sum()
    smoothed = trace_of(figures.hazard_figure(outlook), figures.OTHERS)["y"]
    assert np.mean(smoothed) == pytest.approx(rate, rel=0.25)
    tile = str(chances.chances(outlook)[-1])
    assert f"Others at this point: {100 * np.mean(later.follow_up > 3.5):.0f}'" in tile
    low, high = map(int, re.search(r"95% band: (\d+) to (\d+)", tile).groups())
    assert low < 100 * survival(2) < high < low + 45
    phases = panels.phases(outlook).children.children[-1].children
    ended = phases[-1].children
    assert ended[-2].children.children == f"{1 - survival(2):.0%}"
    stays = [row.children[-1].children for row in phases[:-1]]
    days = sum(float(n) * DAYS_IN[name.rstrip("s") + "s"] for n, name in map(str.split, stays))
    alive = 2 * np.mean([survival(ahead) for ahead in np.arange(0.25, 2, 0.5)])
    assert days / 365.25 == pytest.approx(alive, abs=0.08)  # each is rounded to a month


@pytest.mark.parametrize(("name", "pace"), [("falling", "faster"), (clinic.MARKUP, "slower")])
def test_a_low_haemoglobin_is_called_faster_and_a_high_one_slower(look, name, pace):
    words = {"faster": "faster than", "slower": "more slowly than"}
    assert words[pace] in summary.multiplier(look(name))[-1].children
    assert panels.drivers(look(name))[0].className == pace


def test_the_lists_arrows_and_its_rising_group_follow_the_latest_result(who, dashboard):
    for name, value in (("steady", 7), ("falling", 14)):
        entries.save_result(*who, name, Form(2, {"hb": value}, confirmed=True))
    rows = unit_list.for_the_script(unit.page(*who))["rows"]
    arrows = {row["id"]: (row["cells"][0][0][0], row["cells"][3][1][:1]) for row in rows}
    assert (arrows["steady"], arrows["falling"]) == (("↑", "↓"), ("↓", "↑"))
    rising = set(unit.page(*who, Listing(group="rising")).rows.id)
    assert rising & {"steady", "falling"} == {"steady"}
    rows = unit.page(*who).rows
    assert rows.id[rows.odd].tolist() == ["stale"]  # its haemoglobin is 45


def test_a_trend_on_the_log_scale_is_a_share_of_the_value(who, cohort_id, dashboard):
    spec = coxian_core.ModelSpec(["hb"], ["hb"], phases=1)
    clinic.publish(cohort_id, coxian_core.fit(installations.small_cohort(150), spec))
    halving = {"years": [0, 1, 2], "hb": [16.0, 8, 4], "follow_up": 2, "died": 0, "sex": "F"}
    clinic.add_extract(cohort_id, installations.cohort_of(pd.DataFrame({"id": "A", **halving})))
    [row] = unit_list.for_the_script(unit.page(*who))["rows"]
    assert row["cells"][3] == ["4", "↓ 50%"]
