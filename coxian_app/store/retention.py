"""How long an extract is kept once another has replaced it."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from coxian_app.store import cohorts, fits
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import ExtractRow, FitRow, HeldOutRow

KEPT_FOR = timedelta(days=90)
PASSING_KEPT_FOR = timedelta(days=2)  # or a feed would keep a whole cohort for every message


def start_clocks(db: Session, cohort_id: str) -> None:
    """After an extract has been added. Of one day's added rows, only the last lasts."""
    current, *earlier = cohorts.extracts(db, cohort_id)
    for extract in earlier:
        if extract.kept_until is None:
            passing = extract.created_at.date() == current.created_at.date() and all(
                each.report.get("way") == "append" for each in (extract, current)
            )
            extract.kept_until = now() + (PASSING_KEPT_FOR if passing else KEPT_FOR)


def basis(fit: FitRow, extracts: Sequence[ExtractRow]) -> ExtractRow:
    """What a fit was made from, or what the cohort held when its parameters were entered."""
    if fit.extract_id:
        return next(each for each in extracts if each.id == fit.extract_id)
    return next((each for each in extracts if each.created_at <= fit.created_at), extracts[-1])


def needed(db: Session, cohort_id: str) -> set[str]:
    """The ids of extracts that outlast their time."""
    extracts = cohorts.extracts(db, cohort_id)
    validated = select(HeldOutRow.extract_id).join(ExtractRow).filter_by(cohort_id=cohort_id)
    # An entered result's unit is known from the extract of its day.
    units = extracts[0].mapping.get("marker_units", {})
    return {
        *(basis(fit, extracts).id for fit in fits.of_cohort(db, cohort_id)),
        *db.scalars(validated),
        *(
            each.id
            for each in extracts
            for marker, unit in each.mapping.get("marker_units", {}).items()
            if units.get(marker, unit) != unit
        ),
    }


def remove_expired() -> None:
    expired = select(ExtractRow.cohort_id, ExtractRow.id).where(ExtractRow.kept_until < now())
    with transaction() as db:
        found = db.execute(
            expired.where(~select(FitRow).filter_by(extract_id=ExtractRow.id).exists())
        )
        unneeded = [row for row in found.all() if row.id not in needed(db, row.cohort_id)]
    for cohort_id, extract_id in unneeded:
        with transaction() as db:
            cohorts.lock(db, cohort_id)  # deleting would take with it a fit that has just come
            if cohorts.current_extract(db, cohort_id) and extract_id not in needed(db, cohort_id):
                db.execute(delete(ExtractRow).filter_by(id=extract_id))
