"""How a patient's level and trend multiply their rates: the paper's Figure 5."""

import numpy as np

from coxian_app.figures.base import LOG_AXIS, base_figure, line, rule, series_style
from coxian_app.formatting import duration, number, per
from coxian_app.report.content import Chart
from coxian_app.report.wording import at_origin
from coxian_core.linear.model import LinearModel


def multiplier(model: LinearModel, deviations: np.ndarray, at: float) -> float:
    """Of a patient with these deviations and average covariates, over the average patient's."""
    level, drift = np.subtract(model.clock_at(deviations), model.average_clock)
    return float(np.exp(min(-level - drift * (at - model.origin), 700)))


def multiplier_chart(model: LinearModel, marker: int, label: str, at: float) -> Chart:
    """Figure 5, for the marker at this position."""
    along = np.eye(2 * len(model.spec.markers))[2 * marker : 2 * marker + 2]
    spreads = np.sqrt(along @ np.diag(model.markers.covariance))
    levels = np.linspace(-3, 3, 41) * (spreads[0] or 1.0)
    curves = {
        steps: [multiplier(model, [level, steps * spreads[1]] @ along, at) for level in levels]
        for steps in ((0, -2, -1, 1, 2) if spreads[1] else (0,))
    }
    rate = per(model.time_unit)
    traces = [
        line(
            levels,
            curve,
            f"Trend {'+' * (steps > 0)}{number(steps * spreads[1], 2)} {rate} ({abs(steps)} SD)"
            if steps
            else "Average trend",
            series_style(place),
            legendrank=steps,
        )
        for place, (steps, curve) in enumerate(curves.items())
    ]
    steep = np.ptp(np.log(np.clip(list(curves.values()), 1e-300, None))) > np.log(50)
    scale = LOG_AXIS if steep else {"rangemode": "tozero"}
    return Chart(
        f"figure-5-{marker + 1}",
        f"Figure 5. The rate multiplier, by level and trend of {model.spec.markers[marker]}",
        base_figure(
            f"Deviation in level: {label}",
            "Multiplier (× the average patient)",
            *traces,
            xaxis={"hoverformat": ".3g"},
            yaxis=scale | {"hoverformat": ".3g"},
            shapes=[rule(y=1)],
            height=420,
        ),
        f"At {duration(at, model.time_unit)}, with all else average. The lines are deviations in "
        f"trend; they start together at {at_origin(model)} and move apart as time passes.",
    )
