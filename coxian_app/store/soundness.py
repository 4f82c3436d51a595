"""What can be checked of a database without a checksum: its pages, and whether it agrees with
itself."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from sqlalchemy import Connection, LargeBinary, RowMapping, Table, func, select
from sqlalchemy.exc import DBAPIError, IntegrityError, StatementError
from sqlalchemy.orm import Session

import coxian_core
from coxian_app.store import cohorts, parquet
from coxian_app.store.database import reporting_full_disk
from coxian_app.store.tables import (
    ChunkRow,
    CohortRow,
    FitRow,
    PublicationRow,
    Row,
    UploadRow,
)
from coxian_core.data.cohort import Cohort
from coxian_core.errors import InputError
from coxian_core.model import FittedModel

LONGEST_REFIT_SECONDS = 60
SAME_LIKELIHOOD = 0.002  # on the log scale; a joint fit's integrals are no more exact
LARGEST_DIFFERENCE = 0.01  # in any patient's chance of survival
POSTGRESQL_CORRUPTION = "XX"
SQLITE_SURROUNDINGS = ("SQLITE_IOERR", "SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_NOMEM")


class Fault(Exception):
    """Its message names no patient."""


@contextmanager
def blaming(refusal: Callable[[str], InputError]) -> Iterator[None]:
    """Turn any sign of damage into this refusal."""
    try:
        with reporting_full_disk():
            yield
    except Fault as fault:
        raise refusal(str(fault)) from fault
    except InputError:
        raise
    except IntegrityError as error:
        raise refusal("its rows contradict each other") from error
    except DBAPIError as error:
        if not _is_damage(error.orig):
            raise InputError(f"The database failed: {str(error.orig).splitlines()[0]}.") from error
        raise refusal("part of it cannot be read") from error
    except (StatementError, ValueError, TypeError) as error:
        raise refusal("a stored value cannot be read") from error


def _is_damage(error: BaseException | None) -> bool:
    if hasattr(error, "sqlstate"):
        return str(error.sqlstate).startswith(POSTGRESQL_CORRUPTION)  # type: ignore[union-attr]
    return not getattr(error, "sqlite_errorname", "").startswith(SQLITE_SURROUNDINGS)


def batches(connection: Connection, table: Table) -> Iterator[Sequence[RowMapping]]:
    """Every row, decoded, a few megabytes at a time."""
    large = any(isinstance(column.type, LargeBinary) for column in table.columns)
    rows = connection.execute(select(table).execution_options(yield_per=1 if large else 5000))
    return rows.mappings().partitions()


def check_pages(connection: Connection) -> None:
    """PostgreSQL checks its own as it reads them."""
    if connection.dialect.name == "sqlite":
        if connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
            raise Fault("it fails SQLite's integrity check")
        if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
            raise Fault("a row refers to one that is missing")


def check_values(connection: Connection) -> None:
    for table in Row.metadata.sorted_tables:
        for _decoded in batches(connection, table):
            pass


def check_contents(connection: Connection) -> None:
    names = {row.id: row.name for row in connection.execute(select(CohortRow.id, CohortRow.name))}
    for [extract] in batches(connection, Row.metadata.tables["extracts"]):
        if not _is_whole(extract):
            raise Fault(f"extract {extract.number} of '{names[extract.cohort_id]}' is altered")
    stored = select(func.coalesce(func.sum(func.length(ChunkRow.data)), 0))
    stored = stored.where(ChunkRow.upload_id == UploadRow.id)
    if connection.scalar(select(UploadRow.id).where(UploadRow.size != stored.scalar_subquery())):
        raise Fault("part of an uploaded file is missing")


def check_models(connection: Connection) -> None:
    published = set(
        connection.scalars(select(PublicationRow.fit_id).filter_by(rolled_back_at=None))
    )
    for fit in connection.execute(select(FitRow.id, FitRow.name, FitRow.extract_id, FitRow.model)):
        try:
            model = coxian_core.model_from_dict(fit.model)
        except InputError as error:
            raise Fault(f"the model '{fit.name}' cannot be read") from error
        if fit.id in published and fit.extract_id and model.fit_seconds < LONGEST_REFIT_SECONDS:
            with Session(connection) as db:
                data = cohorts.read_data(db, fit.extract_id)
            if _disagrees_with_a_refit(model, data):
                raise Fault(f"the model '{fit.name}' is not what its data gives")


def _disagrees_with_a_refit(model: FittedModel, data: Cohort) -> bool:
    """The same likelihood means the same data and optimum, which must give the same forecasts.

    With another likelihood, as after an erasure, nothing can be said.
    """
    try:
        again = coxian_core.fit(data, model.spec).with_phases(model.phases)
    except (InputError, ValueError, ArithmeticError):
        return False
    then, now = model.log_likelihood, again.log_likelihood
    if then is None or now is None or not abs(then - now) < SAME_LIKELIHOOD:
        return False
    early = float(np.median(data.follow_up)) / 2
    try:
        kept, made = (
            coxian_core.forecast(m, data, early, [early]).survival for m in (model, again)
        )
    except InputError:
        return False
    return not np.allclose(kept, made, rtol=0, atol=LARGEST_DIFFERENCE, equal_nan=True)


def _is_whole(extract: RowMapping) -> bool:
    try:
        data = parquet.unpack(extract.patients_parquet, extract.results_parquet, extract.time_unit)
    except MemoryError:
        raise
    except Exception:  # damaged Parquet fails in many ways
        return False
    counted = (len(data), int(data.event.sum()), len(data.times), int(data.offsets[-1]))
    return counted == (extract.patients, extract.events, extract.results, extract.results)
