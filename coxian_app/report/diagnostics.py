"""Whether the model's assumptions hold in these patients."""

import numpy as np
import pandas as pd

from coxian_app.figures.base import (
    EMPIRICAL,
    SHARE_AXIS,
    Style,
    base_figure,
    line,
    rule,
    series_style,
    step,
)
from coxian_app.figures.checks import DOTS, GUIDE, cloud, stepped_band
from coxian_app.formatting import duration, plural
from coxian_app.report.agreement import risks_chart, risks_table
from coxian_app.report.clouds import MOST_POINTS, normal_chart, thinning
from coxian_app.report.content import Block, Chart, Notice, Section
from coxian_app.report.subject import Subject
from coxian_app.report.wording import as_censoring
from coxian_core.data.cohort import even_sample
from coxian_core.diagnostics import (
    MOST_FORECAST,
    cox_snell,
    risk_groups,
)

THIRDS = ("Lowest risk", "Middle", "Highest risk")
RESIDUAL = "Residual (in residual SDs)"


def blocks(subject: Subject) -> list[Block]:
    landmark = float(f"{np.quantile(subject.cohort.follow_up, 0.4):.2g}")
    groups = [_by_risk(subject, None), _by_risk(subject, landmark)]
    return [
        risks_chart(subject),
        risks_table(subject),
        *groups,
        _cox_snell(subject),
        *_residuals(subject),
    ]


def _by_risk(subject: Subject, landmark: float | None) -> Block:
    when = "the first result" if landmark is None else duration(landmark, subject.unit)
    groups = risk_groups(subject.model, subject.cohort, landmark)
    if not groups:
        return Notice([f"Too few patients are at risk at {when} to divide into risk groups."])
    traces = []
    for place, (name, group) in enumerate(zip(THIRDS, groups, strict=True)):
        colour = series_style((0, 2, 1)[place]).colour
        seen = group.observed.thinned().between(0.0, group.times[-1])
        label = f"{name} ({plural(group.events, 'event')} in {group.patients:,})"
        traces += [
            stepped_band(seen.times, seen.lower, seen.upper, None, Style(colour)),
            step(seen.times, seen.survival, label, Style(colour, width=1.5)),
            line(
                group.times,
                group.fitted,
                f"{name}, fitted",
                Style(colour, "dash"),
                showlegend=False,
            ),
        ]
    sampled = f" Each fitted curve averages a sample of {MOST_FORECAST} patients."
    if groups[0].patients <= MOST_FORECAST:
        sampled = ""
    return Chart(
        "risk-groups" if landmark is None else "risk-groups-later",
        f"Survival by risk group, from {when}",
        base_figure(
            f"{subject.unit.capitalize()} after {when if landmark is None else 'the forecast'}",
            "Survival (%)",
            *traces,
            yaxis=SHARE_AXIS,
            height=400,
        ),
        "Thirds by the results known then. Dashed forecasts should stay within the 95% bands of "
        f"the Kaplan–Meier steps.{sampled} {as_censoring(list(subject.model.competing))}".strip(),
    )


def _cox_snell(subject: Subject) -> Chart:
    curve = cox_snell(subject.model, subject.cohort).thinned()
    ends = [0, float(min(curve.times[-1], 1.5 * curve.cumulative_hazard[-1] + 1))]
    return Chart(
        "cox-snell",
        "Cox–Snell residuals",
        base_figure(
            "Residual (expected events)",
            "Cumulative hazard of the residuals",
            stepped_band(curve.times, curve.hazard_lower, curve.hazard_upper, None, EMPIRICAL),
            step(curve.times, curve.cumulative_hazard, "Nelson–Aalen, 95% band", DOTS),
            line(ends, ends, "A right model", GUIDE),
            xaxis={"range": ends},
        ),
        "Each patient's fitted cumulative hazard over their follow-up. The steps should follow "
        "the line; the far end rests on few patients.",
        wide=True,
    )


def _residuals(subject: Subject) -> list[Block]:
    charts: list[Block] = []
    for k, (marker, found) in enumerate(subject.model.marker_residuals(subject.cohort).items()):
        if pd.Series(subject.cohort.markers[marker]).nunique() <= 2:
            continue  # its residuals could only lie on two lines
        errors = found.standardised
        drawn = even_sample(len(errors), MOST_POINTS)
        thinned = thinning(len(drawn), len(errors), "result")
        for key, against, x_title, x, advice in (
            (
                "fitted",
                "the fitted value",
                f"Fitted {subject.marker_label(marker)}",
                found.fitted,
                "Look for an even band about zero. A funnel suggests the log scale.",
            ),
            (
                "time",
                "time",
                subject.time_axis,
                found.times,
                "A bend means that the model misses the shape of patients' courses.",
            ),
        ):
            figure = base_figure(
                x_title, RESIDUAL, cloud(x[drawn], errors[drawn]), shapes=[rule(y=0)]
            )
            title = f"Residuals of {marker} against {against}"
            charts.append(
                Chart(f"residuals-{key}-{k + 1}", title, figure, advice + thinned, marker=marker)
            )
        advice = "Points far off the line at the ends are outlying results."
        charts += normal_chart(errors, "residuals", k, marker, advice)
    return charts


SECTION = Section("diagnostics", "Diagnostics", blocks)
