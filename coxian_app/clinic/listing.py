"""Which rows of the unit list are wanted, and in what order."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd

from coxian_app.numerals import blank, read_number

GROUPS = {
    "all": "All in follow-up",
    "rising": "Latest result added a point or more",
    "stale": "Overdue for a result",
    "odd": "A value is out of range",
    "unscored": "Risk not known",
}


@dataclass(frozen=True)
class Listing:
    horizon: int = 0  # of the cohort's three
    group: str = "all"
    search: str = ""
    least_risk: float = 0.0
    sort: str = "risk"
    descending: bool = True

    @classmethod
    def of(cls, query: object) -> Listing:
        """From the list's controls as a query string, which its address and its links carry."""
        typed = dict(parse_qsl(str(query or "")))
        least = typed.get("least", "").rstrip("% ")
        return cls(
            {"1": 1, "2": 2}.get(typed.get("horizon", ""), 0),
            typed.get("group", "all"),
            typed.get("search", "").strip(),
            0.0 if blank(least) else read_number(least, "The least risk") / 100,
            typed.get("sort", "risk"),
            typed.get("order") != "ascending",
        )


def members(table: pd.DataFrame, group: str) -> pd.Series:
    """Which rows are in one of `GROUPS`. Figures count as they are shown: rounded."""
    groups = {
        "rising": (100 * table["change"]).round(1) >= 1,
        "stale": table["stale"],
        "odd": table["odd"],
        "unscored": table["risk"].isna(),
    }
    return groups.get(group, pd.Series(True, table.index))


def select(table: pd.DataFrame, listing: Listing) -> np.ndarray:
    """Positions of the wanted rows, in order. Rows without the sorted figure come last.

    Risk goes by `rank`, so that a long-followed patient who is failing is not lost at the foot.
    """
    keep = members(table, listing.group)
    if listing.least_risk > 0:
        keep = keep & ((100 * table["rank"]).round() >= round(100 * listing.least_risk, 9))
    if listing.search:
        keep = keep & table["id"].str.contains(listing.search, case=False, regex=False)
    sortable = listing.sort == "id" or listing.sort in table[:0].select_dtypes("number")
    key = table[listing.sort if sortable and listing.sort != "risk" else "rank"][keep]
    if key.name == "id":  # so that 2 comes before 10
        key = key.str.rjust(int(np.nan_to_num(key.str.len().max())))
    return key.sort_values(ascending=not listing.descending, kind="stable").index.to_numpy()
