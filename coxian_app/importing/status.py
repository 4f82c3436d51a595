"""What each value of the status column means."""

from dataclasses import dataclass, replace

import numpy as np

from coxian_app.formatting import plural
from coxian_app.importing import names, wording
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column
from coxian_app.importing.patients import patients_with
from coxian_app.importing.table import distinct_codes, spread
from coxian_core.errors import InputError

# A status as a number. Competing events count up from COMPETING, and the event outranks them all.
CENSORED, TRANSPLANT, COMPETING, EVENT = 0, 1, 2, 1_000_000
_RANKS = {"censored": CENSORED, "transplant": TRANSPLANT, "event": EVENT}


@dataclass(frozen=True, order=True)
class StatusValue:
    value: str
    meaning: str
    patients: int
    name: str = ""  # of a competing event
    label: str = ""  # from an SPSS or Stata file

    def shown(self) -> str:
        label = names.shortened(self.label)
        return f"'{names.shortened(self.value)}'" + (label and f" [{label}]")


def name_causes(files: Files, status: Column | None) -> list[str]:
    """The competing events, each named if the analyst has not. So is the event, the first time."""
    mapping, labels = files.mapping, status.labels if status else {}
    if mapping.event_name == "death" and not mapping.usual:
        values = [labels.get(names.code(text), text) for text in mapping.event_values]
        column = mapping.status or mapping.event_time or ""
        files.settle(event_name=wording.main_event_name(column, values))
    for named in (mapping.competing_values, mapping.competing_times):
        for text, name in named.items():
            named[text] = name or wording.event_name(labels.get(names.code(text), text))
    replace(mapping)  # checks the names
    return list(
        dict.fromkeys([*mapping.competing_values.values(), *mapping.competing_times.values()])
    )


class Status:
    """`ranks` has each row's status as a number, and NaN where there is none."""

    def __init__(self, files: Files, column: Column, causes: list[str]) -> None:
        self.files, self.column = files, column
        self.question = ""  # about values with no meaning, which the import cannot end without
        self.codes, self.values = distinct_codes(column.cells)
        mapping = files.mapping
        self._meanings = {
            value: meaning
            for meaning, given in mapping.status_values.items()
            for text in given
            for value in self._called(text)
        }
        self._causes = {
            value: name
            for text, name in mapping.competing_values.items()
            for value in self._called(text)
        }
        if mapping.censored_values is None:
            self._check_spelling()
        self._settle_the_rest([value for value in self.values if value not in self._meanings])
        ranks = [
            COMPETING + causes.index(self._causes[value])
            if value in self._causes
            else _RANKS[self._meanings.get(value, "censored")]
            for value in self.values
        ]
        self.ranks = spread(ranks, self.codes, np.nan)

    def counted(self, rows: np.ndarray) -> list[StatusValue]:
        """Each value, with the patients who have it on these rows."""
        owner = self.files.patients.owners[self.column.table]
        counts = patients_with(self.codes[rows], owner[rows], len(self.values))
        return sorted(
            StatusValue(
                value,
                self._meanings.get(value, "censored"),
                int(count),
                self._causes.get(value, ""),
                self._label(value),
            )
            for value, count in zip(self.values, counts, strict=True)
        )

    def _label(self, value: str) -> str:
        label = self.column.labels.get(names.code(value), value)
        return "" if label == value else label

    def _called(self, text: str) -> list[str]:
        """The values that are written so, or else labelled so."""
        code = names.code(text)
        written = [value for value in self.values if names.code(value) == code]
        return written or [value for value in self.values if names.code(self._label(value)) == code]

    def _settle_the_rest(self, unknown: list[str]) -> None:
        """One value that is left means censoring. Of several, any may be a competing event."""
        mapping, header = self.files.mapping, self.column.header
        cdisc = names.key(header) == "cnsr"
        if cdisc and "0" in self.values and self._meanings.get("0", "censored") == "censored":
            summary = f"In CDISC's CNSR, 0 is the event, but here 0 in '{header}' is censored."
            self.files.findings.say("cnsr", summary, advice="Check the status values (--event 0).")
        elif cdisc and "0" in mapping.event_values:  # the rest are reasons for censoring
            unknown = [value for value in unknown if not value.isdecimal()]
        if mapping.censored_values is None and unknown:
            lone = len(unknown) == 1 and not wording.says_death(
                self._label(unknown[0]) or unknown[0]
            )
            if lone or mapping.others_censored:
                self.files.settle(censored_values=tuple(unknown), others_censored=False)
                return
        elif self.files.scoring:
            unknown = [value for value in unknown if wording.plain_meaning(value) != "censored"]
        if unknown:
            first = int((self.codes == self.values.index(unknown[-1])).argmax())
            shown = [each.shown() for each in self.counted(self.codes < 0) if each.value in unknown]
            self.question = (
                f"Status {', '.join(shown[:8])} "
                f"{'have' if unknown[1:] else 'has'} no meaning yet: {self.column.place(first)}. "
                "Say whether each means censoring, a competing event, a transplant or the event "
                "(--censored, --competing, --transplant or --event VALUE)."
            )

    def _check_spelling(self) -> None:
        """A value that is named but never occurs may be written another way."""
        mapping, header, say = self.files.mapping, self.column.header, self.files.findings.say
        if not self.files.partial:
            for value in (*mapping.event_values, *mapping.competing_values):
                if not self._called(value):
                    raise self._never_occurs(value)
            for value in mapping.transplant_values:  # another cohort may well have none
                if not self._called(value):
                    advice = "Check which value means a transplant (--transplant VALUE)."
                    say(
                        "no_transplant",
                        f"Status '{value}' never occurs in column '{header}'.",
                        advice=advice,
                    )
        elif self.values[1:] and mapping.event_values and "event" not in self._meanings.values():
            # Words where the fit had numbers, or the reverse: the dead would get forecasts.
            numeric = {names.code(value).isdecimal() for value in mapping.event_values}
            if numeric.isdisjoint(names.code(value).isdecimal() for value in self.values):
                raise self._never_occurs(mapping.event_values[0])
            say(
                "no_event",
                f"Status {names.listed(mapping.event_values)} never occurs in column "
                f"'{header}', so nobody is taken to have had the event.",
                advice="If this file writes the event another way, say how (--event VALUE).",
            )

    def _never_occurs(self, value: str) -> InputError:
        seen = ", ".join(
            f"{status.shown()} ({plural(status.patients, 'patient')})"
            for status in self.counted(self.codes >= 0)[:12]
        )
        none = "event" not in self._meanings.values()
        advice = " If it is written another way, give that (--event VALUE)." * (
            len(self.values) > 1
        )
        return InputError(
            f"{'There are no events. ' * none}Status '{value}' never occurs in column "
            f"'{self.column.header}' of {self.column.table.name}, which holds {seen or 'nothing'}."
            + advice
        )
