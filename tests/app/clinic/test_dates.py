"""A cohort whose file had dates is read against the real calendar."""

import io
import re
import shutil
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import clinic

from coxian_app.clinic.fhir import risk_assessment
from coxian_app.clinic.flags import flags
from coxian_app.clinic.forms import Form
from coxian_app.clinic.listing import Listing
from coxian_app.service import entries, unit
from coxian_app.settings import Settings
from coxian_app.store import cohorts, database
from coxian_app.store import entries as stored
from coxian_app.ui.patient import summary
from coxian_core.errors import InputError

YEAR = 365.25
SAVED = Path(__file__).parents[2] / "formats/saved/0.1-methods"


def ago(days):
    return date.today() - timedelta(days)


def import_dated(cohort_id, **started):
    """Everyone began seven years ago, but for those whose start is given in days ago."""
    data = clinic.cohort_of(clinic.frame())
    days = [(ago(started.get(name, 2557)) - date(1970, 1, 1)).days for name in data.ids]
    clinic.add_extract(cohort_id, replace(data, start_day=np.array(days, float)))


def test_ages_count_to_the_real_date_and_the_overdue_are_flagged(who, look, cohort_id):
    import_dated(cohort_id, falling=548 + 730, steady=590)  # both were last tested on day 547
    rows = unit.page(*who).rows.set_index("id")
    assert rows.age[["falling", "steady"]].tolist() == [731, 43]
    overdue = set(unit.page(*who, Listing(group="stale")).rows.id)
    assert "falling" in overdue
    assert "steady" not in overdue
    lost, seen = look("falling"), ago(731)
    assert flags(lost)[0].startswith("Overdue: the latest hb is 2 years old")
    title, text = summary.mode(lost).children
    assert title.children == "Last contact 2 years ago"
    assert text == f"The forecast runs from {seen.day} {seen:%b %Y}."
    assert flags(look("steady")) == flags(look("falling", at=1)) == []
    assert lost.setting.data_age.endswith("(6 days ago)")
    exported = pd.read_csv(io.BytesIO(unit.export(*who)), index_col="id")
    assert exported["forecast from"]["falling"] == str(seen)


def test_nobody_becomes_overdue_because_the_extract_has_aged(who, look, cohort_id):
    everyone = dict.fromkeys(clinic.frame()["id"], 2557 + 730)
    import_dated(cohort_id, **everyone | {"steady": 590 + 730})  # its data ends two years ago
    rows = unit.page(*who).rows.set_index("id")
    assert rows.age["steady"] == 773
    assert rows.stale[["falling", "steady"]].tolist() == [True, False]
    [caution] = flags(look("steady"))
    assert caution.startswith("The latest hb is 2.1 years old.")
    assert caution.endswith("The data ends 2 years ago, so look for a newer result.")
    assert "tone-caution" in summary.mode(look("steady")).className


def test_an_entered_result_keeps_its_date_when_the_start_is_corrected(who, look, cohort_id):
    import_dated(cohort_id, steady=700)
    for day, message in ((ago(701), "before this"), (ago(-1), "still to come"), ("", "the date")):
        with pytest.raises(InputError, match=message):
            entries.save_result(*who, "steady", Form(str(day), {"hb": 9}))
    entries.save_result(*who, "steady", Form(str(ago(10)), {"hb": 9}))
    assert look("steady").at == pytest.approx(690 / YEAR)
    import_dated(cohort_id, steady=800)
    moved = look("steady")
    assert moved.record.date_of(moved.at) == ago(10)
    wanted = clinic.expected("steady", 2, extra=[(790 / YEAR, 9)])[0]
    assert moved.chances[-1].survival == pytest.approx(wanted, 1e-5)
    [risk] = unit.page(*who, Listing(horizon=2, search="steady")).rows.risk
    assert risk == pytest.approx(1 - wanted, 1e-4)


def test_a_risk_assessment_covers_the_dates_and_the_band_of_its_horizon(look, cohort_id):
    import_dated(cohort_id, falling=548)
    *_, two_years = risk_assessment(look("falling"), "", [])["prediction"]
    start, end = map(date.fromisoformat, two_years["whenPeriod"].values())
    assert (start, (end - start).days) == (ago(1), 731)
    low, high = map(int, re.findall(r"\d+", two_years["rationale"])[1:])
    risk = 100 * (1 - clinic.expected("falling", 2)[0])
    assert low < two_years["probabilityDecimal"] == pytest.approx(risk, abs=0.01)
    assert risk < high


def test_a_new_patient_takes_dates(who, look, cohort_id):
    import_dated(cohort_id)
    form = Form(str(ago(5)), {"hb": 9}, {"sex": "M"})
    for start, message in ((None, "start date"), (ago(-3), "still to come"), (ago(2), "before")):
        with pytest.raises(InputError, match=message):
            entries.add_patient(*who, "new", replace(form, start=start and str(start)))
    entries.add_patient(*who, "new", replace(form, start=str(ago(105))))
    assert look("new").at == pytest.approx(100 / YEAR)
    with pytest.raises(InputError, match="after this patient's first result"):
        entries.correct_patient(*who, "new", "new", replace(form, start=str(ago(2))))
    entries.correct_patient(*who, "new", "new", replace(form, start=str(ago(205))))
    assert look("new").at == pytest.approx(200 / YEAR)
    assert unit.page(*who, Listing(search="new")).rows.age.tolist() == [5]


def test_results_stored_by_the_first_release_gain_their_dates(tmp_path):
    database.connect_to_existing(Settings(shutil.copytree(SAVED, tmp_path / "saved")))
    try:
        with database.transaction() as db:
            found = {}
            for cohort in cohorts.every(db):
                [result] = stored.results(db, cohort.id)
                found[cohort.name] = result.day
    finally:
        database.disconnect()
    start = pd.read_csv(SAVED / "joint/results.csv").query("id == 'DAT-0007'")["start"].iloc[0]
    day = (date.fromisoformat(start) - date(1970, 1, 1)).days + 0.5
    assert found == {"two-stage": day, "joint": day, "transplant": None}


def test_correcting_the_latest_result_keeps_the_time_and_compares_the_risks(who, look, cohort_id):
    import_dated(cohort_id, steady=700)
    for days in (9, 6, 3):
        entries.save_result(*who, "steady", Form(str(ago(days)), {"hb": 7}, confirmed=True))
        saved = look("steady")
        latest = max(saved.record.entries, key=lambda entry: entry.time)
        tried = look("steady", trial=Form(str(ago(days)), {"hb": 12}, replaces=latest.id))
        assert tried.at == saved.at
    now, before = (f"{each.chances[0].risk:.0%}" for each in (tried, saved))
    for part in (summary.change, summary.mode):
        assert f"{now}, against {before} as saved" in str(part(tried))


def test_a_second_result_on_a_day_is_refused_by_its_date(who, cohort_id):
    import_dated(cohort_id, steady=700)
    form = Form(str(day := ago(3)), {"hb": 10})
    entries.save_result(*who, "steady", form)
    with pytest.raises(InputError, match=f"on {day.day} {day:%b %Y}. Enter the date"):
        entries.save_result(*who, "steady", form)
