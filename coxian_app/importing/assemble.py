"""Files and a mapping -> a cohort, what was found on the way, and what was left out."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from coxian_app.formatting import plural
from coxian_app.importing.adequacy import check_adequacy
from coxian_app.importing.clock import Clock
from coxian_app.importing.covariates import Covariate, read_covariate
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column, Finding
from coxian_app.importing.flow import Flow, Step
from coxian_app.importing.mapping import FIRST_RESULT, Mapping
from coxian_app.importing.measures import Measure, read_marker
from coxian_app.importing.names import listed, matches
from coxian_app.importing.outcomes import Outcomes, just_past
from coxian_app.importing.periods import settle_periods
from coxian_app.importing.selection import (
    derived_rows,
    left_out,
    other_episodes,
    select,
    withdrawn_rows,
)
from coxian_app.importing.sources import File, read_tables
from coxian_app.importing.status import Status, StatusValue, name_causes
from coxian_app.importing.table import Table, spread
from coxian_core.data.cohort import Cohort
from coxian_core.errors import InputError

_MOST_STOPS = 4  # in one message
_LEVELS = ("stop", "warning", "note")


@dataclass(frozen=True, eq=False)
class Imported:
    mapping: Mapping  # with what this import settled; save this one
    findings: list[Finding]  # those that stop the import first
    flow: list[Step]
    statuses: list[StatusValue]
    _cohort: Cohort | None

    @property
    def stopped(self) -> bool:
        return any(finding.level == "stop" for finding in self.findings)

    @property
    def cohort(self) -> Cohort:
        """Raises the findings that stop the import, if there are any."""
        if self._cohort is None or self.stopped:
            raise _refusal(self.findings)
        return self._cohort

    def to_dict(self) -> dict[str, Any]:
        return {
            "mapping": self.mapping.to_dict(),
            "findings": [finding.to_dict() for finding in self.findings],
            "flow": [asdict(step) for step in self.flow],
            "statuses": [asdict(status) for status in self.statuses],
            "stopped": self.stopped,
        }


def load(
    results: File, mapping: Mapping, patients: File | None = None, *, scoring: bool = False
) -> Cohort:
    """The cohort alone. `check` also says what was found and left out."""
    return check(results, mapping, patients, scoring=scoring).cohort


def check(
    results: File,
    mapping: Mapping,
    patients: File | None = None,
    *,
    scoring: bool = False,
    until: float = np.inf,
    adding_to: Cohort | None = None,
) -> Imported:
    """Reads and checks the files. For `scoring`, outcomes are used if present but not needed.

    Problems in rows become findings. An unreadable file or a missing column raises `InputError`.
    For a forecast at one time, give it as `until`: later rows then give their outcomes, but are
    not checked and supply no covariate, so the cohort must be cut there.

    Files that hold only new rows for the cohort `adding_to` may lack any marker, covariate, start
    date or event, or all outcomes, and a patient with no new result is kept for their outcome.
    """
    files = Files(read_tables(results, mapping, patients), mapping, scoring, adding_to)
    for table in files.tables:
        _report_layout(files, table)
    clock = Clock(files, _time_columns(files))
    column = files.find(mapping.status)
    causes = name_causes(files, column)
    status = Status(files, column, causes) if column else None
    periods = settle_periods(files, clock, status)
    times = clock.elapsed(files.time)
    after_forecast = times.values > just_past(until)
    outcomes = Outcomes(files, clock, status, causes, periods, times, after_forecast)
    flow = Flow(files.patients.owners[files.results], outcomes.event)
    if clock.start is not None:
        files.result_days = spread(clock.start, flow.owner, np.nan) + times.values / clock.day
        files.result_days = files.result_days.round(5)
    elsewhere, derived = other_episodes(periods, outcomes, flow), derived_rows(files)
    withdrawn = withdrawn_rows(files)
    files.findings.unused[files.results] = after_forecast | elsewhere | withdrawn
    markers = {name: read_marker(files, name, times.values) for name in mapping.markers}
    covariates = [
        c for name in mapping.covariates if (c := read_covariate(files, name, times.values))
    ]
    flow.drop_rows("In another episode", elsewhere)
    flow.drop_rows("Cancelled by the lab", withdrawn)
    rows, values = select(files, flow, outcomes, times, markers, derived)
    cohort = None
    if flow.patients.any():
        _report_missing(files, flow, outcomes, markers, covariates)
        cohort = _cohort(files, flow, outcomes, covariates, times.values[rows], rows, values)
        if not (files.partial or files.findings.stopped or (status and status.question)):
            check_adequacy(cohort, mapping, files.findings)
    elif not files.findings.stopped:
        reasons = "; ".join(step.label.lower() for step in flow.steps[1:])
        advice = "Check that each column has the right meaning, and that the ids match."
        files.findings.say("no_patients", f"No patient is left ({reasons}).", "stop", advice)
    if status and status.question:
        raise _refusal(files.findings.found, status.question)
    findings = sorted(files.findings.found, key=lambda finding: _LEVELS.index(finding.level))
    steps = [*flow.steps, flow.remaining("Analysed")]
    return Imported(files.mapping, findings, steps, outcomes.statuses, cohort)


def _refusal(findings: list[Finding], *first: str) -> InputError:
    stops = [*first, *(finding.message() for finding in findings if finding.level == "stop")]
    return InputError(" Also: ".join(stops[:_MOST_STOPS]))


def _report_layout(files: Files, table: Table) -> None:
    for note in table.notes:
        files.findings.say("layout", note, "note")
    if unread := [header for header in table.unread if not matches(header, files.mapping.columns)]:
        summary = f"No time is named in {listed(unread, 8)}, so those columns are not visits."
        files.findings.say("no_visit", summary, advice="If one is, name it as the others are.")
    if table.like:
        files.flag(
            "other_sheets",
            files.patients.id_columns[table],
            np.arange(len(table)) == 0,
            f"Other sheets have the same columns as '{table.sheet}': {listed(table.like, 8)}.",
            rule="other_sheets",
            example=f"In {table.name}.",
            usual=not files.mapping.sheet_guessed,
        )
    if table.short_rows:
        files.flag(
            "short_row",
            files.patients.id_columns[table],
            np.isin(table.rows, table.short_rows),
            f"{table.name} has fewer cells than column names on {{rows}}: the rest are missing.",
            advice="Check that the file was not cut short.",
        )


def _time_columns(files: Files) -> dict[str, Column]:
    mapping, columns = files.mapping, {}
    adding = files.adding_to is not None
    ends = (mapping.follow_up, mapping.status, mapping.event_time, *mapping.competing_times)
    optional = files.scoring or (adding and not any(map(files.find, ends)))
    if (
        mapping.start
        and mapping.start != FIRST_RESULT
        and (files.find(mapping.start) or not adding)
    ):
        columns[mapping.start] = files.require(mapping.start, "the start date")
    if not optional:
        if not (mapping.event_time or (mapping.follow_up and mapping.status)):
            raise InputError(
                "Choose the column for the end of follow-up, and one for the status or the time "
                "of the event (--follow-up, and --status or --event-time)."
            )
        if mapping.status:
            files.require(mapping.status, "the status")
    for name, role in (
        (mapping.follow_up, "the end of follow-up"),
        (mapping.event_time, "the time of the event"),
        (mapping.entry, "the entry time"),
        (mapping.transplant_time, "the transplant time"),
        *((name, "the time of a competing event") for name in mapping.competing_times),
    ):
        if not name or ((optional or (adding and name not in ends)) and not files.find(name)):
            continue
        column = files.require(name, role)
        # Names match in any letter case, so 'Time' finds 'time' in a file that has only that.
        other = files.result_role(column)
        if not other or (other == "time" and name == mapping.entry):
            columns[name] = column
        elif not optional:
            raise InputError(
                f"Column '{column.header}' is both the {other} of the result and {role}. "
                "Give it one meaning, or add the patients table (--patients FILE)."
            )
    return columns


def _report_missing(
    files: Files,
    flow: Flow,
    outcomes: Outcomes,
    markers: dict[str, Measure],
    covariates: list[Covariate],
) -> None:
    for name, marker in markers.items() if files.adding_to is None else ():
        measured = flow.rows & ~np.isnan(marker.values) | files.findings.unused[files.results]
        never = flow.patients & ~files.patients.having(files.results, measured)
        events = plural(int(outcomes.event[never].sum()), "event")
        summary = f"'{name}' was never measured in {{patients}}, with {events}."
        advice = "They are used, and their forecasts rest on their other markers."
        outcomes.flag("missing", marker.column, never, summary, advice=advice)
    advice = "" if files.scoring else "A fit that uses it leaves them out."
    for each in covariates:
        column, missing = each.column, np.isnan(each.values)
        if column.table is not files.results and not each.per_patient:
            column = files.patients.id_columns[files.results]
        if each.per_patient:
            summary = f"'{each.name}' is missing for {{patients}}."
            chosen = missing & flow.patients
            outcomes.flag("missing", column, chosen, summary, level="note", advice=advice)
        else:
            summary = f"'{each.name}' is missing on {{rows}}."
            files.flag("missing", column, missing & flow.rows, summary, level="note", advice=advice)


def _cohort(
    files: Files,
    flow: Flow,
    outcomes: Outcomes,
    covariates: list[Covariate],
    times: np.ndarray,
    rows: np.ndarray,
    markers: dict[str, np.ndarray],
) -> Cohort:
    kept, end = flow.patients, outcomes.follow_up[flow.owner[rows]]
    # The files may round one moment in two ways, by more than a fit allows for.
    times = np.where((times > end) & (times <= just_past(end)), end, times)
    return Cohort.from_arrays(
        ids=files.patients.ids[kept],
        patient=(np.cumsum(kept) - 1)[flow.owner[rows]],
        times=times,
        markers=markers,
        follow_up=outcomes.follow_up[kept],
        event=outcomes.event[kept],
        entry=outcomes.entry[kept],
        transplant_time=outcomes.transplant_time[kept],
        patient_covariates={c.name: c.take(kept) for c in covariates if c.per_patient},
        result_covariates={c.name: c.take(rows) for c in covariates if not c.per_patient},
        start_day=None if outcomes.clock.start is None else outcomes.clock.start[kept],
        time_unit=files.mapping.time_unit,
        competing={name: had[kept] for name, had in outcomes.competing.items()},
        left_out=left_out(files, flow),
    )
