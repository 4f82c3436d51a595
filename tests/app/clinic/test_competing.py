"""The default method on the simulated kidney clinic, where death competes with graft failure."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import clinic, installations
from support.reports import trace_of

import coxian_core
from coxian_app.clinic import unit as scoring
from coxian_app.clinic.flags import flags
from coxian_app.clinic.forms import Form, Implausible
from coxian_app.clinic.listing import Listing
from coxian_app.clinic.outlook import Question
from coxian_app.clinic.risks import risk_table
from coxian_app.figures.patient import incidence_figure, survivor_figure
from coxian_app.importing.mapping import Mapping
from coxian_app.service import entries, patients, unit
from coxian_app.ui.patient import chances, ids, panels, reply, summary, unit_list
from coxian_core.assessment import assess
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
    assert exported.filter(like="neither").item() == pytest.approx(chance.survival, rel=1e-3)
    assert row.multiplier == pytest.approx(outlook.multiplier)
    assert f"No row for {data().competed.sum()} patients who had a competing event." in notes
    tile = chances.chances(outlook)[-1]
    shown = [tile.children[1].children[0], *(li.children[1] for li in tile.children[-1].children)]
    assert sum(int(each.children.replace("<1", "0")) for each in shown) == 100
    others = [li.children[2].children for li in tile.children[-1].children]
    seen = counted(outlook.at, outlook.chances[-1].horizon.length)
    assert others == [f"others {100 * share:.0f}" for share in seen[1:]]


def test_each_event_has_its_own_curve_beside_that_of_the_others(look):
    outlook = look(living()[0])
    figure, last = incidence_figure(outlook), outlook.chances[-1]
    then, others = outlook.at + last.horizon.length, counted(outlook.at, last.horizon.length)
    for name, risk, seen in zip(
        ("graft failure", "death"), (last.risk, last.risks["death"]), others[1:], strict=True
    ):
        own, steps = trace_of(figure, name.capitalize()), trace_of(figure, f"Others: {name}")
        assert np.interp(then, own["x"], own["y"]) == pytest.approx(risk)
        assert steps["y"][np.searchsorted(steps["x"], then) - 1] == pytest.approx(seen)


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
    assert any("treats death as censoring" in flag for flag in flags(outlook))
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


def with_history(cohort_id, times, follow_up, failed=False, **markers):
    """Imports an extract of one patient, A."""
    table = pd.DataFrame({"id": "A", "t": times, "end": follow_up, "failed": failed, **markers})
    columns = {"id": "id", "time": "t", "follow_up": "end", "event": "failed"}
    one = coxian_core.Cohort.from_frame(table, markers=MARKERS, time_unit="years", **columns)
    clinic.add_extract(cohort_id, one, **MAPPING)


def test_only_a_path_that_the_forecast_follows_is_drawn_into_the_future(look, cohort_id):
    name = living()[0]
    for outlook in (look(name), look(name, at=0.5)):
        assert outlook.marker_paths[0].max() == outlook.at
    clinic.publish(cohort_id, model(method="two-stage"))
    straight = look(name)
    assert straight.marker_paths[0].max() == straight.at + straight.horizons[1].length


def test_the_banner_has_each_markers_latest_result_and_none_from_the_future(look, cohort_id):
    with_history(cohort_id, [1, 2, 2.5], 3, egfr=[50, 20, np.nan], haemoglobin=[13, np.nan, 9])
    now, replay = (str(summary.banner(look("A", at=at))) for at in (None, 1.5))
    assert "3 visits, the latest at 2.5 years: egfr 20 (6 months earlier), haemoglobin 9" in now
    assert "1 visit, the latest at 1 year: egfr 50, haemoglobin 13" in replay


def test_a_last_multiplier_is_not_drawn_from_the_start_as_a_forecast(who, cohort_id, dashboard):
    with_history(cohort_id, [0, 4, 8, 9], 9.2, True, egfr=[60, 60, 30, 12], haemoglobin=12)
    for asked, drawn in (({}, False), ({"view": "held"}, True), ({"at": 8}, True)):
        parts = reply.answer(patients.view(*who, "A", None, Question(**asked)), {})
        assert (ids.SURVIVOR in parts[ids.SHOWN]["figures"]) == drawn
        assert ("no-curves" in parts[ids.PAGE]) != drawn


def test_a_failing_graft_beyond_the_follow_up_is_not_lost_at_the_foot_of_the_list(who, cohort_id):
    oldest = np.where(standings(data()) == LIVING, data().follow_up, 0).argmax()
    late = (data().patient == oldest) & (data().times > data().follow_up[oldest] - 2)
    markers = data().markers | {"egfr": np.where(late, 10, data().markers["egfr"])}
    clinic.add_extract(cohort_id, replace(data(), markers=markers), **MAPPING)
    name, found = data().ids[oldest], unit.page(*who, Listing(least_risk=0.1))
    assert name in list(unit.page(*who).rows.id[:10])
    row = next(row for row in unit_list.for_the_script(found)["rows"] if row["id"] == name)
    assert (row["risk"], row["share"]) == ("Not known", None)
    assert "(risk of at least 10%)" in unit_list.matching(found, Listing(least_risk=0.1))


def test_a_trace_reaches_as_far_back_as_the_trend_beside_it(who, cohort_id):
    # A year's fall, and then a stay in hospital with a small rise in its daily results.
    times = np.append(np.linspace(4, 5, 13)[:-1], 5 + np.arange(20) / 365)
    egfr = np.append(np.linspace(60, 20, 12), np.linspace(18, 22, 20))
    with_history(cohort_id, times, 5.1, egfr=egfr, haemoglobin=12)
    row = unit.page(*who).rows.iloc[0]
    assert row.trend0 < -20
    assert row.trace[1][[0, -1]].tolist() == [60, 22]


def test_a_newcomer_at_zero_on_an_age_scale_is_asked_about(who, cohort_id, dashboard):
    aged = data().since(-50)
    clinic.add_extract(cohort_id, aged, **MAPPING)
    clinic.publish(cohort_id, coxian_core.fit(aged, coxian_core.ModelSpec(MARKERS, phases=1)))
    with pytest.raises(Implausible, match="before the cohort's first entry, 50"):
        entries.add_patient(*who, "new", Form(0, {"egfr": 40}))
    entries.add_patient(*who, "new", Form(53, {"egfr": 40}))
    shown = reply.answer(patients.view(*who, "new"), {})[ids.SHOWN]
    assert shown["latest"] == 54  # the slider looks one horizon ahead, as it would from 3


def test_a_marker_is_overdue_by_its_own_spacing(accounts):
    hb = np.where(np.arange(len(data().times)) % 6, np.nan, data().markers["haemoglobin"])
    sparse = replace(data(), markers=data().markers | {"haemoglobin": hb})
    who = accounts.clinician, installations.add_cohort(sparse, mapping=MAPPING)
    clinic.publish(who[1], coxian_core.fit(sparse, coxian_core.ModelSpec(MARKERS, phases=1)))
    for last, old in ((5, False), (2, True)):
        with_history(who[1], [last, 6], 6, egfr=50, haemoglobin=[13, np.nan])
        assert ("latest haemoglobin" in str(flags(patients.view(*who, "A").outlook))) == old
        assert scoring.notes(unit.page(*who).rows) == ["Old haemoglobin" * old]


def test_a_level_says_when_it_is_of(look, cohort_id):
    assert "egfr level now" in str(panels.drivers(look(living()[0])))
    clinic.publish(cohort_id, model(method="two-stage"))
    assert "egfr level at the start" in str(panels.drivers(look(living()[0])))


def test_a_competing_event_that_nobody_had_is_not_said_to_be_censored(accounts, dashboard):
    never = {**data().competing, "emigration": np.zeros(len(data()), bool)}
    cohort = replace(data(), competing=never)
    cohort_id = installations.add_cohort(cohort, mapping=MAPPING)
    clinic.publish(cohort_id, model())
    outlook = patients.view(accounts.clinician, cohort_id, living()[0]).outlook
    assert outlook.labels.proviso == ""
    assert not [
        note for note in flags(outlook) + risk_table(model(), cohort, 1, 1)[1] if "emig" in note
    ]


def test_the_curve_is_grey_from_where_its_figures_would_be_withheld(look):
    for at in (0.5, model().scope.support - 0.1):  # its reach ends first, then the follow-up
        outlook = look(data().ids[data().follow_up.argmax()], at=at)
        [grey] = [s for s in survivor_figure(outlook)["layout"]["shapes"] if s["type"] == "rect"]
        ahead = grey["x0"] - at + np.array([-0.01, 0.01])
        assert assess(model(), outlook.known, at, ahead).supported.tolist() == [[True, False]]
