"""The steps of an import that read its files, and the state that passes from one to the next."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from sqlalchemy import update
from sqlalchemy.orm import Session

from coxian_app.importing import proposal
from coxian_app.importing.assemble import Imported, check
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.profile import Profile, describe
from coxian_app.importing.suggestions import suggest
from coxian_app.importing.table import Source
from coxian_app.jobs.kinds import Job, Save, job_kind
from coxian_app.service import cohorts
from coxian_app.service.access import (
    ANALYST,
    Account,
    create_cohort,
    record,
    require_cohort,
    require_upload,
)
from coxian_app.store import uploads
from coxian_app.store.database import transaction
from coxian_app.store.tables import Document, UploadRow
from coxian_core.data.spec import Progress
from coxian_core.errors import InputError


@job_kind("import")
def run(job: Job, progress: Progress) -> Save:
    account, upload_id, step = job.account, job.params["upload_id"], job.params["step"]
    with transaction() as db:
        upload = unsaved(db, account, upload_id)
        files = files_of(db, account, upload)
    state, imported, changes = upload.details or {}, None, {}
    progress(0.1, "Fetching the files")
    try:
        with _sources(files) as sources:
            progress(0.3, "Reading the columns" if step == "read" else "Checking every row")
            if step == "read":
                changes = _read(sources, state)
            else:
                imported = check(sources[0], mapping_of(state), *sources[1:])
    except InputError as error:
        changes = {"error": str(error), "stage": "columns" if "form" in state else "unread"}
    progress(0.9, "Saving")
    if imported and (step == "check" or imported.stopped):
        problems = cohorts.pack_problems(imported)
        changes = {"stage": "findings", "report": imported.to_dict(), "problems": problems}

    def store(db: Session) -> Document:
        # The write makes a second click on Save wait here, and then find the import closed.
        db.execute(update(UploadRow).filter_by(id=upload_id).values(name=UploadRow.name))
        upload = unsaved(db, account, upload_id)
        if imported and not changes:
            _store_cohort(db, account, upload, imported)
        else:
            note(upload, **changes, job=None)
        return {}

    return store


def _read(sources: list[Source], state: Document) -> Document:
    saved = saved_mapping(state)
    sheet, patients_sheet = state.get("sheets") or (None, None)
    profiles = [describe(sources[0], sheet)]
    if len(sources) > 1 or patients_sheet:
        profiles.append(describe(sources[-1], patients_sheet))
    elif "sheets" not in state and not suggest(profiles[0])["follow_up"]:
        profiles += _sheet_of_patients(sources[0], profiles[0])
    form, lost = proposal.propose(profiles, saved)
    labels = [value.text for c in profiles[0].columns if c.distinct == 1 for value in c.values]
    return {
        "stage": "columns",
        "profiles": [profile.to_dict() for profile in profiles],
        "form": form,
        "lost": lost,
        "simulated": "simulated" in labels,
    }


def _sheet_of_patients(workbook: Source, results: Profile) -> list[Profile]:
    for sheet in [sheet for sheet in results.sheets if sheet != results.sheet][:5]:
        try:
            profile = describe(workbook, sheet)
        except InputError:
            continue  # notes, or a chart
        if suggest(results, profile)["follow_up"]:
            return [profile]
    return []


def _store_cohort(db: Session, account: Account, upload: UploadRow, imported: Imported) -> None:
    state = upload.details or {}
    if upload.cohort_id:
        cohort = require_cohort(db, account, upload.cohort_id, ANALYST)
    else:
        cohort = create_cohort(db, account, state["name"], simulated=state["simulated"])
    ids = [file.id for file in files_of(db, account, upload)]
    extract = cohorts.add_imported(db, cohort.id, imported, by=account.name, upload_ids=ids)
    record(db, account, "imported extract", cohort, detail=f"number {extract.number}")


@contextmanager
def _sources(files: list[UploadRow]) -> Iterator[list[Source]]:
    with ExitStack() as stack:
        yield [Source(stack.enter_context(uploads.as_file(file)), file.name) for file in files]


def files_of(db: Session, account: Account, upload: UploadRow) -> list[UploadRow]:
    patients = (upload.details or {}).get("patients")
    return [upload, require_upload(db, account, patients)] if patients else [upload]


def unsaved(db: Session, account: Account, upload_id: str) -> UploadRow:
    upload = require_upload(db, account, upload_id)
    if upload.details is None:
        raise InputError("This import is no longer open. Look for its cohort, or upload again.")
    return upload


def note(upload: UploadRow, **changes: object) -> None:
    upload.details = (upload.details or {}) | changes


def profiles_of(state: Document) -> list[Profile]:
    return [Profile.from_dict(profile) for profile in state.get("profiles", ())]


def saved_mapping(state: Document) -> Mapping | None:
    return Mapping.from_dict(state["saved"]) if state.get("saved") else None


def mapping_of(state: Document) -> Mapping:
    mapping = proposal.to_mapping(state["form"], profiles_of(state), saved_mapping(state))
    return replace(mapping, rules=mapping.rules | state.get("rules", {}))
