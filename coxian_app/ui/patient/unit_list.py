"""The unit list: its frame, and its rows as people read them."""

from typing import Any

import dash_mantine_components as dmc
import numpy as np
from dash import dcc, html
from dash.development.base_component import Component

from coxian_app.clinic import unit
from coxian_app.clinic.labels import figure
from coxian_app.formatting import MISSING, count, day, number, percent, plural
from coxian_app.service.caseload import Setting
from coxian_app.service.unit import Page
from coxian_app.ui.components import (
    Content,
    card,
    caution_notice,
    page,
    page_header,
    stat_row,
    stat_tile,
)
from coxian_app.ui.icons import icon
from coxian_app.ui.links import href
from coxian_app.ui.patient.choosing import model_name, setting_badges
from coxian_app.ui.tables import column, grid
from coxian_app.ui.validation.verdict import doubt_notice, verdict_notice
from coxian_app.verdict import Verdict
from coxian_core.data.spec import DAYS_IN

COHORT, SETTING, GRID, SUMMARY = "unit-cohort", "unit-setting", "unit-grid", "unit-summary"
SEARCH, HORIZON, GROUP, LEAST = "unit-search", "unit-horizon", "unit-group", "unit-least"
EXPORT, DOWNLOAD, MATCHING = "unit-export", "unit-download", "unit-matching"


def unit_page(setting: Setting, verdict: Verdict, picker: Component) -> Component:
    labels, doubt = setting.labels, doubt_notice(verdict)
    about: Content = [
        f"Patients {labels.alive} at their last contact, by their risk from then{labels.proviso}.",
        html.Br(),
        f"Model: {model_name(setting)}. Data imported {day(setting.extracted_at)}.",
    ]
    export = dmc.Button("Export", id=EXPORT, variant="default", leftSection=icon("download"))
    options = {
        "cacheBlockSize": 50,
        "maxBlocksInCache": 20,
        "maxConcurrentDatasourceRequests": 1,
        "blockLoadDebounceMillis": 40,
        "suppressMultiSort": True,
        "tooltipShowDelay": 400,
        "localeText": {"noRowsToShow": "No patient matches"},
    }
    rows = grid(
        GRID,
        _columns(setting),
        height=560,
        rowModelType="infinite",
        dashGridOptions=options,
        defaultColDef={"sortingOrder": ["desc", "asc"], "suppressMovable": True},
    )
    key = (
        "Change is how far the latest result moved the risk, in percentage points. The age of a "
        "result counts to the last contact. A triangle marks a row with notes. A risk that reaches "
        "beyond the cohort's follow-up is not known; those patients come last."
    )
    return page(
        page_header("Unit", about, badges=setting_badges(setting), actions=[picker, export]),
        doubt,
        html.Div(_tiles(dict.fromkeys(unit.GROUPS, "…")), id=SUMMARY),
        card(
            _filters(setting),
            html.Div("Scoring every patient…", id=MATCHING, className="muted", role="status"),
            rows,
            html.P(key, className="muted"),
        ),
        None if doubt else verdict_notice(verdict),
        caution_notice(list(setting.model.cautions), "Cautions from the fit"),
        dcc.Store(SETTING, data={"cohort": setting.cohort_id, "fit": setting.fit_id}),
        dcc.Download(DOWNLOAD),
    )


def summary(found: Page) -> Component:
    return _tiles({group: count(size) for group, size in found.counts.items()})


def matching(found: Page, horizon: int) -> str:
    if not found.counts["all"]:
        return "Follow-up has ended for everyone in this cohort. Look back on the Patient page."
    setting = found.setting
    labels = setting.labels
    risk = f"Risk is of {labels.event} within {setting.horizons[horizon].label}{labels.proviso}."
    return f"{count(found.matching)} of {plural(found.counts['all'], 'patient')}. {risk}"


def cells(found: Page) -> list[dict[str, Any]]:
    setting, rows = found.setting, []
    labels, spec = setting.labels, setting.model.spec
    place = {"cohort": setting.cohort_id, "fit": None if setting.version else setting.fit_id}
    for row, notes in zip(found.rows.to_dict("records"), unit.notes(found.rows), strict=True):
        age = row["age"] / DAYS_IN[labels.time_unit]
        texts = {
            "id": row["id"],
            "href": href("/patient", **place, patient=row["id"]),
            "risk": percent(row["risk"], certain=False),
            "share": float(np.nan_to_num(row["risk"])),
            "change": _signed(
                round(100 * row["change"], 1), number(abs(100 * row["change"]), decimals=1)
            ),
            "multiplier": MISSING
            if np.isnan(row["multiplier"])
            else f"{number(row['multiplier'])}×",
            "age": MISSING if np.isnan(age) else labels.gap(age),
            "notes": notes,
        }
        for k, marker in enumerate(spec.markers):
            trend = row[f"trend{k}"]
            size = percent(abs(trend)) if marker in spec.log_markers else number(abs(trend), 2)
            texts |= {f"value{k}": figure(row[f"value{k}"]), f"trend{k}": _signed(trend, size)}
        rows.append(texts)
    return rows


def _signed(value: float, size: str) -> str:
    if np.isnan(value):
        return MISSING
    return f"↑ {size}" if value > 0 else f"↓ {size}" if value < 0 else size


def _tiles(counts: dict[str, str]) -> Content:
    return stat_row(*(stat_tile(unit.GROUPS[group], size) for group, size in counts.items()))


def _filters(setting: Setting) -> Component:
    horizons = [{"value": str(k), "label": h.label} for k, h in enumerate(setting.horizons)]
    groups = [{"value": group, "label": label} for group, label in unit.GROUPS.items()]
    # Still set on coming back from a patient. In memory only, since a search may hold an id.
    kept: dict[str, Any] = {"persistence": setting.cohort_id, "persistence_type": "memory"}
    typed, chosen = kept | {"debounce": 200}, kept | {"allowDeselect": False}
    controls = [
        dmc.TextInput(id=SEARCH, label="Patient id", value="", leftSection=icon("search"), **typed),
        dmc.Select(id=HORIZON, label="Risk within", data=horizons, value="0", **chosen),
        dmc.Select(id=GROUP, label="Show", data=groups, value="all", **chosen),
        dmc.NumberInput(
            id=LEAST, label="Risk of at least (%)", min=0, max=100, hideControls=True, **typed
        ),
    ]
    return html.Div(controls, className="unit-filters")


def _columns(setting: Setting) -> list[dict[str, Any]]:
    labels, figures = setting.labels, {"type": "rightAligned", "minWidth": 104}
    pinned = {"pinned": "left", "width": 130, "flex": 0}
    markers = []
    for k, marker in enumerate(setting.model.spec.markers):
        wide = figures | {"minWidth": 130, "flex": 1.3}
        markers += [
            column(f"value{k}", f"Latest {labels.marker(marker)}", **wide),
            column(f"trend{k}", f"Yearly trend of {labels.name(marker)}", **wide),
        ]
    return [
        column("id", "Patient", cellRenderer="PatientLink", tooltipField="notes", **pinned),
        column(
            "risk", f"Risk of {labels.event}", cellRenderer="RiskBar", sort="desc", minWidth=170
        ),
        column("change", "Change (points)", **figures),
        column("multiplier", "Rate multiplier", **figures),
        *markers,
        column("age", "Age of latest result", **figures),
        column("notes", "Notes", sortable=False, tooltipField="notes", flex=2, minWidth=190),
    ]
