"""The living patients of a cohort, scored for the unit list."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from coxian_app.clinic.calendar import as_date, days_ago, days_at
from coxian_app.clinic.comparison import Comparison
from coxian_app.clinic.flags import stale
from coxian_app.clinic.history import risk_without_latest
from coxian_app.clinic.setting import MOST_MARKERS, Setting
from coxian_core.assessment import assess
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import DAYS_IN
from coxian_core.standing import LIVING, last_result, standings

TRACED = 16  # results of the main marker
BEYOND, STALE, ODD = "Beyond the cohort's follow-up", "Overdue", "Out of range"
SINGLE = "One result"


def score(setting: Setting, cohort: Cohort, comparison: Comparison) -> pd.DataFrame:
    """A row for each living patient, from their last contact, at each of the setting's horizons.

    It holds nothing that depends on the real date, so it may be kept.
    """
    model, labels = setting.model, setting.labels
    living, lengths = cohort.take(standings(cohort) == LIVING), [h.length for h in setting.horizons]
    now = assess(model, living, None, lengths, band=False, population=comparison.population)
    used, today, found = now.known, now.at, now.forecast
    risk, competing = np.where(now.supported, [found.risk, found.competing_risk], np.nan)
    latest = last_result(used)
    change = risk - risk_without_latest(model, used, today, lengths)
    odd = np.zeros(len(living), bool)
    for values in model.scope.outside(used).values():
        odd[used.patient[~np.isnan(values)]] = True
    columns = {
        "id": pd.array(living.ids, dtype="str"),
        "multiplier": now.multiplier,
        "today": today,
        "from_day": days_at(living, today),
        "latest": latest,
        "latest_day": days_at(living, latest),
        "odd": odd,
        "single": used.counts == 1,
        "obstacle": pd.array(now.obstacle, dtype="str"),
    }
    for k in range(len(lengths)):
        columns[f"risk{k}"], columns[f"change{k}"] = risk[:, k], change[:, k]
        columns[f"competing_risk{k}"], columns[f"rank{k}"] = competing[:, k], found.risk[:, k]
    lacking, gaps = np.full(len(living), "", object), np.zeros(len(living), int)
    for k, (marker, slope) in enumerate(now.trends.items()):
        trend = slope * DAYS_IN["years"] / DAYS_IN[model.time_unit]
        if marker in model.spec.log_markers:
            trend = np.expm1(trend.clip(max=50))
        own = used.results_of(marker)
        columns[f"value{k}"], columns[f"trend{k}"] = last_result(own, marker), trend
        lacking[now.able & now.unmeasured[marker]] += f"; No {labels.name(marker)}"
        old = latest - last_result(own) > comparison.spacing[marker].long
        lacking[old] += f"; Old {labels.name(marker)}"
        if k == 0:
            columns["trace"] = _traces(own, marker, now.trend_window)
        gaps += old | (now.able & now.unmeasured[marker])
    for row in np.flatnonzero(gaps > MOST_MARKERS):
        lacking[row] = f"; {gaps[row]} markers are missing or old"
    return pd.DataFrame(columns | {"lacking": pd.array(lacking, dtype="str")})


def as_of_today(scores: pd.DataFrame, setting: Setting, horizon: int) -> pd.DataFrame:
    """With one horizon's `risk`, `competing_risk` and `change`, the `reason` if there are none, and
    the `age` of the latest result in days: to the real date, or without one to the last contact.

    `change` is the risk less what it would be without the latest result. `rank` is the risk, even
    where that is an extrapolation: it places a row in the list, and is never shown.
    """
    unit = DAYS_IN[setting.model.time_unit]
    by_date = days_ago(scores["latest_day"].to_numpy())
    age = np.where(np.isnan(by_date), (scores["today"] - scores["latest"]) * unit, by_date)
    names = "risk", "competing_risk", "change", "rank"
    figures = {name: scores[f"{name}{horizon}"] for name in names}
    beyond = figures["risk"].isna() & (scores["obstacle"] == "")
    return scores.assign(
        **figures,
        age=age,
        stale=stale(setting.model, age / unit - setting.unseen * np.isfinite(by_date)),
        reason=scores["obstacle"].mask(beyond, BEYOND),
    )


def notes(rows: pd.DataFrame) -> Sequence[str]:
    """What to know about each row, in a few words."""
    marks = rows[["reason", "stale", "odd", "single", "lacking"]].itertuples(index=False)
    return [
        "; ".join(filter(None, (reason, STALE * old, ODD * odd, SINGLE * single, lacking[2:])))
        for reason, old, odd, single, lacking in marks
    ]


def for_export(rows: pd.DataFrame, setting: Setting, horizon: int) -> pd.DataFrame:
    """With headings that need no key. Every row says where it came from, so it survives a paste."""
    model, labels = setting.model, setting.labels
    within = f"within {setting.horizons[horizon].label}{labels.proviso}"
    names = {"id": "id", "risk": f"risk of {labels.event} {within}"}
    if labels.competing:
        names["competing_risk"] = f"risk of {labels.rival} first {within}"
        names["survival"] = f"chance of neither {within}"
        rows = rows.assign(survival=1 - rows["risk"] - rows["competing_risk"])
    names |= {
        "change": "change in risk with the latest result",
        "multiplier": "multiplier",
        "today": f"today ({labels.scale.title.lower()})",
        "age": "age of the latest result (days)",
    }
    for k, marker in enumerate(model.spec.markers):
        scale = "share" if marker in model.spec.log_markers else "change"
        names[f"value{k}"] = f"latest {labels.marker(marker)}"
        names[f"trend{k}"] = f"recent trend of {labels.name(marker)} ({scale} a year)"
    table = rows[list(names)].rename(columns=names).assign(notes=notes(rows))
    if setting.calendar:
        table["forecast from"] = [as_date(day) for day in rows["from_day"]]
    source = {
        "cohort": setting.cohort_name,
        "data": "simulated" if setting.simulated else "real",
        "model": setting.model_name + ("" if setting.version else " (unpublished)"),
        "data imported": setting.extracted_at.date(),
        "exported": date.today(),
    }
    return table.assign(**source)


def _traces(own: Cohort, marker: str, window: float) -> pd.Series:
    """For each patient (2, TRACED) times and values; a short history repeats its first result.

    A trace reaches at least as far back as the trend beside it, so that the two agree.
    """
    recent = own.times >= last_result(own)[own.patient] - window
    spanned = np.bincount(own.patient[recent], minlength=len(own)).clip(TRACED)
    back = (np.linspace(1, 0, TRACED) * (spanned[:, None] - 1)).round().astype(int)
    rows = np.maximum(own.offsets[1:, None] - back, own.offsets[:-1, None] + 1)
    rows = np.where(own.counts[:, None] > 0, rows, 0)
    times, values = (np.append(np.nan, each)[rows] for each in (own.times, own.markers[marker]))
    return pd.Series(list(np.stack([times, values], axis=1)), dtype=object)
