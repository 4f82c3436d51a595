"""What an import found and left out, from `Imported.to_dict`."""

from typing import Any

import dash_mantine_components as dmc
from dash import html
from dash.development.base_component import Component

from coxian_app.formatting import capitalised, plural
from coxian_app.importing.names import without_options
from coxian_app.importing.rules import RULES
from coxian_app.ui.components import Content, Tone, badge, card, success_notice
from coxian_app.ui.links import download_button

RULE = "import-rule"
Report = dict[str, Any]

_LEVELS: dict[str, tuple[str, Tone]] = {
    "stop": ("Needs a decision", "error"),
    "warning": ("Check", "caution"),
    "note": ("Note", "neutral"),
}


def flow_card(report: Report, event_name: str) -> Component:
    steps = report["flow"]
    items = []
    for step in steps:
        whole = step is steps[0] or step is steps[-1]
        counts = [plural(step["rows"], "row")]
        if step["patients"] or whole:
            counts += [plural(step["patients"], "patient"), plural(step["events"], "event")]
        label = step["label"] if whole else f"Left out: {step['label'].lower()}"
        parts = [html.Span(label), html.Span(" · ".join(counts))]
        items.append(html.Li(parts, className="flow-whole" if whole else "flow-out"))
    if len(items) == 2:
        items.insert(1, html.Li("Nothing was left out", className="flow-out muted"))

    def meaning(status: dict[str, Any]) -> str:
        words = {"event": event_name, "competing": f"{status.get('name')}, a competing event"}
        return words.get(status["meaning"], status["meaning"])

    meanings = [
        f"‘{status['value']}’ is {meaning(status)} ({plural(status['patients'], 'patient')})"
        for status in report["statuses"]
    ]
    return card(
        html.Ol(items, className="flow", id="import-flow"),
        html.P(f"Status: {'; '.join(meanings)}.", className="muted") if meanings else None,
        title="From rows read to patients analysed",
    )


def findings_card(report: Report, download: str, choosing: bool = False) -> Component:
    """With `choosing`, each rule is offered once, under the last finding that it settles."""
    findings = report["findings"]
    last = {finding["rule"]: finding for finding in findings}
    shown = [_finding(each, choosing and last[each["rule"]] is each) for each in findings]
    has_rows = any(finding["rows"] for finding in findings)
    return card(
        html.Div(shown, className="findings", id="import-findings")
        if shown
        else success_notice("Every row passed every check."),
        title="Checks",
        actions=[download_button("Problem rows", download)] if has_rows else (),
    )


def _finding(finding: dict[str, Any], offer_rule: bool) -> Component:
    label, tone = _LEVELS[finding["level"]]
    if finding["level"] == "stop" and not finding["rule"]:
        label = "Must be fixed"
    detail = f"{finding['example']} {without_options(finding['advice'])}".strip()
    lines: list[Content] = [
        html.Span(finding["summary"]),
        html.Span(detail, className="muted") if detail else None,
    ]
    if offer_rule and finding["rule"]:
        lines.append(_rule(finding["rule"], finding["choice"]))
    elif finding["action"]:
        lines.append(html.Span(f"Rule: {finding['action']}.", className="muted"))
    return html.Div([badge(label, tone), html.Div(lines)], className="finding")


def _rule(name: str, choice: str | None) -> Component:
    rule = RULES[name]
    options = [
        dmc.Radio(label=capitalised(does), value=value) for value, does in rule.choices.items()
    ]
    return dmc.RadioGroup(
        dmc.Stack(options, gap=6, mt=6),
        id={"type": RULE, "name": name},
        label=f"Rule for {rule.subject}",
        value=choice,
    )
