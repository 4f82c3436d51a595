"""The two forms: a result to try or save, and a patient who is not in the cohort."""

from collections.abc import Callable, Sequence
from functools import partial

import dash_mantine_components as dmc
from dash import html
from dash.development.base_component import Component

from coxian_app.clinic.forms import covariates_of
from coxian_app.clinic.labels import figure
from coxian_app.service.caseload import Setting
from coxian_app.ui.components import card, columns
from coxian_app.ui.patient import ids
from coxian_app.ui.patient.ids import data
from coxian_core.data.design import Covariate


def changing_covariates(setting: Setting) -> list[Covariate]:
    return [each for each in covariates_of(setting.model) if each.name in setting.changing]


def trial_card(setting: Setting) -> Component:
    details = _details(ids.TRIAL, changing_covariates(setting), lambda _: "As before")
    more = [html.Summary("Other details at this visit"), columns(details, min_width=130)]
    buttons = [
        html.Button("Save to the record", className="button", **data(action="save")),
        html.Button("Discard", className="button button-secondary", **data(action="discard")),
    ]
    form = [
        columns(_result(ids.TRIAL, setting, "Today"), min_width=130),
        html.Details(more) if details else None,
        html.Div(id=ids.TRIAL_NOTE),
        html.Div(buttons, className="actions"),
    ]
    return card(
        html.Div(form, className="patient-trial"),
        html.Div(id=ids.OUTCOME),
        html.Div(id=ids.ENTRIES),
        title="Try a result",
        description="Type a value to see the change. Nothing is kept until you save it.",
        id="patient-try",
    )


def newcomer_dialog(setting: Setting) -> Component:
    form = [
        html.P(
            f"For someone who is not in {setting.cohort_name}. One result is enough for a "
            "forecast. If a later extract has the same id, the two records are joined.",
            className="muted",
        ),
        dmc.TextInput(id=ids.ADD_ID, label="Patient id", value="", autoComplete="off"),
        columns(
            _result(ids.NEWCOMER, setting, "Such as 0"),
            _details(ids.NEWCOMER, covariates_of(setting.model), partial(_seen, setting)),
            min_width=200,
        ),
        html.Div(id=ids.ADD_NOTE),
        html.Div(dmc.Button("Save patient", id=ids.ADD_SAVE), className="actions"),
    ]
    return dmc.Modal(
        html.Div(form, className="stack"),
        id=ids.ADD_DIALOG,
        title="Add a patient",
        size="lg",
        closeButtonProps={"aria-label": "Close"},  # type: ignore[arg-type]
    )


def _result(form: str, setting: Setting, blank_time: str) -> list[Component]:
    model, labels = setting.model, setting.labels
    values = [
        _number(ids.value_field(form, k), labels.marker(marker), "")
        for k, marker in enumerate(model.spec.markers)
    ]
    label = f"{model.time_unit.capitalize()} since the start"
    if setting.calendar and form == ids.TRIAL:
        label = f"Date, or {label.lower()}"
        return [*values, _number(ids.time_field(form), label, "YYYY-MM-DD", keys="text")]
    return [*values, _number(ids.time_field(form), label, blank_time)]


def _details(
    form: str, covariates: Sequence[Covariate], hint: Callable[[str], str]
) -> list[Component]:
    return [
        dmc.Select(
            id=ids.detail_field(form, k),
            label=each.name,
            data=sorted(each.levels),
            placeholder=hint(each.name),
        )
        if each.levels
        else _number(ids.detail_field(form, k), each.name, hint(each.name))
        for k, each in enumerate(covariates)
    ]


def _seen(setting: Setting, name: str) -> str:
    """The cohort's range, which shows the unit that is meant."""
    limits = setting.model.scope.limits.get(name)
    return f"About {figure(limits[0])} to {figure(limits[1])}" if limits else ""


def _number(id: str | dict, label: str, blank: str, keys: str = "decimal") -> Component:
    """Plain text, read on the server: a number box drops what it dislikes, so <5 would become 5."""
    return dmc.TextInput(
        id=id,
        label=label,
        placeholder=blank,
        value="",
        autoComplete="off",
        inputProps={"inputMode": keys},
    )
