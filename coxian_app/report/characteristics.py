"""Who the patients were: their characteristics by outcome, and who was left out."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from coxian_app.formatting import MISSING, count, duration, interval, number, percent
from coxian_app.report.content import Block, Column, Section, Table, Text
from coxian_app.report.subject import Subject
from coxian_core.data import cohort as data
from coxian_core.data.eligibility import eligible
from coxian_core.data.empirical import kaplan_meier
from coxian_core.validation.subgroups import FEW_VALUES

MOST_LEVELS = 12  # of a category; the rarer ones share a row
SUMMARIES = "Median (quartiles), or number (share), among those with a value."

Groups = Mapping[str, np.ndarray]  # (n,) masks, by the heading of their column


def blocks(subject: Subject) -> list[Block]:
    followed = Text("Follow-up", facts=totals(subject))
    return [by_outcome(subject), followed, Text("Left out", exclusions(subject))]


def totals(subject: Subject) -> dict[str, str]:
    """The size of the cohort and of its follow-up, as a paper states them."""
    cohort, ended = subject.cohort, outcomes(subject)
    lengths = cohort.follow_up - cohort.entry
    reverse = kaplan_meier(lengths, ~np.any(list(ended.values()), axis=0)).median
    facts = {
        "Patients": count(len(cohort)),
        "Results": count(len(cohort.times)),
        f"Patient-{subject.unit} at risk": number(lengths.sum()),
        "Median follow-up (reverse KM)": duration(reverse, subject.unit),
    }
    for marker in subject.model.spec.markers:
        if (measured := int(np.isfinite(cohort.markers[marker]).sum())) < len(cohort.times):
            facts[f"Results of {marker}"] = count(measured)
    if years := _start_years(cohort):
        facts["Start dates"] = years
    return facts | {f"Ended in {name}": count(int(had.sum())) for name, had in ended.items()}


def exclusions(subject: Subject) -> list[str]:
    """What the import and then the model left out of the data shown."""
    return list(eligible(subject.data, subject.model.spec)[1]) or [
        "No patient or result was left out."
    ]


def outcomes(subject: Subject) -> dict[str, np.ndarray]:
    """How each patient's time at risk ended, but for those who were censored."""
    cohort = subject.cohort
    ended = {subject.mapping.event_name: cohort.event, **cohort.competing}
    if (transplanted := ~np.isnan(cohort.transplant_time)).any():
        ended["transplant"] = ended.get("transplant", False) | transplanted
    return ended


def by_outcome(subject: Subject) -> Table:
    cohort, ended = subject.cohort, outcomes(subject)
    groups = {"All": np.ones(len(cohort), bool)}
    groups |= {f"Ended in {name}": had for name, had in ended.items()}
    groups["Censored"] = ~np.any(list(ended.values()), axis=0)
    watched = {
        f"Follow-up ({subject.unit})": cohort.follow_up - cohort.entry,
        "Results a patient": cohort.counts,
    }
    for marker in subject.model.spec.markers:
        if not (measured := ~np.isnan(cohort.markers[marker])).all():
            watched[f"Results of {marker} a patient"] = np.bincount(cohort.patient, measured)
    if cohort.entry.any():
        watched[f"Entry ({subject.unit})"] = cohort.entry
    note = "Those who are censored early have had less time to have an event."
    return Table(
        "characteristics",
        "The cohort, by outcome",
        [Column("Characteristic", None), *(Column(name, count) for name in groups)],
        characteristics(subject, cohort, groups, watched),
        f"The patients whom the model uses. {SUMMARIES} Covariates are as at the first result.",
        note,
    )


def characteristics(
    subject: Subject, patients: data.Cohort, groups: Groups, more: Mapping[str, Any] | None = None
) -> list[list[Any]]:
    """Rows for the patients' number, `more` columns, the first results and every covariate."""
    columns = dict(more or {})
    for marker in subject.model.spec.markers:
        first = pd.Series(patients.markers[marker]).groupby(patients.patient).first()
        columns[f"First {subject.mapping.label(marker)}"] = first.to_numpy()
    for name in patients.covariates:
        columns[name] = patients.at_baseline(name)
    rows = [["Patients", *(int(group.sum()) for group in groups.values())]]
    return rows + [row for name, each in columns.items() for row in _rows(name, each, groups)]


def _start_years(cohort: data.Cohort) -> str | None:
    """Such as "2011 to 2025", if the cohort has dates."""
    if cohort.start_day is None:
        return None
    first, last = pd.to_datetime(np.nanquantile(cohort.start_day, [0, 1]), unit="D").year
    return f"{first} to {last}"


def share(which: np.ndarray, among: np.ndarray) -> str:
    having = int((which & among).sum())
    return f"{count(having)} ({percent(having / among.sum())})" if among.any() else MISSING


def _rows(name: str, values: data.Column, groups: Groups) -> Iterator[list[Any]]:
    known = np.asarray(pd.notna(values))
    levels: dict[str, np.ndarray] = {}
    if isinstance(values, pd.Categorical):
        commonest = pd.Series(values).value_counts().loc[lambda size: size > 0].index
        levels = {level: np.asarray(values == level) for level in sorted(commonest[:MOST_LEVELS])}
        if len(commonest) > MOST_LEVELS:
            levels["any other"] = np.asarray(values.isin(commonest[MOST_LEVELS:]))
    elif set(distinct := np.unique(values[known])) == {0, 1}:
        levels = {"1": values == 1}
    elif 1 < len(distinct) <= min(FEW_VALUES, known.sum() / 10):  # a grade, such as a stage
        levels = {f"{value:g}": values == value for value in distinct}
    else:
        yield [name, *(_quartiles(values[group & known]) for group in groups.values())]
    for level, which in levels.items():
        yield [f"{name}: {level}", *(share(which, group & known) for group in groups.values())]
    if not known.all():
        yield [f"{name}, missing", *(share(~known, group) for group in groups.values())]


def _quartiles(values: np.ndarray) -> str:
    if not len(values):
        return MISSING
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75])
    return f"{number(median)} ({interval(lower, upper)})"


SECTION = Section("cohort", "Cohort", blocks)
