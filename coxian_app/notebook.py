"""The dashboard's figures and tables for a notebook. See docs/python.md."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from plotly import graph_objects

from coxian_app import importing
from coxian_app.clinic.comparison import Comparison
from coxian_app.clinic.history import History
from coxian_app.clinic.labels import Labels
from coxian_app.clinic.outlook import Outlook, Question
from coxian_app.clinic.records import Record
from coxian_app.clinic.register import Register
from coxian_app.clinic.setting import Edition, Setting
from coxian_app.figures import base, patient
from coxian_app.report import card, files, outline
from coxian_app.report.content import Block, Chart, Section, Table
from coxian_app.report.subject import STATED, Stated, Subject
from coxian_app.report.wording import fit_name
from coxian_app.verdict import KIND
from coxian_core.bootstrap import Bootstrap
from coxian_core.data.cohort import Cohort, require_cohort
from coxian_core.errors import InputError
from coxian_core.model import FittedModel
from coxian_core.validation.held_out import HeldOut
from coxian_core.validation.result import CROSS_VALIDATION, Result

PATIENT_FIGURES = {
    "risk": patient.incidence_figure,
    "survival": patient.survivor_figure,
    "hazard": patient.hazard_figure,
    "cumulative_hazard": patient.cumulative_hazard_figure,
}

Keyed = TypeVar("Keyed", Chart, Table)


class Figure(graph_objects.Figure):
    """A Plotly figure that is shown and saved without the button that uploads its data."""

    def show(self, *args: Any, **options: Any) -> Any:
        return super().show(*args, **{"config": base.GRAPH_CONFIG} | options)

    def to_html(self, *args: Any, **options: Any) -> Any:
        return super().to_html(*args, **{"config": base.GRAPH_CONFIG} | options)

    def write_html(self, *args: Any, **options: Any) -> Any:
        return super().write_html(*args, **{"config": base.GRAPH_CONFIG} | options)

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None, **options: Any) -> Any:
        return super()._repr_mimebundle_(include, exclude, config=base.GRAPH_CONFIG, **options)

    def _ipython_display_(self) -> None:
        self.show()


class Report:
    """A model against its cohort. Each part is worked out when it is first asked for."""

    def __init__(
        self,
        model: FittedModel,
        cohort: Cohort,
        *,
        validation: Result | HeldOut | None = None,
        bootstrap: Bootstrap | None = None,
        event: str = "the event",
        units: Mapping[str, str] | None = None,
        source: str = "The cohort",
        simulated: bool = False,
        at: float | None = None,
        ahead: Sequence[float] = (),
        differences: Mapping[str, float] | None = None,
    ) -> None:
        """`units` are the markers'. The last three are those of `coxian_core.contrasts.ratios`."""
        require_cohort(cohort)
        if event in cohort.competing:
            raise InputError(f"'{event}' is a competing event. Give the event another name.")
        mapping = importing.Mapping(
            "_id", "_time", model.spec.markers, marker_units=dict(units or {}), event_name=event
        )
        result = validation.result() if isinstance(validation, HeldOut) else validation
        labels: dict[str, Any] = {"event_name": event}
        if result and result["kind"] == CROSS_VALIDATION:
            labels |= {"cohort": source, "simulated": simulated}
        attachments = {
            KIND: result and labels | dict(result),
            "bootstrap": bootstrap and bootstrap.to_dict(),
            STATED: asdict(Stated(at, list(ahead), dict(differences or {}))),
        }
        self._subject = Subject(
            model, cohort, mapping, fit_name(model), source, simulated, attachments, files=None
        )
        self._sections: dict[Section, list[Block]] = {}

    def __repr__(self) -> str:
        return f"<Report of {self._subject.name}; contents() lists its figures and tables>"

    def contents(self) -> pd.DataFrame:
        """The key of each figure and table."""
        rows = [
            (block.key, "figure" if isinstance(block, Chart) else "table", part.title, block.title)
            for part, blocks in self._chapters()
            for block in blocks
            if isinstance(block, Chart | Table)
        ]
        return pd.DataFrame(rows, columns=["key", "kind", "section", "title"])

    def figure(self, key: str) -> Figure:
        return self._drawn(self._find(Chart, key).figure)

    def table(self, key: str) -> pd.DataFrame:
        return self._find(Table, key).frame().infer_objects()

    def patient_figure(self, id: object, show: str = "risk", at: float | None = None) -> Figure:
        """From the results known at `at`, by default the patient's last contact."""
        if show not in PATIENT_FIGURES:
            raise InputError(f"Unknown figure '{show}'. Choose from {', '.join(PATIENT_FIGURES)}.")
        outlook = self._outlook(id, at)
        if not outlook.horizons:
            raise InputError(f"Patient {id} was no longer at risk then. Give an earlier time.")
        return self._drawn(PATIENT_FIGURES[show](outlook))

    def marker_figure(self, id: object, marker: str, at: float | None = None) -> Figure:
        """A patient's results, with the path fitted to those known at `at`."""
        if marker not in self._subject.model.spec.markers:
            raise InputError(f"'{marker}' is not one of the model's markers.")
        return self._drawn(patient.marker_figure(self._outlook(id, at), marker))

    def save(self, path: str | Path, card_only: bool = False) -> None:
        """As one HTML file, or as a workbook if the name ends in .xlsx."""
        chapters = self._chapters([card.SECTION] if card_only else None)
        files.write(Path(path), self._subject, list(chapters))

    def _chapters(
        self, sections: Sequence[Section] | None = None
    ) -> Iterator[tuple[Section, list[Block]]]:
        for section in sections or outline.chapters(self._subject):
            if section not in self._sections:
                self._sections[section] = outline.blocks(section, self._subject)
            yield section, self._sections[section]

    def _find(self, kind: type[Keyed], key: str) -> Keyed:
        known = []
        for _, blocks in self._chapters():
            for block in blocks:
                if isinstance(block, kind):
                    if block.key == key:
                        return block
                    known.append(block.key)
        raise InputError(f"This report has no '{key}'. Choose from {', '.join(known)}.")

    def _drawn(self, figure: base.Figure) -> Figure:
        marked = base.marked_simulated(figure) if self._subject.simulated else figure
        return Figure(marked["data"], marked["layout"] | {"template": "none"})

    def _outlook(self, id: object, at: float | None) -> Outlook:
        setting, register, comparison = self._clinic
        if str(id) not in register.places:
            raise InputError(f"The cohort has no patient {id}. Check the id.")
        record = Record(register.data.take([register.places[str(id)]]))
        outlook = Outlook.of(History(setting, record), comparison, Question(at))
        if outlook.obstacle:
            raise InputError(f"Patient {id} cannot be forecast. {outlook.obstacle}")
        return outlook

    @cached_property
    def _clinic(self) -> tuple[Setting, Register, Comparison]:
        """What the patient page would have, had the model been published now."""
        subject, model, now = self._subject, self._subject.model, datetime.now(UTC)
        register, mapping = Register(subject.data), subject.mapping
        setting = Setting(
            cohort_id="",
            cohort_name=subject.source,
            simulated=subject.simulated,
            edition=Edition(0, 0),
            extracted_at=now,
            latest_record=register.latest_record,
            fit_id="",
            fit_name=subject.name,
            version=None,
            dated=now,
            model=model,
            labels=Labels.of(model, subject.data, mapping.to_dict()),
            longest=register.longest,
            ranges=register.ranges(model.scope.limits),
            changing=tuple(subject.data.result_covariates),
            watch="",
        )
        return setting, register, Comparison(model, subject.data)
