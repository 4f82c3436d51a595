"""One outcome for each patient, whether it is repeated on every row or given once."""

from typing import Any

import numpy as np

from coxian_app.formatting import plural
from coxian_app.importing import dates, names, wording
from coxian_app.importing.clock import Clock, Times
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column, few
from coxian_app.importing.periods import Periods
from coxian_app.importing.rules import iso_date, positive_number
from coxian_app.importing.status import CENSORED, COMPETING, EVENT, TRANSPLANT, Status, StatusValue
from coxian_app.importing.table import spread
from coxian_core.data.spec import day_number

SAME_TIME = 1e-9  # relative: a change of unit must not move a result past its own day
_LATE_REPORT = 31  # days after a death in which a result may still be filed
_QUIET = 10 * 365  # days with nothing recorded that may come before a closing date


def just_past(times: np.ndarray | float) -> np.ndarray:
    return times + SAME_TIME * np.abs(times)


class Outcomes:
    """(n,) arrays for every patient in the files, and those to leave out by reason.

    `status` says how follow-up ended, as a number from `status.py`.
    """

    def __init__(
        self,
        files: Files,
        clock: Clock,
        status: Status | None,
        causes: list[str],
        periods: Periods,
        results: Times,
        after_forecast: np.ndarray,
    ) -> None:
        self.files, self.clock, self.patients = files, clock, files.patients
        self.causes, self.periods, self.results = causes, periods, results
        mapping = files.mapping
        self.left_out: dict[str, np.ndarray] = {}
        self.statuses: list[StatusValue] = []
        self.ids = self.patients.id_columns[files.results]
        self.end = clock.columns.get(mapping.follow_up or "") or clock.columns.get(
            mapping.event_time or ""
        )
        # A file to forecast from, or a lab's new rows, need not say how follow-up ended.
        self.required = not files.scoring and bool(self.end or status)
        self.last_result = self.patients.extreme(np.fmax, files.results, results.values)
        unlisted = self._settle_unlisted()
        self._leave_out("Several episodes", periods.broken & (periods.choice == "drop"))
        self.last_contact, rows = self._time(mapping.follow_up, np.fmax)
        self.follow_up = self.last_contact.copy()
        self.status = self._status(status, rows) if status else np.zeros(len(self.patients))
        self.status[unlisted & np.isnan(self.status)] = CENSORED
        self._read_events(status)
        self.entry = np.fmin(self._time(mapping.entry, np.fmin)[0], periods.entry)
        self.zero = 0.0  # when a patient with no entry time came under observation
        if clock.signed:
            begins = results.values if np.isnan(self.entry).all() else self.entry
            self.zero = float(np.nanmin(begins, initial=0.0))
        self.transplant_time = self._time(mapping.transplant_time, np.fmin)[0]
        if clock.start is not None:
            start = clock.columns.get(mapping.start or "", self.ids)
            self.exclude("No start date", start, np.isnan(clock.start))
        if self.required:
            self._settle_seen_after_death()
            self._settle_undated_events()
            self._settle_no_end()
            if status:
                self._settle_no_status(status.column)
        else:
            # An undated event cannot have come by the forecast if there is a result after that.
            undated = self.ended & np.isnan(self.follow_up)
            self.status[undated & self.patients.having(files.results, after_forecast)] = CENSORED
            summary = "The event is recorded with no time for {patients}: left out."
            self.flag("no_event_time", self.ids, undated & self.ended, summary)
            self._leave_out("Event at an unknown time", undated & self.ended)
        self._check_transplants()
        self._check_entry()

    @property
    def event(self) -> np.ndarray:
        return self.status == EVENT

    @property
    def ended(self) -> np.ndarray:
        """Who had the event or a competing one."""
        return self.status >= COMPETING

    @property
    def competing(self) -> dict[str, np.ndarray]:
        return {name: self.status == COMPETING + i for i, name in enumerate(self.causes)}

    @property
    def remaining(self) -> np.ndarray:
        return ~np.any([np.zeros(len(self.patients), bool), *self.left_out.values()], axis=0)

    def flag(
        self, kind: str, column: Column, chosen: np.ndarray, summary: str, **details: Any
    ) -> str | None:
        """Flags these patients' rows. '{patients}' in the summary becomes their count."""
        if not chosen.any():
            return None
        if not self.patients.having(column.table)[chosen].all():
            column = self.ids
        summary = summary.replace("{patients}", plural(int(chosen.sum()), "patient"))
        rows = self.patients.rows_of(column.table, chosen)
        return self.files.flag(kind, column, rows, summary, **details)

    def biased_without(self, chosen: np.ndarray) -> bool:
        """Whether leaving these out moves the share with the event, and by more than chance."""
        everyone = self.event[self.remaining | chosen]
        count, share = int(chosen.sum()), everyone.mean() if len(everyone) else 0.0
        excess = abs(self.event[chosen].sum() - count * share)
        chance = 2.5 * np.sqrt(count * share * (1 - share) * (1 - count / max(len(everyone), 1)))
        return count > 2 and excess > max(0.02 * (len(everyone) - count), chance)

    def exclude(self, reason: str, column: Column, chosen: np.ndarray) -> None:
        chosen = chosen & self.remaining
        kind, summary = names.words(reason).replace(" ", "_"), f"{reason} for {{patients}}."
        usual = not self.required or not self.biased_without(chosen)
        self.flag(kind, column, chosen, summary, rule="incomplete", usual=usual)
        self._leave_out(reason, chosen)

    def count_results_as_contacts(self) -> None:
        alive = ~(self.status > CENSORED)
        self.follow_up[alive] = np.fmax(self.follow_up, self.last_result)[alive]

    def _leave_out(self, reason: str, chosen: np.ndarray) -> None:
        self.left_out[reason] = self.left_out.get(reason, False) | chosen

    def _settle_unlisted(self) -> np.ndarray:
        """Who is to count as censored for having no row in the patients table."""
        table = self.files.tables[-1]
        absent = ~self.patients.having(table)
        summary = f"{{patients}} with results but no row in {table.name}."
        if self.required:
            usual = few(absent.sum(), len(absent), 0.05)
            asked = {"rule": "unlisted", "usual": usual}
            if self.flag("only_in_results", self.ids, absent, summary, **asked) == "censor":
                return absent
            self._leave_out("Not in the patients table", absent)
        else:
            self.flag("only_in_results", self.ids, absent, summary)
        return np.zeros_like(absent)

    def _time(self, name: str | None, pick: np.ufunc) -> tuple[np.ndarray, Times | None]:
        if name is None or name not in self.clock.columns:
            return np.full(len(self.patients), np.nan), None
        times = self.clock.read(self.clock.columns[name])
        bad = self.patients.having(times.column.table, times.bad)
        self._leave_out("Impossible or unreadable time in the outcome", bad)
        return self._one_each(times.column, times.values, pick), times

    def _one_each(self, column: Column, values: np.ndarray, pick: np.ufunc) -> np.ndarray:
        low, high = (self.patients.extreme(f, column.table, values) for f in (np.fmin, np.fmax))
        differ = (high - low > SAME_TIME * np.abs(high)) & ~self.periods.several
        self._conflict(column, differ, f"more than one value in column '{column.header}'")
        return low if pick is np.fmin else high

    def _conflict(self, column: Column, chosen: np.ndarray, problem: str) -> None:
        summary = f"Conflicting outcomes: {{patients}} with {problem}."
        if self.flag("conflict", column, chosen, summary, rule="conflict") != "latest":
            self._leave_out("Conflicting outcomes", chosen)

    def _status(self, status: Status, follow_up: Times | None) -> np.ndarray:
        table, ranks = status.column.table, status.ranks.copy()
        owner = self.patients.owners[table]
        self._one_each(status.column, ranks, np.fmax)
        # Where rows disagree, the latest is that with the longest follow-up, then the last result.
        orders = [t.values for t in (follow_up, self.results) if t and t.column.table is table]
        for order in (*orders, status.ranks, status.codes):
            known = np.where(np.isnan(ranks), np.nan, order)
            ranks[known < spread(self.patients.extreme(np.fmax, table, known), owner, np.nan)] = (
                np.nan
            )
        self.statuses = status.counted(~np.isnan(ranks))
        return self.patients.extreme(np.fmax, table, ranks)

    def _read_events(self, status: Status | None) -> None:
        """From their own columns of times. Follow-up ends at the first."""
        mapping = self.files.mapping
        when = self._time_of_event(mapping.event_time)
        dated = ~np.isnan(when)
        if status:
            problem = f"a time in '{mapping.event_time}' but a status that means censored"
            self._conflict(status.column, dated & (self.status == CENSORED), problem)
        self.undated = self.event & ~dated & (mapping.event_time in self.clock.columns)
        sooner = just_past(self.follow_up) < when  # than the event, the status ended it
        self.transplanted = np.where(
            (self.status == TRANSPLANT) & (sooner | ~dated), self.follow_up, np.nan
        )
        dated &= ~(sooner & self.ended & ~self.event)
        self.follow_up[dated], self.status[dated] = when[dated], EVENT
        for name, cause in mapping.competing_times.items():
            when = self._time_of_event(name)
            rank = COMPETING + self.causes.index(cause)
            # An earlier event stands, as does one whose time is not known.
            stands = self.ended & (self.status != rank) & ~(self.follow_up > just_past(when))
            first = ~np.isnan(when) & ~stands
            self.follow_up[first], self.status[first] = when[first], rank
        self.undated &= self.event

    def _time_of_event(self, name: str | None) -> np.ndarray:
        when = self._time(name, np.fmax)[0]
        return np.where(when >= self.periods.next_begins, np.nan, when)

    def _event_is_death(self) -> bool:
        """By its own name, or by how the file marks it."""
        mapping = self.files.mapping
        marks = [each.label or each.value for each in self.statuses if each.meaning == "event"]
        if marks and all(names.code(mark) in ("1", "y", "yes") for mark in marks):
            marks = [mapping.status or ""]
        return any(map(wording.says_death, [mapping.event_name, mapping.event_time or ""])) or (
            bool(marks) and all(map(wording.says_death, marks))
        )

    def _settle_seen_after_death(self) -> None:
        dead = self.event & self._event_is_death()
        for cause, had in self.competing.items():
            dead |= had & wording.says_death(cause)
        table, day = self.files.results, self.clock.day
        end = spread(self.follow_up + _LATE_REPORT * day, self.patients.owners[table], np.nan)
        late = np.where(self.results.values > end, self.results.values, np.nan)
        # One late result may be misdated, and late results for most mean two units of time.
        tested = dead & (self.patients.extreme(np.fmin, table, late) < self.last_result)
        tested &= ~self.periods.broken & few(tested.sum(), dead.sum(), 0.5)
        seen = (
            tested | (dead & (self.last_contact - self.follow_up > 0.9999 * day))
        ) & self.remaining
        choice = self.flag(
            "seen_after_death",
            self.end or self.ids,
            seen,
            "Conflicting outcomes: {patients} with a death before a later contact or result.",
            rule="seen_after_death",
            advice="If the event is not a death, give it its own name (--event-name TEXT)."
            * (self.files.mapping.event_name == "death"),
        )
        if choice == "alive":
            self.status[seen] = CENSORED
            self.follow_up[seen] = np.fmax(self.last_contact, self.last_result)[seen]
        elif choice != "death":
            self._leave_out("Conflicting outcomes", seen)

    def _settle_undated_events(self) -> None:
        undated = (self.undated | (self.ended & np.isnan(self.follow_up))) & self.remaining
        column = self.clock.columns.get(self.files.mapping.event_time or "") or self.end or self.ids
        summary = f"{{patients}} with an event but no time or date in column '{column.header}'."
        if (
            self.flag("undated_event", column, undated, summary, rule="undated_event")
            == "last-seen"
        ):
            self.follow_up[undated] = np.fmax(
                self.last_contact, self.last_result.clip(min=self.zero)
            )[undated]
            undated &= np.isnan(self.follow_up)
        self._leave_out("Event at an unknown time", undated)

    def _settle_no_end(self) -> None:
        """Leaving out the living, who have no date of death, would leave only the dead."""
        chosen = np.isnan(self.follow_up) & self.remaining
        closing, advice = self._closing_times(self.files.findings.chosen("no_end"))
        choice = self.flag(
            "no_follow_up_time",
            self.end or self.ids,
            chosen,
            "No end of follow-up for {patients} with no event.",
            rule="no_end",
            advice=advice or "Leaving out survivors makes survival look worse than it is.",
            ask_again=bool(advice),
        )
        if choice not in (None, "drop"):
            self.follow_up[chosen] = closing[chosen]
        self._leave_out("No follow-up time", np.isnan(self.follow_up))

    def _closing_times(self, choice: str | None) -> tuple[np.ndarray, str]:
        """(n,) where the choice ends follow-up, and why it cannot, if so."""
        date, start, clock = iso_date(choice), self.clock.start, self.clock
        if date and start is not None:
            closing = (day_number(date) + clock.timed - start) * clock.day
            if day_number(date) > dates.today() > np.nanmin(start):
                return closing, f"The closing date {choice} is in the future."
        elif date:
            return self.last_result, "These files have no dates, so close at a time, such as 36."
        elif time := positive_number(choice):
            closing = np.full(len(self.patients), time)
        else:
            return self.last_result.clip(min=self.zero), ""
        latest = np.fmax(np.fmax(self.last_result, self.follow_up), self.zero)
        if (latest > just_past(closing)).any():
            return closing, f"The files go on after {choice}, so they close later than that."
        # A year typed for a date, or dates that were shifted, would add decades for the living.
        if np.fmin.reduce(closing - latest) > max(latest.max() - self.zero, _QUIET * clock.day):
            when = choice if date else f"{choice} {self.files.mapping.time_unit}"
            return closing, f"Everything in the files ends long before {when}."
        return closing, ""

    def _settle_no_status(self, column: Column) -> None:
        unknown = np.isnan(self.status) & self.remaining
        summary = f"{{patients}} with a follow-up time but no value in column '{column.header}'."
        if self.flag("no_status", column, unknown, summary, rule="no_status") != "censor":
            self._leave_out("No status", unknown)

    def _check_transplants(self) -> None:
        if column := self.clock.columns.get(self.files.mapping.transplant_time or ""):
            late = self.transplant_time > just_past(self.follow_up)
            summary = "The transplant comes after the end of follow-up for {patients}: not counted."
            self.flag("late_transplant", column, late, summary)
            self.transplant_time[late] = np.nan
            self.flag(
                "zero_transplant",
                column,
                self.transplant_time == 0,
                "The transplant is at time zero for {patients}.",
                advice="If 0 stands for no transplant, leave those cells empty.",
            )
        by_status = np.where(self.status == TRANSPLANT, self.follow_up, self.transplanted)
        by_status[by_status > self.follow_up] = np.nan
        self.transplant_time = np.where(
            np.isnan(self.transplant_time), by_status, self.transplant_time
        )

    def _check_entry(self) -> None:
        if column := self.clock.columns.get(self.files.mapping.entry or ""):
            late = self.entry > just_past(self.follow_up)
            summary = "Entry comes after the end of follow-up for {patients}."
            if self.flag("late_entry", column, late, summary, rule="bad_time") == "blank":
                self.entry[late], late = np.nan, np.zeros_like(late)
            self._leave_out("Entry after the end of follow-up", late)
            start = "the earliest entry" if self.zero else "time zero"
            summary = f"No entry time for {{patients}}: they count as observed from {start}."
            self.flag("missing", column, np.isnan(self.entry), summary, level="note")
        self.entry = np.fmin(np.nan_to_num(self.entry, nan=self.zero), self.follow_up)
        if not self.required:
            return
        all_go = self.files.findings.chosen("zero_follow_up") == "drop"
        instant = (self.follow_up <= self.entry) & (self.ended | all_go) & self.remaining
        events = plural(int(self.ended[instant].sum()), "event")
        usual = few(instant.sum(), self.ended.sum(), 0.1)
        summary = f"Follow-up is zero for {{patients}}, whose {events} a fit cannot use."
        choice = self.flag(
            "zero_follow_up",
            self.end or self.ids,
            instant,
            summary,
            rule="zero_follow_up",
            usual=usual,
        )
        if choice == "half-day":
            self.follow_up[instant] += self.clock.day / 2
        elif choice != "keep":
            self._leave_out("Follow-up of zero", instant)
