"""One fit: the verdict, then the report in tabs."""

from typing import Any, cast

import dash
import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, clientside_callback, ctx, dcc, html, no_update
from dash.development.base_component import Component

from coxian_app.formatting import moment
from coxian_app.service import fits, jobs, reports
from coxian_app.service.fits import StoredFit
from coxian_app.ui.components import (
    Content,
    aria,
    badge,
    cohort_crumbs,
    info_notice,
    page,
    page_header,
    simulated_badge,
)
from coxian_app.ui.fit import tabs
from coxian_app.ui.fit.blocks import PATIENT_GRAPH
from coxian_app.ui.fit.managing import managing_card
from coxian_app.ui.fit.stating import APPLIED
from coxian_app.ui.links import href, link_button
from coxian_app.ui.publishing import publishing_card
from coxian_app.ui.validation.tab import VALIDATION
from coxian_app.web.identity import current_account
from coxian_core import worked_example

dash.register_page(__name__, path_template="/fits/<fit_id>", title="Fit · Coxian")

VERDICT = "report-verdict"
TABS = "report-tabs"
TAB = "report-tab"
PANEL = "report-panel"
PUBLISHING = "report-publishing"
TO_PUBLISHING = "report-to-publishing"
WATCH = "report-watch"
FINISHED = "report-finished"


def layout(fit_id: str = "", tab: str = "", **_: str) -> Component:
    account = current_account()
    fit, parts = fits.opened(account, fit_id), reports.tabs(account, fit_id)
    keys = [key for titles in parts.values() for key in titles]
    finished, working = _work(fit.id)  # before the verdict is read, so that no result is missed
    if tab not in keys:
        tab = "example" if worked_example.is_example(fit.model) else keys[0]
    busy = dcc.Loading(
        page(id=TAB),
        delay_show=250,
        target_components=cast(Any, {TAB: "children"}),
        color="#0b5f8a",
    )
    newer = "The cohort has a newer extract. This page shows the one that was fitted."
    return page(
        _header(fit),
        info_notice(newer) if fit.outdated else None,
        page(tabs.tab(fit.id, "verdict"), id=VERDICT),
        dmc.Tabs(
            [
                dmc.TabsList([_part(question, titles) for question, titles in parts.items()]),
                html.Div(busy, id=PANEL, role="tabpanel", **aria(label="The open tab")),
            ],
            id=TABS,
            value=tab,
            className="fit-tabs",
        ),
        html.Div(publishing_card(fit.cohort_id, fit.id), id=PUBLISHING),
        managing_card(fit),
        dcc.Store(tabs.FIT, data=fit.id),
        dcc.Store(FINISHED, data=finished),
        dcc.Interval(WATCH, interval=1000, disabled=not working),
        dcc.Location(tabs.GO_TO, refresh="callback-nav"),
    )


def _part(question: str, titles: dict[str, str]) -> Component:
    controls = aria(controls=PANEL)  # one panel serves every tab, so only the open one is drawn
    own = [dmc.TabsTab(title, value=key, **controls) for key, title in titles.items()]
    return html.Div([html.Span(question), html.Div(own)], className="fit-part")


def _work(fit_id: str) -> tuple[list[str], bool]:
    """The jobs on this fit that have ended, and whether any has not."""
    every = jobs.of_fit(current_account(), fit_id)
    return [job.id for job in every if not job.active], any(job.active for job in every)


def _header(fit: StoredFit) -> Component:
    cohort = f"/cohorts/{fit.cohort_id}"
    origin = f"Fitted to extract {fit.extract_number}" if fit.extract_id else "Entered"
    change, form = ("Change and refit", "fit") if fit.extract_id else ("Edit a copy", "enter")
    badges = [simulated_badge()] if fit.simulated else []
    if fit.published:
        badges.append(badge("Published", "success"))
    return page_header(
        fit.name,
        f"{origin} by {fit.created_by}, {moment(fit.created_at)}",
        crumbs=cohort_crumbs(fit.cohort_id, fit.cohort_name),
        badges=badges,
        actions=[
            link_button("Compare", f"{cohort}/compare", primary=False, icon="layers"),
            link_button(change, f"{cohort}/{form}", primary=False, like=fit.id),
            dmc.Button("Publishing", id=TO_PUBLISHING, variant="default"),
            link_button(
                "See patients", "/patient", icon="person", cohort=fit.cohort_id, fit=fit.id
            ),
        ],
    )


# The address keeps the tab, so that a reload or the Back button returns to it.
clientside_callback(
    '(tab) => history.replaceState(history.state, "", `?tab=${encodeURIComponent(tab)}`)',
    Input(TABS, "value"),
    prevent_initial_call=True,
)
clientside_callback(
    f'() => document.getElementById("{PUBLISHING}").scrollIntoView()',
    Input(TO_PUBLISHING, "n_clicks"),
    prevent_initial_call=True,
)


@callback(Output(TAB, "children"), Input(TABS, "value"), State(tabs.FIT, "data"))
def show_tab(key: str, fit_id: str) -> Content:
    return tabs.tab(fit_id, key)


@callback(
    Output(VERDICT, "children"),
    Output(PUBLISHING, "children"),
    Output(FINISHED, "data"),
    Output(WATCH, "disabled"),
    Input(WATCH, "n_intervals"),
    Input(tabs.BOOTSTRAP.job, "data", allow_optional=True),
    Input(VALIDATION.job, "data", allow_optional=True),
    State(FINISHED, "data"),
    State(tabs.FIT, "data"),
    prevent_initial_call=True,
    running=[(Output(WATCH, "max_intervals"), 0, -1)],
)
def watch(_: int, __: Any, ___: Any, seen: list[str], fit_id: str) -> tuple[Any, ...]:
    """A tab's own panel goes when the tab is left, so the page follows the work itself."""
    finished, working = _work(fit_id)
    if finished == seen:
        return no_update, no_update, no_update, not working
    fit = fits.get(current_account(), fit_id)
    return (
        tabs.tab(fit.id, "verdict"),
        publishing_card(fit.cohort_id, fit.id),
        finished,
        not working,
    )


@callback(
    Output(VERDICT, "children", allow_duplicate=True),
    Output(tabs.EFFECTS, "children"),
    Input(APPLIED, "data"),
    State(tabs.FIT, "data"),
    prevent_initial_call=True,
)
def show_stated_effects(applied: int | None, fit_id: str) -> tuple[Content, Content]:
    if not applied:
        return no_update, no_update
    return tabs.tab(fit_id, "verdict"), tabs.section(fit_id, "effects")


@callback(
    Output(tabs.GO_TO, "href"),
    Input({"type": PATIENT_GRAPH, "key": ALL}, "clickData"),
    State(tabs.FIT, "data"),
    prevent_initial_call=True,
)
def open_patient(_: list[Any], fit_id: str) -> Any:
    clicked = next((change["value"] for change in ctx.triggered if change["value"]), None)
    if clicked is None:
        return no_update
    fit, patient = fits.get(current_account(), fit_id), clicked["points"][0]["customdata"]
    return href("/patient", cohort=fit.cohort_id, patient=patient, fit=fit.id)
