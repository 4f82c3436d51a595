"""The rest of an import: confirm the columns, review the checks, save."""

from typing import Any

import dash
import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, ctx, dcc, html, no_update, set_props
from dash.development.base_component import Component

from coxian_app.importing.names import listed, without_options
from coxian_app.importing.proposal import TIME_ROLES, marker_choices
from coxian_app.service import imports
from coxian_app.service.imports import Draft
from coxian_app.ui.cohorts import checks, choices
from coxian_app.ui.cohorts import columns as form
from coxian_app.ui.cohorts.choices import FIELD, ITEM, field
from coxian_app.ui.cohorts.upload import steps
from coxian_app.ui.components import (
    Content,
    card,
    caution_notice,
    empty_state,
    error_notice,
    info_notice,
    job_progress,
    page,
    page_header,
)
from coxian_app.ui.links import href, link_button
from coxian_app.ui.updates import preview as updating
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError

dash.register_page(__name__, path_template="/import/<upload_id>", title="Import · Coxian")

UPLOAD, BODY, LEAVE = "import-upload", "import-body", "import-leave"
POLL, PROGRESS, PROBLEM = "import-poll", "import-progress", "import-problem"
CHECK, BACK, SAVE, DISCARD = "import-check", "import-back", "import-save", "import-discard"
RECHECK, AFTER, HINT = "import-recheck", "import-after", "import-hint"

THIS = State(UPLOAD, "data")
NAMED = (State(form.NAME, "value"), State(form.SIMULATED, "checked"))
FORM = (
    State({"type": FIELD, "name": ALL}, "value"),
    State({"type": ITEM, "group": ALL, "of": ALL}, "value"),
    State({"type": ITEM, "group": ALL, "of": ALL}, "checked"),
)


def layout(upload_id: str = "", **_: str) -> Component:
    return page(
        html.Div(_body(imports.draft(current_account(), upload_id)), id=BODY),
        dcc.Store(id=UPLOAD, data=upload_id),
        dcc.Location(id=LEAVE, refresh="callback-nav"),
    )


def _body(draft: Draft) -> Component:
    crumbs = [("Cohorts", "/cohorts")]
    if draft.stage == "saved":
        action = link_button("Open the cohort", f"/cohorts/{draft.cohort_id}")
        done = empty_state("These files have been saved.", action=action, icon="check")
        return page(page_header("Import", crumbs=crumbs), done)
    title = f"New extract for {draft.name}" if draft.cohort_id else f"Import {draft.name}"
    top = [page_header(title, crumbs=crumbs), steps(2 if draft.stage == "findings" else 1)]
    problem = error_notice(without_options(draft.error or "") or None)
    if draft.job:
        progress = html.Div(job_progress(draft.job.share, draft.job.step), id=PROGRESS)
        return page(*top, card(progress), _bar(), dcc.Interval(id=POLL, interval=400))
    if draft.stage == "unread":
        again = link_button("Choose another file", "/import", cohort=draft.cohort_id)
        bar = _bar(form.remove_patients_button(draft), again)
        return page(*top, problem or error_notice("The files were not read."), bar)
    if draft.stage == "columns" or draft.report is None:
        check = dmc.Button("Confirm and check the rows", id=CHECK)
        below = html.Div(problem, id=PROBLEM)
        return page(
            *top, _origin(draft), updating.way(draft), form.columns_form(draft), below, _bar(check)
        )
    download = f"/downloads/imports/{draft.id}/problem-rows.csv"
    label = "Save the extract" if draft.cohort_id else "Save the cohort"
    return page(
        *top,
        problem,
        updating.way(draft),
        # Nothing above the choices changes size, so that none moves from under the pointer.
        checks.findings_card(draft.report, download, choosing=True),
        html.Div(_consequences(draft), id=AFTER),
        _bar(
            html.Span(_hint(draft), id=HINT, className="muted", role="status"),
            dmc.Button("Back to the columns", id=BACK, variant="default"),
            dmc.Button(label, id=SAVE, disabled=bool(_hint(draft))),
        ),
        dcc.Interval(id=RECHECK, interval=400, max_intervals=0),
    )


def _consequences(draft: Draft) -> Component:
    flow = checks.flow_card(draft.report or {}, draft.form["event_name"])
    return page(updating.preview(draft), flow)


def _hint(draft: Draft) -> str:
    """Why the files cannot be saved yet, if so."""
    stopped = (draft.report or {})["stopped"] or (draft.update and draft.update.stops)
    return "Settle the items marked in red." if stopped else ""


def _origin(draft: Draft) -> Content:
    if draft.reasons:
        reasons = [without_options(reason) for reason in draft.reasons]
        return caution_notice(reasons, "These files were sent unattended, and stopped")
    if draft.lost:
        return caution_notice(
            f"The last extract had {listed(draft.lost)}, but these files do not. A model that "
            "uses a missing marker or covariate cannot forecast from this extract."
        )
    if draft.cohort_id:
        return info_notice(
            "These meanings were saved with the last extract. Check any that is new."
        )
    return info_notice("These are suggestions. Check the unit of time and each status value.")


def _bar(*buttons: Content) -> Component:
    discard = dmc.Button("Discard the upload", id=DISCARD, variant="subtle", color="red")
    return html.Div([discard, *buttons], className="actions import-bar")


def _redraw(upload_id: str) -> None:
    draft = imports.draft(current_account(), upload_id)
    if draft.stage == "saved":
        set_props(LEAVE, {"href": href(f"/cohorts/{draft.cohort_id}")})
    else:
        set_props(BODY, {"children": _body(draft)})


def _busy(button: str) -> dict[str, Any]:
    return {"running": [(Output(button, "loading"), True, False)], "prevent_initial_call": True}


@callback(
    Input(POLL, "n_intervals"),
    THIS,
    running=[(Output(POLL, "disabled"), True, False)],  # a new tick would discard a slow answer
    prevent_initial_call=True,
)
def follow(_ticks: int, upload_id: str) -> None:
    if job := imports.draft(current_account(), upload_id).job:
        set_props(PROGRESS, {"children": job_progress(job.share, job.step)})
    else:
        _redraw(upload_id)


@callback(
    Input(form.SHEET, "value"),
    Input(form.PATIENTS_SHEET, "value"),
    THIS,
    *NAMED,
    prevent_initial_call=True,
)
def choose_sheets(
    sheet: str | None, patients_sheet: str | None, upload_id: str, name: str, simulated: bool
) -> None:
    draft = imports.draft(current_account(), upload_id)
    if (sheet, patients_sheet) != (draft.profiles[0].sheet, draft.form.get("patients_sheet")):
        imports.keep_name(current_account(), upload_id, name or "", simulated)
        imports.choose_sheets(current_account(), upload_id, sheet, patients_sheet)
        _redraw(upload_id)


@callback(
    Input(form.NO_PATIENTS, "n_clicks"),
    THIS,
    State(form.NAME, "value", allow_optional=True),
    State(form.SIMULATED, "checked", allow_optional=True),
    prevent_initial_call=True,
)
def remove_patients_file(clicks: int, upload_id: str, name: str | None, simulated: bool) -> None:
    if clicks:
        if name is not None:
            imports.keep_name(current_account(), upload_id, name, simulated)
        imports.remove_patients_file(current_account(), upload_id)
        _redraw(upload_id)


@callback(
    Output(field("markers"), "data"),
    Output(field("markers"), "value"),
    Output(field("covariates"), "data"),
    Input(field("test"), "value"),
    State(field("markers"), "value"),
    THIS,
    prevent_initial_call=True,
)
def offer_markers(test: str | None, markers: list[str], upload_id: str) -> tuple[Any, ...]:
    draft = imports.draft(current_account(), upload_id)
    offered = list(dict.fromkeys(marker_choices(draft.profiles[0], test)))
    kept = [marker for marker in markers if marker in offered]
    covariates = list(dict.fromkeys(form.covariate_choices(draft, test)))
    return offered, kept if kept != markers else no_update, covariates


@callback(
    Output(form.MARKER_ROWS, "children"),
    Input(field("markers"), "value"),
    THIS,
    *FORM[1:],
    prevent_initial_call=True,
)
def show_markers(markers: list[str], upload_id: str, *_: list) -> Content:
    draft = imports.draft(current_account(), upload_id)
    return choices.marker_rows(draft, markers, *ctx.states_list[1:])


@callback(
    Output(form.STATUS_ROWS, "children"),
    Input(field("status"), "value"),
    THIS,
    prevent_initial_call=True,
)
def show_statuses(status: str | None, upload_id: str) -> Content:
    return choices.status_rows(imports.draft(current_account(), upload_id), status)


@callback(
    Output(form.UNIT_ROWS, "children"),
    *(Input(field(role), "value") for role in (*TIME_ROLES, "competing_times")),
    THIS,
    FORM[1],
    prevent_initial_call=True,
)
def show_units(*given: Any) -> Content:
    *headers, rivals, upload_id, _ = given
    draft = imports.draft(current_account(), upload_id)
    return choices.unit_rows(draft, [*headers, *rivals], ctx.states_list[1])


@callback(
    Output(form.CAUSE_ROWS, "children"),
    Input(field("competing_times"), "value"),
    THIS,
    FORM[1],
    prevent_initial_call=True,
)
def show_causes(headers: list[str], upload_id: str, _: list) -> Content:
    draft = imports.draft(current_account(), upload_id)
    return choices.cause_rows(draft, headers, ctx.states_list[1])


@callback(
    Input(CHECK, "n_clicks"),
    THIS,
    *NAMED,
    *FORM,
    **_busy(CHECK),
)
def check(clicks: int, upload_id: str, name: str, simulated: bool, *_: list) -> None:
    if not clicks:
        return
    try:
        chosen = choices.read_form(*ctx.states_list[3:])
        imports.confirm(current_account(), upload_id, chosen, name or "", simulated)
    except InputError as error:
        set_props(PROBLEM, {"children": error_notice(without_options(str(error)))})
    else:
        _redraw(upload_id)


@callback(
    Input({"type": checks.RULE, "of": ALL}, "value"),
    Input({"type": checks.TYPED, "of": ALL}, "value"),
    Input(RECHECK, "n_intervals", allow_optional=True),
    THIS,
    running=[(Output(SAVE, "loading"), True, False)],
    prevent_initial_call=True,
)
def choose_rules(_choices: list, _typed: list, ticks: int | None, upload_id: str) -> None:
    """Each call sends every choice on the page, so a quick second click loses nothing."""
    draft = imports.draft(current_account(), upload_id)
    picked = checks.picked(*ctx.inputs_list[:2])
    if not picked or draft.report is None:
        return
    if rules := _not_yet_made(picked, draft):
        imports.choose_rules(current_account(), upload_id, rules)
        draft = imports.draft(current_account(), upload_id)
    failed = draft.error and draft.rules != draft.checked_rules
    if draft.stage != "findings" or draft.report is None or failed:
        _redraw(upload_id)
        return
    if draft.job or draft.rules != draft.checked_rules or _not_yet_made(picked, draft):
        hint = "Checking again…"  # by a worker, or by a call that overlapped this one
        set_props(RECHECK, {"max_intervals": (ticks or 0) + 1})
    else:
        standing = checks.standing(draft.report)
        for key in standing.keys() - draft.rules.keys():
            if picked.get(key) and not standing[key]:  # a default that no longer holds
                checks.clear(key)
        checks.refresh(draft.report, list(picked))
        set_props(AFTER, {"children": _consequences(draft)})
        unfinished = any(not picked.get(key, True) for key in standing)
        hint = _hint(draft) or "Complete the value that you chose." * unfinished
    set_props(HINT, {"children": hint})
    set_props(SAVE, {"disabled": bool(hint)})


def _not_yet_made(picked: dict[str, str | None], draft: Draft) -> dict[str, str]:
    made = checks.standing(draft.report or {"findings": []}) | draft.rules
    return {key: new for key, new in picked.items() if new and new != made.get(key, new)}


@callback(
    Input(BACK, "n_clicks"),
    Input({"type": checks.BACK, "n": ALL}, "n_clicks"),
    THIS,
    prevent_initial_call=True,
)
def go_back(clicks: int, others: list[int], upload_id: str) -> None:
    if clicks or any(others):
        imports.revisit_columns(current_account(), upload_id)
        _redraw(upload_id)


@callback(Input(SAVE, "n_clicks"), THIS, **_busy(SAVE))
def save(clicks: int, upload_id: str) -> None:
    if clicks:
        imports.save(current_account(), upload_id)
        _redraw(upload_id)


@callback(Input(updating.WAY, "value"), THIS, prevent_initial_call=True)
def choose_way(way: str, upload_id: str) -> None:
    draft = imports.draft(current_account(), upload_id)
    if draft.append != (way == updating.APPEND):
        imports.choose_way(current_account(), upload_id, not draft.append)
        if draft.stage == "findings":  # the columns' form may hold unsaved choices
            _redraw(upload_id)


@callback(
    Input(updating.OVERRULE, "n_clicks"),
    THIS,
    State(updating.STOPS, "data"),
    **_busy(updating.OVERRULE),
)
def save_anyway(clicks: int, upload_id: str, stops: list[str] | None) -> None:
    if clicks:
        imports.save(current_account(), upload_id, stops or ())
        _redraw(upload_id)


@callback(Input(DISCARD, "n_clicks"), THIS, prevent_initial_call=True)
def discard(clicks: int, upload_id: str) -> None:
    if clicks:
        imports.discard(current_account(), upload_id)
        set_props(LEAVE, {"href": href("/cohorts")})
