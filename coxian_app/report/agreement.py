"""Each cause's fitted risk over the whole cohort, against Aalen-Johansen's."""

from collections.abc import Mapping

import numpy as np

from coxian_app.figures.base import Figure, Style, band, base_figure, line, series_style, step
from coxian_app.figures.checks import at_risk_axis
from coxian_app.formatting import capitalised, count, tenths
from coxian_app.report.content import Chart, Column, Table
from coxian_app.report.subject import Subject
from coxian_app.report.wording import as_censoring
from coxian_core.cohort_risks import observed_limits
from coxian_core.data.empirical import Incidence, number_at_risk

STEPS = 400  # at which the observed risks are drawn


def risks_chart(subject: Subject) -> Chart:
    fitted = dict(zip(subject.causes, subject.fitted_risks, strict=True))
    estimator = "Aalen–Johansen" if subject.model.competing else "Kaplan–Meier"
    return Chart(
        "risks",
        "Fitted and observed risk",
        risks_figure(subject, subject.observed_risks, fitted),
        f"The model's average over the cohort should follow the {estimator} steps, whose 95% "
        "intervals are shaded.",
        wide=True,
    )


def risks_figure(subject: Subject, seen: Incidence, fitted: Mapping[str, np.ndarray]) -> Figure:
    """`fitted` has each of the causes of `seen`, at the subject's times."""
    times, traces = subject.times, []
    fine = np.linspace(times[0], times[-1], STEPS)
    limits = observed_limits(seen)[:, :, seen.steps(fine)]
    for place, (name, risk) in enumerate(fitted.items()):
        pen, observed = series_style(place), seen.risks[place, seen.steps(fine)]
        traces += [
            band(fine, limits[0, place], limits[1, place], None, pen),
            step(fine, observed, f"{capitalised(name)}, observed", Style(pen.colour, width=1.2)),
            line(times, risk, f"{capitalised(name)}, fitted", Style(pen.colour, "dash")),
        ]
    return base_figure(
        f"{subject.time_axis}, with the number at risk",
        "Cumulative incidence (%)",
        *traces,
        xaxis=at_risk_axis(times, subject.watched),
        yaxis={"tickformat": ".0%", "hoverformat": ".1%", "rangemode": "tozero"},
        height=420,
    )


def risks_table(subject: Subject) -> Table:
    cohort, ticks, seen = subject.watched, subject.set_times, subject.observed_risks
    columns = [Column(f"Time ({subject.unit})", "{:,g}".format), Column("At risk", count)]
    values = [ticks, number_at_risk(cohort.follow_up, cohort.entry, ticks)]
    observed = np.array([seen.risks, *observed_limits(seen)])[:, :, seen.steps(ticks)]
    for k, name in enumerate(map(capitalised, subject.causes)):
        parts = ("observed", "95% lower", "95% upper", "fitted")
        columns += [Column(f"{name}, {part}", tenths) for part in parts]
        values += [*observed[:, k], np.interp(ticks, subject.times, subject.fitted_risks[k])]
    note = as_censoring(subject.censored)
    rows, meaning = list(zip(*values, strict=True)), "The limits are of the observed risks."
    return Table("risks", "Risk at set times", columns, rows, meaning, note)
