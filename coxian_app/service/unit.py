"""The unit list: a cohort's living patients by risk."""

from dataclasses import dataclass, field
from threading import Lock

import pandas as pd

from coxian_app.clinic import unit
from coxian_app.clinic.horizons import Horizon
from coxian_app.clinic.unit import Listing
from coxian_app.service.access import Account, record
from coxian_app.service.caseload import Caseload, Setting, open_caseload
from coxian_app.service.patients import note_view
from coxian_app.spreadsheet import to_csv
from coxian_app.store import cache
from coxian_app.store.database import transaction

MOST_ROWS = 200  # in one reply


@dataclass(frozen=True)
class Page:
    setting: Setting
    rows: pd.DataFrame
    matching: int
    counts: dict[str, int]  # of each of `unit.GROUPS`, before any filter


@dataclass
class _Scores:
    """The extract's rows, and over them those of patients with something entered by hand."""

    extracted: pd.DataFrame
    table: pd.DataFrame
    rescored: dict[tuple[str, tuple[str, ...]], pd.DataFrame] = field(default_factory=dict)
    guard: Lock = field(default_factory=Lock)


_scores: cache.CohortCache[_Scores] = cache.CohortCache(size=12)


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
        table = _table(caseload, listing)
        note_view(db, account, "viewed unit list", caseload.cohort)
    order = unit.select(table, listing)
    counts = {name: int(unit.members(table, name).sum()) for name in unit.GROUPS}
    return Page(caseload.setting, table.iloc[order[start:stop][:MOST_ROWS]], len(order), counts)


def export(
    account: Account, cohort_id: str, listing: Listing | None = None, fit_id: str | None = None
) -> bytes:
    """Every row that the listing selects, in its order, as CSV."""
    with transaction() as db:
        caseload, listing = open_caseload(db, account, cohort_id, fit_id), listing or Listing()
        table, shown = _table(caseload, listing), caseload.setting
        rows = table.iloc[unit.select(table, listing)]
        record(db, account, "exported unit list", caseload.cohort, detail=f"{len(rows)} rows")
    horizon = _horizon(shown, listing)
    return to_csv(unit.for_export(rows, shown.model, shown.labels, horizon), for_excel=True)


def _horizon(setting: Setting, listing: Listing) -> Horizon:
    return setting.horizons[listing.horizon if listing.horizon in (0, 1, 2) else 0]


def _table(caseload: Caseload, listing: Listing) -> pd.DataFrame:
    model, horizon = caseload.setting.model, _horizon(caseload.setting, listing)

    def score_extract() -> _Scores:
        table = unit.score(model, caseload.register.data, horizon)
        return _Scores(table, table)

    key = (caseload.fit.id, caseload.extract_id, horizon)
    scores = _scores.get(caseload.cohort, key, score_extract)
    with scores.guard:
        touched = caseload.touched()
        if touched.items() != scores.rescored.keys():
            scores.rescored = {
                state: scores.rescored[state]
                if state in scores.rescored
                else unit.score(model, caseload.record(state[0]).patient, horizon)
                for state in touched.items()
            }
            rest = scores.extracted[~scores.extracted["id"].isin(list(touched))]
            scores.table = pd.concat([rest, *scores.rescored.values()], ignore_index=True)
        return scores.table
