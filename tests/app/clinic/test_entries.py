"""What may be entered by hand, and how it is put right."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import clinic, installations

import coxian_core
from coxian_app.clinic.forms import Form, Implausible
from coxian_app.clinic.listing import Listing
from coxian_app.clinic.records import Result, with_results
from coxian_app.service import entries, erasure, patients, unit
from coxian_app.store import entries as stored
from coxian_app.store.database import transaction
from coxian_core.errors import InputError

NEW = Form(0.5, {"hb": 9}, {"sex": "M"})


def listed(who, search):
    return unit.page(*who, Listing(search=search)).rows["id"].tolist()


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (Form(2, {"hb": -5}), "cannot be negative"),
        (Form(2, {"hb": 105}), "105 cannot be right"),
        (Form(20, {"hb": 10}), "20 years cannot be right"),
        (Form(2, {"hb": 10, "urea": 5}), "no marker 'urea'"),
    ],
)
def test_the_impossible_is_refused_even_if_confirmed(who, look, form, message):
    with pytest.raises(InputError, match=message):
        entries.save_result(*who, "steady", replace(form, confirmed=True))
    assert not look("steady").record.entries


@pytest.mark.parametrize(
    ("form", "doubt"),
    [
        (Form(2, {"hb": 1.05}), "hb 1.05 g/dL is outside the cohort's range"),
        (Form(2, {"hb": 21}), "hb 21 g/dL is outside the cohort's range"),
        (Form(9, {"hb": 10}), "7.4 years after this patient's last contact"),
    ],
)
def test_the_implausible_is_saved_only_once_confirmed(who, look, form, doubt):
    with pytest.raises(Implausible, match=doubt):
        entries.save_result(*who, "steady", form)
    assert not look("steady").record.entries
    assert doubt in look("steady", trial=form).doubts[0]
    entries.save_result(*who, "steady", replace(form, confirmed=True))
    assert len(look("steady").record.entries) == 1


def test_covariates_and_slipped_points_are_checked_too(accounts):
    table = installations.small_frame(80)
    number = pd.factorize(table.id)[0]
    table = table.assign(age=20.0 + number, hb=np.exp(table.hb - 8), diabetic=number % 2)
    columns = {"id": "id", "time": "years", "follow_up": "follow_up", "event": "died"}
    names = ["age", "diabetic"]
    data = coxian_core.Cohort.from_frame(table, markers=["hb"], covariates=names, **columns)
    who = accounts.clinician, installations.add_cohort(data)
    spec = coxian_core.ModelSpec(["hb"], risk_covariates=names, phases=1, method="two-stage")
    clinic.publish(who[1], coxian_core.fit(data, spec))
    for details, message in (
        ({"age": 650}, "650 cannot be right"),
        ({"age": -65}, "cannot be negative"),
        ({"age": 112}, "age 112 is outside"),
        ({"diabetic": 0.5}, "must be 0 or 1"),
    ):
        with pytest.raises(InputError, match=message):
            entries.add_patient(*who, "x", Form(0, {"hb": 9}, {"age": 65, "diabetic": 1} | details))
    entries.add_patient(*who, "x", Form(0, {"hb": 9}, {"age": 65, "diabetic": 1}))
    with pytest.raises(Implausible, match="hb 90 is far from the result before it, 9"):
        entries.save_result(*who, "x", Form(0.5, {"hb": 90}))


def test_a_correction_is_compared_with_what_is_saved(who, look):
    entries.save_result(*who, "steady", Form(2, {"hb": 8.1}))
    [saved] = look("steady").record.entries
    better = look("steady", trial=Form(2, {"hb": 9.1}, replaces=saved.id))
    now, was = better.chances[-1].survival, better.unchanged.chances[-1].survival
    assert was == pytest.approx(clinic.expected("steady", 2, extra=[(2, 8.1)])[0], 1e-5)
    assert now == pytest.approx(clinic.expected("steady", 2, extra=[(2, 9.1)])[0], 1e-5)
    earlier = look("steady", trial=Form(1.8, {"hb": 9.1}, replaces=saved.id))
    assert (earlier.at, earlier.replaying, earlier.unchanged.at) == (1.8, False, 2)


def test_a_patient_entered_by_hand_can_be_corrected_and_removed(who, look):
    entries.add_patient(*who, "nwe", NEW)
    assert listed(who, "nwe") == ["nwe"]
    with pytest.raises(InputError, match="already has patient steady"):
        entries.correct_patient(*who, "nwe", "Steady", Form(details={"sex": "F"}))
    assert entries.correct_patient(*who, "nwe", "new", Form(details={"sex": "F"})) == "new"
    wanted = clinic.brute_force([0.5], [9], "F", 0.5, 2)[0]
    assert look("new").chances[-1].survival == pytest.approx(wanted, 1e-5)
    assert (listed(who, "nwe"), listed(who, "new")) == ([], ["new"])
    entries.remove_patient(*who, "new")
    assert listed(who, "new") == patients.search(*who, "new") == []
    entries.add_patient(*who, "new", replace(NEW, time=1))
    assert look("new").record.patient.times.tolist() == [1]
    with pytest.raises(InputError, match="is in the extract"):
        entries.remove_patient(*who, "steady")


def test_an_imported_id_in_other_letter_case_is_the_same_person(accounts, who, look, cohort_id):
    entries.add_patient(*who, "Rx99999", replace(NEW, time=2))
    clinic.add_extract(cohort_id, clinic.cohort_of(clinic.frame().replace({"steady": "RX99999"})))
    assert listed(who, "rx9") == [m.id for m in patients.search(*who, "rx9")] == ["RX99999"]
    wanted = clinic.expected("steady", 0.5, extra=[(2, 9)])[0]
    assert unit.page(*who, Listing(search="rx9")).rows.risk.item() == pytest.approx(
        1 - wanted, 1e-4
    )
    assert look("Rx99999").record.id == "RX99999"
    assert len(look("RX99999").record.entries) == 1
    erasure.erase_patient(accounts.analyst, cohort_id, "RX99999")
    with transaction() as db:
        assert stored.results(db, cohort_id) == stored.patients(db, cohort_id) == []


def test_a_new_visit_takes_only_its_own_patients_details():
    table = pd.DataFrame(
        {"id": list("aabbc"), "t": [1, 3, 1, 3, 1], "hb": 9.0, "dose": [5, 6, np.nan, 8, np.nan]}
    ).assign(drug=["x", "y", "y", "x", None])
    data = coxian_core.Cohort.from_frame(
        table, id="id", time="t", markers=["hb"], covariates=["dose", "drug"]
    )
    added = [(0, 2, {}), (0, 4, {"drug": "z"}), (0, 5, {}), (1, 0, {}), (2, 2, {})]
    joined = with_results(data, [Result(t, "hb", 1, given, owner=k) for k, t, given in added])
    assert joined.counts.tolist() == [5, 3, 2]
    np.testing.assert_equal(joined.markers["hb"], [9, 1, 9, 1, 1, 1, 9, 9, 9, 1])
    doses = [5, 5, 6, 6, 6, 8, np.nan, 8, np.nan, np.nan]
    np.testing.assert_equal(joined.result_covariates["dose"], doses)
    assert "".join(joined.result_covariates["drug"][:8]) == "xxyzzyyx"
    assert pd.isna(joined.result_covariates["drug"][8:]).all()
