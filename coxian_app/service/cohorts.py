"""Stored cohorts: adding an extract, listing and summarising."""

import base64
import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pandas as pd
from sqlalchemy.orm import Session

from coxian_app.importing.assemble import Imported
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.problems import problem_rows
from coxian_app.importing.summary import Variable, median_follow_up, variables
from coxian_app.service.access import (
    ANALYST,
    Account,
    record,
    require_cohort,
    require_role,
)
from coxian_app.service.fits import extract_of
from coxian_app.service.suitability import mismatch
from coxian_app.spreadsheet import to_csv
from coxian_app.store import cache, cohorts, fits, retention, uploads
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow, Document, ExtractRow
from coxian_app.updating.changes import Changes
from coxian_core.errors import InputError


@dataclass(frozen=True)
class Extract:
    number: int
    patients: int
    events: int
    results: int
    created_by: str
    created_at: datetime
    added_rows: bool  # to the one before; otherwise it replaced that
    restored: int | None  # the number of the extract that this is a copy of
    changes: Changes | None  # from the one before
    kept_until: datetime | None  # None: it is current, or a fit needs it
    unreadable: str | None  # what would keep the published model from it, to follow "it"


@dataclass(frozen=True)
class Waiting:
    """An unattended update that stopped."""

    upload_id: str
    file_name: str
    sent_by: str
    sent_at: datetime
    reasons: list[str]
    kept_until: datetime | None


@dataclass(frozen=True)
class Listed:
    id: str
    name: str
    simulated: bool
    extracts: list[Extract]  # newest first
    fits: int
    published: bool
    waiting: list[Waiting]


@dataclass(frozen=True)
class Summary:
    cohort: Listed
    mapping: Mapping
    report: Document  # the findings, flow and statuses of `Imported.to_dict`, without examples
    median_follow_up: float
    variables: list[Variable]


_described: cache.CohortCache[tuple[float, list[Variable]]] = cache.CohortCache(size=20)


def listing(account: Account) -> list[Listed]:
    require_role(account, ANALYST)
    with transaction() as db:
        return [_listed(db, cohort) for cohort in cohorts.granted_to(db, account.id)]


def about(account: Account, cohort_id: str) -> Listed:
    with transaction() as db:
        return _listed(db, require_cohort(db, account, cohort_id, ANALYST))


def summary(account: Account, cohort_id: str) -> Summary:
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        extract = extract_of(db, cohort)
        mapping = Mapping.from_dict(extract.mapping)

        def describe() -> tuple[float, list[Variable]]:
            data = cache.extract_data(db, cohort, extract.id)
            return median_follow_up(data), variables(data, mapping)

        described = _described.get(cohort, extract.id, describe)
        found = Summary(_listed(db, cohort), mapping, extract.report, *described)
        record(db, account, "viewed cohort", cohort)
        return found


def saved_mapping(account: Account, cohort_id: str) -> Document:
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        mapping = extract_of(db, cohort).mapping
        record(db, account, "exported mapping", cohort)
        return mapping


def problems_csv(account: Account, cohort_id: str) -> bytes:
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        problems = extract_of(db, cohort).problems
        if problems is None:
            raise InputError(
                "The problem rows are not kept once a patient is erased or an extract is restored. "
                "Upload a new extract to have it checked again."
            )
        record(db, account, "exported problem rows", cohort)
    return unpack_problems(problems)


def add_imported(
    db: Session, cohort_id: str, imported: Imported, *, by: str, upload_ids: Sequence[str] = ()
) -> ExtractRow:
    """Make a checked import a new cohort's first extract. Later ones go through `updates`."""
    return cohorts.add_extract(
        db,
        cohort_id,
        imported.cohort,
        by=by,
        mapping=imported.mapping.to_dict(),
        report=report_of(imported) | {"uploads": list(upload_ids)},  # the results file first
        problems=pack_problems(problem_rows(imported.findings)),
        upload_ids=upload_ids,
    )


def report_of(imported: Imported) -> Document:
    report: Document = imported.to_dict()
    del report["mapping"]
    for finding in report["findings"]:
        finding["example"] = ""  # it may name a patient, and the report outlives an erasure
    return report


def pack_problems(rows: pd.DataFrame) -> Document:
    text = to_csv(rows, for_excel=True)
    return {"csv": base64.b64encode(gzip.compress(text, compresslevel=3)).decode()}


def unpack_problems(problems: Document) -> bytes:
    return gzip.decompress(base64.b64decode(problems["csv"]))


def _listed(db: Session, cohort: CohortRow) -> Listed:
    rows, model = cohorts.extracts(db, cohort.id), fits.published_fit(db, cohort.id)
    needed = retention.needed(db, cohort.id) if rows else set()
    extracts = [
        Extract(
            row.number,
            row.patients,
            row.events,
            row.results,
            row.created_by,
            row.created_at,
            added_rows=row.report.get("way") == "append",
            restored=row.report.get("restored"),
            changes=Changes.from_dict(row.report["changes"]) if "changes" in row.report else None,
            kept_until=None if row.id in needed else row.kept_until,
            unreadable=mismatch(cohort, model, row) if model else None,
        )
        for row in rows
    ]
    waiting = [
        Waiting(
            row.id, row.name, state["sent_by"], row.created_at, state["reasons"], row.waits_until
        )
        for row in uploads.waiting(db, cohort.id)
        if (state := row.details)
    ]
    fitted = len(fits.of_cohort(db, cohort.id))
    return Listed(cohort.id, cohort.name, cohort.simulated, extracts, fitted, bool(model), waiting)
