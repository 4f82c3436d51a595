"""Values that cannot be right are found, and real ones are left alone."""

import json

import numpy as np
import pandas as pd
import pytest
from support.files import (
    DATED,
    MAPPING,
    assert_matches,
    clean_table,
    edited,
    finding,
    imported,
    with_dates,
)
from support.public_data import pbcseq_frame

from coxian_app.importing import Mapping
from coxian_app.service.demo import DEMOS
from coxian_core import ModelSpec, fit
from coxian_core.errors import InputError

CLEAN = clean_table()
LAB = {"test": "test", "value": "value", "unit": "unit"}
PBC = {"event_values": ["2"], "transplant_values": ["1"], "covariates": ["age"]}


def lab_extract(table):
    return table.assign(test="Hb", unit="g/dL").rename(columns={"hb": "value"})


def saved_again(result):
    return Mapping.from_dict(json.loads(json.dumps(result.mapping.to_dict())))


def stops(result):
    return [each.key for each in result.findings if each.level == "stop"]


@pytest.mark.parametrize("code", [300, 150, 888, -1, -3, 0])
def test_a_code_among_ages(tmp_path, code):
    table = edited(CLEAN, (slice(0, 19), "age", code))
    result = imported(tmp_path, table)
    [key] = stops(result)
    assert result.findings[0].rows.tolist() == list(range(2, 22))
    cohort = imported(tmp_path, table, rules={key: "blank"}).cohort
    assert np.flatnonzero(np.isnan(cohort.patient_covariates["age"])).tolist() == [0, 1, 2, 3, 4]
    assert cohort.left_out == ("Left out at import, doubtful values of 'age': 20.",)


@pytest.mark.parametrize("code", [-1, 300, 1134567])
def test_a_code_among_the_results_of_a_skewed_marker(tmp_path, code):
    table = edited(pbcseq_frame().reset_index(drop=True), (3, "bili", code))
    [key] = stops(imported(tmp_path, table, markers=["bili"], **PBC))
    cohort = imported(tmp_path, table, markers=["bili"], rules={key: "blank"}, **PBC).cohort
    bili = cohort.markers["bili"]
    assert (len(bili), bili.min(), bili.max()) == (1944, 0.1, 41)


def test_a_code_in_one_patients_file_is_known_by_the_first_import(tmp_path):
    mapping = saved_again(imported(tmp_path, CLEAN))
    for column, code in (("age", 888), ("age", -1), ("hb", -1)):
        assert imported(tmp_path, CLEAN[:4].assign(**{column: code}), None, mapping, True).stopped


@pytest.mark.parametrize(
    ("marker", "ratio"), [("chol", 1 / 38.67), ("ast", 1 / 60), ("bili", 17.1)]
)
def test_a_second_unit_from_some_day_on(tmp_path, marker, ratio):
    table = pbcseq_frame().copy()
    changed = (table["day"] > 2500) & table[marker].notna()
    table[marker] = table[marker] * np.where(changed, ratio, 1)
    found = finding(imported(tmp_path, table, markers=[marker], **PBC), "unstated_unit")
    assert found.level == "stop"
    assert changed.iloc[found.indexes].sum() > 0.9 * max(changed.sum(), len(found.indexes))


def test_a_second_unit_at_one_site_takes_a_factor(tmp_path):
    table = CLEAN.assign(hb=CLEAN["hb"] * np.where(CLEAN["centre"] == "Köln", 4, 1))
    assert stops(imported(tmp_path, table)) == ["unstated_unit:hb"]
    assert imported(tmp_path, table, rules={"unstated_unit": "4"}).stopped
    assert_matches(imported(tmp_path, table, rules={"unstated_unit": "0.25"}).cohort, CLEAN)


def test_a_whole_later_file_in_another_unit(tmp_path):
    mapping = saved_again(imported(tmp_path, CLEAN))
    later = imported(tmp_path, CLEAN.assign(hb=CLEAN["hb"] * 0.62), None, mapping)
    assert stops(later) == ["unstated_unit:hb"]


def test_an_empty_unit_stops_only_if_its_values_differ(tmp_path):
    table = edited(lab_extract(CLEAN), (slice(0, 15), "unit", ""))
    assert_matches(imported(tmp_path, table, **LAB).cohort, CLEAN)
    table.loc[:15, "value"] *= 0.625
    assert stops(imported(tmp_path, table, **LAB)) == ["other_unit:hb"]
    assert_matches(imported(tmp_path, table, rules={"other_unit": "1.6"}, **LAB).cohort, CLEAN)


def test_ordinary_markers_are_rarely_doubted(tmp_path):
    random, doubted = np.random.default_rng(3), 0
    for _ in range(60):
        between, size = random.choice([0.05, 0.2, 0.6, 1.2]), random.choice([4, 80, 400])
        noise = random.standard_t(8, len(CLEAN)) * random.choice([0.3, 1])
        logs = between * (random.normal(size=80).repeat(4) + noise)
        doubted += imported(tmp_path, CLEAN.assign(hb=(size * np.exp(logs)).round(2))).stopped
    assert doubted <= 1


@pytest.mark.parametrize(
    "values", [[-3, -2, -1, 0, 1, 2, 3, 4], [-1, 0, 1], [0, 1], [0, 1, 2, 3, 5]]
)
def test_scores_are_not_codes(tmp_path, values):
    assert not imported(tmp_path, CLEAN.assign(hb=np.resize(values, len(CLEAN)))).stopped


def test_zeros_on_the_log_scale_take_a_floor_that_later_files_keep(tmp_path):
    table = edited(CLEAN, (5, "hb", 0), (6, "hb", 7))
    first = imported(tmp_path, table, log_markers=["hb"], rules={"not_positive": "floor"})
    assert first.cohort.markers["hb"][5] == 3.5
    later = imported(tmp_path, table[4:6], None, saved_again(first), True)
    assert later.cohort.markers["hb"][1] == 3.5
    typed = imported(tmp_path, table, log_markers=["hb"], rules={"not_positive": "0.05"})
    assert typed.cohort.markers["hb"][5] == 0.05


@pytest.mark.parametrize("marked", [True, False])
def test_rows_carried_forward(tmp_path, marked):
    copies = CLEAN.assign(day=CLEAN["day"] + 10, DTYPE="LOCF")
    table = pd.concat([CLEAN, copies]).drop(columns=[] if marked else ["DTYPE"])
    [key] = stops(imported(tmp_path, table))
    by_chance = (CLEAN.groupby("id")["hb"].diff() == 0) & (not marked)
    assert_matches(imported(tmp_path, table, rules={key: "drop"}).cohort, CLEAN[~by_chance])


class TestRules:
    def test_each_column_has_its_own(self, tmp_path):
        table = edited(CLEAN, (5, "hb", "<8"), (slice(0, 3), "age", ">89"))
        assert stops(imported(tmp_path, table, rules={"text:HB": "blank"})) == ["text:age"]
        cohort = imported(tmp_path, table, rules={"text:hb": "blank", "text": "limit"}).cohort
        assert_matches(cohort, edited(CLEAN, (slice(0, 3), "age", 89)).drop(5))

    @pytest.mark.parametrize("first_unit", ["g/L", "g/dL"])
    def test_a_new_unit_is_not_covered(self, tmp_path, first_unit):
        table = edited(lab_extract(CLEAN), (5, "unit", first_unit))
        mapping = saved_again(imported(tmp_path, table, rules={"other_unit": "keep"}, **LAB))
        assert not imported(tmp_path, table, None, mapping).stopped
        table = edited(table, (9, "unit", "mmol/L"))
        with pytest.raises(InputError, match="chosen before 'mmol/L' appeared"):
            _ = imported(tmp_path, table, None, mapping).cohort
        assert not imported(
            tmp_path, table, None, mapping.with_rules({"other_unit": "blank"})
        ).stopped

    def test_far_more_rows_are_not_covered(self, tmp_path):
        first = imported(tmp_path, edited(CLEAN, (5, "hb", "clotted")), rules={"text": "blank"})
        for last, stopped in ((7, False), (60, True)):
            table = edited(CLEAN, (slice(5, last), "hb", "see note"))
            assert imported(tmp_path, table, None, saved_again(first)).stopped == stopped

    def test_a_model_carries_none_for_columns_that_it_does_not_use(self):
        mapping = MAPPING.with_rules({"text:age": "blank", "text:hb": "half"})
        assert mapping.only(["hb"]).rules == {"text:hb": "half"}


def test_a_renamed_test_is_offered_and_remembered(tmp_path):
    other = lab_extract(CLEAN).assign(test="Urea")
    table = lab_extract(CLEAN).assign(test=np.where(CLEAN["day"] > 100, "HGB", "Hb"))
    table = pd.concat([table, other])
    assert finding(imported(tmp_path, table, **LAB), "renamed").offered == ["HGB"]
    joined = imported(tmp_path, table, rules={"renamed:hb": "HGB"}, **LAB)
    assert_matches(joined.cohort, CLEAN)
    later = lab_extract(CLEAN).assign(test="HGB")
    assert_matches(imported(tmp_path, later, None, saved_again(joined)).cohort, CLEAN)


def test_patients_who_never_had_one_marker_are_counted(tmp_path):
    table = CLEAN.assign(alb=(CLEAN["hb"] * 3).where(CLEAN.index >= 40))
    result = imported(tmp_path, table, markers=["hb", "alb"])
    assert result.findings[0].summary == "'alb' was never measured in 10 patients, with 5 events."
    assert len(result.cohort) == 80


def test_each_real_patient_can_be_read_alone(tmp_path):
    table, markers = pbcseq_frame(), ["bili", "albumin", "ast", "platelet", "protime", "alk.phos"]
    mapping = saved_again(imported(tmp_path, table, markers=markers, **PBC))
    for row in {pick(table[name]) for name in markers for pick in (np.nanargmin, np.nanargmax)}:
        alone = table[table["id"] == table["id"].iloc[row]]
        assert not imported(tmp_path, alone, None, mapping, True).stopped


@pytest.mark.parametrize(("code", "patients"), [(300, 1), (130, 2), (888, 30), (0, 30)])
def test_a_code_for_the_age_of_one_patient_or_of_many(tmp_path, code, patients):
    result = imported(tmp_path, edited(CLEAN, (slice(0, 4 * patients - 1), "age", code)))
    assert (len(stops(result)), len(result.findings[0].rows)) == (1, 4 * patients)


def test_ages_in_months_are_not_codes(tmp_path):
    assert not imported(tmp_path, CLEAN.assign(age=CLEAN["age"] * 3)).stopped


def test_a_few_patients_with_many_values_in_a_far_unit(tmp_path):
    table = CLEAN.assign(hb=CLEAN["hb"].round(1))
    table.loc[:15, "hb"] = CLEAN["hb"][:16] / 18
    assert imported(tmp_path, table).findings[0].rows.tolist() == list(range(2, 18))


def test_a_variable_marker_changes_its_unit_on_one_day(tmp_path):
    random = np.random.default_rng(2)
    crp = np.exp(random.normal(2, 1.2, 80).repeat(4) + random.normal(0, 0.4, 320)).round(2)
    table = with_dates(CLEAN).assign(hb=crp)
    assert not imported(tmp_path, table, mapping=DATED).stopped
    later = table["sampled"] > "2020-10-01"
    result = imported(tmp_path, table.assign(hb=crp * np.where(later, 6, 1)), mapping=DATED)
    found = table.index.isin(finding(result, "unstated_unit").indexes)
    assert (found != later).sum() <= 2


@pytest.mark.parametrize("decimals", [0, 2])
def test_whole_patients_in_an_overlapping_unit_with_other_decimals(tmp_path, decimals):
    table = pbcseq_frame().reset_index(drop=True)
    changed = table["id"] % 10 == 0
    table["bili"] = table["bili"].mask(changed, (table["bili"] * 17.1).round(decimals))
    found = finding(imported(tmp_path, table, markers=["bili"], **PBC), "unstated_unit")
    assert changed[found.indexes].sum() > 0.85 * max(changed.sum(), len(found.indexes))


def test_a_tenth_of_the_patients_in_a_near_unit(tmp_path):
    random, table = np.random.default_rng(1), clean_table(300)
    hb = random.normal(11.5, 1.3, 300).repeat(4) + random.normal(0, 0.6, 1200)
    assert not imported(tmp_path, table.assign(hb=hb.round(1))).stopped
    hb[:120] *= 0.62
    found = finding(imported(tmp_path, table.assign(hb=hb.round(1))), "unstated_unit").indexes
    assert (found < 120).sum() > 0.8 * max(120, len(found))


def test_a_fit_repeats_the_warnings_on_absent_markers_and_coarse_times(tmp_path):
    table = CLEAN.assign(alb=(CLEAN["hb"][::-1].to_numpy() * 3), futime=CLEAN["futime"] // 500)
    table = table.assign(alb=table["alb"].where(table.index >= 40), futime=table["futime"] + 1)
    table["futime"] *= 500
    cohort = imported(tmp_path, table, markers=["hb", "alb"]).cohort
    notes = " ".join(fit(cohort, ModelSpec(["hb", "alb"])).notes)
    assert notes.count("other markers: 10. Events among them: 5.") == 1
    assert notes.count("The 40 events fall at very few distinct times: only 3.") == 1


@pytest.mark.parametrize("demo", DEMOS, ids=lambda demo: demo.name)
def test_no_demo_is_doubted(tmp_path, demo):
    assert stops(imported(tmp_path, demo.table(), mapping=demo.mapping)) == []


def test_scattered_results_in_a_near_unit(tmp_path):
    random, table = np.random.default_rng(1), clean_table(300)
    hb = random.normal(11.5, 1.4, 300).repeat(4) + random.normal(0, 0.6, 1200)
    hb[random.random(1200) < 0.3] *= 0.62
    assert stops(imported(tmp_path, table.assign(hb=hb.round(1)))) == ["unstated_unit:hb"]


@pytest.mark.parametrize("patients", [178, 200, 218])
def test_a_real_second_mode_that_patients_reach_by_degrees(tmp_path, patients):
    table = pbcseq_frame().query(f"id <= {patients}")
    assert stops(imported(tmp_path, table, markers=["bili"], **PBC)) == []
