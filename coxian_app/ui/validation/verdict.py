"""The sentence on how well a model forecasts."""

from dash.development.base_component import Component

from coxian_app.ui.components import notice
from coxian_app.verdict import Verdict


def verdict_notice(verdict: Verdict) -> Component | None:
    return notice(verdict.tone, verdict.text)


def doubt_notice(verdict: Verdict) -> Component | None:
    """For the top of a page, so that nobody reads a poor model's figures before its verdict."""
    if not (verdict.warnings or (verdict.checked and verdict.tone == "caution")):
        return None
    title = "This model's check raised doubts about its figures"
    return notice("caution", [*verdict.warnings, verdict.text], title)
