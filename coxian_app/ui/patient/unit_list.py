"""The unit list: its frame, and its rows as people read them. assets/unit.js draws the rows."""

from typing import Any

import numpy as np
from dash import dcc, html
from dash.development.base_component import Component

from coxian_app.clinic import unit
from coxian_app.clinic.calendar import as_date
from coxian_app.clinic.labels import factor, figure
from coxian_app.clinic.listing import GROUPS, Listing
from coxian_app.clinic.setting import Setting
from coxian_app.formatting import MISSING, capitalised, count, day, number, percent, plural
from coxian_app.service.unit import MOST_ROWS, Page
from coxian_app.ui.components import (
    Content,
    aria,
    card,
    caution_notice,
    page,
    page_header,
    stat_row,
    stat_tile,
)
from coxian_app.ui.icons import icon
from coxian_app.ui.links import href
from coxian_app.ui.patient import fields
from coxian_app.ui.patient.choosing import Frame, setting_badges
from coxian_app.ui.validation.verdict import doubt_notice, verdict_notice
from coxian_core.data.spec import DAYS_IN

COHORT, SUMMARY, MATCHING = "unit-cohort", "unit-summary", "unit-matching"
SETTING, REQUEST, SHOWN = "unit-setting", "unit-request", "unit-shown"
LEAST_HEIGHT = 0.25  # of a trace, as a share of the cohort's range, so that noise looks small


def unit_page(frame: Frame) -> Component:
    setting, verdict, labels = frame.setting, frame.verdict, frame.setting.labels
    about: Content = [
        f"{setting.cohort_name}: patients {labels.alive} at their last contact, by their risk "
        f"from then{labels.proviso}.",
        html.Br(),
        f"Model: {setting.model_name}. Data {setting.data_age}.",
    ]
    export = html.A(
        [icon("download"), "Export"],
        id="unit-export",
        href=href("/downloads/unit", **_place(setting)),
        className="button button-secondary",
    )
    actions = [frame.picker, export, fields.button([icon("print"), "Print"], "print")]
    age = "the last contact, since this cohort has no dates"
    if setting.latest_record:
        age = f"today, but overdue is as of the data's last day, {day(setting.latest_record)}"
    key = (
        "Change is the risk less what it would be without the latest result, in percentage points. "
        "Under each result is its recent trend, as a change in a year. "
        f"The age of a result counts to {age}. "
        "A risk that reaches beyond the cohort's follow-up is not known: that patient is placed "
        "where the model's extrapolation puts them."
    )
    rows = html.Table([html.Thead(_headings(setting)), html.Tbody()], className="table")
    body = page(
        page_header("Unit", about, badges=setting_badges(setting), actions=actions),
        frame.notices(),
        html.Div(_tiles(dict.fromkeys(GROUPS, "…")), id=SUMMARY, className="no-print"),
        card(
            _filters(setting),
            html.Div("Scoring every patient…", id=MATCHING, className="muted", role="status"),
            html.Div(rows, id="unit-grid"),
            fields.button("Show more", "more", hidden=True),
            html.P(key, className="muted"),
        ),
        None if doubt_notice(verdict) else verdict_notice(verdict),
        caution_notice(list(verdict.doubts), "Cautions about this model"),
    )
    return frame.root("unit-page", SETTING, [body, dcc.Store(REQUEST), dcc.Store(SHOWN)])


def summary(found: Page) -> Component:
    return _tiles({group: count(size) for group, size in found.counts.items()})


def matching(found: Page, listing: Listing) -> str:
    """It names the filters, which are not printed."""
    if not found.counts["all"]:
        return "Follow-up has ended for everyone in this cohort. Look back on the Patient page."
    labels, within = found.setting.labels, found.setting.horizons[listing.horizon].label
    text = f"{count(found.matching)} of {plural(found.counts['all'], 'patient')}"
    filters = [
        GROUPS.get(listing.group, "").lower() * (listing.group != "all"),
        f"risk of at least {100 * listing.least_risk:g}%" * (listing.least_risk > 0),
        f"id holds '{listing.search}'" * bool(listing.search),
    ]
    text += f" ({', '.join(filter(None, filters))})" * any(filters)
    if len(found.rows) < found.matching:
        text += f"; the first {count(len(found.rows))} are listed, and the export has them all"
    return f"{text}. Risk is of {labels.event} within {within}{labels.proviso}."


def for_the_script(found: Page) -> dict[str, Any]:
    setting, notes = found.setting, unit.notes(found.rows)
    rows = [
        {
            "id": row["id"],
            "notes": note,
            "risk": "Not known" if np.isnan(row["risk"]) else percent(row["risk"], certain=False),
            "share": None if np.isnan(row["risk"]) else round(row["risk"], 3),
            "points": _trace(setting, *row["trace"]),
            "cells": _cells(setting, row),
        }
        for row, note in zip(found.rows.to_dict("records"), notes, strict=True)
    ]
    more = len(rows) < min(found.matching, MOST_ROWS)
    return {"rows": rows, "more": more, "address": href("/patient", **_place(setting))}


def _place(setting: Setting) -> dict[str, str | None]:
    return {"cohort": setting.cohort_id, "fit": None if setting.version else setting.fit_id}


def _headings(setting: Setting) -> Component:
    labels, markers = setting.labels, setting.in_view()

    def sorts(text: str, key: str, **props: Any) -> Component:
        return fields.button(text, "sort", "unit-sort", **fields.data(sort=key), **props)

    def heading(*children: Content, look: str = "numeric") -> Component:
        return html.Th(list(children), scope="col", className=look)

    def marker(k: int, name: str) -> Component:
        trend = sorts(
            "trend a year", f"trend{k}", **aria(label=f"trend a year of {labels.name(name)}")
        )
        value = sorts(labels.marker(name), f"value{k}")
        return heading(value) if setting.binary(name) else heading(value, trend)

    dated = [sorts("forecast from", "from_day")] * setting.calendar
    competing = [heading(sorts(f"{capitalised(labels.rival)} first", "competing_risk"))]
    return html.Tr(
        [
            heading(sorts("Patient", "id"), look=""),
            heading(sorts(f"Risk of {labels.event}", "risk"), look=""),
            *competing * bool(labels.competing),
            heading(sorts("Change (points)", "change")),
            heading(sorts("Rate multiplier", "multiplier")),
            heading(f"Recent {labels.name(markers[0])}", look="unit-trace"),
            *(marker(k, name) for k, name in enumerate(markers)),
            heading(sorts("Age of latest result", "age"), *dated),
        ]
    )


def _cells(setting: Setting, row: dict[Any, Any]) -> list[list[str] | None]:
    """After the risk, each with its second line if it has one. None stands for the trace."""
    labels, spec, change = setting.labels, setting.model.spec, round(100 * row["change"], 1)
    cells: list[list[str] | None] = [
        *[[percent(row["competing_risk"], certain=False)]] * bool(labels.competing),
        [_signed(change, number(abs(change), decimals=1))],
        [factor(row["multiplier"])],
        None,
    ]
    for k, marker in enumerate(setting.in_view()):
        trend = np.nan if setting.binary(marker) else row[f"trend{k}"]
        size = percent(abs(trend)) if marker in spec.log_markers else number(abs(trend), 2)
        cells.append([figure(row[f"value{k}"]), "" if np.isnan(trend) else _signed(trend, size)])
    age = MISSING if np.isnan(row["age"]) else labels.gap(row["age"] / DAYS_IN[labels.time_unit])
    start = as_date(row["from_day"])
    return [*cells, [age, day(start) if start else ""]]


def _trace(setting: Setting, times: np.ndarray, values: np.ndarray) -> list[int]:
    """x and y in turn, in a box of 100 by 30."""
    if np.isnan(times[0]):
        return []
    low, high, _ = setting.ranges.get(setting.model.spec.markers[0], (0.0, 0.0, False))
    least = LEAST_HEIGHT * min(high - low, 2 * abs(values.mean()))
    top, bottom = values.max(), values.min()
    x = 100 - 100 * (times[-1] - times) / (times[-1] - times[0] or 1)
    y = 15 - 30 * (values - (top + bottom) / 2) / (max(top - bottom, least) or 1)
    return np.stack([x, y], axis=1).round().astype(int).ravel().tolist()


def _signed(value: float, size: str) -> str:
    if np.isnan(value):
        return MISSING
    return f"↑ {size}" if value > 0 else f"↓ {size}" if value < 0 else size


def _tiles(counts: dict[str, str]) -> Content:
    return stat_row(*(stat_tile(GROUPS[group], size) for group, size in counts.items()))


def _filters(setting: Setting) -> Component:
    horizons = {str(k): horizon.label for k, horizon in enumerate(setting.horizons)}
    return fields.form(
        fields.text("Patient id", "search"),
        fields.choice("Risk within", "horizon", horizons),
        fields.choice("Show", "group", GROUPS),
        fields.number("Risk of at least (%)", "least"),
        fields.hidden("sort", "risk"),
        fields.hidden("order", "descending"),
        id="unit-filters",
    )
