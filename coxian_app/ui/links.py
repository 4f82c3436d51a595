"""Links that work under a sub-path. Paths are written from the product's root: "/cohorts"."""

from urllib.parse import urlencode

from dash import dcc, get_relative_path, html
from dash.development.base_component import Component

from coxian_app.ui import icons


def href(path: str, /, **query: object) -> str:
    """The address of `path`, with the query's values encoded and any None left out."""
    given = urlencode({key: value for key, value in query.items() if value is not None}, doseq=True)
    return get_relative_path(path) + (f"?{given}" if given else "")


def link(label: str, path: str, /, **query: object) -> Component:
    """A link to another page."""
    return dcc.Link(label, href=href(path, **query), className="link")


def link_button(
    label: str, path: str, /, *, primary: bool = True, icon: str | None = None, **query: object
) -> Component:
    """A link to another page that looks like a button."""
    return dcc.Link(
        [icons.icon(icon), label] if icon else label,
        href=href(path, **query),
        className="button" if primary else "button button-secondary",
    )


def download_button(label: str, path: str, /, **query: object) -> Component:
    """A link to a route that answers with an attachment."""
    # No `download` attribute: with it, a refusal or the sign-in page would be saved as the file.
    return html.A(
        [icons.icon("download"), label],
        href=href(path, **query),
        className="button button-secondary",
    )
