"""The top of the patient page: who is shown, at what time, and their chances."""

import numpy as np
import pandas as pd
from dash import html
from dash.development.base_component import Component

from coxian_app.clinic.labels import figure, in_a_hundred
from coxian_app.clinic.outlook import FROM_TODAY, HELD, Chance, Outlook
from coxian_app.clinic.standing import EVENT, LIVING
from coxian_app.formatting import capitalised, number, plural
from coxian_app.service.caseload import Setting
from coxian_app.ui.components import Content, aria, badge
from coxian_app.ui.patient.choosing import model_name, setting_badges
from coxian_app.ui.patient.ids import data

MOST_FACTS = 4
ALIKE = 1.05  # a multiplier within this factor of 1 is called about the same


def banner(outlook: Outlook, setting: Setting) -> Content:
    record, labels, markers = outlook.record, outlook.labels, outlook.model.spec.markers
    patient = record.patient
    badges = [badge("Entered by hand", "info")] if record.by_hand else []
    if record.standing != LIVING:
        word = capitalised(labels.happened) if record.standing == EVENT else "Transplanted"
        badges.insert(0, html.Span(word, className="badge patient-ended"))
    visits = np.flatnonzero(np.any([~np.isnan(patient.markers[m]) for m in markers], axis=0))
    results = "None"
    if len(visits):
        last = visits[-1]
        values = ((m, patient.markers[m][last]) for m in markers)
        latest = ", ".join(labels.result(m, value) for m, value in values if not np.isnan(value))
        results = f"{len(visits):,}, the latest at {outlook.when(patient.times[last])}: {latest}"
    facts = [*_key_facts(outlook), ("Results", results), ("Model", model_name(setting))]
    if cautions := len(outlook.model.cautions):
        facts[-1] = ("Model", f"{model_name(setting)}, with {plural(cautions, 'caution')} (below)")
    heading = html.H1(f"Patient {record.id}", **data(patient=record.id))
    return [
        html.Div([heading, *badges, *setting_badges(setting)], className="page-title"),
        html.Ul(
            [html.Li([html.Span(label), text]) for label, text in facts],
            className="patient-facts",
        ),
    ]


def mode(outlook: Outlook) -> Component:
    """One line on what the figures are, whose tone says whether they are the real ones."""
    labels, record = outlook.labels, outlook.record
    at, today = outlook.when(outlook.at), outlook.when(record.today)
    if outlook.standing != LIVING:
        ended = labels.happened if outlook.standing == EVENT else "had a transplant"
        tone, title, text = "neutral", "Looking back", f"This patient {ended} at {today}. "
        text += f"This is the view as it stood at {at}." if outlook.replaying else "No forecast."
    elif outlook.replaying:
        tone, title, text = "info", "Replay", f"As it stood at {at}, from what was known then."
    elif outlook.at > record.today:
        tone, title = "caution", "Looking ahead"
        text = f"If {labels.alive} at {at}" + ("." if outlook.unsaved else ", with no new result.")
    else:
        tone, title = "success", "Today"
        text = f"{today}: the last contact or latest result, whichever is later."
    if outlook.unsaved or outlook.moved:
        tone, title = "what-if", "Unsaved result" if outlook.unsaved else "What if"
        title = title if outlook.standing == LIVING else "Looking back, what if"
        text = f"At {at}" + ", with the sliders moved" * bool(outlook.moved)
        text += "." if outlook.obstacle else f": multiplier {number(outlook.multiplier)}."
    return html.Div([html.Strong(title), text], className=f"patient-mode tone-{tone}")


def chances(outlook: Outlook) -> Content:
    if outlook.standing != LIVING:
        return html.Div(_looking_back(outlook), className="card patient-retrospect")
    before = outlook.unchanged.chances if outlook.unchanged else [None] * len(outlook.chances)
    return [_chance(outlook, *pair) for pair in zip(outlook.chances, before, strict=True)]


def multiplier(outlook: Outlook) -> Content:
    value, labels = outlook.multiplier, outlook.labels
    pace = "at about the same pace as"
    if value > ALIKE:
        pace = f"{number(value)} times as fast as"
    elif value < 1 / ALIKE:
        pace = f"more slowly, at {number(value)} times the pace of"
    subject = "This patient is"
    if outlook.standing != LIVING or outlook.at != outlook.record.today:
        verb = "would be" if outlook.at > outlook.record.today else "was"
        subject = f"At {labels.time(outlook.at)}, this patient {verb}"
    was = f"was {number(outlook.unchanged.multiplier)}" if outlook.unchanged else ""
    return [
        html.H2("Rate multiplier"),
        html.Div(
            f"{number(value)}×",
            className="patient-figure",
            **data(multiplier=value, aside=was),
        ),
        html.P(f"{subject} moving through the illness {pace} the average patient."),
    ]


def caption(outlook: Outlook) -> str:
    labels = outlook.labels
    at = labels.time(outlook.at)
    if outlook.view == FROM_TODAY:
        return f"Every curve is for people who were {labels.alive} at {at}."
    held = outlook.view == HELD or outlook.model.spec.link == "published"
    how = f"held at its value at {at}, as in the paper" if held else "following the patient's trend"
    return f"From the start, with the multiplier {how}. This is not a forecast from today."


def _key_facts(outlook: Outlook) -> list[tuple[str, str]]:
    """The covariates that do not change, the model's own first."""
    spec, known = outlook.model.spec, outlook.record.patient.patient_covariates
    names = dict.fromkeys([*spec.risk_covariates, *spec.covariates, *known])
    values = {name: known[name][0] for name in names if name in known}
    given = [(name, value) for name, value in values.items() if pd.notna(value)][:MOST_FACTS]
    return [(name, value if isinstance(value, str) else figure(value)) for name, value in given]


def _chance(outlook: Outlook, chance: Chance, before: Chance | None) -> Component:
    labels = outlook.labels
    heading = html.H2(
        f"{labels.alive[0].upper()}{labels.alive[1:]} in {chance.horizon.label}{labels.proviso}"
    )
    if not chance.supported:
        why = (
            "Too few patients were followed for more than "
            f"{labels.time(outlook.span)} from their start to give a figure."
        )
        parts = [heading, html.Div("Not known", className="patient-unknown"), html.P(why)]
        return html.Div(parts, className="card patient-chance")
    people = in_a_hundred(chance.survival)
    filled = min(max(round(100 * chance.survival), 1), 99)
    exact = data(survival=chance.survival, lower=chance.lower, upper=chance.upper)
    was = f" (was {in_a_hundred(before.survival)})" if before else ""
    words = [
        html.Div(people, className="patient-figure", **exact),
        html.P(f"out of 100 people like this{was}", className="patient-out-of"),
        html.P(
            f"95% band: {in_a_hundred(chance.lower)} to {in_a_hundred(chance.upper)}\n"
            f"Average patient: {in_a_hundred(chance.average)}"
        ),
    ]
    icons = html.Div(
        className="patient-icons",
        style={"--rows": str(filled // 10), "--rest": str(filled % 10)},
        role="img",
        **aria(label=f"{people} of 100 figures are filled in"),
    )
    changed = " patient-changed" if outlook.unsaved or outlook.moved else ""
    return html.Div([heading, html.Div(words), icons], className=f"card patient-chance{changed}")


def _looking_back(outlook: Outlook) -> Content:
    labels, patient = outlook.labels, outlook.record.patient
    story = []
    if outlook.standing != EVENT:
        story.append(
            f"This patient had a transplant at {outlook.when(patient.transplant_time[0])}. "
            "The model says nothing about survival after a transplant."
        )
    if patient.event[0]:
        story.append(f"This patient {labels.happened} at {outlook.when(patient.follow_up[0])}.")
    story.append(
        f"The curves show how the model reads their {plural(len(outlook.visits), 'visit')} in "
        "hindsight. Move the time slider to see what it would have said at each."
    )
    return [html.H2("Retrospective view, not a forecast"), html.P(" ".join(story))]
