"""The form's inputs for each marker, status value and time column, and reading the form back."""

from collections.abc import Sequence
from typing import Any

import dash_mantine_components as dmc
from dash import html
from dash.development.base_component import Component

from coxian_app.formatting import count
from coxian_app.importing import analytes, names, wording
from coxian_app.importing.mapping import MEANINGS
from coxian_app.importing.proposal import Form, find_column
from coxian_app.importing.suggestions import suggest_meanings
from coxian_app.service.imports import Draft
from coxian_app.ui.components import Content, aria, caution_notice, page
from coxian_app.ui.tables import table
from coxian_core.errors import InputError

FIELD, ITEM = "import-field", "import-item"
MOST_STATUSES = 30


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
    if undecided := [value for value in meanings if not meanings[value]]:
        raise InputError(f"Say what status {names.listed(undecided)} means.")
    named, timed = _group("cause", values), _group("timed-cause", values)
    return form | {
        "event_name": names.plain(form.get("event_name") or "") or "death",
        "marker_units": _group("unit", values),
        "column_units": {name: unit for name, unit in _group("time", values).items() if unit},
        "log_markers": [name for name, ticked in _group("log", ticks).items() if ticked],
        **{f"{m}_values": [value for value in meanings if meanings[value] == m] for m in MEANINGS},
        "competing_values": {
            value: names.plain(named.get(value) or "")
            for value in meanings
            if meanings[value] == "competing"
        },
        "aliases": _group("renamed", values),
        "others_censored": False,
        "competing_times": {
            column: names.plain(timed.get(column) or "")
            for column in form.get("competing_times") or ()
        },
    }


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
        log = logs.get(name, analytes.is_skewed(name))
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
        confirmed = {
            names.code(v): m for m in MEANINGS for v in draft.form.get(f"{m}_values") or ()
        }
        if draft.form.get("others_censored"):
            confirmed = {names.code(value.text): "censored" for value in column.values} | confirmed
    if draft.cohort_id and confirmed:  # a value that is new to the cohort is not guessed at
        meanings = dict.fromkeys(meanings)
    causes = {names.code(v): name for v, name in draft.form.get("competing_values", {}).items()}
    rows = []
    for value in sorted(column.values, key=lambda value: value.text):
        code = names.code(value.text)
        radios = [dmc.Radio(label=m.capitalize(), value=m, size="xs") for m in MEANINGS[::-1]]
        choice = dmc.RadioGroup(
            dmc.Group(radios, gap="md"),
            id=_item("status", value.text),
            value=confirmed.get(code, meanings[value.text]),
            **aria(label=f"Meaning of {value.text}"),
        )
        name = dmc.TextInput(
            id=_item("cause", value.text),
            value=causes.get(code) or wording.event_name(value.label or value.text),
            label="Name of this competing event",
            size="xs",
            className="cause-name",
        )
        text = f"{value.text} ({value.label})" if value.label else value.text
        new = bool(draft.cohort_id and confirmed) and code not in confirmed
        means = html.Div([choice, name], className="status-meaning")
        rows.append([text + " (new)" * new, count(value.patients), count(value.rows), means])
    shown = table(["Status value", "Patients", "Rows", "Means"], rows, numeric=[1, 2])
    unclear = [text for text in meanings if not confirmed.get(names.code(text), meanings[text])]
    unknown = f"Only you can say what status {names.listed(unclear)} means. Choose below."
    return page(caution_notice(unknown) if unclear else None, shown)


def cause_rows(draft: Draft, headers: Sequence[str], values: Sequence[dict]) -> Content:
    """A name for the competing event in each of these columns."""
    named = draft.form.get("competing_times", {}) | _group("timed-cause", values)
    return field_grid(
        *(
            dmc.TextInput(
                id=_item("timed-cause", header),
                label=f"Name of the event in ‘{header}’",
                value=named.get(header) or wording.event_name(header),
            )
            for header in headers
        )
    )


def renamed_rows(lost: dict[str, str | None], choices: Sequence[str]) -> Content:
    """For each saved marker or covariate that these files lack, its new name if it has one."""
    return field_grid(
        *(
            dmc.Select(
                id=_item("renamed", name),
                label=f"‘{name}’ is now called",
                data=list(dict.fromkeys(choices)),
                value=new,
                placeholder="It is not in these files",
                searchable=True,
            )
            for name, new in lost.items()
        )
    )


def unit_rows(draft: Draft, headers: Sequence[str | None], values: Sequence[dict]) -> Content:
    """A unit of its own for each column of elapsed times."""
    chosen = draft.form.get("column_units", {}) | _group("time", values)
    columns = [find_column(draft.profiles, header) for header in dict.fromkeys(headers)]
    return field_grid(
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


def field_grid(*inputs: Component) -> Component:
    return html.Div(list(inputs), className="import-fields")
