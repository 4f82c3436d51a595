"""The form on which the analyst confirms what each column and status value means."""

from collections.abc import Sequence
from typing import Any

import dash_mantine_components as dmc
from dash import html
from dash.development.base_component import Component

from coxian_app.formatting import count, plural
from coxian_app.importing import names
from coxian_app.importing.mapping import FIRST_RESULT
from coxian_app.importing.profile import ColumnProfile, Profile
from coxian_app.importing.proposal import Form, find_column, marker_choices
from coxian_app.importing.suggestions import suggest_meanings, suggests_log
from coxian_app.service.imports import Draft
from coxian_app.ui.components import Content, aria, card, caution_notice, page
from coxian_app.ui.tables import table
from coxian_core.spec import DAYS_IN

FIELD, ITEM = "import-field", "import-item"
NAME, SIMULATED = "import-name", "import-simulated"
SHEET, PATIENTS_SHEET = "import-sheet", "import-patients-sheet"
MARKER_ROWS, STATUS_ROWS, UNIT_ROWS = "import-markers", "import-statuses", "import-units"
TIME_ROLES = ("time", "follow_up", "event_time", "entry", "transplant_time")
MEANINGS = ("event", "transplant", "censored")
MOST_STATUSES = 30

_KINDS = {"number": "Number", "date": "Date", "text": "Text", "empty": "Empty"}


def field(name: str) -> dict[str, str]:
    """The id of the input for one field of the mapping."""
    return {"type": FIELD, "name": name}


def _item(group: str, text: str) -> dict[str, str]:
    """The id of an input about one marker, status value or column; its text may be anything."""
    return {"type": ITEM, "group": group, "of": text.encode().hex()}


def _group(name: str, inputs: Sequence[dict]) -> dict[str, Any]:
    """What the items of one group hold now, by their text."""
    chosen = [each for each in inputs if each["id"]["group"] == name]
    return {bytes.fromhex(each["id"]["of"]).decode(): each.get("value") for each in chosen}


def read_form(fields: Sequence[dict], values: Sequence[dict], ticks: Sequence[dict]) -> Form:
    """From Dash's lists of the `field` inputs, and of the items' values and ticks."""
    form = {each["id"]["name"]: each.get("value") for each in fields}
    meanings = _group("status", values)
    return form | {
        "event_name": names.plain(form.get("event_name") or "") or "death",
        "marker_units": _group("unit", values),
        "column_units": {name: unit for name, unit in _group("time", values).items() if unit},
        "log_markers": [name for name, ticked in _group("log", ticks).items() if ticked],
        **{f"{m}_values": [value for value in meanings if meanings[value] == m] for m in MEANINGS},
    }


def columns_form(draft: Draft) -> Component:
    form, results = draft.form, draft.profiles[0]
    every = [column for profile in draft.profiles for column in profile.columns]
    times = [column for column in every if column.kind != "text"]

    def pick(
        role: str, label: str, among: Sequence[ColumnProfile], hint: str | None = None
    ) -> Component:
        options = _options([column.header for column in among])
        if role == "start":
            options.append({"value": FIRST_RESULT, "label": "Each patient's first result"})
        optional = role not in ("id", "patients_id", "time", "follow_up")
        return dmc.Select(
            id=field(role),
            label=label,
            description=hint,
            data=options,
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
            data=_options(choices),
            value=list(form.get(role, ())),
            searchable=True,
            hidePickedOptions=True,
        )

    identity = [pick("id", "Patient id", results.columns)]
    for profile in draft.profiles[1:]:
        identity.append(pick("patients_id", "Patient id in the patients table", profile.columns))
    results_card = card(
        _fields(
            *identity,
            pick("time", "Time or date of the result", results.columns),
            _time_unit(draft),
            pick("start", "Start date", times, "Time zero. Needed only with dates."),
        ),
        several("markers", "Markers", marker_choices(results, form.get("test")), _MARKERS_HINT),
        html.Div(id=MARKER_ROWS),
        _more(
            "Lab extract, with a row for each test",
            _fields(
                pick("test", "Test name", results.columns),
                pick("value", "Test value", results.columns),
                pick("unit", "Test unit", results.columns),
            ),
            shown=bool(form.get("test")),
        ),
        title="Results",
    )
    outcome_card = card(
        _fields(
            pick("follow_up", "End of follow-up", every, "The event or the last contact."),
            pick("status", "Status", every, "How follow-up ended."),
            dmc.TextInput(
                id=field("event_name"),
                label="Name of the event",
                description="Used in sentences and on axes.",
                value=form.get("event_name"),
            ),
        ),
        html.Div(id=STATUS_ROWS),
        _more(
            "Date of the event, late entry, transplant and mixed units of time",
            _fields(
                pick("event_time", "Time or date of the event", every, "Empty if there was none."),
                pick("entry", "Entry time or date", every, "If observation began after time zero."),
                pick("transplant_time", "Transplant time or date", every, "Empty if none."),
            ),
            html.Div(id=UNIT_ROWS),
            shown=any(form.get(role) for role in (*TIME_ROLES[2:], "column_units")),
        ),
        title="Outcome",
    )
    choices = covariate_choices(draft, form.get("test"))
    covariates_card = card(
        several("covariates", "Covariates to keep", choices, _COVARIATES_HINT),
        several("categories", "Numbers that stand for categories", choices, _CATEGORIES_HINT),
        title="Covariates",
    )
    return page(_files_card(draft), results_card, outcome_card, covariates_card)


def covariate_choices(draft: Draft, test: str | None) -> list[str]:
    headers = [header for profile in draft.profiles for header in profile.headers]
    return headers + (marker_choices(draft.profiles[0], test) if test else [])


def marker_rows(
    draft: Draft, markers: Sequence[str], values: Sequence[dict], ticks: Sequence[dict]
) -> Content:
    """`values` and `ticks` are the items on the page, whose choices are kept."""
    form = draft.form
    units = form.get("marker_units", {}) | _group("unit", values)
    logs = {name: name in form["log_markers"] for name in form["markers"]} | _group("log", ticks)
    rows = []
    for name in markers:
        unit = units.get(name) or names.split_unit(name)[1]
        log = logs.get(name, suggests_log(name))
        label = aria(label=f"Unit of {name}")
        column = draft.profiles[0].column(name)
        rows.append(
            [
                name,
                ", ".join(column.examples) if column else "",
                dmc.TextInput(id=_item("unit", name), value=unit, w=150, size="xs", **label),
                dmc.Checkbox(id=_item("log", name), checked=log, label="Log scale"),
            ]
        )
    return table(["Marker", "First values", "Unit", "Scale"], rows) if rows else None


def status_rows(draft: Draft, status: str | None) -> Content:
    column = find_column(draft.profiles, status)
    if column is None or column.kind == "empty":
        return None
    if not 0 < len(column.values) <= MOST_STATUSES:
        return caution_notice(f"'{status}' has too many values to be a status. Choose another.")
    meanings, confirmed = suggest_meanings(column.header, column.values), {}
    if status == draft.form.get("status"):
        confirmed = {names.code(v): m for m in MEANINGS for v in draft.form[f"{m}_values"] or ()}
        if draft.form["censored_values"] is None:
            confirmed = {names.code(value.text): "censored" for value in column.values} | confirmed
    rows = []
    for value in sorted(column.values, key=lambda value: value.text):
        choice = dmc.SegmentedControl(
            id=_item("status", value.text),
            data=[{"value": meaning, "label": meaning.capitalize()} for meaning in MEANINGS],
            value=confirmed.get(names.code(value.text), meanings[value.text]),
            size="xs",
            color="brand",
            **aria(label=f"Meaning of {value.text}"),
        )
        text = f"{value.text} ({value.label})" if value.label else value.text
        new = bool(draft.cohort_id and confirmed) and names.code(value.text) not in confirmed
        rows.append([text + " (new)" * new, count(value.patients), count(value.rows), choice])
    return table(["Status value", "Patients", "Rows", "Means"], rows, numeric=[1, 2])


def unit_rows(draft: Draft, headers: Sequence[str | None], chosen: dict[str, str]) -> Content:
    """A unit of its own for each column of elapsed times."""
    columns = [find_column(draft.profiles, header) for header in dict.fromkeys(headers)]
    return _fields(
        *(
            dmc.Select(
                id=_item("time", column.header),
                label=f"‘{column.header}’ is in",
                data=sorted(names.DAYS_PER, key=names.DAYS_PER.__getitem__),
                value=chosen.get(column.header),
                placeholder="The unit of time above",
            )
            for column in columns
            if column and column.kind == "number"
        )
    )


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
            data=_options(sheets),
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
    return card(_fields(*inputs), simulated, [_preview(each) for each in draft.profiles])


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


def _options(choices: Sequence[str]) -> list[dict[str, str]]:
    return [{"value": choice, "label": choice} for choice in dict.fromkeys(choices)]


def _fields(*inputs: Component) -> Component:
    return html.Div(list(inputs), className="import-fields")


def _more(title: str, *children: Component, shown: bool) -> Component:
    return html.Details([html.Summary(title), *children], open=shown, className="import-more")


_MARKERS_HINT = "The repeated measurements to forecast from. Each fit may use one or several."
_COVARIATES_HINT = "Each fit chooses among these. Other columns are not used."
_CATEGORIES_HINT = "Such as a centre coded 1, 2, 3. Columns of text are categories already."
