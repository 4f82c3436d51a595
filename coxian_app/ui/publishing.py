"""The card on which an analyst publishes a model to clinicians, or rolls one back."""

from collections.abc import Sequence

import dash_mantine_components as dmc
from dash import Input, State, callback, dcc, html
from dash.development.base_component import Component

from coxian_app.formatting import moment
from coxian_app.service import publishing
from coxian_app.service.publishing import Publication, Step
from coxian_app.ui.components import Content, badge, card, caution_notice, info_notice
from coxian_app.ui.confirming import confirm_button
from coxian_app.ui.feedback import redraw_page, toast
from coxian_app.ui.links import link
from coxian_app.ui.tables import table
from coxian_app.web.identity import current_account

SUBJECT = "publishing-subject"
PUBLISH = "publishing-publish"
ROLL_BACK = "publishing-roll-back"


def publishing_card(cohort_id: str, fit_id: str | None = None) -> Component:
    """What clinicians see of this cohort. With a fit, it offers to publish that fit."""
    history = publishing.history(current_account(), cohort_id)
    current, before, *_ = [*(each for each in history if not each.rolled_back_at), None, None]
    subject = {"cohort_id": cohort_id, "fit_id": fit_id, "version": current and current.version}
    step = publishing.step(current_account(), fit_id) if fit_id else None
    notices, buttons = _offer(step, bool(current and current.fit_id == fit_id))
    if current:
        instead = f"version {before.version}" if before else "no forecasts for this cohort"
        question = f"From now on, clinicians will see {instead}."
        label = f"Roll back version {current.version}"
        buttons.append(confirm_button(label, question, "Roll back", ROLL_BACK, variant="default"))
    return card(
        html.P(_sentence(current, fit_id)),
        notices,
        html.Div(buttons, className="actions") if buttons else None,
        _history(history, current) if history else None,
        dcc.Store(id=SUBJECT, data=subject | {"seen": step and step.state}),
        title="What clinicians see",
    )


@callback(Input(PUBLISH, "n_clicks"), State(SUBJECT, "data"), prevent_initial_call=True)
def publish(clicks: int | None, subject: dict) -> None:
    if clicks:
        published = publishing.publish(current_account(), subject["fit_id"], subject["seen"])
        toast(f"Published as version {published.version}.")
        redraw_page()


@callback(Input(ROLL_BACK, "n_clicks"), State(SUBJECT, "data"), prevent_initial_call=True)
def roll_back(clicks: int | None, subject: dict) -> None:
    if clicks:
        publishing.roll_back(current_account(), subject["cohort_id"], subject["version"])
        toast(f"Version {subject['version']} is rolled back.")
        redraw_page()


def _offer(step: Step | None, again: bool) -> tuple[list[Content], list[Component]]:
    """Notices and a button. The verdict is a long page away, so its doubts are repeated here."""
    if step is None or step.in_use:
        return [], []
    verdict = step.verdict
    label = "Publish the new verdict" if again else "Publish this model"
    behind = [verdict.behind] if verdict.behind else []
    notices = [
        info_notice("It has been validated since. Clinicians still read the earlier verdict.")
        if again
        else None,
        caution_notice(step.obstacle),
        caution_notice([*behind, *verdict.doubts], "Before you publish"),
    ]
    if step.obstacle:
        return notices, [dmc.Button(label, disabled=True)]
    question = "From now on, clinicians will see this model's forecasts, cautions and verdict:"
    said = " ".join([question, verdict.text, *verdict.warnings, *behind])
    return notices, [confirm_button(label, said, "Publish", PUBLISH)]


def _sentence(current: Publication | None, fit_id: str | None) -> str:
    if current is None:
        advice = "" if fit_id else " Open a fit to publish it."
        return f"No model is published, so clinicians see no forecasts for this cohort.{advice}"
    which = "this model" if current.fit_id == fit_id else f"'{current.fit_name}'"
    return f"Clinicians see {which}, as version {current.version}."


def _history(history: Sequence[Publication], current: Publication | None) -> Component:
    def state(each: Publication) -> Content:
        if each.rolled_back_at:
            return f"Rolled back by {each.rolled_back_by}, {moment(each.rolled_back_at)}"
        return badge("In use", "success") if each is current else "Replaced"

    rows = [
        [
            str(each.version),
            link(each.fit_name, f"/fits/{each.fit_id}"),
            f"{each.published_by}, {moment(each.published_at)}",
            state(each),
        ]
        for each in history
    ]
    return table(["Version", "Model", "Published by", "State"], rows)
