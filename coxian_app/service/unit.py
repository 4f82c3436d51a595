"""The unit list: a cohort's living patients by risk."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from coxian_app.clinic import unit
from coxian_app.clinic.listing import GROUPS, Listing, members, select
from coxian_app.clinic.setting import Setting
from coxian_app.formatting import plural
from coxian_app.service import scores
from coxian_app.service.access import Account, record, record_listed
from coxian_app.service.caseload import open_caseload
from coxian_app.service.patients import NEARBY, note_view
from coxian_app.spreadsheet import to_csv
from coxian_app.store.database import transaction

MOST_ROWS = 5000  # in one reply, and so on one printout


@dataclass(frozen=True)
class Page:
    setting: Setting
    rows: pd.DataFrame  # with the columns that `unit.as_of_today` gives
    matching: int
    counts: dict[str, int]  # of each of `GROUPS`, before any filter


class Place(NamedTuple):
    """Of a patient in a list."""

    number: int  # from 1
    of: int
    nearby: list[str]  # with this patient among them


def page(
    account: Account,
    cohort_id: str,
    listing: Listing | None = None,
    start: int = 0,
    stop: int = MOST_ROWS,
    fit_id: str | None = None,
) -> Page:
    with transaction() as db:
        caseload, listing = open_caseload(db, account, cohort_id, fit_id), listing or Listing()
        table = scores.table(caseload, listing.horizon)
        order = select(table, listing)
        singled_out = table["id"].iloc[order[0]] if listing.search and len(order) == 1 else ""
        note_view(db, account, "viewed unit list", caseload.cohort, singled_out)
    counts = {name: int(members(table, name).sum()) for name in GROUPS}
    return Page(caseload.setting, table.iloc[order[start:stop][:MOST_ROWS]], len(order), counts)


def place(
    account: Account, cohort_id: str, patient_id: str, listing: Listing, fit_id: str | None = None
) -> Place | None:
    """None if the listing leaves the patient out."""
    with transaction() as db:
        table = scores.table(open_caseload(db, account, cohort_id, fit_id), listing.horizon)
    ids = table["id"].iloc[select(table, listing)]
    for at in np.flatnonzero(ids == patient_id).tolist():
        return Place(at + 1, len(ids), ids.iloc[max(at - NEARBY, 0) : at + NEARBY + 1].tolist())
    return None


def export(
    account: Account, cohort_id: str, listing: Listing | None = None, fit_id: str | None = None
) -> bytes:
    """Every row that the listing selects, in its order, as CSV."""
    listing = listing or Listing()
    setting, rows = _taken_away(account, cohort_id, listing, fit_id, "exported unit list")
    return to_csv(unit.for_export(rows, setting, listing.horizon), for_excel=True)


def note_printing(
    account: Account, cohort_id: str, listing: Listing, rows: int | None, fit_id: str | None = None
) -> None:
    """Of the listing's first `rows`."""
    _taken_away(account, cohort_id, listing, fit_id, "printed unit list", rows)


def _taken_away(
    account: Account,
    cohort_id: str,
    listing: Listing,
    fit_id: str | None,
    action: str,
    most: int | None = None,
) -> tuple[Setting, pd.DataFrame]:
    with transaction() as db:
        caseload = open_caseload(db, account, cohort_id, fit_id)
        table = scores.table(caseload, listing.horizon)
        rows = table.iloc[select(table, listing)[:most]]
        record(db, account, action, caseload.cohort, detail=plural(len(rows), "row"))
        record_listed(db, account, caseload.cohort, rows["id"])
    return caseload.setting, rows
