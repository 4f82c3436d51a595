"""The default method on the simulated kidney clinic, where death competes with graft failure."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import clinic, installations

import coxian_core
from coxian_app.clinic import unit as scoring
from coxian_app.clinic.flags import flags
from coxian_app.clinic.forms import Form
from coxian_app.clinic.listing import Listing
from coxian_app.clinic.risks import risk_table
from coxian_app.importing.mapping import Mapping
from coxian_app.service import entries, patients, unit
from coxian_app.ui.patient import chances, ids, reply, summary
from coxian_core.errors import InputError
from coxian_core.examples.kidney import kidney_cohort
from coxian_core.standing import LIVING, last_result, standings

MARKERS = ("egfr", "haemoglobin")
MAPPING = Mapping(id="id", time="t", markers=MARKERS, event_name="graft failure").to_dict()


@cache
def data():
    return kidney_cohort(250, 0)


@cache
def model(**choices):
    return coxian_core.fit(data(), coxian_core.ModelSpec(MARKERS, phases=1, **choices))


@pytest.fixture
def cohort_id(accounts):

    cohort_id = installations.add_cohort(data(), mapping=MAPPING)
    clinic.publish(cohort_id, model())
    return cohort_id


def living():
    """With a graft that works well, and early enough for every horizon."""
    well = (standings(data()) == LIVING) & (last_result(data(), "egfr") > 40)
    return data().ids[well & (data().follow_up < 6)]


def counted(at, horizon):
    """Aalen-Johansen by hand, among those followed beyond `at`: neither, failure and death."""
    followed = data().follow_up
    shares = np.array([1.0, 0.0, 0.0])
    for time in np.unique(followed[(followed > at) & (followed <= at + horizon)]):
        ends = [(had & (followed == time)).sum() for had in (data().event, data().competed)]
        shares += shares[0] * np.array([-sum(ends), *ends]) / (followed >= time).sum()
    return shares


@pytest.mark.parametrize("choices", [{}, {"method": "two-stage"}])
def test_the_comparison_is_with_those_still_at_risk(look, cohort_id, choices):
    clinic.publish(cohort_id, model(**choices))
    outlook = look(living()[0])
    for chance in outlook.chances:
        seen = [chance.others.survival, chance.others.risk, chance.others.risks["death"]]
        assert seen == pytest.approx(counted(outlook.at, chance.horizon.length))
        assert chance.survival + chance.risk + chance.risks["death"] == pytest.approx(1)
    at_risk = data().ids[data().follow_up > 4]
    assert f"the {len(at_risk)} patients still at risk" in str(
        summary.multiplier(look(at_risk[0], at=4))
    )
    typical = np.mean([np.log(look(name, at=4).multiplier) for name in at_risk])
    assert abs(typical) < 0.25


def test_the_page_the_list_and_predict_agree(who, look, dashboard):
    name = living()[0]
    outlook, row = look(name), unit.page(*who, Listing(search=name)).rows.iloc[0]
    chance = outlook.chances[0]
    table, notes = risk_table(model(), data(), None, chance.horizon.length)
    scored = table.set_index("id").loc[name]
    exported = pd.read_csv(io.BytesIO(unit.export(*who)), index_col="id").loc[name]
    wanted = pytest.approx([chance.risk, chance.competing_risk], rel=1e-3)
    assert [row.risk, row.competing_risk] == wanted
    assert [scored.risk, scored.competing_risk] == wanted
    assert list(exported[:2]) == wanted
    assert exported.index[1].startswith("risk of death first within")
    assert row.multiplier == pytest.approx(outlook.multiplier)
    assert f"No row for {data().competed.sum()} patients who had a competing event." in notes
    tile = chances.chances(outlook)[-1]
    shown = [tile.children[1].children[0], *(li.children[1] for li in tile.children[-1].children)]
    assert sum(int(each.children.replace("<1", "0")) for each in shown) == 100


def test_nobody_who_has_died_is_forecast(who, look):
    name = data().ids[data().competed][0]
    assert look(name).chances == []
    assert "This patient died at" in str(summary.mode(look(name)))
    assert name not in set(unit.page(*who).rows.id)
    with pytest.raises(InputError, match="follow-up has ended"):
        entries.save_result(*who, name, Form(1, {"egfr": 40}))


def test_a_model_that_censors_death_says_so_beside_every_figure(who, look, cohort_id, dashboard):
    joint = coxian_core.fit(data(), coxian_core.ModelSpec(["egfr"], method="joint", phases=1))
    clinic.publish(cohort_id, joint)
    outlook = look(living()[0])
    assert all("with death censored" in str(tile) for tile in chances.chances(outlook))
    for part in (summary.caption, summary.change, summary.banner):
        assert "eath censored" in str(part(outlook))
    assert b"with death censored" in unit.export(*who).splitlines()[0]
    assert any("treats death as censoring" in n for n in risk_table(joint, data(), 1, 1)[1])
    assert look(data().ids[data().competed][0]).chances == []


def test_trying_a_result_or_a_slider_moves_the_forecast_and_the_path(look, dashboard):
    name = living()[0]
    before = look(name)
    latest = before.record.patient.markers["egfr"][-1]
    tried = look(name, trial=Form(before.at + 0.1, {"egfr": latest / 2}))
    moved = look(name, deviations={"0": before.predicted[0] - 15})
    for each in (tried, moved):
        assert each.chances[0].risk > 1.2 * each.unchanged.chances[0].risk
        assert np.prod([*each.drivers.values()]) == pytest.approx(each.multiplier)
    times, paths = tried.marker_paths
    assert latest / 2 < np.interp(tried.at, times, paths["egfr"].patient) < 0.9 * latest


def test_a_forecast_that_lacks_a_marker_is_labelled(who, look, cohort_id):
    name = living()[0]
    theirs = data().ids[data().patient] == name
    markers = data().markers | {"egfr": np.where(theirs, np.nan, data().markers["egfr"])}
    lacking = replace(data(), markers=markers)
    clinic.add_extract(cohort_id, lacking, **MAPPING)
    assert any("no result of egfr" in flag for flag in flags(look(name)))
    assert scoring.notes(unit.page(*who, Listing(search=name)).rows)[0].endswith("No egfr")
    notes = risk_table(model(), lacking, None, 1)[1]
    assert any(f"No result of 'egfr' for 1 patient (first: {name})" in note for note in notes)


def test_a_cohort_on_the_age_scale_is_shown_alike(who, look, cohort_id, dashboard):
    name = living()[0]
    before, aged = look(name), data().since(-60)
    clinic.add_extract(cohort_id, aged, **MAPPING)
    clinic.publish(cohort_id, coxian_core.fit(aged, model().spec))
    view = patients.view(*who, name)
    for then, now in zip(before.chances, view.outlook.chances, strict=True):
        assert (now.horizon, now.supported) == (then.horizon, True)
        assert (now.risk, now.others.risk) == pytest.approx((then.risk, then.others.risk), 1e-2)
    survivor = reply.answer(view, {})[ids.SHOWN]["figures"][ids.SURVIVOR]
    assert 59 < survivor["layout"]["xaxis"]["range"][0] <= 60


def test_the_lists_trend_is_the_recent_one(who, cohort_id):
    years = np.linspace(0, 10, 41)
    values = np.where(years < 8, 59, 59 - 19 * (years - 8))
    table = pd.DataFrame({"id": "late", "t": years, "egfr": values, "haemoglobin": 12.0})
    late = coxian_core.Cohort.from_frame(table, id="id", time="t", markers=MARKERS)
    clinic.add_extract(cohort_id, late, **MAPPING)
    assert unit.page(*who).rows.trend0.item() == pytest.approx(-19)
