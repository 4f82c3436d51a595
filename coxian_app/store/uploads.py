"""Uploaded files, in chunks, so that any process can read what another received."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import IO

from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from coxian_app.store import scratch
from coxian_app.store.columns import now
from coxian_app.store.database import require_room, transaction
from coxian_app.store.tables import ChunkRow, ExtractRow, UploadRow
from coxian_core.errors import InputError

CHUNK_BYTES = 2**20
UNUSED_FOR = timedelta(days=1)
WAITS_FOR = timedelta(days=30)
UNFINISHED_FOR = timedelta(hours=2)  # the process that was receiving it has died


def receive(
    stream: IO[bytes], name: str, *, account_id: str, cohort_id: str | None = None
) -> UploadRow:
    """Store a stream. If reading it raises, nothing is left.

    Each chunk has a transaction of its own, so a slow sender holds nobody else up.
    """
    upload = UploadRow(account_id=account_id or None, cohort_id=cohort_id, name=name)
    with transaction() as db:
        db.add(upload)
    try:
        size = 0
        for position, data in enumerate(iter(lambda: stream.read(CHUNK_BYTES), b"")):
            require_room()
            with transaction() as db:
                db.add(ChunkRow(upload_id=upload.id, position=position, data=data))
            size += len(data)
        with transaction() as db:
            db.execute(update(UploadRow).where(UploadRow.id == upload.id).values(size=size))
    except IntegrityError:  # its row has gone
        raise InputError("An erasure ended this upload. Send the file again.") from None
    except BaseException:
        _remove_gradually(upload.id)
        raise
    upload.size = size
    return upload


def get(db: Session, upload_id: str) -> UploadRow | None:
    """A file that arrived whole."""
    upload = db.get(UploadRow, upload_id)
    return upload if upload and upload.size is not None else None


def chunks(upload_id: str) -> Iterator[bytes]:
    for position in count():
        with transaction() as db:
            data = db.scalar(
                select(ChunkRow.data).filter_by(upload_id=upload_id, position=position)
            )
        if data is None:
            return
        yield data


@contextmanager
def as_file(upload: UploadRow) -> Iterator[Path]:
    """A private copy, for readers that need a path. It is deleted on leaving."""
    with scratch.folder() as folder:
        path = folder / f"upload{Path(upload.name).suffix[:16]}"
        with path.open("wb") as file:
            file.writelines(chunks(upload.id))
        if path.stat().st_size != upload.size:
            raise InputError(f"'{upload.name}' has been deleted. Upload it again.")
        yield path


def remove(db: Session, upload_id: str) -> None:
    db.execute(delete(UploadRow).where(UploadRow.id == upload_id))


def close_empty(db: Session, upload_ids: Sequence[str], extract: ExtractRow) -> None:
    """End these files' import, and keep their names but not their contents."""
    db.execute(delete(ChunkRow).where(ChunkRow.upload_id.in_(upload_ids)))
    closed = {"extract_id": extract.id, "details": None, "size": 0}
    db.execute(update(UploadRow).where(UploadRow.id.in_(upload_ids)).values(closed))


def waiting(db: Session, cohort_id: str) -> Sequence[UploadRow]:
    """The results file of each unattended update that stopped, oldest first."""
    held = under_way(db, cohort_id=cohort_id)
    return [upload for upload in held if upload.waits_until and upload.waits_until > now()]


def under_way(db: Session, **columns: str | None) -> Sequence[UploadRow]:
    """The results file of each unsaved import that has these values, oldest first."""
    chosen = select(UploadRow).filter_by(extract_id=None, **columns).order_by(UploadRow.created_at)
    return [upload for upload in db.scalars(chosen) if upload.details]


def remove_unused() -> None:
    unused = UploadRow.extract_id.is_(None) & (UploadRow.created_at < now() - UNUSED_FOR)
    unused &= UploadRow.waits_until.is_(None) | (UploadRow.waits_until < now())
    unfinished = UploadRow.size.is_(None) & (UploadRow.created_at < now() - UNFINISHED_FOR)
    with transaction() as db:
        upload_ids = db.scalars(select(UploadRow.id).where(unused | unfinished)).all()
    for upload_id in upload_ids:
        _remove_gradually(upload_id)


def _remove_gradually(upload_id: str) -> None:
    """A chunk at a time: SQLite journals what it deletes, which a full disk has no room for."""
    with transaction() as db:
        db.execute(update(UploadRow).filter_by(id=upload_id).values(size=None))
        positions = db.scalars(select(ChunkRow.position).filter_by(upload_id=upload_id)).all()
    for position in positions:
        with transaction() as db:
            db.execute(delete(ChunkRow).filter_by(upload_id=upload_id, position=position))
    with transaction() as db:
        remove(db, upload_id)
