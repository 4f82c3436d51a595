"""Who is at risk, from when, and until what."""

import numpy as np
import pandas as pd
import pytest
from support.files import (
    DATED,
    assert_matches,
    clean_table,
    edited,
    finding,
    imported,
    two_tables,
    with_dates,
)

from coxian_app.importing import check
from coxian_core import ModelSpec
from coxian_core.data.eligibility import eligible
from coxian_core.errors import InputError

CLEAN = clean_table()
ALIVE = CLEAN["status"] == 0
LAST_RESULT = CLEAN.groupby("id")["day"].transform("max")
BY_DATE = {"mapping": DATED, "status": None, "event_values": [], "event_time": "died_on"}


def with_deaths(table=CLEAN):
    table = with_dates(table)
    return table.assign(died_on=table["last_contact"].where(table["status"] == 1))


def test_survivors_with_no_end(tmp_path):
    table = CLEAN.assign(futime=CLEAN["futime"].mask(ALIVE))
    with pytest.raises(InputError, match=r"40 patients with no event.*last-result.*closing date"):
        _ = imported(tmp_path, table).cohort
    for choice, end in (("last-result", LAST_RESULT), ("1500", 1500)):
        cohort = imported(tmp_path, table, rules={"no_end": choice}).cohort
        assert_matches(cohort, CLEAN.assign(futime=CLEAN["futime"].mask(ALIVE, end)))
    assert imported(tmp_path, table, rules={"no_end": "drop"}).cohort.left_out == (
        "Left out at import, no follow-up time: 160 rows, 40 patients.",
    )


def test_a_closing_date_must_come_after_everything_in_the_file(tmp_path):
    table, only_deaths = with_deaths(), BY_DATE | {"follow_up": None}
    cohort = imported(tmp_path, table, rules={"no_end": "2025-12-31"}, **only_deaths).cohort
    end = (pd.Timestamp("2025-12-31") - pd.to_datetime(table["start"])).dt.days
    assert_matches(cohort, CLEAN.assign(futime=CLEAN["futime"].mask(ALIVE, end)))
    for date, why in (("2022-01-01", "go on after"), ("2095-01-01", "in the future")):
        result = imported(tmp_path, table, rules={"no_end": date}, **only_deaths)
        assert why in result.findings[0].advice
        assert result.stopped


def test_a_death_with_no_date(tmp_path):
    table, named = edited(with_deaths(), (slice(0, 3), "died_on", "")), {"event_time": "died_on"}
    assert finding(imported(tmp_path, table, None, DATED, **named), "undated_event").level == "stop"
    rules = {"undated_event": "last-seen"}
    assert_matches(imported(tmp_path, table, None, DATED, rules=rules, **named).cohort, CLEAN)


def test_a_death_before_a_later_contact(tmp_path):
    table = edited(with_deaths(), (slice(0, 3), "last_contact", "2025-01-01"))
    assert finding(imported(tmp_path, table, **BY_DATE), "seen_after_death").level == "stop"
    trusted = imported(tmp_path, table, rules={"seen_after_death": "death"}, **BY_DATE)
    assert_matches(trusted.cohort, CLEAN)
    alive = imported(tmp_path, table, rules={"seen_after_death": "alive"}, **BY_DATE).cohort
    assert (alive.event[0], alive.follow_up[0]) == (False, 2179)
    assert imported(tmp_path, table, event_name="endpoint", **BY_DATE).stopped
    failed = BY_DATE | {"event_time": "failed_on", "event_name": "graft failure"}
    table = table.rename(columns={"died_on": "failed_on"})
    assert_matches(imported(tmp_path, table, **failed).cohort, CLEAN)


def test_a_death_before_months_of_results(tmp_path):
    result = imported(tmp_path, edited(CLEAN, (slice(0, 3), "futime", 10)))
    assert finding(result, "seen_after_death").level == "stop"


def test_a_death_in_the_future(tmp_path):
    table = edited(with_deaths(), (slice(4, 7), "died_on", "2092-11-03"))
    assert finding(imported(tmp_path, table, **BY_DATE), "future_date").level == "stop"
    assert_matches(
        imported(tmp_path, table, rules={"future_date": "blank"}, **BY_DATE).cohort, CLEAN
    )


@pytest.mark.parametrize("date", ["1902-02-02", "1970-01-01", "2000-01-01", "1899-12-30"])
def test_a_stand_in_date_is_not_time_zero(tmp_path, date):
    table, first = edited(with_dates(CLEAN), (5, "sampled", date)), {"start": "first-result"}
    assert finding(imported(tmp_path, table, None, DATED, **first), "placeholder").rows == [7]
    cohort = imported(tmp_path, table, None, DATED, rules={"placeholder": "blank"}, **first).cohort
    assert cohort.times[4:7].tolist() == [0, 75, 140]


def test_starts_before_1970_and_a_dash_for_no_date(tmp_path):
    table = with_deaths()
    for name in ("start", "sampled", "last_contact", "died_on"):
        earlier = pd.to_datetime(table[name]) - pd.Timedelta(days=21_000)
        table[name] = earlier.dt.strftime("%Y-%m-%d").fillna("-")
    result = imported(tmp_path, table, **BY_DATE)
    assert result.findings == []
    assert_matches(result.cohort, CLEAN)


def test_days_and_months_half_swapped_by_a_spreadsheet(tmp_path):
    def as_opened(date):
        if date.day > 12:
            return date.strftime("%d/%m/%Y")
        return date.replace(month=date.day, day=date.month).to_pydatetime()

    table = with_dates(CLEAN, None)
    for name in ("start", "sampled", "last_contact"):
        table[name] = table[name].map(as_opened)
    table.to_excel(tmp_path / "book.xlsx", index=False)
    assert {each.kind for each in check(tmp_path / "book.xlsx", DATED).findings} == {
        "swapped_dates"
    }
    repaired = check(tmp_path / "book.xlsx", DATED.with_rules({"swapped_dates": "swap"}))
    assert_matches(repaired.cohort, CLEAN)


@pytest.mark.parametrize("year", [2022, 2152])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y-%m-%dT%H:%M%z"])
def test_times_of_day(tmp_path, year, spelling):
    """The clean table's days are read as quarter hours, across a change of the clocks."""
    start = pd.Timestamp(f"{year}-03-10 11:49", tz="Europe/London" if "%z" in spelling else None)
    start += pd.to_timedelta(CLEAN["id"].astype(int) * 7, "h")
    offsets = {"start": 0 * CLEAN["day"], "sampled": CLEAN["day"], "last_contact": CLEAN["futime"]}
    table = CLEAN.assign(
        **{
            name: (start + pd.to_timedelta(15 * offset, "min")).dt.strftime(spelling)
            for name, offset in offsets.items()
        }
    )
    cohort = imported(tmp_path, table, mapping=DATED).cohort
    assert_matches(cohort, CLEAN.assign(day=CLEAN["day"] / 96, futime=CLEAN["futime"] / 96))


def test_a_result_on_the_morning_of_a_death_with_no_hour(tmp_path):
    table = with_dates(edited(CLEAN, (3, "day", CLEAN["futime"][3])).infer_objects())
    table["sampled"] += " 09:30"
    days = imported(tmp_path, table, mapping=DATED).cohort
    assert days.times[[0, 3]].tolist() == [0, days.follow_up[0]]
    hours = imported(tmp_path, table, mapping=DATED, rules={"time_of_day": "use"}).cohort
    assert hours.times[[0, 3]] == pytest.approx(days.times[[0, 3]] + 9.5 / 24)


def test_results_before_time_zero(tmp_path):
    table = edited(CLEAN, (slice(0, None, 4), "day", -3))
    assert imported(tmp_path, table).stopped
    assert_matches(imported(tmp_path, table, rules={"early_result": "keep"}).cohort, table)
    at_zero = imported(tmp_path, table, rules={"early_result": "zero"}).cohort
    assert_matches(at_zero, edited(CLEAN, (slice(0, None, 4), "day", 0)))


def test_a_result_may_count_as_a_contact(tmp_path):
    table = CLEAN.assign(futime=CLEAN["futime"].mask(ALIVE, 100))
    assert finding(imported(tmp_path, table), "late_result").level == "stop"
    cohort = imported(tmp_path, table, rules={"late_result": "contact"}).cohort
    assert_matches(cohort, CLEAN.assign(futime=CLEAN["futime"].mask(ALIVE, LAST_RESULT)))


def test_an_event_at_time_zero_is_counted_once(tmp_path):
    table = edited(CLEAN, (0, "futime", 0)).drop([1, 2, 3])
    result = imported(tmp_path, table)
    assert result.flow[-1].events == result.cohort.event.sum() == 39
    assert (
        imported(tmp_path, table, rules={"zero_follow_up": "half-day"}).cohort.follow_up[0] == 0.5
    )


def test_patients_are_not_left_out_unasked_if_that_changes_survival(tmp_path):
    results, patients = two_tables(CLEAN)
    assert not imported(tmp_path, results[40:], patients).stopped
    lacking = imported(tmp_path, results[ALIVE | (CLEAN.index > 120)], patients)
    assert finding(lacking, "only_in_patients").level == "stop"
    assert imported(tmp_path, results, patients[patients["status"] == 1]).stopped


@pytest.mark.parametrize("entry", [None, "day"])
def test_start_stop_intervals_keep_their_late_entry(tmp_path, entry):
    stop = CLEAN.groupby("id")["day"].shift(-1)
    table = CLEAN.assign(futime=stop.fillna(CLEAN["futime"]), status=CLEAN["status"] * stop.isna())
    result = imported(tmp_path, table, entry=entry)
    assert_matches(result.cohort, CLEAN)
    assert result.cohort.entry.tolist() == CLEAN["day"][::4].tolist()
    assert [each.patients for each in result.statuses] == [40, 40]
    twice = imported(tmp_path, edited(table, (1, "status", 1)), rules={"episodes": "first"})
    assert (twice.cohort.follow_up[0], twice.cohort.event[0]) == (75, True)


@pytest.mark.parametrize(
    ("choice", "times", "end", "event"),
    [
        ("first", [0, 30], 40, False),
        ("last", [5, 70], 746, True),
        ("join", [0, 30, 75, 140], 816, True),
    ],
)
def test_several_episodes(tmp_path, choice, times, end, event):
    table = with_dates(CLEAN)
    results, periods = table[["id", "sampled", "hb"]], table.drop(columns=["sampled", "hb"])[::4]
    first = periods[:1].assign(last_contact="2019-02-23", status=0)
    periods = pd.concat([edited(periods, (0, "start", "2019-03-25")), first])
    assert finding(imported(tmp_path, results, periods, DATED), "episodes").level == "stop"
    cohort = imported(tmp_path, results, periods, DATED, rules={"episodes": choice}).cohort
    assert cohort.times[cohort.patient == 0].tolist() == times
    assert (cohort.follow_up[0], cohort.event[0]) == (end, event)


def test_events_at_few_distinct_times(tmp_path):
    table = CLEAN.assign(futime=np.ceil(CLEAN["futime"] / 500) * 500)
    assert "only 3" in finding(imported(tmp_path, table), "few_times").summary


def test_rows_added_to_a_cohort_need_only_what_is_new(tmp_path):
    table = with_dates(CLEAN)
    stored = imported(tmp_path, table, mapping=DATED)
    table[["id", "sampled", "hb"]][3::4].to_csv(tmp_path / "lab.csv", index=False)
    added = check(tmp_path / "lab.csv", stored.mapping, adding_to=stored.cohort).cohort
    assert added.times.tolist() == CLEAN["day"][3::4].tolist()
    table[:1].assign(hb="", sampled="").to_csv(tmp_path / "death.csv", index=False)
    death = check(tmp_path / "death.csv", stored.mapping, adding_to=stored.cohort).cohort
    assert (death.counts.tolist(), death.event.tolist()) == ([0], [True])


@pytest.mark.parametrize("none", ["still alive", "-1"])
def test_words_or_a_code_where_survivors_have_no_date(tmp_path, none):
    table = with_deaths().fillna(none)
    assert imported(tmp_path, table, **BY_DATE).stopped
    assert_matches(imported(tmp_path, table, rules={"bad_time": "blank"}, **BY_DATE).cohort, CLEAN)


def test_a_patients_table_that_lists_only_the_dead(tmp_path):
    results, dead = two_tables(CLEAN)[0], two_tables(CLEAN[~ALIVE])[1]
    assert "censor" in finding(imported(tmp_path, results, dead), "only_in_results").choices
    assert imported(tmp_path, results, dead, rules={"unlisted": "censor"}).stopped
    cohort = imported(
        tmp_path, results, dead, rules={"unlisted": "censor", "no_end": "1500"}
    ).cohort
    assert (len(cohort), cohort.event.sum()) == (80, 40)
    assert (cohort.follow_up[~cohort.event] == 1500).all()
    assert len(imported(tmp_path, results, dead, rules={"incomplete": "drop"}).cohort) == 40


def test_a_year_is_not_taken_for_a_closing_time(tmp_path):
    table = edited(with_dates(CLEAN), (ALIVE, "last_contact", ""))
    result = imported(tmp_path, table, mapping=DATED, time_unit="months", rules={"no_end": "2026"})
    assert result.stopped
    assert "ends long before 2026 months" in finding(result, "no_follow_up_time").advice


def in_minutes():
    """The clean table as a short stay: each of its days is a minute."""
    start = pd.Timestamp("2021-03-13 05:00") + pd.to_timedelta(CLEAN["id"].astype(int) * 777, "min")
    times = {"start": 0, "sampled": CLEAN["day"], "last_contact": CLEAN["futime"]}
    return {name: start + pd.to_timedelta(each, "min") for name, each in times.items()}


IN_DAYS = CLEAN.assign(day=CLEAN["day"] / 1440, futime=CLEAN["futime"] / 1440)


@pytest.mark.parametrize(
    "spelling",
    ["%d/%m/%Y %H.%M", "%Y%m%d%H%M", "%Y%m%dT%H%M%S", "%d-%b-%y %I.%M.%S.000 %p", "%F %H%M"],
)
def test_other_spellings_of_the_hour(tmp_path, spelling):
    table = CLEAN.assign(**{n: each.dt.strftime(spelling) for n, each in in_minutes().items()})
    assert_matches(imported(tmp_path, table, mapping=DATED).cohort, IN_DAYS)


@pytest.mark.parametrize(
    ("date", "hour"), [("{} date", "{} time"), ("{}dt", "{}tm"), ("{}", "{}_time")]
)
def test_the_hour_in_a_column_of_its_own(tmp_path, date, hour):
    table = CLEAN.copy()
    for name, each in in_minutes().items():
        table[date.format(name)] = each.dt.strftime("%d/%m/%Y")
        table[hour.format(name)] = each.dt.strftime("%H:%M")
    roles = {role: date.format(getattr(DATED, role)) for role in ("time", "start", "follow_up")}
    assert_matches(imported(tmp_path, table, **roles).cohort, IN_DAYS)


@pytest.mark.parametrize("columns", [["sampled"], ["start", "sampled", "last_contact"]])
def test_half_swapped_dates_that_are_all_stored_as_dates(tmp_path, columns):
    table = with_dates(CLEAN, None)
    for name in columns:
        dates = table[name].dt
        table[name] = dates.strftime("%Y-%d-%m").where(dates.day <= 12, dates.strftime("%F"))
    assert imported(tmp_path, table, mapping=DATED).findings[0].kind == "swapped_dates"
    swapped = imported(tmp_path, table, mapping=DATED, rules={"swapped_dates": "swap"})
    assert_matches(swapped.cohort, CLEAN)


def test_dates_shifted_by_many_centuries(tmp_path):
    table = with_dates(CLEAN).replace(r"^20(\d\d-)", r"28\1", regex=True)
    assert_matches(imported(tmp_path, table, mapping=DATED).cohort, CLEAN)


def test_a_result_on_the_last_day_reaches_the_fit_however_the_end_was_rounded(tmp_path):
    table = clean_table()
    last = table.groupby("id")["day"].transform("max")
    cohort = imported(tmp_path, table.assign(futime=last * (1 - 3e-10))).cohort
    assert len(eligible(cohort, ModelSpec(["hb"]))[0].times) == len(table)
