"""The watch on a published model, over calendar time."""

import numpy as np
from scipy.stats import nbinom

from coxian_app.figures import base
from coxian_app.figures.base import Figure
from coxian_app.formatting import capitalised
from coxian_app.updating.drift import Drift
from coxian_app.updating.watch import Watch

_DATES = {"type": "date", "hoverformat": "%d %b %Y"}


def outcomes_figure(watch: Watch, event_name: str) -> Figure:
    """Running totals at the end of each month. The range allows for the model's own error."""
    months = np.array([month.month for month in watch.months], "datetime64[M]")
    days = np.append(months[0], (months + 1).astype("datetime64[D]") - 1).astype(str).tolist()
    observed = np.cumsum([0, *(month.observed for month in watch.months)])
    expected = np.cumsum([0, *(month.expected for month in watch.months)])
    share = watch.fitted_events / (watch.fitted_events + expected)
    lower, upper = nbinom.interval(0.95, watch.fitted_events, share)
    return base.base_figure(
        "Date" if watch.calendar else "Date of the extract",
        f"{capitalised(event_name)}, running total",
        base.band(days, lower, upper, "95% range", base.AVERAGE_PATIENT),
        base.line(days, expected.round(1), "Expected", base.AVERAGE_PATIENT),
        base.line(days, observed, "Observed", base.PATIENT),
        xaxis=_DATES,
    )


def drift_figure(drift: Drift, label: str) -> Figure:
    days = [f"{month}-15" for month in drift.months]
    lower, median, upper = zip(*drift.months.values(), strict=True)
    return base.base_figure(
        "Date",
        label,
        base.band(days, lower, upper, "Quartiles", base.PATIENT),
        base.line(days, median, "Median", base.PATIENT),
        base.line(days, [drift.then.median] * len(days), "At the fit", base.AVERAGE_PATIENT),
        xaxis=_DATES,
    )
