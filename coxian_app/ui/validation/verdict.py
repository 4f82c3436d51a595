"""The sentence on how well a model forecasts."""

from dash.development.base_component import Component

from coxian_app.ui.components import caution_notice, info_notice, success_notice
from coxian_app.verdict import Verdict

_NOTICES = {"success": success_notice, "info": info_notice, "caution": caution_notice}


def verdict_notice(verdict: Verdict) -> Component | None:
    return _NOTICES[verdict.tone](verdict.text)
