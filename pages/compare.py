"""Fits of one cohort side by side."""

import dash
import dash_mantine_components as dmc
from dash import Input, Output, State, callback, clientside_callback, dcc, html
from dash.development.base_component import Component

from coxian_app.report.comparison import comparison, lettered
from coxian_app.service import cohorts, fits
from coxian_app.service.comparison import rivals
from coxian_app.ui.components import (
    Content,
    badge,
    card,
    cohort_crumbs,
    empty_state,
    options,
    page,
    page_header,
    simulated_badge,
)
from coxian_app.ui.fit.blocks import render
from coxian_app.ui.links import link, link_button
from coxian_app.web.identity import current_account

dash.register_page(
    __name__, path_template="/cohorts/<cohort_id>/compare", title="Compare fits · Coxian"
)

COHORT = "compare-cohort"
CHOSEN = "compare-chosen"
BODY = "compare-body"
MOST_FITS = 6


def layout(cohort_id: str = "", **query: str) -> Component:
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
    offered = {fit.id: fit.name + " (published)" * fit.published for fit in stored}
    asked = [each for each in dict.fromkeys(str(query.get("fits")).split(",")) if each in offered]
    usual = [fit.id for fit in sorted(stored, key=lambda fit: not fit.published)[:4]]
    picker = dmc.MultiSelect(
        id=CHOSEN,
        label=f"Fits to compare (up to {MOST_FITS})",
        data=options(offered),
        value=asked[:MOST_FITS] or usual,
        maxValues=MOST_FITS,
    )
    return page(header, card(picker), page(id=BODY), dcc.Store(COHORT, data=cohort.id))


# The address and the tab both keep the choice: for a reload or a link, and for a later visit.
clientside_callback(
    """(chosen, offered, cohort) => {
        const key = `compare-${cohort}`, arriving = !dash_clientside.callback_context.triggered_id;
        const known = (id) => offered.some((option) => option.value === id);
        const kept = (sessionStorage.getItem(key) ?? "").split(",").filter(known);
        const asked = new URLSearchParams(location.search).has("fits");
        const restore = arriving && kept.length && !asked;
        const ids = restore ? kept : chosen;
        if (!arriving) sessionStorage.setItem(key, ids.join(","));
        if (restore || !arriving) history.replaceState(history.state, "", `?fits=${ids.join(",")}`);
        return ids;
    }""",
    Output(CHOSEN, "value"),
    Input(CHOSEN, "value"),
    State(CHOSEN, "data"),
    State(COHORT, "data"),
)


@callback(Output(BODY, "children"), Input(CHOSEN, "value"), State(COHORT, "data"))
def compare(chosen: list[str], cohort_id: str) -> Content:
    found = rivals(current_account(), cohort_id, chosen[:MOST_FITS])
    if not found:
        return empty_state("Choose the fits to compare")
    links = [
        html.Div(
            [link(name, f"/fits/{rival.id}"), *[badge("Published", "success")] * rival.published],
            className="fit-badges",
        )
        for name, rival in zip(lettered(found), found, strict=True)
    ]
    return [card(links), *render(comparison(found))]
