"""Every living patient's scores, kept between requests. For other services."""

from dataclasses import dataclass, field
from threading import Lock

import pandas as pd

from coxian_app.clinic import unit
from coxian_app.service.caseload import Caseload
from coxian_app.store import cache, entries
from coxian_core.data.cohort import Cohort


@dataclass
class _Scores:
    """The extract's rows, and over them those of patients with something entered by hand."""

    extracted: pd.DataFrame
    table: pd.DataFrame
    entered: tuple = ()  # the state of the entries that `table` holds
    guard: Lock = field(default_factory=Lock)


_scores: cache.CohortCache[_Scores] = cache.CohortCache(size=6)


def table(caseload: Caseload, horizon: int = 0) -> pd.DataFrame:
    """As `unit.as_of_today` gives it."""

    def score(patients: Cohort) -> pd.DataFrame:
        return unit.score(caseload.setting, patients, caseload.comparison)

    def score_extract() -> _Scores:
        rows = score(caseload.register.data)
        return _Scores(rows, rows)

    scores = _scores.get(caseload.cohort, (caseload.fit.id, caseload.extract_id), score_extract)
    with scores.guard:
        if (entered := entries.state(caseload.db, caseload.cohort.id)) != scores.entered:
            rows = scores.extracted
            for patients in (each.joined for each in caseload.touched() if len(each.extracted)):
                rest = rows[~rows["id"].isin(patients.ids)]
                rows = pd.concat([rest, score(patients)], ignore_index=True)
            scores.table, scores.entered = rows, entered
        rows = scores.table
    return unit.as_of_today(rows, caseload.setting, horizon if horizon in (1, 2) else 0)
