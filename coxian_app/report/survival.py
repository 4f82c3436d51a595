"""The fitted curves against what was observed: the paper's Figures 2, 4, 6 and 9."""

import numpy as np

from coxian_app.figures.base import (
    AVERAGE_PATIENT,
    AXIS,
    COHORT_AVERAGE,
    EMPIRICAL,
    SHARE_AXIS,
    band,
    bars,
    base_figure,
    line,
    step,
)
from coxian_app.figures.checks import DOTS, at_risk_axis, round_steps, stepped_band
from coxian_app.formatting import count, number, tenths, trimmed
from coxian_app.report.content import Block, Chart, Column, Notice, Section, Table
from coxian_app.report.subject import Subject
from coxian_app.report.wording import as_censoring
from coxian_core.curves import Curves, patient_curves
from coxian_core.data.empirical import number_at_risk
from coxian_core.model import FittedModel
from coxian_core.uncertainty import positive_limits

AVERAGES = (
    "Kaplan–Meier estimates the cohort's average curve, so those two should agree. The average "
    "patient, whose multiplier is 1, is the paper's population curve and need not."
)


def blocks(subject: Subject) -> list[Block]:
    shown = [*_curves(subject), *_histograms(subject), _at_times(subject), _summaries(subject)]
    if not subject.model.competing:
        return shown
    causes = as_censoring(list(subject.model.competing))
    advice = (
        "So these curves are of a world without it. Diagnostics has the risks that patients face."
    )
    return [Notice([f"{causes} {advice}"], title="In this section"), *shown]


def average_patient(model: FittedModel, times: np.ndarray) -> Curves:
    """Given survival to the first of `times`."""
    return patient_curves(model, model.average_clock, times, alive_at=times[0])


def median(times: np.ndarray, survival: np.ndarray) -> float | None:
    """When a smooth curve falls to a half, if it does within these times."""
    return float(np.interp(-0.5, -survival, times)) if survival[-1] <= 0.5 else None


def _curves(subject: Subject) -> list[Block]:
    """Figures 6 and 9."""
    times = subject.times
    seen = subject.observed.thinned().between(times[0], times[-1])
    patient, average = average_patient(subject.model, times), subject.cohort_average
    band_times, low, high, source = _band(subject)
    axis = at_risk_axis(times, subject.watched)
    x_title = f"{subject.time_axis}, with the number at risk"
    survival = base_figure(
        x_title,
        "Survival (%)",
        stepped_band(seen.times, seen.lower, seen.upper, None, EMPIRICAL),
        band(band_times, np.exp(-high), np.exp(-low), None, AVERAGE_PATIENT),
        step(seen.times, seen.survival, "Kaplan–Meier"),
        line(times, average.survival, "Cohort average", COHORT_AVERAGE),
        line(times, patient.survival, "Average patient", AVERAGE_PATIENT),
        xaxis=axis,
        yaxis=SHARE_AXIS,
        height=400,
    )
    highest = 1.25 * max(curve.cumulative_hazard[-1] for curve in (seen, average, patient))
    cumulative = base_figure(
        x_title,
        "Cumulative hazard (events per patient)",
        stepped_band(seen.times, seen.hazard_lower, seen.hazard_upper, None, EMPIRICAL),
        band(band_times, low, high, None, AVERAGE_PATIENT),
        step(seen.times, seen.cumulative_hazard, "Nelson–Aalen"),
        line(times, average.cumulative_hazard, "Cohort average", COHORT_AVERAGE),
        line(times, patient.cumulative_hazard, "Average patient", AVERAGE_PATIENT),
        xaxis=axis,
        yaxis={"range": [0, float(highest)], "hoverformat": ".3f"},
        height=400,
    )
    bands = f"Shaded bands are pointwise 95% intervals. {source}"
    return [
        Chart("figure-6", "Figure 6. Survival", survival, f"{AVERAGES} Bands are 95% intervals."),
        Chart("figure-9", "Figure 9. Cumulative hazard", cumulative, bands),
    ]


def _band(subject: Subject) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    """Times, the limits of the average patient's cumulative hazard, and where they come from."""
    resampled = subject.bootstrap
    if resampled and not resampled.withheld and resampled.times[0] == subject.times[0]:
        ends = [(at.upper, at.lower) for at in resampled.curves["average_patient_survival"]]
        low, high = -np.log(np.transpose(ends).clip(1e-300))
        return np.array(resampled.times), low, high, "The average patient's are the bootstrap's."
    times = subject.times
    low, high = positive_limits(
        subject.model, lambda near: average_patient(near, times).cumulative_hazard
    )
    source = "The average patient's come from the standard errors."
    return times, low, high, "An entered model has none." if subject.model.entered else source


def _histograms(subject: Subject) -> list[Block]:
    """Figures 2 and 4."""
    cohort, times = subject.cohort, subject.times
    bins = int(np.clip(2 * np.sqrt(cohort.event.sum()), 8, 40))
    edges = round_steps(cohort.follow_up.max(), bins, first := cohort.entry.min())
    width = float(edges[1] - edges[0])
    before = [edges[0] - width] if first < edges[0] else []
    edges = np.r_[before, edges, edges[-1] + width]
    middles, event = edges[:-1] + width / 2, subject.mapping.event_name
    ended, censored = (
        np.histogram(cohort.follow_up[which], edges)[0] for which in (cohort.event, ~cohort.event)
    )
    counts = base_figure(
        subject.time_axis,
        "Patients",
        bars(middles, ended, f"Ended in {event}", DOTS),
        bars(middles, censored, "Ended otherwise", AXIS),
        barmode="stack",
        bargap=0.06,
    )
    whole = edges[edges <= times[-1] + width / 2]
    heights = -np.diff(subject.observed.at(whole).survival) / width
    density = base_figure(
        subject.time_axis,
        f"Density ({subject.per_time})",
        bars(middles[: len(heights)], heights, "Observed, allowing for censoring", AXIS),
        line(times, subject.cohort_average.density, "Cohort average", COHORT_AVERAGE),
        line(
            times, average_patient(subject.model, times).density, "Average patient", AVERAGE_PATIENT
        ),
        bargap=0.06,
    )
    return [
        Chart(
            "figure-2",
            f"Figure 2. Times of {event}",
            counts,
            f"How follow-up ended. Censoring hides late events, so the raw counts of {event} "
            "cannot be compared with a density.",
        ),
        Chart(
            "figure-4",
            "Figure 4. Fitted density",
            density,
            "Each bar's area is the fall in Kaplan–Meier survival across it, which makes the bars "
            "comparable with the cohort's average density.",
        ),
    ]


def _at_times(subject: Subject) -> Table:
    cohort, ticks = subject.cohort, subject.set_times
    seen = subject.observed.at(ticks)
    headers = ("Kaplan–Meier", "95% lower", "95% upper", "Cohort average", "Average patient")
    listed = zip(
        ticks,
        number_at_risk(cohort.follow_up, cohort.entry, ticks),
        seen.survival,
        seen.lower,
        seen.upper,
        np.interp(ticks, subject.times, subject.cohort_average.survival),
        average_patient(subject.model, np.r_[subject.times[0], ticks]).survival[1:],
        strict=True,
    )
    return Table(
        "survival",
        "Survival at set times",
        [Column(f"Time ({subject.unit})", "{:,g}".format), Column("At risk", count)]
        + [Column(header, tenths) for header in headers],
        list(listed),
    )


def _summaries(subject: Subject) -> Table:
    times = subject.times
    seen = subject.observed.between(times[0], times[-1])
    rows = [("Kaplan–Meier", seen.median, seen.survival[:-1] @ np.diff(seen.times))]
    for name, curves in (
        ("Cohort average", subject.cohort_average),
        ("Average patient", average_patient(subject.model, times)),
    ):
        rows.append((name, median(times, curves.survival), np.trapezoid(curves.survival, times)))
    return Table(
        "survival-summaries",
        "Median and mean survival",
        [
            Column("Curve", None),
            Column(f"Median ({subject.unit})"),
            Column(f"Restricted mean ({subject.unit})"),
        ],
        [(name, half or "not reached", mean) for name, half, mean in rows],
        f"From {trimmed(times[0], 3)} to {number(times[-1])} {subject.unit}, when few patients "
        "remain. The mean is of the time lived between those.",
    )


SECTION = Section("survival", "Survival", blocks)
