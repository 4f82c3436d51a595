"""The living patients of a cohort, scored for the unit list."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from coxian_app.clinic.flags import out_of_range, stale
from coxian_app.clinic.horizons import Horizon
from coxian_app.clinic.labels import Labels
from coxian_app.clinic.standing import LIVING, last_result, obstacles, standings, supported, todays
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import usable_results
from coxian_core.data.spec import DAYS_IN
from coxian_core.forecasting import forecast
from coxian_core.linear.model import LinearModel
from coxian_core.model import FittedModel

RECENT = 5  # results that give the trend when the model has no straight line of its own
BEYOND, STALE, ODD, SINGLE = "Beyond the cohort's follow-up", "Stale", "Out of range", "One result"
RISE = 0.01  # a change of one in a hundred
GROUPS = {
    "all": "All in follow-up",
    "rising": "Risk rose by a point or more",
    "stale": "Latest result is stale",
    "odd": "A value is out of range",
    "unscored": "Risk not known",
}


@dataclass(frozen=True)
class Listing:
    """Which rows are wanted, and in what order."""

    horizon: int = 0  # of the cohort's three
    group: str = "all"
    search: str = ""
    least_risk: float = 0.0
    sort: str = "risk"
    descending: bool = True


def score(model: FittedModel, cohort: Cohort, horizon: Horizon) -> pd.DataFrame:
    """A row for each living patient, as of their own today. Risk beyond the support is left out.

    `change` is the risk less what it would be today without the latest result.
    """
    living = cohort.take(standings(cohort) == LIVING)
    today, reasons = todays(living), obstacles(model, living)
    used = usable_results(living, model.spec)
    able, within = reasons == "", supported(model, today + horizon.length)
    risk, multiplier = _risks(model, used, today, horizon, able)
    risk[~within] = np.nan
    latest = last_result(used)
    earlier = used.keep_results(used.times < latest[used.patient])
    compared = able & within & (obstacles(model, earlier) == "")
    odd = np.zeros(len(living), bool)
    for values in out_of_range(model, used).values():
        odd[used.patient[~np.isnan(values)]] = True
    table = pd.DataFrame(
        {
            "id": pd.array(living.ids, dtype="str"),
            "risk": risk,
            "change": risk - _risks(model, earlier, today, horizon, compared)[0],
            "multiplier": multiplier,
            "today": today,
            "age": (today - latest) * DAYS_IN[model.time_unit],
            "stale": stale(model, today - latest),
            "odd": odd,
            "single": used.counts == 1,
            "reason": pd.array(np.where(able & ~within, BEYOND, reasons), dtype="str"),
        }
    )
    for k, (marker, trend) in enumerate(_trends(model, used, able).items()):
        own = used.keep_results(~np.isnan(used.markers[marker]))
        table[f"value{k}"] = last_result(own, marker)
        table[f"trend{k}"] = trend
    return table


def members(table: pd.DataFrame, group: str) -> pd.Series:
    """Which rows are in one of `GROUPS`."""
    groups = {
        "rising": table["change"] >= RISE,
        "stale": table["stale"],
        "odd": table["odd"],
        "unscored": table["risk"].isna(),
    }
    return groups.get(group, pd.Series(True, table.index))


def select(table: pd.DataFrame, listing: Listing) -> np.ndarray:
    """Positions of the wanted rows, in order. Rows without the sorted figure come last."""
    keep = members(table, listing.group)
    if listing.least_risk > 0:
        keep = keep & (table["risk"] >= listing.least_risk)
    if listing.search:
        keep = keep & table["id"].str.contains(listing.search, case=False, regex=False)
    key = table[listing.sort if listing.sort in table else "risk"][keep]
    if key.name == "id":  # so that 2 comes before 10
        key = key.str.rjust(int(np.nan_to_num(key.str.len().max())))
    return key.sort_values(ascending=not listing.descending, kind="stable").index.to_numpy()


def notes(rows: pd.DataFrame) -> Sequence[str]:
    """What to know about each row, in a few words."""
    marks = zip(rows["reason"], rows["stale"], rows["odd"], rows["single"], strict=True)
    return [
        "; ".join(filter(None, (reason, STALE * old, ODD * odd, SINGLE * single)))
        for reason, old, odd, single in marks
    ]


def for_export(
    rows: pd.DataFrame, model: FittedModel, labels: Labels, horizon: Horizon
) -> pd.DataFrame:
    """With headings that need no key."""
    names = {
        "id": "id",
        "risk": f"risk of {labels.event} within {horizon.label}{labels.proviso}",
        "change": "change in risk with the latest result",
        "multiplier": "multiplier",
        "today": f"today ({model.time_unit} since the start)",
        "age": "age of the latest result (days)",
    }
    for k, marker in enumerate(model.spec.markers):
        scale = "share" if marker in model.spec.log_markers else "change"
        names[f"value{k}"] = f"latest {labels.marker(marker)}"
        names[f"trend{k}"] = f"trend of {labels.name(marker)} ({scale} a year)"
    return rows[list(names)].rename(columns=names).assign(notes=notes(rows))


def _risks(
    model: FittedModel, cohort: Cohort, today: np.ndarray, horizon: Horizon, chosen: np.ndarray
) -> np.ndarray:
    """(2, n) risk and multiplier; NaN for those not chosen."""
    figures = np.full((2, len(cohort)), np.nan)
    if chosen.any():
        found = forecast(model, cohort.take(chosen), today[chosen], [horizon.length], band=False)
        figures[:, chosen] = 1 - found.survival[:, 0], found.multiplier
    return figures


def _trends(model: FittedModel, used: Cohort, able: np.ndarray) -> dict[str, np.ndarray]:
    """(n,) each marker's change in a year; as a share, for a marker on the log scale."""
    spec, scored = model.spec, used.take(able)
    slopes = np.full((len(spec.markers), len(used)), np.nan)
    if able.any() and isinstance(model, LinearModel):
        slopes[:, able] = (model.markers.fixed_effects[:, 1] + model.deviations(scored)[:, 1::2]).T
    elif able.any():
        slopes[:, able] = [_recent_slopes(scored, m, m in spec.log_markers) for m in spec.markers]
    yearly = slopes * DAYS_IN["years"] / DAYS_IN[model.time_unit]
    return {
        marker: np.expm1(slope.clip(max=50)) if marker in spec.log_markers else slope
        for marker, slope in zip(spec.markers, yearly, strict=True)
    }


def _recent_slopes(cohort: Cohort, marker: str, log: bool) -> np.ndarray:
    """(n,) by least squares; NaN with fewer than two times."""
    own = cohort.keep_results(~np.isnan(cohort.markers[marker]))
    own = own.keep_results(np.arange(len(own.times)) >= own.offsets[1:][own.patient] - RECENT)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(own.patient, values, len(own))

    times = own.times - (total(own.times) / own.counts.clip(1))[own.patient]
    values, spread = np.log(own.markers[marker]) if log else own.markers[marker], total(times**2)
    return total(times * values) / np.where(spread > 1e-18, spread, np.nan)
