"""How each marker's results since a fit compare with those that it knew."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coxian_app.updating.timeline import at_risk, fitted_until, result_days
from coxian_core.data.cohort import Cohort
from coxian_core.standing import last_result

FEWEST = 10  # patients, for a quartile that tells nothing of one of them
SHIFTED = 0.64  # the chance that a value now exceeds one then: half a standard deviation
P_VALUE = 0.001


class Quartiles(NamedTuple):
    lower: float
    median: float
    upper: float


@dataclass(frozen=True)
class Drift:
    marker: str
    then: Quartiles  # of the latest result of each patient at risk when the model was fitted
    now: Quartiles  # of those at risk now who have had one since
    shifted: bool
    months: dict[str, Quartiles]  # of each patient's last result in the month; empty if undated

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Drift:
        months = {month: Quartiles(*each) for month, each in stored["months"].items()}
        then, now = Quartiles(*stored["then"]), Quartiles(*stored["now"])
        return cls(stored["marker"], then, now, stored["shifted"], months)


def drifts(markers: Sequence[str], fitted: Cohort, current: Cohort) -> list[Drift]:
    """Of the markers with enough patients on both sides."""
    from scipy.stats import mannwhitneyu

    since = current.keep_results(~(current.times <= fitted_until(fitted, current)[current.patient]))
    found = []
    for marker in (name for name in markers if name in fitted.markers):
        then, now = _latest(fitted, marker), _latest(since, marker)
        if min(len(then), len(now)) >= FEWEST:
            test = mannwhitneyu(now, then, method="asymptotic")
            above = test.statistic / (len(now) * len(then))
            shifted = bool(max(above, 1 - above) >= SHIFTED and test.pvalue < P_VALUE)
            months = _monthly(since, marker) if since.start_day is not None else {}
            found.append(Drift(marker, _quartiles(then), _quartiles(now), shifted, months))
    return found


def _latest(cohort: Cohort, marker: str) -> np.ndarray:
    values = last_result(cohort.results_of(marker), marker)
    return values[at_risk(cohort) & ~np.isnan(values)]


def _monthly(cohort: Cohort, marker: str) -> dict[str, Quartiles]:
    month = (
        np.floor(result_days(cohort)).astype("datetime64[D]").astype("datetime64[M]").astype(int)
    )
    rows = pd.DataFrame(
        {"month": month, "patient": cohort.patient, "value": cohort.markers[marker]}
    )
    rows = rows.dropna().drop_duplicates(["month", "patient"], keep="last")
    return {
        str(np.datetime64(int(number), "M")): _quartiles(values.to_numpy())
        for number, values in rows.groupby("month")["value"]
        if len(values) >= FEWEST
    }


def _quartiles(values: np.ndarray) -> Quartiles:
    return Quartiles(*np.quantile(values, [0.25, 0.5, 0.75]).tolist())
