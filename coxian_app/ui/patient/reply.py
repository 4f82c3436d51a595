"""One reply to the patient page. Its parts travel together, so they are all of one patient."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from dash import Output, html, no_update

from coxian_app.clinic.flags import flags
from coxian_app.clinic.outlook import Outlook
from coxian_app.figures import patient as figures
from coxian_app.formatting import count
from coxian_app.numerals import written
from coxian_app.service.patients import PatientView
from coxian_app.service.unit import Place
from coxian_app.ui.components import caution_notice, error_notice
from coxian_app.ui.patient import ids, panels, summary, transplant
from coxian_app.ui.patient.chances import chances
from coxian_core.standing import LIVING

_ALWAYS: dict[str, Callable[[Outlook], Any]] = {
    ids.BANNER: summary.banner,
    ids.MODE: summary.mode,
    ids.TRIAL_NOTE: panels.trial_note,
    ids.ENTRIES: panels.entries,
}
_OF_A_FORECAST: dict[str, Callable[[Outlook], Any]] = {
    ids.NOTICES: lambda outlook: caution_notice(flags(outlook)),
    ids.CHANCES: chances,
    ids.MULTIPLIER: summary.multiplier,
    ids.CHANGE: summary.change,
    ids.DRIVERS: panels.drivers,
    ids.CAPTION: summary.caption,
    ids.PHASES: panels.phases,
}
_TEXTS = (*_ALWAYS, *_OF_A_FORECAST, ids.WAITING)
OUTPUTS = {
    **{name: Output(name, "children") for name in _TEXTS},
    ids.PAGE: Output(ids.PAGE, "className"),
    ids.SHOWN: Output(ids.SHOWN, "data"),
}
SUPERSEDED: dict[str, Any] = dict.fromkeys(OUTPUTS, no_update) | {ids.SHOWN: {"superseded": True}}


def refusal(message: str) -> dict[str, Any]:
    """Empties every part, so that nothing of the previous patient stays."""
    parts = {ids.BANNER: html.H1("No patient shown"), ids.NOTICES: error_notice(message)}
    state = {ids.PAGE: "nobody no-figures", ids.SHOWN: {}}
    return dict.fromkeys(_TEXTS) | parts | state


def answer(view: PatientView, options: Mapping[str, Any]) -> dict[str, Any]:
    outlook = view.outlook
    parts: dict[str, Any] = dict.fromkeys(_TEXTS) | {
        name: write(outlook) for name, write in _ALWAYS.items()
    }
    parts[ids.SHOWN] = _for_the_script(outlook) | {"nearby": view.nearby}
    states = {
        "living" if outlook.standing == LIVING else "ended": True,
        "entered": outlook.record.entries,
        "typed": outlook.unsaved or outlook.refusal or outlook.replaced,
        "competing": ids.INCIDENCE in _figures(outlook),
        "no-curves": not outlook.curved,
        "no-figures": outlook.obstacle,
    }
    parts[ids.PAGE] = " ".join(name for name, holds in states.items() if holds)
    if outlook.obstacle:
        notice = error_notice(f"{outlook.obstacle}.", "No forecast for this patient")
        return parts | {ids.NOTICES: notice}
    # The script draws these, those in sight first.
    parts[ids.SHOWN]["figures"] = {name: draw(outlook) for name, draw in _figures(outlook).items()}
    if waiting_list := transplant.panel(outlook.model):
        parts[ids.WAITING] = waiting_list.render(outlook, options)
    return parts | {name: write(outlook) for name, write in _OF_A_FORECAST.items()}


def sketch(outlook: Outlook, wanted: Collection[str]) -> dict[str, dict[str, Any]]:
    """Just these parts, for a slider in mid-drag. A whole answer follows when it rests."""
    kinds = {"texts": _ALWAYS | _OF_A_FORECAST, "figures": _figures(outlook)}
    wanted = () if outlook.obstacle else wanted
    return {
        kind: {name: make(outlook) for name, make in makers.items() if name in wanted}
        for kind, makers in kinds.items()
    }


def _figures(outlook: Outlook) -> dict[str, Callable[[Outlook], Any]]:
    drawn: dict[str, Callable[[Outlook], Any]] = {ids.HISTORY: figures.history_figure}
    if outlook.curved:
        drawn[ids.SURVIVOR] = figures.survivor_figure
        drawn[ids.HAZARD] = figures.hazard_figure
        drawn[ids.CUMULATIVE_HAZARD] = figures.cumulative_hazard_figure
    if outlook.labels.competing and outlook.horizons:
        drawn[ids.INCIDENCE] = figures.incidence_figure
    for k, marker in enumerate(outlook.setting.in_view(outlook.marker)):
        drawn[ids.marker_graph(k)] = partial(figures.marker_figure, marker=marker)
    return drawn


def in_the_list(place: Place | None) -> dict[str, Any]:
    """For a patient opened from the unit list, so that next and previous follow that list."""
    if place is None:
        return {"place": "Back to the list"}
    return {
        "nearby": place.nearby,
        "place": f"{count(place.number)} of {count(place.of)} in the list",
    }


def _for_the_script(outlook: Outlook) -> dict[str, Any]:
    record = outlook.record
    followed = record.today - outlook.model.origin
    ahead = max(outlook.setting.horizons[0].length, followed / 4) * (outlook.standing == LIVING)
    return {
        "patient": record.id,
        "at": outlook.at,
        "today": record.today,
        "latest": max(outlook.at, record.today + ahead),
        "visits": outlook.visits,
        "markers": outlook.setting.in_view(outlook.marker),
        "predicted": [] if outlook.obstacle else outlook.predicted.tolist(),
        "entries": {
            entry.id: {
                "time": record.date_of(entry.time) or written(entry.time),
                "values": {entry.marker: written(entry.value)},
                "details": dict(entry.details),
            }
            for entry in record.entries
        },
        "entered": {"start": record.start, "details": record.details} if record.by_hand else None,
    }
