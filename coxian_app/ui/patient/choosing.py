"""What the patient and unit pages share: the choice of cohort, and what is said of the model."""

import re
import secrets
from collections.abc import Callable
from typing import Any, NamedTuple

import dash_mantine_components as dmc
from dash import dcc, html
from dash.development.base_component import Component

from coxian_app.clinic.setting import Edition, Setting
from coxian_app.service import patients
from coxian_app.service.caseload import NoModel
from coxian_app.ui.components import (
    Content,
    aria,
    badge,
    caution_notice,
    empty_state,
    error_notice,
    info_notice,
    options,
    page,
    page_header,
    simulated_badge,
)
from coxian_app.ui.links import href
from coxian_app.ui.patient.fields import data
from coxian_app.ui.validation.verdict import doubt_notice
from coxian_app.verdict import Verdict
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError


class Frame(NamedTuple):
    """What either page is drawn from."""

    setting: Setting
    verdict: Verdict
    picker: Component
    news: Component | None  # what has changed since the page was last drawn

    def notices(self) -> list[Component]:
        """For the top of the page."""
        drift = caution_notice(self.setting.watch or None, "This model no longer fits the unit")
        return [each for each in (self.news, drift, doubt_notice(self.verdict)) if each]

    def root(self, id: str, store: str, children: list[Content], **more: Any) -> Component:
        """The page, with what assets/clinic.js needs to know of it in `store`."""
        setting, drawn = self.setting, secrets.token_hex(4)
        given = {
            "account": current_account().id,
            "cohort": setting.cohort_id,
            "fit": setting.fit_id,
            "published": bool(setting.version),
            "edition": str(setting.edition),
            "routes": href("/patient/record"),
            "drawn": drawn,
        }
        children = [*children, dcc.Store(store, data=given | more)]
        return html.Div(children, id=id, key=drawn, **data(drawn=drawn))


def for_cohort(
    title: str,
    picker_id: str,
    cohort_id: str | None,
    fit_id: str | None,
    was: str | None,
    draw: Callable[[Frame], Component],
) -> Component:
    """A page about the cohort asked for, or else the likeliest; or why there is none.

    `was` is the edition of the page that this one replaces.
    """
    account = current_account()
    cohorts = patients.cohort_choices(account)
    if not (cohort_id := cohort_id or next(iter(cohorts), None)):
        advice = "An administrator can give you access to one, and an analyst can import one."
        return page(
            page_header(title), empty_state("You have no cohort yet", advice, icon="layers")
        )
    picker = dmc.Select(
        id=picker_id,
        data=options(cohorts),
        value=cohort_id,
        allowDeselect=False,
        className="cohort-picker",
        **aria(label="Cohort"),
    )
    news = _news(was, patients.edition(account, cohort_id)) if was else None
    try:
        return draw(Frame(*patients.setting(account, cohort_id, fit_id), picker, news))
    except NoModel as error:
        reason: Content = empty_state("No forecasts yet", str(error), icon="pulse")
    except InputError as error:
        reason = error_notice(str(error), "This cohort cannot be forecast")
    return page(page_header(title, actions=[picker]), news, reason)


def is_superseded(asked: dict[str, Any]) -> bool:
    """Whether a page's request comes from a page that must be drawn again."""
    drawn_for = asked.get("edition")
    return bool(drawn_for) and drawn_for != str(
        patients.edition(current_account(), asked["cohort"])
    )


def setting_badges(setting: Setting) -> list[Component]:
    badges = [simulated_badge()] if setting.simulated else []
    if not setting.version:
        badges.append(badge("Unpublished model: not for clinical use", "caution"))
    if not setting.model.converged:
        badges.append(badge("The fit did not converge", "error"))
    return badges


def _news(was: str, now: Edition) -> Component | None:
    if not re.fullmatch(r"\d{1,9}\.\d{1,9}", was):
        return None
    then, changes = Edition(*map(int, was.split("."))), []
    if now.version > then.version:
        replaced = f" in place of version {then.version}" if then.version else ""
        changes.append(f"Version {now.version} of the model was published{replaced}.")
    elif now.version < then.version:
        back = f" Version {now.version} is in use again." if now.version else ""
        changes.append(f"Version {then.version} of the model was withdrawn.{back}")
    if now.extract != then.extract:
        changes.append("New data were imported.")
    return info_notice(" ".join(changes) or None, "This page has been brought up to date")
