"""An import in the browser: upload, confirm the columns, settle the findings, save.

Its state is kept on the results file's upload, so it survives a reload. Each step that reads the
files runs at once if they are small, and otherwise as a job.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import IO

from coxian_app.importing import limits, names, proposal
from coxian_app.importing.profile import Profile
from coxian_app.importing.proposal import Form
from coxian_app.jobs import queue
from coxian_app.jobs.kinds import Job
from coxian_app.service import cohort_names, cohorts, jobs, updates
from coxian_app.service.access import (
    ANALYST,
    Account,
    record,
    require_cohort,
    require_role,
    require_upload,
)
from coxian_app.service.cohort_names import LONGEST_NAME
from coxian_app.service.import_steps import (
    files_of,
    mapping_of,
    note,
    opening,
    profiles_of,
    run,
    saved_mapping,
    unsaved,
)
from coxian_app.store import uploads
from coxian_app.store.cohorts import granted_to
from coxian_app.store.database import transaction
from coxian_app.store.tables import Document, JobRow
from coxian_app.updating.changes import Changes
from coxian_core.data.spec import no_progress
from coxian_core.errors import InputError

SMALL_BYTES = 2_000_000
_BUSY = "These files are still being read. Wait for that to finish."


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
    append: bool  # the files add to the cohort, and do not replace its extract
    update: Changes | None  # what saving would change in an existing cohort
    reasons: list[str]  # for which these files stopped, if they were sent unattended
    rules: dict[str, str]  # chosen during this import
    checked_rules: dict[str, str]  # those that the report was made with


def receive(
    account: Account, stream: IO[bytes], name: str, size: int, cohort_id: str | None = None
) -> str:
    """Stores a file of the declared size. Returns the upload's id."""
    require_role(account, ANALYST)
    if cohort_id:
        with transaction() as db:
            require_cohort(db, account, cohort_id, ANALYST)
    name = names.plain(name)[-LONGEST_NAME:] or "The file"
    limits.check_size(name, size)
    upload = uploads.receive(stream, name, account_id=account.id, cohort_id=cohort_id)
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
        saved = updates.next_mapping(db, cohort) if cohort else None
        name = cohort.name if cohort else cohort_names.unused(db, PurePath(files[0].name).stem)
        files[0].details = opening(name, patients_id, saved)
    _advance(account, upload_id, "read")


def unfinished(account: Account) -> dict[str, str]:
    """The name of each file whose import this analyst began and has not saved, by upload."""
    require_role(account, ANALYST)
    with transaction() as db:
        reached = {None, *(cohort.id for cohort in granted_to(db, account.id))}
        begun = uploads.under_way(db, account_id=account.id, waits_until=None)
        return {each.id: each.name for each in begun if each.cohort_id in reached}


def draft(account: Account, upload_id: str) -> Draft:
    with transaction() as db:
        upload = require_upload(db, account, upload_id)
        state = upload.details or {}
        # A file that waits outlives its jobs, and a backup holds none.
        row = db.get(JobRow, state["job"]) if state.get("job") else None
    job = jobs.status(account, row.id) if row else None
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
        profiles=profiles_of(state),
        form=state.get("form", {}),
        lost=state.get("lost", []),
        report=state.get("report"),
        error=state.get("error") or (job.error if job else None),
        job=job if job and job.active else None,
        append=state.get("append", False),
        update=Changes.from_dict(state["update"]) if state.get("update") else None,
        reasons=state.get("reasons", []),
        rules=state.get("rules", {}),
        checked_rules=state.get("checked_rules", {}),
    )


def choose_sheets(
    account: Account, upload_id: str, sheet: str | None, patients_sheet: str | None
) -> None:
    _advance(account, upload_id, "read", sheets=[sheet, patients_sheet])


def keep_name(account: Account, upload_id: str, name: str, simulated: bool) -> None:
    """What has been typed so far, before the form is drawn afresh."""
    with transaction() as db:
        upload = unsaved(db, account, upload_id)
        if not upload.cohort_id:
            note(upload, name=names.plain(name)[:LONGEST_NAME], simulated=bool(simulated))


def remove_patients_file(account: Account, upload_id: str) -> None:
    if draft(account, upload_id).job:
        raise InputError(_BUSY)
    with transaction() as db:
        upload = unsaved(db, account, upload_id)
        state = upload.details or {}
        if state.get("patients"):
            uploads.remove(db, state["patients"])
        note(upload, patients=None, sheets=[(state.get("sheets") or [None])[0], None])
    _advance(account, upload_id, "read")


def confirm(account: Account, upload_id: str, form: Form, name: str, simulated: bool) -> None:
    """Checks the files with these meanings. An incomplete form is refused and nothing changes."""
    with transaction() as db:
        upload = unsaved(db, account, upload_id)
        state = upload.details or {}
        name = state["name"] if upload.cohort_id else cohort_names.checked(db, name)
    form = form | {key: state["form"].get(key) for key in ("sheet", "patients_sheet")}
    mapping = proposal.to_mapping(form, profiles_of(state), saved_mapping(state))
    if not (state.get("append") or mapping.event_time or (mapping.follow_up and mapping.status)):
        raise InputError("Choose the end of follow-up and the status, or the date of the event.")
    _advance(account, upload_id, "check", form=form, name=name, simulated=bool(simulated))


def choose_rules(account: Account, upload_id: str, rules: dict[str, str]) -> None:
    """Takes the place of a check that an earlier choice started."""
    with transaction() as db:
        upload = unsaved(db, account, upload_id)
        state = upload.details or {}
        chosen = state.get("rules", {}) | rules
        mapping_of(state | {"rules": chosen})  # refuses what is no choice
        job = db.get(JobRow, state["job"]) if state.get("job") else None
        if job and job.params["step"] == "check":
            queue.cancel(db, JobRow.id == job.id)
            note(upload, job=None)
    _advance(account, upload_id, "check", rules=chosen)


def revisit_columns(account: Account, upload_id: str) -> None:
    with transaction() as db:
        note(unsaved(db, account, upload_id), stage="columns", error=None)


def choose_way(account: Account, upload_id: str, append: bool) -> None:
    """Whether the files add to their cohort or replace its extract."""
    if _state(account, upload_id).get("stage") == "findings":
        _advance(account, upload_id, "check", append=bool(append))
    else:
        with transaction() as db:
            note(unsaved(db, account, upload_id), append=bool(append))


def save(account: Account, upload_id: str, accepted: Sequence[str] = ()) -> None:
    """`accepted` are the stops that the analyst was shown, and overrules. Any other still stops."""
    if _state(account, upload_id).get("stage") != "findings":
        raise InputError("Confirm the columns first.")
    _advance(account, upload_id, "save", accepted=[str(each) for each in accepted])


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
        raise InputError(_BUSY)
    with transaction() as db:
        upload = unsaved(db, account, upload_id)
        note(upload, **changes, error=None, job=None)
        job = Job(account, upload.cohort_id, {"upload_id": upload.id, "step": step})
        if sum(file.size or 0 for file in files_of(db, account, upload)) > SMALL_BYTES:
            note(upload, job=queue.add(db, "import", account.id, job.cohort_id, job.params).id)
            return
    store = run(job, no_progress)
    with transaction() as db:
        store(db)


def _state(account: Account, upload_id: str) -> Document:
    with transaction() as db:
        return unsaved(db, account, upload_id).details or {}
