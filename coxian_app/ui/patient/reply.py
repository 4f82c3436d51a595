"""One reply to the patient page. Its parts travel together, so they are all of one patient."""

from collections.abc import Mapping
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

_TEXTS = (
    ids.BANNER,
    ids.MODE,
    ids.NOTICES,
    ids.CHANCES,
    ids.MULTIPLIER,
    ids.DRIVERS,
    ids.CAPTION,
    ids.PHASES,
    ids.CHANGE,
    ids.WAITING,
    ids.TRIAL_NOTE,
    ids.ENTRIES,
)
_CURVES = {
    ids.HISTORY: figures.history_figure,
    ids.SURVIVOR: figures.survivor_figure,
    ids.HAZARD: figures.hazard_figure,
    ids.CUMULATIVE_HAZARD: figures.cumulative_hazard_figure,
}
OUTPUTS = {
    **{name: Output(name, "children") for name in _TEXTS},
    ids.PAGE: Output(ids.PAGE, "className"),
    ids.SHOWN: Output(ids.SHOWN, "data"),
}
SUPERSEDED = dict.fromkeys(OUTPUTS, no_update) | {ids.SHOWN: {"superseded": True}}


def refusal(message: str) -> dict[str, Any]:
    """Empties every part, so that nothing of the previous patient stays."""
    parts = {ids.BANNER: html.H1("No patient shown"), ids.NOTICES: error_notice(message)}
    state = {ids.PAGE: "nobody no-figures", ids.SHOWN: {}}
    return dict.fromkeys(_TEXTS) | parts | state


def answer(view: PatientView, options: Mapping[str, Any]) -> dict[str, Any]:
    outlook, markers = view.outlook, view.setting.model.spec.markers
    parts: dict[str, Any] = dict.fromkeys(_TEXTS) | {
        ids.BANNER: summary.banner(outlook),
        ids.MODE: summary.mode(outlook),
        ids.TRIAL_NOTE: panels.trial_note(outlook),
        ids.ENTRIES: panels.entries(outlook),
        ids.PAGE: ("living" if outlook.standing == LIVING else "ended")
        + " entered" * bool(outlook.record.entries)
        + " typed" * bool(outlook.unsaved or outlook.refusal or outlook.replaced),
        ids.SHOWN: _for_the_script(outlook) | {"nearby": view.nearby},
    }
    if outlook.obstacle:
        parts[ids.PAGE] += " no-figures"
        parts[ids.NOTICES] = error_notice(f"{outlook.obstacle}.", "No forecast for this patient")
        return parts
    # The script draws these, those in sight first.
    parts[ids.SHOWN]["figures"] = {
        **{name: draw(outlook) for name, draw in _CURVES.items()},
        **{ids.marker_graph(k): figures.marker_figure(outlook, m) for k, m in enumerate(markers)},
    }
    if outlook.labels.competing and outlook.horizons:
        parts[ids.SHOWN]["figures"][ids.INCIDENCE] = figures.incidence_figure(outlook)
        parts[ids.PAGE] += " competing"
    return parts | {
        ids.NOTICES: caution_notice(flags(outlook)),
        ids.CHANCES: chances(outlook),
        ids.MULTIPLIER: summary.multiplier(outlook),
        ids.CHANGE: summary.change(outlook),
        ids.WAITING: transplant.render(outlook, options),
        ids.DRIVERS: panels.drivers(outlook),
        ids.CAPTION: summary.caption(outlook),
        ids.PHASES: panels.phases(outlook),
    }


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
    ahead = max(outlook.setting.horizons[0].length, record.today / 4) * (outlook.standing == LIVING)
    return {
        "patient": record.id,
        "at": outlook.at,
        "today": record.today,
        "latest": max(outlook.at, record.today + ahead),
        "visits": outlook.visits,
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
