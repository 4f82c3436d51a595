"""Calibration, and each forecaster's scores by landmark."""

from collections.abc import Mapping, Sequence
from typing import Any

from coxian_app.figures.base import (
    EMPIRICAL,
    PATIENT,
    Figure,
    Style,
    base_figure,
    line,
    points,
    series_style,
)
from coxian_app.formatting import duration
from coxian_core.validation.result import Result

FORECASTERS = {
    "model": "This model",
    "landmark_cox": "Landmark Cox on the last result",
    "baseline_covariates": "Baseline covariates alone",
    "kaplan_meier": "Kaplan–Meier",
}
_SYMBOLS = ("circle", "square", "diamond", "triangle-up")


def calibration_figure(result: Result, landmark: Mapping[str, Any]) -> Figure:
    groups = [group for group in landmark["calibration"] if group["observed"]]
    predicted = [group["predicted"] for group in groups]
    observed = [group["observed"] for group in groups]
    top = min(1.0, 1.05 * max([0.01, *predicted, *(each["upper"] for each in observed)]))
    axis = {"range": [-0.02 * top, 1.02 * top], "tickformat": ".0%" if top > 0.06 else ".1%"}
    within = f"within {duration(result['horizon'], result['time_unit'])}"
    return base_figure(
        f"Forecast risk {within}",
        f"Observed risk {within}",
        line(
            [0, top],
            [0, top],
            "Perfect agreement",
            Style(EMPIRICAL.colour, "dot", 1.5),
            hoverinfo="skip",
        ),
        points(
            predicted,
            [each["estimate"] for each in observed],
            "Groups of patients (95% interval)",
            PATIENT,
            error_y=_whiskers(observed, PATIENT),
            customdata=[group["patients"] for group in groups],
            hovertemplate="%{customdata:,} patients<br>Forecast %{x:.1%}<br>"
            "Observed %{y:.1%}<extra></extra>",
        ),
        xaxis=axis,
        yaxis=axis,
    )


def score_figure(result: Result, score: str, title: str) -> Figure:
    """`score` is "brier" or "auc". Forecasters stand side by side at each landmark."""
    landmarks, traces = result["landmarks"], []
    names = [name for name in FORECASTERS if name in result["average"]["scores"]]
    for place, name in enumerate(names):
        look = list(FORECASTERS).index(name)
        shift = 0.12 * (place - (len(names) - 1) / 2)
        known = {k: v for k, each in enumerate(landmarks) if (v := each["scores"][name][score])}
        traces.append(
            points(
                [k + shift for k in known],
                [value["estimate"] for value in known.values()],
                FORECASTERS[name],
                series_style(look),
                marker={"symbol": _SYMBOLS[look], "size": 10},
                error_y=_whiskers(list(known.values()), series_style(look)),
                hovertemplate="%{y:.3f}",
            )
        )
    ticks = {
        "tickvals": list(range(len(landmarks))),
        "ticktext": [f"{each['landmark']:g}" for each in landmarks],
        "range": [-0.5, len(landmarks) - 0.5],
    }
    return base_figure(f"Landmark ({result['time_unit']})", title, *traces, xaxis=ticks)


def _whiskers(values: Sequence[Mapping[str, float]], style: Style) -> dict[str, Any]:
    return {
        "array": [value["upper"] - value["estimate"] for value in values],
        "arrayminus": [value["estimate"] - value["lower"] for value in values],
        "color": style.colour,
        "thickness": 1.25,
        "width": 0,
    }
