"""The schema. A change here needs a new file in migrations/versions; a test compares the two.

Rows stay readable after their transaction, except for deferred columns, which are large and
load only when touched inside it. To change a JSON column, assign a new value to it.
"""

from datetime import datetime
from typing import Annotated, Any, ClassVar

from sqlalchemy import BigInteger, Double, ForeignKey, LargeBinary, MetaData, Text, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from coxian_app.store.columns import Json, Moment, new_id, now

Document = dict[str, Any]
Id = Annotated[str, mapped_column(primary_key=True, default=new_id)]
Key = Annotated[str, mapped_column(primary_key=True)]
Stamp = Annotated[datetime, mapped_column(default=now)]


def _part_of(table: str, **options: Any) -> Any:
    """A reference to the row that this one is deleted with."""
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), index=True, **options)


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        int: BigInteger,
        float: Double,
        bytes: LargeBinary,
        datetime: Moment,
        Document: Json,
        list[str]: Json,
    }


class FactRow(Row):
    """Something true of the whole installation, such as its cookie key."""

    __tablename__ = "facts"
    name: Mapped[Key]
    value: Mapped[str]


class CohortRow(Row):
    __tablename__ = "cohorts"
    id: Mapped[Id]
    name: Mapped[str]
    simulated: Mapped[bool] = mapped_column(default=False)
    mapping: Mapped[Document | None]  # offered again for the next file
    revision: Mapped[int] = mapped_column(default=0)  # rises with each extract and erasure
    erasures: Mapped[int] = mapped_column(default=0)  # of single patients
    created_by: Mapped[str]
    created_at: Mapped[Stamp]


class ExtractRow(Row):
    """One version of a cohort's data. The highest number is current."""

    __tablename__ = "extracts"
    __table_args__ = (UniqueConstraint("cohort_id", "number"),)
    id: Mapped[Id]
    cohort_id: Mapped[str] = _part_of("cohorts")
    number: Mapped[int]
    patients: Mapped[int]
    events: Mapped[int]
    results: Mapped[int]
    time_unit: Mapped[str]
    mapping: Mapped[Document]
    report: Mapped[Document]  # counts only, so it outlives an erasure
    problems: Mapped[Document | None] = mapped_column(deferred=True)  # by row; erasure drops it
    patients_parquet: Mapped[bytes] = mapped_column(deferred=True)
    results_parquet: Mapped[bytes] = mapped_column(deferred=True)
    kept_until: Mapped[datetime | None]  # set when it is replaced; a fit keeps it for longer
    created_by: Mapped[str]
    created_at: Mapped[Stamp]


class ErasedRow(Row):
    """A patient whom later files must not bring back."""

    __tablename__ = "erased_patients"
    cohort_id: Mapped[str] = _part_of("cohorts", primary_key=True)
    digest: Mapped[Key]


class TombstoneRow(Row):
    """The id of a cohort, fit, file or job that an erasure deleted, and who may be told so."""

    __tablename__ = "tombstones"
    id: Mapped[Key]
    account_ids: Mapped[list[str]]


class UploadRow(Row):
    """A file as it arrived. One that joins no extract is deleted after a day, unless it waits."""

    __tablename__ = "uploads"
    id: Mapped[Id]
    account_id: Mapped[str | None] = _part_of("accounts")  # None: from the command line
    cohort_id: Mapped[str | None] = _part_of("cohorts")
    extract_id: Mapped[str | None] = _part_of("extracts")
    name: Mapped[str]
    size: Mapped[int | None]  # bytes; None until the last chunk is in
    details: Mapped[Document | None]  # the state of an import under way
    waits_until: Mapped[datetime | None]  # for an analyst, since an unattended update stopped
    created_at: Mapped[Stamp]


class ChunkRow(Row):
    __tablename__ = "upload_chunks"
    upload_id: Mapped[str] = _part_of("uploads", primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class FitRow(Row):
    """A model, which holds nothing about any one patient."""

    __tablename__ = "fits"
    id: Mapped[Id]
    cohort_id: Mapped[str] = _part_of("cohorts")
    extract_id: Mapped[str | None] = _part_of("extracts")  # None: typed in or uploaded
    name: Mapped[str]
    spec: Mapped[Document]
    model: Mapped[Document] = mapped_column(deferred=True)
    created_by: Mapped[str]
    created_at: Mapped[Stamp]


class AttachmentRow(Row):
    """Later work on a fit, such as its bootstrap. Nothing about any one patient."""

    __tablename__ = "attachments"
    fit_id: Mapped[str] = _part_of("fits", primary_key=True)
    kind: Mapped[Key]
    content: Mapped[Document]
    created_at: Mapped[Stamp]


class HeldOutRow(Row):
    """Each patient's forecasts in the validation attached under this kind. Erasure drops it."""

    __tablename__ = "held_out_forecasts"
    fit_id: Mapped[str] = _part_of("fits", primary_key=True)
    kind: Mapped[Key]
    extract_id: Mapped[str] = _part_of("extracts")  # of the patients who were forecast
    parquet: Mapped[bytes] = mapped_column(deferred=True)


class PublicationRow(Row):
    """The highest version that has not been rolled back is the one that clinicians see."""

    __tablename__ = "publications"
    cohort_id: Mapped[str] = _part_of("cohorts", primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    fit_id: Mapped[str] = _part_of("fits")
    published_by: Mapped[str]
    published_at: Mapped[Stamp]
    rolled_back_by: Mapped[str | None]
    rolled_back_at: Mapped[datetime | None]
    validations: Mapped[Document | None] = mapped_column(deferred=True)  # by kind, as they stood


class EnteredPatientRow(Row):
    __tablename__ = "entered_patients"
    cohort_id: Mapped[str] = _part_of("cohorts", primary_key=True)
    patient_id: Mapped[Key]
    start_day: Mapped[float | None]  # time zero in days since 1970, if the cohort has dates
    covariates: Mapped[Document]
    entered_by: Mapped[str]
    entered_at: Mapped[Stamp]


class EnteredResultRow(Row):
    __tablename__ = "entered_results"
    id: Mapped[Id]
    cohort_id: Mapped[str] = _part_of("cohorts")
    patient_id: Mapped[str]
    time: Mapped[float]  # in days since the patient's start, whatever the extract's unit
    day: Mapped[float | None]  # since 1970, if the start had a date; it then overrules `time`
    marker: Mapped[str]
    value: Mapped[float]  # as measured
    covariates: Mapped[Document]
    entered_by: Mapped[str]
    entered_at: Mapped[Stamp]
    withdrawn_by: Mapped[str | None]  # a correction withdraws one row and adds another
    withdrawn_at: Mapped[datetime | None]


class JobRow(Row):
    __tablename__ = "jobs"
    id: Mapped[Id]
    kind: Mapped[str]
    account_id: Mapped[str] = _part_of("accounts")
    cohort_id: Mapped[str | None] = _part_of("cohorts")
    params: Mapped[Document]
    state: Mapped[str] = mapped_column(index=True)
    share: Mapped[float] = mapped_column(default=0.0)
    step: Mapped[str] = mapped_column(default="")
    attempt: Mapped[int] = mapped_column(default=0)  # only the latest attempt may finish the job
    heartbeat_at: Mapped[datetime | None]
    result: Mapped[Document | None]
    error: Mapped[str | None]  # for the user, so it may quote a patient
    created_at: Mapped[Stamp]


class AccountRow(Row):
    __tablename__ = "accounts"
    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)  # lower case
    roles: Mapped[list[str]]
    password_hash: Mapped[str | None]
    single_sign_on: Mapped[bool] = mapped_column(default=False)
    subject: Mapped[str | None]  # the identity provider's id, fixed at the first sign-in
    disabled: Mapped[bool] = mapped_column(default=False)
    signed_in_at: Mapped[datetime | None]
    created_at: Mapped[Stamp]


class GrantRow(Row):
    __tablename__ = "grants"
    account_id: Mapped[str] = _part_of("accounts", primary_key=True)
    cohort_id: Mapped[str] = _part_of("cohorts", primary_key=True)


class SessionRow(Row):
    __tablename__ = "sessions"
    token_hash: Mapped[Key]
    account_id: Mapped[str] = _part_of("accounts")
    active_at: Mapped[Stamp]
    created_at: Mapped[Stamp]


class ApiTokenRow(Row):
    """Lets a program act for an account, in one of its roles and on one of its cohorts."""

    __tablename__ = "api_tokens"
    id: Mapped[Id]
    token_hash: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    account_id: Mapped[str] = _part_of("accounts")
    cohort_id: Mapped[str] = _part_of("cohorts")
    role: Mapped[str]
    minute: Mapped[int] = mapped_column(default=0)  # of its latest use, since 1970
    requests: Mapped[int] = mapped_column(default=0)  # in that minute
    ends_at: Mapped[datetime | None]  # None: it lasts while it is used
    created_by: Mapped[str]
    created_at: Mapped[Stamp]


class InvitationRow(Row):
    """A one-time link to choose a password."""

    __tablename__ = "invitations"
    token_hash: Mapped[Key]
    account_id: Mapped[str | None] = _part_of("accounts")  # None: the first administrator
    created_at: Mapped[Stamp]


class AttemptRow(Row):
    """A sign-in that has not succeeded."""

    __tablename__ = "sign_in_attempts"
    id: Mapped[Id]
    name_hash: Mapped[str]  # people type passwords in the name box
    address: Mapped[str]
    created_at: Mapped[Stamp]


class AuditRow(Row):
    """It refers to no other table, so it outlives what it describes."""

    __tablename__ = "audit"
    id: Mapped[Id]
    at: Mapped[datetime] = mapped_column(default=now, index=True)
    account: Mapped[str]
    address: Mapped[str] = mapped_column(default="")
    action: Mapped[str]
    cohort_id: Mapped[str | None]
    cohort: Mapped[str] = mapped_column(default="")
    patient: Mapped[str] = mapped_column(default="", index=True)
    detail: Mapped[str] = mapped_column(default="")
