"""The pieces that pages are built from. Their styles are in assets/base.css."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import dash_mantine_components as dmc
from dash import html
from dash.development.base_component import Component

from coxian_app.numerals import written
from coxian_app.ui import icons
from coxian_app.ui.icons import icon
from coxian_app.ui.links import link

Content = Any  # whatever Dash takes as children: text, a component, a list of them, or None
Tone = Literal["neutral", "info", "success", "caution", "error"]


def page(*children: Content, **props: Any) -> Component:
    """Sections one above another, evenly spaced. Empty ones take no room."""
    return html.Div(_flat(children), className="stack", **props)


def columns(*children: Content, min_width: int = 420, **props: Any) -> Component:
    """Equal columns, as many as fit with each at least `min_width` pixels wide."""
    style = {"--column-width": f"{min_width}px"}
    return html.Div(_flat(children), className="columns", style=style, **props)


def page_header(
    title: str,
    subtitle: Content = None,
    crumbs: Sequence[tuple[str, str]] = (),
    actions: Sequence[Content] = (),
    badges: Sequence[Content] = (),
) -> Component:
    """The page's one top heading. `crumbs` are the (label, path) of the pages above it."""
    trail = html.Ol([html.Li(link(label, path)) for label, path in crumbs])
    heading = [
        html.Nav(trail, className="crumbs", **aria(label="Breadcrumbs")) if crumbs else None,
        html.Div([html.H1(title), *badges], className="page-title"),
        _muted(subtitle),
    ]
    return html.Div([html.Div(heading), _actions(actions)], className="page-header")


def cohort_crumbs(cohort_id: str, name: str) -> list[tuple[str, str]]:
    """For a page under a cohort's."""
    return [("Cohorts", "/cohorts"), (name, f"/cohorts/{cohort_id}")]


def card(
    *children: Content,
    title: Content = None,
    description: Content = None,
    actions: Sequence[Content] = (),
    **props: Any,
) -> Component:
    """A white panel about one subject."""
    heading = html.Div([html.H2(title) if _given(title) else None, _muted(description)])
    header = html.Div([heading, _actions(actions)], className="card-header")
    shown = header if _given(title) or _given(description) or actions else None
    return html.Section(_flat([shown, *children]), className="card", **props)


def stat_tile(label: str, value: Content, note: Content = None, **props: Any) -> Component:
    """One figure that matters, with what it is above and any qualification below."""
    parts = [
        html.Div(label, className="stat-label"),
        html.Div(value, className="stat-value"),
        html.Div(note, className="stat-note") if _given(note) else None,
    ]
    return html.Div(parts, className="stat", **props)


def stat_row(*tiles: Content, **props: Any) -> Component:
    """Stat tiles side by side."""
    return html.Div(_flat(tiles), className="stats", **props)


def facts(values: Mapping[str, Content]) -> Component:
    """Labelled details, less prominent than stat tiles."""
    pairs = [html.Div([html.Dt(label), html.Dd(value)]) for label, value in values.items()]
    return html.Dl(pairs, className="facts")


def empty_state(
    title: str, text: Content = None, action: Content = None, icon: str = "inbox"
) -> Component:
    """Says why there is nothing to show, and what to do next."""
    picture = html.Div(icons.icon(icon), className="empty-icon")
    heading = html.P(title, className="empty-title")
    return html.Div([picture, heading, _muted(text), action], className="empty")


def notice(tone: Tone, message: Content, title: str | None = None) -> Component | None:
    """One message or a list of them. Nothing, if there is none."""
    messages = _flat([message])
    if not messages:
        return None
    several = len(messages) > 1 and all(isinstance(each, str) for each in messages)
    body = html.Ul([html.Li(each) for each in messages]) if several else html.Div(messages)
    return html.Div(
        [html.Strong(title) if title else None, body],
        className=f"notice notice-{tone}",
        role="alert" if tone == "error" else "status",
    )


error_notice = partial(notice, "error")  # something failed or was refused
caution_notice = partial(notice, "caution")  # reasons to doubt what is shown
info_notice = partial(notice, "info")
success_notice = partial(notice, "success")


def badge(text: str, tone: Tone = "neutral") -> Component:
    """A short state, such as "Published"."""
    return html.Span(text, className=f"badge tone-{tone}")


def simulated_badge() -> Component:
    """Goes wherever simulated patients are shown."""
    return html.Span([icon("flask"), "Simulated data"], className="badge tone-simulated")


def job_progress(share: float, step: str) -> Component:
    """A running job: its current step and the share done (0 to 1)."""
    done = int(100 * min(max(share, 0), 1))
    words = [html.Span(step, role="status"), html.Span(f"{done}%", className="muted")]
    bar = html.Progress(value=str(done), max=100, **aria(label="Progress"))
    meter = html.Div([html.Div(words, className="job-words"), bar])
    return html.Div(meter, className="job")


def number_field(id: Any, label: str | None, value: float | None = None, **props: Any) -> Component:
    """Text, for `numerals` to read. A `NumberInput` drops keys unseen, so 5e-4 becomes −54."""
    return dmc.TextInput(id=id, label=label, value=written(value), autoComplete="off", **props)


def enter_field(id: str, label: str, value: str = "", **props: Any) -> Component:
    """Text that Enter sends. Without `debounce`, Enter overtakes a scanner's last keys."""
    return dmc.TextInput(id=id, label=label, value=value, debounce=True, **props)


def options(labels: Mapping[str, str]) -> Any:
    """The `data` of a select, from labels by value."""
    return [{"value": value, "label": label} for value, label in labels.items()]


def aria(**attributes: str) -> dict[str, Any]:
    """ARIA attributes as keyword arguments: `**aria(label="Search")`."""
    return {f"aria-{name}": value for name, value in attributes.items()}


def _given(content: Content) -> bool:
    """A component with no children is falsy, but a callback may be about to fill it."""
    return isinstance(content, Component) or bool(content)


def _muted(text: Content) -> Component | None:
    return html.Div(text, className="muted") if _given(text) else None


def _actions(actions: Sequence[Content]) -> Component | None:
    return html.Div(_flat(actions), className="actions") if actions else None


def _flat(children: Iterable[Content]) -> list[Content]:
    """Dash refuses a list inside a list of children."""
    groups = (child if isinstance(child, list | tuple) else [child] for child in children)
    return [child for group in groups for child in group if child is not None]
