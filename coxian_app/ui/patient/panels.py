"""The detail under a patient's forecast: what drives it, phases, and entries by hand."""

import math

from dash import html
from dash.development.base_component import Component

from coxian_app.clinic.outlook import Outlook
from coxian_app.clinic.records import Result
from coxian_app.figures.base import phase_colour, translucent
from coxian_app.formatting import capitalised, day, number, percent
from coxian_app.ui.components import Content, aria, caution_notice, error_notice
from coxian_app.ui.patient.ids import data
from coxian_app.ui.tables import table


def drivers(outlook: Outlook) -> Content:
    """Bars on a log scale, so that twice as fast and half as fast are equally long."""
    sizes = {term: math.log(max(factor, 1e-300)) for term, factor in outlook.drivers.items()}
    longest = max([math.log(1.5), *map(abs, sizes.values())])
    return [
        html.Li(
            [html.Span(_term(outlook, term)), html.B(f"{number(outlook.drivers[term])}×")],
            className="faster" if size > 0 else "slower",
            style={"--size": f"{abs(size) / longest:.3f}"},
        )
        for term, size in sizes.items()
    ]


def phases(outlook: Outlook) -> Content:
    found, labels = outlook.phases, outlook.labels
    horizons = [chance.horizon.label for chance in outlook.chances if chance.supported]
    today = horizons and outlook.at == outlook.record.today
    headers = ["Phase", "Today" if today else f"At {labels.time(outlook.at)}"]
    headers += [f"In {label}" for label in horizons]
    rows: list[list[Content]] = [
        [f"Phase {k + 1}", *(_share(share, phase_colour(k + 1)) for share in shares)]
        for k, shares in enumerate(found.occupancy.T)
    ]
    if outlook.model.phases == 1:
        rows[0][1] = "100%"
    if horizons:
        headers.append(f"Expected time in the next {horizons[-1].removeprefix('1 ')}")
        for row, time in zip(rows, found.expected_time[-1], strict=True):
            row.append(labels.gap(time))
        gone = (_share(1 - total, "#7b8790") for total in found.occupancy.sum(axis=1)[1:])
        rows.append([capitalised(labels.happened), "—", *gone, "—"])
    return table(headers, rows, numeric=range(1, len(headers)))


def trial_note(outlook: Outlook) -> Content:
    if outlook.refusal:
        return error_notice(outlook.refusal)
    if not outlook.unsaved:
        return None
    labels, time = outlook.labels, outlook.unsaved[0].time
    values = ", ".join(labels.result(result.marker, result.value) for result in outlook.unsaved)
    return caution_notice(
        "The change shows how patients with such results have fared. It is an association, "
        "not the effect of a treatment.",
        f"Unsaved{' correction' * outlook.correcting}: {values} at {outlook.when(time)}",
    )


def entries(outlook: Outlook) -> Content:
    saved = sorted(outlook.record.entries, key=lambda entry: -entry.time)
    if not saved:
        return None
    return [html.H3("Entered by hand"), html.Ul([_entry(outlook, entry) for entry in saved])]


def _entry(outlook: Outlook, entry: Result) -> Component:
    labels, unused = outlook.labels, outlook.record.set_aside(entry)
    what = f"{labels.result(entry.marker, entry.value)} at {outlook.when(entry.time)}"
    note = f"{entry.entered_by}, {day(entry.entered_at)}" + f". Not used: {unused}" * bool(unused)
    correctable = outlook.horizons and entry.marker in outlook.model.spec.markers
    buttons = [
        html.Button(
            word,
            className="button-quiet",
            **data(action=word.lower(), entry=entry.id),
            **aria(label=f"{word} {what}"),
        )
        for word in (["Correct", "Withdraw"] if correctable else ["Withdraw"])
    ]
    return html.Li([html.Div([what, html.Small(note)]), *buttons])


def _term(outlook: Outlook, term: str) -> str:
    marker, _, part = term.rpartition(": ")
    return f"{outlook.labels.name(marker)} {part}" if marker in outlook.model.spec.markers else term


def _share(share: float, colour: str) -> Component:
    style = {"--share": f"{share:.1%}", "--colour": translucent(colour, 0.38)}
    return html.Div(percent(share, certain=False), className="patient-share", style=style)
