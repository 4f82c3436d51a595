"""What the patient and unit pages share: the choice of cohort, and the name of the model."""

from collections.abc import Callable

import dash_mantine_components as dmc
from dash.development.base_component import Component

from coxian_app.formatting import day
from coxian_app.service import patients
from coxian_app.service.caseload import NoModel, Setting
from coxian_app.ui.components import (
    Content,
    aria,
    badge,
    empty_state,
    error_notice,
    page,
    page_header,
    simulated_badge,
)
from coxian_app.verdict import Verdict
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError


def for_cohort(
    title: str,
    picker_id: str,
    cohort_id: str | None,
    fit_id: str | None,
    draw: Callable[[Setting, Verdict, Component], Component],
) -> Component:
    """A page about the cohort asked for, or else the likeliest; or why there is none."""
    account = current_account()
    cohorts = patients.cohort_choices(account)
    if not (cohort_id := cohort_id or next(iter(cohorts), None)):
        advice = "An administrator can give you access to one, and an analyst can import one."
        return page(
            page_header(title), empty_state("You have no cohort yet", advice, icon="layers")
        )
    picker = dmc.Select(
        id=picker_id,
        data=[{"value": key, "label": name} for key, name in cohorts.items()],
        value=cohort_id,
        allowDeselect=False,
        className="cohort-picker",
        **aria(label="Cohort"),
    )
    try:
        return draw(*patients.setting(account, cohort_id, fit_id), picker)
    except NoModel as error:
        reason: Content = empty_state("No forecasts yet", str(error), icon="pulse")
    except InputError as error:
        reason = error_notice(str(error), "This cohort cannot be forecast")
    return page(page_header(title, actions=[picker]), reason)


def model_name(setting: Setting) -> str:
    if setting.version:
        return f"Version {setting.version}, published {day(setting.dated)}"
    return f"{setting.fit_name}, {day(setting.dated)}"


def setting_badges(setting: Setting) -> list[Component]:
    badges = [simulated_badge()] if setting.simulated else []
    if not setting.version:
        badges.append(badge("Unpublished model: not for clinical use", "caution"))
    if not setting.model.converged:
        badges.append(badge("The fit did not converge", "error"))
    return badges
