"""What the patient page says is true of the cohort's time scale, and agrees with itself."""

import json
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from plotly.utils import PlotlyJSONEncoder
from support import clinic, installations

from coxian_app.clinic.forms import Form
from coxian_app.clinic.outlook import people_free
from coxian_app.figures.patient import survivor_figure
from coxian_app.importing.names import counts_age
from coxian_app.importing.summary import median_follow_up
from coxian_app.service import entries, event_names, fits, unit
from coxian_app.store.database import transaction
from coxian_app.store.tables import FitRow
from coxian_app.ui.patient import chances, forms, panels, summary
from coxian_app.verdict import verdict_on
from coxian_core import fit, model_from_dict
from coxian_core.errors import InputError


def text_of(*parts):
    return json.dumps(parts, cls=PlotlyJSONEncoder)


@pytest.mark.parametrize(
    ("columns", "age"),
    [
        (("age", None, None), True),
        (("t", "AgeAtEntry", None), True),
        (("visit_age_months", None, None), True),
        (("sample_date", "joined", "Date of birth"), True),
        (("sample_date", None, "graft_date"), False),
        (("age65", "age_minus_65", None), False),
        (("dialysis_vintage", "stage", None), False),
    ],
)
def test_an_age_scale_is_known_by_its_columns(columns, age):
    assert counts_age(*columns) == age


def test_on_an_age_scale_nothing_counts_from_the_start(dashboard, who, look, cohort_id):
    plain = clinic.cohort_of(clinic.frame())
    clinic.add_extract(cohort_id, plain.since(-70), time="age")
    clinic.publish(cohort_id, replace(clinic.model(), origin=70.0))
    shown = look("steady")
    parts = summary.banner, summary.mode, summary.caption, chances.chances, survivor_figure
    page = text_of(*(part(shown) for part in parts), forms.trial_card(shown.setting))
    assert "The forecast runs from age 71.6." in page
    assert page.count("Age (years)") >= 2  # the axis and the field
    assert "the start" not in page + unit.export(*who).decode()
    with pytest.raises(InputError, match="Give the patient's age in years"):
        entries.save_result(*who, "steady", Form(-1, {"hb": 9}))
    assert median_follow_up(plain.since(-70)) == pytest.approx(np.median(plain.follow_up))


def test_a_date_can_be_typed_as_the_page_writes_it(look, cohort_id):
    data, start = clinic.cohort_of(clinic.frame()), date(2020, 1, 1)
    days = np.full(len(data), float((start - date(1970, 1, 1)).days))
    clinic.add_extract(cohort_id, replace(data, start_day=days))
    for typed in (
        "2022-03-04",
        "2022/3/4",
        "4 Mar 2022",
        "04-MAR-2022",
        "March 4, 2022",
        "20220304",
    ):
        [tried] = look("steady", trial=Form(typed, {"hb": 10})).unsaved
        assert start + timedelta(round(tried.time * 365.25)) == date(2022, 3, 4)
    for typed in ("04/03/2022", "4.3.22", "4 Mar 22", "31 Feb 2022", "today"):
        assert "Write the date as" in look("steady", trial=Form(typed, {"hb": 10})).refusal


def test_the_phases_are_rounded_as_the_chances_are(look):
    shown = look("steady")
    first = shown.chances[0]._replace(survival=0.082, risk=0.914, risks={"transplant": 0.004})
    vars(shown)["chances"] = [first, *shown.chances[1:]]
    assert people_free(first) == 9
    assert '"91%"' in text_of(panels.phases(shown))


@pytest.mark.parametrize(("lacking", "doubted"), [(5, False), (30, True)])
def test_counts_of_what_was_left_out_are_no_doubts_unless_they_are_large(lacking, doubted):
    table = installations.small_frame(150)
    table.loc[table["id"].isin(table["id"].unique()[:lacking]), "sex"] = None
    data = replace(installations.cohort_of(table), left_out=("Left out at import, no id: 3 rows.",))
    model = model_from_dict(fit(data, replace(clinic.SPEC, phases=1)).to_dict())
    doubts = " ".join(verdict_on(model, {}).doubts)
    assert f"left out: {lacking}." in " ".join(model.cautions)
    assert "left out" not in doubts.lower()
    assert (f"only {150 - lacking} of the cohort's 150" in doubts) == doubted


def test_a_renamed_event_reaches_clinicians_and_the_model_file(accounts, look, cohort_id):
    before = look("steady")
    event_names.rename(accounts.analyst, cohort_id, " graft  failure ")
    after = look("steady")
    assert (before.labels.alive, after.labels.alive) == ("alive", "free of graft failure")
    assert after.chances == before.chances
    assert fits.choices(accounts.analyst, cohort_id).mapping.event_name == "graft failure"
    with transaction() as db:
        saved = db.get_one(FitRow, after.setting.fit_id).model
    assert saved["mapping"]["event_name"] == "graft failure"
    clinic.add_extract(
        cohort_id, clinic.cohort_of(clinic.frame()), competing_values={"2": "stroke"}
    )
    with pytest.raises(InputError, match="competing event is called"):
        event_names.rename(accounts.analyst, cohort_id, "Stroke")
