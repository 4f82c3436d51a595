"""The audit trail: who did what, searched and exported."""

from dataclasses import asdict
from math import ceil

import dash
import dash_mantine_components as dmc
from dash import Input, Output, callback, ctx, html
from dash.development.base_component import Component

from coxian_app.formatting import plural
from coxian_app.service import audit
from coxian_app.ui.components import Content, card, columns, empty_state, page, page_header
from coxian_app.ui.erasure import purge_notice
from coxian_app.ui.links import download_button
from coxian_app.ui.tables import table
from coxian_app.web.identity import current_account

dash.register_page(__name__, path="/admin/audit", title="Audit trail · Coxian")

WORDS, PATIENT, ACTION = "audit-words", "audit-patient", "audit-action"
FIRST_DAY, LAST_DAY = "audit-first-day", "audit-last-day"
ENTRIES, PAGES, EXPORT = "audit-entries", "audit-pages", "audit-export"

HEADINGS = ("Time (UTC)", "Who", "Action", "Cohort", "Patient", "Detail", "Address")


def layout(**_: str) -> Component:
    account = current_account()
    audit.note_viewing(account)
    day = {"valueFormat": "D MMM YYYY", "clearable": True, "placeholder": "Any day"}
    filters = columns(
        dmc.TextInput(id=WORDS, label="Person, cohort or detail", debounce=300, value=""),
        dmc.TextInput(id=PATIENT, label="Patient id", debounce=300, value=""),
        dmc.Select(
            id=ACTION,
            label="Action",
            data=audit.actions(account),
            placeholder="Any",
            clearable=True,
        ),
        dmc.DatePickerInput(id=FIRST_DAY, label="From", **day),
        dmc.DatePickerInput(id=LAST_DAY, label="To", **day),
        min_width=170,
    )
    return page(
        page_header(
            "Audit trail",
            "Who signed in, and who viewed, entered, exported, published or erased what.",
            actions=[html.Div(id=EXPORT)],
        ),
        purge_notice(),
        card(
            filters,
            html.Div(id=ENTRIES),
            dmc.Pagination(id=PAGES, total=1, value=1, withControls=False, hideWithOnePage=True),
        ),
    )


@callback(
    Output(ENTRIES, "children"),
    Output(EXPORT, "children"),
    Output(PAGES, "total"),
    Output(PAGES, "value"),
    Input(PAGES, "value"),
    *(Input(each, "value") for each in (WORDS, PATIENT, ACTION, FIRST_DAY, LAST_DAY)),
)
def show_entries(page_number: int, *filters: str | None) -> Content:
    page_number = page_number if ctx.triggered_id == PAGES else 1
    search = audit.Search(*(value or "" for value in filters))
    entries, total = audit.find(current_account(), search, page_number)
    if not total:
        return empty_state("No entries match", "Clear a filter.", icon="search"), None, 1, 1
    rows = [
        [[html.Span(f"{at:%Y-%m-%d}", className="nowrap"), f" {at:%H:%M:%S}"], *rest]
        for at, *rest in entries
    ]
    chosen = {name: value for name, value in asdict(search).items() if value}
    return (
        table(HEADINGS, rows, caption=f"{plural(total, 'entry', 'entries')}, newest first"),
        download_button("Export as CSV", "/admin/audit.csv", **chosen),
        ceil(total / audit.PAGE_SIZE),
        page_number,
    )
