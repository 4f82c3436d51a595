"""The patient, entry and unit services."""

import io
from datetime import date
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import select
from support import clinic, installations, public_data

import coxian_core
from coxian_app.clinic import unit as scoring
from coxian_app.clinic.flags import flags
from coxian_app.clinic.forms import Form
from coxian_app.clinic.horizons import horizons_for
from coxian_app.clinic.labels import in_a_hundred
from coxian_app.clinic.listing import Listing
from coxian_app.clinic.outlook import FROM_TODAY, FROM_ZERO, HELD, Question
from coxian_app.formatting import percent
from coxian_app.service import entries, erasure, patients, unit
from coxian_app.service.access import LISTED, Denied
from coxian_app.service.caseload import NoModel
from coxian_app.store import fits
from coxian_app.store.database import transaction
from coxian_app.store.tables import AuditRow
from coxian_app.ui.patient import ids, reply, summary
from coxian_core.errors import InputError
from coxian_core.linear.model import LinearModel

VIEWS = FROM_TODAY, FROM_ZERO, HELD


def last_chance(outlook):
    return outlook.chances[-1].survival


def trail():
    with transaction() as db:
        return [(r.action, r.patient) for r in db.scalars(select(AuditRow).order_by(AuditRow.at))]


def test_today_is_the_later_of_last_contact_and_latest_result(look, who):
    assert look("steady").at == 1.6
    assert last_chance(look("steady")) == pytest.approx(clinic.expected("steady", 2)[0], 1e-5)
    entries.save_result(*who, "steady", Form("2.25", {"hb": "9.5"}))
    after = look("steady")
    assert after.at == 2.25
    wanted = clinic.expected("steady", 2, extra=[(2.25, 9.5)])
    assert (last_chance(after), after.forecast.multiplier[0]) == pytest.approx(wanted, 1e-5)
    assert last_chance(look("steady", at=1.6)) == pytest.approx(
        clinic.expected("steady", 2)[0], 1e-5
    )


def test_a_tried_result_gives_what_saving_it_would_and_keeps_nothing(look, who):
    form = Form("", {"hb": "8"})
    tried = look("steady", trial=form)
    assert not look("steady").record.entries
    assert last_chance(tried) < last_chance(tried.unchanged)
    entries.save_result(*who, "steady", form)
    assert last_chance(look("steady")) == pytest.approx(last_chance(tried), 1e-12)


def test_correcting_and_withdrawing(look, who):
    before = last_chance(look("steady"))
    entries.save_result(*who, "steady", Form(2, {"hb": 18}, confirmed=True))
    [wrong] = look("steady").record.entries
    with pytest.raises(InputError, match="must be a number"):
        entries.save_result(*who, "steady", Form(2, {"hb": "<8"}, replaces=wrong.id))
    assert look("steady").record.entries == [wrong]
    entries.save_result(*who, "steady", Form(2, {"hb": 8}, replaces=wrong.id))
    [right] = look("steady").record.entries
    assert right.value == 8
    for name, entry in (("steady", wrong), ("falling", right)):
        with pytest.raises(InputError, match="already been corrected"):
            entries.withdraw_result(*who, name, entry.id)
    entries.withdraw_result(*who, "steady", right.id)
    assert last_chance(look("steady")) == before


@pytest.mark.parametrize(
    ("name", "form", "message"),
    [
        ("dead", Form(1.5, {"hb": 9}), "follow-up has ended"),
        ("falling", Form("", {"hb": 9}), "already a result of 'hb' at 1.5 years"),
        ("steady", Form(-1, {"hb": 9}), "years since the patient's start"),
        ("steady", Form("2024-01-01", {"hb": 9}), "has no dates"),
        ("steady", Form(2, {"hb": "nan"}), "must be a number"),
        ("steady", Form(2, {"hb": " "}), "Enter a value"),
        ("steady", Form(2, {"hb": "9999"}), "Check it and its unit"),
        ("nobody", Form(2, {"hb": 9}), "no patient with that id"),
    ],
)
def test_refused_results(who, name, form, message):
    with pytest.raises(InputError, match=message):
        entries.save_result(*who, name, form)


def test_a_patient_entered_by_hand(look, who):
    with pytest.raises(InputError, match="never seen 'Q' in 'sex'"):
        entries.add_patient(*who, "new", Form(0, {"hb": 9}, {"sex": "Q"}))
    with pytest.raises(InputError, match="already has patient steady"):
        entries.add_patient(*who, "STEADY", Form(0, {"hb": 9}, {"sex": "F"}))
    with pytest.raises(InputError, match="Give the time in years since"):
        entries.add_patient(*who, "new", Form("", {"hb": 9}, {"sex": "F"}))
    assert entries.add_patient(*who, " new ", Form(0.5, {"hb": 9}, {"sex": "M"})) == "new"
    wanted = clinic.brute_force([0.5], [9], "M", 0.5, 2)[0]
    assert last_chance(look("new")) == pytest.approx(wanted, 1e-5)
    assert [match.id for match in patients.search(*who, "NE")] == ["new"]
    [risk] = unit.page(*who, Listing(horizon=2, search="new")).rows["risk"]
    assert risk == pytest.approx(1 - wanted, 1e-4)


def test_a_later_extract_in_days_takes_over_a_result_entered_by_hand(look, who, cohort_id):
    entries.save_result(*who, "steady", Form(2, {"hb": 9}))
    entries.save_result(*who, "steady", Form(3, {"hb": 8}))
    entries.save_result(*who, "falling", Form(3, {"hb": 8}))
    table = clinic.frame()
    table = pd.concat([table, table[:1].assign(years=2.01, hb=9.0)], ignore_index=True)
    table.loc[table.id == "falling", "died"] = 1
    table[["years", "follow_up", "transplant"]] *= 365.25
    clinic.add_extract(cohort_id, clinic.cohort_of(table, "days"))
    wanted = clinic.expected("steady", 2, extra=[(2.01, 9), (3, 8)])[0]
    assert last_chance(look("steady")) == pytest.approx(wanted, 1e-5)
    assert len(look("falling").record.patient.times) == 4


def test_a_marker_in_another_unit_is_refused(look, cohort_id):
    clinic.add_extract(cohort_id, clinic.cohort_of(clinic.frame()), marker_units={"hb": "g/L"})
    with pytest.raises(InputError, match="has 'hb' in g/L, not g/dL"):
        look("steady")


def test_an_entered_model_refuses_another_unit_too(look, cohort_id):
    spec, fitted = coxian_core.ModelSpec(("hb",)), clinic.model()
    entered = LinearModel.from_parameters(
        spec, "years", fitted.markers, fitted.baseline, [0.5, 0.0]
    )
    clinic.publish(cohort_id, entered)
    assert 0 < last_chance(look("steady")) < 1
    clinic.add_extract(cohort_id, clinic.cohort_of(clinic.frame()), marker_units={"hb": "g/L"})
    with pytest.raises(InputError, match="has 'hb' in g/L, not g/dL"):
        look("steady")


def test_an_entered_result_is_set_aside_when_the_unit_changes(look, accounts, cohort_id):
    entries.save_result(accounts.clinician, cohort_id, "steady", Form(2, {"hb": 9}))
    clinic.add_extract(cohort_id, clinic.cohort_of(clinic.frame()), marker_units={"hb": "mmol/L"})
    clinic.publish(cohort_id, clinic.model())
    entries.save_result(accounts.clinician, cohort_id, "steady", Form(1.8, {"hb": 10}))
    outlook = look("steady")
    assert ["g/dL" in outlook.record.set_aside(e) for e in outlook.record.entries] == [True, False]
    wanted = clinic.expected("steady", 2, extra=[(1.8, 10)])[0]
    assert last_chance(outlook) == pytest.approx(wanted, 1e-5)


def test_honest_defaults(look):
    for name in ("dead", "grafted"):
        assert look(name).chances == []
        assert look(name, at=5).start == 0
    assert "never seen 'X' in 'sex'" in look("other").obstacle
    stale, single, steady = look("stale"), look("single"), look("steady", at=0.1)
    assert [chance.supported for chance in stale.chances] == [True, True, False]
    assert [flag.split(":")[0] for flag in flags(stale)] == [
        "Overdue",
        "Outside the cohort's range",
    ]
    assert "one result" in flags(single)[0]
    assert flags(look("steady")) == []
    assert steady.known.times.tolist() == [0]
    assert [in_a_hundred(p) for p in (0, 0.004, 0.5, 0.996, 1)] == ["<1", "<1", "50", ">99", ">99"]


@pytest.mark.parametrize(("late", "side"), [(7.5, "below"), (15.0, "above"), (11.2, None)])
def test_a_late_turn_that_the_line_cannot_follow_is_flagged(look, cohort_id, late, side):
    history = {"years": np.linspace(0, 2, 60), "hb": [11.0] * 55 + [late] * 5}
    turned = pd.DataFrame({"id": "turned", "follow_up": 2.0, "died": 0, "sex": "F"} | history)
    clinic.add_extract(cohort_id, clinic.cohort_of(pd.concat([turned, clinic.frame()])))
    today, before = (
        [flag for flag in flags(look("turned", at=at)) if "fitted line" in flag] for at in (2, 1.5)
    )
    assert [f"well {side}" in flag for flag in today] == [True] * bool(side)
    assert before == []


def test_the_page_opens_on_the_patient_whose_risk_has_just_risen_most(look, who):
    entries.save_result(*who, "steady", Form(2, {"hb": 3}, confirmed=True))
    assert look(None).record.id == "steady"
    entries.save_result(*who, "single", Form(0.3, {"hb": 3}, confirmed=True))
    assert look(None).record.id == "single"


def test_the_papers_view_holds_the_multiplier(look):
    held = look("falling", view="held")
    wanted = clinic.model().baseline.survival(held.forecast.multiplier[0] * held.curves.times)
    assert held.curves.survival == pytest.approx(wanted, 1e-9)


def test_sliders_set_the_deviations(look):
    moved = look("falling", deviations={"0": 1.0, "1": 0.0})
    level = look("falling", deviations={"0": 0.0, "1": 0.0})
    assert moved.multiplier / level.multiplier == pytest.approx(
        np.exp(-clinic.model().coefficients[0])
    )
    assert moved.drivers["hb: trend"] == pytest.approx(level.drivers["hb: trend"])
    assert np.prod(list(moved.drivers.values())) == pytest.approx(moved.multiplier)


def test_the_page_is_filled_in_awkward_cases(who, cohort_id, dashboard):
    def shown(name, **asked):
        return reply.answer(patients.view(*who, name, None, Question(**asked)), {})

    entries.add_patient(*who, "new", Form(0.5, {"hb": 9}, {"sex": "M"}))
    entries.withdraw_result(*who, "new", *shown("new")[ids.SHOWN]["entries"])
    assert "no result that the model can use" in str(shown("new")[ids.NOTICES])
    assert "enough patients were followed" in str(shown("steady", at=9)[ids.MULTIPLIER])
    spec, fitted = coxian_core.ModelSpec(("hb",), method="two-stage"), clinic.model()
    typed = LinearModel.from_parameters(spec, "years", fitted.markers, fitted.baseline, [0.5, 0.0])
    clinic.publish(cohort_id, typed)
    for name in ("steady", "dead", "grafted"):
        for view in VIEWS:
            assert ids.SURVIVOR in shown(name, view=view)[ids.SHOWN]["figures"]


def test_a_dragged_slider_gets_the_same_curve_as_the_whole_reply(who, client_of, cohort_id):
    asked = {"patient": "falling", "deviations": {"0": 1.0}, "wanted": [ids.SURVIVOR, ids.MODE]}
    client, address = client_of("clinician"), f"/patient/record/sketch?cohort={cohort_id}&edition="
    sketch = client.post(f"{address}1.2", json=asked).json
    whole = reply.answer(patients.view(*who, "falling", None, Question.of(asked)), {})
    assert sketch["figures"] == {ids.SURVIVOR: whole[ids.SHOWN]["figures"][ids.SURVIVOR]}
    assert list(sketch["texts"]) == [ids.MODE]
    assert client.post(f"{address}1.1", json=asked).json == {}  # a page drawn for older data


def test_horizons_are_the_same_in_any_unit():
    for support, unit_name in ((13.5, "years"), (162, "months"), (4931, "days")):
        labels = [horizon.label for horizon in horizons_for(support, unit_name)]
        assert labels == ["1 year", "2 years", "5 years"]


def test_the_unit_list(who):
    found = unit.page(*who, Listing(horizon=2))
    rows = found.rows.set_index("id")
    living = clinic.frame().query("died == 0 and id != 'grafted'").id
    assert set(rows.index) == set(living)
    assert rows.risk.dropna().is_monotonic_decreasing
    now = clinic.expected("falling", 2)[0]
    without = clinic.brute_force([0, 0.5, 1], [10.5, 9.9, 9.4], "M", 1.5, 2)[0]
    assert rows.risk["falling"] == pytest.approx(1 - now, 1e-4)
    assert rows.change["falling"] == pytest.approx(without - now, abs=1e-5)
    assert rows.trend0["falling"] < 0
    assert rows.age["steady"] == pytest.approx(36.525)
    assert rows.risk[["stale", "other"]].isna().all()
    assert "never seen 'X'" in rows.reason["other"]
    listing = Listing(horizon=2, least_risk=0.01, sort="id", descending=False)
    exported = pd.read_csv(io.BytesIO(unit.export(*who, listing)))
    risks = exported.set_index("id")["risk of death within 2 years, if not transplanted"].dropna()
    assert list(risks.index) == ["single", "steady", "falling", clinic.MARKUP]
    assert risks["falling"] == pytest.approx(1 - now, 1e-4)


def test_the_least_risk_is_that_shown(who):
    rows = unit.page(*who, Listing(horizon=2)).rows.dropna(subset="risk")
    rounded_up = rows[(100 * rows.risk) % 1 > 0.5].iloc[0]
    shown = percent(rounded_up.risk)
    listed = unit.page(*who, Listing.of(urlencode({"horizon": 2, "least": shown}))).rows
    assert set(listed.id) == {
        r.id for r in rows.itertuples() if round(100 * r.risk) >= int(shown[:-1])
    }
    assert rounded_up.id in set(listed.id)


def test_the_export_says_where_it_came_from(who):
    first = pd.read_csv(io.BytesIO(unit.export(*who))).iloc[0]
    assert (first["cohort"], first["data"]) == ("Test unit", "simulated")
    assert first["model"].startswith("Version 1, published")
    assert first["exported"] == str(date.today())


def test_typed_text_finds_the_one_patient_that_it_can_mean(who):
    for typed, meant in (("0071", "MRN-0071"), ("STEADY", "steady"), ("MRN-0007", "MRN-0007")):
        assert patients.find(*who, typed) == meant
    with pytest.raises(InputError, match="More than one"):
        patients.find(*who, "007")
    with pytest.raises(InputError, match="no patient with that id"):
        patients.view(*who, "0071")  # a link is never guessed at


def test_the_risk_at_each_past_visit_is_what_was_forecast_then(look):
    times, risks = look("falling").history.points
    assert times.tolist() == [0, 0.5, 1, 1.5]
    assert risks == pytest.approx([1 - clinic.expected("falling", 0.5, t)[0] for t in times], 1e-4)
    assert f"It was {risks[2]:.0%} (6 months before)" in summary.change(look("falling"))
    assert look("dead").history.points[0].tolist() == [0, 1, 2]


def test_what_changed_gives_the_risk_that_the_unit_lists_change_is_against(look, who):
    times, values, _, _, sex, _ = clinic.AWKWARD["falling"]
    without = 1 - clinic.brute_force(times[:-1], values[:-1], sex, 1.5, 0.5)[0]
    assert f"the latest result it would be {without:.0%}." in summary.change(look("falling"))
    row = unit.page(*who).rows.set_index("id").loc["falling"]
    assert row.risk - row.change == pytest.approx(without, 1e-4)
    for other in (look("falling", at=1), look("single")):
        assert "Without" not in summary.change(other)


def test_the_history_has_no_risk_from_beyond_the_cohorts_follow_up(look, who):
    for time in (2, 5.8):  # nobody was followed beyond 6
        entries.save_result(*who, "single", Form(time, {"hb": 11}))
    assert look("single").history.points[0].tolist() == [0, 2]


def test_entries_rescore_only_their_patients_and_once_for_every_horizon(
    who, accounts, cohort_id, monkeypatch
):
    unit.page(*who)
    scored, score = [], scoring.score
    monkeypatch.setattr(scoring, "score", lambda s, c, p: scored.append([*c.ids]) or score(s, c, p))
    for name in ("steady", "single"):
        entries.save_result(*who, name, Form(2, {"hb": 7}, confirmed=True))
        rows = unit.page(*who).rows
        unit.page(*who, Listing(horizon=2))
    assert scored == [["steady"], ["steady", "single"]]
    assert rows.query("id == 'steady'").value0.tolist() == [7]
    erasure.erase_patient(accounts.analyst, cohort_id, "steady")
    assert "steady" not in set(unit.page(*who).rows.id)


def test_each_opening_is_audited_but_not_each_move(look, who):
    for name, at in (
        ("steady", None),
        ("steady", 1),
        ("steady", 0.5),
        ("dead", None),
        ("steady", 1),
    ):
        look(name, at=at)
    entries.save_result(*who, "steady", Form(2, {"hb": 7}))
    unit.page(*who), unit.page(*who, Listing(sort="age")), unit.export(*who)
    assert [each for each in trail() if each[0] != LISTED] == [
        *(("viewed patient", name) for name in ("steady", "dead", "steady")),
        ("entered result", "steady"),
        ("viewed unit list", ""),
        ("exported unit list", ""),
    ]


def test_clinicians_see_only_the_published_model(accounts, cohort_id):
    with transaction() as db:
        old = fits.published(db, cohort_id).fit_id
    clinic.publish(cohort_id, clinic.model())
    assert patients.view(accounts.clinician, cohort_id, "steady").setting.version == 2
    assert patients.view(accounts.analyst, cohort_id, "steady", old).setting.version is None
    with pytest.raises(Denied):
        patients.view(accounts.clinician, cohort_id, "steady", old)
    bare = installations.add_cohort(installations.small_cohort())
    with pytest.raises(Denied):
        patients.view(accounts.analyst, bare, "MRN-0000", old)
    with pytest.raises(NoModel):
        patients.view(accounts.clinician, bare, None)


def test_a_cohort_in_which_all_have_died(who, cohort_id):
    clinic.add_extract(cohort_id, clinic.cohort_of(clinic.frame().assign(died=1)))
    assert unit.page(*who).matching == 0
    assert unit.export(*who).count(b"\n") == 1
    assert patients.view(*who, None).outlook.standing == "event"


@pytest.mark.parametrize(
    "choices",
    [
        {"markers": ("bili", "albumin"), "covariates": ("chol", "edema"), "phases": 1},
        {"markers": ("bili", "albumin"), "covariates": ("chol", "edema"), "link": "trend"},
        {"method": "joint", "link": "value", "risk_covariates": ("age",)},
        {"link": "published", "random_slope": False},
        {"method": "transplant"},
    ],
)
def test_every_kind_of_model_fills_the_page(accounts, dashboard, choices):
    data = public_data.pbcseq().take(range(120))
    spec = coxian_core.ModelSpec(
        **{"markers": ["bili"], "log_markers": ["bili"], "phases": 2} | choices
    )
    who = accounts.clinician, installations.add_cohort(data)
    clinic.publish(who[1], coxian_core.fit(data, spec))
    drawn_for = []
    for name in data.ids[:6]:
        trial = Form(patients.view(*who, name).outlook.at + 0.1, {"bili": 3})
        for question in (*(Question(view=v) for v in VIEWS), Question(at=0), Question(trial=trial)):
            view = patients.view(*who, name, None, question)
            parts, outlook = reply.answer(view, {"offers": "1", "wait": "1"}), view.outlook
            assert (
                "notice-error" not in str(parts[ids.WAITING]) or outlook.at > view.setting.span - 1
            )
            if not outlook.obstacle:
                assert np.prod([*outlook.drivers.values()]) == pytest.approx(outlook.multiplier)
                assert all(0 < chance.survival < 1 for chance in outlook.chances)
                drawn = parts[ids.SHOWN]["figures"].values()
                assert len(drawn) == 1 + 3 * outlook.curved + len(spec.markers)
                drawn_for.append(
                    {figure["layout"]["meta"]["patient"] for figure in drawn} == {name}
                )
    assert drawn_for == [True] * 6 * (len(VIEWS) + 2)
    assert unit.page(*who).rows["multiplier"].count() > 10
