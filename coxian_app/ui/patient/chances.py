"""Out of 100 people like this patient, what happens by each horizon."""

from dash import html
from dash.development.base_component import Component

from coxian_app.clinic.labels import in_a_hundred
from coxian_app.clinic.outlook import Chance, Outlook, people_free
from coxian_app.formatting import capitalised, plural
from coxian_app.ui.components import Content, aria
from coxian_app.ui.patient.fields import data
from coxian_core.standing import TRANSPLANTED


def chances(outlook: Outlook) -> Content:
    if not outlook.horizons:
        return html.Div(_looking_back(outlook), className="card patient-retrospect")
    before = outlook.unchanged.chances if outlook.unchanged else [None] * len(outlook.chances)
    return [_chance(outlook, *pair) for pair in zip(outlook.chances, before, strict=True)]


def _chance(outlook: Outlook, chance: Chance, before: Chance | None) -> Component:
    labels = outlook.labels
    heading = html.H2(f"{capitalised(labels.spared)} in {chance.horizon.label}{labels.proviso}")
    if not chance.supported:
        why = (
            "Too few patients were followed over this time to give a figure. The cohort reaches "
            f"to {labels.time(outlook.setting.span)}."
        )
        parts = [heading, html.Div("Not known", className="patient-unknown"), html.P(why)]
        return html.Div(parts, className="card patient-chance")
    people = people_free(chance)
    exact = data(survival=chance.survival, lower=chance.lower, upper=chance.upper, risk=chance.risk)
    was = f" (was {in_a_hundred(people_free(before) / 100)})" if before else ""
    whom = f"like this are {labels.alive}" if chance.risks else "people like this"
    words = [
        html.Div(in_a_hundred(people / 100), className="patient-figure", **exact),
        html.P(f"out of 100 {whom}{was}", className="patient-out-of"),
    ]
    limits = "95% band: " + " to ".join(
        dict.fromkeys(map(in_a_hundred, (chance.lower, chance.upper)))
    )
    below: list[Component] = [html.P(limits, className="patient-band")]
    if chance.others:
        below.append(html.P(f"Others at this point: {people_free(chance.others)}"))
    if chance.risks:
        below.append(_events(outlook, chance))
    changed = " patient-changed" if outlook.unsaved or outlook.moved else ""
    parts = [heading, html.Div(words), _icons(people, chance), *below]
    return html.Div(parts, className=f"card patient-chance{changed}")


def _icons(people: int, chance: Chance) -> Component:
    """Those free of every event first, then those who have the event, then the rest."""
    free = min(max(people, 1), 99)
    event = min(free + round(100 * chance.risk), 100) if chance.risks else free
    counts = {
        "rows": free // 10,
        "rest": free % 10,
        "event-rows": event // 10,
        "event-rest": event % 10,
    }
    return html.Div(
        className="patient-icons",
        style={f"--{name}": str(count) for name, count in counts.items()},
        role="img",
        **aria(label=f"{free} of 100 figures are filled in"),
    )


def _events(outlook: Outlook, chance: Chance) -> Component:
    event, others = outlook.labels.event, chance.others
    seen = {event: others.risk, **others.risks} if others else {}
    rows = [
        html.Li(
            [
                html.Span(f"{capitalised(name)}{' first' * (name != event)}"),
                html.B(in_a_hundred(risk)),
                html.Span(f"others {round(100 * seen[name])}" if seen else ""),
            ]
        )
        for name, risk in {event: chance.risk, **chance.risks}.items()
    ]
    return html.Ul(rows, className="patient-events")


def _looking_back(outlook: Outlook) -> Content:
    labels, patient = outlook.labels, outlook.record.patient
    story = [f"This patient {labels.had(outlook.history.ending)} at {outlook.when(outlook.at)}."]
    if outlook.standing == TRANSPLANTED:
        story.append("The model says nothing about survival after a transplant.")
        if patient.event[0]:
            story.append(
                f"They {labels.had(labels.event)} at {outlook.when(patient.follow_up[0])}."
            )
    story.append(
        f"This page shows how the model reads their {plural(len(outlook.visits), 'visit')} in "
        "hindsight. Move the Replay slider to see what it would have said at each."
    )
    return [html.H2("Retrospective view, not a forecast"), html.P(" ".join(story))]
