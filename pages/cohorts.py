"""The cohorts that an analyst may work on."""

import dash
from dash import html
from dash.development.base_component import Component

from coxian_app.formatting import count, day, plural
from coxian_app.service import cohorts, imports, watch
from coxian_app.ui.components import (
    Content,
    badge,
    card,
    empty_state,
    page,
    page_header,
    simulated_badge,
)
from coxian_app.ui.erasure import purge_notice
from coxian_app.ui.links import download_button, link, link_button
from coxian_app.ui.tables import table
from coxian_app.web.identity import current_account

dash.register_page(__name__, path="/cohorts", title="Cohorts · Coxian")

HEADERS = ["Cohort", "Patients", "Events", "Results", "Fits", "Forecasts", "Last extract"]


def layout(**_: str) -> Component:
    listed = [cohort for cohort in cohorts.listing(current_account()) if cohort.extracts]
    upload = link_button("Import a cohort", "/import", icon="upload")
    if listed:
        body = card(table(HEADERS, map(_row, listed), numeric=[1, 2, 3, 4]))
    else:
        text = "Import a table of repeated results, or ask an administrator for access to one."
        body = empty_state("No cohorts yet", text, upload, icon="layers")
    template = card(
        title="Need a template?",
        description="These files of simulated patients have a row for each visit, with the "
        "outcome repeated on a patient's rows. Lab extracts and a separate table of "
        "patients work too.",
        actions=[
            download_button("Kidney demo", "/downloads/simulated-kidney-clinic.csv"),
            download_button("Haemodialysis demo", "/downloads/simulated-demo.csv"),
            download_button("Waiting list demo", "/downloads/simulated-liver-list.csv"),
        ],
    )
    header = page_header("Cohorts", "Import data, fit a model and publish it.", actions=[upload])
    return page(header, purge_notice(), body, _unfinished(), template)


def _unfinished() -> Component | None:
    begun = imports.unfinished(current_account())
    if not begun:
        return None
    return card(
        html.Ul([html.Li(link(name, f"/import/{upload}")) for upload, name in begun.items()]),
        title="Your unfinished imports",
        description="Nothing is saved from these yet. Each is deleted a day after its upload.",
    )


def _row(cohort: cohorts.Listed) -> list[Content]:
    extract = cohort.extracts[0]
    name = [
        link(cohort.name, f"/cohorts/{cohort.id}"),
        simulated_badge() if cohort.simulated else None,
        badge(f"{plural(len(cohort.waiting), 'file')} waiting", "error")
        if cohort.waiting
        else None,
    ]
    return [
        html.Div(name, className="actions"),
        count(extract.patients),
        count(extract.events),
        count(extract.results),
        count(cohort.fits),
        _forecasts(cohort),
        html.Span(day(extract.created_at), className="nowrap"),
    ]


def _forecasts(cohort: cohorts.Listed) -> Component:
    if not cohort.published:
        return badge("Not published")
    if cohort.extracts[0].unreadable:
        return badge("Stopped", "error")
    if watch.warnings(current_account(), cohort.id):
        return badge("Check the model", "caution")
    return badge("Published", "success")
