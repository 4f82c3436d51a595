"""The look of every figure: fonts, margins, and colours that mean the same on every page.

Titles, trace names and labels given to these helpers are escaped here. Text placed in a figure any
other way (annotations, hover templates, tick labels) must go through `escape`.
"""

import html
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

Figure = dict[str, Any]
Trace = dict[str, Any]
Values = Any  # a list, array or series

FONT = "Inter, system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
INK = "#17262f"
MUTED = "#52626d"
AXIS = "#b9c4cc"
GRID = "#edf1f4"


@dataclass(frozen=True)
class Style:
    """How a curve is drawn. The dash tells curves apart where colour cannot."""

    colour: str
    dash: str = "solid"
    width: float = 2.0


# From Okabe and Ito's palette for colour-blind readers.
PATIENT = Style("#0072b2", width=3.0)
AVERAGE_PATIENT = Style("#d55e00", "dash")
COHORT_AVERAGE = Style("#009e73", "dashdot")
WHAT_IF = Style("#cc79a7", "dot", 3.0)
EMPIRICAL = Style("#7b8790", width=1.5)
_SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("solid", "dash", "dashdot", "dot")
# From Paul Tol's "muted" palette, so that no phase looks like one of the curves above.
_PHASES = ("#88ccee", "#ddcc77", "#cc6677", "#332288", "#44aa99", "#882255", "#999933", "#aa4499")

# Asked for more than three ticks, Plotly labels every digit of a decade, and they overlap.
LOG_AXIS: dict[str, Any] = {
    "type": "log",
    "nticks": 3,
    "minorloglabels": "complete",
    "exponentformat": "none",
}

SHARE_AXIS: dict[str, Any] = {"tickformat": ".0%", "hoverformat": ".1%", "range": [0, 1.02]}

GRAPH_CONFIG: dict[str, Any] = {
    "showSendToCloud": False,  # Plotly's default adds a button that uploads the data
    "displaylogo": False,
    "showTips": False,
    "responsive": True,
    "modeBarButtons": [["zoom2d", "resetScale2d", "toImage"]],
    "toImageButtonOptions": {"format": "svg", "filename": "coxian-figure"},
}


def phase_colour(phase: int) -> str:
    """The colour of a phase, counted from 1."""
    return _PHASES[(phase - 1) % len(_PHASES)]


def series_style(index: int) -> Style:
    """For curves with no fixed meaning, such as groups or competing fits, counted from 0."""
    return Style(_SERIES[index % len(_SERIES)], _DASHES[index % len(_DASHES)])


def translucent(colour: str, opacity: float) -> str:
    """A #rrggbb colour with an opacity from 0 to 1."""
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"


def marker_axis(logged: bool) -> dict[str, Any]:
    return {"hoverformat": ".3~r"} | (LOG_AXIS if logged else {})


def escape(text: object) -> str:
    """Text that Plotly shows as written, though it renders HTML tags and %{templates}."""
    return html.escape(str(text), quote=False).replace("%{", "&#37;{")


def base_figure(
    x_title: str, y_title: str, *traces: Trace, title: str | None = None, **layout: Any
) -> Figure:
    """A figure of `traces`. `layout` is merged over ours: `yaxis={"tickformat": ".0%"}`."""
    ours = {
        "font": {"family": FONT, "size": 12, "color": MUTED},
        "paper_bgcolor": "#ffffff",
        "plot_bgcolor": "#ffffff",
        "colorway": list(_SERIES),
        "margin": {"l": 56, "r": 16, "t": 40 if title else 24, "b": 48},
        "xaxis": _axis(x_title) | {"showgrid": False, "showline": True, "ticks": "outside"},
        "yaxis": _axis(y_title) | {"showline": False, "ticks": ""},
        "legend": {"orientation": "h", "traceorder": "normal", "font": {"color": INK}}
        | {"x": 0, "y": 0, "yref": "container", "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "#ffffff", "bordercolor": AXIS, "namelength": -1}
        | {"font": {"family": FONT, "color": INK}},
        "dragmode": False,  # a swipe on a tablet should scroll the page
    }
    if _curves_only(traces):  # one label reads every curve at the time under the pointer
        reading = {"hoverformat": ",.4~r", "spikecolor": AXIS, "spikethickness": 1}
        ours = _merged(ours, {"hovermode": "x unified", "xaxis": reading})
    if title:
        place = {"x": 0, "xref": "paper", "y": 1, "yanchor": "top", "pad": {"t": 14}}
        ours["title"] = {"text": escape(title), "font": {"size": 13, "color": INK}} | place
    return {"data": list(traces), "layout": _merged(ours, layout)}


def marked_simulated(figure: Figure) -> Figure:
    """With the words in a corner, where they stay when the figure is saved or copied."""
    corner = {"x": 1, "y": 1, "xref": "paper", "yref": "paper", "xanchor": "right"}
    mark = corner | {"yanchor": "bottom", "text": "Simulated data", "showarrow": False}
    annotations = [*figure["layout"].get("annotations", ()), mark]
    return _merged(figure, {"layout": {"annotations": annotations}})


def line(x: Values, y: Values, name: str | None, style: Style | str, **extra: Any) -> Trace:
    """A curve. Without a name it stays out of the legend. `extra` is merged over the trace."""
    pen = _style(style)
    drawn = {"mode": "lines", "line": {"color": pen.colour, "dash": pen.dash, "width": pen.width}}
    return _trace("scatter", x, y, name, drawn, extra)


def step(
    x: Values, y: Values, name: str | None, style: Style | str = EMPIRICAL, **extra: Any
) -> Trace:
    """A right-continuous step function, such as a Kaplan–Meier curve."""
    return line(x, y, name, style, **_merged({"line": {"shape": "hv"}}, extra))


def band(
    x: Values, lower: Values, upper: Values, name: str | None, style: Style | str, **extra: Any
) -> Trace:
    """The area between two curves, as one trace. Name its level: "95% interval"."""
    drawn = {
        "mode": "none",
        "fill": "toself",
        "fillcolor": translucent(_style(style).colour, 0.16),
        "hoverinfo": "skip",
    }
    # A gap would split the outline into two wrong shapes, so unknown limits are left out.
    known = [row for row in zip(x, lower, upper, strict=True) if _known(row[1]) and _known(row[2])]
    outline = [(at, high) for at, _, high in known] + [(at, low) for at, low, _ in known[::-1]]
    return _trace("scatter", [p[0] for p in outline], [p[1] for p in outline], name, drawn, extra)


def points(x: Values, y: Values, name: str | None, style: Style | str, **extra: Any) -> Trace:
    """Separate observations."""
    marker = {"color": _style(style).colour, "size": 8, "line": {"color": "#ffffff", "width": 1}}
    return _trace("scatter", x, y, name, {"mode": "markers", "marker": marker}, extra)


def bars(x: Values, y: Values, name: str | None, style: Style | str, **extra: Any) -> Trace:
    """Bars of height `y`."""
    return _trace("bar", x, y, name, {"marker": {"color": _style(style).colour}}, extra)


def rule(*, x: float | None = None, y: float | None = None) -> dict[str, Any]:
    """A dotted reference line across the plot at `x` or at `y`, for `shapes=[...]`."""
    along, across, at = ("x", "y", x) if y is None else ("y", "x", y)
    return {
        "type": "line",
        f"{along}0": at,
        f"{along}1": at,
        f"{across}ref": "paper",
        f"{across}0": 0,
        f"{across}1": 1,
        "line": {"color": MUTED, "width": 1, "dash": "dot"},
    }


def _axis(title: str) -> dict[str, Any]:
    return {
        "title": {"text": escape(title), "standoff": 10, "font": {"size": 12.5}},
        "automargin": True,
        "zeroline": False,
        "gridcolor": GRID,
        "linecolor": AXIS,
        "tickcolor": AXIS,
        "ticklabelstandoff": 4,
        "exponentformat": "power",
    }


def _trace(
    kind: str, x: Values, y: Values, name: str | None, drawn: Trace, extra: Mapping[str, Any]
) -> Trace:
    trace = {"type": kind, "x": _plain(x), "y": _plain(y), "name": escape(name or "")}
    return _merged(trace | {"showlegend": bool(name)} | drawn, extra)


def _plain(values: Values) -> list[Any]:
    """A list, so that a figure can be stored as JSON, with any category labels escaped."""
    if getattr(getattr(values, "dtype", None), "kind", "") == "f":
        return values.tolist()
    listed: Iterable[Any] = values.tolist() if hasattr(values, "tolist") else values
    return [escape(v) if isinstance(v, str) else v for v in _python_scalars(listed)]


def _python_scalars(values: Iterable[Any]) -> Iterable[Any]:
    return (value.item() if hasattr(value, "item") else value for value in values)


def _known(value: float | None) -> bool:
    return value is not None and abs(value) < float("inf")


def _curves_only(traces: Iterable[Trace]) -> bool:
    return all(trace.get("mode") in ("lines", "none") for trace in traces)


def _style(style: Style | str) -> Style:
    return Style(style) if isinstance(style, str) else style


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, change in changes.items():
        nested = isinstance(change, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], change) if nested else change
    return merged
