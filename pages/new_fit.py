"""Fit a model to a cohort."""

from typing import Any

import dash
from dash import Input, Output, State, callback, clientside_callback, dcc, no_update
from dash.development.base_component import Component

from coxian_app.formatting import plural
from coxian_app.service import fits
from coxian_app.ui.components import (
    card,
    cohort_crumbs,
    error_notice,
    page,
    page_header,
    simulated_badge,
)
from coxian_app.ui.fit import form
from coxian_app.ui.fit.job_panel import JobPanel
from coxian_app.ui.fit.listing import fits_card
from coxian_app.ui.links import href, link_button
from coxian_app.ui.redirect import redirect
from coxian_app.web.identity import current_account
from coxian_core.data.spec import MOST_MARKERS, ModelSpec
from coxian_core.errors import InputError

dash.register_page(__name__, path_template="/cohorts/<cohort_id>/fit", title="Fit · Coxian")

COHORT = "fit-cohort"
GO_TO = "fit-go-to"
JOB = JobPanel("fit")


def layout(cohort_id: str = "", like: str = "", **_: str) -> Component:
    """`like` is a fit whose choices the form starts from."""
    account = current_account()
    choices = fits.choices(account, cohort_id)
    latest = fits.awaited(account, cohort_id)
    if latest and latest.result and not like:  # it finished during a reload
        return redirect(f"/fits/{latest.result['fit_id']}")
    markers = choices.mapping.markers[:MOST_MARKERS]
    logged = tuple(name for name in markers if name in choices.mapping.log_markers)
    spec = default = ModelSpec(markers, logged)
    if like:
        spec = fits.get(account, like).model.spec
        latest = latest if latest and latest.active else None
    elif latest:
        spec = ModelSpec(**latest.params["spec"])
    header = page_header(
        "Fit a model",
        f"{plural(choices.patients, 'patient')} with {plural(choices.events, 'event')}. "
        f"Time is in {choices.time_unit}.",
        crumbs=cohort_crumbs(cohort_id, choices.cohort_name),
        badges=[simulated_badge()] if choices.simulated else (),
        actions=[
            link_button("The paper's example", "/worked-example", primary=False),
            link_button("Enter parameters", f"/cohorts/{cohort_id}/enter", primary=False),
        ],
    )
    return page(
        header,
        card(
            form.main_choices(choices, spec),
            form.more_choices(choices, spec, opened=spec != default),
            JOB.layout("Fit the model", latest),
            title="The model",
            description="Every fit is then checked on patients held back from it. "
            "Clinicians see nothing until you publish one.",
        ),
        fits_card(cohort_id),
        dcc.Store(COHORT, data=cohort_id),
        dcc.Location(GO_TO, refresh="callback-nav"),
    )


# Once a fit has started, a reload must find its choices and not those of `like`.
clientside_callback(
    '() => history.replaceState(history.state, "", location.pathname)',
    Input(JOB.job, "data"),
    prevent_initial_call=True,
)


@callback(
    output=JOB.started,
    inputs={"clicks": Input(JOB.start, "n_clicks")},
    state={"cohort_id": State(COHORT, "data"), "values": form.VALUES},
    prevent_initial_call=True,
)
def start(clicks: int | None, cohort_id: str, values: dict[str, Any]) -> list[Any]:
    if not clicks:
        return [no_update, no_update]
    try:
        spec = form.spec_from(values)
        return [fits.start(current_account(), cohort_id, spec, values[form.NAME] or ""), None]
    except InputError as error:
        return [no_update, error_notice(str(error))]


@callback(Output(GO_TO, "href"), Input(JOB.result, "data"), prevent_initial_call=True)
def open_fit(result: dict[str, str] | None) -> Any:
    return href(f"/fits/{result['fit_id']}") if result else no_update
