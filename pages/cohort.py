"""One cohort: what it holds, how it was imported, and its fits."""

import dash
from dash.development.base_component import Component

from coxian_app.formatting import capitalised, count, duration, moment, percent
from coxian_app.importing.mapping import FIRST_RESULT
from coxian_app.service import cohorts, watch
from coxian_app.service.cohorts import Summary
from coxian_app.ui.cohorts.checks import findings_card, flow_card
from coxian_app.ui.cohorts.renaming import renaming_card
from coxian_app.ui.components import (
    card,
    facts,
    info_notice,
    page,
    page_header,
    simulated_badge,
    stat_row,
    stat_tile,
)
from coxian_app.ui.erasure import erasure_card
from coxian_app.ui.fit.listing import fits_card
from coxian_app.ui.links import download_button, link_button
from coxian_app.ui.publishing import publishing_card
from coxian_app.ui.tables import table
from coxian_app.ui.updates.extracts import extracts_card, waiting_card
from coxian_app.ui.updates.watch import watch_card, watch_notice
from coxian_app.web.identity import current_account

dash.register_page(__name__, path_template="/cohorts/<cohort_id>", title="Cohort · Coxian")


def layout(cohort_id: str = "", **_: str) -> Component:
    summary = cohorts.summary(current_account(), cohort_id)
    cohort, extract = summary.cohort, summary.cohort.extracts[0]
    downloads = f"/downloads/cohorts/{cohort.id}"
    header = page_header(
        cohort.name,
        f"Extract {extract.number}, by {extract.created_by}, {moment(extract.created_at)}",
        crumbs=[("Cohorts", "/cohorts")],
        badges=[simulated_badge()] if cohort.simulated else (),
        actions=[
            link_button("New extract", "/import", primary=False, icon="upload", cohort=cohort.id),
            link_button("Fit a model", f"/cohorts/{cohort.id}/fit", icon="chart"),
        ],
    )
    report, watched = summary.report, watch.of_published(current_account(), cohort.id)
    checked = "flow" in report
    added = info_notice("The checks below are of the rows that were last added.")
    return page(
        header,
        waiting_card(cohort),
        watch_notice(watched, summary.mapping.event_name),
        _totals(summary),
        fits_card(cohort.id) if cohort.fits else None,
        publishing_card(cohort.id) if cohort.fits else None,
        watch_card(watched, cohort.id, summary.mapping),
        extracts_card(cohort),
        _variables(summary),
        added if checked and extract.added_rows else None,
        flow_card(report, summary.mapping.event_name) if checked else None,
        findings_card(report, f"{downloads}/problem-rows.csv") if checked else None,
        _mapping(summary, f"{downloads}/mapping.json"),
        renaming_card(cohort.id, cohort.name, summary.mapping.event_name),
        erasure_card(cohort.id),
    )


def _totals(summary: Summary) -> Component:
    extract, mapping = summary.cohort.extracts[0], summary.mapping
    patients = max(extract.patients, 1)
    share = f"{capitalised(mapping.event_name)} in "
    return stat_row(
        stat_tile("Patients", count(extract.patients)),
        stat_tile("Events", count(extract.events), share + percent(extract.events / patients)),
        stat_tile("Results", count(extract.results), f"{extract.results / patients:.1f} a patient"),
        stat_tile(
            "Median follow-up",
            duration(summary.median_follow_up, mapping.time_unit),
            "From entry to the event or last contact",
        ),
        id="cohort-totals",
    )


def _variables(summary: Summary) -> Component:
    rows = [
        [each.name, each.role, each.values, f"{count(each.missing)} of {count(each.out_of)}"]
        for each in summary.variables
    ]
    headers = ["Name", "Role", "Median (range), or shares", "Missing"]
    return card(table(headers, rows, numeric=[3]), title="Markers and covariates")


def _mapping(summary: Summary, download: str) -> Component:
    mapping = summary.mapping
    columns = {
        "Patient id": mapping.id,
        "Time of the result": mapping.time,
        "Start": "First result" if mapping.start == FIRST_RESULT else mapping.start,
        "End of follow-up": mapping.follow_up,
        "Status": mapping.status,
        "Time of the event": mapping.event_time,
        "Competing events": ", ".join(
            f"{name} (‘{source}’)"
            for source, name in (mapping.competing_values | mapping.competing_times).items()
        ),
        "Entry": mapping.entry,
        "Transplant": mapping.transplant_time,
        "Test name": mapping.test,
        "Unit of time": mapping.time_unit,
    }
    return card(
        facts({label: column for label, column in columns.items() if column}),
        title="Saved mapping",
        description="Offered again for the next extract. The command line takes it as --mapping.",
        actions=[download_button("Mapping", download)],
    )
