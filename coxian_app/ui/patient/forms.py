"""The forms: a result to try or save, and a patient who is not in the cohort."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from dash import html
from dash.development.base_component import Component

from coxian_app.clinic.labels import figure
from coxian_app.clinic.setting import MOST_LISTED, Setting
from coxian_app.formatting import plural
from coxian_app.ui.components import Content, aria, card, columns
from coxian_app.ui.patient import fields, ids
from coxian_core.data.design import Covariate

DATE = "YYYY-MM-DD"


def trial_card(setting: Setting) -> Component:
    details = _details(setting.covariates(changing=True), lambda _: "As before")
    more = [html.Summary("Other details at this visit"), columns(details, min_width=130)]
    *values, time = _result(setting, "Last contact")
    first, rest = values[:MOST_LISTED], values[MOST_LISTED:]
    further = [html.Summary(plural(len(rest), "other marker")), columns(rest, min_width=130)]
    form = fields.form(
        columns(*first, time, min_width=130),
        html.Details(further) if rest else None,
        html.Details(more) if details else None,
        fields.hidden("replaces"),
        html.Div(id=ids.TRIAL_NOTE),
        _buttons("Save to the record", fields.button("Discard", "discard")),
        id=ids.TRIAL,
    )
    return card(
        form,
        html.Div(id=ids.OUTCOME),
        html.Div(id=ids.ENTRIES),
        title="Try a result",
        description="Type a value to see the change. Nothing is kept until you save it.",
        id="patient-try",
    )


def newcomer_dialog(setting: Setting) -> Component:
    about = (
        f"For someone who is not in {setting.cohort_name}. One result is enough for a forecast. "
        "If a later extract has the same id, the two records are joined."
    )
    if setting.covariates(changing=False):
        about += " Give details such as age as the cohort's file would: usually as at the start."
    asked = [
        *_identity(setting),
        *_result(setting, f"Such as {math.ceil(max(setting.model.origin, 0))}"),
        *_details(setting.covariates(), partial(_seen, setting)),
    ]
    return _dialog(ids.NEWCOMER, "Add a patient", about, asked, "Save patient")


def correction_dialog(setting: Setting) -> Component:
    about = "Their results stay with them. Correct those under Entered by hand."
    asked = _identity(setting) + _details(setting.covariates(False), partial(_seen, setting))
    return _dialog(ids.EDIT, "Correct this patient", about, asked, "Save changes")


def _dialog(id: str, title: str, about: str, asked: list[Component], verb: str) -> Component:
    form = fields.form(
        html.H2(title),
        html.P(about, className="muted"),
        columns(asked, min_width=200),
        html.Output(),
        _buttons(verb, fields.button("Cancel", "close")),
        id=id,
    )
    return html.Dialog(form, **aria(label=title))


def _buttons(verb: str, other: Content) -> Component:
    return html.Div(
        [html.Button(verb, type="submit", className="button"), other], className="actions"
    )


def _identity(setting: Setting) -> list[Component]:
    label = setting.labels.scale.start.capitalize()
    start = [fields.text(label, "start", hint=DATE)] if setting.calendar else []
    return [fields.text("Patient id", "id"), *start]


def _result(setting: Setting, blank_time: str) -> list[Component]:
    model, labels = setting.model, setting.labels
    values = [
        fields.number(labels.marker(name), name, "values", "0 or 1" * setting.binary(name))
        for name in model.spec.markers
    ]
    if setting.calendar:
        return [
            *values,
            fields.text("Date of the sample", "time", hint=DATE, title=f"Or {labels.scale.wanted}"),
        ]
    return [*values, fields.number(labels.scale.title, "time", hint=blank_time)]


def _details(covariates: Sequence[Covariate], hint: Callable[[str], str]) -> list[Component]:
    def field(name: str, levels: Sequence[str]) -> Component:
        if not levels:
            return fields.number(name, name, "details", hint(name))
        choices = {"": hint(name)} | {level: level for level in sorted(levels)}
        return fields.choice(name, name, choices, "details")

    return [field(each.name, each.levels) for each in covariates]


def _seen(setting: Setting, name: str) -> str:
    """The cohort's range, which shows the unit that is meant."""
    if setting.binary(name):
        return "0 or 1"
    seen = setting.ranges.get(name)
    return f"About {figure(seen.low)} to {figure(seen.high)}" if seen else ""
