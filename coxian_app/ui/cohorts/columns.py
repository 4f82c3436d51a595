"""The form on which the analyst confirms what each column and status value means."""

from collections.abc import Sequence

import dash_mantine_components as dmc
from dash import html
from dash.development.base_component import Component

from coxian_app.formatting import count, plural
from coxian_app.importing.mapping import FIRST_RESULT
from coxian_app.importing.profile import ColumnProfile, Profile
from coxian_app.importing.proposal import TIME_ROLES, marker_choices
from coxian_app.service.imports import Draft
from coxian_app.ui.cohorts.choices import (
    cause_rows,
    field,
    field_grid,
    marker_rows,
    renamed_rows,
    status_rows,
    unit_rows,
)
from coxian_app.ui.components import card, options, page
from coxian_app.ui.tables import table
from coxian_core.data.spec import DAYS_IN

NAME, SIMULATED = "import-name", "import-simulated"
SHEET, PATIENTS_SHEET = "import-sheet", "import-patients-sheet"
MARKER_ROWS, STATUS_ROWS, UNIT_ROWS = "import-markers", "import-statuses", "import-units"
CAUSE_ROWS, NO_PATIENTS = "import-causes", "import-no-patients"

_COMPETING_HINT = "Such as a date of death, when the event is graft failure. The first one counts."
_MARKERS_HINT = "The repeated measurements to forecast from. Each fit may use one or several."
_COVARIATES_HINT = "Each fit chooses among these. Other columns are not used."
_CATEGORIES_HINT = "Such as a centre coded 1, 2, 3. Columns of text are categories already."
_KINDS = {"number": "Number", "date": "Date", "text": "Text", "empty": "Empty"}


def columns_form(draft: Draft) -> Component:
    form, results = draft.form, draft.profiles[0]
    every = [column for profile in draft.profiles for column in profile.columns]
    times = [column for column in every if column.kind != "text"]

    def pick(
        role: str, label: str, among: Sequence[ColumnProfile], hint: str | None = None
    ) -> Component:
        labels = {column.header: column.header for column in among}
        if role == "start":
            labels[FIRST_RESULT] = "Each patient's first result"
        optional = role not in ("id", "patients_id", "time")
        return dmc.Select(
            id=field(role),
            label=label,
            description=hint,
            data=options(labels),
            value=form.get(role),
            placeholder="None" if optional else "Choose a column",
            clearable=optional,
            clearButtonProps={"aria-label": f"Clear {label}"},
            allowDeselect=False,
            searchable=True,
        )

    def several(role: str, label: str, choices: Sequence[str], hint: str) -> Component:
        return dmc.MultiSelect(
            id=field(role),
            label=label,
            description=hint,
            data=list(dict.fromkeys(choices)),
            value=list(form.get(role, ())),
            searchable=True,
            hidePickedOptions=True,
        )

    identity = [pick("id", "Patient id", results.columns)]
    for profile in draft.profiles[1:]:
        identity.append(pick("patients_id", "Patient id in the patients table", profile.columns))
    results_card = card(
        field_grid(
            *identity,
            pick("time", "Time or date of the result", results.columns),
            _time_unit(draft),
            pick("start", "Start date", times, "Time zero. Needed only with dates."),
        ),
        several("markers", "Markers", marker_choices(results, form.get("test")), _MARKERS_HINT),
        html.Div(marker_rows(draft, form["markers"], (), ()), id=MARKER_ROWS),
        _more(
            "Lab extract, with a row for each test",
            field_grid(
                pick("test", "Test name", results.columns),
                pick("value", "Test value", results.columns),
                pick("unit", "Test unit", results.columns),
            ),
            shown=bool(form.get("test")),
        ),
        title="Results",
    )
    rivals = list(form.get("competing_times", ()))
    outcome_card = card(
        field_grid(
            pick("follow_up", "End of follow-up", every, "The event or the last contact."),
            pick("status", "Status", every, "How follow-up ended."),
            dmc.TextInput(
                id=field("event_name"),
                label="Name of the event",
                description="Used in sentences and on axes.",
                value=form.get("event_name"),
            ),
        ),
        html.Div(status_rows(draft, form.get("status")), id=STATUS_ROWS),
        _more(
            "Dates of events, late entry, transplant and mixed units of time",
            field_grid(
                pick("event_time", "Time or date of the event", every, "Empty if there was none."),
                pick("entry", "Entry time or date", every, "If observation began after time zero."),
                pick("transplant_time", "Transplant time or date", every, "Empty if none."),
            ),
            several(
                "competing_times",
                "Times or dates of competing events",
                [column.header for column in every],
                _COMPETING_HINT,
            ),
            html.Div(cause_rows(draft, rivals, ()), id=CAUSE_ROWS),
            html.Div(unit_rows(draft, [*map(form.get, TIME_ROLES), *rivals], ()), id=UNIT_ROWS),
            shown=any(
                form.get(role) for role in (*TIME_ROLES[2:], "column_units", "competing_times")
            ),
        ),
        title="Outcome",
    )
    choices = covariate_choices(draft, form.get("test"))
    covariates_card = card(
        several("covariates", "Covariates to keep", choices, _COVARIATES_HINT),
        several("categories", "Numbers that stand for categories", choices, _CATEGORIES_HINT),
        title="Covariates",
    )
    return page(
        _files_card(draft),
        _renamed_card(draft, choices),
        results_card,
        outcome_card,
        covariates_card,
    )


def _renamed_card(draft: Draft, choices: Sequence[str]) -> Component | None:
    if not (lost := draft.form.get("aliases")):
        return None
    return card(
        renamed_rows(lost, choices),
        title="Renamed?",
        description="A marker or covariate keeps its old name here, so that models still find it.",
    )


def covariate_choices(draft: Draft, test: str | None) -> list[str]:
    headers = [header for profile in draft.profiles for header in profile.headers]
    return headers + (marker_choices(draft.profiles[0], test) if test else [])


def _time_unit(draft: Draft) -> Component:
    fixed = draft.cohort_id is not None
    return dmc.Select(
        id=field("time_unit"),
        label="Unit of time",
        description="Fixed by the first extract." if fixed else "Of the times, and of forecasts.",
        data=list(DAYS_IN),
        value=draft.form.get("time_unit"),
        allowDeselect=False,
        disabled=fixed,
    )


def _files_card(draft: Draft) -> Component:
    results, patients = draft.profiles[0], draft.profiles[-1]
    new = draft.cohort_id is None
    inputs = [
        dmc.TextInput(id=NAME, label="Name of the cohort", value=draft.name, disabled=not new)
    ]
    for id, label, sheets, value in (
        (SHEET, "Sheet of results", results.sheets, results.sheet),
        (PATIENTS_SHEET, "Sheet of patients", patients.sheets, draft.form.get("patients_sheet")),
    ):
        sheet = dmc.Select(
            id=id,
            label=label,
            data=list(sheets),
            value=value,
            placeholder="None",
            allowDeselect=id == PATIENTS_SHEET and not draft.two_files,
            display="block" if len(sheets) > 1 else "none",
        )
        inputs.append(sheet)
    simulated = dmc.Checkbox(
        id=SIMULATED,
        label="These patients are simulated",
        checked=draft.simulated,
        display="block" if new else "none",
    )
    previews = [_preview(each) for each in draft.profiles]
    remove = html.Div(remove_patients_button(draft)) if draft.two_files else None
    return card(field_grid(*inputs), simulated, previews, remove)


def remove_patients_button(draft: Draft) -> Component | None:
    if not draft.two_files:
        return None
    return dmc.Button("Remove the patients file", id=NO_PATIENTS, variant="default")


def _preview(profile: Profile) -> Component:
    rows = [
        [column.header, _KINDS[column.kind], ", ".join(column.examples), count(column.missing)]
        for column in profile.columns
    ]
    sizes = (plural(profile.rows, "row"), plural(len(rows), "column"))
    return _more(
        f"{profile.name}: {' and '.join(sizes)}",
        table(["Column", "Holds", "First values", "Empty"], rows, numeric=[3]),
        shown=False,
    )


def _more(title: str, *children: Component, shown: bool) -> Component:
    return html.Details([html.Summary(title), *children], open=shown, className="import-more")
