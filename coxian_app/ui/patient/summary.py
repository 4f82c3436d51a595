"""The top of the patient page: who is shown, at what time, and their chances."""

import numpy as np
from dash import html
from dash.development.base_component import Component

from coxian_app.clinic.flags import rests_on_old_results
from coxian_app.clinic.labels import factor, figure
from coxian_app.clinic.outlook import FROM_TODAY, HELD, Outlook
from coxian_app.clinic.records import SAME_DAY
from coxian_app.clinic.setting import MOST_LISTED
from coxian_app.formatting import capitalised, count, day, joined, percent, plural
from coxian_app.importing.names import is_age
from coxian_app.ui.components import Content, badge
from coxian_app.ui.patient.choosing import setting_badges
from coxian_app.ui.patient.fields import button, data
from coxian_core.data.scope import FEWEST_AT_RISK
from coxian_core.data.spec import DAYS_IN
from coxian_core.standing import LIVING

MOST_FACTS = 4
ALIKE = 1.05  # a multiplier within this factor of 1 is called about the same


def banner(outlook: Outlook) -> Content:
    setting, record, labels = outlook.setting, outlook.record, outlook.labels
    badges = [badge("Entered by hand", "info")] if record.by_hand else []
    if record.standing != LIVING:
        word = capitalised(labels.had(outlook.history.ending))
        badges.insert(0, html.Span(word, className="badge patient-ended"))
    badges += [badge(f"{capitalised(name)} censored", "caution") for name in labels.censored]
    results = "Results by then" if outlook.replaying else "Results", _latest_results(outlook)
    facts = [*_key_facts(outlook), results, ("Model", setting.model_name)]
    changes = {"edit": "Correct details", "remove": "Remove patient"} if record.by_hand else {}
    tools = [button(label, action, "button-quiet") for action, label in changes.items()]
    heading = html.H1(f"Patient {record.id}", **data(patient=record.id))
    return [
        html.Div([heading, *badges, *setting_badges(setting), *tools], className="page-title"),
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
        ended = labels.had(outlook.history.ending)
        tone, title, text = "neutral", "Looking back", f"This patient {ended} at {today}. "
        text += f"This is the view as it stood at {at}." if outlook.replaying else "No forecast."
    elif outlook.replaying:
        tone, title, text = "info", "Replay", f"As it stood at {at}, from what was known then."
    elif outlook.at > record.today:
        tone, title = "caution", "Looking ahead"
        text = f"If {labels.alive} at {at}" + ("." if outlook.unsaved else ", with no new result.")
    else:
        tone, title, text = "success", "Last contact", f"The forecast runs from {today}."
        if seen := record.date_of(record.today):
            tone = "caution" if rests_on_old_results(outlook) else "success"
            title = f"Last contact {labels.since(seen)}"
            text = f"The forecast runs from {day(seen)}."
    if outlook.unsaved or outlook.moved:
        tone, title = "what-if", "Unsaved result" if outlook.unsaved else "What if"
        title = title if outlook.standing == LIVING else "Looking back, what if"
        tried = ", ".join(labels.result(each.marker, each.value) for each in outlook.unsaved)
        text = (
            f"{tried}. " * bool(tried)
            + f"At {at}"
            + ", with the sliders moved" * bool(outlook.moved)
        )
        if not outlook.obstacle:  # the banner may hide the chances from someone at the form
            text += f": multiplier {factor(outlook.multiplier)}"
            if risk := _first_risk(outlook):
                within = f"within {outlook.horizons[0].label}{labels.proviso}"
                text += f". Risk of {labels.event} {within}: {risk}"
        text += "."
    return html.Div([html.Strong(title), text], className=f"patient-mode tone-{tone}")


def multiplier(outlook: Outlook) -> Content:
    value, labels, population = outlook.multiplier, outlook.labels, outlook.comparison.population
    pace = "faster than" if value > ALIKE else "more slowly than" if value < 1 / ALIKE else ""
    verb = "is" if outlook.at == outlook.record.today and outlook.horizons else "was"
    verb = "would be" if outlook.at > outlook.record.today else verb
    whom = "the average patient"
    if population:
        others = int(population.at_risk(outlook.at))
        whom = (
            f"is typical of the {count(others)} patients still at risk at {labels.time(outlook.at)}"
        )
        if others < FEWEST_AT_RISK:
            whom = "was typical at the nearest time when enough patients were followed"
    how = f"{pace} {whom}" if pace else f"at about the pace {'that' if population else 'of'} {whom}"
    was = f"was {factor(outlook.unchanged.multiplier)}" if outlook.unchanged else ""
    return [
        html.H2("Rate multiplier"),
        html.Div(factor(value), className="patient-figure", **data(multiplier=value, aside=was)),
        html.P(f"This patient {verb} moving through the illness {how}."),
    ]


def change(outlook: Outlook) -> str:
    """The risk now, beside that at the visit before and that of a horizon ago."""
    labels, horizon = outlook.labels, outlook.setting.horizons[0]
    (times, risks), risk = (
        outlook.history.points,
        f"risk of {labels.event} within {horizon.label}{labels.proviso}",
    )
    if not (figures := _first_risk(outlook)):
        return f"The line is the {risk}, as it stood at each visit."
    latest = max([time for time in outlook.visits if time <= outlook.at], default=outlook.at)
    before = np.searchsorted(times, [outlook.at if outlook.unsaved else latest]).item() - 1
    long_before = np.searchsorted(times, [outlook.at - horizon.length], side="right").item() - 1
    earlier = [
        f"{percent(risks[k], certain=False)} ({labels.gap(outlook.at - times[k])} before)"
        for k in dict.fromkeys([before, min(before, long_before)])
        if k >= 0
    ]
    risk += "," * bool(labels.proviso)
    now = f"The {risk} is {figures}."
    if outlook.at == outlook.record.today and not outlook.unchanged:
        without = outlook.history.without_latest
        if not np.isnan(without):
            now += f" Without the latest result it would be {percent(without, certain=False)}."
    return f"{now} It was {joined(earlier)}." if earlier else f"{now} There is no earlier visit."


def caption(outlook: Outlook) -> str:
    labels = outlook.labels
    at = labels.time(outlook.at)
    if not outlook.curved:
        return "There is no forecast. Replay an earlier time to see one as it stood."
    if outlook.view == FROM_TODAY:
        return f"For people who were {labels.alive} at {at}{labels.proviso}."
    held = outlook.view == HELD
    how = f"held at its value at {at}, as in the paper" if held else "following the patient's trend"
    alone = f", and {labels.rival} censored" if labels.competing else labels.proviso
    start = labels.time(outlook.start) if labels.scale.age or outlook.start else "the start"
    return f"From {start}, with the multiplier {how}{alone}. This is not a forecast."


def _first_risk(outlook: Outlook) -> str:
    """Beside that as saved, if something is being tried. Empty if it is not known."""
    if not outlook.chances or not outlook.chances[0].supported:
        return ""
    text, saved = percent(outlook.chances[0].risk, certain=False), outlook.unchanged
    if saved and saved.chances[0].supported:
        text += f", against {percent(saved.chances[0].risk, certain=False)} as saved"
    return text


def _latest_results(outlook: Outlook) -> str:
    """Of each marker, since they may be measured on different days."""
    labels, patient = outlook.labels, outlook.record.patient
    patient = patient.up_to(outlook.at) if outlook.replaying else patient
    rows = {m: np.flatnonzero(~np.isnan(patient.markers[m])) for m in outlook.model.spec.markers}
    visits = np.unique(patient.times[np.concatenate([*rows.values()])])
    if not len(visits):
        return "None"

    def latest(marker: str, row: int) -> str:
        age = visits[-1] - patient.times[row]
        earlier = f" ({labels.gap(age)} earlier)" * bool(age * DAYS_IN[labels.time_unit] > SAME_DAY)
        return labels.result(marker, patient.markers[marker][row]) + earlier

    values = [latest(marker, own[-1]) for marker, own in rows.items() if len(own)]
    if len(values) > MOST_LISTED:
        values[MOST_LISTED:] = [f"and {len(values) - MOST_LISTED} more"]
    when = outlook.when(visits[-1])
    return f"{plural(len(visits), 'visit')}, the latest at {when}: {', '.join(values)}"


def _key_facts(outlook: Outlook) -> list[tuple[str, str]]:
    """The covariates that do not change, the model's own first. An age is not today's."""
    spec, known = outlook.model.spec, outlook.record.details
    names = [
        n for n in dict.fromkeys([*spec.risk_covariates, *spec.covariates, *known]) if n in known
    ]
    given = [(name + " when recorded" * is_age(name), known[name]) for name in names[:MOST_FACTS]]
    return [(name, value if isinstance(value, str) else figure(value)) for name, value in given]
