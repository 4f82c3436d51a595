"""What is wrong with a file is counted, placed by row, and settled only by a rule."""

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
    saved,
    two_tables,
    with_dates,
)
from support.public_data import pbcseq_frame

from coxian_app.importing import Mapping, check
from coxian_app.importing.problems import problem_rows
from coxian_core.errors import InputError

CLEAN = clean_table()
SECOND = slice(4, 7)  # the rows of patient 002, who is censored
WITHOUT_ROW, WITHOUT_PATIENT = CLEAN.drop(5), CLEAN.drop(range(4, 8))
TENFOLD = CLEAN["hb"][5] * 10


@pytest.mark.parametrize(
    ("cell", "kind", "rule", "choice", "expected"),
    [
        ((5, "day", -3), "negative_time", "bad_time", "drop", WITHOUT_ROW),
        ((5, "day", "soon"), "unreadable_time", "bad_time", "drop", WITHOUT_ROW),
        ((SECOND, "futime", -3), "negative_time", "bad_time", "drop", WITHOUT_PATIENT),
        ((4, "futime", 150), "conflict", "conflict", "drop", WITHOUT_PATIENT),
        ((4, "futime", 150), "conflict", "conflict", "latest", CLEAN),
        ((4, "status", 1), "conflict", "conflict", "latest", CLEAN),
        ((SECOND, "status", ""), "no_status", "no_status", "censor", CLEAN),
        ((SECOND, "status", ""), "no_status", "no_status", "drop", WITHOUT_PATIENT),
        ((5, "hb", "<8"), "text", "text", "blank", WITHOUT_ROW),
        ((5, "hb", "<8"), "text", "text", "limit", edited(CLEAN, (5, "hb", 8))),
        ((5, "hb", "< 8"), "text", "text", "half", edited(CLEAN, (5, "hb", 4))),
        ((5, "hb", ">20"), "text", "text", "half", edited(CLEAN, (5, "hb", 20))),
        ((5, "hb", "clotted"), "text", "text", "limit", WITHOUT_ROW),
        ((5, "hb", 9999999), "placeholder", "placeholder", "blank", WITHOUT_ROW),
        ((5, "hb", -9), "placeholder", "placeholder", "blank", WITHOUT_ROW),
        ((5, "age", 999), "placeholder", "placeholder", "blank", CLEAN),
        ((5, "hb", TENFOLD), "tenfold", "tenfold", "convert", CLEAN),
        ((5, "hb", TENFOLD), "tenfold", "tenfold", "blank", WITHOUT_ROW),
        ((5, "hb", TENFOLD), "tenfold", "tenfold", "keep", edited(CLEAN, (5, "hb", TENFOLD))),
    ],
)
def test_stops_until_a_rule_is_chosen(tmp_path, cell, kind, rule, choice, expected):
    table = edited(CLEAN, cell)
    result = imported(tmp_path, table)
    assert finding(result, kind).rows.tolist() == ([7] if cell[0] == 5 else [6, 7, 8, 9])
    place = rf"results.csv, row [67], column '{cell[1]}'.*patient 002.*--on-\S+ {choice}"
    with pytest.raises(InputError, match=place):
        _ = result.cohort
    settled = imported(tmp_path, table, rules={rule: choice})
    assert_matches(settled.cohort, expected)
    assert settled.mapping.rules == {rule: choice}


def test_results_after_follow_up_go_and_those_on_the_day_stay(tmp_path):
    table = edited(CLEAN, (3, "day", CLEAN["futime"][3]), (7, "day", CLEAN["futime"][7] + 1))
    result = imported(tmp_path, table)
    assert finding(result, "late_result").rows.tolist() == [9]
    assert_matches(result.cohort, table.drop(7))


def test_follow_up_in_the_wrong_unit_stops(tmp_path):
    with pytest.raises(InputError, match="same unit"):
        _ = imported(tmp_path, CLEAN.assign(futime=CLEAN["futime"] / 365.25)).cohort


def test_duplicates(tmp_path):
    once = imported(tmp_path, pd.concat([CLEAN, CLEAN[:1]]))
    assert finding(once, "duplicate").rows.tolist() == [322]
    assert len(once.cohort.times) == 321
    overlapping = pd.concat([CLEAN, CLEAN[:100]])
    assert imported(tmp_path, overlapping).stopped
    assert_matches(imported(tmp_path, overlapping, rules={"duplicate": "drop"}).cohort, CLEAN)


def test_results_that_agree_by_chance_at_a_rounded_time_are_kept(tmp_path):
    result = imported(tmp_path, CLEAN.assign(day=CLEAN["day"] // 70, hb=CLEAN["hb"].round()))
    assert len(finding(result, "duplicate").rows) > 0.02 * len(CLEAN)
    assert len(result.cohort.times) == len(CLEAN)


def test_different_results_at_one_time(tmp_path):
    table = pd.concat([edited(CLEAN, (0, "hb", 10)), CLEAN[:1].assign(hb=13)])
    assert finding(imported(tmp_path, table), "same_time").rows.tolist() == [2, 322]
    averaged = imported(tmp_path, table, rules={"same_time": "mean"})
    assert_matches(averaged.cohort, edited(CLEAN, (0, "hb", 11.5)))


def test_zero_follow_up(tmp_path):
    table = edited(CLEAN, (0, "futime", 0)).drop([1, 2, 3])
    assert finding(imported(tmp_path, table), "zero_follow_up").rows.tolist() == [2]
    dropped = imported(tmp_path, table, rules={"zero_follow_up": "drop"})
    assert_matches(dropped.cohort, CLEAN[4:])


def test_the_flow_accounts_for_every_row_patient_and_event(tmp_path):
    results, patients = two_tables(CLEAN)
    results = edited(results, (slice(8, 11), "hb", "NA"), (20, "id", ""), (21, "day", ""))
    result = imported(tmp_path, results[4:], patients[patients["id"] != "002"])
    assert [(s.label, s.rows, s.patients, s.events) for s in result.flow] == [
        ("Read", 316, 80, 40),
        ("No patient id", 1, 0, 0),
        ("Not in the patients table", 4, 1, 0),
        ("No value", 4, 0, 0),
        ("No time", 1, 0, 0),
        ("Only in the patients table", 0, 1, 1),
        ("No usable result", 0, 1, 1),
        ("Analysed", 306, 77, 38),
    ]
    rows = problem_rows(result.findings)
    lonely = rows[
        rows["problem"].str.contains("Only in the patients table: 1 patient, with 1 event")
    ]
    assert lonely[["file", "row", "patient"]].to_numpy().tolist() == [["patients.csv", 2, "001"]]


def test_ids_padded_in_one_table_only(tmp_path):
    results, patients = two_tables(CLEAN)
    patients = patients.replace({"id": {"007": "7"}})
    assert finding(imported(tmp_path, results, patients), "padded_id").level == "stop"
    matched = imported(tmp_path, results, patients, rules={"padded_id": "match"})
    assert_matches(matched.cohort, CLEAN)
    separate = imported(tmp_path, results, patients, rules={"padded_id": "separate"})
    assert_matches(separate.cohort, CLEAN[CLEAN["id"] != "007"])


def test_rows_are_numbered_as_in_the_file(tmp_path):
    header, *lines = edited(CLEAN, (200, "hb", "<1")).to_csv(index=False).splitlines()
    lines = ["Title", "", header, *lines[:150], "", "  ", "080,1", *lines[150:]]
    (tmp_path / "file.csv").write_text("\n".join(lines), "utf-8")
    result = check(tmp_path / "file.csv", MAPPING)
    assert "<1" in lines[finding(result, "text").rows[0] - 1]
    assert lines[finding(result, "short_row").rows[0] - 1] == "080,1"
    edited(CLEAN, (5, "hb", "<1")).to_excel(tmp_path / "file.xlsx", index=False, startrow=3)
    assert finding(check(tmp_path / "file.xlsx", MAPPING), "text").rows.tolist() == [10]


def test_a_change_of_unit_in_a_third_of_the_rows(tmp_path):
    table = CLEAN.assign(hb=CLEAN["hb"] * np.where(CLEAN.index % 3, 1, 10))
    assert len(finding(imported(tmp_path, table), "tenfold").rows) == 107
    assert_matches(imported(tmp_path, table, rules={"tenfold": "convert"}).cohort, CLEAN)


@pytest.mark.parametrize(
    ("values", "stops"),
    [
        ([9, 6, 4, 1.2], False),
        ([11, 14, 25, 70], False),
        ([11, 11, 2.3, 11], False),
        ([11, 11, 1.8, 11], False),
        ([11, 11, 1.2, 11], True),
        ([11, 11, 70, 11], True),
        ([1.1, 1.2, 1.1, 1.0], True),
    ],
)
def test_a_real_extreme_is_kept_and_a_change_of_unit_stops(tmp_path, values, stops):
    table = edited(CLEAN, (SECOND, "hb", values))
    result = imported(tmp_path, table, usual={"hb": 11.0})
    assert result.stopped == stops
    assert finding(result, "tenfold" if stops else "far_value").example.endswith("(patient 002).")
    if not stops:
        assert_matches(result.cohort, table)


@pytest.mark.parametrize("labels", [["<50", "50-65", ">65"], ["2", "3a", "3b"], ["0", "1", "2+"]])
def test_bands_are_categories(tmp_path, labels):
    bands = dict(zip(CLEAN["centre"].unique(), labels, strict=True))
    table = CLEAN.assign(centre=CLEAN["centre"].map(bands))
    assert_matches(imported(tmp_path, table).cohort, table)


def test_a_covariate_first_given_late_is_pointed_out(tmp_path):
    result = imported(tmp_path, edited(CLEAN, (slice(4, 6), "age", ""), (9, "age", "")))
    assert finding(result, "late_covariate").rows.tolist() == [9]


def test_two_tables_may_each_have_a_column_called_time(tmp_path):
    results, patients = two_tables(CLEAN)
    results = results.rename(columns={"day": "time"})
    patients, named = patients.rename(columns={"futime": "time"}), {"time": "time"}
    assert_matches(imported(tmp_path, results, patients, **named, follow_up="time").cohort, CLEAN)
    with pytest.raises(InputError, match="'day' is both the time of the result and the end"):
        imported(tmp_path, CLEAN, follow_up="Day")


def test_true_and_false_are_one_and_zero(tmp_path):
    assert_matches(imported(tmp_path, CLEAN.assign(status=CLEAN["status"] == 1)).cohort, CLEAN)


def test_ids_cannot_reach_a_model_as_a_covariate(tmp_path):
    with pytest.raises(InputError, match="'ID' is the id"):
        imported(tmp_path, CLEAN, covariates=["ID"])


def test_jumps_and_extremes_in_a_variable_marker_are_pointed_out(tmp_path):
    wide = CLEAN["hb"] * 1.1 ** CLEAN["id"].astype(int)
    table = edited(CLEAN.assign(hb=wide), (3, "hb", wide[3] * 10), (7, "hb", 12345678))
    result = imported(tmp_path, table)
    assert finding(result, "tenfold_step").rows.tolist() == [5]
    assert finding(result, "extreme").rows.tolist() == [9]


def test_a_second_unit_in_a_lab_extract(tmp_path):
    table = edited(CLEAN.assign(test="Hb", unit="g/dL"), (5, "unit", "mmol/L"))
    table = table.rename(columns={"hb": "value"})
    extract = {"test": "test", "value": "value", "unit": "unit"}
    assert finding(imported(tmp_path, table, **extract), "other_unit").level == "stop"
    blanked = imported(tmp_path, table, rules={"other_unit": "blank"}, **extract)
    assert_matches(blanked.cohort, WITHOUT_ROW)


def test_placeholder_dates_are_not_deaths(tmp_path):
    table = with_dates(CLEAN)
    table["died_on"] = table["last_contact"].where(table["status"] == 1, "9999-12-31")
    changes = {"mapping": DATED, "status": None, "event_time": "died_on"}
    assert imported(tmp_path, table, **changes).stopped
    blanked = imported(tmp_path, table, rules={"placeholder": "blank"}, **changes)
    assert_matches(blanked.cohort, CLEAN)


def test_covariates_that_cannot_be_used_are_named(tmp_path):
    table = CLEAN.assign(ward="A", born=2020 - CLEAN["age"], german=CLEAN["centre"] == "Köln")
    result = imported(tmp_path, table, covariates=["age", "centre", "ward", "born", "german"])
    assert [each.summary for each in result.findings] == [
        "Covariate 'ward' is constant or empty, so it can explain nothing.",
        "Covariate 'born' can be worked out from 'age'.",
        "Covariate 'german' can be worked out from 'centre'.",
    ]


def test_missing_covariates_are_counted_and_kept(tmp_path):
    result = imported(tmp_path, edited(CLEAN, (SECOND, "age", "NA"), (8, "age", "")))
    assert finding(result, "missing").summary == "'age' is missing for 1 patient."
    assert np.isnan(result.cohort.patient_covariates["age"]).tolist()[:3] == [False, True, False]


def test_too_few_visits_or_events(tmp_path):
    assert "intercept alone" in finding(imported(tmp_path, CLEAN[::4]), "few_visits").advice
    assert "5 events" in finding(imported(tmp_path, CLEAN[:40]), "few_events").summary
    with pytest.raises(InputError, match=r"no events.*'1' never occurs.*'0' \(80 patients\)"):
        imported(tmp_path, CLEAN.assign(status=0))
    with pytest.raises(InputError, match="no events: column 'status'"):
        _ = imported(tmp_path, CLEAN.assign(status=0), censored_values=["0"]).cohort


def test_a_status_that_was_never_confirmed_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Status '3' has no meaning yet.*row 6"):
        imported(tmp_path, edited(CLEAN, (SECOND, "status", 3)), censored_values=["0"])


def test_a_missing_column_is_named_with_the_nearest(tmp_path):
    with pytest.raises(
        InputError, match=r"no column 'futim' in results.csv. Did you mean 'futime'"
    ):
        imported(tmp_path, CLEAN, follow_up="futim")


def test_a_marker_on_the_log_scale_must_be_positive(tmp_path):
    result = imported(tmp_path, edited(CLEAN, (5, "hb", 0)), log_markers=["hb"])
    assert finding(result, "not_positive").level == "stop"


def test_real_data_raises_no_false_alarm(tmp_path):
    markers = ["bili", "albumin", "alk.phos", "ast", "platelet", "protime", "chol"]
    result = imported(
        tmp_path,
        pbcseq_frame(),
        markers=markers,
        covariates=["age", "sex"],
        event_values=["2"],
        transplant_values=["1"],
    )
    assert {each.kind for each in result.findings} == {"missing"}
    cohort = result.cohort
    assert (len(cohort), len(cohort.times), cohort.event.sum()) == (312, 1945, 140)


class TestScoring:
    @pytest.fixture
    def mapping(self, tmp_path):
        """As a model's file carries it."""
        text = json.dumps(imported(tmp_path, CLEAN).mapping.to_dict())
        assert not any(f'"{patient}"' in text for patient in CLEAN["id"])
        return Mapping.from_dict(json.loads(text))

    def test_a_model_says_nothing_of_columns_that_it_does_not_use(self, mapping):
        assert "Köln" in str(mapping.to_dict())
        assert "centre" not in str(mapping.only(["hb", "age"]).to_dict())

    def test_one_patient_with_no_outcome_columns(self, tmp_path, mapping):
        table = CLEAN[:4].drop(columns=["futime", "status"]).assign(centre="LIÈGE")
        cohort = imported(tmp_path, table, None, mapping, scoring=True).cohort
        assert np.isnan(cohort.follow_up).tolist() == [True]
        assert cohort.markers["hb"].tolist() == CLEAN["hb"][:4].tolist()
        assert list(cohort.patient_covariates["centre"]) == ["Liège"]

    def test_later_rows_do_not_change_earlier_ones(self, tmp_path, mapping):
        later = CLEAN[3::4].assign(day=190, age=CLEAN["age"] + 1, centre="1")
        cohort = imported(tmp_path, pd.concat([later, CLEAN]), None, mapping, True).cohort
        assert_matches(cohort.up_to(189), CLEAN)

    def test_rows_after_the_forecast_give_only_their_outcomes(self, tmp_path, mapping):
        changes = (slice(0, 2), "age", ""), (slice(0, 2), "status", ""), (3, "hb", "clotted")
        path = saved(tmp_path, edited(CLEAN, *changes, (7, "hb", TENFOLD), (11, "hb", 9999)))
        result = check(path, mapping, scoring=True, until=100)
        assert [each.kind for each in result.findings] == ["missing"]
        assert np.isnan(result.cohort.patient_covariates["age"][0])
        assert result.cohort.event[0]
        assert check(path, mapping, scoring=True, until=140).stopped

    def test_a_later_change_of_unit_does_not_condemn_an_earlier_extreme(self, tmp_path, mapping):
        table = edited(CLEAN, (4, "hb", 2.5), (5, "hb", 5.0), (7, "hb", TENFOLD))
        result = check(saved(tmp_path, table), mapping, scoring=True, until=100)
        assert not result.stopped
        assert finding(result, "far_value").rows.tolist() == [6]

    def test_the_result_time_is_not_taken_for_an_absent_follow_up(self, tmp_path, mapping):
        table = CLEAN.drop(columns=["futime", "status"])
        cohort = imported(tmp_path, table, None, mapping, True, follow_up="Day").cohort
        assert np.isnan(cohort.follow_up).all()

    def test_a_status_in_a_new_coding_is_refused(self, tmp_path, mapping):
        table = CLEAN.assign(status=np.where(CLEAN["status"], "dead", "alive"))
        with pytest.raises(InputError, match=r"'dead' has no meaning.*--event"):
            imported(tmp_path, table, None, mapping, True)
        assert not imported(tmp_path, table[4:8], None, mapping, True).cohort.event.any()

    def test_a_result_after_last_contact_stays_but_not_one_after_death(self, tmp_path, mapping):
        table = edited(CLEAN, (3, "day", 2000), (7, "day", 2000))
        assert_matches(imported(tmp_path, table, None, mapping, True).cohort, table.drop(3))

    def test_a_whole_file_in_a_new_unit_is_caught(self, tmp_path, mapping):
        table = CLEAN[:4].assign(hb=CLEAN["hb"] * 10)
        assert finding(imported(tmp_path, table, None, mapping, True), "tenfold").level == "stop"

    def test_a_time_in_a_new_unit_stops(self, tmp_path):
        table = CLEAN.rename(columns={"day": "time (weeks)"})
        assert finding(imported(tmp_path, table, time="time (days)"), "time_unit").level == "stop"

    def test_a_header_in_a_new_unit_is_refused(self, tmp_path):
        table = CLEAN.rename(columns={"hb": "Hb (mmol/L)"})
        with pytest.raises(InputError, match="is in mmol/L, but 'hb' is expected in g/dL"):
            imported(tmp_path, table, scoring=True, marker_units={"hb": "g/dL"})


def test_a_cohort_without_the_mappings_transplants_is_read(tmp_path):
    result = imported(tmp_path, CLEAN, transplant_values=["2"])
    assert finding(result, "no_transplant").level == "warning"
    assert_matches(result.cohort, CLEAN)


def test_points_among_counts_may_mark_thousands(tmp_path):
    counts = CLEAN.assign(hb=(CLEAN["hb"] * 100).round(), age=CLEAN["age"].round()).convert_dtypes()
    table = counts.assign(hb=[f"{count:,}".replace(",", ".") for count in counts["hb"]])
    assert finding(imported(tmp_path, table), "thousands").level == "stop"
    assert_matches(imported(tmp_path, table, rules={"decimal": "comma"}).cohort, counts)
