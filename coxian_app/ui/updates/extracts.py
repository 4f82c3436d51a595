"""A cohort's extracts, and the files that wait for an analyst."""

import dash_mantine_components as dmc
from dash import ALL, Input, State, callback, ctx, dcc, html
from dash.development.base_component import Component

from coxian_app.formatting import count, day, moment
from coxian_app.importing.names import without_options
from coxian_app.service import updates
from coxian_app.service.cohorts import Extract, Listed
from coxian_app.ui.components import Content, aria, badge, card
from coxian_app.ui.feedback import redraw_page, toast
from coxian_app.ui.links import link_button
from coxian_app.ui.tables import table
from coxian_app.ui.updates.preview import changes_shown
from coxian_app.web.identity import current_account

SUBJECT, RESTORE = "extracts-subject", "extracts-restore"
READMITTED, READMIT = "extracts-readmitted", "extracts-readmit"
IN_SIGHT = 6


def waiting_card(cohort: Listed) -> Component | None:
    rows = [
        [
            each.file_name,
            f"{each.sent_by}, {moment(each.sent_at)}",
            without_options(each.reasons[0])
            + f" And {len(each.reasons) - 1} more." * (len(each.reasons) > 1),
            html.Span(day(each.kept_until), className="nowrap"),
            link_button("Review", f"/import/{each.upload_id}"),
        ]
        for each in cohort.waiting
    ]
    if not rows:
        return None
    return card(
        table(["File", "Sent by", "Why it stopped", "Kept until", "Action"], rows),
        title=["Waiting for a decision ", badge(count(len(rows)), "error")],
        description="These were sent unattended. Nothing has been saved from them.",
        id="waiting-files",
    )


def extracts_card(cohort: Listed) -> Component:
    current = cohort.extracts[0]
    headers = ["Extract", "Saved by", "How", "Patients", "Events", "Results", "Kept", "State"]
    rows = [_row(each, each is current) for each in cohort.extracts]
    older = table(headers, rows[IN_SIGHT:], numeric=[3, 4, 5])
    readmit = [
        dmc.TextInput(id=READMITTED, label="The patient's id"),
        dmc.Button("Let later files bring them back", id=READMIT, variant="default"),
    ]
    return card(
        table(headers, rows[:IN_SIGHT], numeric=[3, 4, 5]),
        _folded("Older extracts", [older]) if rows[IN_SIGHT:] else None,
        _folded(
            f"What extract {current.number} changed",
            changes_shown(current.changes, "Overruled"),
            opened=bool(current.changes.concerns) and not current.restored,
        )
        if current.changes
        else None,
        _folded("Readmit an erased patient", [dmc.Group(readmit, align="end")]),
        dcc.Store(id=SUBJECT, data={"cohort_id": cohort.id, "current": current.number}),
        title="Extracts",
        description="Restoring one saves a copy of it as the newest, so that can be undone too.",
        id="extracts",
    )


def _folded(label: str, parts: list[Content], opened: bool = False) -> Component:
    return html.Details([html.Summary(label), dmc.Stack(parts, mt="sm")], open=opened)


def _row(extract: Extract, current: bool) -> list[Content]:
    how = "Rows added" if extract.added_rows else "Whole file"
    kept = f"Until {day(extract.kept_until)}" if extract.kept_until else "While it is needed"
    restore = dmc.Button(
        "Restore",
        id={"type": RESTORE, "number": extract.number},
        variant="default",
        size="xs",
        **aria(label=f"Restore extract {extract.number}"),
    )
    state = [
        badge("Current", "success") if current else restore,
        badge("The published model cannot read it", "caution") if extract.unreadable else None,
    ]
    return [
        str(extract.number),
        f"{extract.created_by}, {moment(extract.created_at)}",
        f"Copy of extract {extract.restored}" if extract.restored else how,
        *map(count, (extract.patients, extract.events, extract.results)),
        kept,
        html.Div(state, className="actions"),
    ]


@callback(
    Input({"type": RESTORE, "number": ALL}, "n_clicks"),
    State(SUBJECT, "data"),
    prevent_initial_call=True,
)
def restore(_clicks: list[int | None], subject: dict) -> None:
    if ctx.triggered_id and ctx.triggered[0]["value"]:
        number = ctx.triggered_id["number"]
        made = updates.restore(current_account(), subject["cohort_id"], number, subject["current"])
        same = f"Extract {number} is the same as the current one."
        toast(f"Restored, as extract {made.extract}." if made.state == "saved" else same)
        redraw_page()


@callback(
    Input(READMIT, "n_clicks"),
    State(READMITTED, "value"),
    State(SUBJECT, "data"),
    prevent_initial_call=True,
)
def readmit(clicks: int | None, patient_id: str | None, subject: dict) -> None:
    if clicks:
        updates.readmit(current_account(), subject["cohort_id"], patient_id or "")
        toast("The next whole extract that holds this patient will bring them back.")
