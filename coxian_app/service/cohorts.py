"""Stored cohorts: adding an extract, listing, summarising and loading."""

import base64
import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlalchemy.orm import Session

from coxian_app.importing.assemble import Imported, check
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.problems import problem_rows
from coxian_app.importing.summary import Variable, median_follow_up, variables
from coxian_app.service.access import (
    ANALYST,
    CLINICIAN,
    Account,
    create_cohort,
    record,
    require_cohort,
    require_role,
)
from coxian_app.spreadsheet import to_csv
from coxian_app.store import cache, cohorts, fits
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow, Document, ExtractRow
from coxian_core.cohort import Cohort
from coxian_core.errors import InputError
from coxian_core.simulate import haemodialysis
from coxian_core.transplant.simulate import liver_waiting_list


@dataclass(frozen=True, eq=False)
class Current:
    """A cohort's newest extract. Other requests share `data`: do not change its arrays."""

    id: str
    name: str
    simulated: bool
    extract_id: str
    data: Cohort
    mapping: Mapping


@dataclass(frozen=True)
class Extract:
    number: int
    patients: int
    events: int
    results: int
    created_by: str
    created_at: datetime


@dataclass(frozen=True)
class Listed:
    id: str
    name: str
    simulated: bool
    extracts: list[Extract]  # newest first
    fits: int
    published: bool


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


def current(account: Account, cohort_id: str) -> Current:
    with transaction() as db:
        return current_of(db, require_cohort(db, account, cohort_id, ANALYST, CLINICIAN))


def summary(account: Account, cohort_id: str) -> Summary:
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        extract = _extract(db, cohort)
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
        mapping = _extract(db, cohort).mapping
        record(db, account, "exported mapping", cohort)
        return mapping


def problems_csv(account: Account, cohort_id: str) -> bytes:
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        problems = _extract(db, cohort).problems
        if problems is None:
            raise InputError(
                "The problem rows were deleted when a patient was erased. Upload a new extract to "
                "have it checked again."
            )
        record(db, account, "exported problem rows", cohort)
    return unpack_problems(problems)


def demo_csv(account: Account) -> bytes:
    """The simulated demo cohort as a file, which also serves as a template."""
    require_role(account, ANALYST)
    return to_csv(haemodialysis())


def waiting_list_csv(account: Account) -> bytes:
    """As `demo_csv`, for the simulated liver waiting list."""
    require_role(account, ANALYST)
    return to_csv(liver_waiting_list())


def import_files(
    account: Account,
    name: str,
    results: Path,
    mapping: Mapping,
    patients: Path | None = None,
    *,
    simulated: bool = False,
) -> str:
    """A new cohort from files on this machine. Returns its id."""
    require_role(account, ANALYST)
    imported = check(results, mapping, patients)
    with transaction() as db:
        cohort = create_cohort(db, account, name, simulated=simulated)
        add_imported(db, cohort.id, imported, by=account.name)
        record(db, account, "imported extract", cohort)
        return cohort.id


def current_of(db: Session, cohort: CohortRow) -> Current:
    """For a service that has already checked access."""
    extract = _extract(db, cohort)
    data = cache.extract_data(db, cohort, extract.id)
    mapping = Mapping.from_dict(extract.mapping)
    return Current(cohort.id, cohort.name, cohort.simulated, extract.id, data, mapping)


def add_imported(
    db: Session, cohort_id: str, imported: Imported, *, by: str, upload_ids: Sequence[str] = ()
) -> ExtractRow:
    """Make a checked import the cohort's current extract."""
    report = imported.to_dict() | {"uploads": list(upload_ids)}  # the results file first
    for finding in report["findings"]:
        finding["example"] = ""  # it may name a patient, and the report outlives an erasure
    return cohorts.add_extract(
        db,
        cohort_id,
        imported.cohort,
        by=by,
        mapping=report.pop("mapping"),
        report=report,
        problems=pack_problems(imported),
        upload_ids=upload_ids,
    )


def pack_problems(imported: Imported) -> Document:
    text = to_csv(problem_rows(imported.findings), for_excel=True)
    return {"csv": base64.b64encode(gzip.compress(text, compresslevel=3)).decode()}


def unpack_problems(problems: Document) -> bytes:
    return gzip.decompress(base64.b64decode(problems["csv"]))


def _extract(db: Session, cohort: CohortRow) -> ExtractRow:
    extract = cohorts.current_extract(db, cohort.id)
    if extract is None:
        raise InputError("This cohort has no data yet. Upload an extract.")
    return extract


def _listed(db: Session, cohort: CohortRow) -> Listed:
    extracts = [
        Extract(row.number, row.patients, row.events, row.results, row.created_by, row.created_at)
        for row in cohorts.extracts(db, cohort.id)
    ]
    fitted, published = fits.of_cohort(db, cohort.id), fits.published(db, cohort.id)
    return Listed(cohort.id, cohort.name, cohort.simulated, extracts, len(fitted), bool(published))
