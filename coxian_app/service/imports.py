"""An import in the browser: upload, confirm the columns, settle the findings, save.

Its state is kept on the results file's upload, so it survives a reload. Each step that reads the
files runs at once if they are small, and otherwise as a job.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import IO

from sqlalchemy import update
from sqlalchemy.orm import Session

from coxian_app.importing import limits, names, proposal
from coxian_app.importing.assemble import Imported, check
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.profile import Profile, describe
from coxian_app.importing.proposal import Form
from coxian_app.importing.suggestions import suggest
from coxian_app.importing.table import Source
from coxian_app.jobs import queue
from coxian_app.jobs.kinds import Job, Save, job_kind
from coxian_app.service import cohorts, jobs
from coxian_app.service.access import (
    ANALYST,
    Account,
    create_cohort,
    record,
    require_cohort,
    require_role,
    require_upload,
)
from coxian_app.store import uploads
from coxian_app.store.database import transaction
from coxian_app.store.tables import Document, JobRow, UploadRow
from coxian_core.errors import InputError
from coxian_core.spec import Progress, no_progress

SMALL_BYTES = 2_000_000
LONGEST_NAME = 100


@dataclass(frozen=True)
class Draft:
    id: str  # the results file's upload
    stage: str  # unread, columns, findings or saved
    cohort_id: str | None  # None until a new cohort is saved
    name: str
    simulated: bool
    two_files: bool
    profiles: list[Profile]
    form: Form
    lost: list[str]  # names in the saved mapping that these files lack
    report: Document | None  # `Imported.to_dict`
    error: str | None
    job: jobs.JobStatus | None  # while it is active


def receive(account: Account, stream: IO[bytes], name: str, size: int) -> str:
    """Stores a file of the declared size. Returns the upload's id."""
    require_role(account, ANALYST)
    name = names.plain(name)[-LONGEST_NAME:] or "The file"
    limits.check_size(name, size)
    upload = uploads.receive(stream, name, account_id=account.id)
    with transaction() as db:
        if upload.size == size:
            record(db, account, "uploaded file", detail=f"{size:,} bytes")
            return upload.id
        uploads.remove(db, upload.id)
    raise InputError(f"{name} was cut off on the way. Upload it again.")


def begin(
    account: Account, upload_id: str, patients_id: str | None = None, cohort_id: str | None = None
) -> None:
    """Starts an import of uploaded files, into a new cohort or as the next extract of one."""
    with transaction() as db:
        files = [require_upload(db, account, each) for each in (upload_id, patients_id) if each]
        cohort = require_cohort(db, account, cohort_id, ANALYST) if cohort_id else None
        if any(file.extract_id or file.details for file in files):
            raise InputError("This file is already part of an import. Upload it again.")
        for file in files:
            file.cohort_id = cohort_id
        files[0].details = {
            "stage": "unread",
            "patients": patients_id,
            "name": cohort.name if cohort else PurePath(files[0].name).stem,
            "saved": cohort.mapping if cohort else None,
        }
    _advance(account, upload_id, "read")


def draft(account: Account, upload_id: str) -> Draft:
    with transaction() as db:
        upload = require_upload(db, account, upload_id)
    state = upload.details or {}
    job = jobs.status(account, state["job"]) if state.get("job") else None
    if job and not job.active:  # it may have ended since the state was read
        with transaction() as db:
            upload = require_upload(db, account, upload_id)
        state = upload.details or {}
    return Draft(
        id=upload.id,
        stage="saved" if upload.extract_id else state.get("stage", "unread"),
        cohort_id=upload.cohort_id,
        name=state.get("name", ""),
        simulated=state.get("simulated", False),
        two_files=bool(state.get("patients")),
        profiles=_profiles(state),
        form=state.get("form", {}),
        lost=state.get("lost", []),
        report=state.get("report"),
        error=state.get("error") or (job.error if job else None),
        job=job if job and job.active else None,
    )


def choose_sheets(
    account: Account, upload_id: str, sheet: str | None, patients_sheet: str | None
) -> None:
    _advance(account, upload_id, "read", sheets=[sheet, patients_sheet])


def confirm(account: Account, upload_id: str, form: Form, name: str, simulated: bool) -> None:
    """Checks the files with these meanings. An incomplete form is refused and nothing changes."""
    state = _state(account, upload_id)
    if not (name := names.plain(name)[:LONGEST_NAME]):
        raise InputError("Give the cohort a name.")
    form = form | {key: state["form"].get(key) for key in ("sheet", "patients_sheet")}
    mapping = proposal.to_mapping(form, _profiles(state), _saved(state))
    if not (mapping.follow_up and (mapping.status or mapping.event_time)):
        raise InputError("Choose the end of follow-up, and the status or the date of the event.")
    if mapping.status and not (mapping.event_values or mapping.event_time):
        raise InputError(f"Mark the value of '{mapping.status}' that means the event.")
    _advance(account, upload_id, "check", form=form, name=name, simulated=bool(simulated))


def choose_rules(account: Account, upload_id: str, rules: dict[str, str]) -> None:
    state = _state(account, upload_id)
    chosen = _mapping(state | {"rules": state.get("rules", {}) | rules}).rules
    _advance(account, upload_id, "check", rules=chosen)


def revisit_columns(account: Account, upload_id: str) -> None:
    with transaction() as db:
        _update(_unsaved(db, account, upload_id), stage="columns", error=None)


def save(account: Account, upload_id: str) -> None:
    if _state(account, upload_id).get("stage") != "findings":
        raise InputError("Confirm the columns first.")
    _advance(account, upload_id, "save")


def discard(account: Account, upload_id: str) -> None:
    """Deletes the files of an import that has not been saved."""
    with transaction() as db:
        upload = require_upload(db, account, upload_id)
        if upload.extract_id is None:
            state = upload.details or {}
            if state.get("job"):
                queue.cancel(db, JobRow.id == state["job"])
            for each in filter(None, (upload.id, state.get("patients"))):
                uploads.remove(db, each)
            record(db, account, "discarded upload")


def problems_csv(account: Account, upload_id: str) -> bytes:
    problems = _state(account, upload_id).get("problems")
    if not problems:
        raise InputError("These files have not been checked yet. Confirm the columns first.")
    with transaction() as db:
        record(db, account, "exported problem rows", detail="of an import under way")
    return cohorts.unpack_problems(problems)


def _advance(account: Account, upload_id: str, step: str, **changes: object) -> None:
    if draft(account, upload_id).job:
        raise InputError("These files are still being read. Wait for that to finish.")
    with transaction() as db:
        upload = _unsaved(db, account, upload_id)
        _update(upload, **changes, error=None, job=None)
        job = Job(account, upload.cohort_id, {"upload_id": upload.id, "step": step})
        if sum(file.size or 0 for file in _files(db, account, upload)) > SMALL_BYTES:
            _update(upload, job=queue.add(db, "import", account.id, job.cohort_id, job.params).id)
            return
    store = _run(job, no_progress)
    with transaction() as db:
        store(db)


@job_kind("import")
def _run(job: Job, progress: Progress) -> Save:
    account, upload_id, step = job.account, job.params["upload_id"], job.params["step"]
    with transaction() as db:
        upload = _unsaved(db, account, upload_id)
        files = _files(db, account, upload)
    state, imported, changes = upload.details or {}, None, {}
    progress(0.1, "Fetching the files")
    try:
        with _sources(files) as sources:
            progress(0.3, "Reading the columns" if step == "read" else "Checking every row")
            if step == "read":
                changes = _read(sources, state)
            else:
                imported = check(sources[0], _mapping(state), *sources[1:])
    except InputError as error:
        changes = {"error": str(error), "stage": "columns" if "form" in state else "unread"}
    progress(0.9, "Saving")
    if imported and (step == "check" or imported.stopped):
        problems = cohorts.pack_problems(imported)
        changes = {"stage": "findings", "report": imported.to_dict(), "problems": problems}

    def store(db: Session) -> Document:
        # The write makes a second click on Save wait here, and then find the import closed.
        db.execute(update(UploadRow).filter_by(id=upload_id).values(name=UploadRow.name))
        upload = _unsaved(db, account, upload_id)
        if imported and not changes:
            _store_cohort(db, account, upload, imported)
        else:
            _update(upload, **changes, job=None)
        return {}

    return store


def _read(sources: list[Source], state: Document) -> Document:
    saved = _saved(state)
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
    ids = [file.id for file in _files(db, account, upload)]
    extract = cohorts.add_imported(db, cohort.id, imported, by=account.name, upload_ids=ids)
    record(db, account, "imported extract", cohort, detail=f"number {extract.number}")


@contextmanager
def _sources(files: list[UploadRow]) -> Iterator[list[Source]]:
    with ExitStack() as stack:
        yield [Source(stack.enter_context(uploads.as_file(file)), file.name) for file in files]


def _files(db: Session, account: Account, upload: UploadRow) -> list[UploadRow]:
    patients = (upload.details or {}).get("patients")
    return [upload, require_upload(db, account, patients)] if patients else [upload]


def _unsaved(db: Session, account: Account, upload_id: str) -> UploadRow:
    upload = require_upload(db, account, upload_id)
    if upload.details is None:
        raise InputError("This import is no longer open. Look for its cohort, or upload again.")
    return upload


def _state(account: Account, upload_id: str) -> Document:
    with transaction() as db:
        return _unsaved(db, account, upload_id).details or {}


def _update(upload: UploadRow, **changes: object) -> None:
    upload.details = (upload.details or {}) | changes


def _profiles(state: Document) -> list[Profile]:
    return [Profile.from_dict(profile) for profile in state.get("profiles", ())]


def _saved(state: Document) -> Mapping | None:
    return Mapping.from_dict(state["saved"]) if state.get("saved") else None


def _mapping(state: Document) -> Mapping:
    mapping = proposal.to_mapping(state["form"], _profiles(state), _saved(state))
    return replace(mapping, rules=mapping.rules | state.get("rules", {}))
