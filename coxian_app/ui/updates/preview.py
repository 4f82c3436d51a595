"""What an update changes, before it is saved and afterwards."""

import dash_mantine_components as dmc
from dash import dcc, html
from dash.development.base_component import Component

from coxian_app.formatting import count
from coxian_app.importing.names import without_options
from coxian_app.service.imports import Draft
from coxian_app.ui.components import Content, badge, card
from coxian_app.ui.confirming import confirm_button
from coxian_app.ui.tables import table
from coxian_app.updating.changes import Changes, Concern
from coxian_app.updating.wording import counts

WAY, OVERRULE, STOPS = "update-way", "update-overrule", "update-stops"
REPLACE, APPEND = "replace", "append"


def way(draft: Draft) -> Component | None:
    if not draft.cohort_id:
        return None
    choices = [
        dmc.Radio(label="The whole history: replace the current extract", value=REPLACE),
        dmc.Radio(label="New rows: add them to the cohort", value=APPEND),
    ]
    return card(
        dmc.RadioGroup(
            dmc.Group(choices, mt=6),
            id=WAY,
            label="What the files hold",
            value=APPEND if draft.append else REPLACE,
        )
    )


def preview(draft: Draft) -> Component | None:
    if not (changes := draft.update):
        return None
    overrule = confirm_button(
        "Save anyway",
        "Clinicians will see this data at once. The current extract can be restored afterwards.",
        "Save despite these",
        OVERRULE,
        variant="default",
    )
    return card(
        *changes_shown(changes, "Needs a decision"),
        html.Div(overrule, className="actions") if changes.stops else None,
        dcc.Store(id=STOPS, data=changes.stops),
        title="What changes",
        id="update-changes",
    )


def changes_shown(changes: Changes, stop_label: str) -> list[Content]:
    rows = [
        [label, *map(count, (each.before, each.gained, each.lost, each.after))]
        for label, each in counts(changes).items()
    ]
    concerns = [_concern(each, stop_label) for each in changes.concerns]
    return [
        table(["Count", "Before", "Gained", "Lost", "After"], rows, numeric=[1, 2, 3, 4]),
        html.P(changes.model) if changes.model else None,
        html.Div(concerns, className="findings") if concerns else None,
    ]


def _concern(concern: Concern, stop_label: str) -> Component:
    detail = f"{concern.example} {without_options(concern.advice)}".strip()
    lines = [html.Span(concern.summary), html.Span(detail, className="muted") if detail else None]
    mark = badge(stop_label, "error") if concern.stop else badge("Check", "caution")
    return html.Div([mark, html.Div(lines)], className="finding")
