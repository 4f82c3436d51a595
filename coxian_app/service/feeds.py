"""Updates with nobody watching. What would need a decision waits in the dashboard instead."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import IO, Literal, NamedTuple

import numpy as np

from coxian_app.importing import names
from coxian_app.importing.assemble import Imported, check
from coxian_app.importing.mapping import Mapping
from coxian_app.jobs.kinds import Job
from coxian_app.service import cohort_names, imports, updates
from coxian_app.service.access import (
    ANALYST,
    Account,
    create_cohort,
    record,
    require_cohort,
    require_role,
    require_upload,
)
from coxian_app.service.cohorts import add_imported
from coxian_app.service.fits import extract_of
from coxian_app.service.import_steps import files_of, note, opening, run, sources_of
from coxian_app.service.people import OPERATOR
from coxian_app.store import cache, cohorts, erased, fits, retention, uploads
from coxian_app.store.columns import now
from coxian_app.store.database import DiskFull, transaction
from coxian_app.store.tables import UploadRow
from coxian_app.updating.changes import Changes
from coxian_app.updating.ids import places
from coxian_app.updating.mappings import with_statuses_fixed
from coxian_app.updating.messages import NewResult, as_file
from coxian_app.updating.wording import anonymous, without_cells
from coxian_core.data.spec import ModelSpec, no_progress
from coxian_core.errors import InputError

SCHEDULER = replace(OPERATOR, roles=frozenset([ANALYST]), on_server=True)
MOST_WAITING = 50  # files a cohort, so that a broken sender cannot fill the disk


class Sent(NamedTuple):
    stream: IO[bytes]
    name: str
    size: int


@dataclass(frozen=True)
class Receipt:
    """Its sentences count patients and do not name them, since schedulers keep logs."""

    state: Literal["saved", "unchanged", "stopped"]
    stops: list[str]
    warnings: list[str] = field(default_factory=list)
    extract: int | None = None  # the number of the current one
    changes: Changes | None = None
    waits: bool = False
    imported: Imported | None = None  # None: the files could not be read


def cohort_named(account: Account, name: str) -> tuple[str, Mapping] | None:
    """For the command line: the cohort with this name or id, and the mapping of its next file."""
    require_role(account, ANALYST)
    with transaction() as db:
        if not (cohort_id := cohort_names.find(db, name)):
            return None
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        return cohort_id, updates.next_mapping(db, cohort)


def send(
    account: Account,
    cohort_id: str,
    files: Sequence[Sent],
    append: bool = False,
    mapping: Mapping | None = None,
) -> Receipt:
    """Update a cohort from a results file and perhaps a patients file."""
    with transaction() as db:
        saved = updates.next_mapping(db, require_cohort(db, account, cohort_id, ANALYST))
    mapping = mapping or saved
    held = _receive(account, cohort_id, files)
    try:
        receipt = _update(account, cohort_id, held, mapping, append)
        if receipt.state == "stopped":
            receipt = _leave_waiting(account, cohort_id, held, mapping, append, receipt)
    finally:
        _remove_unused(held)
    retention.remove_expired()
    return receipt


def send_results(account: Account, cohort_id: str, results: Sequence[NewResult]) -> Receipt:
    """Add results for patients whom the cohort has."""
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        data = cache.extract_data(db, cohort, extract_of(db, cohort).id)
        content = as_file(results, updates.next_mapping(db, cohort), data)
        ids = np.array([each.patient for each in results], object)
        unknown = places(ids, data.ids) < 0
        if recognise := erased.recogniser(db, cohort.id):
            unknown &= ~recognise(ids)  # the sender may never hear of an erasure
    if unknown.any():
        where = ", ".join(f"results[{at}]" for at in np.flatnonzero(unknown)[:100])
        raise InputError(
            f"{where}: The cohort has no patient with this id. New patients come in an extract. "
            "Nothing was saved."
        )
    file = Sent(io.BytesIO(content), "results.parquet", len(content))
    receipt = send(account, cohort_id, [file], append=True)
    findings = receipt.imported.findings if receipt.imported else ()
    usual = {anonymous(each) for each in findings if each.kind == "no_test"}  # in a short message
    return replace(receipt, warnings=[each for each in receipt.warnings if each not in usual])


def require_sender(account: Account, cohort_id: str) -> None:
    """For a route, before it reads a large body."""
    with transaction() as db:
        require_cohort(db, account, cohort_id, ANALYST)


def found(
    account: Account, name: str, files: Sequence[Sent], mapping: Mapping, simulated: bool = False
) -> Receipt:
    """Create a cohort. If it stops there is no cohort for the files to wait in."""
    require_role(account, ANALYST)
    held = _receive(account, None, files)
    try:
        with sources_of(held) as sources:
            imported = with_statuses_fixed(check(sources[0], mapping, *sources[1:]))
        if imported.stopped:
            return _receipt(imported)
        with transaction() as db:
            cohort = create_cohort(db, account, cohort_names.checked(db, name), simulated=simulated)
            ids = [require_upload(db, account, file.id).id for file in held]
            extract = add_imported(db, cohort.id, imported, by=account.name, upload_ids=ids)
            record(db, account, "imported extract", cohort, detail=f"number {extract.number}")
        return replace(_receipt(imported), state="saved", extract=extract.number)
    finally:
        _remove_unused(held)


def _receive(account: Account, cohort_id: str | None, files: Sequence[Sent]) -> list[UploadRow]:
    ids = [imports.receive(account, *file, cohort_id=cohort_id) for file in files]
    with transaction() as db:
        return [require_upload(db, account, each) for each in ids]


def _update(
    account: Account, cohort_id: str, held: list[UploadRow], mapping: Mapping, append: bool
) -> Receipt:
    try:
        with sources_of(held) as sources:
            imported = updates.checked(account, cohort_id, sources, mapping, append)
        if imported.stopped:
            return _receipt(imported)
        planned = updates.plan(account, cohort_id, updates.Arrival.of(imported, append))
    except DiskFull:
        raise
    except InputError as error:
        return Receipt("stopped", [without_cells(str(error))])
    with transaction() as db:
        cohorts.lock(db, cohort_id)
        ids = [require_upload(db, account, file.id).id for file in held]  # unless an erasure came
        return _receipt(imported, updates.commit(db, account, planned, (), ids))


def _receipt(imported: Imported, outcome: updates.Outcome | None = None) -> Receipt:
    said = [(each.level, anonymous(each)) for each in imported.findings]
    for each in outcome.changes.concerns if outcome else ():
        said.append(("stop" if each.stop else "warning", anonymous(each)))
    stops, warnings = ([text for at, text in said if at == level] for level in ("stop", "warning"))
    if outcome is None:
        return Receipt("stopped", stops, warnings, imported=imported)
    return Receipt(
        outcome.state, stops, warnings, outcome.extract, outcome.changes, False, imported
    )


def _leave_waiting(
    account: Account,
    cohort_id: str,
    held: list[UploadRow],
    mapping: Mapping,
    append: bool,
    receipt: Receipt,
) -> Receipt:
    """As an import that an analyst has begun, so that they settle it in the usual way."""
    digest = hashlib.sha256(bytes([append]))
    for chunk in (chunk for file in held for chunk in uploads.chunks(file.id)):
        digest.update(chunk)
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        record(db, account, "had an update stopped", cohort)
        waiting = [upload.details or {} for upload in uploads.waiting(db, cohort_id)]
        # A sender who retries must not crowd out other files.
        if any(each.get("digest") == digest.hexdigest() for each in waiting):
            return replace(receipt, waits=True)
        if len(waiting) >= MOST_WAITING:
            full = f"{MOST_WAITING} files are waiting already, so this one is not kept."
            return replace(receipt, stops=[*receipt.stops, full])
        upload = require_upload(db, account, held[0].id)
        patients = held[1].id if held[1:] else None
        upload.details = opening(cohort.name, patients, mapping) | {"append": append}
    store = run(Job(account, cohort_id, {"upload_id": upload.id, "step": "read"}), no_progress)
    with transaction() as db:
        store(db)
        upload, stops = require_upload(db, account, upload.id), receipt.stops
        lost = [] if append else (upload.details or {}).get("lost", [])
        if (fit := fits.published_fit(db, cohort.id)) and (
            needed := [name for name in ModelSpec(**fit.spec).columns if name in lost]
        ):
            stops = [f"The published model '{fit.name}' needs {names.listed(needed)}.", *stops]
        note(upload, reasons=stops, sent_by=account.name, digest=digest.hexdigest())
        for file in files_of(db, account, upload):
            file.waits_until = now() + uploads.WAITS_FOR
    return replace(receipt, stops=stops, waits=True)


def _remove_unused(held: list[UploadRow]) -> None:
    """Those that neither wait nor joined an extract, or that were emptied."""
    with transaction() as db:
        for file in held:
            row = db.get(UploadRow, file.id)
            if row and not (row.size and (row.extract_id or row.waits_until)):
                uploads.remove(db, file.id)
