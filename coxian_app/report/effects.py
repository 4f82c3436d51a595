"""What the markers and covariates do to the risk, as ratios that a reader can quote."""

import math
from dataclasses import replace

import numpy as np

from coxian_app.figures.base import base_figure, points, rule, series_style
from coxian_app.formatting import count, duration, interval, joined, number, plural, tenths
from coxian_app.report.content import Block, Chart, Column, Notice, Section, Table, Text
from coxian_app.report.estimates import effects_tables, varying_causes
from coxian_app.report.subject import Subject
from coxian_app.report.wording import METHODS, as_censoring
from coxian_core.contrasts import Contrast, Ratios
from coxian_core.errors import InputError

TICKS = [0.001, 0.01, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 4, 10, 100, 1000]
MOST_FINDINGS = 12


def blocks(subject: Subject) -> list[Block]:
    tables = effects_tables(subject.model, subject.mapping.event_name, subject.bootstrap)
    return [*_quotable(subject), *tables]


def findings(subject: Subject) -> list[Block]:
    """A sentence on each difference, at the first time ahead."""
    try:
        found = subject.ratios
    except InputError:  # the section gives the reason
        return []
    when = (
        f"Among patients at risk at {subject.scale.point(found.at)}, all else equal, the risk "
        f"of {subject.mapping.event_name} within the next "
        f"{duration(found.ahead[0], subject.unit)} is multiplied by these (95% intervals):"
    )
    first, more = found.risk_ratio[:, :, 0].T, len(found.contrasts) - MOST_FINDINGS
    largest = sorted(np.argsort(-np.abs(np.log(first[:, 0])))[:MOST_FINDINGS])
    facts = {_label(subject, found.contrasts[k]): _quoted(*first[k]) for k in largest}
    rest = f"These are the {MOST_FINDINGS} furthest from 1. Effects has {count(more)} more."
    return [Text("What it says", [when, rest] if more > 0 else [when], facts)]


def ratios_chart(subject: Subject) -> Chart:
    found = subject.ratios
    labels, traces = [_label(subject, contrast) for contrast in found.contrasts], []
    for place, ahead in enumerate(found.ahead):
        estimate, lower, upper = found.risk_ratio[:, :, place]
        style = series_style(place)
        sides = np.nan_to_num([upper - estimate, estimate - lower], posinf=0).tolist()
        bar = {"array": sides[0], "arrayminus": sides[1], "color": style.colour, "width": 0}
        name = f"Within {duration(ahead, subject.unit)}"
        grouped = {"orientation": "h", "offsetgroup": str(place)}
        traces.append(points(estimate, labels, name, style, error_x=bar, **grouped))
    figure = base_figure(
        f"Ratio of the risks of {subject.mapping.event_name}",
        "",
        *traces,
        xaxis={"type": "log", "hoverformat": ".3g", "tickvals": TICKS, "tickformat": "~g"},
        yaxis={"type": "category", "autorange": "reversed"},
        shapes=[rule(x=1)],
        scattermode="group",
        scattergap=0.5,
        height=170 + len(labels) * (20 + 14 * len(traces)),
    )
    return Chart("risk-ratios", "Risk ratios", figure, "Bars are 95% intervals.", wide=True)


def _quotable(subject: Subject) -> list[Block]:
    try:
        own = ratios_table(subject, subject.ratios, subject.mapping.event_name)
        others = [
            replace(ratios_table(subject, subject.ratios_of(name), name), key=f"ratios-{k}")
            for k, name in varying_causes(subject.model).items()
        ]
        return [own, ratios_chart(subject), *others]
    except InputError as error:
        return [Notice([str(error)], title="No ratios of risks can be given")]


def ratios_table(subject: Subject, found: Ratios, event: str) -> Table:
    frame, model = found.to_frame(), subject.model
    errors = "" if model.entered else METHODS[model.spec.method].errors
    labels = [_label(subject, contrast) for contrast in found.contrasts]
    frame["difference"] = np.repeat(labels, len(found.ahead))
    sample = f" (a sample of {count(found.sampled)})" if found.sampled < found.patients else ""
    markers = joined(list(subject.model.spec.markers), "or")
    return Table(
        "ratios",
        f"Ratios of the risks and hazards of {event}",
        [
            Column("Difference", None),
            Column(f"At ({subject.unit})", "{:,g}".format),
            Column(f"Ahead ({subject.unit})", "{:,g}".format),
            Column("Risk without", tenths),
            Column("Risk with", tenths),
            *map(Column, ("Risk ratio", "RR lower", "RR upper")),
            *map(Column, ("Hazard ratio", "HR lower", "HR upper")),
        ],
        frame.to_numpy().tolist(),
        f"The {plural(found.patients, 'patient')} at risk at {subject.scale.point(found.at)}"
        f"{sample} are forecast without each difference and with it, all else as it was. "
        f"A difference in {markers} applies to all of its results so far.",
        "The risk ratio (RR) is of their mean risks by the time ahead. The hazard ratio (HR) is of "
        f"their mean hazards of {event} at that time, among the same survivors. Limits are 95%, by "
        "the delta method. These are associations, not the effects of treating. "
        + " ".join(filter(None, [errors, as_censoring(subject.censored)])),
    )


def _label(subject: Subject, contrast: Contrast) -> str:
    unit = subject.mapping.marker_units.get(contrast.column)
    return f"{contrast.label} ({unit})" if unit and contrast.kind == "plus" else contrast.label


def _quoted(estimate: float, lower: float, upper: float) -> str:
    if math.isnan(lower):
        return number(estimate)
    doubt = ", could be chance" * bool(lower <= 1 <= upper)
    return f"{number(estimate)} ({interval(lower, upper)}){doubt}"


SECTION = Section("effects", "Effects", blocks)
