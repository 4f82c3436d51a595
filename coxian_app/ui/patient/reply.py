"""One reply to the patient page. Its parts travel together, so they are all of one patient."""

from collections.abc import Mapping
from typing import Any

from dash import Output, html

from coxian_app.clinic.flags import flags
from coxian_app.clinic.outlook import Outlook
from coxian_app.clinic.standing import LIVING
from coxian_app.figures import patient as figures
from coxian_app.service.patients import PatientView
from coxian_app.ui.components import caution_notice, error_notice
from coxian_app.ui.patient import ids, panels, summary
from coxian_app.ui.patient.layout import views
from coxian_app.ui.patient.method_panels import METHOD_PANELS

_TEXTS = (
    ids.BANNER,
    ids.MODE,
    ids.NOTICES,
    ids.CHANCES,
    ids.MULTIPLIER,
    ids.DRIVERS,
    ids.CAPTION,
    ids.PHASES,
    ids.METHOD,
    ids.TRIAL_NOTE,
    ids.ENTRIES,
)
_CURVES = {
    ids.SURVIVOR: figures.survivor_figure,
    ids.HAZARD: figures.hazard_figure,
    ids.CUMULATIVE_HAZARD: figures.cumulative_hazard_figure,
}
OUTPUTS = {
    **{name: Output(name, "children") for name in _TEXTS},
    ids.VIEW: Output(ids.VIEW, "data"),
    ids.PAGE: Output(ids.PAGE, "className"),
    ids.SHOWN: Output(ids.SHOWN, "data"),
}


def refusal(message: str) -> dict[str, Any]:
    """Empties every part, so that nothing of the previous patient stays."""
    parts = {ids.BANNER: html.H1("No patient shown"), ids.NOTICES: error_notice(message)}
    state = {ids.VIEW: views(living=True), ids.PAGE: "nobody no-figures", ids.SHOWN: {}}
    return dict.fromkeys(_TEXTS) | parts | state


def answer(view: PatientView, options: Mapping[str, Any]) -> dict[str, Any]:
    outlook, markers = view.outlook, view.setting.model.spec.markers
    parts: dict[str, Any] = dict.fromkeys(_TEXTS) | {
        ids.BANNER: summary.banner(outlook, view.setting),
        ids.MODE: summary.mode(outlook),
        ids.TRIAL_NOTE: panels.trial_note(outlook),
        ids.ENTRIES: panels.entries(outlook),
        ids.VIEW: views(outlook.standing == LIVING),
        ids.PAGE: outlook.standing
        + " unsaved" * bool(outlook.unsaved)
        + " entered" * bool(outlook.record.entries),
        ids.SHOWN: _for_the_script(outlook) | {"nearby": view.nearby},
    }
    if outlook.obstacle:
        parts[ids.PAGE] += " no-figures"
        parts[ids.NOTICES] = error_notice(f"{outlook.obstacle}.", "No forecast for this patient")
        return parts
    if method := METHOD_PANELS.get(outlook.model.spec.method):
        parts[ids.METHOD] = method.render(outlook, options)
    # The script draws these, those in sight first.
    parts[ids.SHOWN]["figures"] = {
        **{name: draw(outlook, view.population) for name, draw in _CURVES.items()},
        **{ids.marker_graph(k): figures.marker_figure(outlook, m) for k, m in enumerate(markers)},
    }
    return parts | {
        ids.NOTICES: caution_notice(flags(outlook)),
        ids.CHANCES: summary.chances(outlook),
        ids.MULTIPLIER: summary.multiplier(outlook),
        ids.DRIVERS: panels.drivers(outlook),
        ids.CAPTION: summary.caption(outlook),
        ids.PHASES: panels.phases(outlook),
    }


def _for_the_script(outlook: Outlook) -> dict[str, Any]:
    record = outlook.record
    ahead = max(outlook.horizons[0].length, record.today / 4) if outlook.horizons else 0.0
    return {
        "patient": record.id,
        "at": outlook.at,
        "today": record.today,
        "latest": max(outlook.at, record.today + ahead),
        "visits": outlook.visits,
        "predicted": [] if outlook.obstacle else outlook.predicted.tolist(),
        "entries": {
            entry.id: {
                "time": record.date_of(entry.time) or entry.time,
                "values": {entry.marker: entry.value},
            }
            | {"details": dict(entry.details)}
            for entry in record.entries
        },
    }
