"""A small simulated cohort as a clean table, and what importing it must give."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from coxian_app.importing import Mapping, check

MAPPING = Mapping(
    id="id",
    time="day",
    markers=["hb"],
    follow_up="futime",
    status="status",
    event_values=["1"],
    covariates=["age", "centre"],
    time_unit="days",
)
OUTCOMES = ["futime", "status", "age", "centre"]


def clean_table(size=80):
    """Four results each. Odd-numbered patients die. Row i of the frame is row i + 2 of its file."""
    random = np.random.default_rng(5)
    patient = np.repeat(np.arange(size), 4)
    return pd.DataFrame(
        {
            "id": [f"{number + 1:03}" for number in patient],
            "day": np.tile([0, 30, 75, 140], size) + patient % 7,
            "hb": random.normal(11, 1.2, len(patient)).round(2),
            "futime": random.integers(200, 1500, size)[patient],
            "status": (patient + 1) % 2,
            "age": random.uniform(30, 90, size).round(1)[patient],
            "centre": np.array(["Liège", "Köln", "Orléans"])[patient % 3],
        }
    )


def two_tables(table):
    return table.drop(columns=OUTCOMES), table[["id", *OUTCOMES]].drop_duplicates()


def with_dates(table, spelling="%Y-%m-%d"):
    """`day` and `futime` become the dates `sampled` and `last_contact`, beside `start`."""
    start = pd.Timestamp("2019-01-03") + pd.to_timedelta(table["id"].astype(int) * 11, "D")
    dates = {
        "start": start,
        "sampled": start + pd.to_timedelta(table["day"], "D"),
        "last_contact": start + pd.to_timedelta(table["futime"], "D"),
    }
    if spelling:
        dates = {name: values.dt.strftime(spelling) for name, values in dates.items()}
    return table.drop(columns=["day", "futime"]).assign(**dates)


DATED = replace(MAPPING, time="sampled", follow_up="last_contact", start="start")


def edited(table, *cells):
    """A copy with (position, column, value) cells changed."""
    table = table.astype(object)
    for position, column, value in cells:
        table.loc[position, column] = value
    return table


def saved(folder, table, name="results.csv", **options):
    table.to_csv(folder / name, index=False, **options)
    return folder / name


def imported(folder, table, patients=None, mapping=MAPPING, scoring=False, **changes):
    patients = None if patients is None else saved(folder, patients, "patients.csv")
    return check(saved(folder, table), replace(mapping, **changes), patients, scoring=scoring)


def finding(result, kind):
    [found] = [each for each in result.findings if each.kind == kind]
    return found


def assert_matches(cohort, table):
    """Every value of the cohort, against the clean table itself."""
    found = pd.DataFrame(
        {
            "id": cohort.ids[cohort.patient],
            "day": cohort.times,
            "hb": cohort.markers["hb"],
            "futime": cohort.follow_up[cohort.patient],
            "status": cohort.event[cohort.patient],
            **{name: values[cohort.patient] for name, values in cohort.patient_covariates.items()},
        }
    ).sort_values(["id", "day"])
    assert len(cohort) == table["id"].nunique()
    for name in ("id", "centre"):
        assert list(found[name]) == list(table[name])
    for name in ("day", "hb", "futime", "status", "age"):
        assert_allclose(found[name].astype(float), table[name].astype(float), rtol=1e-12)
