"""One outcome for each patient, whether it is repeated on every row or given once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coxian_app.formatting import plural
from coxian_app.importing import names, wording
from coxian_app.importing.clock import Clock, Times
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column
from coxian_app.importing.patients import patients_with
from coxian_app.importing.table import distinct_codes, spread
from coxian_core.errors import InputError

# A status as a number. Competing events count up from COMPETING, and the event outranks them all.
CENSORED, TRANSPLANT, COMPETING, EVENT = 0, 1, 2, 1_000_000
_RANKS = {"censored": CENSORED, "transplant": TRANSPLANT, "event": EVENT}
SAME_TIME = 1e-9  # relative: a change of unit must not move a result past its own day


@dataclass(frozen=True, order=True)
class StatusValue:
    value: str
    meaning: str
    patients: int
    name: str = ""  # of a competing event


class Outcomes:
    """(n,) arrays for every patient in the files, and those to leave out by reason."""

    def __init__(
        self, files: Files, clock: Clock, result_times: Times, after_forecast: np.ndarray
    ) -> None:
        self.files, self.clock, self.patients = files, clock, files.patients
        mapping = files.mapping
        self.left_out: dict[str, np.ndarray] = {}
        self.statuses: list[StatusValue] = []
        self.causes = self._name_causes()
        self._check_patients_table()
        if clock.start_days is not None and mapping.start:
            self._one_each(clock.columns[mapping.start], clock.start_days, np.fmin)
            self._exclude("No start date", clock.columns[mapping.start], clock.no_start)
        last_contact, rows = self._time(mapping.follow_up, np.fmax)
        event_time = self._time(mapping.event_time, np.fmax)[0]
        self.entry = self._time(mapping.entry, np.fmin)[0]
        transplant = self._time(mapping.transplant_time, np.fmin)[0]
        dated = ~np.isnan(event_time)
        self.follow_up = np.where(dated, event_time, last_contact)
        status = np.where(dated, EVENT, CENSORED).astype(float)
        if column := files.find(mapping.status):
            status = self._status(column, rows, result_times)
            self._conflict(
                column,
                dated & (status == CENSORED),
                f"a time in '{mapping.event_time}' but a status that means censored",
            )
            status[dated] = EVENT
            self._settle_no_status(column, np.isnan(status) & ~np.isnan(self.follow_up))
        # An undated event cannot have come by the forecast if there is a result after that.
        seen = self.patients.having(files.results, after_forecast)
        self.event = (status == EVENT) & ~(seen & np.isnan(self.follow_up))
        ended = (status == TRANSPLANT) & np.isnan(transplant)
        self.transplant_time = np.where(ended, self.follow_up, transplant)
        self.last_contact = np.fmax(last_contact, self.follow_up)
        self.cause = np.where((status >= COMPETING) & (status < EVENT), status - COMPETING, -1)
        for name, cause in mapping.competing_times.items():
            when = self._time(name, np.fmin)[0]
            first = ~np.isnan(when) & ~(self.ended & (self.follow_up <= when * (1 + SAME_TIME)))
            self.follow_up[first], self.event[first] = when[first], False
            self.cause[first] = self.causes.index(cause)
        self._check_times()

    @property
    def ended(self) -> np.ndarray:
        """Who had the event or a competing one."""
        return self.event | (self.cause >= 0)

    @property
    def competing(self) -> dict[str, np.ndarray]:
        return {name: self.cause == i for i, name in enumerate(self.causes)}

    def within_contact(self, results: Times) -> np.ndarray:
        owner = self.patients.owners[self.files.results]
        return results.values <= spread(self.last_contact * (1 + SAME_TIME), owner, np.nan)

    def _name_causes(self) -> list[str]:
        mapping, causes = self.files.mapping, []
        for named in (mapping.competing_values, mapping.competing_times):
            named.update({text: name or wording.event_name(text) for text, name in named.items()})
            causes += named.values()
        replace(mapping)  # checks the names
        return list(dict.fromkeys(causes))

    def flag(
        self, kind: str, column: Column, chosen: np.ndarray, summary: str, **details: Any
    ) -> str | None:
        """Flags these patients' rows. '{patients}' in the summary becomes their count."""
        if not chosen.any():
            return None
        summary = summary.replace("{patients}", plural(int(chosen.sum()), "patient"))
        rows = self.patients.rows_of(column.table, chosen)
        return self.files.flag(kind, column, rows, summary, **details)

    def _leave_out(self, reason: str, chosen: np.ndarray) -> None:
        self.left_out[reason] = self.left_out.get(reason, False) | chosen

    def _exclude(self, reason: str, column: Column, chosen: np.ndarray) -> None:
        for gone in self.left_out.values():
            chosen = chosen & ~gone
        if not self.patients.having(column.table)[chosen].all():
            column = self.patients.id_columns[self.files.results]
        summary = f"{reason} for {{patients}}: left out."
        self.flag(names.words(reason).replace(" ", "_"), column, chosen, summary)
        self._leave_out(reason, chosen)

    def _check_patients_table(self) -> None:
        files = self.files
        absent = ~self.patients.having(files.tables[-1])
        ids = self.patients.id_columns[files.results]
        fate = "" if files.scoring else " Left out."
        summary = f"{{patients}} with results but no row in {files.tables[-1].name}.{fate}"
        self.flag("only_in_results", ids, absent, summary)
        if not files.scoring:
            self._leave_out("Not in the patients table", absent)

    def _time(self, name: str | None, pick: np.ufunc) -> tuple[np.ndarray, Times | None]:
        if name is None or name not in self.clock.columns:
            return np.full(len(self.patients), np.nan), None
        times = self.clock.read(name, self.clock.columns[name])
        bad = self.patients.having(times.column.table, times.bad)
        self._leave_out("Impossible or unreadable time in the outcome", bad)
        return self._one_each(times.column, times.values, pick), times

    def _one_each(self, column: Column, values: np.ndarray, pick: np.ufunc) -> np.ndarray:
        low, high = (self.patients.extreme(f, column.table, values) for f in (np.fmin, np.fmax))
        differ = high - low > SAME_TIME * high
        self._conflict(column, differ, f"more than one value in column '{column.header}'")
        return low if pick is np.fmin else high

    def _conflict(self, column: Column, chosen: np.ndarray, problem: str) -> None:
        summary = f"Conflicting outcomes: {{patients}} with {problem}."
        if self.flag("conflict", column, chosen, summary, rule="conflict") != "latest":
            self._leave_out("Conflicting outcomes", chosen)

    def _status(self, column: Column, follow_up: Times | None, result_times: Times) -> np.ndarray:
        table = column.table
        codes, values = distinct_codes(column.cells)
        status = spread(self._meanings(column, codes, values), codes, np.nan)
        self._one_each(column, status, np.fmax)
        # Where rows disagree, the latest is that with the longest follow-up, then the last result.
        for times in (follow_up, result_times):
            if times and times.column.table is table:
                known = np.where(np.isnan(status), np.nan, times.values)
                latest = self.patients.extreme(np.fmax, table, known)
                status[known < spread(latest, self.patients.owners[table], np.nan)] = np.nan
        return self.patients.extreme(np.fmax, table, status)

    def _meanings(self, column: Column, codes: np.ndarray, values: list[str]) -> list[int]:
        mapping = self.files.mapping
        said = {names.code(v): m for m, group in mapping.status_values.items() for v in group}
        causes = {names.code(value): name for value, name in mapping.competing_values.items()}
        known = {
            code: COMPETING + self.causes.index(causes[code]) if code in causes else _RANKS[meaning]
            for code, meaning in said.items()
        }
        meanings = {names.code(value): known.get(names.code(value), CENSORED) for value in values}
        counts = patients_with(codes, self.patients.owners[column.table], len(values))
        self.statuses = sorted(
            StatusValue(value, said.get(code, "censored"), int(count), causes.get(code, ""))
            for value, code, count in zip(values, meanings, counts, strict=True)
        )
        unknown = [value for value in values if names.code(value) not in known]
        if mapping.censored_values is None:
            self._check_spelling(column, meanings)
            if unknown and (len(unknown) == 1 or mapping.others_censored):
                settled = {"censored_values": tuple(unknown), "others_censored": False}
                self.files.mapping, unknown = replace(mapping, **settled), []
        elif self.files.scoring:
            unknown = [value for value in unknown if wording.plain_meaning(value) != "censored"]
        if unknown:
            first = int((codes == values.index(unknown[-1])).argmax())
            raise InputError(
                f"Status {names.listed(unknown, 8)} {'have' if unknown[1:] else 'has'} no meaning "
                f"yet: {column.place(first)}. Say whether each means censoring, a competing event, "
                "a transplant or the event (--censored, --competing, --transplant, --event VALUE)."
            )
        if names.key(column.header) == "cnsr" and meanings.get("0") == CENSORED:
            self.files.findings.say(
                "cnsr",
                f"In CDISC's CNSR, 0 is the event, but here 0 in '{column.header}' is censored.",
                advice="Check the status values (--event 0).",
            )
        return list(meanings.values())

    def _check_spelling(self, column: Column, meanings: dict[str, int]) -> None:
        """A value that is named but never occurs may be written another way."""
        mapping = self.files.mapping
        if not self.files.scoring:
            for value in (*mapping.event_values, *mapping.competing_values):
                if names.code(value) not in meanings:
                    raise self._never_occurs(column, value)
            for value in mapping.transplant_values:  # another cohort may well have none
                if names.code(value) not in meanings:
                    summary = f"Status '{value}' never occurs in column '{column.header}'."
                    advice = "Check which value means a transplant (--transplant VALUE)."
                    self.files.findings.say("no_transplant", summary, advice=advice)
        elif len(meanings) > 1 and mapping.event_values and EVENT not in meanings.values():
            # Words where the fit had numbers, or the reverse: the dead would get forecasts.
            numeric = {names.code(value).isdecimal() for value in mapping.event_values}
            if numeric.isdisjoint(code.isdecimal() for code in meanings):
                raise self._never_occurs(column, mapping.event_values[0])
            self.files.findings.say(
                "no_event",
                f"Status {names.listed(mapping.event_values)} never occurs in column "
                f"'{column.header}', so nobody is taken to have had the event.",
                advice="If this file writes the event another way, say how (--event VALUE).",
            )

    def _never_occurs(self, column: Column, value: str) -> InputError:
        seen = ", ".join(
            f"'{names.shortened(status.value)}' ({plural(status.patients, 'patient')})"
            for status in self.statuses[:12]
        )
        none = all(status.meaning != "event" for status in self.statuses)
        return InputError(
            f"{'There are no events. ' * none}Status '{value}' never occurs in column "
            f"'{column.header}' of {column.table.name}, which holds {seen or 'nothing'}. "
            "Give the value as it is written there (--event VALUE)."
        )

    def _settle_no_status(self, column: Column, unknown: np.ndarray) -> None:
        if self.files.scoring:
            return
        summary = f"{{patients}} with a follow-up time but no value in column '{column.header}'."
        if self.flag("no_status", column, unknown, summary, rule="no_status") != "censor":
            self._leave_out("No status", unknown)

    def _check_times(self) -> None:
        mapping, columns = self.files.mapping, self.clock.columns
        end = self.follow_up * (1 + SAME_TIME)
        if mapping.entry in columns:
            late = self.entry > end
            summary = "Entry comes after the end of follow-up for {patients}."
            self.flag("late_entry", columns[mapping.entry], late, summary, rule="bad_time")
            self._leave_out("Entry after the end of follow-up", late)
            summary = "No entry time for {patients}: they count as observed from time zero."
            self.flag(
                "missing", columns[mapping.entry], np.isnan(self.entry), summary, level="note"
            )
        self.entry = np.fmin(np.nan_to_num(self.entry), self.follow_up)
        if mapping.transplant_time in columns:
            late = self.transplant_time > end
            summary = "The transplant comes after the end of follow-up for {patients}: not counted."
            self.flag("late_transplant", columns[mapping.transplant_time], late, summary)
            self.transplant_time[late] = np.nan
            self.flag(
                "zero_transplant",
                columns[mapping.transplant_time],
                self.transplant_time == 0,
                "The transplant is at time zero for {patients}.",
                advice="If 0 stands for no transplant, leave those cells empty.",
            )
        column = columns.get(mapping.follow_up or mapping.event_time or "")
        unknown = np.isnan(self.follow_up)
        if self.files.scoring:
            summary = "The event is recorded with no time for {patients}: left out."
            ids = self.patients.id_columns[self.files.results]
            self.flag("no_event_time", ids, unknown & self.ended, summary)
            self._leave_out("Event at an unknown time", unknown & self.ended)
        elif column:
            self._exclude("No follow-up time", column, unknown)
            zero = self.follow_up == 0
            summary = "Follow-up ends at time zero for {patients}."
            if self.flag("zero_follow_up", column, zero, summary, rule="zero_follow_up") == "drop":
                self._leave_out("Follow-up of zero", zero)
