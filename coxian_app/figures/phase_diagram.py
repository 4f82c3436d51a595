"""The phases as boxes, with the rates on their arrows (the paper's Figure 1)."""

from typing import Any

from coxian_app.figures.base import (
    AXIS,
    GRID,
    INK,
    MUTED,
    Figure,
    base_figure,
    escape,
    phase_colour,
    translucent,
)
from coxian_app.formatting import capitalised, duration, number, percent
from coxian_core.phase_type.coxian import Coxian

HALF_WIDTH = 0.3  # of a box; the boxes' centres are 1 apart
TOP, BOTTOM, FLOOR = 1.0, 0.64, 0.18


def phase_diagram(baseline: Coxian, time_unit: str, event_name: str, longest: float) -> Figure:
    """A mean stay beyond `longest` is not given as a number."""
    middle, size = (TOP + BOTTOM) / 2, 13 if baseline.phases < 5 else 10
    shapes = [_box(1 - HALF_WIDTH, baseline.phases + HALF_WIDTH, 0, FLOOR, AXIS, GRID)]
    event = escape(capitalised(event_name))
    labels = [_label((1 + baseline.phases) / 2, FLOOR / 2, f"<b>{event}</b>", size)]
    for k in range(baseline.phases):
        x, colour, stay = k + 1, phase_colour(k + 1), baseline.mean_stays[k]
        fill = translucent(colour, 0.25)
        shapes.append(_box(x - HALF_WIDTH, x + HALF_WIDTH, BOTTOM, TOP, colour, fill))
        staying = f"mean stay<br>{duration(stay, time_unit)}" if stay <= longest else "seldom left"
        leaving = (
            f"μ<sub>{x}</sub> = {number(baseline.exit_rates[k])}<br>"
            f"{percent(baseline.exit_probabilities[k])} exit here"
        )
        labels += [
            _label(x, middle, f"<b>Phase {x}</b><br>{staying}", size),
            _arrow((x, BOTTOM), (x, FLOOR)),
            _label(x, (BOTTOM + FLOOR) / 2, leaving, size, xanchor="left", align="left", xshift=6),
        ]
        if x < baseline.phases:
            onward = f"λ<sub>{x}</sub><br>{number(baseline.progression_rates[k])}"
            labels += [
                _arrow((x + HALF_WIDTH, middle), (x + 1 - HALF_WIDTH, middle)),
                _label(x + 0.5, middle, onward, size, yanchor="bottom", yshift=2),
            ]
    hidden = {"visible": False, "fixedrange": True}
    spare = max(3 - baseline.phases, 0) / 2  # so that one or two boxes are not stretched
    return base_figure(
        "",
        "",
        xaxis=hidden | {"range": [0.6 - spare, baseline.phases + 0.7 + spare]},
        yaxis=hidden | {"range": [-0.02, 1.02]},
        shapes=shapes,
        annotations=labels,
        margin={"l": 4, "r": 4, "t": 12, "b": 8},
        height=260,
    )


def _box(left: float, right: float, low: float, high: float, edge: str, fill: str) -> dict:
    corners = {"x0": left, "x1": right, "y0": low, "y1": high}
    return {"type": "rect", "fillcolor": fill, "line": {"color": edge, "width": 1.5}} | corners


def _label(x: float, y: float, text: str, size: int, **extra: Any) -> dict:
    font = {"color": INK, "size": size}
    return {"x": x, "y": y, "text": text, "showarrow": False, "font": font} | extra


def _arrow(start: tuple[float, float], end: tuple[float, float]) -> dict:
    tail = {"ax": start[0], "ay": start[1], "axref": "x", "ayref": "y"}
    pen = {"arrowhead": 2, "arrowwidth": 1.5, "arrowcolor": MUTED}
    return {"x": end[0], "y": end[1], "text": ""} | tail | pen
