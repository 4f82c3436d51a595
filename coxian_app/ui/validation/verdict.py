"""The sentence on how well a model forecasts."""

from dash.development.base_component import Component

from coxian_app.ui.components import notice
from coxian_app.verdict import Verdict


def verdict_notice(verdict: Verdict) -> Component | None:
    return notice(verdict.tone, verdict.text)
