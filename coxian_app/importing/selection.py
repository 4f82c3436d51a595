"""Which rows and patients are analysed, and why each of the others is not."""

from __future__ import annotations

import numpy as np

from coxian_app.formatting import plural
from coxian_app.importing import names, shapes, visits
from coxian_app.importing import results as result_rows
from coxian_app.importing.clock import Clock, Times
from coxian_app.importing.files import Files
from coxian_app.importing.findings import few
from coxian_app.importing.flow import Flow
from coxian_app.importing.measures import Measure
from coxian_app.importing.outcomes import Outcomes, just_past
from coxian_app.importing.periods import Periods
from coxian_app.importing.status import CENSORED
from coxian_app.importing.table import filled, matching, spread
from coxian_core.data.cohort import just_after

_OTHER_TESTS, _NO_VALUE, _BLANKED = "Other tests, or no value", "No value", "Treated as missing"
_STANDING = r"(?i)^(final|verified|validated|authori[sz]ed|corrected|amended|preliminary)"
_WITHDRAWN = r"(?i)^(cancel+ed|deleted|invalid|rejected|retracted|superseded|void|wrong)|in.error$"


def other_episodes(periods: Periods, outcomes: Outcomes, flow: Flow) -> np.ndarray:
    times, chosen = outcomes.results.values, periods.broken & (periods.choice in ("first", "last"))
    outside = (times < 0) | (times > spread(just_after(outcomes.follow_up), flow.owner, np.nan))
    return periods.elsewhere | (outside & spread(chosen, flow.owner, False))


def derived_rows(files: Files) -> np.ndarray:
    """Rows that the file itself marks as not measured, if they are to go."""
    column = shapes.unasked_column(files.results, shapes.DERIVED, files.mapping)
    if column is None:
        return np.zeros(len(files.results), bool)
    rows = filled(column.cells) & ~matching(column.cells, r"(?i)^(0(\.0*)?|no?|false|observed)$")
    summary = f"Column '{column.header}' marks {{rows}} as carried forward or otherwise derived."
    return rows & (files.flag("derived", column, rows, summary, rule="derived") != "keep")


def withdrawn_rows(files: Files) -> np.ndarray:
    """Results that the lab has cancelled, but still lists."""
    column = shapes.unasked_column(files.results, shapes.STATES, files.mapping)
    # A plain 'status' may be the patient's, whose graft was rejected.
    plain = column is not None and names.key(column.header) in ("status", "state")
    if column is None or (plain and not matching(column.cells, _STANDING).any()):
        return np.zeros(len(files.results), bool)
    rows = matching(column.cells, _WITHDRAWN)
    summary = f"Column '{column.header}' marks {{rows}} as cancelled or wrong: left out."
    files.flag("withdrawn", column, rows, summary)
    return rows


def select(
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
    early = (times.values < 0) & flow.rows & (not clock.signed)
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
        return (times.values > spread(just_past(end), flow.owner, np.nan)) & flow.rows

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
        + (f". The last contact is behind for {plural(alive, 'survivor')}." if alive else "."),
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


def left_out(files: Files, flow: Flow) -> list[str]:
    """Empty cells were never results, and values are counted by name, not again by row."""
    uncounted = (_OTHER_TESTS, _NO_VALUE, _BLANKED)
    return [step.sentence() for step in flow.steps[1:] if step.label not in uncounted] + [
        f"Left out at import, doubtful values of '{name}': {count:,}."
        for name, count in files.blanked.items()
        if count
    ]
