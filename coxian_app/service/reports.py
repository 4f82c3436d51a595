"""A fit's report: its sections, worked out when first asked for, and its files."""

import json
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, cast

from sqlalchemy import select
from sqlalchemy.orm import Session

from coxian_app.importing.mapping import Mapping
from coxian_app.report import card, example, files, outline, phases
from coxian_app.report.content import Block, Section, Table
from coxian_app.report.subject import STATED, Stated, Subject
from coxian_app.service.access import ANALYST, Account, record, record_listed, require_fit
from coxian_app.service.doubts import with_strays
from coxian_app.service.fits import extract_of, model_of
from coxian_app.spreadsheet import to_csv
from coxian_app.store import cache, fits
from coxian_app.store.database import transaction
from coxian_app.store.tables import AttachmentRow, CohortRow, Document, ExtractRow, UploadRow
from coxian_app.verdict import evidence
from coxian_core.contrasts import Ratios
from coxian_core.errors import InputError
from coxian_core.linear.model import LinearModel

_subjects: cache.CohortCache[Subject] = cache.CohortCache(size=3)
_sections: cache.CohortCache[list[Block]] = cache.CohortCache(size=64)


class File(NamedTuple):
    content: bytes
    media_type: str


@dataclass(frozen=True)
class _Report:
    cohort: CohortRow
    version: tuple  # changes with the names that it shows, and with what is attached to the fit
    subject: Subject
    document: Document  # model.json

    def blocks(self, section: Section) -> list[Block]:
        key = (self.version, section.key)
        return _sections.get(self.cohort, key, lambda: outline.blocks(section, self.subject))

    def section(self, key: str) -> Section:
        for section in outline.sections(self.subject):
            if section.key == key:
                return section
        raise InputError("This fit's report has no such section. Reload the page.")

    def chapters(self) -> files.Chapters:
        return [(section, self.blocks(section)) for section in outline.chapters(self.subject)]


def tabs(account: Account, fit_id: str) -> dict[str, dict[str, str]]:
    """For each part after the verdict, the titles of its sections by key."""
    return {
        part.title: {section.key: section.title for section in part.sections}
        for part in outline.parts(_open(account, fit_id).subject)
    }


def splits_events(account: Account, fit_id: str) -> bool:
    """Whether the fit has an events.csv: the paper's split of events into phases."""
    return phases.SECTION in outline.sections(_open(account, fit_id).subject)


def example_model(account: Account, fit_id: str) -> LinearModel:
    """The model of a fit whose report has an example patient."""
    report = _open(account, fit_id)
    report.section(example.SECTION.key)
    return cast(LinearModel, report.subject.model)


def ratios(account: Account, fit_id: str) -> Ratios:
    """The ratios of risks and hazards that the report gives."""
    return _open(account, fit_id).subject.ratios


def state_effects(account: Account, fit_id: str, stated: Stated) -> None:
    """Have the report give its ratios at these times, for these differences."""
    _ = replace(_open(account, fit_id).subject, attachments={STATED: asdict(stated)}).ratios
    with transaction() as db:
        cohort, fit = require_fit(db, account, fit_id, ANALYST)
        fits.attach(db, fit.id, STATED, asdict(stated))
        record(db, account, "stated effects", cohort, detail=fit.name)


def section(account: Account, fit_id: str, key: str = outline.VERDICT.key) -> list[Block]:
    report = _open(account, fit_id, "viewed report", key)
    return report.blocks(report.section(key))


def export(account: Account, fit_id: str, name: str = "model.json", key: str = "") -> File:
    """report.html, card.html, tables.xlsx, model.json, events.csv, or a table of section `key`."""
    report = _open(account, fit_id, "exported report", name)
    subject = report.subject
    if name == "model.json":
        document = report.document | evidence(subject.model, subject.attachments)
        if resampled := subject.attachments.get("bootstrap"):
            document["bootstrap"] = resampled
        if subject.simulated:
            document["simulated"] = True
        return File(json.dumps(document, indent=2).encode(), "application/json")
    if name == "report.html":
        return File(files.to_html(subject, report.chapters()).encode(), "text/html")
    if name == "card.html":
        sheet = [(card.SECTION, report.blocks(card.SECTION))]
        return File(files.to_html(subject, sheet).encode(), "text/html")
    if name == "tables.xlsx":
        media_type = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
        return File(files.to_workbook(subject, report.chapters()), media_type)
    if name == "events.csv" and splits_events(account, fit_id):
        events = phases.events_table(subject)
        with transaction() as db:
            record_listed(db, account, report.cohort, events["id"])
        return File(to_csv(events, for_excel=True), "text/csv")
    for block in report.blocks(report.section(key)):
        if isinstance(block, Table) and name == f"{block.key}.csv":
            return File(to_csv(block.frame(), for_excel=True), "text/csv")
    raise InputError("This fit's report has no such file. Reload the page.")


def _open(account: Account, fit_id: str, action: str = "", detail: str = "") -> _Report:
    with transaction() as db:
        cohort, fit = require_fit(db, account, fit_id, ANALYST)
        attached = db.scalars(select(AttachmentRow).filter_by(fit_id=fit.id)).all()
        made = frozenset((row.kind, row.created_at) for row in attached)
        version = (fit.id, fit.name, cohort.name, made)

        def subject() -> Subject:
            extract = extract_of(db, cohort, fit)
            return Subject(
                model_of(cohort, fit),
                cache.extract_data(db, cohort, extract.id),
                Mapping.from_dict(extract.mapping),
                name=fit.name,
                source=cohort.name,
                simulated=cohort.simulated,
                attachments=with_strays(db, cohort, fit, {r.kind: r.content for r in attached}),
                files=_file_names(db, extract),
            )

        report = _Report(cohort, version, _subjects.get(cohort, version, subject), fit.model)
        if action:
            record(db, account, action, cohort, detail=f"{fit.name}: {detail[:60]}")
    return report


def _file_names(db: Session, extract: ExtractRow) -> tuple[str, str | None]:
    """As uploaded. The demo has no upload, and an erasure deletes them."""
    names = ["results.csv", None]
    for place, upload_id in enumerate(extract.report.get("uploads", ())):
        upload = db.get(UploadRow, upload_id)
        names[place] = upload.name if upload else ("results.csv", "patients.csv")[place]
    return str(names[0]), names[1]
