"""Calibration, net benefit, and each forecaster's scores by landmark."""

from collections.abc import Sequence
from typing import Any, Literal

from coxian_app.figures.base import (
    EMPIRICAL,
    PATIENT,
    Figure,
    Style,
    Trace,
    band,
    base_figure,
    line,
    points,
    series_style,
)
from coxian_app.formatting import duration
from coxian_core.validation.result import (
    AVERAGE,
    BASELINE,
    LAST_RESULT,
    MODEL,
    CurvePoint,
    Estimate,
    Landmark,
    Measures,
    Result,
    Subgroup,
    Threshold,
)

_FORECASTERS = {
    MODEL: "This model",
    LAST_RESULT: "Landmark Cox on the last result",
    BASELINE: "Baseline covariates alone",
    AVERAGE: "Kaplan–Meier",
}
_SYMBOLS = ("circle", "square", "diamond", "triangle-up")
_REFERENCE = Style(EMPIRICAL.colour, "dot", 1.5)


def forecasters(result: Result) -> dict[str, str]:
    """The label of each that was scored."""
    labels = _FORECASTERS | ({AVERAGE: "Aalen–Johansen"} if result.get("competing_causes") else {})
    return {name: label for name, label in labels.items() if name in result["average"]["scores"]}


def worth_showing(measures: Measures) -> list[Threshold]:
    """The thresholds that flag neither nearly everyone nor nearly no one, unless all do."""
    every, least = measures["thresholds"], measures["observed_risk"]["estimate"] / 20
    return [each for each in every if least <= each["flagged"]["estimate"] <= 0.95] or every


def calibration_figure(result: Result, landmark: Landmark) -> Figure:
    groups = [group for group in landmark["calibration"] if group["observed"]]
    curve = landmark.get("calibration_curve", [])
    dots = _dots(
        groups,
        "Groups of patients (95% interval)",
        PATIENT,
        customdata=[group["patients"] for group in groups],
        hovertemplate="%{customdata:,} patients<br>Forecast %{x:.1%}<br>"
        "Observed %{y:.1%}<extra></extra>",
    )
    smooth = _with_band(*_unzipped(curve), "Smooth curve", Style(PATIENT.colour)) if curve else []
    return _calibration(result, [*groups, *curve], *smooth, dots)


def subgroup_calibration_figure(result: Result, groups: Sequence[Subgroup], at: float) -> Figure:
    traces: list[Trace] = []
    drawn: list[CurvePoint] = []
    for place, group in enumerate(groups):
        for landmark in (each for each in group["landmarks"] if each["landmark"] == at):
            name, style = group["group"], series_style(place)
            if curve := landmark["calibration_curve"]:
                traces += _with_band(*_unzipped(curve), name, style)
            else:
                traces.append(_dots(landmark["calibration"], name, style))
            drawn += curve or landmark["calibration"]
    return _calibration(result, drawn, *traces)


def net_benefit_figure(result: Result) -> Figure:
    steps = _up_to_the_last_shown(result, result["average"])
    x, top = [each["threshold"] for each in steps], result["average"]["observed_risk"]["upper"]
    simple = [each["net_benefit_of_landmark_cox"]["estimate"] for each in steps]
    everyone = [each["net_benefit_of_all"]["estimate"] for each in steps]
    return _net_benefit(
        top,
        *_with_band(x, [each["net_benefit"] for each in steps], "This model (95%)", PATIENT),
        line(x, simple, _FORECASTERS[LAST_RESULT], series_style(1)),
        line(x, everyone, "Flag everyone", Style(EMPIRICAL.colour, "dashdot", 1.5)),
        line(x, [0] * len(x), "Flag no one", _REFERENCE),
    )


def subgroup_benefit_figure(result: Result, groups: Sequence[Subgroup]) -> Figure:
    traces, top = [], 0.0
    for place, group in enumerate(groups):
        if average := group["average"]:
            steps = _up_to_the_last_shown(result, average)
            x, y = [each["threshold"] for each in steps], [each["net_benefit"] for each in steps]
            traces += _with_band(x, y, group["group"], series_style(place))
            top = max(top, average["observed_risk"]["upper"])
    return _net_benefit(top, *traces)


def flagged_figure(result: Result) -> Figure:
    steps = _up_to_the_last_shown(result, result["average"])
    x = [each["threshold"] for each in steps]
    return base_figure(
        "Threshold of risk",
        "Share (95% interval)",
        *_with_band(x, [each["caught"] for each in steps], "Events caught", PATIENT),
        *_with_band(x, [each["flagged"] for each in steps], "Patients flagged", series_style(1)),
        xaxis=_THRESHOLD_AXIS,
        yaxis={"range": [0, 1.02], "tickformat": ".0%"},
    )


def score_figure(result: Result, score: Literal["brier", "auc"], title: str) -> Figure:
    """Forecasters stand side by side at each landmark."""
    landmarks, traces, labels = result["landmarks"], [], forecasters(result)
    for place, (name, label) in enumerate(labels.items()):
        look = list(_FORECASTERS).index(name)
        shift = 0.12 * (place - (len(labels) - 1) / 2)
        known = {k: v for k, each in enumerate(landmarks) if (v := each["scores"][name][score])}
        traces.append(
            points(
                [k + shift for k in known],
                [value["estimate"] for value in known.values()],
                label,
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


_THRESHOLD_AXIS = {"tickformat": "~%", "hoverformat": "~%", "rangemode": "tozero"}


def _calibration(result: Result, drawn: Sequence[CurvePoint], *traces: Trace) -> Figure:
    predicted, observed = _unzipped(drawn)
    top = min(1.0, 1.05 * max([0.01, *predicted, *(each["upper"] for each in observed)]))
    axis = {"range": [-0.02 * top, 1.02 * top], "tickformat": ".0%" if top > 0.06 else ".1%"}
    within = f"within {duration(result['horizon'], result['time_unit'])}"
    return base_figure(
        f"Forecast risk {within}",
        f"Observed risk {within}",
        line([0, top], [0, top], "Perfect agreement", _REFERENCE, hoverinfo="skip"),
        *traces,
        xaxis=axis | {"hoverformat": ".1%"},
        yaxis=axis | {"hoverformat": ".1%"},
        hovermode="closest",
    )


def _net_benefit(top: float, *traces: Trace) -> Figure:
    axis = {"range": [-0.2 * top, 1.05 * top], "hoverformat": ".3f"}
    return base_figure(
        "Threshold of risk", "Net benefit", *traces, xaxis=_THRESHOLD_AXIS, yaxis=axis
    )


def _up_to_the_last_shown(result: Result, measures: Measures) -> list[Threshold]:
    last = max((each["threshold"] for each in worth_showing(result["average"])), default=0)
    return [each for each in measures["thresholds"] if each["threshold"] <= last]


def _unzipped(drawn: Sequence[CurvePoint]) -> tuple[list[float], list[Estimate]]:
    known = [(each["predicted"], each["observed"]) for each in drawn if each["observed"]]
    return [x for x, _ in known], [y for _, y in known]


def _dots(groups: Sequence[CurvePoint], name: str, style: Style, **extra: Any) -> Trace:
    x, y = _unzipped(groups)
    return points(
        x, [each["estimate"] for each in y], name, style, error_y=_whiskers(y, style), **extra
    )


def _with_band(
    x: Sequence[float], y: Sequence[Estimate | None], name: str, style: Style
) -> list[Trace]:
    lower, upper = ([each and each[end] for each in y] for end in ("lower", "upper"))
    middle = [each and each["estimate"] for each in y]
    return [band(x, lower, upper, None, style), line(x, middle, name, style)]


def _whiskers(values: Sequence[Estimate], style: Style) -> dict[str, Any]:
    return {
        "array": [value["upper"] - value["estimate"] for value in values],
        "arrayminus": [value["estimate"] - value["lower"] for value in values],
        "color": style.colour,
        "thickness": 1.25,
        "width": 0,
    }
