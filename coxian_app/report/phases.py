"""The phases: the paper's Table 3, Figure 1, and equations 11 and 12."""

import numpy as np
import pandas as pd

from coxian_app.figures.base import SHARE_AXIS, base_figure, phase_colour, rule
from coxian_app.figures.checks import cloud
from coxian_app.figures.phase_diagram import phase_diagram
from coxian_app.formatting import count, number, per, tenths
from coxian_app.report.characteristics import SUMMARIES, characteristics
from coxian_app.report.clouds import thinning
from coxian_app.report.content import Block, Chart, Column, Notice, Section, Table
from coxian_app.report.estimates import (
    candidate_estimates_table,
    candidates_table,
    competing_rates,
    longest_stay,
    mean_stays,
    rates_table,
)
from coxian_app.report.subject import Subject
from coxian_app.report.wording import PHASES_ARE_NOT_STAGES, at_origin
from coxian_core.data.cohort import even_sample
from coxian_core.model import FittedModel
from coxian_core.orders import equivalent_orders
from coxian_core.phase_split import PhaseSplit, split_events

MOST_EVENTS_DRAWN = 600
MOST_ORDERS = 24
SYMBOLS = ("circle", "diamond", "square", "triangle-up", "cross", "x", "triangle-down", "star")


def blocks(subject: Subject) -> list[Block]:
    model = subject.model
    choice = [] if model.entered else [candidates_table(model), candidate_estimates_table(model)]
    drawn, *rates = structure(model, subject.mapping.event_name)
    shown = [drawn, *choice, *rates, *competing_rates(model)]
    if model.phases > 1 and subject.cohort.event.any():
        split = split_events(model, subject.cohort)
        shown += [_split(subject, split), _probabilities(subject, split), _groups(subject, split)]
    return shown


def structure(model: FittedModel, event_name: str) -> list[Block]:
    """What the model alone says about its phases."""
    return [diagram(model, event_name, "Figure 1. The phases"), rates_table(model), *_orders(model)]


def diagram(model: FittedModel, event_name: str, title: str) -> Chart:
    drifting = " Every rate then drifts, so real stays differ from these."
    return Chart(
        "figure-1",
        title,
        phase_diagram(model.average_baseline, model.time_unit, event_name, longest_stay(model)),
        f"The average patient's rates at {at_origin(model)}, {per(model.time_unit)}. Everyone "
        f"starts in phase 1. {PHASES_ARE_NOT_STAGES}{drifting if model.average_clock[1] else ''}",
        wide=True,
    )


def events_table(subject: Subject) -> pd.DataFrame:
    """Each event's group and probabilities. It names patients, so it is in no report."""
    split = split_events(subject.model, subject.cohort)
    shares = {f"probability_phase_{k}": p for k, p in enumerate(split.probabilities.T, start=1)}
    times = {f"time_{subject.unit}": split.patients.follow_up}
    return pd.DataFrame({"id": split.patients.ids, **times, "group": split.group + 1, **shares})


def _orders(model: FittedModel) -> list[Block]:
    if model.phases == 1:
        return []
    others = equivalent_orders(model.average_baseline)
    if not others:
        return [Notice(["No other order of these phases gives the same survival."])]
    rows = [
        [f"Alternative {place}" if place else "As shown", k + 1, *values]
        for place, order in enumerate([model.average_baseline, *others[:MOST_ORDERS]])
        for k, values in enumerate(
            zip(
                order.exit_rates,
                [*order.progression_rates, None],
                mean_stays(model, order),
                order.exit_probabilities,
                strict=True,
            )
        )
    ]
    rates = rates_table(model).columns
    listed = f" The first {MOST_ORDERS} of {count(len(others))} are listed."
    cut = listed if len(others) > MOST_ORDERS else ""
    return [
        Table(
            "equivalent-orders",
            "Equivalent orders of the phases",
            [Column("Order", None), *(rates[place] for place in (0, 1, 3, 5, 6))],
            rows,
            "Each gives exactly the same curves and forecasts, so no data can choose among them. "
            f"Read no meaning into a phase that changes from one to another.{cut}",
        )
    ]


def _split(subject: Subject, split: PhaseSplit) -> Table:
    rows = []
    for k, share in enumerate(subject.model.baseline.exit_probabilities):
        times, own = split.patients.follow_up[split.group == k], split.probabilities[:, k]
        held = [times[0], times[-1], own[split.group == k].mean()] if len(times) else [None] * 3
        rows.append([k + 1, share, len(times), *held, own.sum()])
    return Table(
        "split-of-events",
        "The split of events into phases",
        [
            Column("Phase", count),
            Column("Exit probability", tenths),
            Column("Events in the group", count),
            Column(f"Earliest ({subject.unit})"),
            Column(f"Latest ({subject.unit})"),
            Column("Group's mean probability of this phase", tenths),
            Column("Events by the model's probabilities", lambda total: number(total, decimals=1)),
        ],
        rows,
        f"The {count(len(split.group))} event times, in order, are cut in the ratio of the exit "
        "probabilities (the paper's equation 12).",
        "The cut assumes that early events come from early phases, and takes no account of the "
        "late events that censoring hides. The last two columns assume neither.",
    )


def _probabilities(subject: Subject, split: PhaseSplit) -> Chart:
    drawn, times = even_sample(len(split.group), MOST_EVENTS_DRAWN), split.patients.follow_up
    traces = [
        cloud(
            times[drawn],
            shares[drawn],
            f"Phase {k + 1}",
            marker={"color": phase_colour(k + 1), "symbol": SYMBOLS[k], "opacity": 0.9, "size": 6},
        )
        for k, shares in enumerate(split.probabilities.T)
    ]
    return Chart(
        "phase-probabilities",
        "From which phase did each event come?",
        base_figure(
            f"Time of {subject.mapping.event_name} ({subject.unit})",
            "Probability of the phase (%)",
            *traces,
            yaxis=SHARE_AXIS | {"range": [-0.03, 1.03]},
            shapes=[rule(x=float(time)) for time in times[:-1][np.diff(split.group) > 0]],
        ),
        "The model's probabilities for each event. Dotted lines are equation 12's cuts."
        + thinning(len(drawn), len(times), "event"),
        wide=True,
        patients=[split.patients.ids[drawn].tolist()] * len(traces),
    )


def _groups(subject: Subject, split: PhaseSplit) -> Table:
    groups = {f"Phase {k + 1}": split.group == k for k in np.unique(split.group)}
    return Table(
        "phase-groups",
        "Baseline characteristics of each group",
        [Column("At the first result", None), *(Column(name, count) for name in groups)],
        characteristics(subject, split.patients, groups),
        SUMMARIES,
    )


SECTION = Section("phases", "Phases", blocks)
