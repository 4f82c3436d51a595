"""Files and a mapping -> a cohort, what was found on the way, and what was left out."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coxian_app.formatting import plural
from coxian_app.importing import names, shapes, visits
from coxian_app.importing import results as result_rows
from coxian_app.importing.adequacy import check_adequacy
from coxian_app.importing.clock import Clock, Times
from coxian_app.importing.covariates import Covariate, read_covariate
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column, Finding, few
from coxian_app.importing.flow import Flow, Step
from coxian_app.importing.mapping import FIRST_RESULT, Mapping
from coxian_app.importing.measures import Measure, read_marker
from coxian_app.importing.outcomes import SAME_TIME, Outcomes
from coxian_app.importing.periods import Periods, settle_periods
from coxian_app.importing.reading import read_table
from coxian_app.importing.status import CENSORED, Status, StatusValue, name_causes
from coxian_app.importing.table import Source, Table, filled, matching, spread
from coxian_core.data.cohort import Cohort, just_after
from coxian_core.errors import InputError

File = Source | Path | str
_OTHER_TESTS, _NO_VALUE, _BLANKED = "Other tests, or no value", "No value", "Treated as missing"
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
    files = Files(_tables(results, mapping, patients), mapping, scoring, adding_to)
    for table in files.tables:
        _report_layout(files, table)
    clock = Clock(files, _time_columns(files))
    column = files.find(mapping.status)
    causes = name_causes(files, column)
    status = Status(files, column, causes) if column else None
    periods = settle_periods(files, clock, status)
    times = clock.elapsed(files.time)
    after_forecast = times.values > until + SAME_TIME * abs(until)
    outcomes = Outcomes(files, clock, status, causes, periods, times, after_forecast)
    flow = Flow(files.patients.owners[files.results], outcomes.event)
    elsewhere, derived = _other_episodes(periods, outcomes, flow), _derived_rows(files)
    files.findings.unused[files.results] = after_forecast | elsewhere
    markers = {name: read_marker(files, name, times.values) for name in mapping.markers}
    covariates = [
        c for name in mapping.covariates if (c := read_covariate(files, name, times.values))
    ]
    flow.drop_rows("In another episode", elsewhere)
    rows, values = _select(files, flow, outcomes, times, markers, derived)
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


def _tables(results: File, mapping: Mapping, patients: File | None) -> list[Table]:
    wanted = [*mapping.columns, *shapes.PARAMETERS, *shapes.DERIVED]
    first = read_table(results, mapping.sheet, wanted)
    wide = shapes.visit_columns(first.headers)
    if (
        wide
        and any(names.matches(name, list(wide.columns)) for name in mapping.markers)
        and not any(names.matches(name, first.headers) for name in mapping.markers)
    ):
        time = _time_of_visits(first, wide, mapping)
        spent = [first.headers[at] for each in wide.columns.values() for at in each.values()]
        first = shapes.lengthen(read_table(results, first.sheet, [*wanted, *spent]), wide, time)
    if patients is not None:
        return [first, read_table(patients, mapping.patients_sheet, wanted)]
    if len(first.sheets) > 1 and mapping.patients_sheet not in (None, first.sheet):
        return [first, read_table(results, mapping.patients_sheet, wanted)]
    return [first]


def _time_of_visits(table: Table, wide: shapes.Visits, mapping: Mapping) -> str:
    """A name for the column of the visits' numbers, which are times only if their unit is clear."""
    if names.matches(mapping.time, [shapes.VISIT_NUMBER, *wide.columns]):
        return shapes.VISIT_NUMBER
    unit = mapping.column_units.get(mapping.time, mapping.time_unit)
    if wide.unit == unit and not names.matches(mapping.time, table.headers):
        return mapping.time
    advice = (
        f"Their names give times in {wide.unit}, so choose that unit, and a new name for the time "
        f"(--time visit --unit-of visit={wide.unit}, with --time-unit)."
        if wide.unit
        else "Give each visit a column of times too, such as date1 and date2 (--time date), or "
        f"take the numbers in the names as times (--time '{shapes.VISIT_NUMBER}')."
    )
    visited = names.listed(wide.columns)
    raise InputError(f"{table.name} is wide, with a column for each visit of {visited}. {advice}")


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


def _other_episodes(periods: Periods, outcomes: Outcomes, flow: Flow) -> np.ndarray:
    times, chosen = outcomes.results.values, periods.broken & (periods.choice in ("first", "last"))
    outside = (times < 0) | (times > spread(just_after(outcomes.follow_up), flow.owner, np.nan))
    return periods.elsewhere | (outside & spread(chosen, flow.owner, False))


def _derived_rows(files: Files) -> np.ndarray:
    """Rows that the file itself marks as not measured, if they are to go."""
    column = shapes.unasked_column(files.results, shapes.DERIVED, files.mapping)
    if column is None:
        return np.zeros(len(files.results), bool)
    rows = filled(column.cells) & ~matching(column.cells, r"(?i)^(0(\.0*)?|no?|false|observed)$")
    summary = f"Column '{column.header}' marks {{rows}} as carried forward or otherwise derived."
    return rows & (files.flag("derived", column, rows, summary, rule="derived") != "keep")


def _select(
    files: Files,
    flow: Flow,
    outcomes: Outcomes,
    times: Times,
    markers: dict[str, Measure],
    derived: np.ndarray,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Leaves out what cannot be used. Returns a row for each result, and the markers there."""
    owner = flow.owner

    def unmeasured() -> np.ndarray:
        return np.logical_and.reduce([np.isnan(marker.values) for marker in markers.values()])

    flow.drop_rows("No patient id", owner < 0)
    for reason, patients in outcomes.left_out.items():
        flow.drop_patients(reason, patients)
    given = np.logical_or.reduce([filled(marker.column.cells) for marker in markers.values()])
    flow.drop_rows(_OTHER_TESTS if files.mapping.test else _NO_VALUE, ~given)
    flow.drop_rows(_BLANKED, unmeasured())
    flow.drop_rows("Carried forward or derived", derived)
    flow.drop_rows("Unreadable time", times.bad)
    timeless = np.isnan(times.values) & flow.rows
    summary = f"No time in column '{times.column.header}' on {{rows}}: left out."
    files.flag("no_time", times.column, timeless, summary)
    flow.drop_rows("No time", timeless)
    _settle_early_results(files, flow, outcomes.clock, times)
    _settle_late_results(files, flow, outcomes, times)

    order = visits.in_order(owner, times.values, flow.rows)
    visit = visits.number_visits(owner, times.values, order)
    for name, marker in markers.items():
        result_rows.settle_repeats(files, name, marker, order, visit, flow)
    flow.drop_rows("Repeats", unmeasured())
    if files.adding_to is None:
        _drop_patients_without_results(files, flow, outcomes, given)
    if files.mapping.test:
        return result_rows.side_by_side(markers, order, visit)
    rows = order[flow.rows[order]]
    return rows, {name: marker.values[rows] for name, marker in markers.items()}


def _settle_early_results(files: Files, flow: Flow, clock: Clock, times: Times) -> None:
    early = (times.values < 0) & flow.rows
    summary = f"Column '{times.column.header}' has {clock.too_early(times.column)} on {{rows}}."
    choice = files.flag("negative_time", times.column, early, summary, rule="early_result")
    if choice == "zero":
        times.values[early] = 0
    elif choice == "drop":
        flow.drop_rows("Before time zero", early)


def _settle_late_results(files: Files, flow: Flow, outcomes: Outcomes, times: Times) -> None:
    def late() -> np.ndarray:
        # When scoring, a result after the last contact only shows that the record is behind.
        end = np.where(outcomes.ended | (not files.scoring), outcomes.follow_up, np.nan)
        return (times.values > spread(end * (1 + SAME_TIME), flow.owner, np.nan)) & flow.rows

    # Care goes on after a competing event such as a transplant, so those rows are no fault.
    competed = files.patients.rows_of(files.results, outcomes.ended & ~outcomes.event)
    flow.drop_rows("After a competing event", late() & competed)
    rows = late()
    alive = int((files.patients.having(files.results, rows) & ~(outcomes.status > CENSORED)).sum())
    many = not few(rows.sum(), flow.rows.sum(), 0.25)
    choice = files.flag(
        "late_result",
        times.column,
        rows,
        "A result falls after the event or the last contact on {rows}"
        + (f", so the last contact is behind for {plural(alive, 'patient')}." if alive else "."),
        rule="late_result",
        advice="Check that all times have the same unit and start." * many,
        usual=not many and few(alive, flow.patients.sum(), 0.01),
    )
    if choice == "contact" and not files.scoring:
        outcomes.count_results_as_contacts()
    flow.drop_rows("After the end of follow-up", late())


def _drop_patients_without_results(
    files: Files, flow: Flow, outcomes: Outcomes, given: np.ndarray
) -> None:
    """`given` are the rows that had a value before any rule was applied."""
    patients = files.patients
    listed = patients.having(files.results)
    for kind, label, table, chosen in (
        ("only_in_patients", "Only in the patients table", files.tables[-1], ~listed),
        ("no_result", "No usable result", files.results, listed),
    ):
        chosen = chosen & flow.patients & ~patients.having(files.results, flow.rows)
        events = int(outcomes.event[chosen].sum())
        undecided = chosen & ~patients.having(files.results, given)
        outcomes.flag(
            kind,
            patients.id_columns[table],
            chosen,
            f"{label}: {{patients}}, with {plural(events, 'event')}.",
            rule=None if files.scoring else "incomplete",
            usual=not outcomes.biased_without(undecided),
            advice="Leaving out events makes survival look better than it is." * (events > 0),
        )
        flow.drop_patients(label, chosen)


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


def _left_out(files: Files, flow: Flow) -> list[str]:
    """Empty cells were never results, and values are counted by name, not again by row."""
    uncounted = (_OTHER_TESTS, _NO_VALUE, _BLANKED)
    return [step.sentence() for step in flow.steps[1:] if step.label not in uncounted] + [
        f"Left out at import, doubtful values of '{name}': {count:,}."
        for name, count in files.blanked.items()
        if count
    ]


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
        left_out=_left_out(files, flow),
    )
