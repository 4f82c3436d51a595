"""The form's inputs for each marker, status value and time column, and reading the form back."""

from collections.abc import Sequence
from typing import Any

import dash_mantine_components as dmc
from dash import html
from dash.development.base_component import Component

from coxian_app.formatting import count
from coxian_app.importing import names
from coxian_app.importing.proposal import Form, find_column
from coxian_app.importing.suggestions import suggest_meanings, suggests_log
from coxian_app.service.imports import Draft
from coxian_app.ui.components import Content, aria, caution_notice, options
from coxian_app.ui.tables import table

FIELD, ITEM = "import-field", "import-item"
MEANINGS = ("event", "transplant", "censored")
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
    return form | {
        "event_name": names.plain(form.get("event_name") or "") or "death",
        "marker_units": _group("unit", values),
        "column_units": {name: unit for name, unit in _group("time", values).items() if unit},
        "log_markers": [name for name, ticked in _group("log", ticks).items() if ticked],
        **{f"{m}_values": [value for value in meanings if meanings[value] == m] for m in MEANINGS},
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
            data=options({meaning: meaning.capitalize() for meaning in MEANINGS}),
            value=confirmed.get(names.code(value.text), meanings[value.text]),
            size="xs",
            color="brand",
            **aria(label=f"Meaning of {value.text}"),
        )
        text = f"{value.text} ({value.label})" if value.label else value.text
        new = bool(draft.cohort_id and confirmed) and names.code(value.text) not in confirmed
        rows.append([text + " (new)" * new, count(value.patients), count(value.rows), choice])
    return table(["Status value", "Patients", "Rows", "Means"], rows, numeric=[1, 2])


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
