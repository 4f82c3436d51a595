"""What became of a waiting list: cumulative incidence, the chapter's Table 3.4 and Figure 3.1."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from coxian_app.figures.base import Style, base_figure, line, marker_axis, series_style, translucent
from coxian_app.formatting import MISSING, capitalised, count, number, plural
from coxian_app.report.agreement import risks_figure
from coxian_app.report.characteristics import share
from coxian_app.report.content import Chart, Column, Table
from coxian_app.report.subject import Subject
from coxian_core.cohort_risks import risks_of
from coxian_core.data.cohort import Cohort, even_sample
from coxian_core.data.empirical import aalen_johansen, kaplan_meier
from coxian_core.transplant.model import TransplantModel

MOST_PATHS = 40  # in each panel of Figure 3.1
MOST_LEVELS = 8  # of a category in Table 3.4


def incidence_chart(subject: Subject, model: TransplantModel) -> Chart:
    times, cohort = subject.times, subject.cohort
    transplanted = {"transplant": ~np.isnan(cohort.transplant_time)}
    seen = aalen_johansen(replace(cohort, competing=transplanted)).since(times[0])
    hazards = np.array([subject.cohort_average.cumulative_hazard, model.transplants.rate * times])
    ends = [f"{subject.mapping.event_name} while waiting"]
    if model.transplants.count:
        ends.append("transplant")
    figure = risks_figure(subject, seen, dict(zip(ends, risks_of(hazards), strict=False)))
    yearly = number(model.transplants.rate * model.layout.year, 2)
    return Chart(
        "incidence",
        "How the wait ends",
        figure,
        "Observed curves are Aalen–Johansen estimates. The model does not predict transplants, so "
        f"the fitted curves take them at the cohort's average rate, {yearly} for each year of "
        "waiting. A gap between the transplant curves means that the rate changes over the wait.",
        wide=True,
    )


def description_table(subject: Subject) -> Table:
    """Table 3.4. Follow-up runs on past a transplant here, as it does there."""
    cohort, unit, event = subject.cohort, subject.unit, subject.mapping.event_name
    whole = subject.data.take(pd.Index(subject.data.ids).isin(cohort.ids))
    transplanted = ~np.isnan(cohort.transplant_time)
    groups = transplanted, ~transplanted, np.ones(len(cohort), bool)
    rows = [["Patients", *(share(group, groups[2]) for group in groups)]]

    def add(label: str, cell: Callable[[np.ndarray], str | None]) -> None:
        rows.append([label, *((group.any() and cell(group)) or MISSING for group in groups)])

    def add_share(label: str, which: np.ndarray) -> None:
        add(label, lambda group: share(which, group))

    def add_mean(label: str, values: np.ndarray) -> None:
        add(label, lambda group: number(pd.Series(values[group]).mean()))

    add_share("Censored, or transplanted", ~cohort.event)
    add_share(f"{capitalised(event)} while waiting", cohort.event)
    add_share(f"{capitalised(event)} after a transplant (left out)", whole.event & transplanted)
    add_mean(f"Mean follow-up ({unit})", whole.follow_up - whole.entry)
    waits = pd.Series(cohort.transplant_time - cohort.entry)
    add(f"Median time to transplant ({unit})", lambda group: number(waits[group].median()))
    add(f"Median survival while waiting ({unit})", lambda group: _median(cohort.take(group)))
    spec = subject.model.spec
    for name in dict.fromkeys([*spec.covariates, *spec.risk_covariates, *whole.patient_covariates]):
        values = whole.at_baseline(name)
        if not isinstance(values, pd.Categorical):
            add_mean(f"Mean {name} at the start", values)
        elif len(values.categories) <= MOST_LEVELS:
            for level in values.categories:
                add_share(f"{name}: {level}", np.asarray(values == level))
    return Table(
        "table-3-4",
        "Table 3.4. The cohort, by transplant",
        [Column("Measure", None), *map(Column, ("Transplanted", "Not transplanted", "All"))],
        rows,
        "The patients whom the model uses. Below the first row, shares are of each column.",
        "Median survival is Kaplan–Meier's. Those never transplanted are picked out by what came "
        "later, so theirs is not the survival of a patient who gets no offer.",
    )


def outcome_charts(subject: Subject) -> list[Chart]:
    """Figure 3.1, as one panel for each outcome on a shared scale."""
    cohort, marker = subject.cohort, subject.model.spec.markers[0]
    transplanted, values = ~np.isnan(cohort.transplant_time), cohort.markers[marker]
    logged = marker in subject.model.spec.log_markers
    low, high = np.quantile(np.log10(values) if logged else values, [0.001, 0.9998])
    margin = 0.04 * (high - low)
    y_axis = marker_axis(logged) | {"range": [float(low - margin), float(high + margin)]}
    outcomes = {
        "Still waiting at last contact": ~transplanted & ~cohort.event,
        f"{capitalised(subject.mapping.event_name)} while waiting": cohort.event,
        "Transplanted": transplanted,
    }
    charts = []
    for place, (outcome, group) in enumerate(outcomes.items()):
        if not (size := int(group.sum())):
            continue
        shown = cohort.take(np.flatnonzero(group)[even_sample(size, MOST_PATHS)])
        figure = base_figure(
            subject.time_axis,
            subject.mapping.label(marker),
            *_paths(shown, marker),
            xaxis={"range": [float(cohort.times.min()), 1.02 * float(cohort.times.max())]},
            yaxis=y_axis,
            hovermode=False,
        )
        of = "" if size == len(shown) else f" of {count(size)}"
        title = f"Figure 3.1{'abc'[place]}. {outcome}"
        note = f"One line for each of {plural(len(shown), 'patient')}{of}."
        charts.append(Chart(f"figure-3-1{'abc'[place]}", title, figure, note))
    return charts


def _paths(cohort: Cohort, marker: str) -> list[dict]:
    values, after = cohort.markers[marker], cohort.times >= cohort.transplant_time[cohort.patient]
    traces = []
    for place, (name, part) in enumerate((("While waiting", ~after), ("After transplant", after))):
        if part.any():
            breaks = np.flatnonzero(np.diff(cohort.patient[part])) + 1
            gap = np.array([None])
            x, y = (np.insert(v[part].astype(object), breaks, gap) for v in (cohort.times, values))
            pen = series_style(place)
            faint = Style(translucent(pen.colour, 0.55), "dot" if place else "solid", 1.2)
            dots = {"size": 3, "color": faint.colour}
            traces.append(line(x, y, name, faint, mode="lines+markers", marker=dots))
    return traces


def _median(cohort: Cohort) -> str | None:
    if not cohort.event.any():
        return None
    half = kaplan_meier(cohort.follow_up, cohort.event, cohort.entry).median
    return "not reached" if half is None else number(half)
