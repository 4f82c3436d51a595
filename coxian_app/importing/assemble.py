"""Files and a mapping -> a cohort, what was found on the way, and what was left out."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coxian_app.formatting import plural
from coxian_app.importing import results as result_rows
from coxian_app.importing.adequacy import check_adequacy
from coxian_app.importing.clock import Clock, Times
from coxian_app.importing.covariates import Covariate, read_covariate
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column, Finding
from coxian_app.importing.flow import Flow, Step
from coxian_app.importing.mapping import FIRST_RESULT, Mapping
from coxian_app.importing.outcomes import SAME_TIME, Outcomes, StatusValue
from coxian_app.importing.reading import read_table
from coxian_app.importing.results import Measure
from coxian_app.importing.table import Source, Table, spread
from coxian_core.data.cohort import Cohort
from coxian_core.errors import InputError

File = Source | Path | str
_NOT_RESULTS = ("Other tests, or no value", "No value")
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
        """Raises the first finding that stops the import, if there is one."""
        if self._cohort is None or self.stopped:
            raise InputError(self.findings[0].message())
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
) -> Imported:
    """Reads and checks the files. For `scoring`, outcomes are used if present but not needed.

    Problems in rows become findings. An unreadable file or a missing column raises `InputError`.
    For a forecast at one time, give it as `until`: later rows then give their outcomes, but are
    not checked and supply no covariate, so the cohort must be cut there.
    """
    tables = [read_table(results, mapping.sheet, mapping.columns)]
    if patients is not None:
        tables.append(read_table(patients, mapping.patients_sheet, mapping.columns))
    elif len(tables[0].sheets) > 1 and mapping.patients_sheet not in (None, tables[0].sheet):
        tables.append(read_table(results, mapping.patients_sheet, mapping.columns))
    files = Files(tables, mapping, scoring)
    for table in tables:
        _report_layout(files, table)
    clock = Clock(files, _time_columns(files))
    times = clock.read(mapping.time, files.time)
    after_forecast = times.values > until * (1 + SAME_TIME)
    outcomes = Outcomes(files, clock, times, after_forecast)
    files.findings.unused[files.results] = after_forecast
    markers = {name: result_rows.read_marker(files, name) for name in mapping.markers}
    covariates = [read_covariate(files, name, times.values) for name in mapping.covariates]
    flow = Flow(files.patients.owners[files.results], outcomes.event)
    rows, values = _select(files, flow, outcomes, times, markers)
    cohort = None
    if flow.patients.any():
        _report_missing(files, flow, outcomes, covariates)
        cohort = _cohort(files, flow, outcomes, covariates, times.values[rows], rows, values)
        if not scoring and not files.findings.stopped:
            check_adequacy(cohort, mapping, files.findings)
    else:
        reasons = "; ".join(step.label.lower() for step in flow.steps[1:])
        advice = "Check that each column has the right meaning, and that the ids match."
        files.findings.say("no_patients", f"No patient is left ({reasons}).", "stop", advice)
    findings = sorted(files.findings.found, key=lambda finding: _LEVELS.index(finding.level))
    steps = [*flow.steps, flow.remaining("Analysed")]
    return Imported(files.mapping, findings, steps, outcomes.statuses, cohort)


def _report_layout(files: Files, table: Table) -> None:
    for note in table.notes:
        files.findings.say("layout", note, "note")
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
    if mapping.start and mapping.start != FIRST_RESULT:
        columns[mapping.start] = files.require(mapping.start, "the start date")
    if not files.scoring:
        if not (mapping.follow_up and (mapping.status or mapping.event_time)):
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
        if not name or (files.scoring and not files.find(name)):
            continue
        column = files.require(name, role)
        # Names match in any letter case, so 'Time' finds 'time' in a file that has only that.
        if not (other := files.result_role(column)):
            columns[name] = column
        elif not files.scoring:
            raise InputError(
                f"Column '{column.header}' is both the {other} of the result and {role}. "
                "Give it one meaning, or add the patients table (--patients FILE)."
            )
    return columns


def _select(
    files: Files, flow: Flow, outcomes: Outcomes, times: Times, markers: dict[str, Measure]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Leaves out what cannot be used. Returns a row for each result, and the markers there."""
    owner = flow.owner

    def unmeasured() -> np.ndarray:
        return np.logical_and.reduce([np.isnan(marker.values) for marker in markers.values()])

    flow.drop_rows("No patient id", owner < 0)
    for reason, patients in outcomes.left_out.items():
        flow.drop_patients(reason, patients)
    flow.drop_rows("Other tests, or no value" if files.mapping.test else "No value", unmeasured())
    flow.drop_rows("Negative or unreadable time", times.bad)
    timeless = np.isnan(times.values) & flow.rows
    summary = f"No time in column '{times.column.header}' on {{rows}}: left out."
    files.flag("no_time", times.column, timeless, summary)
    flow.drop_rows("No time", timeless)

    # When scoring, a result after the last recorded contact only shows that the record is behind.
    end = np.where(outcomes.ended | (not files.scoring), outcomes.follow_up, np.nan)
    late = (times.values > spread(end * (1 + SAME_TIME), owner, np.nan)) & flow.rows
    # Care goes on after a competing event such as a transplant, so these rows are no fault.
    competed = late & spread(outcomes.cause >= 0, owner, False)
    flow.drop_rows("After a competing event", competed & outcomes.within_contact(times))
    late &= flow.rows
    files.flag(
        "late_result",
        times.column,
        late,
        "A result falls after the event or the last contact on {rows}.",
        rule="late_result",
        advice="Check that all times have the same unit and start." * int(late.mean() > 0.05),
    )
    flow.drop_rows("After the end of follow-up", late)

    order = result_rows.in_order(owner, times.values, flow.rows)
    visit = result_rows.number_visits(owner, times.values, order)
    for name, marker in markers.items():
        result_rows.settle_repeats(files, name, marker, order, visit, flow)
    flow.drop_rows("Repeats", unmeasured())
    _drop_patients_without_results(files, flow, outcomes)
    if files.mapping.test:
        return result_rows.side_by_side(markers, order, visit)
    rows = order[flow.rows[order]]
    return rows, {name: marker.values[rows] for name, marker in markers.items()}


def _drop_patients_without_results(files: Files, flow: Flow, outcomes: Outcomes) -> None:
    patients = files.patients
    listed = patients.having(files.results)
    for kind, label, table, chosen in (
        ("only_in_patients", "Only in the patients table", files.tables[-1], ~listed),
        ("no_result", "No usable result", files.results, listed),
    ):
        chosen = chosen & flow.patients & ~patients.having(files.results, flow.rows)
        events = int(outcomes.event[chosen].sum())
        outcomes.flag(
            kind,
            patients.id_columns[table],
            chosen,
            f"{label}: {{patients}}, with {plural(events, 'event')}. Left out.",
            advice="Leaving out events makes survival look better than it is." * (events > 0),
        )
        flow.drop_patients(label, chosen)


def _report_missing(
    files: Files, flow: Flow, outcomes: Outcomes, covariates: list[Covariate]
) -> None:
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
    kept = flow.patients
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
        left_out=[step.sentence() for step in flow.steps[1:] if step.label not in _NOT_RESULTS],
    )
