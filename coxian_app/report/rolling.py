"""The sections that only a rolling model's report has: each marker's course, and the risk."""

from itertools import cycle

import numpy as np

from coxian_app.figures.base import INK, base_figure, line, marker_axis
from coxian_app.figures.checks import cloud
from coxian_app.formatting import four_figures, p_value
from coxian_app.report import phases
from coxian_app.report.clouds import MOST_POINTS, thinning
from coxian_app.report.content import Block, Chart, Column, Section, Table, Text, with_model
from coxian_app.report.estimates import candidates_table, competing_rates, rates_table
from coxian_app.report.markers import term_codings
from coxian_app.report.subject import Subject
from coxian_app.report.wording import log_units
from coxian_core.data.cohort import even_sample
from coxian_core.linear.significance import wald
from coxian_core.rolling.course import Course
from coxian_core.rolling.model import RollingModel

FORMULAS = """y(t) = μ(t) + x'β + b0 + b1 t + slow(t) + fast(t) + e

P(T > s + u | alive at s) = S0(s + Λ(u)) / S0(s)
dΛ/du = exp(−a − c u − d g(u))"""
WORDS = (
    "Stage 1 follows each marker y with a Kalman filter: a mean curve μ, the patient's own line, "
    "and slow and fast departures from it (Ornstein–Uhlenbeck processes).",
    "Stage 2 is a Coxian regression on a grid of landmarks s, from only the results known at each. "
    "The patient takes up the baseline S0 where it stands at s, at a pace set by a, the drift "
    "c and the settling d. Each is linear in the terms of the table, and g rises from 0 to 1 in "
    "the first third of the time for which forecasts are trained. A ridge, chosen on held-out "
    "patients, shrinks the terms.",
)
MOST_COLUMNS = 7  # of markers in one table, which must fit on paper
_PARTS = {
    "level_variance": "Variance of the level b0",
    "trend_variance": "Variance of the trend b1",
    "level_trend_covariance": "Covariance of b0 and b1",
    "slow_variance": "Variance of slow departures",
    "slow_range": "Range of slow departures",
    "fast_variance": "Variance of fast departures",
    "fast_range": "Range of fast departures",
    "residual_variance": "Variance of the error e",
}


def _markers(subject: Subject, model: RollingModel) -> list[Block]:
    courses = dict(zip(model.spec.markers, model.courses, strict=True))
    effects = _marker_effects(subject)
    charts = [_course_chart(subject, k, *pair) for k, pair in enumerate(courses.items(), start=1)]
    sets = [[*courses.items()][k : k + MOST_COLUMNS] for k in range(0, len(courses), MOST_COLUMNS)]
    variances = [_variances(subject, k, dict(some)) for k, some in enumerate(sets, start=1)]
    return [*charts, *variances, *([effects] if effects.rows else [])]


def _course_chart(subject: Subject, place: int, marker: str, course: Course) -> Chart:
    model, cohort = subject.model, subject.cohort
    measured = np.flatnonzero(~np.isnan(cohort.markers[marker]))
    drawn = measured[even_sample(len(measured), MOST_POINTS)]
    times = np.linspace(cohort.times.min(), cohort.times.max(), 200)
    since, logged = times - model.origin, marker in model.spec.log_markers
    mean = course.mean(since, model.design.at_times(model.design.average[:, None], since))
    figure = base_figure(
        subject.time_axis,
        subject.mapping.label(marker),
        cloud(cohort.times[drawn], cohort.markers[marker][drawn], "Results", marker={"size": 4}),
        line(times, np.exp(mean) if logged else mean, "Mean curve μ", INK),
        yaxis=marker_axis(logged),
    )
    note = "The curve also counts the expected course of patients who have left."
    thinned = thinning(len(drawn), len(measured), "result")
    return Chart(
        f"course-{place}", f"The course of {marker}", figure, note + thinned, marker=marker
    )


def _variances(subject: Subject, place: int, courses: dict[str, Course]) -> Table:
    rows = [
        [label, *(each.parts[key] for each in courses.values())] for key, label in _PARTS.items()
    ]
    rows += [
        [
            "Time at which b0 is the level",
            *(c.middle + subject.model.origin for c in courses.values()),
        ],
        ["Log-likelihood", *(course.log_likelihood for course in courses.values())],
    ]
    return Table(
        "marker-variances" + f"-{place}" * (place > 1),
        "How each marker varies" + f" ({place})" * (place > 1),
        [Column("Part", None), *(Column(subject.marker_label(m), four_figures) for m in courses)],
        rows,
        f"By maximum likelihood. Times are in {subject.unit}. A range is the time in which a "
        "departure fades to 37%.",
        "With few results a patient, a part may have almost no variance. Its range then means "
        "nothing, and the fit is still sound.",
    )


def _marker_effects(subject: Subject) -> Table:
    rows = [
        [
            *(subject.marker_label(each.estimand.column), each.estimand.label, coding),
            *(*each[1:], *each.limits, wald(*each[1:])),
        ]
        for each, coding in zip(subject.model.marker_estimates, cycle(term_codings(subject)))
    ]
    return Table(
        "marker-effects",
        "Effects of covariates on the markers",
        [
            *(Column(header, None) for header in ("Marker", "Term", "Centre or reference")),
            Column("Estimate β", four_figures),
            *map(Column, ("Standard error", "95% lower", "95% upper")),
            Column("p", p_value),
        ],
        rows,
        "With Wald limits. A term × time is the change in the marker's trend.",
    )


def _risk(subject: Subject) -> list[Block]:
    model = subject.model
    return [
        phases.diagram(model, subject.mapping.event_name, "The phases"),
        candidates_table(model),
        rates_table(model),
        *competing_rates(model),
        Text("The model", WORDS, code=FORMULAS),
        _terms(subject),
    ]


def _terms(subject: Subject) -> Table:
    rows = [
        [name, each.estimand.label, each.value, each.standard_error, *each.limits]
        for name, cause in subject.causes.items()
        for each in cause.estimates
        if each.estimand.role != "rate" and each.value
    ]
    headers = ("Estimate", "Standard error", "95% lower", "95% upper")
    return Table(
        "terms",
        "Every term of the risk",
        [Column("Cause", None), Column("Term", None), *map(Column, headers)],
        rows,
        "The coefficients of a, of the drift c, and of the settling d. Positive slows a patient.",
        "The coefficient of a marker's current value is its overall effect at the time of the "
        "forecast. Its other terms overlap and are shrunk, and effects may drift, so quote the "
        f"ratios under Effects. {log_units(subject.model.spec)}".strip(),
    )


MARKERS = Section("markers", "Markers", with_model(_markers))
PHASES = Section("phases", "Phases and terms", _risk)
