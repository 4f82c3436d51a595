"""A cohort's patients split by one column, or by calendar period."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd

from coxian_core.data.cohort import Cohort, Column
from coxian_core.data.spec import DAYS_IN
from coxian_core.errors import InputError
from coxian_core.validation.metrics import FEWEST_IN_GROUP

PERIOD = "period"  # of entry, unless a column has this name
MOST_GROUPS = 30
FEW_VALUES = 5  # a number with more is cut in thirds
_YEARS = np.arange(1900, 2100)
_DATE = r"^(\d{4})[-/.]\d\d?[-/.]\d\d?|^\d\d?[-/. ]\w+[-/. ](\d{4})\b"

Groups = dict[str, np.ndarray]  # masks (n,), by label


def splits_of(cohort: Cohort) -> list[str]:
    """What `subgroups` can split this cohort by."""
    periods = [] if cohort.start_day is None else [PERIOD]
    return list(dict.fromkeys([*cohort.covariates, *periods]))


def subgroups(cohort: Cohort, by: str) -> Groups:
    """Every patient is in one group. A column that changes is read at the first result."""
    if by not in splits_of(cohort):
        raise InputError(
            "This cohort has no dates, so it has no calendar periods. Split by a column of years."
            if by == PERIOD
            else f"The cohort has no covariate '{by}' to split the patients by."
        )
    if by not in cohort.covariates:
        days = np.round(cohort.start_day + cohort.entry * DAYS_IN[cohort.time_unit])
        groups = _periods(pd.to_datetime(days, unit="D").year.to_numpy(float))
    elif (years := _years(values := cohort.at_baseline(by))) is not None:
        groups = _periods(years)
    elif isinstance(values, pd.Categorical):
        sizes = values.value_counts()
        groups = {str(level): values == level for level in sizes.index[sizes >= FEWEST_IN_GROUP]}
        if not 0 < len(groups) <= MOST_GROUPS:
            raise InputError(
                f"'{by}' has {len(groups):,} values that {FEWEST_IN_GROUP} or more patients share. "
                f"Split by a column with 1 to {MOST_GROUPS}."
            )
        # Unnamed, since a rare value could single out a patient.
        groups["(rarer values)"] = values.notna() & ~values.isin(list(groups))
    else:
        groups = _bands(values)
    groups["(not recorded)"] = ~np.any([np.zeros(len(cohort), bool), *groups.values()], axis=0)
    return {label: members for label, members in groups.items() if members.any()}


def _years(values: Column) -> np.ndarray | None:
    """(n,) if the column holds years or dates. A year is plain in any order of day and month."""
    if isinstance(values, pd.Categorical):
        found = values.categories.astype("str").str.extract(_DATE).astype(float).max(axis=1)
        return np.append(found, np.nan)[values.codes] if found.notna().all() else None
    return values if np.isin(values[~np.isnan(values)], _YEARS).all() else None


def _periods(years: np.ndarray) -> Groups:
    groups = {}
    for members in _bands(years).values():
        if members.any():
            first, last = years[members].min(), years[members].max()
            groups[f"{first:.0f}" + f" to {last:.0f}" * bool(last > first)] = members
    return groups


def _bands(values: np.ndarray) -> Groups:
    known = values[~np.isnan(values)]
    if len(distinct := np.unique(known)) <= FEW_VALUES:
        return {f"{value:g}": values == value for value in distinct}
    thirds = np.quantile(known, [1 / 3, 2 / 3], method="higher")
    places = 1 - math.floor(math.log10(np.ptp(thirds) or known.std()))
    # Where a third or more share the least value, the first band holds just them.
    cuts = np.unique(np.maximum(np.round(thirds, places), distinct[1]))
    labels = [
        f"under {cuts[0]:.12g}",
        *(f"{low:.12g} to under {high:.12g}" for low, high in pairwise(cuts)),
        f"{cuts[-1]:.12g} and over",
    ]
    band = np.where(np.isnan(values), -1, np.searchsorted(cuts, values, side="right"))
    return {label: band == k for k, label in enumerate(labels)}
