"""What an import found and left out, from `Imported.to_dict`."""

from collections.abc import Sequence
from typing import Any

import dash_mantine_components as dmc
from dash import html, set_props
from dash.development.base_component import Component

from coxian_app.formatting import capitalised, plural
from coxian_app.importing.names import without_options
from coxian_app.importing.rules import RULES, split_key
from coxian_app.ui.components import Content, Tone, badge, card, success_notice
from coxian_app.ui.links import download_button

RULE, TYPED, MORE, BACK = "import-rule", "import-typed", "import-more", "import-fix"
_MARK, _TEXT, _REST = "import-mark", "import-text", "import-rest"
_OWN_VALUE = "=typed"
Finding = dict[str, Any]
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
        f"‘{status.get('label') or status['value']}’ is {meaning(status)} "
        f"({plural(status['patients'], 'patient')})"
        for status in report["statuses"]
    ]
    return card(
        html.Ol(items, className="flow", id="import-flow"),
        html.P(f"Status: {'; '.join(meanings)}.", className="muted") if meanings else None,
        title="From rows read to patients analysed",
    )


def findings_card(report: Report, download: str, choosing: bool = False) -> Component:
    """With `choosing`, findings that one rule settles stand together above its choices."""
    findings = report["findings"]
    if choosing:
        shown = [*_decisions(report, ()), html.Div(_others(report), id=_REST, className="part")]
    else:
        shown = [_row(_mark([each]), _text([each], with_rule=True)) for each in findings]
    has_rows = any(finding["rows"] for finding in findings)
    return card(
        html.Div(shown, className="findings", id="import-findings")
        if findings
        else success_notice("Every row passed every check."),
        title="Checks",
        actions=[download_button("Problem rows", download)] if has_rows else (),
    )


def refresh(report: Report, shown: Sequence[str]) -> None:
    """Rewrites the findings around the choices that are `shown`, which keep place and focus."""
    groups = _groups(report)
    for key in shown:
        set_props(_id(_MARK, key), {"children": _mark(groups.get(key, []))})
        if key in groups:
            set_props(_id(_TEXT, key), {"children": _text(groups[key])})
    if set(groups) - set(shown):
        set_props({"type": MORE, "after": len(shown)}, {"children": _decisions(report, shown)})
    set_props(_REST, {"children": _others(report)})


def standing(report: Report) -> dict[str, str | None]:
    """The choice in force for each rule that has a finding."""
    return {key: group[0]["choice"] for key, group in _groups(report).items()}


def clear(key: str) -> None:
    set_props(_id(RULE, key), {"value": None})


def picked(radios: Sequence[dict], boxes: Sequence[dict]) -> dict[str, str | None]:
    """From Dash's lists of the inputs: each rule on the page, with its choice if it has one."""
    typed = {_key(box): (box.get("value") or "").strip() for box in boxes}
    choices: dict[str, str | None] = {}
    for radio in radios:
        key, choice = _key(radio), radio.get("value")
        if choice == _OWN_VALUE:
            choice = typed.get(key) or None
            fits = not choice or RULES[split_key(key)[0]].action(choice)
            set_props(
                _id(TYPED, key),
                {"error": None if fits else "Write a date as 2024-01-31, and a number as 0.5."},
            )
            choice = choice if fits else None
        choices[key] = choice
    return choices


def _id(kind: str, key: str) -> dict[str, str]:
    return {"type": kind, "of": key.encode().hex()}  # a column's name may be any text


def _key(item: dict) -> str:
    return bytes.fromhex(item["id"]["of"]).decode()


def _groups(report: Report) -> dict[str, list[Finding]]:
    groups: dict[str, list[Finding]] = {}
    for finding in report["findings"]:
        if finding["rule"]:
            groups.setdefault(finding.get("key") or finding["rule"], []).append(finding)
    return groups


def _decisions(report: Report, shown: Sequence[str]) -> list[Component]:
    """Those not yet shown, and a place after them for any that a later choice brings up."""
    rows = [
        _row(
            html.Div(_mark(group), id=_id(_MARK, key)),
            html.Div(_text(group), id=_id(_TEXT, key), className="finding-text"),
            _choices(key, group[0]),
        )
        for key, group in _groups(report).items()
        if key not in shown
    ]
    return [*rows, html.Div(id={"type": MORE, "after": len(shown) + len(rows)}, className="part")]


def _others(report: Report) -> list[Component]:
    rows = []
    for i, each in enumerate(each for each in report["findings"] if not each["rule"]):
        back = dmc.Button("Change the columns", id={"type": BACK, "n": i}, variant="default")
        way_out = html.Div([back, "or correct the file and upload it again."], className="actions")
        rows.append(
            _row(_mark([each]), _text([each]), way_out if each["level"] == "stop" else None)
        )
    return rows


def _row(mark: Component, *lines: Content) -> Component:
    return html.Div([mark, html.Div([*lines], className="finding-text")], className="finding")


def _mark(group: Sequence[Finding]) -> Component:
    if not group:
        return badge("No longer found")
    worst = group[0]
    if worst["level"] == "stop" and not worst["rule"]:
        return badge("Must be fixed", "error")
    return badge(*_LEVELS[worst["level"]])


def _text(group: Sequence[Finding], with_rule: bool = False) -> Component:
    lines = []
    for finding in group:
        rule = f"Rule: {finding['action']}." if with_rule and finding["action"] else ""
        detail = f"{finding['example']} {without_options(finding['advice'])} {rule}".strip()
        lines.append(html.Span(finding["summary"]))
        if detail:
            lines.append(html.Span(detail, className="muted"))
    return html.Div(lines, className="finding-text")


def _choices(key: str, finding: Finding) -> Component:
    rule, offered, choice = RULES[finding["rule"]], finding.get("offered", []), finding["choice"]
    labels = {value: rule.action(value) or "" for value in offered} | rule.choices
    inputs = [dmc.Radio(label=capitalised(does), value=value) for value, does in labels.items()]
    if rule.typed and not offered:
        typed = "" if choice in (None, *labels) else choice
        choice = _OWN_VALUE if typed else choice
        box = dmc.TextInput(id=_id(TYPED, key), label=rule.typed.label, value=typed, debounce=True)
        radio = dmc.Radio(label=capitalised(rule.typed.does.format("…")), value=_OWN_VALUE)
        inputs.append(html.Div([radio, box], className="typed-choice"))
    column = split_key(key)[1] if rule.per_column and finding["rule"] != "parameter" else ""
    return dmc.RadioGroup(
        dmc.Stack(inputs, gap=6, mt=6),
        id=_id(RULE, key),
        label=f"Rule for {rule.subject}" + (column and f", in ‘{column}’"),
        value=choice,
    )
