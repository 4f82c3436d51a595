"""The steps of an import that read its files, and the state that passes from one to the next."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sqlalchemy import update
from sqlalchemy.orm import Session

from coxian_app.importing import proposal
from coxian_app.importing.assemble import Imported, check
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.problems import problem_rows
from coxian_app.importing.profile import Profile, describe
from coxian_app.importing.suggestions import suggest
from coxian_app.importing.table import Source
from coxian_app.jobs.kinds import Job, Save, job_kind
from coxian_app.service import cohort_names, cohorts, updates
from coxian_app.service.access import (
    Account,
    create_cohort,
    record,
    require_upload,
)
from coxian_app.store import uploads
from coxian_app.store.cohorts import lock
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
    cohort_id, append, planned = upload.cohort_id, state.get("append", False), None
    progress(0.1, "Fetching the files")
    try:
        with sources_of(files) as sources:
            progress(0.3, "Reading the columns" if step == "read" else "Checking every row")
            if step == "read":
                changes = _read(sources, state)
            elif cohort_id:
                imported = updates.checked(account, cohort_id, sources, mapping_of(state), append)
            else:
                imported = check(sources[0], mapping_of(state), *sources[1:])
        if cohort_id and imported and not imported.stopped:
            progress(0.6, "Comparing with the current extract")
            planned = updates.plan(account, cohort_id, updates.Arrival.of(imported, append))
    except InputError as error:
        changes = {"error": str(error), "stage": "columns" if "form" in state else "unread"}
        imported = None
    progress(0.9, "Saving")
    if imported and (step == "check" or imported.stopped):
        problems = cohorts.pack_problems(problem_rows(imported.findings))
        changes = {"stage": "findings", "report": imported.to_dict(), "problems": problems}
        changes["checked_rules"] = state.get("rules", {})
        changes["update"] = planned and planned.changes.to_dict()

    def store(db: Session) -> Document:
        if cohort_id:
            lock(db, cohort_id)  # before the upload's row, in the order that erasure takes them
        # The write makes a second click on Save wait here, and then find the import closed.
        db.execute(update(UploadRow).filter_by(id=upload_id).values(name=UploadRow.name))
        upload = unsaved(db, account, upload_id)
        if (upload.details or {}).get("rules") != state.get("rules"):
            return {}  # a later choice has its own check under way
        if planned and not changes:
            _store_update(db, account, upload, planned)
        elif imported and not changes:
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
        profiles.append(describe(sources[-1], patients_sheet, of_results=False))
    elif "sheets" not in state and not suggest(profiles[0])["follow_up"]:
        profiles += _sheet_of_patients(sources[0], profiles[0])
    form, lost = proposal.propose(profiles, saved)
    labels = [value.text for c in profiles[0].columns if c.distinct == 1 for value in c.values]
    return {
        "stage": "columns",
        "profiles": [profile.to_dict() for profile in profiles],
        "form": form,
        "lost": lost,
        "simulated": state.get("simulated") or "simulated" in labels,
    }


def _sheet_of_patients(workbook: Source, results: Profile) -> list[Profile]:
    for sheet in [sheet for sheet in results.sheets if sheet != results.sheet][:5]:
        try:
            profile = describe(workbook, sheet, of_results=False)
        except InputError:
            continue  # notes, or a chart
        if suggest(results, profile)["follow_up"]:
            return [profile]
    return []


def _store_cohort(db: Session, account: Account, upload: UploadRow, imported: Imported) -> None:
    state = upload.details or {}
    cohort = create_cohort(
        db, account, cohort_names.unused(db, state["name"]), simulated=state["simulated"]
    )
    ids = [file.id for file in files_of(db, account, upload)]
    extract = cohorts.add_imported(db, cohort.id, imported, by=account.name, upload_ids=ids)
    record(db, account, "imported extract", cohort, detail=f"number {extract.number}")


def _store_update(db: Session, account: Account, upload: UploadRow, planned: updates.Plan) -> None:
    ids = [file.id for file in files_of(db, account, upload)]
    outcome = updates.commit(db, account, planned, (upload.details or {}).get("accepted", ()), ids)
    if outcome.state == "stopped":
        error = "Nothing was saved. Look at what would change, as it stands now."
        note(upload, update=outcome.changes.to_dict(), error=error, job=None)


@contextmanager
def sources_of(files: list[UploadRow]) -> Iterator[list[Source]]:
    with ExitStack() as stack:
        yield [Source(stack.enter_context(uploads.as_file(file)), file.name) for file in files]


def opening(name: str, patients_id: str | None, saved: Mapping | None) -> Document:
    """The state of an import that has not been read yet."""
    mapping = saved.to_dict() if saved else None
    return {"stage": "unread", "patients": patients_id, "name": name, "saved": mapping}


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
    return mapping.with_rules(state.get("rules", {}))
