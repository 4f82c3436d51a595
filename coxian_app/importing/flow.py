"""From the rows read to the patients analysed, with every exclusion counted once."""

from dataclasses import dataclass

import numpy as np

from coxian_app.formatting import plural
from coxian_app.importing.table import spread


@dataclass(frozen=True)
class Step:
    """The first step is what was read and the last what is analysed; the rest are left out."""

    label: str
    rows: int  # of the results table
    patients: int
    events: int

    def counts(self) -> str:
        counted = ((self.rows, "row"), (self.patients, "patient"), (self.events, "event"))
        return ", ".join(plural(count, what) for count, what in counted if count) or "0 rows"

    def sentence(self) -> str:
        return f"Left out at import, {self.label.lower()}: {self.counts()}."


class Flow:
    def __init__(self, owner: np.ndarray, event: np.ndarray) -> None:
        self.owner, self.event = owner, event
        self.rows = np.ones(len(owner), bool)
        self.patients = np.ones(len(event), bool)
        self.steps = [self.remaining("Read")]

    def drop_rows(self, label: str, rows: np.ndarray) -> None:
        if count := int((rows & self.rows).sum()):
            self.steps.append(Step(label, count, 0, 0))
            self.rows &= ~rows

    def drop_patients(self, label: str, patients: np.ndarray) -> None:
        gone = patients & self.patients
        if gone.any():
            rows = spread(gone, self.owner, False) & self.rows
            self.steps.append(self._step(label, rows, gone))
            self.rows &= ~rows
            self.patients &= ~gone

    def remaining(self, label: str) -> Step:
        return self._step(label, self.rows, self.patients)

    def _step(self, label: str, rows: np.ndarray, patients: np.ndarray) -> Step:
        return Step(label, int(rows.sum()), int(patients.sum()), int(self.event[patients].sum()))
