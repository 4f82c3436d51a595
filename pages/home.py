"""The start page, which passes a newcomer to a demo patient, and others to their first section."""

import dash
from dash.development.base_component import Component

from coxian_app.service import patients
from coxian_app.service.caseload import VIEWERS
from coxian_app.ui.components import empty_state, page, page_header
from coxian_app.ui.redirect import redirect
from coxian_app.ui.shell import sections_for
from coxian_app.web.identity import current_account

dash.register_page(__name__, path="/", title="Coxian")


def layout(**_: str) -> Component:
    account = current_account()
    sections = sections_for(account.roles)
    if not sections:
        advice = empty_state("You have no role yet", "Ask an administrator for one.", icon="lock")
        return page(page_header("Welcome"), advice)
    if account.holds(*VIEWERS) and patients.has_only_demos(account):
        return redirect("/patient")
    return redirect(sections[0].paths[0])
