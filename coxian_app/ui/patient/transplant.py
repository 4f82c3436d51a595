"""The patient page's panel for a waiting list. It never compares survival with and without."""

from collections.abc import Callable, Mapping
from functools import partial, singledispatch
from typing import Any, NamedTuple

import numpy as np
from dash import html
from dash.development.base_component import Component

from coxian_app.clinic.outlook import Outlook
from coxian_app.figures.transplant import transplant_figure
from coxian_app.formatting import capitalised, interval, number, percent
from coxian_app.numerals import read_number, written
from coxian_app.ui.components import (
    aria,
    card,
    columns,
    error_notice,
    info_notice,
    stat_row,
    stat_tile,
)
from coxian_app.ui.graphs import graph
from coxian_app.ui.patient import fields, ids
from coxian_app.ui.tables import table
from coxian_core.errors import InputError
from coxian_core.model import FittedModel
from coxian_core.standing import LIVING
from coxian_core.transplant.model import TransplantModel
from coxian_core.transplant.outlook import frailty, marker_path, waiting

OFFERS, WAIT = "offers", "wait"
MOST_OFFERS, LONGEST_WAIT = 52, 120  # in a year; in months
NOT_THE_BENEFIT = (
    "The model says nothing of survival after a transplant, so nothing here measures the benefit "
    "of one."
)


class Panel(NamedTuple):
    controls: Callable[[], Component]  # drawn once
    render: Callable[[Outlook, Mapping[str, Any]], Component]  # in each reply, with the banner


@singledispatch
def panel(model: FittedModel) -> Panel | None:
    """What a kind of model adds to the page."""
    return None


@panel.register
def _(model: TransplantModel) -> Panel:
    return Panel(partial(_controls, model), partial(_render, model))


def _controls(model: TransplantModel) -> Component:
    usual = float(f"{model.transplants.rate * model.layout.year:.2g}")
    seen = f"this cohort had {usual:g}" if usual else "this cohort had none"
    inputs = [fields.number(f"Transplant offers a year ({seen})", OFFERS, value=written(usual))]
    if model.layout.after:
        inputs.append(fields.number("Transplant in (months from now)", WAIT, value="6"))
    return card(
        fields.form(*inputs, id=ids.OPTIONS),
        title="On the waiting list",
        description=f"Survival on this page is survival without a transplant. {NOT_THE_BENEFIT}",
    )


def _render(model: TransplantModel, outlook: Outlook, options: Mapping[str, Any]) -> Component:
    if outlook.standing != LIVING:
        return _frailty(outlook, model)
    parts: list[Component | None] = []
    for part in (_fates, _paths):
        try:
            parts.append(part(outlook, model, options))
        except InputError as error:
            parts.append(error_notice(str(error)))
    return columns(html.Div([parts[0], _frailty(outlook, model)], className="stack"), parts[1])


def _frailty(outlook: Outlook, model: TransplantModel) -> Component:
    if not model.layout.linked:
        return card(title="Frailty", description="In this fit the frailty has no part in the risk.")
    found = frailty(model, outlook.known, outlook.at)
    way = "higher" if model.symbols["kappa"] >= 0 else "lower"
    limits = f"95% interval {interval(found.lower, found.upper)}"
    share = percent(found.riskier_than, certain=False)
    return card(
        stat_row(
            stat_tile("Frailty", number(found.median), limits),
            stat_tile("Riskier than", share, "of patients at listing, by frailty alone"),
        ),
        title="Frailty",
        description=f"From the level and trend of {outlook.labels.name(model.spec.markers[0])}. "
        f"The average at listing is 1, and in this model a {way} frailty means a higher risk.",
    )


def _fates(outlook: Outlook, model: TransplantModel, options: Mapping[str, Any]) -> Component:
    offers = _read(options, OFFERS, "The number of offers a year", MOST_OFFERS)
    horizons = [chance.horizon for chance in outlook.chances if chance.supported]
    title = f"Chance of {outlook.labels.event} before a transplant"
    if not horizons:
        return card(title=title, description="Too few of the cohort waited this long to say.")
    lengths = [horizon.length for horizon in horizons]
    fates = waiting(model, outlook.known, outlook.at, lengths, offers / model.layout.year)

    def chance(share: float) -> str:
        return percent(share, certain=False)

    rows = [
        [
            horizon.label,
            f"{chance(died)} ({interval(lower, upper, chance)})",
            chance(transplanted) if offers else "None",
            chance(still),
        ]
        for horizon, died, transplanted, still, lower, upper in zip(horizons, *fates, strict=True)
    ]
    first = f"{capitalised(outlook.labels.event)} first (95% band)"
    return card(
        table(["Within", first, "Transplant first", "Still waiting"], rows, numeric=[1, 2, 3]),
        title=title,
        description=f"If offers come at random at a rate of {offers:g} a year, whatever the "
        "patient's state, and the first is accepted.",
        id="waiting-fates",
    )


def _paths(outlook: Outlook, model: TransplantModel, options: Mapping[str, Any]) -> Component:
    name, reach = outlook.labels.name(model.spec.markers[0]), model.transplants.followed_for
    title = f"Expected {name}, with and without a transplant"
    if reach is None:
        return html.Div(
            info_notice(
                f"Too few of the cohort's results follow a transplant to show {name} after one.",
                "No path after a transplant",
            )
        )
    wait = _read(options, WAIT, "The number of months until a transplant", LONGEST_WAIT)
    when, support = outlook.at + wait * model.layout.year / 12, model.scope.until(np.inf)
    if when >= support:
        raise InputError(
            f"Few of the cohort waited beyond {outlook.labels.time(support)}, so there is no path "
            "for a transplant that late."
        )
    end = min(outlook.end, when + reach) if when < outlook.end else when + reach
    times = np.linspace(model.origin, min(end, support), 61)
    later = np.linspace(when, min(end, when + reach * (1 - 1e-9)), 31)
    without = marker_path(model, outlook.known, times)
    figure = transplant_figure(
        outlook, (times, without), (later, marker_path(model, outlook.known, later, when))
    )
    description = (
        f"For a transplant at {outlook.when(when)}, if the patient is alive then. "
        "The path after it is as seen in the cohort's transplanted patients. Bands are 95%."
    )
    drawn = graph(figure, "waiting-paths")
    holder = html.Div(drawn, role="figure", **aria(label=title), **fields.data(paper="660 250"))
    return card(holder, title=title, description=description)


def _read(options: Mapping[str, Any], name: str, what: str, most: float) -> float:
    value = read_number(options.get(name), what)
    if not 0 <= value <= most:
        raise InputError(f"{what} must be from 0 to {most}.")
    return value
