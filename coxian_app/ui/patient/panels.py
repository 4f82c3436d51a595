"""The detail under a patient's forecast: what drives it, phases, and entries by hand."""

import math
from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from coxian_app.clinic.labels import factor
from coxian_app.clinic.outlook import Outlook, people_free
from coxian_app.clinic.records import Result
from coxian_app.figures.base import phase_colour, translucent
from coxian_app.formatting import capitalised, day, percent
from coxian_app.ui.components import Content, aria, caution_notice, error_notice, info_notice
from coxian_app.ui.patient import fields
from coxian_app.ui.tables import table
from coxian_core.standing import LIVING

MOST_DRIVERS = 14  # rows; the smallest factors then share the last


def drivers(outlook: Outlook) -> Content:
    """Bars on a log scale, so that twice as fast and half as fast are equally long."""
    rows, rest = list(outlook.drivers.items()), []
    if len(rows) > MOST_DRIVERS:
        least = sorted(rows, key=lambda row: abs(_bar(row[1])))[: 1 - MOST_DRIVERS]
        rest = [(f"The other {len(least)} together", math.prod(size for _, size in least))]
        rows = [row for row in rows if row not in least]
    rows = [(_term(outlook, term), size) for term, size in rows] + rest
    longest = max([math.log(1.5), *(abs(_bar(size)) for _, size in rows)])
    return [
        html.Li(
            [html.Span(name), html.B(factor(size))],
            className="faster" if size > 1 else "slower",
            style={"--size": f"{abs(_bar(size)) / longest:.3f}"},
        )
        for name, size in rows
    ]


def phases(outlook: Outlook) -> Content:
    found, labels = outlook.phases, outlook.labels
    chances = [chance for chance in outlook.chances if chance.supported]
    horizons = [chance.horizon.label for chance in chances]
    free = [people_free(chance) / 100 for chance in chances]  # rounded as in the chances above
    headers = ["Phase", f"At {labels.time(outlook.at)}"]
    headers += [f"In {label}" for label in horizons]
    rows: list[list[Content]] = [
        [f"Phase {k + 1}", *(_share(share, phase_colour(k + 1)) for share in shares)]
        for k, shares in enumerate(found.occupancy.T)
    ]
    if outlook.model.phases == 1:
        rows[0][1:] = ["100%", *(_share(share, phase_colour(1)) for share in free)]
    if horizons:
        headers.append(f"Expected time in the next {horizons[-1].removeprefix('1 ')}")
        for row, time in zip(rows, found.expected_time[-1], strict=True):
            row.append(labels.gap(time))
        gone = (_share(1 - total, "#7b8790") for total in free)
        ended = "Had an event" if labels.competing else capitalised(labels.had(labels.event))
        rows.append([ended, "—", *gone, "—"])
    return table(headers, rows, numeric=range(1, len(headers)))


def trial_note(outlook: Outlook) -> Content:
    """What saving the form would do."""
    old = _described(outlook, [outlook.replaced]) if outlook.replaced else ""
    if outlook.refusal:
        return error_notice(outlook.refusal, f"Correcting {old}" if old else None)
    if not outlook.unsaved:
        return info_notice("Enter the right value.", f"Correcting {old}") if old else None
    new = _described(outlook, outlook.unsaved)
    association = (
        "The change shows how patients with such results have fared. It is an association, "
        "not the effect of a treatment."
    )
    title = f"Unsaved correction: {new}, in place of {old}" if old else f"Unsaved: {new}"
    return caution_notice(" ".join([*outlook.doubts, association]), title)


def entries(outlook: Outlook) -> Content:
    saved = sorted(outlook.record.entries, key=lambda entry: -entry.time)
    if not saved:
        return None
    return [html.H3("Entered by hand"), html.Ul([_entry(outlook, entry) for entry in saved])]


def _described(outlook: Outlook, visit: Sequence[Result]) -> str:
    values = ", ".join(outlook.labels.result(result.marker, result.value) for result in visit)
    return f"{values} at {outlook.when(visit[0].time)}"


def _entry(outlook: Outlook, entry: Result) -> Component:
    what, unused = _described(outlook, [entry]), outlook.record.set_aside(entry)
    note = f"{entry.entered_by}, {day(entry.entered_at)}" + f". Not used: {unused}" * bool(unused)
    correctable = outlook.standing == LIVING and entry.marker in outlook.model.spec.markers
    buttons = [
        fields.button(
            word,
            word.lower(),
            "button-quiet",
            **fields.data(entry=entry.id),
            **aria(label=f"{word} {what}"),
        )
        for word in (["Correct", "Withdraw"] if correctable else ["Withdraw"])
    ]
    return html.Li([html.Div([what, html.Small(note)]), *buttons])


def _bar(size: float) -> float:
    return math.log(min(max(size, 1e-3), 1e3))


def _term(outlook: Outlook, term: str) -> str:
    """A level is named as on its slider, since a straight line's is that at the start."""
    marker, _, part = term.rpartition(": ")
    if part == "level":
        part = next((each.label for each in outlook.model.levers if each.part == part), part)
    return f"{outlook.labels.name(marker)} {part}" if marker in outlook.model.spec.markers else term


def _share(share: float, colour: str) -> Component:
    style = {"--share": f"{share:.1%}", "--colour": translucent(colour, 0.38)}
    return html.Div(percent(share, certain=False), className="patient-share", style=style)
