"""Fits of one cohort side by side."""

import dash
import dash_mantine_components as dmc
from dash import Input, Output, State, callback, dcc
from dash.development.base_component import Component

from coxian_app.report.comparison import Rival, comparison
from coxian_app.service import cohorts, fits, validation
from coxian_app.ui.components import (
    Content,
    card,
    cohort_crumbs,
    empty_state,
    options,
    page,
    page_header,
    simulated_badge,
)
from coxian_app.ui.fit.blocks import render
from coxian_app.ui.links import link_button
from coxian_app.web.identity import current_account

dash.register_page(
    __name__, path_template="/cohorts/<cohort_id>/compare", title="Compare fits · Coxian"
)

COHORT = "compare-cohort"
CHOSEN = "compare-chosen"
BODY = "compare-body"
MOST_FITS = 6


def layout(cohort_id: str = "", **_: str) -> Component:
    account = current_account()
    cohort, stored = cohorts.about(account, cohort_id), fits.of_cohort(account, cohort_id)
    new_fit = link_button("Fit a model", f"/cohorts/{cohort.id}/fit", icon="chart")
    header = page_header(
        "Compare fits",
        crumbs=cohort_crumbs(cohort.id, cohort.name),
        badges=[simulated_badge()] if cohort.simulated else (),
        actions=[new_fit] if stored else [],
    )
    if not stored:
        return page(header, empty_state("This cohort has no fits yet", action=new_fit))
    picker = dmc.MultiSelect(
        id=CHOSEN,
        label=f"Fits to compare (up to {MOST_FITS})",
        data=options({fit.id: fit.name for fit in stored}),
        value=[fit.id for fit in stored[:4]],
        maxValues=MOST_FITS,
    )
    return page(header, card(picker), page(id=BODY), dcc.Store(COHORT, data=cohort.id))


@callback(Output(BODY, "children"), Input(CHOSEN, "value"), State(COHORT, "data"))
def compare(chosen: list[str], cohort_id: str) -> Content:
    account = current_account()
    stored = {fit.id: fit for fit in fits.of_cohort(account, cohort_id)}
    rivals = [
        Rival(
            fit.name,
            fit.model,
            fit.extract_number,
            *list(validation.results(account, fit.id).values())[:1],
        )
        for fit in filter(None, map(stored.get, chosen[:MOST_FITS]))
    ]
    return render(comparison(rivals)) if rivals else empty_state("Choose the fits to compare")
